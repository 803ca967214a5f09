package storage

import (
	"bytes"
	"sort"

	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// absent is the place of a key that a block does not hold.
const absent = vector.BatchRows

// searcher finds keys in one block of distinct, sorted keys.
type searcher struct {
	targets      []int64
	strays       []uint32
	strayTargets []int64
	strayFound   []uint32
}

// search sets found[i] to the row of stored that has the key in row wanted[i] of sought, or to
// absent. The wanted keys ascend, and lie between the first and the last of stored.
func (s *searcher) search(found []uint32, stored, sought []*vector.Vector, wanted []uint32) {
	a, b := sought[0], stored[0]
	simple := len(sought) == 1 && a.Nulls == nil && b.Nulls == nil
	switch {
	case simple && a.Layout == vector.Ints && b.Layout == vector.Ints && b.Width > 0:
		s.searchInts(found, b, a, wanted)
	case simple && a.Layout == vector.Strings && b.Layout == vector.Strings:
		bisect(found, wanted, 0, b.Len, func(want, row uint32) int {
			return bytes.Compare(a.Data[a.Offsets[want]:a.Offsets[want+1]], b.Data[b.Offsets[row]:b.Offsets[row+1]])
		})
	default:
		bisect(found, wanted, 0, b.Len, func(want, row uint32) int {
			return vector.CompareRows(sought, int(want), stored, int(row))
		})
	}
}

// bisect finds the middle wanted key among the rows from..to, which halves the rows for the others.
func bisect(found, wanted []uint32, from, to int, compare func(want, row uint32) int) {
	for len(wanted) > 0 {
		middle := len(wanted) / 2
		offset, equal := sort.Find(to-from, func(i int) int { return compare(wanted[middle], uint32(from+i)) })
		found[middle] = absent
		if equal {
			found[middle] = uint32(from + offset)
		}
		bisect(found[:middle], wanted[:middle], from, from+offset, compare)
		found, wanted, from = found[middle+1:], wanted[middle+1:], from+offset
	}
}

func (s *searcher) searchInts(found []uint32, stored, sought *vector.Vector, wanted []uint32) {
	s.targets = vector.Resize(s.targets, len(wanted))
	base := stored.Base()
	for i, row := range wanted {
		s.targets[i] = sought.Int(int(row)) - base
	}
	switch stored.Width {
	case 1:
		interpolate[uint8](s, found, stored)
	case 2:
		interpolate[uint16](s, found, stored)
	case 4:
		interpolate[uint32](s, found, stored)
	default:
		interpolate[int64](s, found, stored)
	}
}

type keyInteger interface {
	uint8 | uint16 | uint32 | int64
}

const (
	// After a guess and its corrections, keys that are about evenly spread are nearly always
	// within a window of this many rows.
	corrections = 2
	guessWindow = 16
)

// interpolate finds the targets among keys. The time goes into cache misses, and guessing a key's row
// from its value touches a third of the lines that halving does. All targets advance in step and
// without branches, so that their misses overlap.
func interpolate[T keyInteger](s *searcher, found []uint32, stored *vector.Vector) {
	keys, targets, last := vector.As[T](stored), s.targets, stored.Len-1
	found = found[:len(targets)]
	clear(found)
	if last >= guessWindow {
		rowsPerUnit, least := float64(last)/float64(uint64(stored.Max-stored.Min)), stored.Min-stored.Base()
		guess := func(row uint32, distance int64) uint32 {
			return uint32(min(max(int(row)+int(float64(distance)*rowsPerUnit), 0), last))
		}
		for i, target := range targets {
			found[i] = guess(0, target-least)
		}
		for range corrections {
			kernel.Prefetch(keys, found)
			for i, target := range targets {
				found[i] = guess(found[i], target-int64(keys[found[i]]))
			}
		}
		for i, row := range found {
			found[i] = uint32(min(max(int(row)-guessWindow/2, 0), last+1-guessWindow))
		}
		kernel.Prefetch(keys, found)
		kernel.Prefetch(keys[guessWindow:], found)
	}
	halve(found, targets, keys, min(guessWindow, len(keys)))

	// A target strays if the keys around its place show that it lies outside its window.
	s.strays, s.strayTargets = s.strays[:0], s.strayTargets[:0]
	for i, target := range targets {
		if row := int(found[i]); int64(keys[row]) > target || row < last && int64(keys[row+1]) <= target {
			s.strays, s.strayTargets = append(s.strays, uint32(i)), append(s.strayTargets, target)
		}
	}
	s.strayFound = vector.Resize(s.strayFound, len(s.strays))
	clear(s.strayFound)
	halve(s.strayFound, s.strayTargets, keys, len(keys))
	for i, at := range s.strays {
		found[at] = s.strayFound[i]
	}

	for i, target := range targets {
		row := found[i]
		if int64(keys[row]) != target {
			row = absent
		}
		found[i] = row
	}
}

// halve moves each of found to the last key not above its target, among the size rows that it starts.
func halve[T keyInteger](found []uint32, targets []int64, keys []T, size int) {
	found = found[:len(targets)]
	for ; size > 1; size -= size / 2 {
		half := uint32(size / 2)
		for i, target := range targets {
			row := found[i]
			var step uint32
			if int64(keys[row+half]) <= target {
				step = 1
			}
			found[i] = row + half&-step
		}
	}
}
