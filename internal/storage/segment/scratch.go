package segment

import (
	"errors"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/storage/wire"
)

// Scratch is a file of records that lasts no longer than one load. One goroutine appends to it, and
// any number read.
type Scratch struct {
	// owner reserves the file's name, so that a start after a crash deletes it as a stray.
	owner *Segment
	file  vfs.File
	size  int64
}

// Extent is a record's place in a Scratch.
type Extent extent

// NewScratch returns an empty file, which the caller must close.
func (d *Directory) NewScratch() (*Scratch, error) {
	owner, file, err := d.create()
	if err != nil {
		return nil, err
	}
	return &Scratch{owner: owner, file: file}, nil
}

// Append adds a record, and may overwrite it.
func (s *Scratch) Append(record []byte) (Extent, error) {
	at := Extent{offset: s.size, size: uint32(len(record)), checksum: checksum(record)}
	if _, err := s.file.Write(record); err != nil {
		return at, s.owner.named(err)
	}
	s.size += int64(len(record))
	return at, nil
}

// Read returns a record.
func (s *Scratch) Read(at Extent) ([]byte, error) {
	record := make([]byte, at.size)
	if n, err := s.file.ReadAt(record, at.offset); n < len(record) || checksum(record) != at.checksum {
		return nil, s.owner.named(errors.Join(err, wire.Corrupt("the rows set aside at byte %d do not read back", at.offset)))
	}
	return record, nil
}

// Close deletes the file.
func (s *Scratch) Close() {
	_ = s.file.Close() // nothing in it is wanted
	s.owner.Unref()
}
