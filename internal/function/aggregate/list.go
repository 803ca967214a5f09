package aggregate

import (
	"slices"
	"unsafe"
)

// lists holds a list for each group, for the functions that need all their input at the end.
type lists[T any] struct {
	cells[[]T]
	room    int // the capacities of all lists
	longest int // the capacity of the largest
}

// Size counts the longest list twice, since Finish works on a copy.
func (l *lists[T]) Size() int {
	return l.cells.Size() + (l.room+l.longest)*int(unsafe.Sizeof(*new(T)))
}

// set replaces a group's list, most often by a longer form of itself.
func (l *lists[T]) set(group uint32, list []T) {
	old := &l.of[group]
	if cap(list) == cap(*old) && unsafe.SliceData(list) == unsafe.SliceData(*old) {
		*old = (*old)[:len(list)] // stores only the length
		return
	}
	l.room += cap(list) - cap(*old)
	*old, l.longest = list, max(l.longest, cap(list))
}

// roomy returns a group's list with room for n more items. It doubles, where append would copy a long
// list five times over.
func (l *lists[T]) roomy(group uint32, n int) []T {
	list := l.of[group]
	if cap(list)-len(list) < n && len(list) > 0 {
		return slices.Grow(list, max(n, len(list)))
	}
	return list
}

func (l *lists[T]) push(group uint32, item T) { l.set(group, append(l.roomy(group, 1), item)) }

func (l *lists[T]) merge(theirs *lists[T], from, into []uint32) {
	for i, group := range from {
		l.set(into[i], append(l.of[into[i]], theirs.of[group]...))
	}
}
