package vector

import "tidemark/internal/types"

// Selection is some rows of a vector, in the order listed.
type Selection struct {
	Vector *Vector
	Rows   []uint32
	// Whole promises that Rows lists all the rows, in order.
	Whole bool
}

// Extractor copies rows out of borrowed vectors. The zero value is ready.
type Extractor struct {
	gathered Vector
	codes    []uint32
	builder  Builder
}

// Extract returns a frozen, narrow copy of the listed rows of src. Unlike a Builder it hashes no
// strings, except to leave behind a dictionary that is larger than the rows.
func (e *Extractor) Extract(src *Vector, rows []uint32) *Vector {
	v := new(Vector)
	e.ExtractInto(v, src, rows)
	return v.Freeze()
}

// ExtractInto is Extract into v's own memory. It does not freeze v.
func (e *Extractor) ExtractInto(v, src *Vector, rows []uint32) {
	switch {
	case src.Layout == Ints && src.Width == 8:
		e.gathered.Gather(src, rows)
		e.gathered.FitBounds()
		v.SetInts(As[int64](&e.gathered), e.gathered.Min, e.gathered.Max)
		v.copyNulls(&e.gathered)
	case src.IsColumnar(), src.Layout == Dict && src.Dict.Len > len(rows):
		e.builder.Reset(types.Bytes)
		e.builder.AppendRows(src, rows)
		e.builder.PackInto(v)
	case src.Layout == Dict && src.Dict.ID == 0:
		v.Gather(src, rows)
		v.Dict = new(Vector)
		e.codes = Sequence(e.codes, 0, src.Dict.Len)
		v.Dict.Gather(src.Dict, e.codes)
	default:
		v.Gather(src, rows)
	}
}

func (v *Vector) copyNulls(src *Vector) {
	if src.Nulls != nil {
		copy(v.OwnNulls(), src.Nulls)
	}
}
