package document

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

var (
	errTrailing = errors.New("malformed JSON: more text follows the end of the value")
	errCutShort = errors.New("malformed JSON: the text ends inside a value")
	errEmpty    = errors.New("malformed JSON: the text is empty")
)

var tokenOptions = []jsontext.Options{jsontext.AllowDuplicateNames(true)}

// explain says what is wrong with text that is not JSON.
func explain(text []byte) error {
	_, err := jsontext.NewDecoder(bytes.NewBuffer(text), tokenOptions...).ReadValue()
	fault, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case err == nil:
		return errTrailing
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errCutShort
	case errors.Is(err, io.EOF):
		return errEmpty
	case !ok:
		return err
	}
	return fmt.Errorf("malformed JSON at byte %d: %w", fault.ByteOffset+1, fault.Err)
}

// stopped is the position after anything malformed. No text has a byte there, so reading on stays stopped.
const stopped = -1

// maxSkippedDepth bounds the nesting of text that is checked and not built.
const maxSkippedDepth = 10000

// scanner reads JSON text. Its methods take the position at which something starts, and return the one after it.
type scanner struct {
	text     []byte
	unquoted []byte
}

// ValueLength returns the length of the JSON value with which text starts, or a negative number if it is malformed.
func ValueLength(text []byte) int { return (&scanner{text: text}).skip(0, 0) }

// byteAt is 0 outside the text.
func (s *scanner) byteAt(at int) byte {
	if uint(at) < uint(len(s.text)) {
		return s.text[at]
	}
	return 0
}

// token passes over white space, and returns the byte after it.
func (s *scanner) token(at int) (c byte, position int) {
	for ; uint(at) < uint(len(s.text)); at++ {
		if c = s.text[at]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c, at
		}
	}
	return 0, at
}

// endsAt reports whether only white space follows a position.
func (s *scanner) endsAt(at int) bool {
	_, at = s.token(at)
	return at == len(s.text)
}

// quoted reads a string. Its content is valid until the next one.
func (s *scanner) quoted(quote int) (content []byte, next int) {
	const word = 8
	text, at := s.text, quote+1
	for ; at+word <= len(text); at += word {
		if special := specialBytes(binary.LittleEndian.Uint64(text[at:])); special != 0 {
			if at += bits.TrailingZeros64(special) / 8; text[at] == '"' {
				return text[quote+1 : at], at + 1
			}
			break
		}
	}
	return s.restOfQuoted(quote, at)
}

func (s *scanner) restOfQuoted(quote, at int) (content []byte, next int) {
	escaped, all := false, byte(0)
	for ; s.byteAt(at) != '"'; at++ {
		c := s.byteAt(at)
		if all |= c; c < ' ' {
			return nil, stopped
		} else if c == '\\' {
			escaped, at = true, at+1
		}
	}
	if escaped {
		var err error
		if s.unquoted, err = jsontext.AppendUnquote(s.unquoted[:0], s.text[quote:at+1]); err != nil {
			return nil, stopped
		}
		return s.unquoted, at + 1
	}
	if content = s.text[quote+1 : at]; all >= utf8.RuneSelf && !utf8.Valid(content) {
		return nil, stopped
	}
	return content, at + 1
}

// key reads that of a member, and its colon.
func (s *scanner) key(at int) (name []byte, next int) {
	const word = 8
	if text := s.text; at >= 0 && at+word+3 <= len(text) && text[at] == '"' { // most are short, and have no space around them
		end := at + 1 + bits.TrailingZeros64(specialBytes(binary.LittleEndian.Uint64(text[at+1:])))/8
		if text[end] == '"' && text[end+1] == ':' {
			return text[at+1 : end], end + 2
		}
	}
	c, at := s.token(at)
	if c != '"' {
		return nil, stopped
	}
	name, at = s.quoted(at)
	if c, at = s.token(at); c != ':' {
		return nil, stopped
	}
	return name, at + 1
}

// digits reads one or more.
func (s *scanner) digits(at int) int {
	start := at
	for s.byteAt(at)-'0' <= 9 {
		at++
	}
	if at == start {
		return stopped
	}
	return at
}

