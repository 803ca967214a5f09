package segment

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"
	"sort"
	"sync/atomic"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/remote"
	"tidemark/internal/storage/wire"
)

// A cold segment has the same bytes as the file that it was made of, in another order. First come the far pages, column
// by column, so that a scan of one column reads one range. The rest is the stub: a table of where each piece of the file
// has gone, the indexes, and the pages of some columns. The object holds all of that, and the local file only the stub.

const (
	stubVersion = 1
	// stubPrefix is the size and the checksum of the table of pieces.
	stubPrefix = 8
)

// cold is what only a cold segment has.
type cold struct {
	remote.Object
	// layout is nil until the first read.
	layout atomic.Pointer[coldLayout]
}

type coldLayout struct {
	// pieces covers the file in order.
	pieces []coldPiece
	// nearStart is where the stub has its first piece.
	nearStart int64
}

// coldPiece is some bytes of the file, and their place among all pieces in the new order.
type coldPiece struct {
	extent
	place int64
}

// Object returns where a cold segment lies, and the zero value for any other.
func (s *Segment) Object() remote.Object {
	if s.cold == nil {
		return remote.Object{}
	}
	return s.cold.Object
}

// Cold reports whether the segment's pages are in a bucket.
func (s *Segment) Cold() bool { return s.cold != nil }

// ReadThrough gives the directory its way to the buckets, before it adopts any segment.
func (d *Directory) ReadThrough(buckets *remote.Buckets) { d.buckets = buckets }

// AdoptCold is Adopt for a cold segment.
func (d *Directory) AdoptCold(id uint64, rows int, size int64, object remote.Object) *Segment {
	s := d.Adopt(id, rows, size)
	d.setObject(s, object)
	return s
}

func (d *Directory) setObject(s *Segment, object remote.Object) {
	d.mu.Lock()
	defer d.mu.Unlock()
	s.cold = &cold{Object: object}
}

// Objects lists those that some segment needs, or is being written to.
func (d *Directory) Objects() (objects []remote.Object) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, s := range d.segments {
		if s.cold != nil {
			objects = append(objects, s.cold.Object)
		}
	}
	return objects
}

// createCold returns the only reference to a durable segment like another, whose stub fill writes and describes.
func (d *Directory) createCold(rows int, size int64, object remote.Object, fill func(stub io.Writer, object *remote.Object) error) (*Segment, error) {
	s, file, err := d.create()
	if err != nil {
		return nil, err
	}
	s.Rows, s.Size = rows, size
	d.setObject(s, object)
	if err = fill(file, &object); err != nil {
		_ = file.Close() // the file is about to be deleted
	} else if err = s.syncAndClose(file); err == nil {
		err = d.handle.Sync()
	}
	if err != nil {
		s.Unref()
		return nil, err
	}
	d.setObject(s, object)
	return s, nil
}

// Attach returns the only reference to a segment whose object another node has written.
func (d *Directory) Attach(ctx context.Context, object remote.Object, rows int, size int64) (*Segment, error) {
	return d.createCold(rows, size, object, func(stub io.Writer, _ *remote.Object) error {
		sum := crc32.New(castagnoli)
		if err := d.buckets.CopyStub(ctx, io.MultiWriter(sum, stub), object); err != nil {
			return err
		}
		if sum.Sum32() != object.StubChecksum {
			return remote.Damaged(object, "its stub fails its checksum")
		}
		return nil
	})
}

// Cool writes the segment to a new object in a resource, and returns the only reference to its cold twin. The pages of
// the near columns stay on this node too.
func (s *Segment) Cool(ctx context.Context, resource *catalog.Resource, tablet catalog.ID, near []catalog.ColumnID) (*Segment, error) {
	if err := s.Open(); err != nil {
		return nil, err
	}
	far, rest := s.split(near)
	table := appendPieces(slices.Concat(far, rest))
	return s.dir.createCold(s.Rows, s.Size, remote.NewObject(resource, tablet), func(stub io.Writer, object *remote.Object) error {
		return s.dir.buckets.Write(ctx, *object, func(w io.Writer) (err error) {
			if object.FarSize, err = s.copyPieces(w, far, true); err != nil {
				return err
			}
			sum := crc32.New(castagnoli)
			both := io.MultiWriter(sum, w, stub) // the file comes last, since it may change the bytes that it is given
			if _, err := both.Write(table); err != nil {
				return err
			}
			nearSize, err := s.copyPieces(both, rest, false)
			object.StubSize, object.StubChecksum = int64(len(table))+nearSize, sum.Sum32()
			return err
		})
	})
}

// split returns the far pages by column, and what lies between them.
func (s *Segment) split(near []catalog.ColumnID) (far, rest []extent) {
	for i := range s.columns {
		for block := 0; block < s.Blocks() && !slices.Contains(near, s.columnIDs[i]); block++ {
			far = append(far, s.columns[i].pages[block].extent)
		}
	}
	var end int64
	for _, next := range append(slices.SortedFunc(slices.Values(far), byOffset), extent{offset: s.Size}) {
		if next.offset > end {
			rest = append(rest, extent{offset: end, size: uint32(next.offset - end)})
		}
		end = next.offset + int64(next.size)
	}
	return far, rest
}

