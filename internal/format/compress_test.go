package format

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

const sample = "tide,high\ntide,low\n"

func compressed(w io.WriteCloser, into *bytes.Buffer) []byte {
	if _, err := io.WriteString(w, sample); errors.Join(err, w.Close()) != nil {
		panic("cannot compress")
	}
	defer into.Reset()
	return bytes.Clone(into.Bytes())
}

type member struct {
	codec Codec
	bytes []byte
}

func members() []member {
	var b bytes.Buffer
	raw, _ := flate.NewWriter(&b, flate.DefaultCompression)
	dense, _ := zstd.NewWriter(&b)
	bare := lz4.NewWriter(&b)
	_ = bare.Apply(lz4.ChecksumOption(false))
	return []member{
		{Gzip, compressed(gzip.NewWriter(&b), &b)}, {Deflate, compressed(zlib.NewWriter(&b), &b)}, {Deflate, compressed(raw, &b)},
		{LZ4, compressed(lz4.NewWriter(&b), &b)}, {LZ4, compressed(bare, &b)}, {Zstd, compressed(dense, &b)},
		{Bzip2, []byte("\x42\x5a\x68\x39\x31\x41\x59\x26\x53\x59\xc0\xec\xe9\x18\x00\x00\x08\x51\x80\x00\x10\x00\x04\x06\xe4" +
			"\x84\x80\x20\x00\x31\x00\xd3\x4d\x02\x54\xd0\x79\x4d\xa4\x5e\x18\x8a\x6e\x0b\x77\x64\xc1\x77\x24\x53\x85\x09\x0c\x0e\xce\x91\x80")},
	}
}

func TestMembersFollowEachOther(t *testing.T) {
	for _, m := range members() {
		for count := range 3 {
			text, err := io.ReadAll(Decompress(m.codec, iotest.OneByteReader(bytes.NewReader(bytes.Repeat(m.bytes, count)))))
			if err != nil || string(text) != strings.Repeat(sample, count) {
				t.Errorf("%d members of %s: got %q and %v", count, m.codec, text, err)
			}
		}
	}
}

func TestAnInputThatIsCutOffFails(t *testing.T) {
	lost := errors.New("lost")
	for _, m := range members() {
		two := bytes.Repeat(m.bytes, 2)
		for size := 1; size < len(two); size++ {
			if _, err := io.ReadAll(Decompress(m.codec, bytes.NewReader(two[:size]))); (err == nil) != (size == len(m.bytes)) {
				t.Errorf("%d bytes of two %s members of %d: got %v", size, m.codec, len(m.bytes), err)
			}
			broken := io.MultiReader(bytes.NewReader(two[:size]), iotest.ErrReader(lost))
			if _, err := io.ReadAll(Decompress(m.codec, broken)); !errors.Is(err, lost) {
				t.Errorf("a source of %s that fails after %d bytes: got %v", m.codec, size, err)
			}
		}
		if _, err := io.ReadAll(Decompress(m.codec, strings.NewReader(string(m.bytes)+sample))); err == nil {
			t.Errorf("text after %s was accepted", m.codec)
		}
	}
}

func TestExpansionIsLimited(t *testing.T) {
	w, _ := zstd.NewWriter(nil)
	bomb := bytes.Repeat(w.EncodeAll(make([]byte, 8<<20), nil), 1000)
	size, err := io.Copy(io.Discard, Decompress(Zstd, iotest.OneByteReader(bytes.NewReader(bomb))))
	if !errors.Is(err, errExpands) || size > 2*freeBytes {
		t.Errorf("got %v after %d bytes", err, size)
	}
}

func TestAZstdWindowIsLimited(t *testing.T) {
	const gigabyteWindow = "\x28\xb5\x2f\xfd\x00\xa0\x01\x00\x00"
	if _, err := io.ReadAll(Decompress(Zstd, strings.NewReader(gigabyteWindow))); err == nil || !strings.Contains(err.Error(), "8 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestCodecOfFile(t *testing.T) {
	for name, want := range map[string]Codec{"a.csv.GZ": Gzip, "a.zst": Zstd, "gz": Plain, "a.gz/b.csv": Plain} {
		if got := CodecOfFile(name); got != want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func FuzzDecompress(f *testing.F) {
	all := members()
	for i, m := range all {
		f.Add(uint8(i), m.bytes)
	}
	f.Fuzz(func(t *testing.T, which uint8, input []byte) {
		size, _ := io.Copy(io.Discard, Decompress(all[int(which)%len(all)].codec, bytes.NewReader(input)))
		if size > freeBytes+maxRatio*int64(len(input)) {
			t.Errorf("%d bytes became %d", len(input), size)
		}
	})
}
