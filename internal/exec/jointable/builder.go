// Package jointable holds what a join makes of its build side: the table that probe rows look their
// keys up in, and the filters that let a scan drop rows before they reach it.
//
// The build side arrives as chunks: frozen batches whose rows are all live. Their sizes are known
// before a table is made, so each of its arrays is allocated once, and no step covers more than a chunk.
package jointable

import (
	"math"

	"tidemark/internal/exec/hashtable"
	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

const (
	// MaxRows is the most rows in a table.
	MaxRows = math.MaxInt32 - 1
	// A range of keys is dense up to denseFactor times the rows, plus denseSlack.
	denseFactor = 8
	denseSlack  = 1024
)

// Key is a column of the chunks by which rows are found.
type Key struct {
	Position int
	// Type holds the values of both sides.
	Type types.Type
	// NullSafe makes NULL equal to NULL. Otherwise a row with a NULL here is never found.
	NullSafe bool
}

// Need says what a join wants to know of the rows.
type Need uint8

// The needs, from least to most.
const (
	// Existence is only whether a key occurs. Such a table has no positions and no payload.
	Existence Need = iota
	// Matches is the rows that have a key.
	Matches
	// AllRows gives a position to the rows that no key can find, too.
	AllRows
)

// Builder makes a table. It first observes every chunk, in order to tell the table's size.
type Builder struct {
	Keys []Key
	// Payload lists the columns of the chunks that the table keeps.
	Payload []int
	Need    Need

	rows    int
	columns []extent
}

// extent sums up one column of the chunks.
type extent struct {
	class types.Class
	// wide tells that least and greatest do not cover all values.
	wide, hasNulls  bool
	least, greatest int64
	// strings and textBytes count the entries of dictionaries, and the rows of flat chunks.
	strings, textBytes int
}

func (x *extent) observe(v *vector.Vector, first bool) {
	if first {
		*x = extent{class: v.Class(), least: v.Min, greatest: v.Max}
	}
	x.wide, x.hasNulls = x.wide || v.Layout == vector.Wides, x.hasNulls || v.Nulls.Any()
	x.least, x.greatest = min(x.least, v.Min), max(x.greatest, v.Max)
	if x.class == types.Bytes {
		entries := entriesOf(v)
		x.strings, x.textBytes = x.strings+entries.Len, x.textBytes+len(entries.Data)
	}
}

// width returns the bytes of a row's value or code.
func (x *extent) width() int {
	switch {
	case x.class == types.Bytes:
		return int(vector.WidthFor(0, int64(x.strings)))
	case x.class == types.Floating:
		return 8
	case x.wide:
		return 16
	default:
		return int(vector.WidthFor(x.least, x.greatest))
	}
}

// narrowRange returns the range of the values, if they are integers whose places in it fit 32 bits.
func (x *extent) narrowRange() (r keyRange, ok bool) {
	r = keyRange{least: x.least, greatest: x.greatest}
	return r, x.class == types.Integral && !x.wide && uint64(x.greatest-x.least) < math.MaxUint32-2
}

// Observe takes note of a chunk.
func (b *Builder) Observe(chunk *vector.Batch) {
	b.columns = vector.Resize(b.columns, len(chunk.Columns))
	for i, column := range chunk.Columns {
		b.columns[i].observe(column, b.rows == 0)
	}
	b.rows += chunk.Len
}

// hasNulls reports whether a column of the observed chunks holds a NULL.
func (b *Builder) hasNulls(position int) bool { return b.columns[position].hasNulls }

// Size returns the bytes that Build needs for the observed chunks.
func (b *Builder) Size() int {
	if b.rows == 0 {
		return 0
	}
	return b.sizeWith(b.chooseIndex(false))
}

// BestSize returns the bytes with which Build makes the fastest table. It is no less than Size.
func (b *Builder) BestSize() int {
	if b.rows == 0 {
		return 0
	}
	return b.sizeWith(b.chooseIndex(true))
}

func (b *Builder) chooseIndex(roomy bool) index {
	if len(b.Keys) == 0 {
		return byNothing
	}
	key := &b.columns[b.Keys[0].Position]
	keys, narrow := key.narrowRange()
	switch {
	case !narrow || len(b.Keys) > 1 || b.Keys[0].NullSafe && key.hasNulls:
		return byKeySet
	case roomy && keys.places() <= b.rows*denseFactor+denseSlack, b.sizeWith(byOffset) <= b.sizeWith(byHashedOffset):
		return byOffset
	default:
		return byHashedOffset
	}
}

func (b *Builder) sizeWith(by index) int {
	size, entries := 4*b.rows, b.rows+1 // each row's entry
	switch by {
	case byNothing:
		entries = 2
	case byOffset:
		keys, _ := b.columns[b.Keys[0].Position].narrowRange()
		entries = keys.places()
	case byHashedOffset:
		size += hashtable.SizeFor(b.rows)
	case byKeySet:
		size += hashtable.KeySetSize(b.keyTypes(), b.rows, b.findsNulls())
		for _, key := range b.Keys {
			if column := &b.columns[key.Position]; column.class == types.Bytes {
				size += 4*column.strings + column.textBytes
			}
		}
	}
	if size += entries / 8; b.Need == Existence {
		return size
	}
	size += 4 * entries // starts
	positions := max(entries, b.rows)
	for _, position := range b.Payload {
		column := &b.columns[position]
		size += positions*column.width() + positions/8 + 4*column.strings + column.textBytes
	}
	return size
}

func (b *Builder) keyTypes() []types.Type {
	all := make([]types.Type, len(b.Keys))
	for i, key := range b.Keys {
		all[i] = key.Type
	}
	return all
}

// findsNulls reports whether some row can be found by a key that holds a NULL.
func (b *Builder) findsNulls() bool {
	for _, key := range b.Keys {
		if key.NullSafe && b.hasNulls(key.Position) {
			return true
		}
	}
	return false
}

// construction is one call of Build.
type construction struct {
	*Builder
	table  *Table
	chunks []*vector.Batch
	step   func() error
}

// Build makes the table of the observed chunks, within BestSize if roomy is set and else within
// Size. It calls step between pieces of work, and stops if that fails.
func (b *Builder) Build(chunks []*vector.Batch, roomy bool, step func() error) (*Table, error) {
	t := newTable(b.rows)
	if b.rows == 0 {
		return t, nil
	}
	t.index = b.chooseIndex(roomy)
	t.size = b.sizeWith(t.index)
	t.nullSafe = t.nullSafe[:0]
	for _, key := range b.Keys {
		t.nullSafe = append(t.nullSafe, key.NullSafe && b.hasNulls(key.Position))
	}
	c := construction{Builder: b, table: t, chunks: chunks, step: step}
	if err := c.fillIndex(); err != nil {
		return nil, err
	}
	if err := c.findOccupied(); err != nil || b.Need == Existence {
		return t, err
	}
	if !t.unique {
		if err := c.sortByEntry(); err != nil {
			return nil, err
		}
	}
	return t, c.placePayload()
}

// eachChunk visits the chunks, each with its part of the table's places.
func (c *construction) eachChunk(visit func(chunk *vector.Batch, places []uint32)) error {
	places := c.table.places
	for i, chunk := range c.chunks {
		if i > 0 {
			if err := c.step(); err != nil {
				return err
			}
		}
		visit(chunk, places[:chunk.Len])
		places = places[chunk.Len:]
	}
	return nil
}

// fillIndex sets each row's place to its entry.
func (c *construction) fillIndex() error {
	t := c.table
	t.places = vector.Resize(t.places, t.rows)
	if t.index == byNothing {
		t.entries = 2
		return c.eachChunk(func(_ *vector.Batch, entries []uint32) { fillWith(entries, 1) })
	}
	if t.index == byKeySet {
		return c.fillKeySet()
	}
	key := c.Keys[0].Position
	t.keyRange, _ = c.columns[key].narrowRange()
	if t.index == byOffset {
		t.entries = t.keyRange.places()
		return c.eachChunk(func(chunk *vector.Batch, entries []uint32) { t.keyRange.place(entries, chunk.Columns[key]) })
	}
	t.offsets.Reserve(t.rows)
	return c.eachChunk(func(chunk *vector.Batch, entries []uint32) {
		t.keyRange.place(entries, chunk.Columns[key])
		t.offsets.AddNarrow(entries)
		kernel.Widen32(entries, entries, 1)
		t.entries = t.offsets.Len() + 1
	})
}

func (c *construction) fillKeySet() error {
	t := c.table
	t.keys.Reset(c.keyTypes())
	if c.findsNulls() {
		t.keys.AllowNulls()
	}
	t.keys.Reserve(t.rows)
	views, keys := make([]vector.Vector, len(c.Keys)), make([]*vector.Vector, len(c.Keys))
	for i := range c.Keys {
		keys[i] = &views[i]
	}
	return c.eachChunk(func(chunk *vector.Batch, entries []uint32) {
		for i, key := range c.Keys {
			// A row that must not be found is added as what lies under its NULL, and taken out later.
			if keys[i].View(chunk.Columns[key.Position]); !key.NullSafe {
				keys[i].Nulls = nil
			}
		}
		t.keys.Add(entries, keys)
		kernel.Widen32(entries, entries, 1)
		t.entries = t.keys.Len() + 1
	})
}

// findOccupied moves the rows that no key can find to entry 0, and sets occupied, full and unique.
func (c *construction) findOccupied() error {
	t, unfindable := c.table, 0
	t.occupied = t.occupied.Cleared(t.entries)
	err := c.eachChunk(func(chunk *vector.Batch, entries []uint32) {
		for _, key := range c.Keys {
			if key.NullSafe {
				continue
			}
			for row := range chunk.Columns[key.Position].Nulls.All() {
				unfindable += int(min(entries[row], 1))
				entries[row] = 0
			}
		}
		t.occupied.SetAll(entries)
	})
	t.occupied.Unset(0)
	distinct := t.occupied.Count()
	t.full = distinct == t.entries-1
	t.unique = distinct == t.rows || distinct == t.rows-unfindable && c.Need != AllRows
	return err
}

// sortByEntry turns each row's place from its entry into its position, by a counting sort.
func (c *construction) sortByEntry() error {
	t := c.table
	t.starts = vector.Resize(t.starts, t.entries+2)
	clear(t.starts)
	// Kept one place ahead, the cursor of each entry ends as the start of the next.
	cursors := t.starts[1:]
	err := c.eachChunk(func(_ *vector.Batch, entries []uint32) {
		for _, entry := range entries {
			cursors[entry+1]++
		}
	})
	const entriesPerStep = 1 << 20
	sum := uint32(0)
	for from := 0; from < len(cursors) && err == nil; from += entriesPerStep {
		counts := cursors[from:min(from+entriesPerStep, len(cursors))]
		for i, count := range counts {
			sum += count
			counts[i] = sum
		}
		if len(counts) == entriesPerStep {
			err = c.step()
		}
	}
	if err != nil {
		return err
	}
	return c.eachChunk(func(_ *vector.Batch, places []uint32) {
		for row, entry := range places {
			places[row] = cursors[entry]
			cursors[entry]++
		}
	})
}

func fillWith[T any](dst []T, value T) {
	for i := range dst {
		dst[i] = value
	}
}
