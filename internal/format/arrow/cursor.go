package arrow

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"tidemark/internal/format/columnar"
	"tidemark/internal/memory"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

const (
	// A view is a length, and then a short string itself, or else a prefix, a buffer and an offset.
	viewBytes       = 16
	inlineViewBytes = 12
	// notCompressed stands for the size of a buffer that compression did not shrink.
	notCompressed = -1
)

var errOutside = errors.New("a string lies outside its buffer")

// cursor reads one column's arrays.
type cursor struct {
	field    *field
	position int
	account  *memory.Account
	array
	expanded []columnar.Buffer
	row      int

	// Of a nested array: a cursor for each child, and which of their values each row has.
	children     []*cursor
	starts, ends []int64

	// numbers has offsets or indexes.
	numbers columnar.Values
	codes   []uint32
}

func newCursor(f *field, account *memory.Account) *cursor {
	c := &cursor{field: f, account: account}
	for i := 0; i < len(f.children) && f.Parts != nil; i++ {
		c.children = append(c.children, newCursor(&f.children[i], account))
	}
	return c
}

func (c *cursor) Start(group *columnar.Group[[]array]) error {
	return c.start(group.Layout[c.position])
}

// start checks that the buffers are long enough for all rows.
func (c *cursor) start(a array) error {
	c.array, c.row = a, 0
	if err := c.expand(); err != nil {
		return err
	}
	for i, child := range c.children {
		if err := child.start(a.children[i]); err != nil {
			return err
		}
	}
	stored := c.field.storage
	if c.field.coded {
		stored = c.field.indexes
	}
	if stored.form == noValues || a.rows == 0 {
		return nil
	}
	size := a.rows * int64(stored.width)
	switch stored.form {
	case bits:
		size = (a.rows + 7) / 8
	case offsetStrings, offsetLists:
		size += int64(stored.width)
	}
	if (size > 0 && int64(len(c.buffers[1])) < size) || (stored.form == viewLists && int64(len(c.buffers[2])) < size) ||
		a.nulls != 0 && 8*int64(len(c.buffers[0])) < a.rows {
		return columnar.ErrCutOff
	}
	return nil
}

