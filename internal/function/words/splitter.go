// Package words splits text into terms, and tests text against the MATCH operators. Inverted indexes
// and scans share it, so that they agree.
package words

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"tidemark/internal/types"
)

// Parser says where terms end.
type Parser uint8

// The parsers. They are stored, so new ones go last.
const (
	// Whole takes all of a value as one term, as it is.
	Whole Parser = iota
	// English takes each run of letters and digits, of any script.
	English
	// Unicode is English, except that each Chinese or Japanese character is a term.
	Unicode
)

var parserNames = []string{Whole: "none", English: "english", Unicode: "unicode"}

// Splitter is a way to find the terms of a text. The Whole parser has no options.
type Splitter struct {
	Parser    Parser
	KeepsCase bool
	// KeepsStopWords makes a search look for words such as "the" too. They are terms either way.
	KeepsStopWords bool
	// Each of the ASCII characters in Replaced is first turned into Replacement.
	Replaced    string
	Replacement byte
}

// Default splits the text of a column that has no inverted index.
var Default = Splitter{Parser: Unicode}

const (
	keepCase      = ",keep_case"
	keepStopWords = ",keep_stop_words"
	replace       = ",replace="
)

// String returns the text that ParseSplitter reads.
func (s Splitter) String() string {
	text := parserNames[s.Parser]
	if s.KeepsCase {
		text += keepCase
	}
	if s.KeepsStopWords {
		text += keepStopWords
	}
	if s.Replaced != "" {
		text += replace + s.Replaced + string(rune(s.Replacement))
	}
	return text
}

// ParseSplitter reads a parser's name and its options.
func ParseSplitter(text []byte) (s Splitter, err error) {
	name, _, _ := strings.Cut(string(text), ",")
	parser, rest := slices.Index(parserNames, name), string(text[len(name):])
	if parser > int(Whole) {
		s.Parser = Parser(parser)
		rest, s.KeepsCase = strings.CutPrefix(rest, keepCase)
		rest, s.KeepsStopWords = strings.CutPrefix(rest, keepStopWords)
		if characters, found := strings.CutPrefix(rest, replace); found && len(characters) > 1 && IsASCII(characters) {
			s.Replaced, s.Replacement, rest = characters[:len(characters)-1], characters[len(characters)-1], ""
		}
	}
	if parser < 0 || rest != "" {
		return s, fmt.Errorf("unknown parser %s; expected none, english or unicode", types.Quote(string(text)))
	}
	return s, nil
}

// IsASCII reports whether text has no other characters.
func IsASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

// Fold returns text as its terms spell it, in buf's memory if it has room. The length stays the same.
func (s *Splitter) Fold(buf, text []byte) []byte {
	buf, wide := s.foldASCII(buf, text)
	if wide {
		foldWide(buf)
	}
	return buf
}

// foldASCII is the part of Fold that goes byte by byte. It reports whether foldWide has work left.
func (s *Splitter) foldASCII(buf, text []byte) (folded []byte, wide bool) {
	buf = append(buf[:0], text...)
	if s.Replaced != "" {
		for i, b := range buf {
			if strings.IndexByte(s.Replaced, b) >= 0 {
				buf[i] = s.Replacement
			}
		}
	}
	if s.KeepsCase || s.Parser == Whole {
		return buf, false
	}
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	var seen uint64
	lower := func(eight uint64) uint64 {
		seen |= eight
		low := eight &^ highs
		capitals := (low + (0x80-'A')*ones) &^ (low + (0x7F-'Z')*ones) &^ eight & highs
		return eight | capitals>>2
	}
	rest := buf
	for ; len(rest) >= 8; rest = rest[8:] {
		binary.LittleEndian.PutUint64(rest, lower(binary.LittleEndian.Uint64(rest)))
	}
	for i, b := range rest {
		rest[i] = byte(lower(uint64(b)))
	}
	return buf, seen&highs != 0
}

// foldWide lowers the letters beyond ASCII, except the few whose lower case has another length.
func foldWide(text []byte) {
	for at := 0; at < len(text); {
		if text[at] < utf8.RuneSelf {
			at++
			continue
		}
		r, size := utf8.DecodeRune(text[at:])
		if lower := unicode.ToLower(r); lower != r && utf8.RuneLen(lower) == size {
			utf8.EncodeRune(text[at:], lower)
		}
		at += size
	}
}

var alphanumeric = func() (table [256]bool) {
	for r := range rune(utf8.RuneSelf) {
		table[r] = unicode.IsLetter(r) || unicode.IsDigit(r)
	}
	return table
}()

// Terms calls visit with each term of a folded text in turn, until it returns false.
func (s *Splitter) Terms(folded []byte, visit func(term []byte) bool) {
	if s.Parser == Whole {
		visit(folded)
		return
	}
	for start, at := 0, 0; ; {
		for at < len(folded) && alphanumeric[folded[at]] {
			at++
		}
		size, alone := 1, false
		if at < len(folded) && folded[at] >= utf8.RuneSelf {
			var r rune
			r, size = utf8.DecodeRune(folded[at:])
			alone = s.Parser == Unicode && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana)
			if !alone && unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark) {
				at += size
				continue
			}
		}
		if start < at && !visit(folded[start:at]) || at == len(folded) || alone && !visit(folded[at:at+size]) {
			return
		}
		at += size
		start = at
	}
}

var stopWords = strings.Fields(`a an and are as at be but by for if in into is it no not of on or such that the their
	then there these they this to was will with`)

func (s *Splitter) ignores(term []byte) bool {
	if s.Parser == Whole || s.KeepsStopWords {
		return false
	}
	_, found := slices.BinarySearch(stopWords, string(term))
	return found
}
