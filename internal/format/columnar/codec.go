package columnar

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"tidemark/internal/memory"
	"tidemark/internal/vector/kernel"
)

// Codec is a way of compressing a block whose size has a known bound.
type Codec struct {
	name string
	// ratio is more than the codec can achieve.
	ratio  int
	expand func(dst, src []byte) (int, error)
}

// The codecs.
var (
	Snappy    = &Codec{"snappy", 32, expandSnappy}
	Gzip      = &Codec{"gzip", 1040, expandGzip}
	Deflate   = &Codec{"zlib", 1040, expandDeflate}
	Zstd      = &Codec{"zstd", 1 << 16, expandZstd}
	LZ4Block  = &Codec{"lz4", 256, expandLZ4Block}
	LZ4Frame  = &Codec{"lz4", 256, expandLZ4Frame}
	LZ4Hadoop = &Codec{"lz4", 256, expandLZ4Hadoop}
)

var errTooLong = errors.New("it holds more than its stated size")

// Most returns a bound on what a block of the given size expands to.
func (c *Codec) Most(compressed int) int { return c.ratio * compressed }

// Expand decompresses src into the start of dst, which must be long enough, and returns the length.
func (c *Codec) Expand(dst, src []byte) (int, error) {
	n, err := c.expand(dst[:len(dst):len(dst)], src)
	if err != nil {
		return 0, fmt.Errorf("a block is not valid %s: %v", c.name, err) //nolint:errorlint // io.EOF must not pass for the input's end
	}
	return n, nil
}

// ExpandTo decompresses src, which claims to hold size bytes, into a buffer.
func (c *Codec) ExpandTo(buffer *Buffer, account *memory.Account, src []byte, size int64) ([]byte, error) {
	if err := CheckSize("a compressed block", size, MaxPieceBytes); err != nil {
		return nil, err
	}
	if int(size) > c.Most(len(src)) {
		return nil, fmt.Errorf("%d bytes of %s cannot hold the %d that they claim", len(src), c.name, size)
	}
	dst, err := buffer.Resize(account, int(size))
	if err != nil || size == 0 {
		return dst, err
	}
	n, err := c.Expand(dst, src)
	if err == nil && n != len(dst) {
		err = fmt.Errorf("a block of %s holds %d bytes, and claims %d", c.name, n, size)
	}
	return dst, err
}

func expandSnappy(dst, src []byte) (int, error) {
	size, header := binary.Uvarint(src)
	switch {
	case size > uint64(len(dst)):
		return 0, errTooLong
	case kernel.CurrentLevel() == kernel.Portable: // the library has assembly for more processors
		_, err := s2.Decode(dst, src)
		return int(size), err
	case header <= 0 || !kernel.ExpandSnappy(dst[:size], src[header:]):
		return 0, s2.ErrCorrupt
	}
	return int(size), nil
}

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxMemory(MaxPieceBytes))
})

func expandZstd(dst, src []byte) (int, error) {
	decoder, err := zstdDecoder()
	if err != nil {
		return 0, err
	}
	out, err := decoder.DecodeAll(src, dst[:0])
	if err != nil {
		return 0, err
	}
	if len(out) > len(dst) {
		return 0, errTooLong
	}
	if len(out) > 0 && &out[0] != &dst[0] {
		copy(dst, out)
	}
	return len(out), nil
}

var (
	gzipReaders    = sync.Pool{New: func() any { return new(gzip.Reader) }}
	deflateReaders = sync.Pool{New: func() any { return flate.NewReader(nil) }}
)

func expandGzip(dst, src []byte) (int, error) {
	reader := gzipReaders.Get().(*gzip.Reader)
	defer gzipReaders.Put(reader)
	if err := reader.Reset(bytes.NewReader(src)); err != nil {
		return 0, err
	}
	return drain(dst, reader)
}

func expandDeflate(dst, src []byte) (int, error) {
	reader := deflateReaders.Get().(io.Reader)
	defer deflateReaders.Put(reader)
	if err := reader.(flate.Resetter).Reset(bytes.NewReader(src), nil); err != nil {
		return 0, err
	}
	return drain(dst, reader)
}

func expandLZ4Frame(dst, src []byte) (int, error) {
	reader := lz4.NewReader(bytes.NewReader(src))
	defer reader.Reset(nil) // which recycles its buffers
	return drain(dst, reader)
}

// drain reads to the end of a stream, where its checksum is.
func drain(dst []byte, reader io.Reader) (int, error) {
	var beyond [1]byte
	for size := 0; ; {
		room := dst[size:]
		if len(room) == 0 {
			room = beyond[:]
		}
		n, err := reader.Read(room)
		switch size += n; {
		case size > len(dst):
			return 0, errTooLong
		case errors.Is(err, io.EOF):
			return size, nil
		case err != nil:
			return 0, err
		}
	}
}

func expandLZ4Block(dst, src []byte) (int, error) { return lz4.UncompressBlock(src, dst) }

// expandLZ4Hadoop also takes the bare blocks and the frames that some writers have put under that name.
func expandLZ4Hadoop(dst, src []byte) (int, error) {
	if n, ok := expandHadoopBlocks(dst, src); ok {
		return n, nil
	}
	if isFrame, _ := lz4.ValidFrameHeader(src); isFrame {
		return expandLZ4Frame(dst, src)
	}
	return expandLZ4Block(dst, src)
}

// expandHadoopBlocks reads sections, each of which is its size and then blocks that follow their lengths.
func expandHadoopBlocks(dst, src []byte) (size int, ok bool) {
	for sectionEnd := 0; len(src) >= 4; {
		number := int(binary.BigEndian.Uint32(src))
		src = src[4:]
		if size == sectionEnd {
			sectionEnd += number
			continue
		}
		if number > len(src) || sectionEnd > len(dst) {
			return 0, false
		}
		n, err := lz4.UncompressBlock(src[:number], dst[size:sectionEnd:sectionEnd])
		if err != nil {
			return 0, false
		}
		size, src = size+n, src[number:]
	}
	return size, len(src) == 0 && size == len(dst)
}
