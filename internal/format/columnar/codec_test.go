package columnar

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"tidemark/internal/memory"
)

func TestBlocksExpandToJustTheirSize(t *testing.T) {
	text := bytes.Repeat([]byte("neap and spring "), 300)
	block := func(part []byte) []byte {
		packed := make([]byte, lz4.CompressBlockBound(len(part)))
		n, err := lz4.CompressBlock(part, packed, nil)
		if err != nil {
			t.Fatal(err)
		}
		return packed[:n]
	}
	number := func(n int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }
	sized := func(part []byte) []byte { return append(number(len(block(part))), block(part)...) }
	var frame bytes.Buffer
	writer := lz4.NewWriter(&frame)
	if _, err := writer.Write(text); err != nil || writer.Close() != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		codec  *Codec
		stored []byte
	}{
		"snappy": {Snappy, s2.EncodeSnappy(nil, text)},
		"zstd":   {Zstd, zstd.EncodeTo(nil, text)},
		"block":  {LZ4Hadoop, block(text)},
		"frame":  {LZ4Hadoop, frame.Bytes()},
		"sections": {
			LZ4Hadoop, slices.Concat(number(3000), sized(text[:1000]), sized(text[1000:3000]), number(len(text)-3000), sized(text[3000:])),
		},
	} {
		account := memory.NewBudget(1 << 20).NewAccount()
		if got, err := c.codec.ExpandTo(new(Buffer), account, c.stored, int64(len(text))); err != nil || !bytes.Equal(got, text) {
			t.Errorf("%s: got %d bytes: %v", name, len(got), err)
		}
		for _, size := range []int{-1, len(text) - 1, len(text) + 1, MaxPieceBytes} {
			if _, err := c.codec.ExpandTo(new(Buffer), account, c.stored, int64(size)); err == nil {
				t.Errorf("%s passes for %d bytes", name, size)
			}
		}
	}
}
