package segment

import (
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/memory"
	"tidemark/internal/storage/remote"
)

const (
	fileSuffix = ".seg"
	// maxOpenFiles leaves most of even the smallest usual limit on descriptors to connections. Any
	// further segment is opened for each read.
	maxOpenFiles = 256
)

// Directory is the folder of a node's segment files, and the cache of their pages.
type Directory struct {
	fs        vfs.FS
	name      string
	handle    vfs.File
	cache     *cache
	buckets   *remote.Buckets
	logger    *slog.Logger
	openFiles atomic.Int32
	damages   atomic.Int64

	mu       sync.Mutex
	segments map[uint64]*Segment
	lastID   uint64
	closed   bool
	removing sync.WaitGroup
}

// OpenDirectory opens an existing folder. The caller adopts the segments that it knows of and then
// calls RemoveStrays, before it writes any.
func OpenDirectory(fs vfs.FS, name string, budget *memory.Budget, logger *slog.Logger) (*Directory, error) {
	handle, err := fs.OpenDir(name)
	if err != nil {
		return nil, err
	}
	return &Directory{
		fs: fs, name: name, handle: handle, cache: newCache(budget), logger: logger,
		segments: make(map[uint64]*Segment),
	}, nil
}

func (d *Directory) path(id uint64) string {
	return d.fs.PathJoin(d.name, fmt.Sprintf("%010d%s", id, fileSuffix))
}

// Adopt returns a reference to a segment that was written before the directory was opened.
func (d *Directory) Adopt(id uint64, rows int, size int64) *Segment {
	d.mu.Lock()
	defer d.mu.Unlock()
	s := d.segments[id]
	if s == nil {
		s = &Segment{ID: id, Rows: rows, Size: size, dir: d}
		d.segments[id], d.lastID = s, max(d.lastID, id)
	}
	s.Ref()
	return s
}

// RemoveStrays deletes the segment files that were not adopted: those of loads and compactions
// that a crash cut short.
func (d *Directory) RemoveStrays() error {
	strays, err := d.FindStrays()
	for i := 0; i < len(strays) && err == nil; i++ {
		err = d.fs.Remove(d.fs.PathJoin(d.name, strays[i]))
	}
	return err
}

// FindStrays gives the adopted segments their annexes, and returns the names of the files that belong to none.
func (d *Directory) FindStrays() (strays []string, err error) {
	names, err := d.fs.List(d.name)
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, name := range names {
		digits, isSegment := strings.CutSuffix(name, fileSuffix)
		if id, err := strconv.ParseUint(digits, 10, 64); isSegment && err == nil && d.segments[id] == nil {
			d.lastID = max(d.lastID, id)
		} else if !d.adoptAnnexLocked(name) {
			continue
		}
		strays = append(strays, name)
	}
	return strays, nil
}

// create returns the only reference to a new, empty segment, and its file for writing.
func (d *Directory) create() (*Segment, vfs.File, error) {
	d.mu.Lock()
	d.lastID++
	s := &Segment{ID: d.lastID, dir: d, starts: []uint32{0}}
	d.segments[s.ID] = s
	d.mu.Unlock()
	s.Ref()
	file, err := d.fs.Create(d.path(s.ID), vfs.WriteCategoryUnspecified)
	if err != nil {
		s.Unref()
		return nil, nil, err
	}
	return s, file, nil
}

// remove deletes a segment in the background, because that can take longer than the query that
// happened to hold the last reference.
func (d *Directory) remove(s *Segment) {
	for _, column := range s.columns {
		d.cache.forget(column.pages)
		column.nested.forget(d.cache)
	}
	d.cache.forget(s.keyFilters)
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return
	}
	delete(d.segments, s.ID)
	d.removing.Go(func() {
		if s.RemoveAnnexes(func(uint64) bool { return true }); s.Cold() {
			d.buckets.Forget(s.Object())
		}
		if err := errors.Join(s.closeFile(), d.fs.Remove(d.path(s.ID))); err != nil {
			d.logger.Warn("an unused segment stays until the next start", "error", err)
		}
	})
}

// open returns a segment's file. Unless the directory has kept it open, the caller closes it.
func (d *Directory) open(s *Segment) (file vfs.File, kept bool, err error) {
	if open := s.file.Load(); open != nil {
		return *open, true, nil
	}
	opened, err := d.fs.Open(d.path(s.ID))
	if err != nil {
		return nil, false, err
	}
	if kept = d.openFiles.Add(1) <= maxOpenFiles && s.file.CompareAndSwap(nil, &opened); !kept {
		d.openFiles.Add(-1)
	}
	return opened, kept, nil
}

func (s *Segment) closeFile() error {
	open := s.file.Swap(nil)
	if open == nil {
		return nil
	}
	s.dir.openFiles.Add(-1)
	return (*open).Close()
}

// Close closes every file. From then on none is deleted.
func (d *Directory) Close() error {
	d.mu.Lock()
	d.closed = true
	err := d.handle.Close()
	for _, s := range d.segments {
		err = errors.Join(err, s.closeFile())
	}
	d.mu.Unlock()
	d.removing.Wait()
	return err
}
