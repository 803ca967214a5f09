package arrow

import (
	"errors"
	"math"
	"slices"

	"tidemark/internal/format/columnar"
	"tidemark/internal/types"
)

// decodeNested completes a field whose children have been decoded, if it is of a nested type.
func (f *field) decodeNested(kind uint8, t *table) {
	columns, as := columnsOf(f.children), types.Array
	switch kind {
	case listType, largeListType:
		f.storage = storage{form: offsetLists, width: 4 << (kind / largeListType)}
	case listViewType, largeListViewType:
		f.storage = storage{form: viewLists, width: 4 << (kind / largeListViewType)}
	case fixedListType:
		if f.storage = (storage{form: fixedLists, length: int64(t.GetInt32Slot(slot(0), 0))}); f.length < 0 {
			columns = nil
		}
	case structType:
		f.storage, as = storage{form: fixedLists, length: 1}, types.Struct
	case mapType: // a list of structs of a key and a value
		f.storage, as, columns = storage{form: offsetLists, width: 4}, types.Map, nil
		if len(f.children) == 1 && f.children[0].kind == structType && !f.children[0].coded {
			columns = columnsOf(f.children[0].children)
		}
	default:
		return
	}
	f.Column = columnar.Nested(as, columns...)
}

func columnsOf(fields []field) []columnar.Column {
	columns := make([]columnar.Column, len(fields))
	for i := range fields {
		columns[i] = fields[i].Column
	}
	return columns
}

var errOutsideList = errors.New("a list lies outside its values")

func (c *cursor) readNested(rows int, values *columnar.Values) error {
	c.starts, c.ends = c.starts[:0], c.ends[:0]
	switch width := c.field.width; c.field.form {
	case fixedLists:
		for row := range int64(rows) {
			start := (int64(c.row) + row) * c.field.length
			c.starts, c.ends = append(c.starts, start), append(c.ends, start+c.field.length)
		}
	case offsetLists:
		offsets := c.readNumbers(rows+1, c.field.storage)
		c.starts, c.ends = append(c.starts, offsets[:rows]...), append(c.ends, offsets[1:]...)
	default:
		c.starts = append(c.starts, c.readNumbers(rows, c.field.storage)...)
		c.numbers.Reset()
		c.numbers.AppendIntegers(c.buffers[2][c.row*width:][:rows*width], width, true)
		for row, length := range c.numbers.Ints {
			c.ends = append(c.ends, c.starts[row]+length)
		}
	}
	first, last := slices.Min(c.starts), slices.Max(c.ends)
	if first < 0 || last > math.MaxUint32 {
		return errOutsideList
	}
	starts, ends := values.Extents(rows)
	for row := range starts {
		if c.ends[row] < c.starts[row] {
			return errOutsideList
		}
		starts[row], ends[row] = uint32(c.starts[row]-first), uint32(c.ends[row]-first)
	}
	parts := c.children
	if c.field.kind == mapType {
		parts = parts[0].children
	}
	for i, part := range parts {
		if last > part.rows {
			return errOutsideList
		}
		err := values.Parts[i].Expect(last - first)
		if part.row = int(first); err == nil && last > first {
			err = part.Read(int(last-first), values.Parts[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}
