package parse

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

// Piece is a statement of a script.
type Piece struct {
	// Text is empty if only blanks and comments precede the End.
	Text string
	// End is a semicolon, a backslash and a character, or nothing where the script ends.
	End string
	// Line and Column are where Text starts in the script, from 1.
	Line, Column int
}

// Splitter cuts a script into statements as it arrives. It holds only the current one, and reads each
// byte once however the script is divided. It agrees with the lexer on quotes and comments.
type Splitter struct {
	text    []byte
	scanned int
	// inside is the quote that is open, '*' in a block comment, '#' in a line comment, or 0.
	inside byte
	// begun says that text starts with a statement, and not with what may precede one.
	begun, ended bool
	// lines and columns are those before text.
	lines, columns int
}

// Add takes more of the script.
func (s *Splitter) Add(text []byte) { s.text = append(s.text, text...) }

// End says that no more will come.
func (s *Splitter) End() { s.ended = true }

// Pending returns what has come of the next statement. It is valid until the next call.
func (s *Splitter) Pending() []byte { return s.text }

// Inside returns the quote that is open, '*' in a block comment, '#' in a line comment, or 0.
func (s *Splitter) Inside() byte { return s.inside }

// Next returns the next statement, if all of it has come. The mode may change from one to the next.
func (s *Splitter) Next(mode sql.Mode) (Piece, bool) {
	for s.scanned < len(s.text) {
		rest := s.text[s.scanned:]
		if !s.ended && needsMore(rest) {
			return Piece{}, false
		}
		switch {
		case s.inside != 0:
			s.scanInside(rest, mode)
		case rest[0] == ';':
			return s.cut(1), true
		case rest[0] == '\\':
			_, size := utf8.DecodeRune(rest[1:])
			return s.cut(1 + size), true
		default:
			s.scanOutside(rest)
		}
		if !s.begun && s.inside != '*' {
			s.drop(s.scanned)
		}
	}
	if s.ended && len(s.text) > 0 {
		return s.cut(0), true
	}
	return Piece{}, false
}

// needsMore reports whether the meaning of the first byte may depend on bytes yet to come.
func needsMore(rest []byte) bool {
	const lookahead = 1 + utf8.UTFMax
	return len(rest) < lookahead && strings.IndexByte(`-/*\`, rest[0]) >= 0 && !bytes.ContainsAny(rest[1:], ";\n")
}

func (s *Splitter) scanOutside(rest []byte) {
	var ahead [3]byte
	copy(ahead[:], rest)
	s.scanned++
	switch c := ahead[0]; {
	case isBlank(c):
	case startsLineComment(c, ahead[1], ahead[2]):
		s.inside = '#'
	case c == '/' && ahead[1] == '*':
		s.scanned++
		s.inside, s.begun = '*', s.begun || ahead[2] == '+'
	case c == '\'' || c == '"' || c == '`':
		s.inside, s.begun = c, true
	default:
		s.begun = true
	}
}

// scanInside takes a doubled quote for the end of one text and the start of another.
func (s *Splitter) scanInside(rest []byte, mode sql.Mode) {
	s.scanned++
	switch c := rest[0]; s.inside {
	case '#':
		if c == '\n' {
			s.inside = 0
		}
	case '*':
		if bytes.HasPrefix(rest, []byte("*/")) {
			s.scanned, s.inside = s.scanned+1, 0
		}
	case c:
		s.inside = 0
	case '\'', '"':
		if c == '\\' && !mode.NoBackslashEscapes && len(rest) > 1 {
			s.scanned++
		}
	}
}

func (s *Splitter) cut(endSize int) Piece {
	end := s.scanned + endSize
	piece := Piece{Text: string(s.text[:s.scanned]), End: string(s.text[s.scanned:end]), Line: s.lines + 1, Column: s.columns + 1}
	s.drop(end)
	s.begun, s.inside = false, 0
	return piece
}

// drop forgets the first n bytes, which include all that were scanned.
func (s *Splitter) drop(n int) {
	for _, c := range s.text[:n] {
		if c == '\n' {
			s.lines, s.columns = s.lines+1, 0
		} else if utf8.RuneStart(c) {
			s.columns++
		}
	}
	s.text, s.scanned = s.text[n:], 0
}

var controlEscapes = strings.NewReplacer("\n", `\n`, "\r", `\r`, "\t", `\t`)

// OneLine returns text of the same meaning without line ends or tabs, if there is such a text.
func OneLine(m sql.Mode, text string) (_ string, ok bool) {
	var failure error
	defer sqlerr.Recover(&failure)
	l := lexer{source: text, mode: m}
	var line strings.Builder
	for last, t := (token{}), l.scan(0); t.kind != endToken; last, t = t, l.scan(t.end) {
		if last.end > 0 && (t.start > last.end || last.kind == stringToken && t.kind == stringToken) {
			line.WriteByte(' ')
		}
		spelling := text[t.start:t.end]
		switch {
		case !strings.ContainsAny(spelling, "\n\r\t"):
		case t.kind == stringToken && !m.NoBackslashEscapes:
			spelling = controlEscapes.Replace(m.QuoteString(t.text))
		default:
			return "", false
		}
		line.WriteString(spelling)
	}
	return line.String(), true
}

// IsPlainName reports whether a name needs no backticks.
func IsPlainName(name string) bool {
	l := lexer{source: name}
	word := l.scanWord(0)
	isReserved, _ := lookup(reserved, word)
	return startsWord(l.byteAt(0)) && word.end == len(name) && !isReserved
}
