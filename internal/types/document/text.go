package document

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"tidemark/internal/types/itoa"
)

var (
	errTrailing = errors.New("malformed JSON: more text follows the end of the value")
	errCutShort = errors.New("malformed JSON: the text ends inside a value")
	errEmpty    = errors.New("malformed JSON: the text is empty")
)

var tokenOptions = []jsontext.Options{jsontext.AllowDuplicateNames(true)}

// tokens reads the JSON in a slice.
type tokens struct {
	jsontext.Decoder
	source   bytes.Buffer
	unquoted []byte
}

func (b *Builder) startTokens(text []byte) *tokens {
	if b.tokens == nil {
		b.tokens = new(tokens)
	}
	t := b.tokens
	t.source = *bytes.NewBuffer(text) // which the decoder reads in place
	t.Reset(&t.source, tokenOptions...)
	return t
}

// finish refuses anything after the value that was read.
func (t *tokens) finish() error {
	if rest := t.UnreadBuffer(); len(rest) > 0 && len(bytes.TrimLeft(rest, " \t\r\n")) > 0 {
		return errTrailing
	}
	return nil
}

// unquote returns the content of a string that was read. It is valid until the next call.
func (t *tokens) unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	t.unquoted, _ = jsontext.AppendUnquote(t.unquoted[:0], quoted)
	return t.unquoted
}

// explain words an error of the tokenizer's.
func explain(err error) error {
	fault, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errCutShort
	case errors.Is(err, io.EOF):
		return errEmpty
	case !ok:
		return err
	}
	return fmt.Errorf("malformed JSON at byte %d: %w", fault.ByteOffset+1, fault.Err)
}

// Parse appends the document that JSON text spells to dst.
func (b *Builder) Parse(dst, text []byte) ([]byte, error) {
	b.Start(dst)
	b.Text(text)
	return b.Finish()
}

// Text writes the value that JSON text spells.
func (b *Builder) Text(text []byte) {
	b.startTokens(text)
	depth := len(b.open)
	err := b.read()
	if err == nil {
		err = b.tokens.finish()
	}
	if err != nil {
		b.Fail(explain(err))
		b.open = b.open[:depth]
	}
}

func (b *Builder) read() error {
	in := b.tokens
	kind := in.PeekKind()
	if kind == '{' || kind == '[' {
		return b.readContainer(kind == '{')
	}
	text, err := in.ReadValue()
	if err != nil {
		return err
	}
	switch kind {
	case 'n':
		b.Null()
	case '"':
		b.String(in.unquote(text))
	case 't', 'f':
		b.Bool(kind == 't')
	default:
		b.Number(text)
	}
	return b.err
}

func (b *Builder) readContainer(isObject bool) error {
	in := b.tokens
	if _, err := in.ReadToken(); err != nil {
		return err
	}
	if isObject {
		b.BeginObject()
	} else {
		b.BeginArray()
	}
	for b.err == nil {
		if kind := in.PeekKind(); kind == '}' || kind == ']' {
			_, err := in.ReadToken()
			b.End()
			return err
		}
		if isObject {
			key, err := in.ReadValue()
			if err != nil {
				return err
			}
			b.Key(in.unquote(key))
		}
		var err error
		if b.shallow {
			_, err = in.ReadValue()
			b.Null()
		} else {
			err = b.read()
		}
		if err != nil {
			return err
		}
	}
	return b.err
}

// AppendText appends v as JSON text without white space.
func (v Value) AppendText(dst []byte) []byte {
	switch v.Kind() {
	case False:
		return append(dst, "false"...)
	case True:
		return append(dst, "true"...)
	case Integer:
		return itoa.AppendInt(dst, v.Int())
	case Decimal:
		digits, scale := v.Decimal()
		return appendDecimalText(dst, digits, scale)
	case Numeral:
		return append(dst, v.Bytes()...)
	case String:
		return AppendQuoted(dst, v.Bytes())
	case Array:
		return v.appendElements(dst)
	case Object:
		return v.appendMembers(dst)
	default:
		return append(dst, "null"...)
	}
}

func (v Value) appendElements(dst []byte) []byte {
	t, start, separator := v.table(), 1, byte('[')
	if t.count == 0 {
		dst = append(dst, separator)
	}
	for i := range t.count {
		end := v.word(t.ends+i<<t.shift, t.shift)
		if element := v[start:end]; element[0] == byte(Integer) {
			dst = itoa.AppendInt(append(dst, separator), element.Int())
		} else {
			dst = element.AppendText(append(dst, separator))
		}
		start, separator = end, ','
	}
	return append(dst, ']')
}

func (v Value) appendMembers(dst []byte) []byte {
	t, start, separator := v.table(), 1, byte('{')
	if t.count == 0 {
		dst = append(dst, separator)
	}
	for i := range t.count {
		end := v.word(t.ends+i<<t.shift, t.shift)
		key, value := splitMember(v[start:end])
		dst = value.AppendText(append(AppendQuoted(append(dst, separator), key), ':'))
		start, separator = end, ','
	}
	return append(dst, '}')
}

// AppendUnquoted is AppendText, except that a String gives its content.
func (v Value) AppendUnquoted(dst []byte) []byte {
	if v.Kind() == String {
		return append(dst, v.Bytes()...)
	}
	return v.AppendText(dst)
}

// AppendQuoted appends text as a JSON string. Bytes that are not UTF-8 become U+FFFD.
func AppendQuoted(dst, text []byte) []byte {
	const word = 8
	at := len(dst)
	dst = slices.Grow(dst, len(text)+word+1)
	room, special := dst[at:at+len(text)+word+1], uint64(0)
	// Plain text is copied and checked a word at a time, as far as its capacity allows.
	i := 0
	for ; i < len(text) && i+word <= cap(text); i += word {
		chunk := binary.LittleEndian.Uint64(text[i : i+word])
		binary.LittleEndian.PutUint64(room[1+i:], chunk)
		special |= specialBytes(chunk) << (8 * max(i+word-len(text), 0))
	}
	for ; i < len(text); i++ {
		room[1+i], special = text[i], special|specialBytes(uint64(text[i]))<<56
	}
	if special != 0 {
		dst, _ = jsontext.AppendQuote(dst, text)
		return dst
	}
	room[0], room[1+len(text)] = '"', '"'
	return dst[:at+len(text)+2]
}

// specialBytes marks the first byte of a word that is a control, a quote, a backslash or not ASCII, and maybe later ones.
func specialBytes(word uint64) uint64 {
	const each = 0x0101010101010101
	return (word | (word - ' '*each) | (word ^ '"'*each - each) | (word ^ '\\'*each - each)) & (0x80 * each)
}
