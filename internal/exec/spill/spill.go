// Package spill keeps batches on disk while a query has no memory for them. Its files are never
// synced: none outlives its query, and a start deletes those that a crash has left.
package spill

import (
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"

	"tidemark/internal/sqlerr"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Directory is the folder that holds the files of all queries.
type Directory struct {
	fs       vfs.FS
	path     string
	logger   *slog.Logger
	lastFile atomic.Uint64
	// held is the bytes of all files.
	held atomic.Int64
}

// roomCheckBytes is by how much the files grow between two looks at the disk.
const roomCheckBytes = 16 << 20

// reserve keeps the files within half of the room that the disk has without them, so that a runaway query fails before any write does.
func (d *Directory) reserve(bytes int64) error {
	held := d.held.Add(bytes)
	if held/roomCheckBytes == (held-bytes)/roomCheckBytes {
		return nil
	}
	usage, err := d.fs.GetDiskUsage(d.path)
	if known := err == nil; known && uint64(held) > usage.AvailBytes {
		d.held.Add(-bytes)
		return sqlerr.New(sqlerr.DiskFull, "the %d MiB of spill files have reached their limit, half of the disk's free room", held>>20)
	}
	return nil
}

// Open makes path an empty folder.
func Open(fs vfs.FS, path string, logger *slog.Logger) (*Directory, error) {
	if err := empty(fs, path); err != nil {
		return nil, fmt.Errorf("emptying the spill folder %s: %w", path, err)
	}
	return &Directory{fs: fs, path: path, logger: logger}, nil
}

// empty keeps the folder itself, which may be a link to another disk.
func empty(fs vfs.FS, path string) error {
	if err := fs.MkdirAll(path, 0o700); err != nil {
		return err
	}
	names, err := fs.List(path)
	if err != nil {
		return err
	}
	for _, name := range names {
		if _, notOurs := strconv.ParseUint(name, 10, 64); notOurs != nil {
			continue
		}
		if err := fs.Remove(fs.PathJoin(path, name)); err != nil {
			return err
		}
	}
	return nil
}

// Space is the files of one query. It is safe for concurrent use.
type Space struct {
	Directory *Directory

	mu      sync.Mutex
	files   map[*File]struct{}
	written atomic.Int64
}

// NewFile returns a file of no batches, which costs nothing until it has some.
func (s *Space) NewFile() *File { return &File{space: s} }

// Written returns the bytes that have been written to the files, deleted or not.
func (s *Space) Written() int64 { return s.written.Load() }

// Close deletes the files that remain. Nothing may be using them.
func (s *Space) Close() {
	for file := range s.files {
		file.Remove()
	}
}

func (s *Space) create(file *File) error {
	d := s.Directory
	path := d.fs.PathJoin(d.path, strconv.FormatUint(d.lastFile.Add(1), 10))
	handle, err := d.fs.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	if descriptor := handle.Fd(); descriptor != vfs.InvalidFd { // the folder may be a link to one that others can enter
		_ = syscall.Fchmod(int(descriptor), 0o600) // fails only where there are no modes
	}
	file.path, file.handle = path, handle
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.files == nil {
		s.files = make(map[*File]struct{})
	}
	s.files[file] = struct{}{}
	return nil
}

func (s *Space) forget(file *File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.files, file)
}
