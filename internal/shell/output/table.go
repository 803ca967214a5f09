package output

import (
	"bytes"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/rivo/uniseg"

	"tidemark/internal/client"
	"tidemark/internal/display"
)

const (
	// A table holds back this many rows, or this much of their text, to find the widths of its columns.
	pageRows  = 1000
	pageBytes = 4 << 20
	// maxWidth keeps one long value from padding every other. A longer one overruns its column.
	maxWidth = 200
)

// table aligns a page of rows at a time. If a page needs wider columns, it gets a new heading.
type table struct {
	columns []client.Field
	names   [][]byte
	widths  []int
	// headed has the widths of the latest heading.
	headed []int

	// text has the printable cells of the page, which end at ends.
	text  []byte
	ends  []int
	cells [][]byte
}

func newTable(columns []client.Field) *table {
	t := &table{columns: columns, widths: make([]int, len(columns)), cells: make([][]byte, len(columns))}
	for i, name := range namesOf(columns) {
		t.names = append(t.names, display.AppendPrintable(nil, name))
		t.widen(i, t.names[i])
	}
	return t
}

func (t *table) widen(column int, cell []byte) {
	for line := range bytes.SplitSeq(cell, []byte{'\n'}) {
		t.widths[column] = max(t.widths[column], min(widthOf(line), maxWidth))
	}
}

// widthOf returns the columns of a terminal that a printable line takes.
func widthOf(line []byte) int {
	for _, c := range line {
		if c >= utf8.RuneSelf {
			return uniseg.StringWidth(string(line))
		}
	}
	return len(line)
}

func appendCell(dst, value []byte) []byte {
	if value == nil {
		return append(dst, "NULL"...)
	}
	return display.AppendPrintable(dst, value)
}

func (*table) begin(dst []byte) []byte { return dst }

func (t *table) row(dst []byte, values [][]byte) ([]byte, error) {
	for i, value := range values {
		start := len(t.text)
		t.text = appendCell(t.text, value)
		t.ends = append(t.ends, len(t.text))
		t.widen(i, t.text[start:])
	}
	if len(t.ends) >= pageRows*len(values) || len(t.text) >= pageBytes {
		dst = t.appendPage(dst)
	}
	return dst, nil
}

func (t *table) end(dst []byte, _ bool) []byte {
	if t.headed == nil && len(t.ends) == 0 {
		return t.appendPage(dst)
	}
	return t.appendRule(t.appendPage(dst))
}

func (t *table) appendPage(dst []byte) []byte {
	if !slices.Equal(t.headed, t.widths) {
		t.headed = append(t.headed[:0], t.widths...)
		copy(t.cells, t.names)
		dst = t.appendRule(t.appendCells(t.appendRule(dst)))
	}
	start := 0
	for ends := range slices.Chunk(t.ends, max(len(t.cells), 1)) {
		for i, end := range ends {
			t.cells[i], start = t.text[start:end], end
		}
		dst = t.appendCells(dst)
	}
	t.text, t.ends = t.text[:0], t.ends[:0]
	return dst
}

func (t *table) appendRule(dst []byte) []byte {
	for _, width := range t.widths {
		dst = appendRepeated(append(dst, '+'), '-', width+2)
	}
	return append(dst, "+\n"...)
}

// appendCells uses up t.cells. A plus sign after a line of a cell says that the cell goes on below.
func (t *table) appendCells(dst []byte) []byte {
	for more := true; more; dst = append(dst, "|\n"...) {
		more = false
		for i, cell := range t.cells {
			line, mark := cell, byte(' ')
			if t.cells[i] = nil; bytes.IndexByte(cell, '\n') >= 0 {
				line, t.cells[i], more = bytes.Cut(cell, []byte{'\n'})
				mark = '+'
			}
			dst = append(dst, "| "...)
			if padding := t.widths[i] - widthOf(line); t.columns[i].Kind == client.Number {
				dst = append(appendRepeated(dst, ' ', padding), line...)
			} else {
				dst = appendRepeated(append(dst, line...), ' ', padding)
			}
			dst = append(dst, mark)
		}
	}
	return dst
}

func appendRepeated(dst []byte, c byte, count int) []byte {
	for range count {
		dst = append(dst, c)
	}
	return dst
}

// vertical gives each value a line, after its column's name.
type vertical struct {
	labels [][]byte
	// nextLine starts each further line of a value.
	nextLine []byte
	count    int64
	cell     []byte
}

func newVertical(columns []client.Field) *vertical {
	v, width := &vertical{labels: namesOf(columns)}, 0
	for i, name := range v.labels {
		v.labels[i] = bytes.ReplaceAll(display.AppendPrintable(nil, name), []byte{'\n'}, []byte(`\n`))
		width = max(width, min(widthOf(v.labels[i]), maxWidth))
	}
	for i, name := range v.labels {
		v.labels[i] = append(append(appendRepeated(nil, ' ', width-widthOf(name)), name...), ": "...)
	}
	v.nextLine = appendRepeated([]byte{'\n'}, ' ', width+len(": "))
	return v
}

func (*vertical) begin(dst []byte) []byte { return dst }

func (v *vertical) row(dst []byte, values [][]byte) ([]byte, error) {
	v.count++
	dst = fmt.Appendf(dst, "*** row %d ***\n", v.count)
	for i, value := range values {
		v.cell = appendCell(v.cell[:0], value)
		lead := v.labels[i]
		for line := range bytes.SplitSeq(v.cell, []byte{'\n'}) {
			dst, lead = append(append(dst, lead...), line...), v.nextLine
		}
		dst = append(dst, '\n')
	}
	return dst, nil
}

func (*vertical) end(dst []byte, _ bool) []byte { return dst }
