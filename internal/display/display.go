// Package display makes text fit for a terminal.
package display

import (
	"fmt"
	"strconv"
	"unicode"
	"unicode/utf8"
)

// IsControl reports whether a character commands a terminal, or reorders the text around it.
func IsControl(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// AppendPrintable appends text with escapes in place of bytes that are not UTF-8, and of control
// characters other than line feeds.
func AppendPrintable(dst, text []byte) []byte {
	start := 0
	for i := 0; i < len(text); {
		if c := text[i]; ' ' <= c && c <= '~' || c == '\n' {
			i++
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		if IsControl(r) || r == utf8.RuneError && size == 1 {
			quoted := strconv.QuoteToASCII(string(text[i : i+size]))
			dst, start = append(append(dst, text[start:i]...), quoted[1:len(quoted)-1]...), i+size
		}
		i += size
	}
	return append(dst, text[start:]...)
}

// Printable returns a message as AppendPrintable gives it.
func Printable(message string) string { return string(AppendPrintable(nil, []byte(message))) }

// Count returns a number and a noun, in the plural unless the number is 1.
func Count(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
