package parquet

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	library "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	meta "github.com/parquet-go/parquet-go/format"

	"tidemark/internal/format"
	"tidemark/internal/format/columnar/columnartest"
)

type record struct {
	Plain    int64   `parquet:"plain,plain"`
	Delta    int64   `parquet:"delta,delta"`
	Small    int32   `parquet:"small,delta"`
	Coded    *int32  `parquet:"coded,dict"`
	Flag     *bool   `parquet:"flag"`
	Split    float64 `parquet:"split,split"`
	Text     *string `parquet:"text,plain"`
	Prefixed string  `parquet:"prefixed,delta"`
	Word     *string `parquet:"word,dict"`
}

func randomRecords(rows int) ([]record, map[string][]string) {
	r, want := rand.New(rand.NewPCG(3, 4)), map[string][]string{}
	records := make([]record, rows)
	for i := range records {
		null := func() bool { return i/3000%3 == 1 && r.IntN(4) == 0 || i/1000 == 9 }
		text, flag := fmt.Sprint(strings.Repeat("ø", r.IntN(60)), i), r.IntN(2)
		records[i] = record{
			Plain:    note(want, "plain", int64(r.Uint64())),
			Delta:    note(want, "delta", int64(r.Uint64())>>(i/200%64)),
			Small:    note(want, "small", int32(r.Uint32())>>(i/200%32)),
			Coded:    noteUnless(null(), want, "coded", r.Int32N(int32(1+i/50))),
			Split:    note(want, "split", float64(i%1000)+0.5),
			Text:     noteUnless(null(), want, "text", text),
			Prefixed: note(want, "prefixed", text),
			Word:     noteUnless(null(), want, "word", fmt.Sprint("w", r.IntN(1+i))),
		}
		if noteUnless(null(), want, "flag", flag) != nil {
			records[i].Flag = new(flag == 1)
		}
	}
	return records, want
}

func note[T any](want map[string][]string, name string, value T) T {
	want[name] = append(want[name], fmt.Sprint(value))
	return value
}

func noteUnless[T any](null bool, want map[string][]string, name string, value T) *T {
	if null {
		note(want, name, "NULL")
		return nil
	}
	return new(note(want, name, value))
}

