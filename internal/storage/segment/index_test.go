package segment

import (
	"errors"
	"testing"

	"tidemark/internal/storage/wire"
)

// FuzzIndex gives a file an index that has passed its checksum, and reads all that the index leads to.
func FuzzIndex(f *testing.F) {
	written, _ := writeDrifting(f, 2)
	var seed wire.Writer
	written.appendIndex(&seed)
	f.Add([]byte(seed))
	f.Fuzz(func(t *testing.T, index []byte) {
		s := &Segment{ID: written.ID, Rows: written.Rows, Size: written.Size, dir: written.dir}
		defer func() { _ = s.closeFile() }()
		r := wire.NewReader(index)
		s.readIndex(r)
		wantDamageOrNil(t, r.Err())
		if r.Err() == nil {
			readEverything(t, s)
		}
	})
}

func FuzzResident(f *testing.F) {
	written, _ := writeDrifting(f, 1)
	w := written.dir.NewWriter(driftOptions(true))
	defer w.Close()
	var seed wire.Writer
	writeDriftingRows(f, w, 1).AppendResident(&seed)
	f.Add([]byte(seed))
	f.Fuzz(func(t *testing.T, data []byte) {
		r := wire.NewReader(data)
		s := ReadResident(r)
		wantDamageOrNil(t, r.Err())
		if r.Err() == nil {
			readEverything(t, s)
		}
	})
}

func readEverything(t *testing.T, s *Segment) {
	if s.Blocks() == 0 {
		t.Fatal("a segment has no block")
	}
	for block := range s.Blocks() {
		s.FirstKey(block).Compare(s.FirstKey(block))
		s.LastKey(block).Compare(s.LastKey(block))
		for column := range s.columnIDs {
			s.Zone(column, block)
			v, err := s.Page(column, block, Once, nil)
			if wantDamageOrNil(t, err); err == nil && v.Len != s.BlockRows(block) {
				t.Fatalf("a page has %d rows, and its block %d", v.Len, s.BlockRows(block))
			}
		}
	}
}

func wantDamageOrNil(t *testing.T, err error) {
	t.Helper()
	if err != nil && !errors.Is(err, wire.ErrCorrupt) {
		t.Fatalf("got %v, want it marked as damage", err)
	}
}
