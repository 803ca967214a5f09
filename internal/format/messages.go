package format

import (
	"context"
	"strings"
)

// Messages is a chunk of separate small inputs, which the decoders of the text formats accept beside
// their own. No row runs from one message into the next, and a malformed message is a Reject whatever
// the layout. Each message counts as one line, whatever it holds; an empty one has no rows.
type Messages [][]byte

// Size implements Chunk.
func (m Messages) Size() int {
	size := 0
	for _, message := range m {
		size += len(message)
	}
	return size
}

// Release implements Chunk.
func (Messages) Release() {}

// OpenMessages returns a reader of the chunks that next returns before io.EOF, in a text format.
func OpenMessages(ctx context.Context, format Format, next func() (Messages, error)) (Reader, error) {
	reader, err := format.Open(ctx, &Input{Stream: strings.NewReader("")})
	if err != nil {
		return nil, err
	}
	return messageReader{reader, next}, nil
}

type messageReader struct {
	Reader
	next func() (Messages, error)
}

func (r messageReader) Shape() Shape {
	shape := r.Reader.Shape()
	shape.Unit = "message"
	return shape
}

func (r messageReader) Next() (Chunk, error) { return r.next() }

func (messageReader) Drained() bool { return false }
