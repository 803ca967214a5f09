package csv

import (
	"bytes"
	"fmt"
	"io"

	"tidemark/internal/format"
	"tidemark/internal/format/text"
)

// maxHeaderFields is the limit on the names in a header line.
const maxHeaderFields = 1 << 16

// reader cuts a stream into chunks of whole rows.
type reader struct {
	*text.Cutter
	scanner scanner
	indexer indexer
	// lines and names are of what precedes the rows.
	lines int
	names []string
}

// newReader returns a reader of text in a valid dialect.
func newReader(source io.Reader, dialect Dialect, chunkBytes int) *reader {
	const advice = "check line_delimiter, and that enclosed fields are closed"
	return &reader{Cutter: text.NewCutter(source, chunkBytes, advice), scanner: newScanner(dialect)}
}

// skipLines drops n lines, whatever quotes they hold.
func (r *reader) skipLines(n int) error {
	lineEnd := []byte(r.scanner.dialect.LineEnd)
	for ; n > 0 && !r.Drained(); n-- {
		_, err := r.Take(func(text []byte) int {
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
		row, err := r.Take(r.firstRowEnd)
		if err != nil {
			return nil, err
		}
		if s.reset(row); s.done() || s.skipEmptyLine() {
			r.lines++
			continue
		}
		names, _, err := FirstRow(s.dialect, row)
		if err == nil {
			r.lines += s.dialect.countLines(row)
		}
		return names, err
	}
	return nil, nil
}

// FirstRow returns the fields of the row that starts some text in a valid dialect, and its length with its line end.
func FirstRow(dialect Dialect, text []byte) (fields []string, length int, err error) {
	s := newScanner(dialect)
	s.reset(text)
	for f := (field{}); f.ending == atSeparator; {
		if s.next(&f); f.err != nil {
			return nil, 0, f.err
		}
		if fields = append(fields, string(s.appendValue(nil, &f))); len(fields) > maxHeaderFields {
			return nil, 0, fmt.Errorf("the header line has more than the limit of %d fields", maxHeaderFields)
		}
	}
	return fields, s.at, nil
}

// Next returns the next chunk, which the caller must release, or io.EOF.
func (r *reader) Next() (format.Chunk, error) { return r.Cut(r.lastRowEnd) }

func (r *reader) firstRowEnd(text []byte) int {
	if r.scanner.reset(text); r.scanner.skipRow() {
		return r.scanner.at
	}
	return 0
}

// lastRowEnd avoids the scanner where it can, since this work is not spread over cores.
func (r *reader) lastRowEnd(text []byte) int {
	s := &r.scanner
	if lineEnd := s.dialect.LineEnd; len(lineEnd) == 1 {
		lines := text[:bytes.LastIndexByte(text, lineEnd[0])+1]
		if !holdsByte(lines, s.dialect.Enclose) {
			return len(lines)
		}
		if r.indexer.index(s.dialect, lines) {
			return r.indexer.lastRowEnd(lines, lineEnd[0])
		}
	}
	end := 0
	for s.reset(text); s.skipRow(); {
		end = s.at
	}
	return end
}
