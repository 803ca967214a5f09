package jointable

import (
	"math/bits"
	"slices"
)

// maxPartBits keeps the places that a task writes to at once within the cache.
const maxPartBits = 8

// split orders rows into parts by the leading bits of a key of each, so that workers can take a part
// each and share nothing. A split into one part moves nothing.
type split struct {
	crew  *Crew
	keys  []uint32
	shift int
	// bounds holds where each part starts and the last ends, and starts where each task's rows of it do.
	bounds []int
	starts [][1 << maxPartBits]uint32
}

// newSplit divides keys that are at most greatest into about the given number of parts.
func newSplit(c *Crew, keys []uint32, greatest uint32, parts int) (*split, error) {
	partBits := min(bits.Len(uint(parts-1)), maxPartBits, bits.Len32(greatest))
	s := &split{crew: c, keys: keys, shift: bits.Len32(greatest) - partBits, bounds: []int{0}}
	if partBits == 0 {
		s.bounds = append(s.bounds, len(keys))
		return s, nil
	}
	s.starts = make([][1 << maxPartBits]uint32, c.tasksFor(len(keys)))
	err := c.eachRange(len(keys), len(s.starts), func(task, from, to int) {
		counts, shift := &s.starts[task], s.shift&31
		for _, key := range keys[from:to] {
			counts[uint8(key>>shift)]++
		}
	})
	rows := uint32(0)
	for part := range greatest>>s.shift + 1 {
		for task := range s.starts {
			s.starts[task][part], rows = rows, rows+s.starts[task][part]
		}
		s.bounds = append(s.bounds, int(rows))
	}
	return s, err
}

func (s *split) parts() int { return len(s.bounds) - 1 }

// spread returns the rows' values in the order of the parts. With one part that is values itself.
func spread[T uint32 | uint64](s *split, memory *stock, values []T) ([]T, error) {
	if s.starts == nil {
		return values, nil
	}
	ordered, err := take[T](s.crew, memory, len(values))
	if err != nil {
		return nil, err
	}
	cursors := slices.Clone(s.starts)
	return ordered, s.crew.eachRange(len(values), len(cursors), func(task, from, to int) {
		next, shift, values := &cursors[task], s.shift&31, values[from:to]
		for i, key := range s.keys[from:to] {
			part := uint8(key >> shift)
			ordered[next[part]] = values[i]
			next[part]++
		}
	})
}

// collect replaces each row's key by its value in what spread made of the keys. It ends the split's use.
func (s *split) collect(ordered []uint32) error {
	if s.starts == nil {
		return nil
	}
	return s.crew.eachRange(len(s.keys), len(s.starts), func(task, from, to int) {
		next, shift, keys := &s.starts[task], s.shift&31, s.keys[from:to]
		for i, key := range keys {
			part := uint8(key >> shift)
			keys[i] = ordered[next[part]]
			next[part]++
		}
	})
}
