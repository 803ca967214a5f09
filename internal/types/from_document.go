package types

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"tidemark/internal/types/document"
	"tidemark/internal/types/nested"
)

// A value in a document converts as the SQL value that it resembles does: true and false as BOOLEANs, a number as
// a DECIMAL of all its digits, and a string as text.

// Document converts v to the parser's type, and reports whether it is a value of that.
func (p *Parser) Document(v document.Value) (Int128, bool) {
	switch kind := v.Kind(); {
	case kind == document.Integer && p.typ.Kind.IsInteger():
		n := v.Int()
		return Int128From(n), n >= p.low && n <= p.high
	case kind == document.String:
		return p.Int128(v.Bytes())
	case kind < document.False || kind.IsContainer():
		return Int128{}, false
	case p.typ.Kind > Decimal: // a number is the digits of a date
		return p.Int128(v.AppendText(nil))
	case p.typ.Kind == Boolean:
		return BoolValue(!isZero(v)).Int, true
	default:
		n, ok := p.scaled(v)
		return n, ok && !n.Less(p.least) && !p.greatest.Less(n)
	}
}

// exactOf returns a value that is true, false, an Integer or a Decimal as digits / 10^scale.
func exactOf(v document.Value) (digits int64, scale int) {
	switch v.Kind() {
	case document.Integer:
		return v.Int(), 0
	case document.Decimal:
		return v.Decimal()
	case document.True:
		return 1, 0
	default:
		return 0, 0
	}
}

func isZero(v document.Value) bool {
	if v.Kind() == document.Numeral {
		n, _ := splitNumeral(v.Bytes())
		return len(bytes.Trim(n.whole, "0"))+len(bytes.Trim(n.fraction, "0")) == 0
	}
	digits, _ := exactOf(v)
	return digits == 0
}

// scaled rounds a number to the scale of a DECIMAL, and cuts it to an integer. Only a strict load minds the cut.
func (p *Parser) scaled(v document.Value) (Int128, bool) {
	mindsCut := p.typ.Kind != Decimal && p.options.Fractions == ZeroFractions
	if v.Kind() != document.Numeral {
		digits, scale := exactOf(v)
		if p.typ.Kind == Decimal {
			return Rescale(Int128From(digits), int(p.typ.Scale)-scale, HalfAway)
		}
		return Int128From(digits / Pow10(scale)), !mindsCut || digits%Pow10(scale) == 0
	}
	if p.typ.Kind == Decimal {
		return ParseDecimal(v.Bytes(), int(p.typ.Scale))
	}
	if mindsCut {
		position, _ := LocateText(v.Bytes(), 0)
		return position.Floor, position.Exact && position.Beyond == 0
	}
	n, _ := splitNumeral(v.Bytes())
	return n.leading(len(n.whole)+n.exponent, 0)
}

// DocumentFloat converts v to a FLOAT or a DOUBLE, and reports whether it is one.
func DocumentFloat(v document.Value, kind Kind) (float64, bool) {
	switch v.Kind() {
	case document.String, document.Numeral:
		return ParseFloat(v.Bytes(), kind)
	case document.False, document.True, document.Integer, document.Decimal:
		digits, scale := exactOf(v)
		f := float64(digits)
		if scale > 0 {
			f = DecimalToFloat(Int128From(digits), scale)
		}
		if kind == Float {
			f = float64(float32(f))
		}
		return f, true
	default:
		return 0, false
	}
}

// InvalidDocument returns the error for a value in a document that does not convert to type t.
func InvalidDocument(t Type, v document.Value) error { return InvalidText(t, v.AppendUnquoted(nil)) }

// DocumentReader converts documents to one nested type, for one goroutine. An array is an ARRAY, or a STRUCT by
// position. An object is a MAP, or a STRUCT by name. A string is read as text.
type DocumentReader struct {
	Field
	options ParseOptions
	scalar  Parser
	parts   []DocumentReader
	maker   *DocumentMaker
	text    *NestedParser

	encoded, entries []byte
	members          []document.Value // of a STRUCT, by field
}

// NewDocumentReader returns a reader for t.
func NewDocumentReader(t Type, options ParseOptions) *DocumentReader {
	r := &DocumentReader{Field: Field{Type: t}, options: options, scalar: NewParser(t, options)}
	if t.Kind.IsDocument() {
		r.maker = NewDocumentMaker(t, options)
		return r
	}
	for _, field := range t.Fields() {
		part := NewDocumentReader(field.Type, options)
		part.Name = field.Name
		r.parts = append(r.parts, *part)
	}
	r.members = make([]document.Value, len(r.parts))
	return r
}

// placeError is the fault of a value inside a document.
type placeError struct {
	path string // after the $
	err  error
}

func (e *placeError) Error() string { return fmt.Sprintf("at $%s: %v", e.path, e.err) }

func (e *placeError) Unwrap() error { return e.err }

// within puts a step ahead of the place of an error.
func within(step string, err error) error {
	if inner, ok := errors.AsType[*placeError](err); ok {
		return &placeError{step + inner.path, inner.err}
	}
	return &placeError{step, err}
}

