package segment

import (
	"context"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/zeebo/xxh3"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/page"
	"tidemark/internal/storage/shred"
	"tidemark/internal/storage/wire"
	"tidemark/internal/vector"
)

const (
	// maxSegmentBytes ends a segment early when its rows are wide.
	maxSegmentBytes = 256 << 20
	// writeBytes is how much is gathered for one write to the file.
	writeBytes = 512 << 10
)

// Options says what a Writer writes.
type Options struct {
	Schema *catalog.Schema
	// Columns lists the positions of the columns to store, the key's among them.
	Columns []int
	// Resident keeps the segments in memory.
	Resident bool
	// Provisional segments, which will soon be merged, are not worth compressing.
	Provisional bool
	// Settled segments are there to stay, so more work goes into making them fast to read.
	Settled bool
	// Hasty segments will be merged some time, so they are compressed the quickest way.
	Hasty bool
	// Syncer, if not nil, makes the segments durable later.
	Syncer *Syncer
	// Cold segments do not go into the cache as they are written.
	Cold bool
	// Sketched segments store a sketch of each visible column.
	Sketched               bool
	BlockRows, SegmentRows int
	// BlockBytes ends a block early when its rows are wide.
	BlockBytes int
	// Paths says which keys of nested columns get pages of their own.
	Paths shred.Tuning
}

// Writer turns rows, given in key order, into segments.
type Writer struct {
	Options
	dir      *Directory
	key      []int // indexes of Columns
	finished []*Segment
	// blockBytes is the size of the builders.
	blockBytes int
	*writerBuffers
	encoded []vector.Vector // see encodeColumnar

	// The segment being written, if any.
	current  *Segment
	file     vfs.File
	zones    [][]Zone
	distinct []distinctCounter
	parts    []partIndexes
	// warm holds, by column, the pages that go straight into the cache once the file is whole.
	warm      [][]*vector.Vector
	warmBytes int64
}

type writerBuffers struct {
	builders    []vector.Builder
	shortKey    []vector.Builder
	unwritten   wire.Writer
	cold, slice vector.Vector
	// body has taken what was written to the current file.
	body xxh3.Hasher
}

var spareBuffers = sync.Pool{New: func() any { return new(writerBuffers) }}

// NewWriter returns a writer, which the caller must close.
func (d *Directory) NewWriter(options Options) *Writer {
	w := &Writer{Options: options, dir: d, writerBuffers: spareBuffers.Get().(*writerBuffers)}
	w.builders, w.unwritten = vector.Resize(w.builders, len(w.Columns)), w.unwritten[:0]
	w.resetBuilders()
	for _, position := range w.Schema.Key {
		w.key = append(w.key, slices.Index(w.Columns, position))
	}
	return w
}

func (w *Writer) resetBuilders() {
	for i := range w.builders {
		if w.builders[i].Reset(w.column(i).Type.Class()); w.Settled {
			w.builders[i].FavourDictionary()
		}
		if w.shreds(i) {
			w.builders[i].ShunDictionary()
		}
	}
}

func (w *Writer) column(i int) *catalog.Column { return &w.Schema.Columns[w.Columns[i]] }

func (w *Writer) shreds(i int) bool { return !w.Resident && shred.Splits(w.column(i).Type) }

