package segment

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/storage/wire"
	"tidemark/internal/vector"
)

// An annex is a file beside a segment's own that holds something derived from its rows, such as an index.
// No record names it: it is whole once it has its name, may be missing at any time, and goes with its segment.
// It is cut into pages of one size, each of which ends in a checksum.
const (
	annexSuffix   = ".idx"
	unnamedSuffix = ".new"
	annexPageSize = 8 << 10
	annexPageData = annexPageSize - crc32.Size
)

type annex struct {
	key uint64
	// layout is nil until the first read.
	layout atomic.Pointer[annexLayout]
}

type annexLayout struct {
	fileSize int64
	pages    []pageSlot
}

// annexes is those of one segment.
type annexes struct {
	// list is replaced under editing, and never changed.
	list atomic.Pointer[[]*annex]
	// writing keeps two from writing the same annex, and is taken before editing.
	writing, editing sync.Mutex
}

func (a *annexes) all() []*annex {
	if list := a.list.Load(); list != nil {
		return *list
	}
	return nil
}

func (a *annexes) find(key uint64) *annex {
	for _, one := range a.all() {
		if one.key == key {
			return one
		}
	}
	return nil
}

func (a *annexes) add(key uint64) {
	list := append(slices.Clip(a.all()), &annex{key: key})
	a.list.Store(&list)
}

func (s *Segment) annexPath(key uint64) string {
	return fmt.Sprintf("%s.%016x%s", strings.TrimSuffix(s.dir.path(s.ID), fileSuffix), key, annexSuffix)
}

// adoptAnnexLocked gives a file that was found at the start to its segment, if it is a whole annex of one.
// It reports whether the file is instead what remains of an annex.
func (d *Directory) adoptAnnexLocked(name string) (stray bool) {
	stem, whole := strings.CutSuffix(name, annexSuffix)
	if !whole {
		return strings.HasSuffix(name, annexSuffix+unnamedSuffix)
	}
	digits, hexadecimal, _ := strings.Cut(stem, ".")
	id, idErr := strconv.ParseUint(digits, 10, 64)
	key, keyErr := strconv.ParseUint(hexadecimal, 16, 64)
	if idErr != nil || keyErr != nil {
		return false
	}
	if s := d.segments[id]; s != nil {
		s.annexes.add(key)
		return false
	}
	d.lastID = max(d.lastID, id)
	return true
}

// HasAnnex reports whether the segment has the annex with a key.
func (s *Segment) HasAnnex(key uint64) bool { return s.annexes.find(key) != nil }

// Annexes counts the segment's annexes.
func (s *Segment) Annexes() int { return len(s.annexes.all()) }

// pageChecksum also covers whose page it is, so that one in the wrong place fails.
func (s *Segment) pageChecksum(key uint64, page int, data []byte) uint32 {
	place := (s.ID*31+uint64(s.Size))*31 + key + uint64(page)
	return crc32.Update(uint32(place^place>>32), castagnoli, data)
}

// WriteAnnex makes an annex of what fill writes, unless the segment has it. The caller holds a reference.
func (s *Segment) WriteAnnex(key uint64, fill func(io.Writer) error) (err error) {
	s.annexes.writing.Lock()
	defer s.annexes.writing.Unlock()
	if s.HasAnnex(key) {
		return nil
	}
	path := s.annexPath(key)
	file, err := s.dir.fs.Create(path+unnamedSuffix, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = s.dir.fs.Remove(path + unnamedSuffix) // or else the next start does
		}
	}()
	w := annexWriter{segment: s, key: key, file: file}
	if err := w.fillAndClose(fill); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	s.annexes.editing.Lock()
	defer s.annexes.editing.Unlock()
	if err := s.dir.fs.Rename(path+unnamedSuffix, path); err != nil {
		return err
	}
	s.annexes.add(key)
	return nil
}

type annexWriter struct {
	segment *Segment
	key     uint64
	file    vfs.File
	// unwritten ends with the open bytes of a page, which has the given number.
	unwritten  []byte
	page, open int
}

func (w *annexWriter) fillAndClose(fill func(io.Writer) error) (err error) {
	defer func() { err = errors.Join(err, w.file.Close()) }()
	if err := fill(w); err != nil {
		return err
	}
	if w.open > 0 {
		w.endPage()
	}
	if _, err := w.file.Write(w.unwritten); err != nil {
		return err
	}
	return w.file.Sync()
}

