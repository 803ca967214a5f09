package disk

import (
	"errors"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// logCategory is what Pebble calls the writes to its log.
const logCategory vfs.DiskWriteCategory = "pebble-wal"

// prewritingFS keeps zeros ahead of the end of Pebble's log. Syncing space that has been written
// before takes one write to the disk. Syncing new space also waits for the file system's journal, and
// so for whatever else is being written. Pebble reuses its log files for that reason, but only those
// that it has filled since the start.
type prewritingFS struct{ vfs.FS }

func (fs prewritingFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := fs.FS.Create(name, category)
	if err != nil || category != logCategory {
		return file, err
	}
	return &prewrittenFile{File: file}, nil
}

func (fs prewritingFS) ReuseForWrite(oldName, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := fs.FS.ReuseForWrite(oldName, name, category)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &prewrittenFile{File: file, size: info.Size()}, nil
}

// prewrittenFile is written from its start, in order. Its reader stops at zeros.
type prewrittenFile struct {
	vfs.File
	written, size int64
}

var zeros [256 << 10]byte

func (f *prewrittenFile) Write(data []byte) (int, error) {
	// The zeros grow with the file, so that a log which is hardly used stays small.
	const fewest = 16 << 10
	if end := f.written + int64(len(data)); end > f.size {
		ahead := min(max(end, fewest), int64(len(zeros)))
		if _, err := f.WriteAt(zeros[:ahead], end); err != nil {
			return 0, err
		}
		f.size = end + ahead
	}
	n, err := f.File.Write(data)
	f.written += int64(n)
	return n, err
}
