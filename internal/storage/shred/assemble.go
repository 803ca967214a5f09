package shred

import (
	"encoding/binary"

	"tidemark/internal/types"
	"tidemark/internal/types/document"
	"tidemark/internal/vector"
)

var nullValue = types.NullValue()

// assembly is the scratch memory of putting together the values of a node.
type assembly struct {
	// rows is those of the part's presence, and objectRows those of its objects.
	rows, objectRows []uint32
	tags             []int64

	// keys has those with parts and then those of the overflow. values has the values of one part after another.
	keys, values vector.Builder
	// Entry i is the key at keyAt[i] and the value at valueAt[i].
	keyAt, valueAt []uint32
	// slots has, for each row of the window, the entries that are still to be filled.
	slots    []slotRange
	order    vector.Vector
	shuffled []uint32

	extractor vector.Extractor
	names     []document.Key
	builder   document.Builder
}

type slotRange struct{ next, end uint32 }

const misfit = "the parts of a nested value do not fit together"

func (r *reader) maps(at window) *vector.Vector {
	offsets, nulls := r.offsets(at)
	class := types.Class(r.Count(int(types.Bytes)))
	if r.failed() {
		return nil
	}
	offsets = rebased(offsets, at)
	a := r.level(at)
	if a.values.Reset(class); !r.entries(a, at, offsets, class) {
		return nil
	}
	keys, values := r.vector(), r.vector()
	keys.Refer(a.keys.Pack(), a.keyAt)
	a.extractor.ExtractInto(values, a.values.View(), a.valueAt)
	return r.lists(offsets, nulls, keys, values)
}

// entries reads what follows the counts of MAPs or objects into a, whose values the caller has reset.
func (r *reader) entries(a *assembly, at window, offsets []uint32, class types.Class) (ok bool) {
	defer r.borrow()()
	parts := r.Items()
	keys := r.leaf(window{to: parts, total: parts})
	if r.pageInto(&a.order, at.total); r.failed() {
		return false
	}
	resetFlat(&a.keys, keys.Class())
	a.keys.Append(keys)
	n := int(offsets[at.len()])
	a.keyAt, a.valueAt, a.slots = vector.Resize(a.keyAt, n), vector.Resize(a.valueAt, n), vector.Resize(a.slots, at.high-at.low)
	clear(a.slots)
	for value := range at.len() {
		a.slots[at.row(value)-at.low] = slotRange{offsets[value], offsets[value+1]}
	}
	for part := 0; part < parts && !r.failed(); part++ {
		r.child(func() { r.addPart(a, at, uint32(part), class) })
	}
	if r.Bool() {
		r.child(func() { r.addOverflow(a, at, keys.Class(), class) })
	}
	if !r.failed() && (a.values.Len() != n || !a.restoreOrder(at, offsets)) {
		r.Fail(misfit)
	}
	return !r.failed()
}

func (r *reader) addPart(a *assembly, parent window, part uint32, class types.Class) {
	defer r.borrow()()
	at := r.presence(parent)
	if r.failed() || at.len() == 0 {
		return
	}
	values := r.node(at)
	if r.failed() || values.Class() != class {
		r.Fail(misfit)
		return
	}
	first := uint32(a.values.Len())
	for value := range at.len() {
		slot := &a.slots[at.row(value)-at.low]
		if slot.next == slot.end {
			r.Fail(misfit)
			return
		}
		a.keyAt[slot.next], a.valueAt[slot.next] = part, first+uint32(value)
		slot.next++
	}
	a.values.Append(values)
}

func (r *reader) addOverflow(a *assembly, parent window, keyClass, class types.Class) {
	at := r.presence(parent)
	if r.Uint(); r.failed() || at.len() == 0 {
		return
	}
	offsets, keys, values := r.overflow(at)
	if r.failed() || keys.Class() != keyClass || values.Class() != class {
		r.Fail(misfit)
		return
	}
	firstKey, firstValue := uint32(a.keys.Len()), uint32(a.values.Len())
	for value := range at.len() {
		slot := &a.slots[at.row(value)-at.low]
		if offsets[value+1]-offsets[value] > slot.end-slot.next {
			r.Fail(misfit)
			return
		}
		for entry := offsets[value]; entry < offsets[value+1]; entry++ {
			a.keyAt[slot.next], a.valueAt[slot.next] = firstKey+entry, firstValue+entry
			slot.next++
		}
	}
	a.keys.Append(keys)
	a.values.Append(values)
}

func (r *reader) overflow(at window) (offsets []uint32, keys, values *vector.Vector) {
	if offsets, _ = r.offsets(at); r.failed() {
		return nil, nil, nil
	}
	inner := at.elements(offsets)
	keys = r.leaf(inner)
	return rebased(offsets, at), keys, r.node(inner)
}

// restoreOrder moves the entries from the order of their parts to the one that they were written in.
func (a *assembly) restoreOrder(at window, offsets []uint32) (ok bool) {
	if a.order.Class() != types.Bytes {
		return false
	}
	for value := range at.len() {
		moves := a.order.Bytes(at.from + value)
		if len(moves) == 0 {
			continue
		}
		keyAt, valueAt := a.keyAt[offsets[value]:offsets[value+1]], a.valueAt[offsets[value]:offsets[value+1]]
		a.shuffled = append(append(a.shuffled[:0], keyAt...), valueAt...)
		for i := 0; len(moves) > 0; i++ {
			move, size := binary.Varint(moves)
			slot := int64(i) + move
			if size <= 0 || i >= len(keyAt) || uint64(slot) >= uint64(len(keyAt)) {
				return false
			}
			keyAt[i], valueAt[i], moves = a.shuffled[slot], a.shuffled[len(keyAt)+int(slot)], moves[size:]
		}
	}
	return true
}

// objects returns the objects whose members are picked from keys and values.
func (a *assembly) objects(r *reader, offsets []uint32, keys, values *vector.Vector, keyAt, valueAt []uint32) *vector.Vector {
	if keys.Class() != types.Bytes || values.Layout != vector.Strings {
		r.Fail(misfit)
		return nil
	}
	a.nameKeys(keys)
	v := r.vector()
	v.SizeStrings(len(offsets)-1, a.objectBytes(values, keyAt, len(offsets)))
	v.ResetStrings()
	var first int
	member := func(i int) (document.Key, document.Value) {
		return a.names[keyAt[first+i]], values.Flat(int(valueAt[first+i]))
	}
	for _, end := range offsets[1:] {
		v.Data = a.builder.AppendObject(v.Data, int(end)-first, member)
		v.EndString()
		first = int(end)
	}
	clear(a.names)
	return v
}

func (a *assembly) nameKeys(keys *vector.Vector) {
	entries := keys
	if keys.Layout == vector.Dict {
		entries = keys.Dict
	}
	text := string(entries.Data)
	a.names = vector.Resize(a.names, keys.Len)
	for i := range a.names {
		entry := i
		if keys.Layout == vector.Dict {
			entry = int(keys.Int(i))
		}
		a.names[i] = document.KeyOf(text[entries.Offsets[entry]:entries.Offsets[entry+1]])
	}
}

// objectBytes estimates the size of so many objects, so that their memory seldom has to grow.
func (a *assembly) objectBytes(values *vector.Vector, keyAt []uint32, objects int) int {
	const perMember, perObject = 4, 3
	size := int(values.Offsets[values.Len]-values.Offsets[0]) + perMember*len(keyAt) + perObject*objects + 8
	for _, key := range keyAt {
		size += len(a.names[key].Name())
	}
	return size
}
