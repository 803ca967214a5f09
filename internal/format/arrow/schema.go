package arrow

import (
	"errors"
	"fmt"
	"slices"

	"tidemark/internal/format/columnar"
	"tidemark/internal/types"
)

// The types, as the format numbers them.
const (
	nullType = iota + 1
	intType
	floatType
	binaryType
	utf8Type
	boolType
	decimalType
	dateType
	timeType
	timestampType
	intervalType
	listType
	structType
	unionType
	fixedBinaryType
	fixedListType
	mapType
	durationType
	largeBinaryType
	largeUtf8Type
	largeListType
	runEndType
	binaryViewType
	utf8ViewType
	listViewType
	largeListViewType
)

// bufferCounts has the types whose arrays do not have two buffers.
var bufferCounts = map[uint8]int{
	nullType: 0, runEndType: 0, structType: 1, fixedListType: 1, unionType: 1,
	binaryType: 3, utf8Type: 3, largeBinaryType: 3, largeUtf8Type: 3, listViewType: 3, largeListViewType: 3,
}

// form is a way of laying out values.
type form uint8

const (
	noValues form = iota
	bits
	integers
	floats
	wideDecimals
	millisecondDates
	fixedStrings
	offsetStrings
	viewStrings
	offsetLists
	viewLists
	fixedLists // and structs, whose length is 1
)

// storage is a form, with the bytes that each row has in the buffer after that of the NULLs.
type storage struct {
	form     form
	width    int
	unsigned bool
	length   int64 // of fixedLists
}

// footprint is what an array takes from a record batch's lists, apart from its children. A view has further buffers.
type footprint struct{ buffers, views int }

// field is a column, or a part of one.
type field struct {
	columnar.Column
	storage
	footprint
	coding
	kind     uint8
	children []field
}

// coding says whether a record batch has indexes into a dictionary, in place of the values.
type coding struct {
	coded        bool
	dictionaryID int64
	indexes      storage
}

func sameField(a, b field) bool {
	return (a.Unreadable == nil) == (b.Unreadable == nil) && a.Same(&b.Column) && a.storage == b.storage &&
		a.footprint == b.footprint && a.coding == b.coding && slices.EqualFunc(a.children, b.children, sameField)
}

// schemaWalk counts what it passes, since the tables of a flatbuffer may be shared, or form a cycle.
type schemaWalk struct {
	version           int16
	fields, nameBytes int
}

func decodeSchema(schema *table, version int16) (fields []field, err error) {
	if schema.GetInt16Slot(slot(0), 0) != 0 {
		return nil, errors.New("big-endian data is not supported")
	}
	walk := schemaWalk{version: version}
	return walk.decodeFields(schema, 1, 0)
}

func (w *schemaWalk) decodeFields(parent *table, list, depth int) (fields []field, err error) {
	count, child := parent.children(list)
	for i := range count {
		f, err := w.decodeField(child(i), depth)
		if err != nil {
			return nil, err
		}
		fields = append(fields, f)
	}
	return fields, nil
}

func (w *schemaWalk) decodeField(t *table, depth int) (f field, err error) {
	if w.fields++; w.fields > columnar.MaxColumns || depth > columnar.MaxNesting {
		return f, fmt.Errorf("its schema passes the limit of %d columns or of %d levels", columnar.MaxColumns, columnar.MaxNesting)
	}
	name := t.list(0, 1)
	if w.nameBytes += len(name); w.nameBytes > len(t.Bytes) {
		return f, errors.New("its names are longer than its metadata")
	}
	if f.kind = t.GetUint8Slot(slot(2), 0); f.kind < nullType || f.kind > largeListViewType {
		return f, fmt.Errorf("its schema has the unknown type %d", f.kind)
	}
	if f.Column, f.storage = decodeType(f.kind, t.child(3)); f.Unreadable == nil && f.Type.Kind.IsString() && isJSON(t) {
		f.Column = columnar.Of(types.JSON)
	}
	if encoding := t.child(4); encoding != nil { // the values are in a dictionary
		f.buffers = 2
		f.decodeCoding(encoding)
	} else {
		f.footprint = w.measure(f.kind, t)
		if f.children, err = w.decodeFields(t, 5, depth+1); err != nil {
			return f, err
		}
		f.decodeNested(f.kind, t.child(3))
	}
	f.Name = string(name)
	return f, nil
}

// isJSON reports whether a field's metadata gives it the extension type for JSON text.
func isJSON(t *table) bool {
	const mostEntries = 16
	count, entry := t.children(6)
	for i := range min(count, mostEntries) {
		if string(entry(i).list(0, 1)) == "ARROW:extension:name" {
			return string(entry(i).list(1, 1)) == "arrow.json"
		}
	}
	return false
}

