package parse

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

type tokenKind uint8

const (
	endToken tokenKind = iota
	wordToken
	quotedNameToken
	stringToken
	integerToken
	decimalToken
	floatToken
	symbolToken
	hintToken // a /*+ comment */ that mentions SET_VAR or ORDERED
)

// token is the source bytes [start, end). Its text has quotes and escapes resolved.
type token struct {
	kind       tokenKind
	text       string
	start, end int
}

// is reports whether t is the given symbol, or the given keyword in any letter case.
func (t token) is(spelling string) bool {
	return (t.kind == wordToken || t.kind == symbolToken) &&
		len(t.text) == len(spelling) && strings.EqualFold(t.text, spelling)
}

// lookup finds a symbol or keyword in a table with upper-case keys, without allocating.
func lookup[V any](table map[string]V, t token) (value V, found bool) {
	var upper [24]byte
	if t.kind != wordToken && t.kind != symbolToken || len(t.text) > len(upper) {
		return value, false
	}
	for i := range len(t.text) {
		upper[i] = t.text[i]
		if 'a' <= upper[i] && upper[i] <= 'z' {
			upper[i] -= 'a' - 'A'
		}
	}
	value, found = table[string(upper[:len(t.text)])]
	return value, found
}

// lexer cuts tokens on demand. It has no position of its own, so looking ahead is free of state.
type lexer struct {
	source string
	mode   sql.Mode
}

// failAt stops the parse with an error that gives the line and column of a byte offset.
func (l *lexer) failAt(offset int, code sqlerr.Code, what, detail string) {
	before := l.source[:offset]
	line := 1 + strings.Count(before, "\n")
	column := 1 + utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:])
	panic(sqlerr.New(code, "%s at line %d, column %d: %s", what, line, column, detail))
}

func (l *lexer) syntaxErrorAt(offset int, detail string) {
	l.failAt(offset, sqlerr.Syntax, "syntax error", detail)
}

func (l *lexer) unsupportedAt(offset int, feature string) {
	l.failAt(offset, sqlerr.Unsupported, "cannot run the statement", feature+" is not supported")
}

