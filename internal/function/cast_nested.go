package function

import (
	"math"
	"slices"

	"tidemark/internal/types"
	"tidemark/internal/types/nested"
	"tidemark/internal/vector"
)

func partsCastable(from, to types.Type) bool {
	return slices.EqualFunc(from.Fields(), to.Fields(), func(a, b types.Field) bool { return castable(a.Type, b.Type) })
}

// heldAlike reports whether every value of type from is, as it stands in either form, one of type to, but for its length.
func heldAlike(from, to types.Type) bool {
	switch {
	case from.Kind.IsNested() && from.Kind == to.Kind:
		return slices.EqualFunc(from.Fields(), to.Fields(), func(a, b types.Field) bool { return heldAlike(a.Type, b.Type) })
	case from.Kind == types.Decimal && to.Kind == types.Decimal:
		return from.Scale == to.Scale && from.Precision <= to.Precision
	default:
		return from == to || standsFor(from, to) || from.Kind == types.Float && to.Kind == types.Double
	}
}

// shortestString returns the least of the lengths that the strings within t may have.
func shortestString(t types.Type) int {
	length := math.MaxInt
	if t.Kind.IsString() {
		length = int(t.Length)
	}
	for _, field := range t.Fields() {
		length = min(length, shortestString(field.Type))
	}
	return length
}

// betweenNested converts a nested value to another of its kind, part by part.
func (c *cast) betweenNested(b *binding) (newKernel func() kernel) {
	b.TakesNests = true
	b.has(cheap)
	alike, limit := heldAlike(c.from, c.to), math.MaxInt
	if c.mode.ChecksLength {
		limit = shortestString(c.to)
	}
	if alike && limit == math.MaxInt {
		return func() kernel { return unchanged }
	}
	from, to := c.from.Fields(), c.to.Fields()
	parts := make([]*Bound, len(from))
	for i := range from {
		parts[i] = (&cast{from: from[i].Type, to: to[i].Type, mode: c.mode, options: c.options}).bind()
		b.CanFail = b.CanFail || parts[i].CanFail
	}
	return func() kernel {
		converter := &nestedConverter{from: c.from, mergesKeys: !heldAlike(c.from.Key(), c.to.Key()), parts: make([]partConverter, len(parts))}
		for i, part := range parts {
			converter.parts[i].runner = part.NewRunner()
		}
		return func(f *frame) {
			if v := f.args[0]; !alike || v.IsColumnar() || MayExceed(v, limit) {
				converter.convert(f)
			}
			if alike {
				unchanged(f)
			}
		}
	}
}

// nestedConverter runs a cast over each part of all values at once.
type nestedConverter struct {
	from       types.Type
	mergesKeys bool // keys that differ may become equal
	parts      []partConverter

	decoder            vector.Decoder
	packer             vector.Packer
	results            []*vector.Vector
	converted, encoded vector.Vector
}

type partConverter struct {
	runner  *Runner
	args    [1]*vector.Vector
	encoded vector.Vector
}

func (c *nestedConverter) convert(f *frame) {
	f.want()
	v, live := c.decoder.Decode(c.from, f.args[0], f.wanted), f.wanted
	sources, rowOf := v.Nest.Parts, func(row int) int { return row }
	if v.Layout == vector.Lists {
		if !c.packer.Pack(v, f.wanted, f.AffordElements) || !f.AffordElements(c.packer.Total()) {
			return
		}
		sources, rowOf, live = c.packer.Parts, c.packer.RowOf, nil
	}
	c.results = c.results[:0]
	for i, source := range sources {
		result, err := c.parts[i].convert(source, live, f.guard)
		if err != nil {
			f.FailWithin(err, rowOf)
			return
		}
		c.results = append(c.results, result)
	}
	switch {
	case v.Layout == vector.Structs:
		f.out.SetStructs(c.results...)
	case !c.mergesKeys:
		f.out.SetLists(c.packer.Offsets, c.results...)
	default:
		c.converted.SetLists(c.packer.Offsets, c.results...)
		entries, err := f.guard.Encoded(&c.converted, f.wanted, &c.encoded)
		if f.FailWithin(err, func(row int) int { return row }); err == nil {
			toText(func(dst []byte, f *frame) []byte { return nested.AppendMap(dst, entries.Flat(f.row)) })(f)
		}
	}
}

func (p *partConverter) convert(source *vector.Vector, live vector.Mask, guard *Guard) (_ *vector.Vector, err error) {
	if p.args[0] = source; !p.runner.bound.TakesNests {
		if p.args[0], err = guard.Encoded(source, live, &p.encoded); err != nil {
			return nil, err
		}
	}
	p.runner.SetGuard(guard)
	return p.runner.Run(p.args[:], source.Len, live)
}

// textToNested parses text. Where that may be invalid, so may each element, which is then NULL.
func (c *cast) textToNested(b *binding) (newKernel func() kernel) {
	b.has(outcome(c.mode.NullIfInvalid))
	options := c.options
	options.NullElements, options.AnyLength = c.mode.NullIfInvalid, !c.mode.ChecksLength
	return func() kernel {
		parser := types.NewNestedParser(c.to, options)
		return toText(func(dst []byte, f *frame) []byte {
			dst, ok := parser.Append(dst, f.text(0))
			if !ok {
				c.reject(f, c.mode.NullIfInvalid)
			}
			return dst
		})
	}
}