func byOffset(a, b extent) int { return cmp.Compare(a.offset, b.offset) }

// copyPieces tests the checksums of pages, since their only other copy is about to go.
func (s *Segment) copyPieces(w io.Writer, pieces []extent, arePages bool) (total int64, err error) {
	var buffer []byte
	for _, at := range pieces {
		buffer = slices.Grow(buffer[:0], int(at.size))[:at.size]
		if arePages {
			err = s.readChecked(buffer, at)
		} else {
			err = s.readAt(buffer, at.offset)
		}
		if err != nil {
			return 0, s.named(err)
		}
		if _, err := w.Write(buffer); err != nil {
			return 0, err
		}
		total += int64(at.size)
	}
	return total, nil
}

// appendPieces returns the start of a stub, given the pieces in their new order.
func appendPieces(pieces []extent) []byte {
	w := make(wire.Writer, stubPrefix)
	w.Uint(stubVersion)
	w.Count(len(pieces))
	for _, at := range pieces {
		w.Int(at.offset)
		w.Uint(uint64(at.size))
	}
	binary.LittleEndian.PutUint32(w, uint32(len(w)-stubPrefix))
	binary.LittleEndian.PutUint32(w[4:], checksum(w[stubPrefix:]))
	return w
}

func (s *Segment) coldLayout() (*coldLayout, error) {
	if layout := s.cold.layout.Load(); layout != nil {
		return layout, nil
	}
	prefix := make([]byte, stubPrefix)
	if err := s.readFile(prefix, 0); err != nil {
		return nil, err
	}
	table := make([]byte, min(int64(binary.LittleEndian.Uint32(prefix)), s.cold.StubSize))
	if err := s.readFile(table, stubPrefix); err != nil {
		return nil, err
	}
	if checksum(table) != binary.LittleEndian.Uint32(prefix[4:]) {
		return nil, wire.Corrupt("the table of pieces fails its checksum")
	}
	r := wire.NewReader(table)
	if err := wire.CheckVersion(r.Uint(), stubVersion); err != nil {
		return nil, err
	}
	layout := &coldLayout{pieces: make([]coldPiece, r.Items()), nearStart: int64(stubPrefix + len(table))}
	var place int64
	for i := range layout.pieces {
		layout.pieces[i] = coldPiece{extent: extent{offset: r.Int(), size: uint32(r.Uint())}, place: place}
		place += int64(layout.pieces[i].size)
	}
	if r.Err() != nil || place != s.Size {
		return nil, wire.Corrupt("the stub is that of another segment")
	}
	slices.SortFunc(layout.pieces, func(a, b coldPiece) int { return byOffset(a.extent, b.extent) })
	s.cold.layout.Store(layout)
	return layout, nil
}

// from returns the pieces from the one that holds a byte of the file on.
func (l *coldLayout) from(offset int64) []coldPiece {
	return l.pieces[sort.Search(len(l.pieces), func(i int) bool { return l.pieces[i].offset+int64(l.pieces[i].size) > offset }):]
}

func (s *Segment) readCold(dst []byte, offset int64) error {
	layout, err := s.coldLayout()
	if err != nil {
		return err
	}
	for pieces := layout.from(offset); len(dst) > 0; pieces = pieces[1:] {
		if len(pieces) == 0 {
			return wire.Corrupt("a page lies outside the file")
		}
		skipped := offset - pieces[0].offset
		n, place := min(int64(len(dst)), int64(pieces[0].size)-skipped), pieces[0].place+skipped
		if place < s.cold.FarSize {
			err = s.dir.buckets.ReadAt(s.cold.Object, dst[:n], place)
		} else {
			err = s.readFile(dst[:n], layout.nearStart+place-s.cold.FarSize)
		}
		if err != nil {
			return err
		}
		dst, offset = dst[n:], offset+n
	}
	return nil
}

// isFar reports whether a page that has been read came from the bucket.
func (s *Segment) isFar(at extent) bool {
	return s.cold != nil && s.cold.layout.Load().from(at.offset)[0].place < s.cold.FarSize
}

// refetch reads a far page again, past the cache, whose copy may be what is damaged.
func (s *Segment) refetch(dst []byte, at extent) error {
	s.dir.buckets.Forget(s.cold.Object)
	if err := s.readCold(dst, at.offset); err != nil || checksum(dst) == at.checksum {
		return err
	}
	return s.damagedObject("a page fails its checksum")
}

// damagedObject does not count the fault against this replica, since all others share the object.
func (s *Segment) damagedObject(reason string) error {
	s.dir.buckets.Forget(s.cold.Object)
	return remote.Damaged(s.cold.Object, reason)
}

var errUnsketched = errors.New("a cold segment is not read for the sake of statistics")