// Append adds rows: one selection, all of one length, for each of the writer's columns.
func (w *Writer) Append(ctx context.Context, columns []vector.Selection) error {
	columns = w.encodeColumnar(columns)
	rowBytes := 8 * len(columns)
	for _, column := range columns {
		if v := column.Vector; v.Layout == vector.Strings && v.Len > 0 {
			rowBytes += int(v.Offsets[v.Len]-v.Offsets[0]) / v.Len
		}
	}
	for from, total := 0, len(columns[0].Rows); from < total; {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		room := 1 + (w.BlockBytes-w.blockBytes)/rowBytes
		to := from + min(room, total-from, w.BlockRows-w.builders[0].Len())
		w.blockBytes = 0
		for i, column := range columns {
			if w.Hasty && column.Vector.Layout == vector.Strings && w.builders[i].Len() == 0 {
				w.builders[i].ShunDictionary()
			}
			if column.Whole {
				w.slice.Slice(column.Vector, from, to)
				w.builders[i].Append(&w.slice)
			} else {
				w.builders[i].AppendRows(column.Vector, column.Rows[from:to])
			}
			w.blockBytes += w.builders[i].Size()
		}
		if w.builders[0].Len() == w.BlockRows || w.blockBytes >= w.BlockBytes {
			if err := w.endBlock(); err != nil {
				return err
			}
		}
		from = to
	}
	return nil
}

func (w *Writer) endBlock() error {
	if w.builders[0].Len() == 0 {
		return nil
	}
	w.blockBytes = 0
	if w.current == nil {
		if err := w.beginSegment(); err != nil {
			return err
		}
	}
	if w.Resident {
		pages := make([]*vector.Vector, len(w.builders))
		for i := range pages {
			pages[i] = w.builders[i].Pack()
		}
		w.current.addResidentBlock(pages, w.key)
	} else if err := w.writeBlock(); err != nil {
		return err
	}
	w.resetBuilders()
	if s := w.current; s.Rows >= w.SegmentRows || s.Size >= maxSegmentBytes || s.Blocks() == maxBlocks {
		return w.endSegment()
	}
	return nil
}

func (w *Writer) beginSegment() (err error) {
	if w.Resident {
		w.current = &Segment{starts: []uint32{0}}
	} else {
		if w.current, w.file, err = w.dir.create(); err != nil {
			return err
		}
		w.body.Reset()
		w.current.columns = make([]columnIndex, len(w.Columns))
		w.zones, w.warm = make([][]Zone, len(w.Columns)), make([][]*vector.Vector, len(w.Columns))
		w.distinct, w.parts = make([]distinctCounter, len(w.Columns)), make([]partIndexes, len(w.Columns))
		w.shortKey = vector.Resize(w.shortKey, len(w.key))
		for i, column := range w.key {
			w.shortKey[i].Reset(w.column(column).Type.Class())
		}
	}
	w.current.columnIDs = make([]catalog.ColumnID, len(w.Columns))
	for i := range w.Columns {
		w.current.columnIDs[i] = w.column(i).ID
	}
	return nil
}

func (w *Writer) writeBlock() error {
	s, rows := w.current, w.builders[0].Len()
	for i := range w.builders {
		if w.shreds(i) {
			w.zones[i] = append(w.zones[i], w.appendNested(i))
			continue
		}
		v := w.pack(i)
		w.appendPage(i, v)
		if w.sketches(i) {
			w.distinct[i].add(v)
		}
		w.zones[i] = append(w.zones[i], measureZone(v))
		if k := slices.Index(w.key, i); k >= 0 {
			w.shortKey[k].AppendRows(v, []uint32{0, uint32(rows - 1)})
		}
	}
	s.Rows += rows
	s.starts = append(s.starts, uint32(s.Rows))
	if len(w.unwritten) < writeBytes {
		return nil
	}
	return w.write()
}

func (w *Writer) sketches(i int) bool { return w.Sketched && !w.column(i).Hidden() && !w.shreds(i) }

func (w *Writer) style() page.Style {
	style := page.Style{Compression: w.Schema.Compression, Seekable: w.Schema.Model == catalog.Unique, Hasty: w.Hasty}
	if w.Provisional {
		style.Compression = catalog.Uncompressed
	}
	return style
}

func (w *Writer) appendPage(i int, v *vector.Vector) {
	start := len(w.unwritten)
	page.AppendAs(&w.unwritten, v, w.style())
	w.current.columns[i].add(w.place(start))
}

// place makes what is unwritten from start on the next bytes of the file.
func (w *Writer) place(start int) extent {
	encoded := w.unwritten[start:]
	at := extent{offset: w.current.Size, size: uint32(len(encoded)), checksum: checksum(encoded)}
	w.current.Size += int64(len(encoded))
	return at
}

