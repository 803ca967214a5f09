package segment

import (
	"errors"
	"fmt"
	"log/slog"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/memory"
	"tidemark/internal/storage/shred"
	"tidemark/internal/storage/wire"
	"tidemark/internal/types"
	"tidemark/internal/types/nested"
	"tidemark/internal/vector"
)

const driftBlocks, driftRows = 6, 64

var countsByName = types.MapOf(types.Of(types.String), types.Of(types.BigInt))

// writeDrifting writes MAPs in which "all" is in every row, and each block has so many keys of its own.
func writeDrifting(t testing.TB, keys int) (*Segment, *vfs.MemFS) {
	t.Helper()
	fs := vfs.NewMem()
	dir, err := OpenDirectory(fs, "", memory.NewBudget(1<<30), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = dir.Close() })
	w := dir.NewWriter(driftOptions(false))
	defer w.Close()
	written := writeDriftingRows(t, w, keys)
	s := &Segment{ID: written.ID, Rows: written.Rows, Size: written.Size, dir: dir}
	if err := s.Open(); err != nil {
		t.Fatal(err)
	}
	return s, fs
}

func driftOptions(resident bool) Options {
	return Options{
		Schema: &catalog.Schema{Columns: []catalog.Column{{Type: countsByName}}}, Columns: []int{0}, Resident: resident,
		BlockRows: driftRows, SegmentRows: 1 << 20, BlockBytes: 1 << 20, Paths: shred.DefaultTuning(),
	}
}

func writeDriftingRows(t testing.TB, w *Writer, keys int) *Segment {
	t.Helper()
	var maps vector.Vector
	maps.ResetStrings()
	for row := range driftBlocks * driftRows {
		maps.Data = nested.AppendInt64(nested.AppendString(maps.Data, []byte("all")), int64(row))
		for key := range keys {
			maps.Data = nested.AppendInt64(nested.AppendString(maps.Data, fmt.Append(nil, row/driftRows, "-", key)), int64(row))
		}
		maps.EndString()
	}
	if err := w.Append(t.Context(), []vector.Selection{{Vector: &maps, Rows: vector.Sequence(nil, 0, maps.Len)}}); err != nil {
		t.Fatal(err)
	}
	written, err := w.Flush()
	if err != nil {
		t.Fatal(err)
	}
	return written[0]
}

func seekKey(t *testing.T, s *Segment, key string, block int) *PathReader {
	t.Helper()
	e, err := expr.Builder{}.Call("element_at", expr.NewColumn(0, "m", countsByName), expr.NewString(key))
	if err != nil {
		t.Fatal(err)
	}
	path, _ := shred.PathOf(e)
	r := NewPathReader(path)
	if err := r.Seek(s, 0, block); err != nil {
		t.Fatal(err)
	}
	return r
}

func TestKeysHaveZonesWhereverTheyAppear(t *testing.T) {
	s, _ := writeDrifting(t, 3)
	for block := range driftBlocks {
		want := Zone{HasNull: true}
		if block == 4 {
			want = Zone{HasValue: true, Range: catalog.Range{Low: types.IntValue(4 * driftRows), High: types.IntValue(5*driftRows - 1)}}
		}
		if zone, known := seekKey(t, s, "4-1", block).Zone(); !known || zone != want {
			t.Errorf("block %d has %+v, want %+v", block, zone, want)
		}
	}
}

func TestTheIndexRegionDoesNotGrowWithKeys(t *testing.T) {
	size := func(keys int) int {
		s, _ := writeDrifting(t, keys)
		var index wire.Writer
		s.appendIndex(&index)
		return len(index)
	}
	if few, many := size(1), size(300); many > few+32 {
		t.Errorf("it takes %d bytes with few keys, and %d with many", few, many)
	}
}

func TestAKeyReadsNoOtherAndTestsItsChecksum(t *testing.T) {
	s, fs := writeDrifting(t, 3)
	damaged := seekKey(t, s, "2-0", 2)
	var part storedPart
	if err := part.read(damaged.route.parts[damaged.source.Part].index.Flat(2)); err != nil {
		t.Fatal(err)
	}
	file, err := fs.OpenReadWrite(s.dir.path(s.ID), vfs.WriteCategoryUnspecified)
	if err == nil {
		_, err = file.WriteAt([]byte{0xff}, part.offset)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
	if v, err := seekKey(t, s, "2-1", 2).Values(0, driftRows, nil); err != nil || v.Int(1) != 2*driftRows+1 {
		t.Errorf("another key gave %v", err)
	}
	if _, err := damaged.Values(0, driftRows, nil); !errors.Is(err, wire.ErrCorrupt) {
		t.Errorf("the key gave %v", err)
	}
	if _, err := s.Page(0, 2, Scan, nil); !errors.Is(err, wire.ErrCorrupt) {
		t.Errorf("the whole page gave %v", err)
	}
}

func FuzzStoredPart(f *testing.F) {
	for _, bounds := range []*vector.Vector{nil, vector.Const(types.Bytes, types.Value{Bytes: "ebb"}, 2), vector.Const(types.Floating, types.Value{}, 2)} {
		var w wire.Writer
		appendStoredPart(&w, &shred.Part{Traits: shred.Traits{Holds: shred.Scalars}, Bounds: bounds}, 7)
		f.Add([]byte(w))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := new(storedPart).read(data); err != nil && !errors.Is(err, wire.ErrCorrupt) {
			t.Error(err)
		}
	})
}
