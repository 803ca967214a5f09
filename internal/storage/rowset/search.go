package rowset

import (
	"bytes"
	"sort"

	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// absent is the place of a key that a block does not hold.
const absent = vector.BatchRows

// searcher finds keys in blocks of distinct, sorted keys. The time goes into cache misses, so the
// binary searches for integers wait for finish, and then advance in step across all their blocks.
type searcher struct {
	waiting []intSearch
	targets []int64
}

// intSearch is the searches in one block. Each key is in the size rows from its place in found.
type intSearch struct {
	keys    *vector.Vector
	targets []int64
	found   []uint32
	size    int
}

// search has found[i] set, by the end of finish, to the row of stored that has the key in row
// wanted[i] of sought, or to absent. The wanted keys ascend, within the range of stored.
func (s *searcher) search(found []uint32, stored, sought []*vector.Vector, wanted []uint32) {
	a, b := sought[0], stored[0]
	simple := len(sought) == 1 && a.Layout == b.Layout && a.Nulls == nil && b.Nulls == nil
	switch {
	case simple && b.Layout == vector.Ints && b.Width > 0:
		start, base := len(s.targets), b.Base()
		for _, row := range wanted {
			s.targets = append(s.targets, a.Int(int(row))-base)
		}
		clear(found)
		s.waiting = append(s.waiting, intSearch{keys: b, targets: s.targets[start:], found: found, size: b.Len})
	case simple && b.Layout == vector.Strings:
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

func (s *searcher) finish() {
	running := len(s.waiting)
	if running == 1 && len(s.targets) == 1 {
		s.waiting[0].narrow()
	}
	for running > 0 {
		for i := range s.waiting {
			search := &s.waiting[i]
			if search.size == 0 {
				continue
			}
			switch search.keys.Width {
			case 1:
				advance[uint8](search)
			case 2:
				advance[uint16](search)
			case 4:
				advance[uint32](search)
			default:
				advance[int64](search)
			}
			if search.size == 0 {
				running--
			}
		}
	}
	clear(s.waiting)
	s.waiting, s.targets = s.waiting[:0], s.targets[:0]
}

// narrow leaves few rows for a lone search, whose misses nothing else would overlap. It guesses
// where evenly spread keys would have the target, and gallops from there, so skewed keys cost at most
// twice the steps.
func (s *intSearch) narrow() {
	const guesses = 3
	keys, target := s.keys, s.targets[0]+s.keys.Base()
	slope := float64(keys.Len-1) / (float64(keys.Max) - float64(keys.Min) + 1)
	row, key := 0, keys.Min
	for range guesses {
		row = int(min(max(float64(row)+(float64(target)-float64(key))*slope, 0), float64(keys.Len-1)))
		key = keys.Int(row)
	}
	from, to := row, row+1
	for step := 1; from > 0 && keys.Int(from) > target; step *= 2 {
		from, to = max(from-step, 0), from
	}
	for step := 1; to < keys.Len && keys.Int(to) <= target; step *= 2 {
		from, to = to, min(to+step, keys.Len)
	}
	s.found[0], s.size = uint32(from), to-from
}

// advance halves the rows that each key may be in, without branches, and starts fetching what the
// next step compares. The last step tests the one row left.
func advance[T uint8 | uint16 | uint32 | int64](s *intSearch) {
	keys, found, half := vector.As[T](s.keys), s.found[:len(s.targets)], uint32(s.size/2)
	if s.size == 1 {
		for i, target := range s.targets {
			row := found[i]
			if int64(keys[row]) != target {
				row = absent
			}
			found[i] = row
		}
		s.size = 0
		return
	}
	for i, target := range s.targets {
		row := found[i]
		var step uint32
		if int64(keys[row+half]) <= target {
			step = 1
		}
		found[i] = row + half&-step
	}
	s.size -= int(half)
	// While many keys still share each line, few lines are missed.
	const crowd = 8
	if len(found)*s.size < crowd*len(keys) {
		kernel.Prefetch(keys[s.size/2:], found)
	}
}
