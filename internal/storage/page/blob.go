package page

import (
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/wire"
	"tidemark/internal/vector"
)

// How a blob, a run of bytes whose length the reader knows, is stored.
const (
	blobPlain = iota
	blobLZ4
	blobZstd
)

// minCompressedBytes is the size below which compressing costs more than it saves.
const minCompressedBytes = 256

type lz4Compressor = lz4.Compressor

// The options are constant and valid, so neither constructor can fail.
var (
	zstdEncoder = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false))
		return encoder
	})
	zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true))
		return decoder
	})
)

// appendBlob compresses data if that saves an eighth. LZ4 is tried only on repetitive data: it
// finds little in bit-packed integers.
func (c *codec) appendBlob(w *wire.Writer, data []byte, repetitive bool) {
	kind, stored := blobPlain, data
	worthwhile := len(data) - len(data)/8
	switch {
	case len(data) < minCompressedBytes || c.compression == catalog.Uncompressed:
	case c.compression == catalog.Zstd:
		c.compressed = zstdEncoder().EncodeAll(data, c.compressed[:0])
		if len(c.compressed) <= worthwhile {
			kind, stored = blobZstd, c.compressed
		}
	case repetitive:
		c.compressed = vector.Resize(c.compressed, lz4.CompressBlockBound(len(data)))
		if size, err := c.lz4.CompressBlock(data, c.compressed); err == nil && 0 < size && size <= worthwhile {
			kind, stored = blobLZ4, c.compressed[:size]
		}
	}
	w.Count(kind)
	w.Bytes(stored)
}

type blob struct {
	kind   int
	stored []byte
}

func nextBlob(r *wire.Reader) blob {
	return blob{kind: r.Count(blobZstd), stored: r.Bytes()}
}

// canHold bounds what a damaged length can make a reader allocate.
func (b blob) canHold(size uint64) bool {
	greatestRatio := [...]uint64{blobPlain: 1, blobLZ4: 1 << 8, blobZstd: 1 << 16}
	return size <= uint64(len(b.stored))*greatestRatio[b.kind]
}

// expand fills dst exactly.
func (b blob) expand(r *wire.Reader, dst []byte) {
	var size int
	var err error
	switch b.kind {
	case blobPlain:
		copy(dst, b.stored)
		size = len(b.stored)
	case blobLZ4:
		size, err = lz4.UncompressBlock(b.stored, dst)
	default:
		var expanded []byte
		expanded, err = zstdDecoder().DecodeAll(b.stored, dst[:0:len(dst)])
		size = len(expanded)
	}
	if err != nil || size != len(dst) {
		r.Fail("a page does not expand to its stated size")
	}
}

func readBlob(r *wire.Reader, dst []byte) { nextBlob(r).expand(r, dst) }
