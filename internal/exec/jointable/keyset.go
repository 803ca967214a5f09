package jointable

import (
	"math/bits"

	"tidemark/internal/exec/hashtable"
	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// fillKeySet makes the index, sets each row's place to its entry, and returns how many keys differ.
func (c *construction) fillKeySet() (distinct int, err error) {
	t := c.table
	t.keys.Reset(c.keyTypes())
	if c.findsNulls() {
		t.keys.AllowNulls()
	}
	if err := c.crew.Allocate(t.size, func() { t.keys.Reserve(t.rows) }); err != nil {
		return 0, err
	}
	if c.places, err = take[uint32](c.crew, &c.temporary, c.rows); err != nil {
		return 0, err
	}
	if parts := c.parts(); parts > 1 && !c.hasFewCodes() {
		return c.assembleKeySet(min(bits.Len(uint(parts-1)), hashtable.MaxPartBits))
	}
	keys := vector.NewVectors(len(c.Keys))
	err = c.crew.eachChunk(len(c.chunks), 1, func(_, chunk int, _ *scratch) {
		entries := c.placesOf(chunk)
		t.keys.Add(entries, c.viewKeys(keys, chunk))
		kernel.Widen32(entries, entries, 1)
	})
	t.entries = t.keys.Len() + 1
	return t.keys.Len(), err
}

// hasFewCodes reports whether the key is a string from small dictionaries, which a set numbers without hashing.
func (c *construction) hasFewCodes() bool {
	const rowsPerCode = 8
	column := &c.columns[c.Keys[0].Position]
	return len(c.Keys) == 1 && column.class == types.Bytes && rowsPerCode*column.strings < c.rows
}

// viewKeys makes views show the keys of a chunk, with only the NULLs that can be found.
func (c *construction) viewKeys(views []*vector.Vector, chunk int) []*vector.Vector {
	for i, key := range c.Keys {
		if views[i].View(c.chunks[chunk].Columns[key.Position]); !key.NullSafe {
			views[i].Nulls = nil
		}
	}
	return views
}

func (c *construction) assembleKeySet(partBits int) (int, error) {
	t, shares := c.table, min(c.crew.Workers, c.crew.tasksFor(c.rows))
	assembly := t.keys.Assemble(c.keyTypes(), shares, partBits)
	defer assembly.Release()
	err := c.crew.run(shares, func(task int, step func() error) error {
		defer assembly.Seal(task)
		keys := vector.NewVectors(len(c.Keys))
		from, to := share(len(c.chunks), task, shares)
		return inPieces(from, to, 1, step, func(chunk, _ int) { assembly.Add(task, c.viewKeys(keys, chunk), c.firstRows[chunk]) })
	})
	if err != nil {
		return 0, err
	}
	t.entries = t.rows + 1
	return c.fillParts(assembly.Bounds(), func(part int, step func() error) (int, error) {
		return assembly.Fill(part, c.places, step)
	})
}
