package shred

import (
	"encoding/binary"

	"tidemark/internal/storage/page"
	"tidemark/internal/types"
	"tidemark/internal/types/nested"
	"tidemark/internal/vector"
)

// entries is the MAPs or the objects of a node, taken apart.
type entries struct {
	keys keyTable
	// Value i has the entries offsets[i]..offsets[i+1], each with the code of its key.
	offsets, codes []uint32
	// distinct has each key by its code, and values the value of each entry.
	distinct, values vector.Builder

	// byPart lists the entries by their parts, each of which ends at one of partEnds. owners has their rows.
	byPart, owners, partEnds []uint32
	// slots has, for each entry, where it would be if entries were in the order of their parts.
	slots, cursors []uint32
	gathered       vector.Vector
}

func (e *entries) begin(key, value types.Class) {
	e.keys.reset()
	e.offsets, e.codes = append(e.offsets[:0], 0), e.codes[:0]
	resetFlat(&e.distinct, key)
	resetFlat(&e.values, value)
}

func resetFlat(b *vector.Builder, class types.Class) {
	if b.Reset(class); class == types.Bytes {
		b.ShunDictionary()
	}
}

// addKey begins an entry of the value at hand. It reports whether the key is new.
func (e *entries) addKey(key []byte) (isNew bool) {
	code := e.keys.add(key, len(e.offsets)-1)
	e.codes = append(e.codes, code)
	return int(code) == e.distinct.Len()
}

func (e *entries) endValue() { e.offsets = append(e.offsets, uint32(len(e.codes))) }

func (w *writer) mapEntries(t types.Type, v *vector.Vector, at place, start int) {
	e := &w.level(at).entries
	e.begin(t.Key().Class(), t.Element().Class())
	for i := range v.Len {
		if !v.IsNull(i) {
			for key, value := range nested.Entries(v.Flat(i)) {
				if e.addKey(key) {
					e.distinct.AppendElement(key)
				}
				e.values.AppendElement(value)
			}
		}
		e.endValue()
	}
	w.out.Count(mapNode)
	w.sizes(e.offsets, e.offsets[1:], v.Nulls, at, start)
	w.out.Count(int(t.Element().Class()))
	w.entries(e, t.Element(), mapOverflowNode, at)
}

// entries writes what follows the counts of MAPs or objects.
func (w *writer) entries(e *entries, value types.Type, overflowKind int, at place) {
	most := w.spareKeys - w.spareKeys/4 // the rest is for the levels below
	if at.rare {
		most = 0
	}
	e.keys.choose(max(w.Tuning.LeastRows, at.space/w.Tuning.Rarity), most)
	e.keys.arrange(e.offsets, e.codes)
	e.sortByPart(at)
	w.spareKeys -= len(e.keys.chosen)

	keys, values := e.distinct.View(), e.values.View()
	w.out.Count(len(e.keys.chosen))
	e.gathered.Gather(keys, e.keys.chosen)
	w.leaf(&e.gathered)
	w.order(e)
	from := uint32(0)
	for part, code := range e.keys.chosen {
		to := e.partEnds[part]
		w.child(func() {
			w.name = appendKeyName(w.name, e.keys.name(code))
			e.gathered.Gather(values, e.byPart[from:to])
			inner := at.below(e.owners[from:to])
			inner.flags = e.keys.facts[code].flags & ambiguous
			w.part(value, &e.gathered, inner)
		})
		from = to
	}
	overflows := int(from) < len(e.codes)
	if w.out.Bool(overflows); overflows {
		w.child(func() { w.overflow(e, value, overflowKind, from, at) })
	}
}

// sortByPart is a counting sort, which keeps the order of the entries of each part.
func (e *entries) sortByPart(at place) {
	facts, n := e.keys.facts, len(e.codes)
	e.partEnds = vector.Resize(e.partEnds, len(e.keys.chosen)+1)
	total := uint32(0)
	for part, code := range e.keys.chosen {
		e.partEnds[part], total = total, total+facts[code].count
	}
	e.partEnds[len(e.keys.chosen)] = total
	e.byPart, e.owners, e.slots = vector.Resize(e.byPart, n), vector.Resize(e.owners, n), vector.Resize(e.slots, n)
	e.cursors = vector.Resize(e.cursors, at.space)
	for value, end := range e.offsets[1:] {
		row := at.row(value)
		e.cursors[row] = e.offsets[value]
		for entry := e.offsets[value]; entry < end; entry++ {
			next := &e.partEnds[facts[e.codes[entry]].part]
			e.byPart[*next], e.owners[*next] = entry, row
			*next++
		}
	}
}

// order writes a string for each value, which is empty if its entries are in the order of their parts.
func (w *writer) order(e *entries) {
	for i, row := range e.owners {
		e.slots[e.byPart[i]] = e.cursors[row]
		e.cursors[row]++
	}
	w.marks.ResetStrings()
	for value, end := range e.offsets[1:] {
		first := e.offsets[value]
		for end > first && e.slots[end-1] == end-1 {
			end--
		}
		for entry := first; entry < end; entry++ {
			w.marks.Data = binary.AppendVarint(w.marks.Data, int64(e.slots[entry])-int64(entry))
		}
		w.marks.EndString()
	}
	if len(w.marks.Data) == 0 {
		page.AppendAs(w.out, &w.marks, w.Style)
	} else {
		w.leaf(&w.marks)
	}
}

// overflow writes the entries whose keys have no parts, which byPart lists from first on.
func (w *writer) overflow(e *entries, value types.Type, kind int, first uint32, at place) {
	listed, owners := e.byPart[first:], e.owners[first:]
	rows, offsets := owners[:0], e.cursors[:0]
	for i, row := range owners {
		if i == 0 || row != rows[len(rows)-1] {
			rows, offsets = append(rows, row), append(offsets, uint32(i))
		}
	}
	offsets = append(offsets, uint32(len(listed)))
	codes := e.slots[:len(listed)]
	for i, entry := range listed {
		codes[i] = e.codes[entry]
	}
	w.name = append(w.name, overflowMark)
	start, own := len(*w.out), at.below(rows)
	w.presence(own)
	w.out.Count(kind)
	w.counts(offsets, offsets[1:], nil)
	e.gathered.Gather(e.distinct.View(), codes)
	w.leaf(&e.gathered)
	e.gathered.Gather(e.values.View(), listed)
	inner := at.within(len(listed))
	inner.rare = true
	w.node(value, &e.gathered, inner, 0)
	w.report(start, own, outcome{})
}
