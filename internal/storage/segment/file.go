package segment

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"
	"sync"
	"syscall"

	"github.com/zeebo/xxh3"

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
	Digest        uint64 // of all before the footer
	IndexSize     uint32
	IndexChecksum uint32
	Version       uint32
	Checksum      uint32 // of the fields above
	Magic         [4]byte
}

const (
	footerSize   = 36
	footerSummed = 28
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// appendTail adds the index region and the footer to w. Body has taken all the bytes of the file before those in w.
func (s *Segment) appendTail(w *wire.Writer, body *xxh3.Hasher) {
	start := len(*w)
	s.appendIndex(w)
	index := (*w)[start:]
	_, _ = body.Write(*w) // a hash takes all
	s.digest = body.Sum64()
	*w = footer{ID: s.ID, Digest: s.digest, IndexSize: uint32(len(index)), IndexChecksum: checksum(index)}.appendTo(*w)
}

func (f footer) appendTo(dst []byte) []byte {
	start := len(dst)
	dst = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(dst, f.ID), f.Digest)
	for _, field := range []uint32{f.IndexSize, f.IndexChecksum, formatVersion} {
		dst = binary.LittleEndian.AppendUint32(dst, field)
	}
	return append(binary.LittleEndian.AppendUint32(dst, checksum(dst[start:])), magic...)
}

func parseFooter(raw []byte) (foot footer, err error) {
	if _, err := binary.Decode(raw, binary.LittleEndian, &foot); err != nil {
		return foot, err
	}
	if string(foot.Magic[:]) != magic || foot.Checksum != checksum(raw[:footerSummed]) {
		return foot, wire.Corrupt("the footer fails its checksum")
	}
	return foot, wire.CheckVersion(uint64(foot.Version), formatVersion)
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
	foot, err := parseFooter(raw)
	if err != nil {
		return err
	}
	s.digest = foot.Digest
	if foot.ID != s.ID && !s.Cold() || int64(foot.IndexSize) > s.Size-footerSize {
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
	if err := s.readChecked(*buffer, at); err != nil {
		return s.named(err)
	}
	r := wire.NewReader(*buffer)
	if read(r); r.Err() != nil {
		return s.named(r.Err())
	}
	return nil
}

func (s *Segment) readChecked(dst []byte, at extent) error {
	if err := s.readAt(dst, at.offset); err != nil || checksum(dst) == at.checksum {
		return err
	}
	if s.isFar(at) {
		return s.refetch(dst, at)
	}
	return wire.Corrupt("the page at byte %d fails its checksum", at.offset)
}

func (s *Segment) readAt(dst []byte, offset int64) error {
	if s.Cold() {
		return s.readCold(dst, offset)
	}
	return s.readFile(dst, offset)
}

func (s *Segment) readFile(dst []byte, offset int64) error {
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

// named returns an error that names the file, and notes whether it tells of damage.
func (s *Segment) named(err error) error {
	if (errors.Is(err, wire.ErrCorrupt) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EIO)) && !s.damaged.Swap(true) {
		s.dir.damages.Add(1)
	}
	return fmt.Errorf("segment %s: %w", s.dir.path(s.ID), err)
}
