package shred

import (
	"tidemark/internal/types"
	"tidemark/internal/types/document"
	"tidemark/internal/vector"
)

// The sources of a document's values.
const (
	fromTag = iota
	fromNumbers
	fromTexts
	fromObjects
	sources
)

func sourceOf(tag int64) int {
	switch {
	case tag == int64(document.Integer), tag >= decimalTag:
		return fromNumbers
	case tag == int64(document.String), tag == int64(document.Numeral), tag == encodedTag:
		return fromTexts
	case tag == int64(document.Object):
		return fromObjects
	default:
		return fromTag
	}
}

// readTags leaves in a those of the window, and divides it by where the values are stored.
func (r *reader) readTags(a *assembly, at window) (windows [sources]window) {
	if r.pageInto(&r.marks, at.total); r.marks.Layout != vector.Ints {
		r.Fail(misfit)
	}
	if r.failed() {
		return windows
	}
	for source := range windows {
		windows[source] = at
		windows[source].from, windows[source].to, windows[source].total = 0, 0, 0
	}
	if r.marks.IsConst() && r.marks.Nulls == nil {
		windows[sourceOf(r.marks.Min)] = at
		r.marks.Len = at.len()
		a.tags = append(a.tags[:0], r.marks.Int64s(&r.numbers)...)
		return windows
	}
	tags := r.marks.Int64s(&r.numbers)
	for row := range r.marks.Nulls.All() {
		tags[row] = int64(document.Missing)
	}
	a.tags, a.objectRows = append(a.tags[:0], tags[at.from:at.to]...), vector.Resize(a.objectRows, 0)
	for i, tag := range tags {
		w := &windows[sourceOf(tag)]
		if w.total++; i < at.from {
			w.from, w.to = w.total, w.total
		} else if i < at.to {
			if w.to++; tag == int64(document.Object) {
				a.objectRows = append(a.objectRows, uint32(at.row(i-at.from)))
			}
		}
	}
	windows[fromObjects].rows = a.objectRows
	return windows
}

func (r *reader) documents(at window) *vector.Vector {
	a := r.level(at)
	windows := r.readTags(a, at)
	if r.failed() {
		return nil
	}
	nulls := r.nulls(at)
	onlyObjects := windows[fromObjects].len() == at.len() && at.len() > 0
	var v *vector.Vector
	if !onlyObjects {
		v = r.vector()
		defer r.borrow()()
	}
	var stores [sources]*vector.Vector
	for _, source := range []int{fromNumbers, fromTexts} {
		if windows[source].total > 0 && !r.failed() {
			stores[source] = r.leaf(windows[source])
		}
	}
	numbers, texts := stores[fromNumbers], stores[fromTexts]
	if numbers != nil && numbers.Layout != vector.Ints || texts != nil && texts.Class() != types.Bytes {
		r.Fail(misfit)
	}
	if own := windows[fromObjects]; own.len() > 0 && !r.failed() {
		stores[fromObjects] = r.splitObjects(a, own)
	}
	switch {
	case r.failed():
		return nil
	case onlyObjects:
		return stores[fromObjects]
	}
	mergeKinds(v, a.tags, &stores)
	v.Nulls = nulls
	return v
}

func (r *reader) splitObjects(a *assembly, at window) *vector.Vector {
	offsets, _ := r.offsets(at)
	if r.failed() {
		return nil
	}
	offsets = rebased(offsets, at)
	if resetFlat(&a.values, types.Bytes); !r.entries(a, at, offsets, types.Bytes) {
		return nil
	}
	return a.objects(r, offsets, a.keys.View(), a.values.View(), a.keyAt, a.valueAt)
}

// mergeKinds makes v the documents that have the given tags.
func mergeKinds(v *vector.Vector, tags []int64, stores *[sources]*vector.Vector) {
	size := len(tags) + 8
	for source, store := range stores {
		if source == fromNumbers && store != nil {
			size += (int(store.Width) + 1) * store.Len
		} else if store != nil {
			size += len(store.Data)
		}
	}
	v.SizeStrings(len(tags), size) // so that it seldom has to grow
	v.ResetStrings()
	var next [sources]int
	for _, tag := range tags {
		source := sourceOf(tag)
		store, i := stores[source], next[source]
		switch next[source]++; {
		case tag == int64(document.Integer):
			v.Data = document.AppendInt(v.Data, store.Int(i))
		case source == fromNumbers:
			v.Data = document.AppendDecimal(v.Data, store.Int(i), int(tag-decimalTag))
		case tag == encodedTag, source == fromObjects:
			v.Data = append(v.Data, store.Bytes(i)...)
		case source == fromTexts:
			v.Data = append(append(v.Data, byte(tag)), store.Bytes(i)...)
		case tag != int64(document.Missing):
			v.Data = append(v.Data, byte(tag))
		}
		v.EndString()
	}
}
