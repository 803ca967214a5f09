package engine

import (
	"slices"

	"tidemark/internal/exec/spill"
	"tidemark/internal/vector"
)

// Cursor is a Sink that keeps a result on disk, for a client that fetches it piece by piece while
// its session runs other statements.
type Cursor struct {
	columns []Column
	space   spill.Space
	file    *spill.File
	reader  spill.Reader
	next    int
}

// NewCursor returns an empty cursor, which the caller must close.
func (e *Engine) NewCursor() *Cursor {
	c := &Cursor{space: spill.Space{Directory: e.spill}}
	c.file = c.space.NewFile()
	return c
}

// Columns implements Sink.
func (c *Cursor) Columns(columns []Column) error {
	c.columns = slices.Clone(columns)
	return nil
}

// Rows implements Sink.
func (c *Cursor) Rows(batch *vector.Batch) error { return c.file.Append(batch) }

// Described returns the result's columns, or nil if the statement had no result.
func (c *Cursor) Described() []Column { return c.columns }

// Next returns the next rows, all live and valid until the next call, or nil after the last.
func (c *Cursor) Next() (*vector.Batch, error) {
	if c.next == c.file.Batches() {
		return nil, nil
	}
	c.next++
	return c.reader.Read(c.file, c.next-1)
}

// Close deletes the rows.
func (c *Cursor) Close() { c.space.Close() }
