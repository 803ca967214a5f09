package text

import (
	"errors"

	"tidemark/internal/types"
	"tidemark/internal/types/document"
	"tidemark/internal/vector"
)

// encoder turns text into values of one type that is nested, JSON or VARIANT.
type encoder struct {
	typ     types.Type
	options types.ParseOptions
	maker   *types.DocumentMaker // nil for a nested type, which has the rest

	exact, lenient *types.NestedParser
	reader         *types.DocumentReader
	hasStructs     bool
	builder        document.Builder
	parsed         []byte
}

func (c *Converter) encoderFor(t types.Type) *encoder {
	options := c.Request.Options
	options.NullElements = c.Request.Lenient
	if c.encoders = vector.Resize(c.encoders, max(len(c.encoders), c.column+1)); c.encoders[c.column] == nil {
		c.encoders[c.column] = new(encoder)
	}
	e := c.encoders[c.column]
	switch {
	case e.typ == t && e.options == options:
	case t.Kind.IsDocument():
		*e = encoder{typ: t, options: options, maker: types.NewDocumentMaker(t, options)}
	default:
		*e = encoder{
			typ: t, options: options, exact: types.NewNestedParser(t, c.Request.Options), lenient: types.NewNestedParser(t, options),
			reader: types.NewDocumentReader(t, options), hasStructs: t.Contains(types.Struct),
		}
	}
	return e
}

// append appends nothing for the null of a VARIANT. JSON converts as a document does, and other text as in a cast.
func (e *encoder) append(dst, text []byte) ([]byte, error) {
	if e.maker != nil {
		return e.maker.FromText(dst, text)
	}
	// Only for a STRUCT do the two disagree on text that both take, and the cast's way is the quicker.
	if !e.hasStructs {
		if longer, ok := e.exact.Append(dst, text); ok {
			return longer, nil
		}
	}
	var err error
	if e.parsed, err = e.builder.Parse(e.parsed[:0], text); err == nil {
		return e.reader.Append(dst, e.parsed)
	}
	if longer, ok := e.lenient.Append(dst, text); ok {
		return longer, nil
	}
	if errors.Is(err, document.ErrLimit) {
		return dst, err
	}
	return dst, types.InvalidText(e.typ, text)
}

func (c *Converter) encoded(dst *vector.Vector, spans []Span, t types.Type) {
	e := c.encoderFor(t)
	dst.ResetStrings()
	c.unusual = c.unusual[:0]
	for row, s := range spans {
		var err error
		start, isNull := len(dst.Data), s.End-s.Start <= uint32(len(`\N`)) && c.Syntax.IsNull(s, false)
		if !isNull {
			dst.Data, err = e.append(dst.Data, c.value(s))
		}
		if isNull || err != nil || (e.maker != nil && len(dst.Data) == start) {
			c.unusual = append(c.unusual, uint32(row))
		}
		if dst.EndString(); err != nil && (!c.Request.Lenient || errors.Is(err, document.ErrLimit)) {
			c.Syntax.Reject(row, c.column, c.value(s), err)
		}
	}
	for _, row := range c.unusual {
		setNull(dst, int(row))
	}
}
