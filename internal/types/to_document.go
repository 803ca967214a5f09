package types

import (
	"fmt"
	"math"

	"tidemark/internal/types/document"
	"tidemark/internal/types/nested"
)

// DocumentMaker makes values of one type, JSON or VARIANT, for one goroutine. Each method appends a value to dst, or
// nothing for the null of a VARIANT, which is NULL.
type DocumentMaker struct {
	typ     Type
	builder document.Builder
	text    []byte
	structs []knownStruct
	typed   *typedPaths // nil unless the type has some
}

// NewDocumentMaker returns a maker of values of type t.
func NewDocumentMaker(t Type, options ParseOptions) *DocumentMaker {
	return &DocumentMaker{typ: t, builder: document.Builder{Variant: t.Kind == Variant}, typed: newTypedPaths(t, options)}
}

// FromText reads JSON text.
func (m *DocumentMaker) FromText(dst, text []byte) ([]byte, error) {
	m.builder.Start(dst)
	m.builder.Text(text)
	made, err := m.finish(len(dst))
	if err != nil {
		err = fmt.Errorf("%w: %w", InvalidText(m.typ, text), err)
	}
	return made, err
}

// FromDocument converts a value of JSON or of any VARIANT.
func (m *DocumentMaker) FromDocument(dst []byte, v document.Value) ([]byte, error) {
	m.builder.Start(dst)
	m.builder.Rebuild(v)
	return m.finish(len(dst))
}

// FromIntegral converts a value of the Integral type t. A date or a time becomes a string.
func (m *DocumentMaker) FromIntegral(dst []byte, t Type, v Int128) ([]byte, error) {
	m.builder.Start(dst)
	m.writeIntegral(t, v)
	return m.finish(len(dst))
}

// FromFloat converts a FLOAT or a DOUBLE. NaN and the infinities, which JSON lacks, become strings.
func (m *DocumentMaker) FromFloat(dst []byte, kind Kind, f float64) ([]byte, error) {
	m.builder.Start(dst)
	m.writeFloat(kind, f)
	return m.finish(len(dst))
}

// FromNested converts an ARRAY, a MAP or a STRUCT. The keys of a MAP become their text.
func (m *DocumentMaker) FromNested(dst []byte, t Type, encoded []byte) ([]byte, error) {
	m.builder.Start(dst)
	m.writeNested(t, encoded)
	return m.finish(len(dst))
}

// FromElement converts a part, of type t, of a nested value.
func (m *DocumentMaker) FromElement(dst []byte, t Type, e nested.Element) ([]byte, error) {
	m.builder.Start(dst)
	m.writeElement(&t, e)
	return m.finish(len(dst))
}

func (m *DocumentMaker) writeNested(t Type, encoded []byte) {
	switch element := t.Element(); t.Kind {
	case Array:
		m.builder.BeginArray()
		for _, e := range nested.Elements(encoded) {
			m.writeElement(&element, e)
		}
	case Map:
		m.builder.BeginObject()
		for key, value := range nested.Entries(encoded) {
			if m.text = append(m.text[:0], "null"...); !key.IsNull() {
				m.text = AppendElementText(m.text[:0], t.Key(), key)
			}
			m.builder.Key(m.text)
			m.writeElement(&element, value)
		}
	default:
		m.builder.BeginObject()
		fields := m.fieldsOf(t)
		for i, e := range nested.Elements(encoded) {
			m.builder.Name(fields[i].key)
			m.writeElement(&fields[i].typ, e)
		}
	}
	m.builder.End()
}

// keyedField is a field of a STRUCT, ready to be written.
type keyedField struct {
	key document.Key
	typ Type
}

func (m *DocumentMaker) fieldsOf(t Type) []keyedField {
	for i := range m.structs {
		if m.structs[i].typ == t {
			return m.structs[i].fields
		}
	}
	var fields []keyedField
	for _, field := range t.Fields() {
		fields = append(fields, keyedField{document.KeyOf(field.Name), field.Type})
	}
	m.structs = append(m.structs, knownStruct{t, fields})
	return fields
}

type knownStruct struct {
	typ    Type
	fields []keyedField
}

func (m *DocumentMaker) writeElement(t *Type, e nested.Element) {
	switch {
	case e.IsNull():
		m.builder.Null()
	case t.Kind.IsInteger() && t.Kind != LargeInt:
		_, low := e.Integer()
		m.builder.Int(int64(low))
	case t.Kind.IsString():
		m.builder.String(e.Text())
	case t.Class() == Integral:
		m.writeIntegral(*t, IntegralElement(e))
	case t.Class() == Floating:
		m.writeFloat(t.Kind, FloatElement(e))
	case t.Kind.IsDocument():
		m.builder.Rebuild(e.Text())
	default:
		m.writeNested(*t, e.Text())
	}
}

func (m *DocumentMaker) writeIntegral(t Type, v Int128) {
	if small, fits := v.Int64(); fits && t.Kind.IsInteger() {
		m.builder.Int(small)
	} else if t.Kind == Boolean {
		m.builder.Bool(small != 0)
	} else if m.text = AppendIntegral(m.text[:0], t, v); t.Kind.IsNumeric() {
		m.builder.Number(m.text)
	} else {
		m.builder.String(m.text)
	}
}

func (m *DocumentMaker) writeFloat(kind Kind, f float64) {
	if m.text = AppendFloat(m.text[:0], f, kind); math.IsNaN(f) || math.IsInf(f, 0) {
		m.builder.String(m.text)
	} else {
		m.builder.Number(m.text)
	}
}

func (m *DocumentMaker) finish(start int) ([]byte, error) {
	out, err := m.builder.Finish()
	if m.builder.Variant && document.Value(out[start:]).Kind() == document.Null {
		return out[:start], nil
	}
	if m.typed != nil && document.Value(out[start:]).Kind() == document.Object {
		return m.typed.apply(m, out, start)
	}
	return out, err
}
