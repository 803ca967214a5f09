package arrow

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	flatbuffers "github.com/google/flatbuffers/go"

	"tidemark/internal/format/columnar/columnartest"
)

type offset = flatbuffers.UOffsetT

// encodeMessage frames a header, and claims a size for the body that follows.
func encodeMessage(kind uint8, bodyBytes int64, header func(*flatbuffers.Builder) offset) []byte {
	b := flatbuffers.NewBuilder(0)
	at := header(b)
	b.StartObject(4)
	b.PrependInt16Slot(0, version5, 0)
	b.PrependUint8Slot(1, kind, 0)
	b.PrependUOffsetTSlot(2, at, 0)
	b.PrependInt64Slot(3, bodyBytes, 0)
	b.FinishSizePrefixed(b.EndObject())
	return append(binary.LittleEndian.AppendUint32(nil, continuation), b.FinishedBytes()...)
}

// schemaOf has one column of booleans, under so many levels of structs that list their child several times.
func schemaOf(levels, children int) []byte {
	return encodeMessage(schemaMessage, 0, func(b *flatbuffers.Builder) offset {
		var inner []offset
		for kind, level := uint8(boolType), 0; level <= levels; kind, level = structType, level+1 {
			list := b.CreateVectorOfTables(inner)
			b.StartObject(6)
			b.PrependUint8Slot(2, kind, 0)
			b.PrependUOffsetTSlot(5, list, 0)
			inner = slices.Repeat([]offset{b.EndObject()}, children)
		}
		fields := b.CreateVectorOfTables(inner[:1])
		b.StartObject(2)
		b.PrependUOffsetTSlot(1, fields, 0)
		return b.EndObject()
	})
}

// batchOf follows a flat schema with a batch whose body is eight bytes.
func batchOf(rows, valueBytes, bodyBytes int64) []byte {
	batch := encodeMessage(batchMessage, bodyBytes, func(b *flatbuffers.Builder) offset {
		pairs := func(numbers ...int64) offset {
			b.StartVector(pairBytes, len(numbers)/2, 8)
			for _, number := range slices.Backward(numbers) {
				b.PrependInt64(number)
			}
			return b.EndVector(len(numbers) / 2)
		}
		nodes, buffers := pairs(rows, 0), pairs(0, 0, 0, valueBytes)
		b.StartObject(3)
		b.PrependInt64Slot(0, rows, 0)
		b.PrependUOffsetTSlot(1, nodes, 0)
		b.PrependUOffsetTSlot(2, buffers, 0)
		return b.EndObject()
	})
	return slices.Concat(schemaOf(0, 1), batch, []byte{5, 0, 0, 0, 0, 0, 0, 0})
}

func TestABatchIsChargedUntilItIsRead(t *testing.T) {
	load := columnartest.Load{Format: Format{}}
	if err := load.Read(slices.Repeat(batchOf(3, 1, 8), 500)); err != nil || strings.Join(load.Columns[""], "") != strings.Repeat("101", 500) {
		t.Fatalf("got %v, %v", load.Columns, err)
	}
	if peak := load.Peak; peak < 8 || peak > 500 {
		t.Errorf("it took %d bytes", peak)
	}
}

func TestFalseClaimsAreRefused(t *testing.T) {
	for _, c := range []struct {
		want string
		data []byte
	}{
		{"byte 0: its metadata claims 1819043176 bytes", []byte("hello")},
		{"its metadata is malformed", []byte("\x04\x00\x00\x00junk")},
		{"64 levels", schemaOf(100, 1)},
		{"65536 columns", schemaOf(40, 2)},
		{"its body claims 1099511627776 bytes", batchOf(3, 1, 1<<40)},
		{"its body: it needs 32 MiB of memory", batchOf(3, 1, 32<<20)},
		{"the data ends too soon", batchOf(3, 1, 16)},
		{"9 bytes at 0 lie outside the body", batchOf(3, 9, 8)},
		{"in record batch 1: the data ends too soon", batchOf(65, 8, 8)},
		{"claims -1 values", batchOf(-1, 8, 8)},
	} {
		load := columnartest.Load{Format: Format{}}
		if err := load.Read(c.data); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}
