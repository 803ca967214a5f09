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

// mergedChunks is how many chunks' worth of blocks a merge may have open.
const mergedChunks = 4

// memoryFanIn is how many times more runs a merge takes if none is on disk, since it then decodes
// no block twice.
const memoryFanIn = 16

// run is sorted rows, in blocks.
type run []fencedBlock

// widest returns the bytes of the largest block, of all or of those on disk.
func (r run) widest(onDisk bool) int {
	widest := 0
	for _, b := range r {
		if b.batch == nil || !onDisk {
			widest = max(widest, b.footprint)
		}
	}
	return widest
}

// fencedBlock is a block with its fence, the keys of its first row, if the sort still keeps those.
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
		fence, fenceBytes := s.fenceOf(columns)
		b, err := s.blocks.put(&c.writer, columns, fenceBytes)
		if err != nil {
			return nil, err
		}
		sorted = append(sorted, fencedBlock{b, fence})
	}
	return sorted, nil
}

func (s *rowSorter) keepsFences() bool { return s.fenceText.Load() <= s.maxFenceText }

// fenceOf returns the fence of a block, and the memory that it needs.
func (s *rowSorter) fenceOf(columns []*vector.Vector) (fence []types.Value, bytes int) {
	if !s.keepsFences() {
		return nil, 0
	}
	fence, text := make([]types.Value, len(s.keys)), 0
	for i, position := range s.positions {
		fence[i] = columns[position].Value(0)
		text += len(fence[i].Bytes)
	}
	s.fenceText.Add(int64(text))
	return fence, fenceOverhead*len(fence) + 2*text
}

// fenceOverhead is about the bytes of a key in a fence, with the copy that a merge sorts.
const fenceOverhead = 80

// mergeable returns how many of the first runs one merge can take. It needs a block of each at once.
func (s *rowSorter) mergeable() int {
	most, room := s.fanIn, mergedChunks*s.chunkBytes
	if s.blocks.file.Batches() == 0 {
		most, room = most*memoryFanIn, room*memoryFanIn
	}
	for i, blocks := range s.runs {
		if room -= blocks.widest(false); i == most || i >= 2 && room < 0 {
			return i
		}
	}
	return len(s.runs)
}

// mergeAll merges runs into longer ones until one merge can take them all.
func (s *rowSorter) mergeAll(deliver func([]*chunk) error) error {
	for most := s.mergeable(); most < len(s.runs); most = s.mergeable() {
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
	defer func() {
		for _, blocks := range runs {
			for _, b := range blocks {
				s.blocks.drop(b.block)
			}
		}
	}()
	if !s.keepsFences() {
		return s.mergeByRow(runs, deliver)
	}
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

// runCursor is a place in a run.
type runCursor struct {
	blocks run // from the current one on
	reader spill.Reader
	batch  *vector.Batch
	keys   []*vector.Vector
	row    int
}

// mergeByRow is merge for keys that are too long to keep as fences. It holds one block of each run.
// Comparing row by row, on one worker, costs little next to moving such rows.
func (s *rowSorter) mergeByRow(runs []run, deliver func([]*chunk) error) error {
	decoded := reservation{account: s.Account}
	defer decoded.free()
	var cursors []*runCursor // by their rows, with the earliest last
	for _, blocks := range runs {
		// A reader holds a block both as it is stored and decoded.
		if err := decoded.add(2 * blocks.widest(true)); err != nil {
			return err
		}
		cursor := &runCursor{blocks: blocks}
		if err := s.load(cursor); err != nil {
			return err
		}
		cursors = append(cursors, cursor)
		s.reorder(cursors)
	}
	c := s.chunkAt(0)
	for wanted := s.limit; len(cursors) > 0 && wanted > 0; wanted -= int64(len(c.rows)) {
		if err := s.caller().step(); err != nil {
			return err
		}
		c.store.clear()
		for len(cursors) > 0 && int64(c.store.rows) < wanted && !s.isFull(c.store.rows, c.store.size()) {
			var err error
			if cursors, err = s.takeRow(cursors, c.store); err != nil {
				return err
			}
		}
		c.columns, c.rows = c.store.views(), vector.Sequence(c.rows, 0, c.store.rows)
		if err := deliver(s.chunks[:1]); err != nil {
			return err
		}
	}
	return nil
}

func (s *rowSorter) load(c *runCursor) (err error) {
	if c.batch, err = s.blocks.read(&c.reader, c.blocks[0].block); err != nil {
		return err
	}
	c.keys, c.row = s.keysOf(c.batch.Columns), 0
	return nil
}

// takeRow moves the next row to store, and returns the cursors that have more.
func (s *rowSorter) takeRow(cursors []*runCursor, store *rowStore) ([]*runCursor, error) {
	c := cursors[len(cursors)-1]
	if err := store.addRows(c.batch.Columns, []uint32{uint32(c.row)}); err != nil {
		return nil, err
	}
	if c.row++; c.row == c.batch.Len {
		s.blocks.drop(c.blocks[0].block)
		if c.blocks = c.blocks[1:]; len(c.blocks) == 0 {
			return cursors[:len(cursors)-1], nil
		}
		if err := s.load(c); err != nil {
			return nil, err
		}
	}
	s.reorder(cursors)
	return cursors, nil
}

// reorder moves the last cursor to its place among the others.
func (s *rowSorter) reorder(cursors []*runCursor) {
	others, c := cursors[:len(cursors)-1], cursors[len(cursors)-1]
	at := sort.Search(len(others), func(i int) bool {
		return s.compare(others[i].batch.Columns, others[i].row, c.keys, c.row) < 0
	})
	copy(cursors[at+1:], others[at:])
	cursors[at] = c
}
