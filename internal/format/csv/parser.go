package csv

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"slices"
	"sync"
	"unicode/utf8"

	"tidemark/internal/format"
	"tidemark/internal/format/text"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

var errNotUTF8 = errors.New("the row is not valid UTF-8; convert the file to that encoding")

// In rewritten text, one of these follows each field.
const (
	afterBare   = ','
	afterQuoted = '"'
)

// parser converts chunks to vectors, a batch of rows at a time. It serves one goroutine.
//
// Plain text, whose rows and quotes are all well formed, is indexed where it lies. Any other is rewritten
// by the scanner into the same shape: each field's value, and then one byte.
type parser struct {
	scanner scanner
	indexer
	request *format.Request
	fields  int

	// Field k of text lies between bounds[k] and bounds[k+1], counting through all its rows.
	text   []byte
	bounds []uint32
	// The current batch is rows rows of text, from firstRow.
	firstRow, rows int
	// lines counts the chunk's lines up to the end of the current batch.
	lines int
	// rowLines counts the lines before each row of indexed text. It is empty if each row is one line.
	rowLines []int
	// messages are those of the chunk that the scanner has yet to start on.
	messages format.Messages

	inPlace, inMessages bool
	places              []place // of the rows of rewritten text

	batch     format.Batch
	rewritten []byte
	// unescaped is indexed text, and then the fields of one column that had doubled bytes.
	unescaped []byte
	spans     []text.Span
	columns   []*vector.Vector
	converter text.Converter
}

// place is where a row starts, and how it is written.
type place struct {
	line   int
	source []byte
}

var parsers = sync.Pool{New: func() any { return new(parser) }}

func (r *reader) NewDecoder(request *format.Request) (format.Decoder, error) {
	p, _ := parsers.Get().(*parser)
	p.scanner, p.request, p.fields = newScanner(r.scanner.dialect), request, len(request.Fields)
	p.converter.Syntax, p.converter.Request, p.converter.EmptyMayBeNull = p, request, r.scanner.dialect.EmptyAsNull
	for len(p.columns) < len(request.Columns) {
		p.columns = append(p.columns, new(vector.Vector))
	}
	return p, nil
}

// Close gives up the parser's memory, and that of its vectors, for reuse.
func (p *parser) Close() {
	p.text, p.places, p.messages, p.batch = nil, nil, nil, format.Batch{}
	p.scanner.reset(nil)
	parsers.Put(p)
}

func (p *parser) Reset(chunk format.Chunk) {
	p.firstRow, p.rows, p.lines, p.inPlace = 0, 0, 0, false
	p.messages, p.inMessages = chunk.(format.Messages)
	p.scanner.reset(nil)
	if chunk, ok := chunk.(*text.Chunk); ok {
		text, lineEnd := chunk.Text, p.scanner.dialect.LineEnd
		if len(lineEnd) == 1 && len(text) > 0 && text[len(text)-1] != lineEnd[0] {
			text = append(text, lineEnd[0])
		}
		p.scanner.reset(text)
		p.inPlace = p.index(text)
	} else if p.inPlace = p.indexMessages(); p.inPlace {
		p.messages = nil
	}
}

// indexMessages joins the messages into one text and indexes that, if each is one plain, well-formed row.
func (p *parser) indexMessages() bool {
	lineEnd := p.scanner.dialect.LineEnd
	if len(lineEnd) != 1 {
		return false
	}
	joined := slices.Grow(p.rewritten[:0], p.messages.Size()+len(p.messages)+text.Padding)
	for _, message := range p.messages {
		if len(message) == 0 || message[len(message)-1] == '\r' { // which a line end would hide
			return false
		}
		if joined = append(joined, message...); message[len(message)-1] != lineEnd[0] {
			joined = append(joined, lineEnd[0])
		}
	}
	p.rewritten = joined
	return p.index(joined) && len(p.bounds)-1 == len(p.messages)*p.fields
}

