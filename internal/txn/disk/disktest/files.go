package disktest

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// find returns nil if a path names nothing.
func (d *Disk) find(name string) *inode {
	n := d.root
	for part := range strings.SplitSeq(name, "/") {
		if n != nil && part != "" && part != "." {
			n = n.entries[part]
		}
	}
	return n
}

func missing(name string) error { return &fs.PathError{Op: "open", Path: name, Err: syscall.ENOENT} }

// edit changes the folder of a path.
func (d *Disk) edit(operation, name string, e edit) error {
	folder := d.find(path.Dir(name))
	if folder == nil || e.removed != "" && folder.entries[e.removed] == nil {
		return missing(name)
	}
	d.changing(operation, name)
	if e.child != nil {
		e.child.holders++
	}
	for _, lost := range []string{e.removed, e.added} {
		if child := folder.entries[lost]; child != nil {
			d.release(child)
		}
	}
	e.applyTo(folder.entries)
	folder.edits = append(folder.edits, e)
	return nil
}

func (d *Disk) open(name string) (vfs.File, error) {
	n := d.find(name)
	if n == nil {
		return nil, missing(name)
	}
	n.holders++
	return &file{disk: d, node: n, path: name}, nil
}

// Create implements vfs.FS.
func (d *Disk) Create(name string, _ vfs.DiskWriteCategory) (vfs.File, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.edit("creating", name, edit{added: path.Base(name), child: &inode{dirty: map[int]bool{}}}); err != nil {
		return nil, err
	}
	return d.open(name)
}

// Open implements vfs.FS.
func (d *Disk) Open(name string, _ ...vfs.OpenOption) (vfs.File, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.open(name)
}

// OpenDir implements vfs.FS.
func (d *Disk) OpenDir(name string) (vfs.File, error) { return d.Open(name) }

// OpenReadWrite implements vfs.FS.
func (d *Disk) OpenReadWrite(name string, category vfs.DiskWriteCategory, _ ...vfs.OpenOption) (vfs.File, error) {
	if f, err := d.Open(name); err == nil {
		return f, nil
	}
	return d.Create(name, category)
}

// Lock implements vfs.FS.
func (d *Disk) Lock(name string) (io.Closer, error) {
	return d.OpenReadWrite(name, vfs.WriteCategoryUnspecified)
}

// Remove implements vfs.FS.
func (d *Disk) Remove(name string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.edit("removing", name, edit{removed: path.Base(name)})
}

// RemoveAll implements vfs.FS.
func (d *Disk) RemoveAll(name string) error {
	if err := d.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Rename stays within a folder.
func (d *Disk) Rename(oldName, name string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.edit("renaming to", name, edit{removed: path.Base(oldName), added: path.Base(name), child: d.find(oldName)})
}

// MkdirAll implements vfs.FS.
func (d *Disk) MkdirAll(name string, mode fs.FileMode) error {
	if _, err := d.Stat(name); err == nil {
		return nil
	}
	if err := d.MkdirAll(path.Dir(name), mode); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.edit("creating", name, edit{added: path.Base(name), child: newFolder()})
}

// List implements vfs.FS.
func (d *Disk) List(name string) ([]string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if folder := d.find(name); folder != nil {
		return slices.Collect(maps.Keys(folder.entries)), nil
	}
	return nil, missing(name)
}

// Stat implements vfs.FS.
func (d *Disk) Stat(name string) (vfs.FileInfo, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if n := d.find(name); n != nil {
		return infoOf(name, n), nil
	}
	return nil, missing(name)
}

type file struct {
	disk *Disk
	// node is nil once the file is closed, so that any use of it panics.
	node     *inode
	path     string
	position int64
}

func (f *file) Close() error {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	f.disk.release(f.node)
	f.node = nil
	return nil
}

func (f *file) Read(dst []byte) (int, error) {
	n, err := f.ReadAt(dst, f.position)
	if f.position += int64(n); n > 0 {
		return n, nil
	}
	return 0, err
}

func (f *file) ReadAt(dst []byte, offset int64) (n int, err error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if n = copy(dst, f.node.data[min(int(offset), len(f.node.data)):]); n < len(dst) {
		err = io.EOF
	}
	return n, err
}

func (f *file) Write(data []byte) (int, error) {
	n, err := f.WriteAt(data, f.position)
	f.position += int64(n)
	return n, err
}

// WriteAt writes as much as there is room for.
func (f *file) WriteAt(data []byte, offset int64) (int, error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	f.disk.changing("writing", f.path)
	end, err := f.disk.allot(f.node, offset+int64(len(data)))
	if end <= offset {
		return 0, err
	}
	n := f.node
	n.data = append(n.data, make([]byte, max(int(end)-len(n.data), 0))...)
	for sector := offset / sectorSize; sector*sectorSize < end; sector++ {
		n.dirty[int(sector)] = true
	}
	return copy(n.data[offset:end], data), err
}

func (f *file) Preallocate(offset, length int64) error {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	_, err := f.disk.allot(f.node, offset+length)
	return err
}

func (f *file) Sync() error {
	d := f.disk
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.changing("syncing", f.path); d.badSync {
		d.log("the sync of " + f.path + " fails")
		d.badSync, d.failures = false, d.failures+1
		clear(f.node.dirty)
		return syscall.EIO
	}
	f.node.sync()
	return nil
}

func (f *file) SyncData() error                         { return f.Sync() }
func (f *file) SyncTo(int64) (fullSync bool, err error) { return false, nil }
func (f *file) Prefetch(_, _ int64) error               { return nil }
func (f *file) Fd() uintptr                             { return vfs.InvalidFd }

func (f *file) Stat() (vfs.FileInfo, error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	return infoOf(f.path, f.node), nil
}

type info struct {
	name   string
	size   int64
	folder bool
}

func infoOf(name string, n *inode) info {
	return info{name: path.Base(name), size: int64(len(n.data)), folder: n.entries != nil}
}

func (i info) Name() string           { return i.name }
func (i info) Size() int64            { return i.size }
func (i info) IsDir() bool            { return i.folder }
func (i info) Mode() fs.FileMode      { return 0o700 }
func (i info) ModTime() time.Time     { return time.Time{} }
func (i info) Sys() any               { return nil }
func (i info) DeviceID() vfs.DeviceID { return vfs.DeviceID{} }
