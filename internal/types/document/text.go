package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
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
	if len(bytes.TrimLeft(t.UnreadBuffer(), " \t\r\n")) > 0 {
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
	case '"':
		b.String(in.unquote(text))
	case 'n':
		b.Null()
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
		if err := b.read(); err != nil {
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
		return strconv.AppendInt(dst, v.Int(), 10)
	case Decimal:
		digits, scale := v.Decimal()
		return appendDecimalText(dst, digits, scale)
	case Numeral:
		return append(dst, v.Bytes()...)
	case String:
		return AppendQuoted(dst, v.Bytes())
	case Array:
		dst = append(dst, '[')
		for i, element := range v.Elements() {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = element.AppendText(dst)
		}
		return append(dst, ']')
	case Object:
		dst = append(dst, '{')
		first := len(dst)
		for key, value := range v.Members() {
			if len(dst) > first {
				dst = append(dst, ',')
			}
			dst = value.AppendText(append(AppendQuoted(dst, key), ':'))
		}
		return append(dst, '}')
	default:
		return append(dst, "null"...)
	}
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
	for _, c := range text {
		if c < ' ' || c == '"' || c == '\\' || c >= utf8.RuneSelf {
			dst, _ = jsontext.AppendQuote(dst, text)
			return dst
		}
	}
	return append(append(append(dst, '"'), text...), '"')
}