func (w *annexWriter) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		n := min(len(rest), annexPageData-w.open)
		w.unwritten, w.open, rest = append(w.unwritten, rest[:n]...), w.open+n, rest[n:]
		if w.open < annexPageData {
			break
		}
		if w.endPage(); len(w.unwritten) >= writeBytes {
			if _, err := w.file.Write(w.unwritten); err != nil {
				return 0, err
			}
			w.unwritten = w.unwritten[:0]
		}
	}
	return len(data), nil
}

func (w *annexWriter) endPage() {
	sum := w.segment.pageChecksum(w.key, w.page, w.unwritten[len(w.unwritten)-w.open:])
	w.unwritten, w.page, w.open = binary.LittleEndian.AppendUint32(w.unwritten, sum), w.page+1, 0
}

// RemoveAnnexes deletes those with unwanted keys. A reader of one then fails.
func (s *Segment) RemoveAnnexes(unwanted func(key uint64) bool) {
	s.annexes.editing.Lock()
	defer s.annexes.editing.Unlock()
	var kept []*annex
	for _, one := range s.annexes.all() {
		if !unwanted(one.key) {
			kept = append(kept, one)
			continue
		}
		if layout := one.layout.Load(); layout != nil {
			s.dir.cache.forget(layout.pages)
		}
		if err := s.dir.fs.Remove(s.annexPath(one.key)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			s.dir.logger.Warn("an unused index stays until the next start", "error", err)
		}
	}
	s.annexes.list.Store(&kept)
}

// AnnexReader reads an annex through the cache, for one goroutine. It opens the file only for a page that is not there.
type AnnexReader struct {
	*annexLayout
	segment *Segment
	key     uint64
	file    vfs.File
}

// OpenAnnex returns a reader that the caller must close, or nil if the segment has no such annex.
func (s *Segment) OpenAnnex(key uint64) (*AnnexReader, error) {
	one := s.annexes.find(key)
	if one == nil {
		return nil, nil
	}
	if one.layout.Load() == nil {
		info, err := s.dir.fs.Stat(s.annexPath(key))
		if err != nil {
			return nil, err
		}
		pages := make([]pageSlot, (info.Size()+annexPageSize-1)/annexPageSize)
		one.layout.CompareAndSwap(nil, &annexLayout{fileSize: info.Size(), pages: pages})
	}
	return &AnnexReader{annexLayout: one.layout.Load(), segment: s, key: key}, nil
}

// Size returns the bytes that were written, without the checksums.
func (r *AnnexReader) Size() int64 { return r.fileSize - crc32.Size*int64(len(r.pages)) }

// Read returns bytes that lie within Size: where they are cached or, if they span pages, in *scratch.
func (r *AnnexReader) Read(offset int64, size int, scratch *[]byte) ([]byte, error) {
	joined := (*scratch)[:0]
	for page, from := int(offset/annexPageData), int(offset%annexPageData); len(joined) < size; page, from = page+1, 0 {
		data, err := r.page(page)
		if err != nil {
			return nil, err
		}
		if data = data[from:]; len(data) >= size && len(joined) == 0 {
			return data[:size], nil
		}
		joined = append(joined, data[:min(len(data), size-len(joined))]...)
	}
	*scratch = joined
	return joined, nil
}

func (r *AnnexReader) page(page int) ([]byte, error) {
	cache, slot := r.segment.dir.cache, &r.pages[page]
	if v := cache.find(slot, Lookup); v != nil {
		return v.Data, nil
	}
	data, err := r.readPage(page)
	if err == nil && cache.admits(Lookup) {
		cache.add(slot, &vector.Vector{Data: data}, Scan)
	}
	return data, err
}

func (r *AnnexReader) readPage(page int) ([]byte, error) {
	s := r.segment
	if r.file == nil {
		file, err := s.dir.fs.Open(s.annexPath(r.key))
		if err != nil {
			return nil, err
		}
		r.file = file
	}
	offset := int64(page) * annexPageSize
	data := make([]byte, min(annexPageSize, r.fileSize-offset))
	n, err := r.file.ReadAt(data, offset)
	if n < len(data) && !errors.Is(err, io.EOF) {
		return nil, err
	}
	end := n - crc32.Size
	if n < len(data) || end < 0 || binary.LittleEndian.Uint32(data[end:]) != s.pageChecksum(r.key, page, data[:end]) {
		return nil, wire.Corrupt("the page at byte %d of %s fails its checksum", offset, s.annexPath(r.key))
	}
	return data[:end], nil
}

// Close closes the file, if it was opened.
func (r *AnnexReader) Close() {
	if r.file != nil {
		_ = r.file.Close() // it was only read
	}
}
