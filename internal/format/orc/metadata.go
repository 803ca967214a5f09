package orc

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"tidemark/internal/format/columnar"
	"tidemark/internal/memory"
)

var errMalformed = errors.New("it is malformed")

// field is one field of a Protocol Buffers message, with a value or with bytes.
type field struct {
	number protowire.Number
	value  uint64
	bytes  []byte
}

// size returns the value, cut so that the sum of a few cannot overflow.
func (f field) size() int64 { return int64(min(f.value, 1<<56)) }

// values returns what a repeated field holds, whether or not it is packed.
func (f field) values() (values []uint64, err error) {
	if f.bytes == nil {
		return []uint64{f.value}, nil
	}
	for data := f.bytes; len(data) > 0; {
		value, n := protowire.ConsumeVarint(data)
		if n < 0 || len(values) > columnar.MaxColumns {
			return nil, errMalformed
		}
		values, data = append(values, value), data[n:]
	}
	return values, nil
}

func eachField(message []byte, visit func(field) error) error {
	for len(message) > 0 {
		number, wireType, n := protowire.ConsumeTag(message)
		if n < 0 {
			return errMalformed
		}
		message = message[n:]
		f := field{number: number}
		switch wireType {
		case protowire.VarintType:
			f.value, n = protowire.ConsumeVarint(message)
		case protowire.BytesType:
			f.bytes, n = protowire.ConsumeBytes(message)
		case protowire.Fixed32Type, protowire.Fixed64Type:
			n = protowire.ConsumeFieldValue(number, wireType, message)
		default:
			n = -1
		}
		if n < 0 {
			return errMalformed
		}
		message = message[n:]
		if err := visit(f); err != nil {
			return err
		}
	}
	return nil
}

// decodeSizes reads a message whose fields, numbered from 1, are integers.
func decodeSizes(message []byte, fields ...*int64) error {
	return eachField(message, func(f field) error {
		if int(f.number) <= len(fields) {
			*fields[f.number-1] = f.size()
		}
		return nil
	})
}

type postscript struct {
	footerBytes, blockBytes int64
	codec, majorVersion     uint64
	magic                   string
}

func (p *postscript) decode(message []byte) error {
	var version []uint64
	err := eachField(message, func(f field) error {
		switch f.number {
		case 1:
			p.footerBytes = f.size()
		case 2:
			p.codec = f.value
		case 3:
			p.blockBytes = f.size()
		case 4:
			parts, err := f.values()
			version = append(version, parts...)
			return err
		case 8000:
			p.magic = string(f.bytes)
		}
		return nil
	})
	if len(version) > 0 {
		p.majorVersion = version[0]
	}
	return err
}

type footer struct {
	stripes []stripe
	// types is the tree of types. A column's number is its position here.
	types             []typeNode
	parts             int // of all types
	rows              int64
	encrypted, julian bool
}

type stripe struct{ offset, indexBytes, dataBytes, footerBytes, rows int64 }

// stripeBytes is the memory of a stripe in a growing list.
const stripeBytes = 100

func (t *footer) decode(message []byte, account *memory.Account) error {
	const hybridCalendar = 1
	return eachField(message, func(f field) error {
		switch f.number {
		case 3:
			var s stripe
			if err := decodeSizes(f.bytes, &s.offset, &s.indexBytes, &s.dataBytes, &s.footerBytes, &s.rows); err != nil {
				return err
			}
			t.stripes = append(t.stripes, s)
			return account.Hold(stripeBytes)
		case 4:
			if len(t.types) > columnar.MaxColumns {
				return errTooManyColumns
			}
			node := &columnar.Extend(&t.types, 1)[0]
			err := node.decode(f.bytes)
			if t.parts += max(len(node.children), len(node.names)); t.parts > columnar.MaxColumns {
				return errTooManyColumns
			}
			return err
		case 6:
			t.rows = f.size()
		case 10:
			t.encrypted = true
		case 11:
			t.julian = f.value == hybridCalendar
		}
		return nil
	})
}

var errTooManyColumns = fmt.Errorf("it passes the limit of %d columns", columnar.MaxColumns)

type typeNode struct {
	kind             kind
	precision, scale int64
	children         []uint64
	names            []string
}

func (t *typeNode) decode(message []byte) error {
	return eachField(message, func(f field) (err error) {
		switch {
		case len(t.children) > columnar.MaxColumns || len(t.names) > columnar.MaxColumns:
			return errTooManyColumns
		case f.number == 1:
			t.kind = kind(f.size())
		case f.number == 2:
			var children []uint64
			children, err = f.values()
			t.children = append(t.children, children...)
		case f.number == 3:
			t.names = append(t.names, string(f.bytes))
		case f.number == 5:
			t.precision = f.size()
		case f.number == 6:
			t.scale = f.size()
		}
		return err
	})
}

// extent is a range of the file's bytes.
type extent struct{ offset, length int64 }

func (e extent) end() int64 { return e.offset + e.length }

// The kinds of streams that hold a column's values.
const (
	presentStream    = 0
	dataStream       = 1
	lengthStream     = 2
	dictionaryStream = 3
	secondaryStream  = 5
	streamKinds      = 6
)

// The bits of a column's encoding.
const (
	withDictionary = 1
	withRunsV2     = 2
)

type stripeLayout struct {
	columns []columnLayout
	// zone names the time zone of the writer, if it gave one.
	zone string
}

type columnLayout struct {
	streams           [streamKinds]extent
	encoding, entries int64
}

// decodeLayout reads a stripe's footer. The streams fill an area in the order that it lists them.
func decodeLayout(message []byte, area extent, columns int) (*stripeLayout, error) {
	layout := &stripeLayout{columns: make([]columnLayout, columns)}
	at, described := area.offset, 0
	err := eachField(message, func(f field) error {
		switch {
		case f.number == 1:
			var kind, column, length int64
			if err := decodeSizes(f.bytes, &kind, &column, &length); err != nil {
				return err
			}
			if length > area.end()-at {
				return fmt.Errorf("the stream at byte %d claims %d bytes, which pass the end of the stripe", at, length)
			}
			if kind < streamKinds && column < int64(columns) {
				layout.columns[column].streams[kind] = extent{at, length}
			}
			at += length
		case f.number == 2 && described < columns:
			column := &layout.columns[described]
			described++
			return decodeSizes(f.bytes, &column.encoding, &column.entries)
		case f.number == 3:
			layout.zone = string(f.bytes)
		}
		return nil
	})
	if err == nil && described < columns {
		err = fmt.Errorf("it describes %d of the %d columns", described, columns)
	}
	return layout, err
}
