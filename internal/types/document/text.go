package document

import (
	"encoding/binary"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"tidemark/internal/types/itoa"
)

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
