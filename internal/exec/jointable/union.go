package jointable

import (
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/exec/hashtable"
	"tidemark/internal/plan"
	"tidemark/internal/storage/page"
	"tidemark/internal/storage/wire"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// In a cluster each node's part of a join makes a filter of its own keys. A scan on another node gets them all, and
// applies their union.

// sparseMarks is how many places a bitmap must have for each key before the keys are sent in its stead.
const sparseMarks = 16

// Union returns a filter that admits what any of some filters of one key does. They must no longer change.
func Union(filters []*Filter) *Filter {
	var parts []*Filter
	for _, f := range filters {
		if f.parts != nil {
			parts = append(parts, f.parts...)
		} else if f.rows > 0 {
			parts = append(parts, f)
		}
	}
	switch len(parts) {
	case 0:
		return filters[0]
	case 1:
		return parts[0]
	}
	first := parts[0]
	union := &Filter{
		key: first.key, barred: first.barred, openBelow: first.openBelow, openAbove: first.openAbove,
		probes: maxProbedBits, extent: first.extent, parts: parts,
	}
	for _, part := range parts {
		union.cover(part)
	}
	if keys, dense := union.denseRange(); dense && !slices.ContainsFunc(parts, func(f *Filter) bool { return f.bitmap == nil }) {
		union.bitmap, union.parts = make(vector.Mask, markWords(keys.places())), nil
		for _, part := range parts {
			markShifted(union.bitmap, part.bitmap, int(part.extent.least-keys.least))
		}
	}
	return union
}

func (f *Filter) cover(part *Filter) {
	x, y := &f.extent, &part.extent
	x.wide, x.hasNulls = x.wide || y.wide, x.hasNulls || y.hasNulls
	x.least, x.greatest = min(x.least, y.least), max(x.greatest, y.greatest)
	f.rows += part.rows
	f.widenTo(x.class, part.bounds.Low, part.bounds.High)
}

// markShifted marks in dst each place of src, moved up. Place 0 is never marked.
func markShifted(dst, src vector.Mask, by int) {
	dst, shift := dst[by/64:], by%64
	for i, word := range src {
		if word == 0 {
			continue
		}
		dst[i] |= word << shift
		if carried := word >> (64 - shift); carried != 0 {
			dst[i+1] |= carried
		}
	}
}

// keepInAnyPart is keepValues for a union that could not be made one filter.
func (t *Tester) keepInAnyPart(rows vector.Mask, v *vector.Vector) {
	for _, part := range t.filter.parts[len(t.parts):] {
		t.parts = append(t.parts, part.NewTester(false))
	}
	t.admitted = t.admitted.Cleared(v.Len)
	for _, part := range t.parts {
		t.tried = append(t.tried[:0], rows...)
		part.keepValues(t.tried, v)
		t.admitted.Or(t.tried)
	}
	rows.And(t.admitted)
}

// Encode adds the filter to a message, for ReadFilter.
func (f *Filter) Encode(w *wire.Writer) {
	w.Count(len(f.parts))
	if f.parts != nil {
		for _, part := range f.parts {
			part.Encode(w)
		}
		return
	}
	keyType, _ := f.key.Type.MarshalBinary() // which never fails
	w.Bytes(keyType)
	for _, flag := range f.flags() {
		w.Bool(*flag)
	}
	w.Count(int(f.barred))
	w.Int(int64(f.rows))
	w.Count(int(f.extent.class))
	w.Int(f.extent.least)
	w.Int(f.extent.greatest)
	var bounds vector.Builder
	bounds.Reset(f.extent.class)
	bounds.AppendValue(f.bounds.Low)
	bounds.AppendValue(f.bounds.High)
	page.Append(w, bounds.View(), catalog.Uncompressed)
	w.Bytes(vector.Raw(f.bloom))
	if w.Bool(f.exact != nil); f.exact != nil {
		var keys vector.Vector
		f.exact.Decode(&keys, 0, vector.Sequence(nil, 0, f.exact.Len()))
		page.Append(w, &keys, catalog.Uncompressed)
	}
	if w.Bool(f.bitmap != nil); f.bitmap != nil {
		encodeMarks(w, f.bitmap)
	}
}

func (f *Filter) flags() []*bool {
	return []*bool{&f.key.NullSafe, &f.openBelow, &f.openAbove, &f.bounded, &f.extent.wide, &f.extent.hasNulls}
}

func encodeMarks(w *wire.Writer, marks vector.Mask) {
	count := marks.Count()
	sparse := count*sparseMarks < 64*len(marks)
	if w.Bool(sparse); !sparse {
		w.Bytes(vector.Raw(marks))
		return
	}
	w.Count(count)
	last := 0
	for place := range marks.All() {
		w.Count(place - last)
		last = place
	}
}

// ReadFilter returns what Encode has written. On failure r has the error.
func ReadFilter(r *wire.Reader) *Filter {
	if parts := make([]*Filter, r.Items()); len(parts) > 0 {
		for i := range parts {
			parts[i] = ReadFilter(r)
		}
		return Union(parts)
	}
	f := new(Filter)
	if err := f.key.Type.UnmarshalBinary(r.Bytes()); err != nil {
		r.Fail("a filter has no type")
	}
	for _, flag := range f.flags() {
		*flag = r.Bool()
	}
	f.barred, f.rows = plan.FilterForms(r.Count(int(plan.AllForms))), int(r.Int())
	f.extent.class, f.extent.least, f.extent.greatest = types.Class(r.Uint()), r.Int(), r.Int()
	if bounds := page.Read(r); r.Err() == nil {
		f.bounds = catalog.Range{Low: bounds.Value(0), High: bounds.Value(1)}
	}
	if bloom := r.Bytes(); len(bloom) > 0 {
		f.bloom = make([]uint64, len(bloom)/8)
		copy(vector.Raw(f.bloom), bloom)
	}
	if r.Bool() {
		f.exact = new(hashtable.KeySet)
		f.exact.Reset([]types.Type{f.key.Type})
		f.addExactly(page.Read(r), new(scratch))
	}
	if r.Bool() {
		keys, _ := f.extent.integers()
		f.bitmap = readMarks(r, keys.places())
	}
	return f
}

func readMarks(r *wire.Reader, places int) vector.Mask {
	marks := make(vector.Mask, markWords(places))
	if sparse := r.Bool(); !sparse {
		copy(vector.Raw(marks), r.Bytes())
		return marks
	}
	place := 0
	for range r.Items() {
		place += r.Count(places - 1 - place)
		marks.Set(place)
	}
	return marks
}

// Bytes returns about the memory that a filter holds.
func (f *Filter) Bytes() int {
	bytes := 8 * (len(f.bitmap) + len(f.bloom))
	for _, part := range f.parts {
		bytes += part.Bytes()
	}
	return bytes
}
