package jointable

import (
	"math/bits"
	"slices"

	"tidemark/internal/vector"
)

// Splitting rows into parts pays from minSplitTasks tasks' worth of them, and then makes partsPerTask
// parts of each, which stay in the cache.
const minSplitTasks, partsPerTask = 4, 4

// construction is one call of Build.
type construction struct {
	*Builder
	crew   *Crew
	table  *Table
	chunks []*vector.Batch
	// firstRows holds how many rows precede each chunk.
	firstRows []int
	// places holds, by row, its entry, and later its position. It is nil until something needs it.
	places    []uint32
	temporary stock
	roomy     bool
}

// Build makes the table of the observed chunks, within BestSize if roomy is set and else within Size.
func (b *Builder) Build(chunks []*vector.Batch, roomy bool, crew *Crew) (*Table, error) {
	t := &Table{rows: b.rows}
	if b.rows == 0 {
		return t, nil
	}
	t.index, t.packing = b.chooseIndex(roomy)
	t.size, _ = b.sizeWith(t.index, t.packing)
	for _, key := range b.Keys {
		t.nullSafe = append(t.nullSafe, key.NullSafe && b.hasNulls(key.Position))
	}
	c := construction{Builder: b, crew: crew, table: t, chunks: chunks, firstRows: make([]int, len(chunks)+1), roomy: roomy}
	defer c.temporary.release()
	for i, chunk := range chunks {
		c.firstRows[i+1] = c.firstRows[i] + chunk.Len
	}
	distinct, err := c.fillIndex()
	if err != nil {
		return nil, err
	}
	t.unique = distinct == t.rows
	if b.Need == Existence || t.unique && len(b.Payload) == 0 {
		return t, nil
	}
	if c.places == nil {
		err = c.fillPlaces(func(chunk int, entries []uint32, s *scratch) { t.rank(c.placeKeys(entries, chunk, s)) })
	}
	if err == nil && !t.unique {
		err = c.sortByEntry()
	}
	if err == nil {
		err = c.placePayload()
	}
	return t, err
}

// fillIndex sets the table's entries and the way to them, and returns how many have rows.
func (c *construction) fillIndex() (distinct int, err error) {
	t := c.table
	switch t.index {
	case byNothing:
		t.entries = 2
		return 1, c.fillPlaces(func(_ int, entries []uint32, _ *scratch) { fillWith(entries, 1) })
	case byOffset, byRank:
		return c.fillMarks()
	case byHash:
		t.entries = t.rows + 1
		distinct, err = c.fillHashed()
	default:
		distinct, err = c.fillKeySet()
	}
	if err != nil || !slices.ContainsFunc(c.Keys, func(key Key) bool { return !key.NullSafe && c.hasNulls(key.Position) }) {
		return distinct, err
	}
	// A row that no key may find has been added as what lies under its NULL.
	if t.occupied, err = takeZeros[uint64](c.crew, &t.memory, markWords(t.entries)); err != nil {
		return 0, err
	}
	err = markPlaces(c.crew, t.occupied, c.chunks, func(chunk int, _ *scratch) []uint32 {
		return c.hideUnfindable(c.placesOf(chunk), chunk)
	})
	return t.occupied.Count(), err
}

func (c *construction) placesOf(chunk int) []uint32 {
	return c.places[c.firstRows[chunk]:c.firstRows[chunk+1]]
}

// fillPlaces has visit set the places of each chunk.
func (c *construction) fillPlaces(visit func(chunk int, places []uint32, s *scratch)) (err error) {
	if c.places, err = take[uint32](c.crew, &c.temporary, c.rows); err != nil {
		return err
	}
	tasks := c.crew.tasksFor(c.rows)
	return c.crew.eachChunk(len(c.chunks), tasks, func(_, chunk int, s *scratch) { visit(chunk, c.placesOf(chunk), s) })
}

func (c *construction) packedKey(chunk int, s *scratch) *vector.Vector {
	keys := make([]*vector.Vector, len(c.Keys))
	for i, key := range c.Keys {
		keys[i] = c.chunks[chunk].Columns[key.Position]
	}
	return c.table.packing.pack(nil, keys, s)
}

