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
func (r *reader) Next() (format.Chunk, error) { return r.Cut(r.lastRowEnd) }

func (r *reader) firstRowEnd(text []byte) int {
	if r.scanner.reset(text); r.scanner.skipRow() {
		return r.scanner.at
	}
	return 0
}

func (r *reader) lastRowEnd(text []byte) int {
	s := &r.scanner
	switch {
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
