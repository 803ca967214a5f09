package json

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"tidemark/internal/format"
	"tidemark/internal/format/text"
)

var (
	errNotArray = errors.New("strip_outer_array is set, but the JSON is not an array")
	errNoRoot   = errors.New("json_root leads to no array")
)

// enterArray reads up to the first row of a document that holds an array of them. It reports
// whether the root led there, and so is not to be sought in each row.
func enterArray(in *jsontext.Decoder, root path) (rooted bool, err error) {
	if rooted = len(root) > 0 && (in.PeekKind() != '[' || root[0].index != noIndex); !rooted {
		return false, expect(in, '[', errNotArray)
	}
	for _, s := range root {
		if err := enter(in, s); err != nil {
			return true, err
		}
	}
	return true, expect(in, '[', errNoRoot)
}

func expect(in *jsontext.Decoder, kind jsontext.Kind, otherwise error) error {
	token, err := in.ReadToken()
	if err == nil && token.Kind() != kind {
		return otherwise
	}
	return err
}

// enter reads up to the value that a step picks from the next one.
func enter(in *jsontext.Decoder, s step) error {
	opening := jsontext.Kind('[')
	if s.index == noIndex {
		opening = '{'
	}
	err := expect(in, opening, errNoRoot)
	for index := 0; err == nil; index++ {
		if isClosing(in.PeekKind()) {
			return errNoRoot
		}
		var key []byte
		if opening == '{' {
			key, err = readKey(in, nil)
		}
		if err != nil || index == s.index || (opening == '{' && string(key) == s.key) {
			break
		}
		_, err = in.ReadValue()
	}
	return err
}

// leave reads the rest of a document, after the last of its rows.
func leave(in *jsontext.Decoder) (err error) {
	for in.StackDepth() > 0 && err == nil {
		if isClosing(in.PeekKind()) {
			_, err = in.ReadToken()
		} else {
			_, err = in.ReadValue()
		}
	}
	if err != nil {
		return err
	}
	return finish(in)
}

// elementEnd follows each row in a chunk of elements. JSON has no place for that byte.
const elementEnd = "\x00"

// elements is a chunk of the rows of one large document.
type elements struct {
	*text.Chunk
	rooted bool
}

// elementSource gives the rows of an input that is one document, however long that is.
type elementSource struct {
	options    *options
	chunkBytes int
	input      meter
	tokens     *jsontext.Decoder
	rooted     bool
	// held is a row that did not fit the last chunk. It is in the buffer of tokens.
	held []byte
	// err is what ends the rows, once that is known.
	err error
}

// meter fails a stream that the tokenizer, which must hold a whole row, reads too far into one.
type meter struct {
	*bufio.Reader
	read, limit int64
	err         error
}

func (m *meter) Read(into []byte) (int, error) {
	if m.read >= m.limit {
		return 0, text.ErrRowTooLong
	}
	n, err := m.Reader.Read(into[:min(int64(len(into)), m.limit-m.read)])
	if m.read += int64(n); err != nil && !errors.Is(err, io.EOF) {
		m.err = err
	}
	return n, err
}

func newElementSource(stream io.Reader, o *options, chunkBytes int) *elementSource {
	const bufferBytes = 64 << 10
	return &elementSource{options: o, chunkBytes: chunkBytes, input: meter{Reader: bufio.NewReaderSize(stream, bufferBytes)}}
}

func (s *elementSource) Drained() bool { return errors.Is(s.err, io.EOF) }

func (s *elementSource) Next() (format.Chunk, error) {
	var chunk *text.Chunk
	for s.err == nil {
		if s.held == nil {
			s.held, s.err = s.nextRow()
			continue
		}
		size := len(s.held) + len(elementEnd)
		if chunk == nil {
			chunk = text.NewChunk(max(s.chunkBytes, size))
		} else if len(chunk.Text)+size > chunk.Size() {
			break
		}
		chunk.Text, s.held = append(append(chunk.Text, s.held...), elementEnd...), nil
	}
	switch {
	case chunk != nil:
		return elements{chunk, s.rooted}, nil
	case s.input.err != nil:
		return nil, s.input.err
	case s.Drained():
		return nil, io.EOF
	case errors.Is(s.err, text.ErrRowTooLong):
		return nil, &format.LineError{Line: 1, Err: text.ErrRowTooLong}
	case errors.Is(s.err, errTrailing):
		return nil, fmt.Errorf(`%w; if each line is a document, send the header "read_json_by_line: true"`, s.err)
	}
	return nil, &format.LineError{Line: 1, Err: explain(s.err)}
}

// nextRow returns io.EOF after the last row of a well-formed document.
func (s *elementSource) nextRow() (row []byte, err error) {
	first := s.tokens == nil
	if first {
		if mark, err := s.input.Peek(len(text.ByteOrderMark)); string(mark) == text.ByteOrderMark {
			_, _ = s.input.Discard(len(mark)) // they are in the buffer
		} else if err != nil && !errors.Is(err, io.EOF) {
			s.input.err = err
			return nil, err
		}
		s.tokens = jsontext.NewDecoder(&s.input, loosely...)
	}
	s.input.limit = s.tokens.InputOffset() + text.MaxRowBytes
	if first && s.options.OuterArray {
		if s.rooted, err = enterArray(s.tokens, s.options.root); err != nil {
			return nil, err
		}
	}
	if (s.options.OuterArray && s.tokens.PeekKind() == ']') || (!s.options.OuterArray && !first) {
		return nil, cmp.Or(leave(s.tokens), io.EOF)
	}
	return s.tokens.ReadValue()
}
