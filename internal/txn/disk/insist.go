package disk

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const longestPause = 200 * time.Millisecond

// insist repeats a step that can safely be repeated, for as long as it lacks room or a descriptor. Pebble cannot go on
// after a write has failed: it exits, panics with its locks held, or tries again without a pause.
func (g *Guard) insist(path string, step func() error) {
	for pause := time.Duration(0); ; pause = min(2*pause+time.Millisecond, longestPause) {
		switch err := step(); {
		case err == nil:
			return
		case pause > 0 && g.closing.Load():
			g.fail(path, err)
		case lacksRoom(err):
			g.becomeFull()
		case !errors.Is(err, syscall.EMFILE) && !errors.Is(err, syscall.ENFILE):
			g.fail(path, err)
		}
		time.Sleep(pause)
	}
}

// mustSync follows a sync, which is never repeated: the kernel may have dropped the pages that it could not write.
func (g *Guard) mustSync(path string, err error) {
	if err != nil {
		g.fail(path, err)
	}
}

func (g *Guard) fail(path string, err error) {
	g.halt(fmt.Errorf("%s cannot be written: %w", path, err))
}

// insistentFS has each write succeed in the end, or halt the node.
type insistentFS struct {
	vfs.FS
	guard *Guard
}

func (fs insistentFS) opened(name string, open func() (vfs.File, error)) (vfs.File, error) {
	f := insistentFile{path: name, guard: fs.guard}
	fs.guard.insist(name, func() (err error) {
		f.File, err = open()
		return err
	})
	return f, nil
}

func (fs insistentFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return fs.opened(name, func() (vfs.File, error) { return fs.FS.Create(name, category) })
}

func (fs insistentFS) OpenReadWrite(name string, category vfs.DiskWriteCategory, options ...vfs.OpenOption) (vfs.File, error) {
	return fs.opened(name, func() (vfs.File, error) { return fs.FS.OpenReadWrite(name, category, options...) })
}

// ReuseForWrite takes two steps, so that each can be repeated alone.
func (fs insistentFS) ReuseForWrite(oldName, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if err := fs.Rename(oldName, name); err != nil {
		return nil, err
	}
	return fs.OpenReadWrite(name, category)
}

func (fs insistentFS) Rename(oldName, name string) error {
	fs.guard.insist(name, func() error { return fs.FS.Rename(oldName, name) })
	return nil
}

func (fs insistentFS) OpenDir(name string) (vfs.File, error) {
	dir, err := fs.FS.OpenDir(name)
	if err != nil {
		return nil, err
	}
	return insistentFile{File: dir, path: name, guard: fs.guard}, nil
}

type insistentFile struct {
	vfs.File
	path  string
	guard *Guard
}

func (f insistentFile) Write(data []byte) (written int, _ error) {
	f.guard.insist(f.path, func() error {
		n, err := f.File.Write(data[written:])
		written += n
		return err
	})
	return written, nil
}

func (f insistentFile) WriteAt(data []byte, offset int64) (int, error) {
	f.guard.insist(f.path, func() error {
		_, err := f.File.WriteAt(data, offset)
		return err
	})
	return len(data), nil
}

// Preallocate is only a hint, and would take the reserve from the files that need it.
func (f insistentFile) Preallocate(offset, length int64) error {
	if f.guard.full.Load() {
		return nil
	}
	return f.File.Preallocate(offset, length)
}

func (f insistentFile) Sync() error {
	f.guard.mustSync(f.path, f.File.Sync())
	return nil
}

func (f insistentFile) SyncData() error {
	f.guard.mustSync(f.path, f.File.SyncData())
	return nil
}

func (f insistentFile) SyncTo(length int64) (fullSync bool, _ error) {
	fullSync, err := f.File.SyncTo(length)
	f.guard.mustSync(f.path, err)
	return fullSync, nil
}
