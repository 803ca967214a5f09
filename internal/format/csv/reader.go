package csv

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"tidemark/internal/format"
)

const (
	// ChunkBytes is the usual size of a chunk: it and its vectors stay in a core's own cache.
	ChunkBytes = 512 << 10
	// MaxRowBytes is the limit on one row, with its line end.
	MaxRowBytes = 16 << 20
	// maxHeaderFields is the limit on the names in a header line.
	maxHeaderFields = 1 << 16
	// padding follows all text that is parsed, so that words can be loaded at its last field.
	padding = 64

	byteOrderMark = "\xef\xbb\xbf"
)

// ErrRowTooLong is the error for a row of more than MaxRowBytes.
var ErrRowTooLong = fmt.Errorf("the row is longer than the limit of %d MiB; check line_delimiter, and that enclosed fields are closed", MaxRowBytes>>20)

// Chunk is a run of whole rows.
type Chunk struct {
	buffer []byte // with room for padding after its length
	text   []byte // a part of buffer
}

var chunks sync.Pool

func newChunk(size int) *Chunk {
	if size == ChunkBytes {
		if chunk, ok := chunks.Get().(*Chunk); ok {
			return chunk
		}
	}
	return &Chunk{buffer: make([]byte, size, size+padding)}
}

// Size returns the bytes that the chunk occupies.
func (c *Chunk) Size() int { return len(c.buffer) }

// Release gives up the chunk's memory for reuse.
func (c *Chunk) Release() {
	if len(c.buffer) == ChunkBytes {
		chunks.Put(c)
	}
}

// reader cuts a stream into chunks. It reads straight into their memory, and copies only the
// incomplete row at the end of each.
type reader struct {
	source     io.Reader
	scanner    scanner
	chunkBytes int
	// pending holds the bytes that were read and not yet consumed. They start at a row.
	pending *Chunk
	ended   bool
	// lines and names are of what precedes the rows.
	lines int
	names []string
}

// newReader returns a reader of text in a valid dialect.
func newReader(source io.Reader, dialect Dialect) *reader {
	return &reader{source: source, scanner: newScanner(dialect), chunkBytes: ChunkBytes}
}

// Drained reports whether Next has nothing more to return.
func (r *reader) Drained() bool { return r.ended && len(r.pending.text) == 0 }

// skipLines drops n lines, whatever quotes they hold.
func (r *reader) skipLines(n int) error {
	lineEnd := []byte(r.scanner.dialect.LineEnd)
	for ; n > 0 && !r.Drained(); n-- {
		_, err := r.take(func(text []byte) int {
			if at := bytes.Index(text, lineEnd); at >= 0 {
				return at + len(lineEnd)
			}
			return 0
		})
		if err != nil {
			return err
		}
		r.lines++
	}
	return nil
}

// readHeader returns the fields of the next line that is not empty, or none if the stream ends.
func (r *reader) readHeader() ([]string, error) {
	s := &r.scanner
	for !r.Drained() {
		row, err := r.take(r.firstRowEnd)
		if err != nil {
			return nil, err
		}
		if s.reset(row); s.done() || s.skipEmptyLine() {
			r.lines++
			continue
		}
		var names []string
		for f := (field{}); f.ending == atSeparator; {
			if s.next(&f); f.err != nil {
				return nil, f.err
			}
			if names = append(names, string(s.appendValue(nil, &f))); len(names) > maxHeaderFields {
				return nil, fmt.Errorf("the header line has more than the limit of %d fields", maxHeaderFields)
			}
		}
		r.lines += s.dialect.countLines(row)
		return names, nil
	}
	return nil, nil
}

