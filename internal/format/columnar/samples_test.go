package columnar_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tidemark/internal/format"
	"tidemark/internal/format/arrow"
	"tidemark/internal/format/columnar/columnartest"
	"tidemark/internal/format/orc"
	"tidemark/internal/format/parquet"
	"tidemark/internal/types"
)

var formats = map[string]format.Format{".parquet": parquet.Format{}, ".orc": orc.Format{}, ".arrow": arrow.Format{}}

// samples were written by testdata/write.py. Each has so many columns that can be read.
var samples = map[string]int{
	"dictionary.parquet": 27, "encodings.parquet": 27, "int96.parquet": 3, "v11.orc": 18, "v12.orc": 18,
	"nested.parquet": 6, "paged.parquet": 6, "nested.orc": 5, "nested.arrow": 6, "views.arrow": 3,
	"plain.arrow": 26, "varied.arrow": 6, "file.arrow": 2, "deltas.arrow": 2, "replaced.arrow": 2,
}

func sample(t testing.TB, name string) []byte {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func newLoad(t testing.TB, name string) *columnartest.Load {
	zone, err := types.LoadZone("America/New_York")
	if err != nil {
		t.Fatal(err)
	}
	return &columnartest.Load{Format: formats[filepath.Ext(name)], Zone: zone}
}

func wantedColumns(t *testing.T) map[string][]string {
	want := map[string][]string{}
	for line := range strings.Lines(string(sample(t, "want.tsv"))) {
		cells := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		want[cells[0]] = cells[1:]
	}
	return want
}

func TestSamplesHaveTheirValues(t *testing.T) {
	want := wantedColumns(t)
	for name, columns := range samples {
		load := newLoad(t, name)
		if err := load.Read(sample(t, name)); err != nil || len(load.Columns) != columns {
			t.Errorf("%s: got %d columns: %v", name, len(load.Columns), err)
		}
		for column, got := range load.Columns {
			if !slices.Equal(got, want[column]) {
				t.Errorf("%s, %s:\ngot  %q\nwant %q", name, column, got, want[column])
			}
		}
	}
}

func TestAFaultInAPartRejectsItsRowAndSaysWhere(t *testing.T) {
	for _, name := range []string{"nested.parquet", "nested.orc", "nested.arrow"} {
		load := newLoad(t, name)
		if err := load.Read(bytes.ReplaceAll(sample(t, name), []byte("neap"), []byte("n\xc3ap"))); err != nil {
			t.Fatal(err)
		}
		const place = "value 2: element 1: field 'Name': "
		if len(load.Rejects) != 2 || load.Rejects[1].Line != 5 || !strings.HasPrefix(load.Rejects[0].Reason.Error(), place) {
			t.Errorf("%s: got %v", name, load.Rejects)
		}
	}
}

func TestArrowStreamsFollowEachOther(t *testing.T) {
	load, deltas := newLoad(t, ".arrow"), sample(t, "deltas.arrow")
	if err := load.Read(slices.Concat(deltas, sample(t, "replaced.arrow"), deltas)); err != nil {
		t.Fatal(err)
	}
	if got, want := load.Columns["text"], slices.Repeat(wantedColumns(t)["text"], 3); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if err := load.Read(slices.Concat(deltas, sample(t, "plain.arrow"))); err == nil || !strings.Contains(err.Error(), "schema differs") {
		t.Errorf("got %v", err)
	}
}

func TestInvalidTextRejectsItsRowsEvenIfLenient(t *testing.T) {
	for _, name := range []string{"v12.orc", "plain.arrow", "deltas.arrow"} {
		load := newLoad(t, name)
		load.Lenient = true
		if err := load.Read(bytes.ReplaceAll(sample(t, name), []byte("ebb"), []byte("e\xc3b"))); err != nil {
			t.Fatal(err)
		}
		if len(load.Rejects) != 2 || load.Rejects[1].Line != 5 || !strings.Contains(load.Rejects[0].Reason.Error(), "UTF-8") {
			t.Errorf("%s: got %v", name, load.Rejects)
		}
	}
}

func TestCutOffSamplesFail(t *testing.T) {
	for name := range samples {
		data, load := sample(t, name), newLoad(t, name)
		if name == "file.arrow" { // its footer is not read
			data, _, _ = bytes.Cut(data, []byte("\xff\xff\xff\xff\x00\x00\x00\x00"))
		}
		for size := 1; size < len(data); size += 14 { // an Arrow stream may end between messages, at an even size
			if load.Read(data[:size]) == nil {
				t.Errorf("%s: its first %d bytes load", name, size)
			}
		}
	}
}

// survive checks that a fault, if there is one, is reported as that of the input.
func survive(t *testing.T, f format.Format, data []byte) {
	load := columnartest.Load{Format: f, Discard: true}
	if err := load.Read(data); err != nil && strings.Contains(err.Error(), "internal error") {
		t.Fatal(err)
	}
}

func TestDamagedSamplesCauseNoPanic(t *testing.T) {
	for name := range samples {
		data := sample(t, name)
		for at := 0; at < len(data); at += 1 + len(data)/400 {
			was := data[at]
			data[at] = []byte{0xff, was + 1, 0, was ^ 0x40}[at/7%4]
			survive(t, formats[filepath.Ext(name)], data)
			data[at] = was
		}
	}
}

func fuzz(f *testing.F, suffix string) {
	for name := range samples {
		if filepath.Ext(name) == suffix {
			f.Add(sample(f, name))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) { survive(t, formats[suffix], data) })
}

func FuzzParquet(f *testing.F) { fuzz(f, ".parquet") }
func FuzzORC(f *testing.F)     { fuzz(f, ".orc") }
func FuzzArrow(f *testing.F)   { fuzz(f, ".arrow") }
