package parquet

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	library "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	meta "github.com/parquet-go/parquet-go/format"

	"tidemark/internal/format/columnar/columnartest"
)

func TestRandomListsOverManyPagesAndBatches(t *testing.T) {
	type stop struct {
		Port  *string `parquet:"port,dict"`
		Hours []int32 `parquet:"hours"`
	}
	type voyage struct {
		Stops []stop `parquet:"stops,list"`
	}
	r, voyages := rand.New(rand.NewPCG(5, 6)), make([]voyage, 20_000)
	var want []string
	for i := range voyages {
		var stops []string
		for range r.IntN(4) * r.IntN(2+r.IntN(1000)/999*5000) {
			s, port := stop{Hours: make([]int32, r.IntN(3))}, "null"
			if r.IntN(4) > 0 {
				s.Port = new(fmt.Sprint("p", r.IntN(50)))
				port = `"` + *s.Port + `"`
			}
			for h := range s.Hours {
				s.Hours[h] = r.Int32N(24)
			}
			voyages[i].Stops = append(voyages[i].Stops, s)
			stops = append(stops, fmt.Sprintf(`{"port":%s, "hours":%s}`, port, strings.ReplaceAll(fmt.Sprint(s.Hours), " ", ", ")))
		}
		want = append(want, "["+strings.Join(stops, ", ")+"]")
	}
	for version := range 2 {
		load := columnartest.Load{Format: Format{}}
		data := write(t, voyages, library.DataPageVersion(1+version), library.PageBufferSize(5000), library.MaxRowsPerRowGroup(13_001))
		if err := load.Read(data); err != nil || !slices.Equal(load.Columns["stops"], want) {
			t.Errorf("version %d: the values differ: %v", 1+version, err)
		}
	}
}

// levelPage is a page of INT32s. Each level is a run of its own.
func levelPage(t *testing.T, repetitions, definitions []byte, values ...byte) []byte {
	var body []byte
	for _, levels := range [][]byte{repetitions, definitions} {
		body = binary.LittleEndian.AppendUint32(body, uint32(2*len(levels)))
		for _, level := range levels {
			body = append(body, 1<<1, level)
		}
	}
	for _, value := range values {
		body = append(body, value, 0, 0, 0)
	}
	header := meta.DataPageHeader{NumValues: int32(len(repetitions)), RepetitionLevelEncoding: meta.RLE, DefinitionLevelEncoding: meta.RLE}
	size := int32(len(body))
	return append(encode(t, &meta.PageHeader{CompressedPageSize: size, UncompressedPageSize: size, DataPageHeader: thrift.New(header)}), body...)
}

func TestShapesOfOldWriters(t *testing.T) {
	group := func(name string, repetition meta.FieldRepetitionType) meta.SchemaElement {
		return meta.SchemaElement{Name: name, RepetitionType: thrift.New(repetition), NumChildren: thrift.New[int32](1)}
	}
	number := func(repetition meta.FieldRepetitionType) meta.SchemaElement {
		return meta.SchemaElement{Name: "n", RepetitionType: thrift.New(repetition), Type: thrift.New(meta.Int32)}
	}
	list, keys := group("v", meta.Required), group("v", meta.Required)
	list.ConvertedType, keys.ConvertedType = thrift.New(deprecated.List), thrift.New(deprecated.MapKeyValue)
	bare := number(meta.Repeated)
	bare.Name = "v"
	// The first record runs over two pages.
	data := slices.Concat(levelPage(t, []byte{0}, []byte{1}, 4), levelPage(t, []byte{1, 0, 0}, []byte{1, 0, 1}, 5, 6))
	const numbers, structs = "[4, 5]|[]|[6]", `[{"n":4}, {"n":5}]|[]|[{"n":6}]`
	for _, c := range []struct {
		schema []meta.SchemaElement
		rows   int64
		want   string
	}{
		{[]meta.SchemaElement{bare}, 3, numbers},
		{[]meta.SchemaElement{list, number(meta.Repeated)}, 3, numbers},
		{[]meta.SchemaElement{list, group("bag", meta.Repeated), number(meta.Required)}, 3, numbers},
		{[]meta.SchemaElement{keys, group("map", meta.Repeated), number(meta.Required)}, 3, numbers},
		{[]meta.SchemaElement{list, group("array", meta.Repeated), number(meta.Required)}, 3, structs},
		{[]meta.SchemaElement{list, group("v_tuple", meta.Repeated), number(meta.Required)}, 3, structs},
		{[]meta.SchemaElement{group("v", meta.Repeated), number(meta.Required)}, 3, structs},
		{[]meta.SchemaElement{bare}, 2, "column 'v' in row group 1: its levels do not give the rows of the row group"},
		{[]meta.SchemaElement{bare}, 4, "column 'v' in row group 1: its levels do not give the rows of the row group"},
	} {
		chunk := columnChunk{Pages: pages{Values: 4, DataOffset: int64(len(magic)), StoredSize: int64(len(data))}}
		end := encode(t, &footer{
			Schema: append([]meta.SchemaElement{group("root", meta.Required)}, c.schema...),
			Rows:   c.rows, RowGroups: []rowGroup{{Rows: c.rows, Columns: []columnChunk{chunk}}},
		})
		load := columnartest.Load{Format: Format{}}
		err := load.Read(withFooter(data, end))
		if got := strings.Join(load.Columns["v"], "|"); got != c.want && fmt.Sprint(err) != c.want {
			t.Errorf("got %s and %v, want %s", got, err, c.want)
		}
	}
}
