package arrow

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"

	flatbuffers "github.com/google/flatbuffers/go"

	"tidemark/internal/format/columnar"
)

// table is a table of a flatbuffer, whose fields are numbered from 0. Its methods panic if an offset
// leads outside the buffer.
type table struct{ flatbuffers.Table }

func slot(field int) flatbuffers.VOffsetT { return flatbuffers.VOffsetT(4 + 2*field) }

// place returns where a field lies, or 0 if it is absent.
func (t *table) place(field int) flatbuffers.UOffsetT {
	return flatbuffers.UOffsetT(t.Offset(slot(field)))
}

func (t *table) tableAt(at flatbuffers.UOffsetT) *table {
	return &table{flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(at)}}
}

// child returns nil if the field is absent.
func (t *table) child(field int) *table {
	if at := t.place(field); at != 0 {
		return t.tableAt(t.Pos + at)
	}
	return nil
}

// list returns the bytes of a string or of a vector whose items have a given size.
func (t *table) list(field, itemBytes int) []byte {
	at := t.place(field)
	if at == 0 {
		return nil
	}
	return t.Bytes[t.Vector(at):][:t.VectorLen(at)*itemBytes]
}

func (t *table) children(field int) (count int, child func(i int) *table) {
	return len(t.list(field, 4)) / 4, func(i int) *table {
		return t.tableAt(t.Vector(t.place(field)) + flatbuffers.UOffsetT(4*i))
	}
}

// message is what the metadata of a message says.
type message struct {
	kind      uint8
	bodyBytes int64
	fields    []field
	batch     recordBatch
	// A delta adds to its dictionary, in place of replacing it.
	dictionaryID int64
	delta        bool
}

// The versions of the metadata, which is numbered from 0.
const (
	version4 = 3
	version5 = 4
)

// decodeMessage returns a message that views the metadata.
func decodeMessage(metadata []byte) (m *message, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			if _, outside := cause.(runtime.Error); !outside {
				panic(cause)
			}
			m, err = nil, errors.New("its metadata is malformed")
		}
	}()
	root := (&table{flatbuffers.Table{Bytes: metadata[:len(metadata):len(metadata)]}}).tableAt(0)
	version, header := root.GetInt16Slot(slot(0), 0), root.child(2)
	if version != version4 && version != version5 {
		return nil, fmt.Errorf("version %d of the metadata is not supported", int(version)+1)
	}
	m = &message{kind: root.GetUint8Slot(slot(1), 0), bodyBytes: root.GetInt64Slot(slot(3), 0)}
	switch m.kind {
	case schemaMessage:
		m.fields, err = decodeSchema(header, version)
	case dictionaryMessage:
		m.dictionaryID, m.delta = header.GetInt64Slot(slot(0), 0), header.GetBoolSlot(slot(2), false)
		err = m.batch.decode(header.child(1))
	case batchMessage:
		err = m.batch.decode(header)
	default:
		err = fmt.Errorf("it is of the unknown kind %d", m.kind)
	}
	return m, err
}

// pairBytes is the size of a node, which is a length and a count of NULLs, and of a buffer's offset and length.
const pairBytes = 16

// recordBatch lists what its columns have yet to take.
type recordBatch struct {
	rows                       int64
	codec                      *columnar.Codec
	nodes, buffers, viewCounts []byte
}

func (b *recordBatch) decode(t *table) error {
	*b = recordBatch{rows: t.GetInt64Slot(slot(0), 0), nodes: t.list(1, pairBytes), buffers: t.list(2, pairBytes), viewCounts: t.list(4, 8)}
	if compression := t.child(3); compression != nil {
		codecs, number := []*columnar.Codec{columnar.LZ4Frame, columnar.Zstd}, int(compression.GetUint8Slot(slot(0), 0))
		if number >= len(codecs) {
			return fmt.Errorf("the codec number %d is not supported; use lz4, zstd or none", number)
		}
		b.codec = codecs[number]
	}
	return nil
}

// array is one column of a record batch.
type array struct {
	rows, nulls int64
	codec       *columnar.Codec
	buffers     [][]byte
	dictionary  dictionary
	children    []array
}

var errShortBatch = errors.New("the batch lists too few buffers for it")

func int64At(data []byte, i int) int64 { return int64(binary.LittleEndian.Uint64(data[8*i:])) }

// maxArrayRows keeps the size of an array's buffers from overflowing.
const maxArrayRows = 1 << 31

func (b *recordBatch) nextColumn(f *field, body []byte) (array, error) {
	a, err := b.nextArray(f, body)
	if err == nil && a.rows != b.rows {
		return a, fmt.Errorf("it claims %d values for %d rows", a.rows, b.rows)
	}
	return a, err
}

func (b *recordBatch) nextArray(f *field, body []byte) (array, error) {
	count := f.buffers
	if len(b.nodes) < pairBytes || len(b.viewCounts) < 8*f.views {
		return array{}, errShortBatch
	}
	if f.views > 0 {
		count += int(min(uint64(int64At(b.viewCounts, 0)), uint64(len(b.buffers))))
	}
	if len(b.buffers) < count*pairBytes {
		return array{}, errShortBatch
	}
	a := array{rows: int64At(b.nodes, 0), nulls: int64At(b.nodes, 1), codec: b.codec}
	if a.rows < 0 || a.rows > maxArrayRows {
		return array{}, fmt.Errorf("it claims %d values, and the limit is %d", a.rows, int64(maxArrayRows))
	}
	for i := 0; i < count && f.Unreadable == nil; i++ {
		offset, length := int64At(b.buffers, 2*i), int64At(b.buffers, 2*i+1)
		if offset < 0 || length < 0 || length > int64(len(body))-offset {
			return array{}, fmt.Errorf("%d bytes at %d lie outside the body, which has %d", length, offset, len(body))
		}
		a.buffers = append(a.buffers, body[offset:offset+length])
	}
	b.nodes, b.buffers, b.viewCounts = b.nodes[pairBytes:], b.buffers[count*pairBytes:], b.viewCounts[8*f.views:]
	for i := range f.children {
		child, err := b.nextArray(&f.children[i], body)
		if err != nil {
			return a, err
		}
		a.children = append(a.children, child)
	}
	return a, nil
}

// size returns the bytes that the array claims to have when it is not compressed.
func (a *array) size() (size int64) {
	for _, buffer := range a.buffers {
		if size += int64(len(buffer)); a.codec != nil && len(buffer) >= 8 {
			size += max(min(int64At(buffer, 0), maxBodyBytes)-int64(len(buffer)), 0)
		}
	}
	for i := range a.children {
		size += a.children[i].size()
	}
	return size
}
