package parquet

import (
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	meta "github.com/parquet-go/parquet-go/format"

	"tidemark/internal/format/columnar"
	"tidemark/internal/memory"
	"tidemark/internal/types"
)

// statistics leaves out the older pair of ends, which writers ordered in different ways.
type statistics struct {
	Nulls    thrift.Null[int64] `thrift:"3,optional"`
	Greatest []byte             `thrift:"5"`
	Least    []byte             `thrift:"6"`
}

// OpenFile implements columnar.FileFormat.
func (Format) OpenFile(data *io.SectionReader, account *memory.Account) (columnar.File, error) {
	f, columns, err := open(data, account)
	if err != nil {
		return nil, err
	}
	return columnar.NewFile(f, columns), nil
}

func (f *file) Groups() int { return len(f.RowGroups) }

func (f *file) Rows(group int) int64 { return f.RowGroups[group].Rows }

func (f *file) Group(number int, columns []int) (*columnar.Group[[]columnChunk], error) {
	stored := &f.RowGroups[number]
	group := &columnar.Group[[]columnChunk]{Layout: stored.Columns, Place: fmt.Sprintf("row group %d", number+1), Rows: stored.Rows}
	for _, column := range columns {
		group.Bytes += f.columns[column].bytesIn(stored)
	}
	return group, nil
}

func (f *file) Over(data *io.SectionReader, account *memory.Account) columnar.Indexed[[]columnChunk] {
	other := *f
	other.data, other.account = data, account
	return &other
}

func (f *file) Extents(list []columnar.Extent, group *columnar.Group[[]columnChunk], column int) []columnar.Extent {
	var add func(n *node)
	add = func(n *node) {
		if n.leaf != nil {
			list = append(list, f.extentOf(&group.Layout[n.leaf.chunk].Pages))
		}
		for i := range n.parts {
			add(&n.parts[i])
		}
	}
	add(&f.columns[column])
	return list
}

func (f *file) extentOf(p *pages) columnar.Extent {
	start := p.DataOffset
	if at := p.DictionaryOffset; at > 0 && (at < start || start == 0) {
		start = at
	}
	return columnar.Extent{Start: start, End: min(start+p.StoredSize+uncountedBytes, f.data.Size())}
}

// Statistics gives no ends for floats, of which they leave out NaN, nor for types whose order is not that of their bytes.
func (f *file) Statistics(group, column int, values *columnar.Values) (nulls int64) {
	l := f.columns[column].leaf
	if l == nil || l.Unreadable != nil {
		return -1
	}
	stated := &f.RowGroups[group].Columns[l.chunk].Pages.Statistics
	for _, end := range [...][]byte{stated.Least, stated.Greatest} {
		switch {
		case end == nil || l.uuid:
		case l.Type.Kind.IsString():
			values.Text = append(values.Text, end...)
			values.Offsets = append(values.Offsets, uint32(len(values.Text)))
		case (l.physical == meta.Int32 || l.physical == meta.Int64) && len(end) == l.width:
			values.AppendIntegers(end, l.width, !l.unsigned)
		case l.Type.Kind == types.Decimal && l.physical == meta.FixedLenByteArray && len(end) == l.width:
			values.Wides = append(values.Wides, bigEndian(end))
		}
	}
	if l.deepest.definition == 0 {
		return 0
	} else if !stated.Nulls.Valid {
		return -1
	}
	return stated.Nulls.V
}

// Skip implements columnar.Skipper. It reads only the headers of the pages that it passes, and any dictionary.
func (c *cursor) Skip(rows int64) (skipped int64, err error) {
	for skipped < rows && int64(c.pageRows) <= rows-skipped {
		skipped += int64(c.pageRows)
		if c.pageRows = 0; skipped == rows {
			break
		}
		if err := c.nextPage(rows - skipped); err != nil {
			return 0, fmt.Errorf("the page at byte %d: %w", c.page, err)
		}
	}
	return skipped, nil
}
