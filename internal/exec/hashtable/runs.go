package hashtable

import (
	"slices"

	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

const (
	// Runs are used if at least one row in maxRowsPerRepeat repeats the one before it.
	maxRowsPerRepeat = 3
	// runSearchInterval is the batches after which they are looked for again.
	runSearchInterval = 8
)

// runFinder finds neighbouring rows with equal keys, as sorted tables and the results of joins have, so
// that only one of them is looked up.
type runFinder struct {
	// rest counts the batches to come that it passes over.
	rest int
	// ends marks the last row of each run.
	ends, same, shifted vector.Mask

	runOf, picked, found []uint32
}

// find fills ends, or reports that runs are too rare. It compares codes and offsets, never strings.
func (f *runFinder) find(columns []*vector.Vector) bool {
	rows := columns[0].Len
	if rows < minIndexedRows || slices.ContainsFunc(columns, func(v *vector.Vector) bool {
		return v.Layout == vector.Strings || v.Layout == vector.Wides
	}) {
		return false
	}
	if f.rest > 0 {
		f.rest--
		return false
	}
	f.ends = f.ends.Cleared(rows)
	for _, column := range columns {
		these := column.Lanes()
		next := these
		next.Data, f.same = next.Data[next.Width:], f.same.Cleared(rows)
		kernel.Equal(f.same, these, next, rows-1)
		f.same.Invert(rows)
		f.ends.Or(f.same)
		if column.Nulls != nil {
			for i, word := range f.following(column.Nulls, rows) {
				f.ends[i] |= word ^ column.Nulls[i]
			}
		}
		if (rows-f.ends.Count())*maxRowsPerRepeat < rows {
			f.rest = runSearchInterval
			return false
		}
	}
	return true
}

// following returns each row's bit in the place of the row before it. It may be a word shorter.
func (f *runFinder) following(bits vector.Mask, rows int) vector.Mask {
	f.shifted = f.shifted.Slice(bits, 1, rows)
	return f.shifted
}

// resolve sets the results of the chosen rows, or of all, to those that hashed gives for one row of each run.
func (f *runFinder) resolve(results, chosen []uint32, rows int, hashed func(results, chosen []uint32)) {
	if chosen == nil {
		numberRuns(results, f.ends)
		f.picked = f.ends.Rows(f.picked)
	} else {
		f.runOf, f.picked = vector.Resize(f.runOf, rows), vector.Resize(f.picked, len(chosen)+1)
		numberRuns(f.runOf, f.ends)
		runOf, picked, n, before := f.runOf, f.picked, uint32(0), ^uint32(0)
		for i, row := range chosen {
			picked[n] = row
			n, before = n+one(runOf[row] != before), runOf[row]
			results[i] = n - 1
		}
		f.picked = picked[:n]
	}
	f.found = vector.Resize(f.found, len(f.picked))
	hashed(f.found, f.picked)
	kernel.Gather(results, f.found, results)
}

func numberRuns(runOf []uint32, ends vector.Mask) {
	n := uint32(0)
	for i, word := range ends {
		some := runOf[64*i : min(64*i+64, len(runOf))]
		for row := range some {
			some[row], n, word = n, n+uint32(word&1), word>>1
		}
	}
}

// WithoutRepeats returns live, which may be nil for all rows, less some rows whose keys another live
// row has. It is valid until the set is next used.
func (s *KeySet) WithoutRepeats(columns []*vector.Vector, live vector.Mask) vector.Mask {
	f, rows := &s.repeats, columns[0].Len
	if !f.find(columns) {
		return live
	}
	if live != nil {
		for i, word := range f.following(live, rows) {
			f.ends[i] |= ^word
		}
		f.ends.And(live)
	}
	return f.ends
}