func write[T any](t *testing.T, records []T, options ...library.WriterOption) []byte {
	var file bytes.Buffer
	if err := library.Write(&file, records, options...); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestPagesOfEveryEncodingAndCodec(t *testing.T) {
	records, want := randomRecords(20_000)
	for i, codec := range []compress.Codec{&library.Uncompressed, &library.Snappy, &library.Gzip, &library.Zstd, &library.Lz4Raw} {
		data := write(t, records, library.Compression(codec), library.DataPageVersion(1+i%2),
			library.PageBufferSize(3000<<i), library.MaxRowsPerRowGroup(13_001), library.DictionaryMaxBytes(20_000))
		load := columnartest.Load{Format: Format{}}
		if err := load.Read(data); err != nil {
			t.Fatalf("%s: %v", codec, err)
		}
		for name := range want {
			if !slices.Equal(load.Columns[name], want[name]) {
				t.Errorf("%s: column %s differs", codec, name)
			}
		}
	}
}

func TestChunksDecodeAtOnceAndInAnyOrder(t *testing.T) {
	records, want := randomRecords(10_000)
	load := columnartest.Load{Format: Format{}}
	reader, request, err := load.Open(write(t, records, library.MaxRowsPerRowGroup(700)))
	if err != nil {
		t.Fatal(err)
	}
	var chunks []format.Chunk
	for !reader.Drained() {
		chunk, err := reader.Next()
		if err != nil {
			t.Fatal(err)
		}
		chunks = append(chunks, chunk)
	}
	batches := make([]*format.Batch, len(chunks))
	var decoding sync.WaitGroup
	for _, i := range rand.New(rand.NewPCG(5, 6)).Perm(len(chunks)) {
		decoding.Go(func() {
			decoder, err := reader.NewDecoder(request)
			if err == nil {
				decoder.Reset(chunks[i])
				batches[i], err = decoder.Next()
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	decoding.Wait()
	for _, batch := range batches {
		load.Add(request, batch, 0)
	}
	if !reflect.DeepEqual(load.Columns, want) {
		t.Error("the values differ")
	}
}

func TestALargeRowGroupNeedsLittleMemory(t *testing.T) {
	type line struct {
		Text string `parquet:"text,plain"`
	}
	const rows, width = 200_000, 100
	data := write(t, slices.Repeat([]line{{strings.Repeat("x", width)}}, rows), library.Compression(&library.Snappy))
	load := columnartest.Load{Format: Format{}, Discard: true}
	if err := load.Read(data); err != nil || load.Peak > rows*width/5 {
		t.Errorf("it took %d bytes: %v", load.Peak, err)
	}
}

func withFooter(pages, footer []byte) []byte {
	return slices.Concat([]byte(magic), pages, footer, binary.LittleEndian.AppendUint32(nil, uint32(len(footer))), []byte(magic))
}

func encode[T any](t *testing.T, value *T) []byte {
	encoded, err := thrift.Marshal(new(thrift.CompactProtocol), value)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

// oneChunk returns the footer of a file of one INT32 column.
func oneChunk(t *testing.T, chunk pages) []byte {
	return encode(t, &footer{
		Schema: []meta.SchemaElement{{Name: "root", NumChildren: thrift.New[int32](1)}, {Name: "v", Type: thrift.New(meta.Int32)}},
		Rows:   chunk.Values, RowGroups: []rowGroup{{Rows: chunk.Values, Columns: []columnChunk{{Pages: chunk}}}},
	})
}

func onePage(t *testing.T, rows int64, codec meta.CompressionCodec, header meta.PageHeader) []byte {
	page := append(encode(t, &header), 1, 0, 0, 0)
	return withFooter(page, oneChunk(t, pages{Codec: codec, Values: rows, DataOffset: int64(len(magic)), StoredSize: int64(len(page))}))
}

func TestFalseClaimsAreRefused(t *testing.T) {
	page := func(values, stored, size int32) meta.PageHeader {
		return meta.PageHeader{CompressedPageSize: stored, UncompressedPageSize: size, DataPageHeader: thrift.New(meta.DataPageHeader{NumValues: values})}
	}
	summed := page(1, 4, 4)
	summed.CRC = 7
	for want, data := range map[string][]byte{
		"footer claims 4294967295 bytes":           []byte(magic + "\xff\xff\xff\xff" + magic),
		"footer, at byte 4: the data ends":         withFooter(nil, []byte{0x29, 0xfc, 0xff, 0xff, 0xff, 0xff, 0x07}),
		"limit of 64 levels":                       withFooter(nil, bytes.Repeat([]byte{0x1c}, 1<<20)),
		"memory":                                   withFooter(nil, append([]byte{0x29, 0xfc, 0x80, 0x80, 0x40}, make([]byte, 1<<20+1)...)),
		"row group 1 claims 1099511627776 rows":    onePage(t, 1<<40, meta.Uncompressed, page(1, 4, 4)),
		"'v' in row group 1: the page at byte 4":   onePage(t, 1<<30, meta.Uncompressed, page(1<<30, 4, 4)),
		"claims 2 rows, and the row group has 1":   onePage(t, 1, meta.Uncompressed, page(2, 4, 4)),
		"claims 1048576 bytes, which pass the end": onePage(t, 1, meta.Uncompressed, page(1, 1<<20, 4)),
		"the limit is 512 MiB":                     onePage(t, 1, meta.Zstd, page(1, 4, 1<<30)),
		"4 bytes of snappy cannot hold":            onePage(t, 1, meta.Snappy, page(1, 4, 1<<20)),
		"the codec BROTLI is not supported":        onePage(t, 1, meta.Brotli, page(1, 4, 4)),
		"claims 1099511627776 bytes, and the file": withFooter(nil, oneChunk(t, pages{StoredSize: 1 << 40})),
		"checksum is wrong":                        onePage(t, 1, meta.Uncompressed, summed),
	} {
		load := columnartest.Load{Format: Format{}}
		if err := load.Read(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