func (f *field) decodeCoding(encoding *table) {
	f.coding = coding{coded: true, dictionaryID: encoding.GetInt64Slot(slot(0), 0), indexes: storage{form: integers, width: 4}}
	if indexType := encoding.child(1); indexType != nil {
		var column columnar.Column
		if column, f.indexes = decodeType(intType, indexType); column.Unreadable != nil {
			f.Column = column
		}
	}
}

func (w *schemaWalk) measure(kind uint8, t *table) (own footprint) {
	buffers, unusual := bufferCounts[kind]
	switch {
	case kind == unionType:
		buffers += int(t.child(3).GetInt16Slot(slot(0), 0) & 1) // a dense one has offsets
		buffers += int(version5 - w.version)                    // an older one has NULLs
	case !unusual:
		buffers = 2
	}
	if own.buffers = buffers; kind == binaryViewType || kind == utf8ViewType {
		own.views = 1
	}
	return own
}

func decodeType(kind uint8, t *table) (columnar.Column, storage) {
	switch kind {
	case nullType:
		return columnar.Bytes(true), storage{form: noValues}
	case boolType:
		return columnar.Of(types.Boolean), storage{form: bits}
	case binaryType, utf8Type:
		return columnar.Bytes(kind == utf8Type), storage{form: offsetStrings, width: 4}
	case largeBinaryType, largeUtf8Type:
		return columnar.Bytes(kind == largeUtf8Type), storage{form: offsetStrings, width: 8}
	case binaryViewType, utf8ViewType:
		return columnar.Bytes(kind == utf8ViewType), storage{form: viewStrings, width: viewBytes}
	case fixedBinaryType:
		if width := int(t.GetInt32Slot(slot(0), 0)); width >= 0 {
			return columnar.Bytes(false), storage{form: fixedStrings, width: width}
		}
	case intType, floatType, decimalType:
		return decodeNumber(kind, t)
	case dateType, timeType, timestampType, durationType:
		return decodeTemporal(kind, t)
	case intervalType:
		return columnar.Unsupported("an interval"), storage{}
	case runEndType:
		return columnar.Unsupported("run-end encoded"), storage{}
	case unionType:
		return columnar.Unsupported("a union"), storage{}
	default: // unless decodeNested follows
		return columnar.Unsupported("a dictionary of nested values"), storage{}
	}
	return malformedType()
}

func malformedType() (columnar.Column, storage) {
	return columnar.Unsupported("of a malformed type"), storage{}
}

func decodeNumber(kind uint8, t *table) (columnar.Column, storage) {
	switch kind {
	case intType:
		width, signed := int(t.GetInt32Slot(slot(0), 0)), t.GetBoolSlot(slot(1), false)
		return columnar.Integer(width, signed), storage{form: integers, width: width / 8, unsigned: !signed}
	case floatType:
		switch precision := t.GetInt16Slot(slot(0), 0); precision {
		case 0, 1:
			return columnar.Of(types.Float), storage{form: floats, width: 2 << precision}
		case 2:
			return columnar.Of(types.Double), storage{form: floats, width: 8}
		}
	default:
		column := columnar.Decimal(int(t.GetInt32Slot(slot(0), 0)), int(t.GetInt32Slot(slot(1), 0)))
		switch width := int(t.GetInt32Slot(slot(2), 128)); width {
		case 32, 64:
			return column, storage{form: integers, width: width / 8}
		case 128, 256:
			return column, storage{form: wideDecimals, width: width / 8}
		}
	}
	return malformedType()
}

func decodeTemporal(kind uint8, t *table) (columnar.Column, storage) {
	const seconds, milliseconds, nanoseconds = 0, 1, 3
	unit := int(t.GetInt16Slot(slot(0), milliseconds))
	if kind == timestampType {
		unit = int(t.GetInt16Slot(slot(0), seconds))
	}
	switch {
	case unit < seconds || unit > nanoseconds:
		return malformedType()
	case kind == dateType && unit == milliseconds:
		return columnar.Of(types.Date), storage{form: millisecondDates, width: 8}
	case kind == dateType:
		return columnar.Of(types.Date), storage{form: integers, width: 4}
	case kind == timestampType:
		return columnar.Timestamp(3*unit, len(t.list(1, 1)) > 0), storage{form: integers, width: 8}
	case kind == timeType && unit <= milliseconds:
		return columnar.Time(3 * unit), storage{form: integers, width: 4}
	}
	return columnar.Time(3 * unit), storage{form: integers, width: 8}
}
