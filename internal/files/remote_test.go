package files

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"tidemark/internal/filestore"
	"tidemark/internal/filestore/s3test"
	"tidemark/internal/format/columnar"
	"tidemark/internal/memory"
)

func TestWindowsGiveTheBytesOfAnS3File(t *testing.T) {
	server, content := s3test.Start(t), make([]byte, 1<<20)
	source := rand.NewChaCha8([32]byte{})
	_, _ = source.Read(content)
	if err := filestore.Put(t.Context(), server.Store, "f", bytes.NewReader(content)); err != nil {
		t.Fatal(err)
	}
	data, err := openRandom(t.Context(), &File{File: filestore.File{Name: "f", Size: int64(len(content))}, Source: server.Store})
	if err != nil {
		t.Fatal(err)
	}
	w := &windows{file: data.(*remoteFile), account: memory.NewBudget(1 << 30).NewAccount(), wait: func(work func() error) error { return work() }}
	random := rand.New(source)
	for range 5 {
		// So many extents leave each the least window, which the two long ones outgrow.
		extents := []columnar.Extent{{Start: 200_000, End: 600_100}, {Start: 600_000, End: int64(len(content))}, {Start: -5, End: 9}}
		for range aheadBytes / leastWindow {
			start := random.Int64N(150_000)
			extents = append(extents, columnar.Extent{Start: start, End: start + 1 + random.Int64N(500)})
		}
		if err := w.expect(extents); err != nil {
			t.Fatal(err)
		}
		for range 40 {
			offset := random.IntN(len(content))
			got := make([]byte, random.IntN(min(len(content)-offset, 3*leastWindow))>>random.IntN(8))
			if n, err := w.ReadAt(got, int64(offset)); err != nil || !bytes.Equal(got[:n], content[offset:][:len(got)]) {
				t.Fatalf("%d bytes at %d: got %d, %v", len(got), offset, n, err)
			}
		}
	}
}
