package exec

import (
	"math/rand/v2"
	"slices"
	"sort"

	"tidemark/internal/exec/spill"
	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/order"
)

// memoryFanIn is how many times more runs a merge takes if none is on disk, since it then decodes
// no block twice.
const memoryFanIn = 16

// run is sorted rows, in blocks.
type run []fencedBlock

// fencedBlock is a block with its fence, the keys of its first row.
type fencedBlock struct {
	*block
	fence []types.Value
}

// store puts the rows of a sorted chunk aside.
func (s *rowSorter) store(c *chunk) (run, error) {
	var sorted run
	size := min(max(len(c.rows)/s.fanIn, 2), vector.BatchRows)
	// Runs of like rows would have like fences, and a merge could not cut evenly between them.
	for from, to := 0, 1+rand.IntN(size); from < len(c.rows); from, to = to, to+size {
		c.writer.rows = c.rows[from:min(to, len(c.rows))]
		columns := c.writer.gather(c.columns)
		fence, fenceBytes := make([]types.Value, len(s.keys)), 0
		for i, position := range s.positions {
			fence[i] = columns[position].Value(0)
			fenceBytes += fenceOverhead + 2*len(fence[i].Bytes)
		}
		b, err := s.blocks.put(&c.writer, columns, fenceBytes)
		if err != nil {
			return nil, err
		}
		sorted = append(sorted, fencedBlock{b, fence})
	}
	return sorted, nil
}

// fenceOverhead is about the bytes of a key in a fence, with the copy that a merge sorts.
const fenceOverhead = 80

// mergeAll merges runs into longer ones until one merge can take them all.
func (s *rowSorter) mergeAll(deliver func([]*chunk) error) error {
	most := s.fanIn
	if s.blocks.file.Batches() == 0 {
		most *= memoryFanIn
	}
	for len(s.runs) > most {
		taken := min(most, len(s.runs)-most+1)
		var merged run
		err := s.merge(s.runs[:taken], func(chunks []*chunk) error {
			pieces := make([]run, len(chunks))
			err := s.inParallel(len(chunks), func(_ *worker, i int) (err error) {
				pieces[i], err = s.store(chunks[i])
				return err
			})
			merged = append(merged, slices.Concat(pieces...)...)
			return err
		})
		if err != nil {
			return err
		}
		s.runs = append(slices.Delete(s.runs, 0, taken), merged)
	}
	return s.merge(s.runs, deliver)
}

// merger merges runs without comparing row by row. It sorts their fences, and cuts the key space at
// some of them into ranges of about a chunk. Each worker collects one range from all the runs and
// sorts it again. Equal keys count as ordered by run, so that a cut can fall among them.
type merger struct {
	*rowSorter
	sources []run
	// fences holds the keys of all fences, run by run, and runOf the run of each.
	fences []*vector.Vector
	runOf  []int
	// ahead lists in order the fences that no range has reached, and last is where the ranges end.
	ahead []uint32
	last  cut
}

// cut is the place among all rows that is just before a fence.
type cut struct {
	fence int // or -1 after all rows
	// begun counts the blocks of each run that start before the cut.
	begun []int
}

// keyRange is the rows between two cuts.
type keyRange struct {
	from, to cut
	// spent lists the blocks that have no rows beyond the range.
	spent  []*block
	reader spill.Reader
	slices []*vector.Vector
}

func (s *rowSorter) newMerger(runs []run) *merger {
	m := &merger{rowSorter: s, sources: runs, last: cut{fence: -1, begun: make([]int, len(runs))}}
	for key, position := range s.positions {
		builder := new(vector.Builder)
		builder.Reset(s.classes[position])
		for _, blocks := range runs {
			for _, b := range blocks {
				builder.AppendValue(b.fence[key])
			}
		}
		m.fences = append(m.fences, builder.View())
	}
	for i, blocks := range runs {
		for range blocks {
			m.runOf = append(m.runOf, i)
		}
	}
	m.ahead = s.arrange(new(order.Sorter), m.fences, len(m.runOf))
	return m
}

