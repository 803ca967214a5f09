package json

import (
	"bytes"
	"slices"

	"tidemark/internal/format"
	"tidemark/internal/format/text"
)

// row is where one object is written.
type row struct {
	start, end int
	line       int
}

// rowFinder finds the rows of a chunk, of any kind.
type rowFinder struct {
	options *options
	// text is the chunk's, with padding in its capacity. The documents that start at or after at are yet to be read.
	text []byte
	at   int
	// A document ends at the next lineEnd, unless it is one of the messages.
	lineEnd  []byte
	messages format.Messages
	joined   []byte
	lines    int

	// inArrays is set if each document is an array of rows. queued are the rest of the current one's.
	inArrays bool
	queued   []text.Span
	taken    int
	// rooted is set if the root has been followed on the way to the current row.
	rooted bool
	tokens tokens
}

func (f *rowFinder) reset(chunk format.Chunk) {
	f.at, f.lines, f.queued, f.taken, f.messages = 0, 0, f.queued[:0], 0, nil
	f.inArrays, f.rooted = f.options.OuterArray, false
	switch chunk := chunk.(type) {
	case *text.Chunk:
		f.text, f.lineEnd = chunk.Text, append(f.lineEnd[:0], f.options.LineEnd...)
	case elements:
		f.text, f.lineEnd = chunk.Text, append(f.lineEnd[:0], elementEnd...)
		f.inArrays, f.rooted = false, chunk.rooted
	case format.Messages:
		f.joined = slices.Grow(f.joined[:0], chunk.Size()+text.Padding)
		for _, message := range chunk {
			f.joined = append(f.joined, message...)
		}
		f.text, f.messages = f.joined, chunk
	}
}

// next returns the next row, if there is one. With an error, that is a whole document that has no rows to give.
func (f *rowFinder) next() (r row, found bool, err error) {
	for f.taken == len(f.queued) {
		if r, found = f.nextDocument(); !found || (r.start < r.end && !f.inArrays) {
			return r, found, nil
		}
		if r.start == r.end {
			continue
		}
		if err := f.queue(r); err != nil {
			f.queued = f.queued[:0]
			return r, true, explain(err)
		}
	}
	span := f.queued[f.taken]
	f.taken++
	return row{start: int(span.Start), end: int(span.End), line: f.lines}, true, nil
}

// nextDocument returns a line or a message, less the white space around it.
func (f *rowFinder) nextDocument() (r row, found bool) {
	r.start = f.at
	switch {
	case f.lines < len(f.messages):
		r.end = r.start + len(f.messages[f.lines])
		if f.at = r.end; hasPrefix(f.text[r.start:r.end], text.ByteOrderMark) {
			r.start += len(text.ByteOrderMark)
		}
	case f.at == len(f.text):
		return r, false
	default:
		r.end, f.at = len(f.text), len(f.text)
		if length := bytes.Index(f.text[r.start:], f.lineEnd); length >= 0 {
			r.end, f.at = r.start+length, r.start+length+len(f.lineEnd)
		}
	}
	for r.start < r.end && isSpace(f.text[r.start]) {
		r.start++
	}
	for r.start < r.end && isSpace(f.text[r.end-1]) {
		r.end--
	}
	f.lines++
	r.line = f.lines
	return r, true
}

func isSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\t' || c == '\r' || c == '\n') }

// queue lists the rows of a document that is an array.
func (f *rowFinder) queue(document row) (err error) {
	f.queued, f.taken = f.queued[:0], 0
	in := &f.tokens.Decoder
	f.tokens.start(f.text[document.start:document.end], loosely)
	if f.rooted, err = enterArray(in, f.options.root); err != nil {
		return err
	}
	for in.PeekKind() != ']' {
		value, err := in.ReadValue()
		if err != nil {
			return err
		}
		end := document.start + int(in.InputOffset())
		f.queued = append(f.queued, text.Span{Start: uint32(end - len(value)), End: uint32(end)})
	}
	return leave(in)
}
