package shred

import (
	"slices"
	"sync"

	"tidemark/internal/storage/page"
	"tidemark/internal/storage/wire"
	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// reader holds the scratch memory of reading a part. After a failure, which its wire.Reader has, its
// methods may return nil.
type reader struct {
	*wire.Reader
	// spare vectors are lent while temporary is above 0, for values that a parent copies.
	spare           []*vector.Vector
	lent, temporary int
	levels          [maxDepth + 1]*assembly
	numbers, digits []int64
	codes           []uint32
	marks           vector.Vector
}

// window is the values of a node that are wanted.
type window struct {
	// They are from..to of total.
	from, to, total int
	// They lie in the rows low..high of space. rows has the row of each, and is nil if all rows have one.
	low, high, space int
	rows             []uint32
	depth            int
}

func (w window) len() int { return w.to - w.from }

// elements returns the window of the elements that offsets gives to the values of w.
func (w window) elements(offsets []uint32) window {
	from, to, total := int(offsets[w.from]), int(offsets[w.to]), int(offsets[w.total])
	return window{from: from, to: to, total: total, low: from, high: to, space: total, depth: w.depth + 1}
}

func (w window) row(value int) int {
	if w.rows == nil {
		return w.low + value
	}
	return int(w.rows[value])
}

var spareReaders = sync.Pool{New: func() any { return new(reader) }}

// Read decodes a part that belongs to a block of so many rows. It returns the rows from..to, in new
// memory and with NULL where the path is missing. ARRAYs, MAPs and STRUCTs may be Lists or Structs.
func Read(in *wire.Reader, rows, from, to int) *vector.Vector {
	return read(in, window{low: from, high: to, space: rows}, (*reader).node)
}

// readBare is Read of all rows, for a part that Holds Integers, Decimals or Texts. It gives their digits
// or their text, in place of documents.
func readBare(in *wire.Reader, rows int) *vector.Vector {
	return read(in, window{high: rows, space: rows}, func(r *reader, at window) *vector.Vector {
		r.Uint()
		r.pageInto(&r.marks, at.total) // the tags
		return r.leaf(at)
	})
}

// readDoubles is readBare for a part that holds nothing but numbers, which it converts as a cast does.
func readDoubles(in *wire.Reader, rows int) *vector.Vector {
	return read(in, window{high: rows, space: rows}, func(r *reader, at window) *vector.Vector {
		r.Uint()
		v, tags := r.vector(), r.integers(at.total)
		defer r.borrow()()
		digits := r.leaf(at)
		if r.failed() || digits.Layout != vector.Ints {
			r.Fail(misfit)
			return nil
		}
		doubles := v.ResetFloats(at.total)
		for i, n := range digits.Int64s(&r.digits) {
			if doubles[i] = float64(n); tags[i] > decimalTag {
				doubles[i] = types.DecimalToFloat(types.Int128From(n), int(min(tags[i], lastTag)-decimalTag))
			}
		}
		return v
	})
}

// readSizes is Read of all rows, for the part that has the sizes of ARRAYs or MAPs.
func readSizes(in *wire.Reader, rows int) *vector.Vector {
	return read(in, window{high: rows, space: rows}, func(r *reader, at window) *vector.Vector {
		r.Uint()
		return r.leaf(at)
	})
}

// readPresence is Read of all rows, but gives TRUE in place of each value.
func readPresence(in *wire.Reader, rows int) *vector.Vector {
	return read(in, window{high: rows, space: rows}, func(r *reader, at window) *vector.Vector {
		v := r.vector()
		v.SetConst(types.Integral, types.BoolValue(true), at.total)
		return v
	})
}

func read(in *wire.Reader, wanted window, node func(*reader, window) *vector.Vector) *vector.Vector {
	r := spareReaders.Get().(*reader)
	r.Reader, r.lent, r.temporary = in, 0, 0
	var v *vector.Vector
	if at := r.presence(wanted); !r.failed() {
		if v = node(r, at); !r.failed() && at.rows != nil {
			v = r.spread(v, at)
		}
	}
	r.Reader = nil
	spareReaders.Put(r)
	return v
}

func (r *reader) failed() bool { return r.Err() != nil }

func (r *reader) level(at window) *assembly {
	if r.levels[at.depth] == nil {
		r.levels[at.depth] = new(assembly)
	}
	return r.levels[at.depth]
}

// vector returns an empty vector.
func (r *reader) vector() *vector.Vector {
	if r.temporary == 0 {
		return vector.NewBulk()
	}
	if r.lent++; r.lent > len(r.spare) {
		r.spare = append(r.spare, new(vector.Vector))
	}
	return r.spare[r.lent-1]
}

// borrow has all vectors that are made until its result is called be temporary.
func (r *reader) borrow() (giveBack func()) {
	lent := r.lent
	r.temporary++
	return func() { r.lent, r.temporary = lent, r.temporary-1 }
}

// child has read take the next child's bytes.
func (r *reader) child(read func()) {
	outer := r.Reader
	inner := *wire.NewReader(outer.Bytes())
	r.Reader = &inner
	read()
	if r.Reader = outer; inner.Err() != nil {
		outer.Fail("a part of a nested value does not decode")
	}
}

// presence reads which rows have values, and returns the window of those in the rows of its parent.
func (r *reader) presence(parent window) window {
	at := window{from: parent.low, to: parent.high, total: parent.space, low: parent.low, high: parent.high, space: parent.space, depth: parent.depth + 1}
	if at.depth > maxDepth {
		r.Fail("a nested value is too deep")
	}
	if r.pageInto(&r.marks, at.space); r.failed() || r.marks.Nulls == nil {
		return at
	}
	present, l := r.marks.Nulls, r.level(at)
	present.Invert(at.space)
	l.rows = vector.Resize(l.rows, present.Count()+64) // with room for the kernel's whole stores
	all := l.rows[:kernel.SetBits(l.rows, present)]
	at.from, _ = slices.BinarySearch(all, uint32(at.low))
	at.to, _ = slices.BinarySearch(all, uint32(at.high))
	at.total, at.rows = len(all), all[at.from:at.to]
	return at
}

// spread returns a vector with a row for each of the window's, given one with a row for each value.
func (r *reader) spread(values *vector.Vector, at window) *vector.Vector {
	v, n := r.vector(), at.high-at.low
	r.codes = vector.Resize(r.codes, n+1)
	before := r.codes // for each row, the values before it
	clear(before)
	for i := range at.rows {
		at.rows[i] -= uint32(at.low)
		before[at.rows[i]+1] = 1
	}
	for row := range n {
		before[row+1] += before[row]
	}
	switch {
	case values.Len == 0:
		v.SetConst(values.Class(), nullValue, n)
		return v
	case values.Layout == vector.Strings:
		offsets := make([]uint32, n+1)
		kernel.Gather(offsets, values.Offsets, before)
		v.View(values)
		v.Len, v.Offsets = n, offsets
	default:
		for row := n - 1; row >= 0 && int(before[row]) == values.Len; row-- {
			before[row]--
		}
		v.Gather(values, before[:n])
	}
	absent := v.OwnNulls()
	absent.SetAll(at.rows)
	absent.Invert(n)
	for value := range values.Nulls.All() {
		absent.Set(int(at.rows[value]))
	}
	return v
}

// pageInto reads a page that must have so many rows.
func (r *reader) pageInto(v *vector.Vector, rows int) {
	page.ReadUpTo(r.Reader, v, rows)
	switch {
	case r.failed():
	case v.Len != rows || v.Nulls != nil && rows%64 != 0 && v.Nulls[rows/64]>>(rows%64) != 0:
		r.Fail("a page has the wrong number of rows")
	case v.Layout == vector.Dict && rows > 0 && int64(slices.Max(v.Codes(&r.codes))) > v.Max:
		r.Fail("a code is outside its dictionary")
	}
}

// leaf reads a page of the window's values.
func (r *reader) leaf(at window) *vector.Vector {
	v := r.vector()
	if at.len() == 1 && at.total > 1 && at.total <= page.MaxRows {
		page.ReadRow(r.Reader, v, at.total, at.from)
		return v
	}
	if r.pageInto(v, at.total); r.failed() || at.len() == at.total {
		return v
	}
	some := r.vector()
	some.Slice(v, at.from, at.to)
	return some
}

// integers reads a page of so many integers into marks, and returns them.
func (r *reader) integers(rows int) []int64 {
	if r.pageInto(&r.marks, rows); r.marks.Layout != vector.Ints {
		r.Fail("a page has the wrong layout")
	}
	if r.failed() {
		return nil
	}
	return r.marks.Int64s(&r.numbers)
}

// nulls returns a copy of the window's part of those of marks.
func (r *reader) nulls(at window) vector.Mask {
	if r.marks.Nulls == nil {
		return nil
	}
	return vector.Mask(nil).Slice(r.marks.Nulls, at.from, at.to)
}

// offsets reads counts. It returns where each value starts, and then where the last ends, and which are NULL.
func (r *reader) offsets(at window) (offsets []uint32, nulls vector.Mask) {
	counts := r.integers(at.total)
	offsets, end := make([]uint32, at.total+1), int64(0)
	for i, count := range counts {
		if r.marks.IsNull(i) {
			count = 0
		}
		if end += count; uint64(count) > uint64(maxValues) || end > int64(maxValues) {
			r.Fail("a nested value has too many elements")
			break
		}
		offsets[i+1] = uint32(end)
	}
	if r.failed() {
		return nil, nil
	}
	return offsets, r.nulls(at)
}

// rebased returns the window's part of offsets, in place and counted from its start.
func rebased(offsets []uint32, at window) []uint32 {
	offsets = offsets[at.from : at.to+1]
	if first := offsets[0]; first > 0 {
		for i := range offsets {
			offsets[i] -= first
		}
	}
	return offsets
}

func (r *reader) node(at window) *vector.Vector {
	if at.depth > maxDepth {
		r.Fail("a nested value is too deep")
		return nil
	}
	switch kind := r.Count(objectOverflowNode); kind {
	case leafNode:
		return r.leaf(at)
	case arrayNode:
		return r.array(at)
	case structNode:
		return r.fields(at)
	case mapNode:
		return r.maps(at)
	case documentNode:
		return r.documents(at)
	default:
		offsets, keys, values := r.overflow(at)
		switch {
		case r.failed():
			return nil
		case kind == mapOverflowNode:
			return r.lists(offsets, nil, keys, values)
		default:
			r.codes = vector.Sequence(r.codes, 0, values.Len)
			return r.level(at).objects(r, offsets, keys, values, r.codes, r.codes)
		}
	}
}

func (r *reader) lists(offsets []uint32, nulls vector.Mask, parts ...*vector.Vector) *vector.Vector {
	v := r.vector()
	v.SetLists(offsets, parts...)
	v.Nulls = nulls
	return v
}

func (r *reader) array(at window) *vector.Vector {
	offsets, nulls := r.offsets(at)
	if r.failed() {
		return nil
	}
	elements := r.node(at.elements(offsets))
	return r.lists(rebased(offsets, at), nulls, elements)
}

func (r *reader) fields(at window) *vector.Vector {
	if r.pageInto(&r.marks, at.total); r.failed() {
		return nil
	}
	nulls, fields := r.nulls(at), make([]*vector.Vector, r.Items())
	for i := 0; i < len(fields) && !r.failed(); i++ {
		r.child(func() {
			if own := r.presence(at); own.len() != at.len() {
				r.Fail("a field has the wrong number of rows")
			} else if !r.failed() {
				fields[i] = r.node(own)
			}
		})
	}
	if len(fields) == 0 || r.failed() {
		r.Fail("a STRUCT has no fields")
		return nil
	}
	v := r.vector()
	v.SetStructs(fields...)
	v.Nulls = nulls
	return v
}
