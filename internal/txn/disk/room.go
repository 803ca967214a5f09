package disk

import (
	"errors"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/sqlerr"
)

// The reserve is space that the node holds, and gives up when the store finds no other. Commits that are under way
// then end, and what frees space can still be logged. It is a file without a name, so it is free for the next start.
const (
	reserveFile = "reserve"
	// The reserve is maxReserve, or one part in reserveShare of a small disk.
	maxReserve, reserveShare = 32 << 20, 8
)

// ErrFull refuses a write, which has changed nothing.
var ErrFull error = sqlerr.New(sqlerr.DiskFull,
	"the disk of the data folder is full; free some space, or use TRUNCATE or DROP with FORCE, and writes will be taken again")

func lacksRoom(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// CheckRoom returns ErrFull until the reserve can be taken again.
func (g *Guard) CheckRoom() error {
	if !g.full.Load() {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.full.Load() {
		return nil
	}
	if g.closing.Load() || !g.takeReserveLocked() {
		return ErrFull
	}
	g.full.Store(false)
	g.logger.Info("the disk has room again, and writes are taken", "data", g.dir)
	return nil
}

// takeReserveLocked reports false if the disk has not that much room and a little more. A file system that cannot tell
// its room, or cannot set any aside, has no reserve.
func (g *Guard) takeReserveLocked() bool {
	usage, err := g.fs.GetDiskUsage(g.dir)
	if err != nil || usage.TotalBytes == 0 {
		return true
	}
	size := min(maxReserve, usage.TotalBytes/reserveShare)
	if usage.AvailBytes < size+size/4 {
		return false
	}
	path := g.fs.PathJoin(g.dir, reserveFile)
	file, err := g.fs.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return !lacksRoom(err)
	}
	g.reserve = file
	if err = errors.Join(g.fs.Remove(path), file.Preallocate(0, int64(size))); err != nil {
		_ = g.releaseReserveLocked() // nothing was written to it
	}
	return !lacksRoom(err)
}

func (g *Guard) releaseReserveLocked() error {
	if g.reserve == nil {
		return nil
	}
	file := g.reserve
	g.reserve = nil
	return file.Close()
}

func (g *Guard) becomeFull() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.becomeFullLocked()
}

func (g *Guard) becomeFullLocked() {
	if !g.full.Swap(true) {
		g.logger.Error("the disk is full, and writes are refused until it has room", "data", g.dir)
	}
	_ = g.releaseReserveLocked() // nothing was written to it
}

// yieldingFS writes nothing while the reserve is given up.
type yieldingFS struct {
	vfs.FS
	guard *Guard
}

func (fs yieldingFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if err := fs.guard.CheckRoom(); err != nil {
		return nil, err
	}
	file, err := fs.FS.Create(name, category)
	if err != nil {
		return nil, explained(err)
	}
	return yieldingFile{file, fs.guard}, nil
}

type yieldingFile struct {
	vfs.File
	guard *Guard
}

func (f yieldingFile) Write(data []byte) (int, error) {
	if err := f.guard.CheckRoom(); err != nil {
		return 0, err
	}
	n, err := f.File.Write(data)
	return n, explained(err)
}

func (f yieldingFile) Sync() error { return explained(f.File.Sync()) }

func explained(err error) error {
	if lacksRoom(err) {
		return ErrFull
	}
	return err
}
