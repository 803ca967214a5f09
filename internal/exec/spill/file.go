package spill

import (
	"errors"
	"fmt"
	"hash/crc32"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/page"
	"tidemark/internal/storage/wire"
	"tidemark/internal/vector"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// File is a list of batches. Any number of goroutines may append to it, and then any number read it.
type File struct {
	space *Space

	mu      sync.Mutex
	path    string
	handle  vfs.File // nil while the file is empty
	records []record
	end     int64
	rows    int
	size    int
	columns int
}

// record locates a batch, which is a page for each column.
type record struct {
	offset         int64
	length         int
	rows, checksum uint32
}

// Batches returns the number of batches.
func (f *File) Batches() int { return len(f.records) }

// Rows returns the number of rows in all batches.
func (f *File) Rows() int { return f.rows }

// Size returns about the bytes that the rows would occupy in builders.
func (f *File) Size() int { return f.size }

// encoder holds the scratch memory of Append.
type encoder struct {
	bytes   wire.Writer
	rows    []uint32
	builder vector.Builder
	column  vector.Vector
}

var encoders = sync.Pool{New: func() any { return new(encoder) }}

// Append adds the live rows of batch, if it has any, as one batch.
func (f *File) Append(batch *vector.Batch) error {
	if batch.Count() == 0 {
		return nil
	}
	_, err := f.Put(batch)
	return err
}

// Put adds the live rows of batch, of which there are some, and returns the number of that batch.
func (f *File) Put(batch *vector.Batch) (int, error) {
	rows := batch.Count()
	e := encoders.Get().(*encoder)
	defer encoders.Put(e)
	e.bytes, e.rows = e.bytes[:0], batch.LiveRows(e.rows)
	size := 0
	for _, column := range batch.Columns {
		// A dictionary may be far larger than the part of it that the batch uses.
		if rows < batch.Len || column.Layout == vector.Dict {
			e.builder.Reset(column.Class())
			e.builder.AppendRows(column, e.rows)
			e.builder.PackInto(&e.column)
			column = &e.column
		}
		size += max(column.Size(), 8*rows)
		page.Append(&e.bytes, column, catalog.LZ4)
	}
	r := record{length: len(e.bytes), rows: uint32(rows), checksum: crc32.Checksum(e.bytes, castagnoli)}

	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.write(e.bytes); err != nil {
		return 0, fmt.Errorf("spilling to disk: %w", err)
	}
	r.offset = f.end
	f.records, f.end = append(f.records, r), f.end+int64(r.length)
	f.rows, f.size, f.columns = f.rows+rows, f.size+size, len(batch.Columns)
	f.space.written.Add(int64(r.length))
	return len(f.records) - 1, nil
}

func (f *File) write(data []byte) error {
	if f.handle == nil {
		if err := f.space.create(f); err != nil {
			return err
		}
	}
	d := f.space.Directory
	if err := d.reserve(int64(len(data))); err != nil {
		return err
	}
	_, err := f.handle.WriteAt(data, f.end)
	if err != nil {
		d.held.Add(-int64(len(data)))
	}
	return err
}

// Remove deletes the batches, and leaves the file empty. Nothing may be using it.
func (f *File) Remove() {
	if f.handle == nil {
		return
	}
	d := f.space.Directory
	if err := errors.Join(f.handle.Close(), d.fs.Remove(f.path)); err != nil {
		d.logger.Warn("a spill file remains until the next start", "path", f.path, "error", err)
	}
	d.held.Add(-f.end)
	f.space.forget(f)
	f.handle, f.records, f.end, f.rows, f.size = nil, nil, 0, 0, 0
}

// Reader decodes batches into memory that it reuses. The zero value is ready.
type Reader struct {
	bytes   []byte
	columns []*vector.Vector
	batch   vector.Batch
}

// Read returns batch i of a file. All its rows are live, and it is valid until the next call.
func (r *Reader) Read(f *File, i int) (*vector.Batch, error) {
	if err := r.decode(f, f.records[i]); err != nil {
		return nil, fmt.Errorf("reading the spill file %s: %w", f.path, err)
	}
	return &r.batch, nil
}

// Push passes batch i of a file to next.
func (r *Reader) Push(f *File, i int, next func(*vector.Batch) error) error {
	batch, err := r.Read(f, i)
	if err != nil {
		return err
	}
	return next(batch)
}

func (r *Reader) decode(f *File, at record) error {
	r.bytes = vector.Resize(r.bytes, at.length)
	if n, err := f.handle.ReadAt(r.bytes, at.offset); n < at.length {
		return err
	}
	if crc32.Checksum(r.bytes, castagnoli) != at.checksum {
		return wire.Corrupt("a batch fails its checksum")
	}
	for len(r.columns) < f.columns {
		r.columns = append(r.columns, new(vector.Vector))
	}
	r.batch = vector.Batch{Columns: r.columns[:f.columns], Len: int(at.rows)}
	pages := wire.NewReader(r.bytes)
	for _, column := range r.batch.Columns {
		page.ReadInto(pages, column)
	}
	return pages.Err()
}
