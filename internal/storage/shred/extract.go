package shred

import (
	"tidemark/internal/expr"
	"tidemark/internal/storage/wire"
	"tidemark/internal/types"
	"tidemark/internal/types/document"
	"tidemark/internal/vector"
)

// Extractor computes the values of a path, for one goroutine. Whatever the parts do not give as it is,
// the path's own functions compute, so all ways agree.
type Extractor struct {
	path *Path
	// evaluators has, by the first call that it applies, each that was needed.
	evaluators []*expr.Evaluator
	batch      vector.Batch
	builder    vector.Builder
}

// NewExtractor returns an extractor of the path.
func (p *Path) NewExtractor() *Extractor {
	return &Extractor{path: p, evaluators: make([]*expr.Evaluator, len(p.calls))}
}

// Extract returns the path's values, given those of a source that is not Final. They are valid until the next
// call, while v is.
func (x *Extractor) Extract(source *Source, v *vector.Vector) (*vector.Vector, error) {
	return x.apply(source.call, v)
}

func (x *Extractor) apply(first int, v *vector.Vector) (*vector.Vector, error) {
	if x.evaluators[first] == nil {
		operand := expr.NewColumn(0, "", x.path.calls[first].Args[0].Type())
		x.evaluators[first] = expr.Compile(x.path.from(first, operand), []expr.ColumnID{operand.ID})
	}
	x.batch = vector.Batch{Columns: append(x.batch.Columns[:0], v), Len: v.Len}
	return x.evaluators[first].Eval(&x.batch)
}

// Decode reads the part of a source, in its form and in new memory. The part has the given traits and bounds.
func (x *Extractor) Decode(in *wire.Reader, rows int, source *Source, traits Traits, low, high types.Value) (v *vector.Vector, err error) {
	p := x.path
	switch {
	case source.Final && p.moves[len(p.moves)-1].kind == toSize:
		return readSizes(in, rows), nil
	case source.Final && p.ending == present:
		return readPresence(in, rows), nil
	case source.Final && p.takesBare(traits, low, high):
		return readBare(in, rows), nil
	case source.Final && p.takesDoubles(traits):
		return readDoubles(in, rows), nil
	}
	if v = Read(in, rows, 0, rows); in.Err() != nil {
		return nil, nil
	}
	switch {
	case source.Form.enclosed:
		return enclose(v, source.keys), nil
	case !source.Final || p.ending == asStored:
		return v, nil
	case p.ending == cast:
		v, err = x.apply(len(p.calls)-1, v)
	default:
		v, err = x.apply(source.call, enclose(v, source.keys))
	}
	if err != nil {
		return nil, err
	}
	x.builder.Reset(v.Class())
	x.builder.Append(v)
	return x.builder.Pack(), nil
}

// enclose returns documents that have nothing but the given values, at the end of some keys.
func enclose(values *vector.Vector, keys []string) *vector.Vector {
	var builder document.Builder
	for i := len(keys) - 1; i >= 0; i-- {
		v, key, row := new(vector.Vector), document.KeyOf(keys[i]), 0
		member := func(int) (document.Key, document.Value) { return key, values.Bytes(row) }
		const wrapping = 8 // the bytes of a small object besides its member
		v.SizeStrings(values.Len, len(values.Data)+values.Len*(len(keys[i])+wrapping)+wrapping)
		for v.ResetStrings(); row < values.Len; row++ {
			if !values.IsNull(row) {
				v.Data = builder.AppendObject(v.Data, 1, member)
			}
			v.EndString()
		}
		v.Nulls, values = values.Nulls, v
	}
	return values
}
