package format

import (
	"bufio"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"tidemark/internal/types"
)

// Codec is a way of compressing a whole input. Its value is its usual name and file suffix.
type Codec string

// The codecs.
const (
	Plain   Codec = ""
	Gzip    Codec = "gz"
	Bzip2   Codec = "bz2"
	LZ4     Codec = "lz4"
	Deflate Codec = "deflate"
	Zstd    Codec = "zstd"
)

var codecNames = map[string]Codec{
	"plain": Plain, "none": Plain, "identity": Plain, "gz": Gzip, "gzip": Gzip, "x-gzip": Gzip, "bz2": Bzip2, "bzip2": Bzip2,
	"lz4": LZ4, "lz4frame": LZ4, "deflate": Deflate, "zstd": Zstd, "zst": Zstd,
}

const (
	// An input may grow to freeBytes, and beyond that to maxRatio times its size, which gzip cannot reach.
	freeBytes = 256 << 20
	maxRatio  = 1100
	// maxWindow is the most history that a zstd frame may ask to have kept. It is HTTP's limit too.
	maxWindow = 8 << 20
)

var errExpands = fmt.Errorf("it expands past the limit of %d MiB plus %d times its size", freeBytes>>20, maxRatio)

// CodecNamed ignores case.
func CodecNamed(name string) (Codec, error) {
	codec, known := codecNames[strings.ToLower(name)]
	if !known {
		return Plain, fmt.Errorf("%s is not supported; use gz, bz2, lz4, deflate or zstd", types.Quote(name))
	}
	return codec, nil
}

// CodecOfFile returns the codec that a file's suffix names.
func CodecOfFile(name string) Codec {
	return codecNames[strings.ToLower(strings.TrimPrefix(path.Ext(name), "."))]
}

// Memory returns the most bytes that decompressing holds.
func (c Codec) Memory() int64 {
	switch c {
	case Plain:
		return 0
	case Gzip, Deflate:
		return 256 << 10
	default: // an LZ4 block and its source, or bzip2's tables, are no larger
		return maxWindow
	}
}

// Decompress returns what source holds, which may be several compressed members, or no bytes at all.
// It starts no goroutine. An error of source comes out as it is.
func Decompress(codec Codec, source io.Reader) io.Reader {
	if codec == Plain {
		return source
	}
	d := &decompressor{codec: codec, source: countedReader{Reader: source}}
	d.buffered = bufio.NewReaderSize(&d.source, 64<<10)
	return d
}

type countedReader struct {
	io.Reader
	bytes   int64
	failure error
}

func (r *countedReader) Read(buffer []byte) (int, error) {
	n, err := r.Reader.Read(buffer)
	if r.bytes += int64(n); err != nil && !errors.Is(err, io.EOF) {
		r.failure = err
	}
	return n, err
}

type decompressor struct {
	codec    Codec
	source   countedReader
	buffered *bufio.Reader
	member   io.Reader // nil between members
	produced int64
}

func (d *decompressor) Read(buffer []byte) (n int, err error) {
	if d.member == nil {
		if _, err := d.buffered.Peek(1); err != nil {
			return 0, err
		}
		d.member, err = d.open()
	}
	if err == nil {
		if n, err = d.member.Read(buffer); errors.Is(err, io.EOF) {
			d.member, err = nil, nil
		}
	}
	if d.produced += int64(n); d.produced > freeBytes+maxRatio*d.source.bytes {
		err = errExpands
	}
	switch {
	case d.source.failure != nil:
		return 0, d.source.failure
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return 0, fmt.Errorf("the input cannot be read as %s: it is cut off, or is not in that form", d.codec)
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return 0, fmt.Errorf("the zstd input needs more than the limit of %d MiB of history; compress it without --long and --ultra", maxWindow>>20)
	case err != nil:
		return 0, fmt.Errorf("the input cannot be read as %s: %w", d.codec, err)
	}
	return n, nil
}

func (d *decompressor) open() (io.Reader, error) {
	switch d.codec {
	case Gzip:
		return gzip.NewReader(d.buffered)
	case Bzip2:
		return bzip2.NewReader(d.buffered), nil
	case LZ4:
		return lz4.NewReader(d.buffered), nil
	case Zstd:
		return zstd.NewReader(d.buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	}
	// Programs disagree on whether "deflate" has zlib's wrapper.
	if head, _ := d.buffered.Peek(2); len(head) == 2 && head[0]&0x8f == 8 && (int(head[0])<<8|int(head[1]))%31 == 0 {
		return zlib.NewReader(d.buffered)
	}
	return flate.NewReader(d.buffered), nil
}
