package vector

import "tidemark/internal/vector/kernel"

// Nest is the contents of Lists or Structs. A part has any layout, and one that is nested itself may be
// in either form.
type Nest struct {
	// Row i of Lists is the rows Starts[i]..Ends[i] of Parts. As with a dictionary, rows may share
	// elements, and elements may be unused. A NULL row need not be empty.
	Starts, Ends []uint32
	// Parts are the elements of ARRAYs, the keys and the values of MAPs, or the fields of Structs, which
	// have a row for each of its own.
	Parts []*Vector
}

// nestBuffers is the memory of a vector that has been Lists or Structs.
type nestBuffers struct {
	Nest
	extents []uint32
	fields  []*Vector
}

// IsColumnar reports whether v is Lists or Structs.
func (v *Vector) IsColumnar() bool { return v.Layout >= Lists }

func (v *Vector) resetNest(layout Layout, n int, starts, ends []uint32, parts []*Vector) {
	v.reset(layout, 0, n)
	v.Nest = &v.nestBuffers().Nest
	*v.Nest = Nest{starts, ends, append(v.Nest.Parts[:0], parts...)}
}

func (v *Vector) nestBuffers() *nestBuffers {
	if v.own.nest == nil {
		v.own.nest = new(nestBuffers)
	}
	return v.own.nest
}

// SetLists makes v Lists, without NULLs, whose row i is offsets[i]..offsets[i+1] of parts. Like its
// siblings it copies nothing.
func (v *Vector) SetLists(offsets []uint32, parts ...*Vector) {
	v.SetExtents(offsets[:len(offsets)-1], offsets[1:], parts...)
}

// SetExtents makes v Lists whose row i is starts[i]..ends[i] of parts.
func (v *Vector) SetExtents(starts, ends []uint32, parts ...*Vector) {
	v.resetNest(Lists, len(starts), starts, ends, parts)
}

// ResetLists makes v n Lists over parts, and returns their extents for the caller to fill.
func (v *Vector) ResetLists(n int, parts ...*Vector) (starts, ends []uint32) {
	own := v.nestBuffers()
	own.extents = Resize(own.extents, 2*n+padding)
	v.SetExtents(own.extents[:n], own.extents[n:2*n], parts...)
	return v.Nest.Starts, v.Nest.Ends
}

// SetStructs makes v Structs of one or more fields of equal length.
func (v *Vector) SetStructs(fields ...*Vector) { v.resetNest(Structs, fields[0].Len, nil, nil, fields) }

// ownFields makes v n Structs, and returns their fields for the caller to fill.
func (v *Vector) ownFields(n, count int) []*Vector {
	own := v.nestBuffers()
	if len(own.fields) < count {
		own.fields = NewVectors(count)
	}
	v.resetNest(Structs, n, nil, nil, own.fields[:count])
	return v.Nest.Parts
}

func (v *Vector) sliceNest(src *Vector, from, to int) {
	if src.Layout == Lists {
		v.SetExtents(src.Nest.Starts[from:to], src.Nest.Ends[from:to], src.Nest.Parts...)
		return
	}
	for i, field := range v.ownFields(to-from, len(src.Nest.Parts)) {
		field.Slice(src.Nest.Parts[i], from, to)
	}
}

func (v *Vector) gatherNest(src *Vector, rows []uint32) {
	if src.Layout == Lists {
		starts, ends := v.ResetLists(len(rows), src.Nest.Parts...)
		kernel.Gather(starts, src.Nest.Starts, rows)
		kernel.Gather(ends, src.Nest.Ends, rows)
		return
	}
	for i, field := range v.ownFields(len(rows), len(src.Nest.Parts)) {
		field.Refer(src.Nest.Parts[i], rows)
	}
}

// IsPacked reports whether the rows of Lists were given as offsets, so that each starts where the
// one before ends.
func (n *Nest) IsPacked() bool { return len(n.Starts) < 2 || &n.Starts[1] == &n.Ends[0] }

func (n *Nest) size() int {
	size := 4 * len(n.Starts)
	if !n.IsPacked() {
		size *= 2
	}
	for _, part := range n.Parts {
		size += part.Size()
	}
	return size
}

func (n *Nest) freeze() {
	for _, part := range n.Parts {
		if part.ID == 0 {
			part.Freeze()
		}
	}
}