func (s *scanner) number(at int) int {
	if s.byteAt(at) == '-' {
		at++
	}
	if s.byteAt(at) == '0' {
		at++
	} else {
		at = s.digits(at)
	}
	if s.byteAt(at) == '.' {
		at = s.digits(at + 1)
	}
	if s.byteAt(at)|' ' != 'e' {
		return at
	}
	if at++; s.byteAt(at) == '-' || s.byteAt(at) == '+' {
		at++
	}
	return s.digits(at)
}

func (s *scanner) literal(at int, word string) int {
	if end := at + len(word); end <= len(s.text) && string(s.text[at:end]) == word {
		return end
	}
	return stopped
}

// enter reads an opening bracket, and the closing one if the container is empty.
func (s *scanner) enter(at int, closer byte) (next int, more bool) {
	c, at := s.token(at + 1)
	if c == closer {
		return at + 1, false
	}
	return at, true
}

// advance reads the comma or the closing bracket after a part of a container.
func (s *scanner) advance(at int, closer byte) (next int, more bool) {
	c, at := s.token(at)
	if c == ',' || c == closer {
		return at + 1, c == ','
	}
	return stopped, false
}

func closerOf(opener byte) byte { return opener + '}' - '{' }

// skip checks a value that stands within so many containers.
func (s *scanner) skip(at, depth int) int {
	c, at := s.token(at)
	switch c {
	case '"':
		_, at = s.quoted(at)
		return at
	case 'n':
		return s.literal(at, "null")
	case 't':
		return s.literal(at, "true")
	case 'f':
		return s.literal(at, "false")
	case '{', '[':
	default:
		return s.number(at)
	}
	if depth == maxSkippedDepth {
		return stopped
	}
	at, more := s.enter(at, closerOf(c))
	for more {
		if c == '{' {
			_, at = s.key(at)
		}
		at, more = s.advance(s.skip(at, depth+1), closerOf(c))
	}
	return at
}

// Parse appends the document that JSON text spells to dst.
func (b *Builder) Parse(dst, text []byte) ([]byte, error) {
	b.Start(dst)
	b.Text(text)
	return b.Finish()
}

// Text writes the value that JSON text spells.
func (b *Builder) Text(text []byte) {
	b.in.text = text
	if !b.in.endsAt(b.read(0)) && b.err == nil {
		b.Fail(explain(text))
	}
}

// read writes the value at a position of the scanner's text. It stops at a limit too.
func (b *Builder) read(at int) (next int) {
	in := &b.in
	c, at := in.token(at)
	switch c {
	case '{', '[':
		return b.readContainer(at, c)
	case '"':
		content, next := in.quoted(at)
		b.String(content)
		return next
	case 'n':
		b.Null()
		return in.literal(at, "null")
	case 't':
		b.Bool(true)
		return in.literal(at, "true")
	case 'f':
		b.Bool(false)
		return in.literal(at, "false")
	}
	if v, end := in.smallInteger(at); end != stopped {
		b.Int(v)
		return end
	}
	if next = in.number(at); next != stopped {
		b.Number(in.text[at:next])
	}
	return next
}

// smallInteger reads most numbers in one pass: those that are whole, positive and short.
func (s *scanner) smallInteger(at int) (v int64, next int) {
	end := at
	for ; s.byteAt(end)-'0' <= 9; end++ {
		v = v*10 + int64(s.byteAt(end)-'0')
	}
	if c := s.byteAt(end); s.byteAt(at)-'1' > 8 || end-at > maxDecimalDigits || c == '.' || c|' ' == 'e' {
		return 0, stopped
	}
	return v, end
}

func (b *Builder) readContainer(at int, opener byte) int {
	if opener == '{' {
		b.BeginObject()
	} else {
		b.BeginArray()
	}
	in := &b.in
	at, more := in.enter(at, closerOf(opener))
	for more && b.err == nil {
		if opener == '{' {
			var name []byte
			name, at = in.key(at)
			b.Key(name)
		}
		if b.shallow {
			at = in.skip(at, 0)
			b.Null()
		} else {
			at = b.read(at)
		}
		at, more = in.advance(at, closerOf(opener))
	}
	if at == stopped && b.err == nil {
		b.Fail(explain(in.text))
	}
	if b.End(); b.err != nil {
		return stopped
	}
	return at
}
