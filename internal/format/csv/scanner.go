package csv

import (
	"bytes"
	"errors"
)

var (
	errNeverClosed  = errors.New("an enclosed field is never closed")
	errAfterEnclose = errors.New("text follows the end of an enclosed field; inside one, the enclose character must be doubled or escaped")
)

// ending is what follows a field.
type ending uint8

const (
	atSeparator ending = iota
	atLineEnd
	atTextEnd
)

// field is one field as it is written.
type field struct {
	text    []byte // without the enclosing pair
	quoted  bool   // so its text never stands for NULL
	escaped bool   // text holds doubled or escaped bytes
	ending  ending
	err     error
}

// scanner walks text of any dialect a field at a time. It alone defines the syntax: the faster
// ways of reading are used only where they must agree with it.
type scanner struct {
	dialect Dialect
	stops   [256]bool // the first bytes of the delimiters
	text    []byte
	at      int
}

func newScanner(dialect Dialect) scanner {
	s := scanner{dialect: dialect}
	s.stops[dialect.Separator[0]], s.stops[dialect.LineEnd[0]] = true, true
	return s
}

func (s *scanner) reset(text []byte) { s.text, s.at = text, 0 }

func (s *scanner) done() bool { return s.at == len(s.text) }

func (s *scanner) matches(at int, delimiter string) bool {
	rest := s.text[at:]
	if len(delimiter) == 1 {
		return len(rest) > 0 && rest[0] == delimiter[0]
	}
	return len(delimiter) > 0 && len(rest) >= len(delimiter) && string(rest[:len(delimiter)]) == delimiter
}

// skipEmptyLine moves past the line that starts here, if it is empty.
func (s *scanner) skipEmptyLine() bool {
	switch {
	case s.matches(s.at, s.dialect.LineEnd):
		s.at += len(s.dialect.LineEnd)
	case s.dialect.dropsCR() && s.matches(s.at, "\r\n"):
		s.at += len("\r\n")
	default:
		return false
	}
	return true
}

// skipRow moves past one row, and reports whether a line end completed it.
func (s *scanner) skipRow() bool {
	var f field
	for f.ending == atSeparator {
		s.next(&f)
	}
	return f.ending == atLineEnd
}

// next reads the field that starts here, and moves past the delimiter after it.
func (s *scanner) next(f *field) {
	for s.dialect.SkipSpaces && s.matches(s.at, " ") {
		s.at++
	}
	f.quoted, f.escaped, f.err = s.matches(s.at, s.dialect.Enclose), false, nil
	if f.quoted {
		s.enclosed(f)
		return
	}
	f.text, f.ending = s.bare()
	if last := len(f.text) - 1; s.dialect.TrimQuotes && last > 0 && f.text[0] == '"' && f.text[last] == '"' {
		f.text, f.quoted = f.text[1:last], true
	}
}

// bare reads up to and past the next delimiter.
func (s *scanner) bare() ([]byte, ending) {
	rest := s.text[s.at:]
	for i, c := range rest {
		switch {
		case !s.stops[c]:
		case s.matches(s.at+i, s.dialect.LineEnd):
			s.at += i + len(s.dialect.LineEnd)
			if i > 0 && rest[i-1] == '\r' && s.dialect.dropsCR() {
				return rest[:i-1], atLineEnd
			}
			return rest[:i], atLineEnd
		case s.matches(s.at+i, s.dialect.Separator):
			s.at += i + len(s.dialect.Separator)
			return rest[:i], atSeparator
		}
	}
	s.at = len(s.text)
	return rest, atTextEnd
}

func (s *scanner) enclosed(f *field) {
	enclose, escape := s.dialect.quoting()
	start := s.at + 1
	for i := start; i < len(s.text); i++ {
		c := s.text[i]
		switch {
		case c != enclose && c != escape:
		case isEscapePair(s.text[i:], enclose, escape):
			f.escaped = true
			i++
		case c == enclose:
			f.text, s.at = s.text[start:i], i+1
			var stray []byte
			if stray, f.ending = s.bare(); len(stray) > 0 {
				f.err = errAfterEnclose
			}
			return
		}
	}
	f.text, f.ending, f.err = nil, atTextEnd, errNeverClosed
	s.at = len(s.text)
}

// quoting returns the enclose byte, and the escape byte or else the enclose byte again.
func (d Dialect) quoting() (enclose, escape byte) {
	if d.Escape == "" {
		return d.Enclose[0], d.Enclose[0]
	}
	return d.Enclose[0], d.Escape[0]
}

// isEscapePair reports whether text starts with two bytes that stand for the second of them.
func isEscapePair(text []byte, enclose, escape byte) bool {
	if len(text) < 2 || (text[0] != enclose && text[0] != escape) {
		return false
	}
	return text[1] == enclose || text[1] == text[0]
}

// appendValue appends the bytes that the field stands for.
func (s *scanner) appendValue(dst []byte, f *field) []byte {
	if !f.escaped {
		return append(dst, f.text...)
	}
	enclose, escape := s.dialect.quoting()
	for i := 0; i < len(f.text); i++ {
		if isEscapePair(f.text[i:], enclose, escape) {
			i++
		}
		dst = append(dst, f.text[i])
	}
	return dst
}

// countLines returns the number of line ends in text.
func (d Dialect) countLines(text []byte) int { return bytes.Count(text, []byte(d.LineEnd)) }

// holdsByte reports whether text holds the one byte of an option that may be empty.
func holdsByte(text []byte, option string) bool {
	return option != "" && bytes.IndexByte(text, option[0]) >= 0
}
