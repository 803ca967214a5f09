package page

import (
	"math"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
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
	// blobPieces is an LZ4 block for each pieceBytes, so that one can be expanded without the others.
	blobPieces
	// blobS2 and blobS2Pieces have S2 blocks in place of LZ4's.
	blobS2
	blobS2Pieces
)

const pieceBytes = 16 << 10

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
	whole, inPieces := blobLZ4, blobPieces
	if c.Hasty {
		whole, inPieces = blobS2, blobS2Pieces
	}
	switch {
	case len(data) < minCompressedBytes || c.Compression == catalog.Uncompressed:
	case c.Compression == catalog.Zstd:
		c.compressed = zstdEncoder().EncodeAll(data, c.compressed[:0])
		if len(c.compressed) <= worthwhile {
			kind, stored = blobZstd, c.compressed
		}
	case repetitive && c.Seekable && len(data) > pieceBytes:
		if c.compressPieces(data) && len(c.pieces) <= worthwhile {
			kind, stored = inPieces, c.pieces
		}
	case repetitive:
		if c.compressBlock(data) && len(c.compressed) <= worthwhile {
			kind, stored = whole, c.compressed
		}
	}
	w.Count(kind)
	w.Bytes(stored)
}

func (c *codec) compressBlock(data []byte) bool {
	if c.Hasty {
		c.compressed = s2.Encode(c.compressed[:cap(c.compressed)], data)
		return true
	}
	c.compressed = vector.Resize(c.compressed, lz4.CompressBlockBound(len(data)))
	size, err := c.lz4.CompressBlock(data, c.compressed)
	c.compressed = c.compressed[:size]
	return err == nil && size > 0
}

func (c *codec) compressPieces(data []byte) bool {
	c.pieces = c.pieces[:0]
	for piece := range slices.Chunk(data, pieceBytes) {
		if !c.compressBlock(piece) {
			return false
		}
		c.pieces.Bytes(c.compressed)
	}
	return true
}

type blob struct {
	kind   int
	stored []byte
}

func nextBlob(r *wire.Reader) blob {
	return blob{kind: r.Count(blobS2Pieces), stored: r.Bytes()}
}

// canHold bounds what a damaged length can make a reader allocate.
func (b blob) canHold(size uint64) bool {
	greatestRatio := [...]uint64{blobPlain: 1, blobLZ4: 1 << 8, blobZstd: 1 << 16, blobPieces: 1 << 8, blobS2: 1 << 22, blobS2Pieces: 1 << 12}
	return size <= min(uint64(len(b.stored))*greatestRatio[b.kind], math.MaxUint32)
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
		if size = -1; len(dst) > 0 { // nothing empty is compressed, and the library would write through a nil dst
			size, err = lz4.UncompressBlock(b.stored, dst)
		}
	case blobS2:
		if size, err = s2.DecodedLen(b.stored); size == len(dst) {
			_, err = s2.Decode(dst, b.stored)
		}
	case blobPieces, blobS2Pieces:
		b.expandPieces(r, dst, 0)
		return
	default:
		var expanded []byte
		expanded, err = zstdDecoder().DecodeAll(b.stored, dst[:0:len(dst)])
		size = len(expanded)
	}
	if err != nil || size != len(dst) {
		r.Fail("a page does not expand to its stated size")
	}
}

// expandPieces fills dst, which ends where some piece does, from the first piece given.
func (b blob) expandPieces(r *wire.Reader, dst []byte, first int) {
	pieces, kind := wire.NewReader(b.stored), blobLZ4
	if b.kind == blobS2Pieces {
		kind = blobS2
	}
	for range first {
		pieces.Bytes()
	}
	for piece := range slices.Chunk(dst, pieceBytes) {
		blob{kind: kind, stored: pieces.Bytes()}.expand(r, piece)
	}
}

// readPart reads a blob of the given size, and returns its bytes from..to, or nil on failure.
func (c *codec) readPart(r *wire.Reader, size uint64, from, to int) []byte {
	switch b := nextBlob(r); {
	case r.Err() != nil || !b.canHold(size):
		r.Fail("a page does not expand to its stated size")
		return nil
	case b.kind == blobPlain:
		return b.stored[from:to]
	case b.kind == blobPieces, b.kind == blobS2Pieces:
		start := from - from%pieceBytes
		c.expanded = vector.Resize(c.expanded, min((to+pieceBytes-1)/pieceBytes*pieceBytes, int(size))-start)
		b.expandPieces(r, c.expanded, start/pieceBytes)
		return c.expanded[from-start : to-start]
	default:
		c.expanded = vector.Resize(c.expanded, int(size))
		b.expand(r, c.expanded)
		return c.expanded[from:to]
	}
}

func readBlob(r *wire.Reader, dst []byte) { nextBlob(r).expand(r, dst) }
