package segment

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"sync"

	"tidemark/internal/storage/page"
	"tidemark/internal/storage/wire"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

const (
	formatVersion = 1
	magic         = "TMSG"
)

// footer ends every file. Whatever else a later version changes, it keeps the last three fields.
type footer struct {
	ID            uint64
	IndexSize     uint32
	IndexChecksum uint32
	Version       uint32
	Checksum      uint32 // of the fields above
	Magic         [4]byte
}

const (
	footerSize   = 28
	footerSummed = 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// appendTail adds the index region and the footer to w.
func (s *Segment) appendTail(w *wire.Writer) {
	start := len(*w)
	s.appendIndex(w)
	index := (*w)[start:]
	tail := binary.LittleEndian.AppendUint64(nil, s.ID)
	for _, field := range []uint32{uint32(len(index)), checksum(index), formatVersion} {
		tail = binary.LittleEndian.AppendUint32(tail, field)
	}
	tail = binary.LittleEndian.AppendUint32(tail, checksum(tail))
	*w = append(append(*w, tail...), magic...)
}

// Open reads the segment's indexes, unless it has already.
func (s *Segment) Open() error {
	if s.Resident() || s.opened.Load() {
		return nil
	}
	s.opening.Lock()
	defer s.opening.Unlock()
	if s.opened.Load() {
		return nil
	}
	if err := s.readTail(); err != nil {
		return s.named(err)
	}
	s.opened.Store(true)
	return nil
}

func (s *Segment) readTail() error {
	raw := make([]byte, footerSize)
	if err := s.readAt(raw, s.Size-footerSize); err != nil {
		return err
	}
	var foot footer
	if _, err := binary.Decode(raw, binary.LittleEndian, &foot); err != nil {
		return err
	}
	if string(foot.Magic[:]) != magic || foot.Checksum != checksum(raw[:footerSummed]) {
		return wire.Corrupt("the footer fails its checksum")
	}
	if err := wire.CheckVersion(uint64(foot.Version), formatVersion); err != nil {
		return err
	}
	if foot.ID != s.ID || int64(foot.IndexSize) > s.Size-footerSize {
		return wire.Corrupt("the footer is that of another file")
	}
	index := make([]byte, foot.IndexSize)
	if err := s.readAt(index, s.Size-footerSize-int64(foot.IndexSize)); err != nil {
		return err
	}
	if checksum(index) != foot.IndexChecksum {
		return wire.Corrupt("the index fails its checksum")
	}
	r := wire.NewReader(index)
	s.readIndex(r)
	return r.Err()
}

var pageBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (s *Segment) readPage(v *vector.Vector, slot *pageSlot, rows int) error {
	return s.decode(slot.extent, func(r *wire.Reader) {
		if page.ReadInto(r, v); v.Len != rows {
			r.Fail(wrongRows)
		}
	})
}

// decode reads a page's bytes and tests their checksum, for read to take apart.
func (s *Segment) decode(at extent, read func(*wire.Reader)) error {
	buffer := pageBuffers.Get().(*[]byte)
	defer pageBuffers.Put(buffer)
	*buffer = slices.Grow((*buffer)[:0], int(at.size)+kernel.PackedPadding)[:at.size] // so that it unpacks in place
	if err := s.readAt(*buffer, at.offset); err != nil {
		return s.named(err)
	}
	if checksum(*buffer) != at.checksum {
		return s.named(wire.Corrupt("the page at byte %d fails its checksum", at.offset))
	}
	r := wire.NewReader(*buffer)
	if read(r); r.Err() != nil {
		return s.named(r.Err())
	}
	return nil
}

func (s *Segment) readAt(dst []byte, offset int64) error {
	file, kept, err := s.dir.open(s)
	if err != nil {
		return err
	}
	n, err := file.ReadAt(dst, offset)
	if !kept {
		_ = file.Close() // it was only read
	}
	switch {
	case n == len(dst):
		return nil
	case errors.Is(err, io.EOF):
		return wire.Corrupt("the file is shorter than the %d bytes written", s.Size)
	default:
		return err
	}
}

func (s *Segment) named(err error) error {
	return fmt.Errorf("segment %s: %w", s.dir.path(s.ID), err)
}