// merge passes the rows of the runs in order to deliver, up to the limit, and drops the runs.
func (s *rowSorter) merge(runs []run, deliver func([]*chunk) error) error {
	m, ranges := s.newMerger(runs), make([]keyRange, len(s.workers))
	for wanted := s.limit; len(m.ahead) > 0 && wanted > 0; {
		count := 0
		for ; count < len(ranges) && len(m.ahead) > 0; count++ {
			ranges[count].from = m.last
			ranges[count].to = m.advance()
		}
		err := s.inParallel(count, func(w *worker, i int) error { return m.collect(w, &ranges[i], s.chunkAt(i)) })
		if err != nil {
			return err
		}
		for i, c := range s.chunks[:count] {
			c.rows = c.rows[:min(int64(len(c.rows)), wanted)]
			wanted -= int64(len(c.rows))
			for _, b := range ranges[i].spent {
				s.blocks.drop(b)
			}
		}
		if err := s.occupy(s.chunkRows); err != nil {
			return err
		}
		if err := deliver(s.chunks[:count]); err != nil {
			return err
		}
	}
	for _, blocks := range runs {
		for _, b := range blocks {
			s.blocks.drop(b.block)
		}
	}
	return nil
}

// advance returns the end of the next range.
func (m *merger) advance() cut {
	end := cut{fence: -1, begun: slices.Clone(m.last.begun)}
	for blocks, bytes := 0, 0; len(m.ahead) > 0; blocks++ {
		if blocks == m.fanIn || bytes > m.chunkBytes {
			end.fence = int(m.ahead[0])
			break
		}
		source := m.runOf[m.ahead[0]]
		b := m.sources[source][end.begun[source]]
		bytes += storeSize(b.footprint, b.rows)
		end.begun[source]++
		m.ahead = m.ahead[1:]
	}
	m.last = end
	return end
}

// collect makes c the sorted rows of a range.
func (m *merger) collect(w *worker, r *keyRange, c *chunk) error {
	c.store.clear()
	r.spent = r.spent[:0]
	for source, blocks := range m.sources {
		for i := max(r.from.begun[source]-1, 0); i < r.to.begun[source]; i++ {
			if blocks[i].dropped {
				continue
			}
			if err := m.collectBlock(r, source, i, c.store); err != nil {
				return err
			}
		}
	}
	if err := w.step(); err != nil {
		return err
	}
	m.sortChunk(c)
	return nil
}

// collectBlock adds the part of block i of a run that lies in the range.
func (m *merger) collectBlock(r *keyRange, source, i int, store *rowStore) error {
	b := m.sources[source][i].block
	batch, err := m.blocks.read(&r.reader, b)
	if err != nil {
		return err
	}
	from, to := 0, batch.Len
	if i < r.from.begun[source] {
		from = m.rowsBefore(r.from, source, batch)
	}
	if i == r.to.begun[source]-1 && r.to.fence >= 0 {
		to = m.rowsBefore(r.to, source, batch)
	}
	if to == batch.Len {
		r.spent = append(r.spent, b)
	}
	if from == to {
		return nil
	}
	if r.slices == nil {
		r.slices = vector.NewVectors(len(batch.Columns))
	}
	for c, column := range batch.Columns {
		r.slices[c].Slice(column, from, to)
	}
	return store.add(r.slices, to-from, nil)
}

// rowsBefore counts the rows before a cut in the last block of a run that starts before it.
func (m *merger) rowsBefore(at cut, source int, batch *vector.Batch) int {
	tiesPrecede := source <= m.runOf[at.fence]
	return sort.Search(batch.Len, func(row int) bool {
		sign := m.compare(batch.Columns, row, m.fences, at.fence)
		return sign > 0 || sign == 0 && !tiesPrecede
	})
}