// pack returns the page of column i. While the cache has room the page is kept for it, so that the
// first query and the next commit need not read back what was just written.
func (w *Writer) pack(i int) *vector.Vector {
	budget := w.dir.cache.budget
	if w.Cold || !w.dir.cache.hasRoom() || w.warmBytes > budget.Limit()/16 || w.column(i).Role == catalog.CommitVersion {
		w.warm[i] = append(w.warm[i], nil)
		return w.builders[i].Packed(&w.cold)
	}
	v := new(vector.Vector)
	if w.Sketched { // a bulk load, or a rewrite for good
		v = vector.NewBulk()
	}
	w.builders[i].PackInto(v)
	v.Freeze()
	w.warm[i] = append(w.warm[i], v)
	w.warmBytes += int64(v.Size())
	budget.Charge(int64(v.Size()))
	return v
}

func (w *Writer) releaseWarm() {
	w.dir.cache.budget.Release(w.warmBytes)
	w.warmBytes = 0
}

func (w *Writer) write() error {
	_, _ = w.body.Write(w.unwritten) // a hash takes all
	_, err := w.file.Write(w.unwritten)
	w.unwritten = w.unwritten[:0]
	if err != nil {
		return w.current.named(err)
	}
	return nil
}

func (w *Writer) endSegment() error {
	if w.current == nil {
		return nil
	}
	if !w.Resident {
		if err := w.sealFile(); err != nil {
			return err
		}
	}
	w.finished, w.current = append(w.finished, w.current), nil
	return nil
}

func (w *Writer) sealFile() error {
	s := w.current
	for i := range s.columns {
		s.columns[i].zones = newZoneMap(w.column(i).Type.Class(), w.zones[i])
		if w.sketches(i) {
			w.appendPage(i, w.distinct[i].page())
		} else {
			s.columns[i].add(extent{})
		}
		if w.shreds(i) {
			w.appendDirectory(i)
		}
	}
	for i := range w.shortKey {
		s.shortKey = append(s.shortKey, w.shortKey[i].Pack())
	}
	s.keyFilters = make([]pageSlot, s.Blocks())
	pagesEnd := len(w.unwritten)
	s.appendTail(&w.unwritten, &w.body)
	s.Size += int64(len(w.unwritten) - pagesEnd)
	if err := w.write(); err != nil {
		return err
	}
	file := w.file
	w.file = nil
	if w.Syncer != nil {
		w.Syncer.start(s, file)
	} else if err := s.syncAndClose(file); err != nil {
		return err
	}
	s.opened.Store(true)

	w.releaseWarm()
	for i, pages := range w.warm {
		for block, v := range pages {
			if v != nil {
				w.dir.cache.add(&s.columns[i].pages[block], v, Once)
			}
		}
	}
	return nil
}

// Flush ends the current segment and hands over the reference to each segment written since the
// last Flush. They are durable, unless that is left to a Syncer.
func (w *Writer) Flush() ([]*Segment, error) {
	if err := w.endBlock(); err != nil {
		return nil, err
	}
	if err := w.endSegment(); err != nil {
		return nil, err
	}
	if !w.Resident && w.Syncer == nil && len(w.finished) > 0 {
		if err := w.dir.handle.Sync(); err != nil {
			return nil, err
		}
	}
	finished := w.finished
	w.finished = nil
	return finished, nil
}

// Close discards whatever Flush has not handed over.
func (w *Writer) Close() {
	if w.file != nil {
		_ = w.file.Close() // the file is about to be deleted
	}
	if w.current != nil {
		w.current.Unref()
	}
	for _, s := range w.finished {
		s.Unref()
	}
	w.releaseWarm()
	w.slice.ResetInts(0, 0, 0)
	spareBuffers.Put(w.writerBuffers)
	w.writerBuffers = nil
}