func withinMember(key []byte, err error) error {
	const longestShown = 80
	return within(string(document.AppendStep(nil, key[:min(len(key), longestShown)])), err)
}

// Append appends the encoding of v. An error says which part of it does not convert.
func (r *DocumentReader) Append(dst []byte, v document.Value) (_ []byte, err error) {
	start := len(dst)
	switch kind, to := v.Kind(), r.Type.Kind; {
	case kind == document.Array && (to == Array || to == Struct && v.Len() == len(r.parts)):
		dst, err = r.appendElements(dst, v)
	case kind == document.Object && to == Map:
		dst, err = r.appendMap(dst, v)
	case kind == document.Object && to == Struct:
		dst, err = r.appendStruct(dst, v)
	case kind == document.String:
		if r.text == nil {
			r.text = NewNestedParser(r.Type, r.options)
		}
		if parsed, ok := r.text.Append(dst, v.Bytes()); ok {
			return parsed, nil
		}
		fallthrough
	default:
		err = InvalidDocument(r.Type, v)
	}
	if err == nil {
		err = checkNestedSize(len(dst) - start)
	}
	if err != nil {
		return dst[:start], err
	}
	return dst, nil
}

func checkNestedSize(size int) error {
	if size > MaxNestedBytes {
		return fmt.Errorf("an ARRAY, MAP or STRUCT is larger than %w of %d MiB", document.ErrLimit, MaxNestedBytes>>20)
	}
	return nil
}

func (r *DocumentReader) appendElements(dst []byte, v document.Value) (_ []byte, err error) {
	start := len(dst)
	for i, element := range v.Elements() {
		if dst, err = r.parts[min(i, len(r.parts)-1)].appendElement(dst, element); err != nil {
			return dst, within(fmt.Sprintf("[%d]", i), err)
		}
		if len(dst)-start > MaxNestedBytes {
			break
		}
	}
	return dst, nil
}

func (r *DocumentReader) appendMap(dst []byte, v document.Value) (_ []byte, err error) {
	keys, values := &r.parts[0], &r.parts[1]
	r.entries = r.entries[:0]
	for key, value := range v.Members() {
		keys.encoded = document.AppendString(keys.encoded[:0], key)
		if r.entries, err = keys.appendElement(r.entries, keys.encoded); err == nil {
			r.entries, err = values.appendElement(r.entries, value)
		}
		if err != nil {
			return dst, withinMember(key, err)
		}
		if err := checkNestedSize(len(r.entries)); err != nil {
			return dst, err
		}
	}
	if keys.Type.Kind.IsString() && !r.options.NullElements {
		return append(dst, r.entries...), nil
	}
	return nested.AppendMap(dst, r.entries), nil // keys that differed as text may now be equal
}

// appendStruct passes over members that are no fields. A field without a member is NULL.
func (r *DocumentReader) appendStruct(dst []byte, v document.Value) (_ []byte, err error) {
	clear(r.members)
	at := 0
	for key, value := range v.Members() {
		for range r.parts {
			field := at
			if at++; at == len(r.parts) {
				at = 0
			}
			if name := r.parts[field].Name; name == string(key) || strings.EqualFold(name, string(key)) {
				r.members[field] = value
				break
			}
		}
	}
	for i, member := range r.members {
		if dst, err = r.parts[i].appendElement(dst, member); err != nil {
			return dst, withinMember([]byte(r.parts[i].Name), err)
		}
	}
	return dst, nil
}

// appendElement serves a reader of any type.
func (r *DocumentReader) appendElement(dst []byte, v document.Value) ([]byte, error) {
	var err error
	switch t := &r.Type; {
	case v.Kind() <= document.Null:
		return nested.AppendNull(dst), nil
	case t.Class() == Integral:
		if n, ok := r.scalar.Document(v); ok {
			return AppendIntegralElement(dst, n), nil
		}
	case t.Class() == Floating:
		if f, ok := DocumentFloat(v, t.Kind); ok {
			return AppendFloatElement(dst, f), nil
		}
	case t.Kind.IsString():
		text := v.Bytes()
		if v.Kind() != document.String {
			r.encoded = v.AppendText(r.encoded[:0])
			text = r.encoded
		}
		if r.options.AnyLength || len(text) <= int(t.Length) {
			return nested.AppendString(dst, text), nil
		}
		return dst, fmt.Errorf("%s has %d bytes, more than %w of %s", Quote(string(text)), len(text), document.ErrLimit, t)
	default:
		if r.maker != nil {
			r.encoded, err = r.maker.FromDocument(r.encoded[:0], v)
		} else {
			r.encoded, err = r.Append(r.encoded[:0], v)
		}
		if err == nil {
			return nested.AppendString(dst, r.encoded), nil
		}
	}
	switch {
	case r.options.NullElements && !errors.Is(err, document.ErrLimit):
		return nested.AppendNull(dst), nil
	case err != nil:
		return dst, err
	default:
		return dst, InvalidDocument(r.Type, v)
	}
}
