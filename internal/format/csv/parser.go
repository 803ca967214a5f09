package csv

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"sync"
	"unicode/utf8"

	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

var errNotUTF8 = errors.New("the row is not valid UTF-8; convert the file to that encoding")

// In rewritten text, one of these follows each field.
const (
	afterBare   = ','
	afterQuoted = '"'
)

// Parser converts chunks to vectors, a batch of rows at a time. It serves one goroutine.
//
// Plain text, whose rows are all well formed, is indexed where it lies. Any other is rewritten
// by the scanner into the same shape: each field's value, and then one byte.
type Parser struct {
	scanner scanner
	fields  int
	options types.ParseOptions

	// Field k of text lies between bounds[k] and bounds[k+1], counting through all its rows.
	text   []byte
	bounds []uint32
	// The current batch is rows rows of text, from firstRow.
	firstRow, rows int
	// lines counts the chunk's lines up to the end of the current batch.
	lines int

	inPlace  bool
	rowLines []int // of rewritten text: the line on which each row starts
	failure  error // of the row after the current batch

	rewritten  []byte
	delimiters vector.Mask
	spans      []span
	columns    []*vector.Vector
	dictionary dictionary
}

var parsers = sync.Pool{New: func() any { return new(Parser) }}

// NewParser returns a parser of rows with the given number of fields. The caller must close it.
func NewParser(dialect Dialect, fields int, options types.ParseOptions) *Parser {
	p, _ := parsers.Get().(*Parser)
	p.scanner, p.fields, p.options = newScanner(dialect), fields, options
	return p
}

// Close gives up the parser's memory, and that of its vectors, for reuse.
func (p *Parser) Close() {
	p.text = nil
	p.scanner.reset(nil)
	parsers.Put(p)
}

// Reset starts on a chunk, which must not be released while its rows are read.
func (p *Parser) Reset(chunk *Chunk) {
	text, lineEnd := chunk.text, p.scanner.dialect.LineEnd
	if len(lineEnd) == 1 && len(text) > 0 && text[len(text)-1] != lineEnd[0] {
		text = append(text, lineEnd[0])
	}
	p.firstRow, p.rows, p.lines, p.failure = 0, 0, 0, nil
	p.scanner.reset(text)
	p.inPlace = p.index(text)
}

// index finds the fields of plain, well-formed text, and reports whether text is that.
func (p *Parser) index(text []byte) bool {
	dialect := p.scanner.dialect
	if !dialect.isPlain(text) || (dialect.TrimQuotes && holdsByte(text, `"`)) || !utf8.Valid(text) {
		return false
	}
	lineEnd := dialect.LineEnd[0]
	p.delimiters = vector.Resize(p.delimiters, vector.MaskWords(len(text)))
	kernel.MatchBytes(p.delimiters, text, dialect.Separator[0], lineEnd)
	count := dialect.countLines(text) * p.fields
	if p.delimiters.Count() != count {
		return false
	}
	p.bounds = slices.Grow(p.bounds[:0], count+1)[:count+1]
	p.bounds[0] = math.MaxUint32 // just before position 0
	kernel.SetBits(p.bounds[1:], p.delimiters)
	for k := p.fields; k <= count; k += p.fields {
		if text[p.bounds[k]] != lineEnd {
			return false
		}
	}
	p.text = text
	return p.fields > 1 || !p.hasEmptyLine()
}

// hasEmptyLine looks at indexed text of one field a row, where an empty line passes for a row.
func (p *Parser) hasEmptyLine() bool {
	for k, end := range p.bounds[1:] {
		if length := end - p.bounds[k] - 1; length == 0 || (length == 1 && p.text[end-1] == '\r') {
			return true
		}
	}
	return false
}

// Next moves to the chunk's next batch and returns its number of rows, which is 0 at the end. A
// malformed row ends a batch, and is the error of the call after; Lines then counts those before it.
func (p *Parser) Next() (int, error) {
	if p.inPlace {
		p.firstRow += p.rows
		p.rows = min(vector.BatchRows, (len(p.bounds)-1)/p.fields-p.firstRow)
		p.lines += p.rows
		return p.rows, nil
	}
	if p.rows = 0; p.failure == nil {
		p.rewrite()
	}
	if p.rows > 0 {
		return p.rows, nil
	}
	return 0, p.failure
}

// Lines returns the number of the chunk's lines that Next has passed.
func (p *Parser) Lines() int { return p.lines }

// LinesBefore returns the number of the chunk's lines before a row of the current batch.
func (p *Parser) LinesBefore(row int) int {
	if p.inPlace {
		return p.firstRow + row
	}
	return p.rowLines[row]
}

// rewrite scans the next batch.
func (p *Parser) rewrite() {
	p.rewritten, p.rowLines = p.rewritten[:0], p.rowLines[:0]
	p.bounds = append(p.bounds[:0], math.MaxUint32)
	for p.rows < vector.BatchRows && !p.scanner.done() && p.failure == nil {
		if p.scanner.skipEmptyLine() {
			p.lines++
		} else {
			p.failure = p.rewriteRow()
		}
	}
	p.rewritten = slices.Grow(p.rewritten, padding)
	p.text = p.rewritten
}

func (p *Parser) rewriteRow() error {
	s := &p.scanner
	source, start := s.at, len(p.rewritten)
	found := 0
	for f := (field{}); f.ending == atSeparator; found++ {
		if s.next(&f); f.err != nil {
			return f.err
		}
		if found >= p.fields {
			continue
		}
		after := byte(afterBare)
		if f.quoted {
			after = afterQuoted
		}
		p.rewritten = append(s.appendValue(p.rewritten, &f), after)
		p.bounds = append(p.bounds, uint32(len(p.rewritten)-1))
	}
	row := s.text[source:s.at]
	if !utf8.Valid(p.rewritten[start:]) {
		return errNotUTF8
	}
	if found != p.fields {
		return s.dialect.fieldCountError(bytes.TrimSuffix(row, []byte(s.dialect.LineEnd)), p.fields, found)
	}
	p.rowLines = append(p.rowLines, p.lines)
	p.rows++
	p.lines += s.dialect.countLines(row)
	return nil
}

// span is the place of a field in the parser's text.
type span struct{ start, end uint32 }

// column returns the places of one field in the first rows of the current batch.
func (p *Parser) column(field, rows int) []span {
	p.spans = slices.Grow(p.spans[:0], rows)[:rows]
	spans, bounds, stride := p.spans, p.bounds, p.fields
	k := p.firstRow*stride + field
	for i := range spans {
		spans[i] = span{bounds[k] + 1, bounds[k+1]}
		k += stride
	}
	if field == p.fields-1 && p.inPlace && p.scanner.dialect.dropsCR() {
		for i, s := range spans {
			if s.end > s.start && p.text[s.end-1] == '\r' {
				spans[i].end--
			}
		}
	}
	return spans
}

// isNull reports whether the field is a bare \N.
func (p *Parser) isNull(s span) bool {
	return string(p.text[s.start:s.end]) == `\N` && (p.inPlace || p.text[s.end] == afterBare)
}
