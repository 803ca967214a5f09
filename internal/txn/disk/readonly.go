package disk

import (
	"io"
	"os"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// ReadOnly returns a file system that refuses every change, and grants a lock without taking it.
func ReadOnly(fs vfs.FS) vfs.FS { return readOnlyFS{fs} }

type readOnlyFS struct{ vfs.FS }

func (readOnlyFS) Create(string, vfs.DiskWriteCategory) (vfs.File, error) { return nil, syscall.EROFS }

func (readOnlyFS) OpenReadWrite(string, vfs.DiskWriteCategory, ...vfs.OpenOption) (vfs.File, error) {
	return nil, syscall.EROFS
}

func (readOnlyFS) ReuseForWrite(_, _ string, _ vfs.DiskWriteCategory) (vfs.File, error) {
	return nil, syscall.EROFS
}

func (readOnlyFS) Link(_, _ string) error             { return syscall.EROFS }
func (readOnlyFS) Rename(_, _ string) error           { return syscall.EROFS }
func (readOnlyFS) Remove(string) error                { return syscall.EROFS }
func (readOnlyFS) RemoveAll(string) error             { return syscall.EROFS }
func (readOnlyFS) MkdirAll(string, os.FileMode) error { return syscall.EROFS }
func (readOnlyFS) Lock(string) (io.Closer, error)     { return io.NopCloser(nil), nil }