func (c *cursor) expand() (err error) {
	if c.codec == nil {
		return nil
	}
	columnar.Extend(&c.expanded, max(len(c.buffers)-len(c.expanded), 0))
	for i, stored := range c.buffers {
		switch {
		case len(stored) == 0:
		case len(stored) < 8:
			err = columnar.ErrCutOff
		case int64At(stored, 0) == notCompressed:
			c.buffers[i] = stored[8:]
		default:
			c.buffers[i], err = c.codec.ExpandTo(&c.expanded[i], c.account, stored[8:], int64At(stored, 0))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *cursor) Read(rows int, values *columnar.Values) error {
	defer func() { c.row += rows }()
	if len(c.buffers) == 0 {
		values.Nulls.SetRange(0, rows)
		return nil
	}
	for i := 0; c.nulls != 0 && i < rows; i++ {
		bit := c.row + i
		values.Nulls[i>>6] |= uint64(^c.buffers[0][bit>>3]>>(bit&7)&1) << (i & 63)
	}
	if c.field.coded {
		return c.readCoded(rows, values)
	}
	if c.children != nil {
		return c.readNested(rows, values)
	}
	return c.readValues(rows, values)
}

func (c *cursor) readValues(rows int, values *columnar.Values) error {
	width := c.field.width
	data := c.buffers[1][c.row*width:][:rows*width]
	switch c.field.form {
	case bits:
		values.AppendBits(c.buffers[1], c.row, rows)
	case integers:
		values.AppendIntegers(data, width, !c.field.unsigned)
	case floats:
		values.AppendFloats(data, width)
	case millisecondDates:
		for i := range rows {
			date, _ := types.FloorDiv(int64At(data, i), 1000*types.SecondsPerDay)
			values.Ints = append(values.Ints, date)
		}
	case wideDecimals:
		for ; len(data) > 0; data = data[width:] {
			values.Wides = append(values.Wides, littleEndian(data[:width]))
		}
	case fixedStrings:
		for i := range rows {
			if err := values.AppendString(data[i*width:][:width]); err != nil {
				return err
			}
		}
	case offsetStrings:
		return c.readOffsetStrings(rows, values)
	default:
		return c.readViews(data, values)
	}
	return nil
}

// littleEndian reads 128 or 256 bits. What passes 128 becomes a value that no DECIMAL holds.
func littleEndian(data []byte) types.Int128 {
	value := types.Int128{Lo: uint64(int64At(data, 0)), Hi: int64At(data, 1)}
	if sign := value.Hi >> 63; len(data) > 16 && (int64At(data, 2) != sign || int64At(data, 3) != sign) {
		return types.MaxInt128
	}
	return value
}

func (c *cursor) readNumbers(n int, stored storage) []int64 {
	c.numbers.Reset()
	c.numbers.AppendIntegers(c.buffers[1][c.row*stored.width:][:n*stored.width], stored.width, !stored.unsigned)
	return c.numbers.Ints
}

func (c *cursor) readOffsetStrings(rows int, values *columnar.Values) error {
	offsets := c.readNumbers(rows+1, c.field.storage)
	start, end := offsets[0], offsets[rows]
	if start < 0 || end > int64(len(c.buffers[2])) || !slices.IsSorted(offsets) {
		return errOutside
	}
	lengths := offsets[:rows]
	for i := range lengths {
		lengths[i] = offsets[i+1] - offsets[i]
	}
	text, err := values.ExtendStrings(lengths)
	copy(text, c.buffers[2][start:end])
	return err
}

func (c *cursor) readViews(views []byte, values *columnar.Values) error {
	stores := c.buffers[2:]
	for row := range len(views) / viewBytes {
		view := views[row*viewBytes:][:viewBytes]
		length := int(binary.LittleEndian.Uint32(view))
		store, offset := int(binary.LittleEndian.Uint32(view[8:])), int(binary.LittleEndian.Uint32(view[12:]))
		var text []byte
		switch {
		case values.Nulls.Has(row):
		case length <= inlineViewBytes:
			text = view[4 : 4+length]
		case store >= len(stores) || offset+length > len(stores[store]):
			return errOutside
		default:
			text = stores[store][offset : offset+length]
		}
		if err := values.AppendString(text); err != nil {
			return err
		}
	}
	return nil
}

func (c *cursor) readCoded(rows int, values *columnar.Values) error {
	c.codes = c.codes[:0]
	nulls := c.dictionary.nulls
	for row, index := range c.readNumbers(rows, c.field.indexes) {
		code := min(uint64(index), math.MaxUint32)
		if code < uint64(64*len(nulls)) && nulls.Has(int(code)) {
			values.Nulls.Set(row)
		}
		if !values.Nulls.Has(row) {
			c.codes = append(c.codes, uint32(code))
		}
	}
	return values.AppendCoded(c.dictionary.entries, c.codes)
}

// dictionary is a column's dictionary as one record batch finds it.
type dictionary struct {
	entries *columnar.Dictionary
	// nulls ends with the last entry that is NULL.
	nulls vector.Mask
}

// dictionaryColumn follows the messages of one dictionary.
type dictionaryColumn struct {
	cursor
	builder columnar.DictionaryBuilder
	size    int
	current dictionary
}

func newDictionaryColumn(coded *field, account *memory.Account) *dictionaryColumn {
	plain := &field{Column: coded.Column, storage: coded.storage, footprint: footprint{buffers: 2}}
	switch plain.form {
	case noValues:
		plain.buffers = 0
	case offsetStrings:
		plain.buffers = 3
	case viewStrings:
		plain.views = 1
	}
	return &dictionaryColumn{cursor: cursor{field: plain, account: account}}
}

func (d *dictionaryColumn) restart() {
	d.builder.Restart(d.account)
	d.size, d.current = 0, dictionary{entries: d.builder.Build(&d.field.Column)}
}

func (d *dictionaryColumn) add(batch *recordBatch, body []byte) error {
	a, err := batch.nextColumn(d.field, body)
	if err != nil || a.rows == 0 {
		return err
	}
	if err := d.builder.Expect(a.rows); err != nil {
		return err
	}
	if err := d.start(a); err != nil {
		return err
	}
	rows, values := int(a.rows), &d.builder.Values
	values.Nulls = values.Nulls.Cleared(rows)
	if err := d.Read(rows, values); err != nil {
		return fmt.Errorf("its entries: %w", err)
	}
	if values.Nulls.Any() {
		nulls := vector.NewMask(d.size + rows)
		copy(nulls, d.current.nulls)
		for row := range values.Nulls.All() {
			nulls.Set(d.size + row)
		}
		d.current.nulls = nulls
	}
	d.size, d.current.entries = d.size+rows, d.builder.Build(&d.field.Column)
	return nil
}