// placeKeys sets dst to the places of a chunk's keys in their narrow range, and returns it.
func (c *construction) placeKeys(dst []uint32, chunk int, s *scratch) []uint32 {
	c.table.packing.place(dst, c.packedKey(chunk, s))
	return c.hideUnfindable(dst, chunk)
}

// hideUnfindable moves the rows of a chunk that no key can find to entry 0.
func (c *construction) hideUnfindable(entries []uint32, chunk int) []uint32 {
	for _, key := range c.Keys {
		if !key.NullSafe {
			for row := range c.chunks[chunk].Columns[key.Position].Nulls.All() {
				entries[row] = 0
			}
		}
	}
	return entries
}

// fillMarks marks the places of the keys, and under byRank numbers them.
func (c *construction) fillMarks() (distinct int, err error) {
	t := c.table
	if c.Filter != nil && c.Filter.bitmap != nil {
		t.marks = c.Filter.bitmap
	} else if t.marks, err = takeZeros[uint64](c.crew, &t.memory, markWords(t.packing.places())); err == nil {
		err = markPlaces(c.crew, t.marks, c.chunks, func(chunk int, s *scratch) []uint32 {
			s.numbers = vector.Resize(s.numbers, c.chunks[chunk].Len)
			return c.placeKeys(s.numbers, chunk, s)
		})
	}
	if err != nil {
		return 0, err
	}
	counts, err := countMarks(c.crew, t.marks)
	distinct = counts[len(counts)-1]
	t.gapless, t.entries = distinct == t.packing.places()-1, t.packing.places()
	if err != nil || t.index == byOffset || c.Need == Existence {
		return distinct, err
	}
	t.entries = distinct + 1
	if t.ranks, err = take[uint32](c.crew, &t.memory, len(t.marks)); err != nil {
		return 0, err
	}
	return distinct, c.crew.eachRange(len(t.marks), len(counts)-1, func(task, from, to int) {
		before, ranks := counts[task], t.ranks[from:to]
		for i, word := range t.marks[from:to] {
			ranks[i] = uint32(before)
			before += bits.OnesCount64(word)
		}
		counts[task] = before
	})
}

// parts returns into how many the rows are best split for workers to share them.
func (c *construction) parts() int {
	if tasks := c.rows / c.crew.TaskRows; c.roomy && c.crew.Workers > 1 && tasks >= minSplitTasks {
		return partsPerTask * tasks
	}
	return 1
}

// splitPlaces splits the rows by their places, which are at most greatest.
func (c *construction) splitPlaces(greatest uint32) (*split, error) {
	return newSplit(c.crew, c.places, greatest, c.parts())
}

// sortByEntry turns each row's place from its entry into its position, by a counting sort.
func (c *construction) sortByEntry() (err error) {
	t := c.table
	if t.starts, err = takeZeros[uint32](c.crew, &t.memory, t.entries+1); err != nil {
		return err
	}
	parts, err := c.splitPlaces(uint32(t.entries - 1))
	if err != nil {
		return err
	}
	places, err := spread(parts, &c.temporary, c.places)
	if err != nil {
		return err
	}
	// Kept one place ahead, the cursor of each entry ends as the start of the next.
	cursors := t.starts[1:]
	err = c.crew.run(parts.parts(), func(part int, step func() error) error {
		own := cursors[part<<parts.shift : min((part+1)<<parts.shift, len(cursors))]
		return sortPart(places[parts.bounds[part]:parts.bounds[part+1]], uint32(parts.bounds[part]), cursors, own, step)
	})
	if err != nil {
		return err
	}
	return parts.collect(places)
}

// sortPart turns entries into positions from start. own is the cursors that they use.
func sortPart(places []uint32, start uint32, cursors, own []uint32, step func() error) error {
	err := inPieces(0, len(places), stepItems, step, func(from, to int) {
		for _, entry := range places[from:to] {
			cursors[entry]++
		}
	})
	if err != nil {
		return err
	}
	err = inPieces(0, len(own), stepItems, step, func(from, to int) {
		sum, counts := start, own[from:to]
		for i, count := range counts {
			counts[i] = sum
			sum += count
		}
		start = sum
	})
	if err != nil {
		return err
	}
	return inPieces(0, len(places), stepItems, step, func(from, to int) {
		piece := places[from:to]
		for i, entry := range piece {
			piece[i] = cursors[entry]
			cursors[entry]++
		}
	})
}
