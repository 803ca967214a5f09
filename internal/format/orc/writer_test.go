package orc

import (
	"encoding/binary"
	"slices"

	"github.com/klauspost/compress/s2"
	"google.golang.org/protobuf/encoding/protowire"
)

type message []byte

func (m message) number(field protowire.Number, value int) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(value))
}

func (m message) bytes(field protowire.Number, value []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), value)
}

// testFile is one stripe of one column, named v.
type testFile struct {
	rows              int
	kind              kind
	precision, scale  int
	encoding, entries int
	streams           [streamKinds][]byte
	zone              string
	julian            bool
	// blockBytes, if not 0, has the file compressed by snappy.
	blockBytes int
	// postscript comes last in the postscript, and so overrides it.
	postscript message
}

func (f testFile) compress(data []byte) (stored []byte) {
	if f.blockBytes == 0 {
		return data
	}
	for block := range slices.Chunk(data, f.blockBytes) {
		packed := s2.EncodeSnappy(nil, block)
		header := len(packed) << 1
		if len(packed) > len(block) {
			packed, header = block, len(block)<<1|1
		}
		stored = append(append(stored, byte(header), byte(header>>8), byte(header>>16)), packed...)
	}
	return stored
}

func (f testFile) write() []byte {
	var data []byte
	layout := message{}.bytes(2, nil).bytes(2, message{}.number(1, f.encoding).number(2, f.entries)).bytes(3, []byte(f.zone))
	for kind, stream := range f.streams {
		stored := f.compress(stream)
		data, layout = append(data, stored...), layout.bytes(1, message{}.number(1, kind).number(2, 1).number(3, len(stored)))
	}
	layout = f.compress(layout)
	footer := message{}.number(6, f.rows).
		bytes(3, message{}.number(1, len(magic)).number(3, len(data)).number(4, len(layout)).number(5, f.rows)).
		bytes(4, message{}.number(1, int(structKind)).number(2, 1).bytes(3, []byte("v"))).
		bytes(4, message{}.number(1, int(f.kind)).number(5, f.precision).number(6, f.scale))
	if f.julian {
		footer = footer.number(11, 1)
	}
	footer = f.compress(footer)
	tail := message{}.number(1, len(footer)).bytes(4, []byte{0, 12})
	if f.blockBytes != 0 {
		tail = tail.number(2, 2).number(3, f.blockBytes)
	}
	tail = append(tail, f.postscript...)
	return slices.Concat([]byte(magic), data, layout, footer, tail, []byte{byte(len(tail))})
}

// literals writes integers in runs of version 1.
func literals(signed bool, values ...int64) (data []byte) {
	for run := range slices.Chunk(values, 128) {
		data = append(data, byte(-len(run)))
		for _, value := range run {
			if signed {
				data = binary.AppendVarint(data, value)
			} else {
				data = binary.AppendUvarint(data, uint64(value))
			}
		}
	}
	return data
}
