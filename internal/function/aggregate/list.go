package aggregate

import "unsafe"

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
	l.room += cap(list) - cap(l.of[group])
	l.of[group], l.longest = list, max(l.longest, cap(list))
}

func (l *lists[T]) push(group uint32, item T) { l.set(group, append(l.of[group], item)) }

func (l *lists[T]) merge(theirs *lists[T], from, into []uint32) {
	for i, group := range from {
		l.set(into[i], append(l.of[into[i]], theirs.of[group]...))
	}
}
