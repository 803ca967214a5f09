package index

import (
	"bufio"
	"encoding/binary"
	"io"
	"math"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/wire"
	"tidemark/internal/vector"
)

const (
	formatVersion = 1
	magic         = "TMIX"
	// footerSize covers the size of the directory, the version and the magic.
	footerSize = 12
)

// Blocks is how a segment's rows are cut.
type Blocks interface {
	Blocks() int
	BlockRows(block int) int
}

// File is the bytes of an index. It vouches that they are the ones written.
type File interface {
	Size() int64
	// Read returns bytes that lie within the file, perhaps in *scratch. The caller must not change them.
	Read(offset int64, size int, scratch *[]byte) ([]byte, error)
}

// section is the index of the blocks first..end.
type section struct {
	first, end   int
	offset, size int64
	// count is the leaves of a dictionary, or the bits of each filter.
	count int
	// leavesAt and firstsAt are offsets within a dictionary's section.
	leavesAt, firstsAt int64
}

// sectionBuilder gathers blocks in memory.
type sectionBuilder interface {
	// add may decline a block that is not the first of a section.
	add(block int, v *vector.Vector) (added bool)
	// size returns about the memory that the section takes until it is written.
	size() int
	// flush writes the section, fills in what only it knows of it, and starts anew.
	flush(w *output, s *section)
}

// output counts what it writes. Its errors show when it is flushed.
type output struct {
	*bufio.Writer
	written int64
}

func (w *output) put(data []byte) {
	_, _ = w.Write(data)
	w.written += int64(len(data))
}

// Build writes the index of a column, whose pages it reads once and in order. It holds about
// sectionBytes of memory, and what one more page adds.
func Build(to io.Writer, form *Form, blocks Blocks, page func(block int) (*vector.Vector, error), sectionBytes int) error {
	var builder sectionBuilder = &dictionaryBuilder{terms: termReader{form: form}, blocks: blocks}
	if form.Kind != catalog.Inverted {
		builder = &filterBuilder{terms: termReader{form: form}}
	}
	w, first := &output{Writer: bufio.NewWriter(to)}, 0
	var directory wire.Writer
	directory.Uint(form.Key)
	endSection := func(end int) {
		s := section{offset: w.written}
		builder.flush(w, &s)
		for _, field := range []int64{int64(end - first), w.written - s.offset, int64(s.count), s.leavesAt, s.firstsAt} {
			directory.Uint(uint64(field))
		}
		first = end
	}
	for block := range blocks.Blocks() {
		v, err := page(block)
		if err != nil {
			return err
		}
		for !builder.add(block, v) {
			endSection(block)
		}
		if builder.size() >= sectionBytes || block == blocks.Blocks()-1 {
			endSection(block + 1)
		}
	}
	tail := binary.LittleEndian.AppendUint32(directory, uint32(len(directory)))
	w.put(append(binary.LittleEndian.AppendUint32(tail, formatVersion), magic...))
	return w.Flush()
}

// reader reads one index. After its first failure every read gives nothing.
type reader struct {
	file     File
	sections []section
	err      error
	// Each of these holds one kind of read at a time.
	small, leaf, long []byte
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *reader) corrupt(reason string) { r.fail(wire.Corrupt("%s", reason)) }

// read returns the bytes from..to of a section.
func (r *reader) read(s *section, from, to int64, scratch *[]byte) []byte {
	if from < 0 || from > to || to > s.size {
		r.corrupt("an offset lies outside its section")
	}
	if r.err != nil {
		return nil
	}
	data, err := r.file.Read(s.offset+from, int(to-from), scratch)
	if r.fail(err); err != nil {
		return nil
	}
	return data
}

func (r *reader) readDirectory(form *Form, blocks int) {
	whole := &section{size: r.file.Size()}
	end := whole.size - footerSize
	footer := r.read(whole, end, whole.size, &r.small)
	if r.err != nil || string(footer[8:]) != magic {
		r.corrupt("the file does not end as an index does")
		return
	}
	r.fail(wire.CheckVersion(uint64(binary.LittleEndian.Uint32(footer[4:])), formatVersion))
	start := end - int64(binary.LittleEndian.Uint32(footer))
	directory := wire.NewReader(r.read(whole, start, end, &r.long))
	if directory.Uint() != form.Key {
		r.corrupt("the file is that of another index")
	}
	for last := (section{}); last.end < blocks && r.err == nil; r.fail(directory.Err()) {
		s := section{first: last.end, offset: last.offset + last.size}
		s.end, s.size = s.first+directory.Count(blocks-s.first), int64(directory.Count(int(start-s.offset)))
		s.count = directory.Count(math.MaxInt32)
		s.leavesAt, s.firstsAt = int64(directory.Count(int(s.size))), int64(directory.Count(int(s.size)))
		r.sections, last = append(r.sections, s), s
	}
}
