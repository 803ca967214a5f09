package function

import (
	"errors"

	"tidemark/internal/types"
	"tidemark/internal/types/nested"
	"tidemark/internal/vector"
)

// partsOf returns the types that the elements of an ARRAY or a MAP have in turn.
func partsOf(t types.Type) []types.Type {
	if t.Kind == types.Map {
		return []types.Type{t.Key(), t.Element()}
	}
	return []types.Type{t.Element()}
}

// betweenNested converts an ARRAY or a MAP to another, element by element.
func (c *cast) betweenNested(b *binding) (newKernel func() kernel) {
	from, to := partsOf(c.from), partsOf(c.to)
	parts, same := make([]*Bound, len(from)), true
	for i := range from {
		parts[i] = (&cast{from: from[i], to: to[i], mode: c.mode, options: c.options}).bind()
		// An integer's encoding does not depend on its width.
		same = same && (from[i] == to[i] || from[i].Kind == types.Null || standsFor(from[i], to[i]))
	}
	if same {
		b.has(cheap)
		return func() kernel { return unchanged }
	}
	b.has(canFail)
	return func() kernel {
		converter := nestedConverter{parts: make([]partConverter, len(parts))}
		for i, part := range parts {
			converter.parts[i].runner = part.NewRunner()
		}
		if c.to.Kind == types.Array {
			return toText(converter.appendConverted)
		}
		var entries []byte
		return toText(func(dst []byte, f *frame) []byte {
			entries = converter.appendConverted(entries[:0], f)
			return nested.AppendMap(dst, entries) // keys that differed may now be equal
		})
	}
}

// nestedConverter runs the casts of scalars over the elements of one value at a time.
type nestedConverter struct {
	parts []partConverter
	held  int // elements that await conversion
}

type partConverter struct {
	runner  *Runner
	sources vector.Builder
	args    [1]*vector.Vector
	results *vector.Vector
}

func (c *nestedConverter) appendConverted(dst []byte, f *frame) []byte {
	start := len(dst)
	for i, e := range nested.Elements(f.text(0)) {
		part := &c.parts[i%len(c.parts)]
		if c.held < len(c.parts) {
			part.sources.Reset(part.runner.bound.Params[0].Class())
		}
		part.sources.AppendElement(e)
		if c.held++; c.held < vector.BatchRows {
			continue
		}
		if dst = c.flush(dst, f); !f.allows(int64(len(dst) - start)) {
			return dst[:start]
		}
	}
	if dst = c.flush(dst, f); !f.allows(int64(len(dst) - start)) {
		return dst[:start]
	}
	return dst
}

func (c *nestedConverter) flush(dst []byte, f *frame) []byte {
	rows := c.held / len(c.parts)
	if c.held = 0; rows == 0 {
		return dst
	}
	for i := range c.parts {
		part := &c.parts[i]
		part.args[0] = part.sources.View()
		var err error
		if part.results, err = part.runner.Run(part.args[:], rows, nil); err != nil {
			f.fail(errors.Unwrap(err)) // its row is that of the element
			return dst
		}
	}
	for row := range rows {
		for i := range c.parts {
			dst = c.parts[i].results.AppendAsElement(dst, row)
		}
	}
	return dst
}
