package json

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"tidemark/internal/format"
	"tidemark/internal/format/text"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// maxBatchCells makes the batches of a wide table shorter, since a short row may stand for many values.
const maxBatchCells = 1 << 19

// maxBatchRows leaves room for the second row of a change event.
const maxBatchRows = vector.BatchRows - 1

var (
	errNoKey  = errors.New("no key of the row has the name of a column; check json_root, or give jsonpaths")
	errNoPath = errors.New("none of the jsonpaths finds a value in the row")
)

// decoder converts chunks to vectors, a batch of rows at a time. It serves one goroutine.
type decoder struct {
	request   *format.Request
	finder    rowFinder
	extractor extractor
	// top has what is wanted of a document, and root is the node in it of a row.
	top, root *node
	// A row has width cells, and cellOf says which is each field's.
	width  int
	cellOf []int
	// unwrapper is nil unless the rows are change events.
	unwrapper *unwrapper

	rows  []row
	cells []text.Span
	// joined is the chunk's text and then the extractor's extra, if the batch has any.
	joined []byte

	batch     format.Batch
	columns   []*vector.Vector
	absences  []vector.Mask
	spans     []text.Span
	converter text.Converter
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

func (r *reader) NewDecoder(request *format.Request) (format.Decoder, error) {
	if r.paths != nil && len(r.paths) != len(request.Fields) {
		return nil, fmt.Errorf(`jsonpaths has %d paths for %d fields; the header "columns" names the field of each path`,
			len(r.paths), len(request.Fields))
	}
	d, _ := decoders.Get().(*decoder)
	d.request, d.finder.options, d.converter.Syntax, d.converter.Request = request, &r.options, d, request
	d.extractor.forget()
	d.top, d.width, d.cellOf = newNode(), 0, d.cellOf[:0]
	d.root = d.top.reach(r.root)
	if d.unwrapper = nil; r.Envelopes != nil {
		d.unwrapper = newUnwrapper(&d.extractor, request, r.Envelopes, d.root)
	}
	for field, name := range request.Fields {
		switch {
		case r.Envelopes != nil:
			d.want(newNode())
		case r.paths != nil:
			d.want(d.root.reach(r.paths[field]))
		default:
			d.want(d.root.reachInAnyCase(name))
		}
	}
	for len(d.columns) < len(request.Columns) {
		d.columns, d.absences = append(d.columns, new(vector.Vector)), append(d.absences, nil)
	}
	return d, nil
}

// want makes a node the next field's.
func (d *decoder) want(n *node) {
	if n.cell == noCell {
		n.cell = d.width
		d.width++
	}
	d.cellOf = append(d.cellOf, n.cell)
}

// Close gives up the decoder's memory, and that of its vectors, for reuse.
func (d *decoder) Close() {
	d.Reset(format.Messages{})
	d.batch = format.Batch{}
	d.finder.tokens.start(nil, nil)
	d.extractor.tokens.start(nil, nil)
	decoders.Put(d)
}

func (d *decoder) Reset(chunk format.Chunk) {
	d.finder.reset(chunk)
	d.extractor.reset(d.finder.text)
	d.joined = d.joined[:0]
}

func (d *decoder) Lines() int { return d.finder.lines }

func (d *decoder) Locate(row int) (line int, source []byte) {
	r := d.rows[row]
	return r.line, d.finder.text[r.start:r.end]
}

func (d *decoder) Next() (*format.Batch, error) {
	b, e := &d.batch, &d.extractor
	b.Live, b.Rejects, b.Absent = nil, b.Rejects[:0], b.Absent[:0]
	d.rows, d.cells, e.extra, e.sawBoolean = d.rows[:0], d.cells[:0], e.extra[:0], false
	for len(d.rows)+len(b.Rejects) < maxBatchRows && len(d.cells) < maxBatchCells {
		r, found, err := d.finder.next()
		if !found {
			break
		}
		if err == nil {
			err = d.add(r)
		}
		if err != nil {
			b.Rejects = append(b.Rejects, format.Reject{Line: r.line, Source: e.text[r.start:r.end], Column: format.NoColumn, Reason: err})
		}
	}
	if len(d.rows) == 0 && len(b.Rejects) == 0 {
		return nil, nil
	}
	d.convert()
	return b, nil
}

// add extracts a row into the batch.
func (d *decoder) add(r row) error {
	top := d.top
	if d.finder.rooted {
		top = d.root
	}
	if d.unwrapper != nil {
		return d.addEvent(top, r)
	}
	all := slices.Grow(d.cells, d.width)[:len(d.cells)+d.width]
	cells := all[len(d.cells):]
	switch err := d.extractor.extract(top, r.start, r.end, cells); {
	case err != nil:
		return err
	case slices.ContainsFunc(cells, func(cell text.Span) bool { return cell != absent }):
		d.rows, d.cells = append(d.rows, r), all
		return nil
	case d.finder.options.paths != nil:
		return errNoPath
	default:
		return errNoKey
	}
}

func (d *decoder) addEvent(top *node, r row) error {
	cells, err := d.unwrapper.appendRows(d.cells, top, r)
	if err != nil {
		return err
	}
	for d.cells = cells; len(d.rows)*d.width < len(cells); {
		d.rows = append(d.rows, r)
	}
	return nil
}

func (d *decoder) convert() {
	b, e := &d.batch, &d.extractor
	var digits text.Span
	if e.sawBoolean {
		digits = e.addExtra("01")
	}
	source := e.text
	if len(e.extra) > 0 {
		if len(d.joined) == 0 {
			d.joined = append(d.joined, e.text...)
		}
		d.joined = slices.Grow(append(d.joined[:len(e.text)], e.extra...), text.Padding)
		source = d.joined
	}
	b.Len, b.Columns = len(d.rows), d.columns[:len(d.request.Columns)]
	for i, column := range d.request.Columns {
		b.Absent = append(b.Absent, d.gather(i, d.cellOf[column.Field]))
		if e.sawBoolean && column.Type.Kind.IsNumeric() {
			d.numberBooleans(digits.Start)
		}
		d.converter.Convert(b.Columns[i], i, source, d.spans)
	}
}

// gather lists one cell of every row in spans, and returns the rows that lack it, or nil.
func (d *decoder) gather(column, cell int) vector.Mask {
	d.spans = vector.Resize(d.spans, len(d.rows))
	spans, cells, width := d.spans, d.cells, d.width
	least := uint32(math.MaxUint32)
	for row := range spans {
		spans[row] = cells[cell]
		least = min(least, cells[cell].End)
		cell += width
	}
	if d.converter.EmptyMayBeNull = least <= null.End; least != absent.End {
		return nil
	}
	lacking := d.absences[column].Cleared(len(spans))
	for row, span := range spans {
		if span == absent {
			lacking.Set(row)
		}
	}
	d.absences[column] = lacking
	return lacking
}

// numberBooleans points each false among the spans at a 0, and each true at the 1 after it.
func (d *decoder) numberBooleans(zero uint32) {
	for row, span := range d.spans {
		value := d.extractor.bytesOf(span)
		if (string(value) != "true" && string(value) != "false") || d.extractor.isString(span) {
			continue
		}
		if d.spans[row] = (text.Span{Start: zero, End: zero + 1}); value[0] == 't' {
			d.spans[row] = text.Span{Start: zero + 1, End: zero + 2}
		}
	}
}

// IsNull implements text.Syntax.
func (d *decoder) IsNull(s text.Span, _ bool) bool { return s.End <= null.End }

// Reject implements text.Syntax.
func (d *decoder) Reject(row, column int, value []byte, reason error) {
	if reason == nil {
		reason = types.InvalidText(d.request.Columns[column].Type, value)
	}
	d.batch.Reject(d, row, column, reason)
}