// byteAt returns 0 past the end.
func (l *lexer) byteAt(offset int) byte {
	if offset < len(l.source) {
		return l.source[offset]
	}
	return 0
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func startsWord(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' || c >= utf8.RuneSelf
}

func continuesWord(c byte) bool { return startsWord(c) || isDigit(c) || c == '$' }

// scan returns the first token at or after an offset.
func (l *lexer) scan(offset int) token {
	start := l.skipBlanks(offset)
	c := l.byteAt(start)
	switch {
	case start == len(l.source):
		return l.cut(endToken, start, start)
	case isDigit(c) || c == '.' && isDigit(l.byteAt(start+1)):
		return l.scanNumber(start)
	case startsWord(c):
		return l.scanWord(start)
	case c == '\'' || c == '"':
		return l.scanQuoted(stringToken, start, !l.mode.NoBackslashEscapes)
	case c == '`':
		return l.scanQuoted(quotedNameToken, start, false)
	case c == ',' || c == '(' || c == ')':
		return l.cut(symbolToken, start, start+1)
	case c == '/' && l.byteAt(start+1) == '*':
		end, _ := l.blockComment(start)
		return l.cut(hintToken, start, end)
	}
	for _, symbol := range longSymbols {
		if strings.HasPrefix(l.source[start:], symbol) {
			return l.cut(symbolToken, start, start+len(symbol))
		}
	}
	return l.cut(symbolToken, start, start+1)
}

var longSymbols = [...]string{"<=>", "<=", ">=", "<>", "!=", "==", "&&", "||", ":=", "@@", "->>", "->"}

func (l *lexer) cut(kind tokenKind, start, end int) token {
	return token{kind: kind, text: l.source[start:end], start: start, end: end}
}

func isBlank(c byte) bool { return c == ' ' || '\t' <= c && c <= '\r' }

// startsLineComment leaves out --5: a driver that writes -5 into `n-?` must not make a comment of the line.
func startsLineComment(c, second, third byte) bool {
	return c == '#' || c == '-' && second == '-' && !isDigit(third)
}

// skipBlanks passes white space and comments.
func (l *lexer) skipBlanks(offset int) int {
	for {
		switch c := l.byteAt(offset); {
		case isBlank(c):
			offset++
		case startsLineComment(c, l.byteAt(offset+1), l.byteAt(offset+2)):
			comment, _, _ := strings.Cut(l.source[offset:], "\n")
			offset += len(comment)
		case c == '/' && l.byteAt(offset+1) == '*':
			end, heeded := l.blockComment(offset)
			if heeded {
				return offset
			}
			offset = end
		default:
			return offset
		}
	}
}

var heededHint = regexp.MustCompile(`(?i)SET_VAR|\bORDERED\b`)

// blockComment finds the end of a comment. Hints other than SET_VAR and ORDERED have no effect, so they
// are comments like any other.
func (l *lexer) blockComment(start int) (end int, heeded bool) {
	comment, _, closed := strings.Cut(l.source[start+2:], "*/")
	if !closed {
		l.syntaxErrorAt(start, `found a comment that never ends, expected "*/"`)
	}
	return start + len(comment) + len("/**/"), strings.HasPrefix(comment, "+") && heededHint.MatchString(comment)
}

func (l *lexer) scanWord(start int) token {
	end := start
	for continuesWord(l.byteAt(end)) {
		end++
	}
	return l.cut(wordToken, start, end)
}

func (l *lexer) skipDigits(offset int) int {
	for isDigit(l.byteAt(offset)) {
		offset++
	}
	return offset
}

// scanNumber also yields the words that begin with digits, such as 2nd_try.
func (l *lexer) scanNumber(start int) token {
	kind, end := integerToken, l.skipDigits(start)
	if l.byteAt(end) == '.' {
		kind, end = decimalToken, l.skipDigits(end+1)
	}
	if l.byteAt(end)|0x20 == 'e' {
		exponent := end + 1
		if sign := l.byteAt(exponent); sign == '+' || sign == '-' {
			exponent++
		}
		if isDigit(l.byteAt(exponent)) {
			kind, end = floatToken, l.skipDigits(exponent)
		}
	}
	if !continuesWord(l.byteAt(end)) {
		return l.cut(kind, start, end)
	}
	word := l.scanWord(start)
	if word.end <= end {
		l.syntaxErrorAt(end, "found a letter, expected the end of the number")
	}
	return word
}

// scanQuoted copies the text only if it holds an escape or a doubled quote.
func (l *lexer) scanQuoted(kind tokenKind, start int, escapes bool) token {
	quote := l.source[start]
	var resolved []byte
	pending := start + 1
	for i := pending; i < len(l.source); i++ {
		switch c := l.source[i]; {
		case c == '\\' && escapes && i+1 < len(l.source):
			resolved = appendEscaped(append(resolved, l.source[pending:i]...), l.source[i+1])
		case c != quote:
			continue
		case l.byteAt(i+1) == quote:
			resolved = append(resolved, l.source[pending:i+1]...)
		case resolved == nil:
			return token{kind: kind, text: l.source[pending:i], start: start, end: i + 1}
		default:
			text := string(append(resolved, l.source[pending:i]...))
			return token{kind: kind, text: text, start: start, end: i + 1}
		}
		i++
		pending = i + 1
	}
	l.syntaxErrorAt(start, "found quoted text that never ends, expected a closing "+string(quote))
	return token{}
}

// appendEscaped appends what a backslash and c stand for.
func appendEscaped(dst []byte, c byte) []byte {
	const letters, meanings = "0bnrtZ", "\x00\b\n\r\t\x1a"
	if i := strings.IndexByte(letters, c); i >= 0 {
		return append(dst, meanings[i])
	}
	if c == '%' || c == '_' { // left for LIKE to resolve
		dst = append(dst, '\\')
	}
	return append(dst, c)
}