// Next returns the next chunk, which the caller must release, or io.EOF.
func (r *reader) Next() (format.Chunk, error) {
	if r.Drained() {
		return nil, io.EOF
	}
	if err := r.fill(); err != nil {
		return nil, err
	}
	text, err := r.take(r.lastRowEnd)
	if errors.Is(err, ErrRowTooLong) {
		return nil, &format.LineError{Line: 1, Err: err}
	} else if err != nil {
		return nil, err
	}
	chunk := r.pending
	if r.ended {
		r.pending = new(Chunk)
	} else {
		r.movePending(max(r.chunkBytes, 2*len(chunk.text)))
	}
	chunk.text = text
	return chunk, nil
}

// take consumes and returns the text up to where findEnd says, reading more while it says 0. At the
// end of the stream it takes what is left. The text is valid until the next call.
func (r *reader) take(findEnd func(text []byte) int) ([]byte, error) {
	for {
		if r.pending != nil {
			text := r.pending.text
			end := findEnd(text)
			if end == 0 && r.ended {
				end = len(text)
			}
			if end > 0 || r.ended {
				r.pending.text = text[end:]
				return text[:end], nil
			}
			if len(text) >= MaxRowBytes {
				return nil, ErrRowTooLong
			}
			outgrown := r.pending
			r.movePending(max(r.chunkBytes, 2*len(text)))
			outgrown.Release()
		}
		if err := r.fill(); err != nil {
			return nil, err
		}
	}
}

// movePending copies the pending bytes to the start of another chunk.
func (r *reader) movePending(size int) {
	moved := newChunk(min(size, MaxRowBytes))
	moved.text = moved.buffer[:copy(moved.buffer, r.pending.text)]
	r.pending = moved
}

// fill reads until the pending chunk is full or the stream ends.
func (r *reader) fill() error {
	first := r.pending == nil
	if first {
		r.pending = newChunk(max(r.chunkBytes, len(byteOrderMark)))
		r.pending.text = r.pending.buffer[:0]
	}
	text := r.pending.text
	for room := cap(text) - padding; len(text) < room && !r.ended; {
		n, err := r.source.Read(text[len(text):room])
		text = text[:len(text)+n]
		if r.ended = errors.Is(err, io.EOF); err != nil && !r.ended {
			return err
		}
	}
	if first && bytes.HasPrefix(text, []byte(byteOrderMark)) {
		text = text[len(byteOrderMark):]
	}
	r.pending.text = text
	return nil
}

func (r *reader) firstRowEnd(text []byte) int {
	if r.scanner.reset(text); r.scanner.skipRow() {
		return r.scanner.at
	}
	return 0
}

func (r *reader) lastRowEnd(text []byte) int {
	s := &r.scanner
	switch {
	case r.ended:
		return len(text)
	case len(s.dialect.LineEnd) == 1 && !holdsByte(text, s.dialect.Enclose):
		return bytes.LastIndexByte(text, s.dialect.LineEnd[0]) + 1
	case len(s.dialect.LineEnd) == 1 && len(s.dialect.Separator) == 1:
		return r.lastRowEndAmongQuotes(text)
	}
	end := 0
	for s.reset(text); s.skipRow(); {
		end = s.at
	}
	return end
}

// lastRowEndAmongQuotes scans only the enclosed fields, since this work is not spread over cores.
// Both delimiters are single bytes, so between those fields every line end ends a row.
func (r *reader) lastRowEndAmongQuotes(text []byte) int {
	s := &r.scanner
	limit := 0 // the last row ends at the last line end before this
	var f field
	for s.reset(text); !s.done(); {
		quote := len(text)
		if i := bytes.IndexByte(text[s.at:], s.dialect.Enclose[0]); i >= 0 {
			quote = s.at + i
		}
		if holdsByte(text[s.at:quote], s.dialect.LineEnd) {
			limit = quote
		}
		if s.at = quote; quote > 0 && !s.stops[text[quote-1]] {
			_, f.ending = s.bare() // the quote is in the middle of a field
		} else {
			s.next(&f)
		}
		if f.ending == atLineEnd {
			limit = s.at
		}
	}
	return bytes.LastIndexByte(text[:limit], s.dialect.LineEnd[0]) + 1
}