// index finds the fields of plain, well-formed text, and reports whether text is that.
func (p *parser) index(text []byte) bool {
	dialect := p.scanner.dialect
	trims := dialect.TrimQuotes && dialect.Enclose != `"` && holdsByte(text, `"`)
	if len(text) == 0 || trims || !p.indexer.index(dialect, text) || !p.delimiters.Has(len(text)-1) || !kernel.ValidUTF8(text) {
		return false
	}
	lineEnd, count := dialect.LineEnd[0], p.delimiters.Count()
	if count%p.fields != 0 {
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
	p.text, p.rowLines, p.unescaped = text, p.rowLines[:0], p.unescaped[:0]
	if rows := count / p.fields; dialect.countLines(text) != rows && !p.numberLines(rows) {
		return false
	}
	return p.fields > 1 || !p.hasEmptyLine()
}

// numberLines fills rowLines, and reports whether all the line ends that end no row are inside fields.
func (p *parser) numberLines(rows int) bool {
	lineEnd := p.scanner.dialect.LineEnd[0]
	p.rowLines = append(p.rowLines, 0)
	for row := range rows {
		bounds := p.bounds[row*p.fields:][:p.fields+1]
		if slices.ContainsFunc(bounds[1:p.fields], func(at uint32) bool { return p.text[at] == lineEnd }) {
			return false
		}
		p.rowLines = append(p.rowLines, p.rowLines[row]+p.scanner.dialect.countLines(p.text[bounds[0]+1:bounds[p.fields]+1]))
	}
	return true
}

// linesBefore counts those of indexed text that precede a row.
func (p *parser) linesBefore(row int) int {
	if len(p.rowLines) == 0 {
		return row
	}
	return p.rowLines[row]
}

// hasEmptyLine looks at indexed text of one field a row, where an empty line passes for a row.
func (p *parser) hasEmptyLine() bool {
	for k, end := range p.bounds[1:] {
		if length := end - p.bounds[k] - 1; length == 0 || (length == 1 && p.text[end-1] == '\r') {
			return true
		}
	}
	return false
}

func (p *parser) Next() (*format.Batch, error) {
	b := &p.batch
	b.Live, b.Rejects = nil, b.Rejects[:0]
	if p.inPlace {
		p.firstRow += p.rows
		p.rows = min(vector.BatchRows, (len(p.bounds)-1)/p.fields-p.firstRow)
		p.lines = p.linesBefore(p.firstRow + p.rows)
	} else {
		p.rewrite()
	}
	if p.rows == 0 && len(b.Rejects) == 0 {
		return nil, nil
	}
	b.Len, b.Columns = p.rows, p.columns[:len(p.request.Columns)]
	for i, column := range p.request.Columns {
		source, spans := p.text, p.column(column.Field, p.rows)
		if p.inPlace && p.quoted {
			source = p.unquote(spans)
		}
		p.converter.Convert(b.Columns[i], i, source, spans)
	}
	return b, nil
}

func (p *parser) Lines() int { return p.lines }

func (p *parser) Locate(row int) (line int, source []byte) {
	if !p.inPlace {
		return p.places[row].line, p.places[row].source
	}
	row += p.firstRow
	return p.linesBefore(row) + 1, p.text[p.bounds[row*p.fields]+1 : p.bounds[(row+1)*p.fields]]
}

// rewrite scans the next batch.
func (p *parser) rewrite() {
	s := &p.scanner
	p.rows, p.rewritten, p.places = 0, p.rewritten[:0], p.places[:0]
	p.bounds = append(p.bounds[:0], math.MaxUint32)
	for p.rows+len(p.batch.Rejects) < vector.BatchRows && (!s.done() || len(p.messages) > 0) {
		if s.done() {
			s.reset(p.messages[0])
			p.messages, p.lines = p.messages[1:], p.lines+1
			continue
		}
		start := s.at
		if !s.skipEmptyLine() {
			p.rewriteRow()
		}
		if !p.inMessages {
			p.lines += s.dialect.countLines(s.text[start:s.at])
		}
	}
	p.rewritten = slices.Grow(p.rewritten, text.Padding)
	p.text = p.rewritten
}

// rewriteRow adds the row that starts here to the batch, or to its rejects.
func (p *parser) rewriteRow() {
	s := &p.scanner
	source, start := s.at, len(p.rewritten)
	found := 0
	var err error
	for f := (field{}); f.ending == atSeparator; found++ {
		s.next(&f)
		if err = cmp.Or(err, f.err); found >= p.fields {
			continue
		}
		after := byte(afterBare)
		if f.quoted {
			after = afterQuoted
		}
		p.rewritten = append(s.appendValue(p.rewritten, &f), after)
		p.bounds = append(p.bounds, uint32(len(p.rewritten)-1))
	}
	for ; found < p.fields && p.request.PadsShort; found++ {
		p.rewritten = append(p.rewritten, '\\', 'N', afterBare)
		p.bounds = append(p.bounds, uint32(len(p.rewritten)-1))
	}
	at := place{p.lines + 1, bytes.TrimSuffix(s.text[source:s.at], []byte(s.dialect.LineEnd))}
	if p.inMessages {
		at.line = p.lines
	}
	switch {
	case err != nil:
	case !utf8.Valid(p.rewritten[start:]):
		err = errNotUTF8
	case found < p.fields, found > p.fields && !p.request.CutsLong:
		err = s.dialect.fieldCountError(at.source, p.fields, found)
	default:
		p.places = append(p.places, at)
		p.rows++
		return
	}
	p.rewritten, p.bounds = p.rewritten[:start], p.bounds[:1+p.rows*p.fields]
	p.batch.Rejects = append(p.batch.Rejects, format.Reject{Line: at.line, Source: at.source, Column: format.NoColumn, Reason: err})
}

// column returns the places of one field in the first rows of the current batch.
func (p *parser) column(field, rows int) []text.Span {
	p.spans = slices.Grow(p.spans[:0], rows)[:rows]
	spans, bounds, stride := p.spans, p.bounds, p.fields
	k := p.firstRow*stride + field
	for i := range spans {
		spans[i] = text.Span{Start: bounds[k] + 1, End: bounds[k+1]}
		k += stride
	}
	if field == p.fields-1 && p.inPlace && p.scanner.dialect.dropsCR() {
		for i, s := range spans {
			if s.End > s.Start && p.text[s.End-1] == '\r' {
				spans[i].End--
			}
		}
	}
	return spans
}

// unquote takes the enclosing pair off the fields that have one, and returns the text that they are then in.
func (p *parser) unquote(spans []text.Span) []byte {
	source, enclose := p.text, p.scanner.dialect.Enclose[0]
	for i, s := range spans {
		pair := (uint32(source[s.Start]^enclose) - 1) >> 31
		spans[i] = text.Span{Start: s.Start + pair, End: s.End - pair}
	}
	if !p.doubled {
		return source
	}
	p.unescaped = p.unescaped[:min(len(p.unescaped), len(source))]
	for i, s := range spans {
		if value := source[s.Start:s.End]; bytes.IndexByte(value, enclose) >= 0 {
			if len(p.unescaped) == 0 {
				p.unescaped = append(p.unescaped, source...)
			}
			spans[i].Start = uint32(len(p.unescaped))
			p.unescaped = p.scanner.appendValue(p.unescaped, &field{text: value, escaped: true})
			spans[i].End = uint32(len(p.unescaped))
		}
	}
	if len(p.unescaped) <= len(source) {
		return source
	}
	p.unescaped = slices.Grow(p.unescaped, text.Padding)
	return p.unescaped
}

// IsNull reports whether the field is a bare \N, or is empty where that means NULL.
func (p *parser) IsNull(s text.Span, inString bool) bool {
	if s.Start == s.End {
		return !p.scanner.dialect.OnlyMarkedNulls && (!inString || p.scanner.dialect.EmptyAsNull)
	}
	switch {
	case int(s.End) >= len(p.text) || string(p.text[s.Start:s.End]) != `\N`:
		return false
	case p.inPlace:
		return !holdsByte(p.text[s.End:s.End+1], p.scanner.dialect.Enclose)
	default:
		return p.text[s.End] == afterBare
	}
}

// Reject implements text.Syntax.
func (p *parser) Reject(row, column int, value []byte, reason error) {
	if reason == nil {
		reason = p.scanner.dialect.valueError(p.request.Columns[column].Type, value)
	}
	p.batch.Reject(p, row, column, reason)
}
