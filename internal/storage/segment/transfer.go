package segment

import (
	"io"

	"github.com/zeebo/xxh3"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/wire"
)

// Reader returns the bytes of the segment's file, for Receive on another node. The caller holds a reference.
func (s *Segment) Reader() io.Reader { return &fileReader{segment: s, body: xxh3.New()} }

// fileReader ends in an error if the file does not have its digest, so that damage is found where it lies.
type fileReader struct {
	segment *Segment
	offset  int64
	body    *xxh3.Hasher
}

func (r *fileReader) Read(dst []byte) (int, error) {
	s, bodySize := r.segment, r.segment.Size-footerSize
	if r.offset == bodySize {
		if err := s.Open(); err != nil {
			return 0, err
		}
		if intact := r.body.Sum64() == s.digest; !intact && s.Cold() {
			return 0, s.damagedObject("it fails its digest")
		} else if !intact {
			return 0, s.named(wire.Corrupt("the file fails its digest"))
		}
	}
	end := s.Size
	if r.offset < bodySize {
		end = bodySize
	} else if r.offset == s.Size {
		return 0, io.EOF
	}
	dst = dst[:min(int64(len(dst)), end-r.offset)]
	if err := s.readAt(dst, r.offset); err != nil {
		return 0, s.named(err)
	}
	_, _ = r.body.Write(dst) // a hash takes all
	r.offset += int64(len(dst))
	return len(dst), nil
}

// Verify reads the whole file and tests its digest.
func (s *Segment) Verify() error {
	_, err := io.Copy(io.Discard, s.Reader())
	return err
}

// Digest returns a hash of the file that is the same for its copies on other nodes.
func (s *Segment) Digest() (uint64, error) {
	if err := s.Open(); err != nil {
		return 0, err
	}
	return s.digest, nil
}

// Receive reads exactly the bytes of another node's segment, and returns the only reference to a durable copy
// under a number of this directory.
func (d *Directory) Receive(from io.Reader, rows int, size int64) (_ *Segment, err error) {
	s, file, err := d.create()
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.Unref()
		}
	}()
	s.Rows, s.Size = rows, size
	if err := s.copyTo(file, from); err != nil {
		_ = file.Close() // the file is about to be deleted
		return nil, err
	}
	if err := s.syncAndClose(file); err != nil {
		return nil, err
	}
	if err := d.handle.Sync(); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Segment) copyTo(file io.Writer, from io.Reader) error {
	body, raw := xxh3.New(), make([]byte, footerSize)
	buffer := make([]byte, min(writeBytes, max(s.Size, 1)))
	// The hash comes first, since a file may change the bytes that it is given.
	if _, err := io.CopyBuffer(io.MultiWriter(body, file), io.LimitReader(from, s.Size-footerSize), buffer); err != nil {
		return err
	}
	if _, err := io.ReadFull(from, raw); err != nil {
		return err
	}
	foot, err := parseFooter(raw)
	if err != nil {
		return err
	}
	if foot.Digest != body.Sum64() {
		return wire.Corrupt("the copy of a segment fails its digest")
	}
	foot.ID, s.digest = s.ID, foot.Digest
	_, err = file.Write(foot.appendTo(nil))
	return err
}

// CheckCopy reads the bytes of a segment from elsewhere, and tests that they are whole and have a digest.
func CheckCopy(from io.Reader, size int64, digest uint64) error {
	s := Segment{Size: size}
	if err := s.copyTo(io.Discard, from); err != nil || s.digest == digest {
		return err
	}
	return wire.Corrupt("it is another segment")
}

// Relabel changes the IDs by which an open segment, that nobody else has yet, knows its columns. The file keeps its own.
func (s *Segment) Relabel(to func(catalog.ColumnID) catalog.ColumnID) {
	for i, id := range s.columnIDs {
		s.columnIDs[i] = to(id)
	}
}

// Damaged reports whether a read has found the file changed, cut short or missing.
func (s *Segment) Damaged() bool { return s.damaged.Load() }

// Damages counts the segments that have been found damaged since the start.
func (d *Directory) Damages() int64 { return d.damages.Load() }
