// Package text is what the readers of text formats share: cutting a stream into chunks of whole
// rows, and converting a column of fields to a vector.
package text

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
	// Padding is the room that follows all text that is parsed, so that words can be loaded at its last field.
	Padding = 64

	// ByteOrderMark is dropped from the start of an input.
	ByteOrderMark = "\xef\xbb\xbf"
)

// ErrRowTooLong is the error for a row of more than MaxRowBytes.
var ErrRowTooLong = fmt.Errorf("the row is longer than the limit of %d MiB", MaxRowBytes>>20)

// Chunk is a run of whole rows.
type Chunk struct {
	// Text has Padding in its capacity.
	Text   []byte
	buffer []byte
}

var chunks sync.Pool

// NewChunk returns an empty chunk with room for size bytes.
func NewChunk(size int) *Chunk {
	if size == ChunkBytes {
		if chunk, ok := chunks.Get().(*Chunk); ok {
			chunk.Text = chunk.buffer[:0]
			return chunk
		}
	}
	buffer := make([]byte, size, size+Padding)
	return &Chunk{Text: buffer[:0], buffer: buffer}
}

// Size returns the bytes that the chunk occupies.
func (c *Chunk) Size() int { return len(c.buffer) }

// Release gives up the chunk's memory for reuse.
func (c *Chunk) Release() {
	if len(c.buffer) == ChunkBytes {
		chunks.Put(c)
	}
}

// Cutter cuts a stream into chunks. It reads straight into their memory, and copies only the
// incomplete row at the end of each.
type Cutter struct {
	source     io.Reader
	chunkBytes int
	// advice follows ErrRowTooLong.
	advice string
	// pending holds the bytes that were read and not yet consumed. They start at a row.
	pending *Chunk
	ended   bool
}

// NewCutter returns a cutter of chunks of a usual size. The advice says what to do about a row that is too long.
func NewCutter(source io.Reader, chunkBytes int, advice string) *Cutter {
	return &Cutter{source: source, chunkBytes: chunkBytes, advice: advice}
}

// Drained reports whether Cut has nothing more to return.
func (c *Cutter) Drained() bool { return c.ended && len(c.pending.Text) == 0 }

// Peek returns the text from which the next chunk will be cut.
func (c *Cutter) Peek() ([]byte, error) {
	if c.Drained() {
		return nil, nil
	}
	err := c.fill()
	return c.pending.Text, err
}

// Cut returns the next chunk, which the caller must release, or io.EOF. lastRowEnd says where the
// last whole row of some text ends, or 0 if it has none.
func (c *Cutter) Cut(lastRowEnd func(text []byte) int) (format.Chunk, error) {
	if c.Drained() {
		return nil, io.EOF
	}
	if err := c.fill(); err != nil {
		return nil, err
	}
	text, err := c.Take(func(text []byte) int {
		if c.ended {
			return len(text)
		}
		return lastRowEnd(text)
	})
	if errors.Is(err, ErrRowTooLong) {
		return nil, &format.LineError{Line: 1, Err: err}
	} else if err != nil {
		return nil, err
	}
	chunk := c.pending
	if c.ended {
		c.pending = new(Chunk)
	} else {
		c.movePending(max(c.chunkBytes, 2*len(chunk.Text)))
	}
	chunk.Text = text
	return chunk, nil
}

// Take consumes and returns the text up to where findEnd says, reading more while it says 0. At the
// end of the stream it takes what is left. The text is valid until the next call.
func (c *Cutter) Take(findEnd func(text []byte) int) ([]byte, error) {
	for {
		if c.pending != nil {
			text := c.pending.Text
			end := findEnd(text)
			if end == 0 && c.ended {
				end = len(text)
			}
			if end > 0 || c.ended {
				c.pending.Text = text[end:]
				return text[:end], nil
			}
			if len(text) >= MaxRowBytes {
				return nil, fmt.Errorf("%w; %s", ErrRowTooLong, c.advice)
			}
			if outgrown := c.pending; len(text) >= cap(text)-Padding {
				c.movePending(max(c.chunkBytes, 2*len(text)))
				outgrown.Release()
			}
		}
		if err := c.fill(); err != nil {
			return nil, err
		}
	}
}

// movePending copies the pending bytes to the start of another chunk.
func (c *Cutter) movePending(size int) {
	moved := NewChunk(min(size, MaxRowBytes))
	moved.Text = append(moved.Text, c.pending.Text...)
	c.pending = moved
}

// fill reads until the pending chunk is full or the stream ends. A long row grows by a small part at a time, since
// what is read past its end is held while the load waits for memory.
func (c *Cutter) fill() error {
	first := c.pending == nil
	if first {
		c.pending = NewChunk(max(c.chunkBytes, len(ByteOrderMark)))
	}
	text := c.pending.Text
	const parts = 4
	room := min(cap(text)-Padding, len(text)+max(c.chunkBytes, len(ByteOrderMark), len(text)/parts))
	for len(text) < room && !c.ended {
		n, err := c.source.Read(text[len(text):room])
		text = text[:len(text)+n]
		if c.ended = errors.Is(err, io.EOF); err != nil && !c.ended {
			return err
		}
	}
	if first && bytes.HasPrefix(text, []byte(ByteOrderMark)) {
		text = text[len(ByteOrderMark):]
	}
	c.pending.Text = text
	return nil
}
