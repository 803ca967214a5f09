package spill

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"tidemark/internal/memory"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage/wire"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

func openSpace(t *testing.T, fs vfs.FS) *Space {
	t.Helper()
	directory, err := Open(fs, "spill", slog.Default())
	if err != nil {
		t.Fatal(err)
	}
	space := &Space{Directory: directory}
	t.Cleanup(space.Close)
	return space
}

func TestFilesAreForTheirOwnerAlone(t *testing.T) {
	t.Chdir(t.TempDir())
	space := openSpace(t, vfs.Default)
	file := &File{space: space}
	if err := space.create(file); err != nil {
		t.Fatal(err)
	}
	if info, err := file.handle.Stat(); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v, %v", info, err)
	}
}

// crampedFS has a fixed room left, whatever is written.
type crampedFS struct {
	vfs.FS
	room uint64
}

func (fs crampedFS) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{AvailBytes: fs.room}, nil
}

func TestFilesTakeNoMoreThanTheyLeave(t *testing.T) {
	file := openSpace(t, crampedFS{vfs.NewMem(), roomCheckBytes + 1}).NewFile()
	data := make([]byte, roomCheckBytes)
	for range 2 { // the room is back once the file is gone
		if err := file.write(data); err != nil {
			t.Fatal(err)
		}
		file.end = roomCheckBytes
		if err := file.write(data); sqlerr.CodeOf(err) != sqlerr.DiskFull {
			t.Fatalf("past the limit: %v", err)
		}
		file.Remove()
	}
}

// randomBatch has a column of each class, in layouts that vary with the values.
func randomBatch(random *rand.Rand, rows int) *vector.Batch {
	spread, wide := 1+random.IntN(300), random.IntN(3) == 0
	batch := &vector.Batch{Len: rows, Live: vector.NewMask(rows)}
	for _, class := range []types.Class{types.Integral, types.Floating, types.Bytes} {
		builder := new(vector.Builder)
		builder.Reset(class)
		for range rows {
			n := random.IntN(spread)
			value := types.Value{Null: n == 5, Int: types.Int128From(int64(n - 2)), Float: float64(n), Bytes: fmt.Sprint(n)}
			if n == 0 {
				value.Float = math.Copysign(0, random.NormFloat64())
			}
			if wide && n == 7 {
				value.Int.Hi = 9
			}
			builder.AppendValue(value)
		}
		batch.Columns = append(batch.Columns, builder.Pack())
	}
	for row := range rows {
		if wide || random.IntN(4) > 0 {
			batch.Live.Set(row)
		}
	}
	return batch
}

func cell(column *vector.Vector, row int) string {
	value := column.Value(row)
	value.Float += 0 // makes -0 and 0 alike
	return fmt.Sprint(value)
}

func rowsOf(batch *vector.Batch) (rows [][3]string) {
	for _, row := range batch.LiveRows(nil) {
		var cells [3]string
		for i, column := range batch.Columns {
			cells[i] = cell(column, int(row))
		}
		rows = append(rows, cells)
	}
	return rows
}

func readAll(t *testing.T, file *File) (rows [][3]string) {
	t.Helper()
	var reader Reader
	for i := range file.Batches() {
		batch, err := reader.Read(file, i)
		if err != nil {
			t.Fatal(err)
		}
		rows = append(rows, rowsOf(batch)...)
	}
	return rows
}

func TestFileGivesBackItsRowsInOrder(t *testing.T) {
	random, file := rand.New(rand.NewPCG(1, 2)), openSpace(t, vfs.NewMem()).NewFile()
	var want [][3]string
	for range 50 {
		batch := randomBatch(random, random.IntN(200))
		if err := file.Append(batch); err != nil {
			t.Fatal(err)
		}
		want = append(want, rowsOf(batch)...)
	}
	if got := readAll(t, file); !slices.Equal(got, want) || file.Rows() != len(want) {
		t.Errorf("read %d rows of %d, which are not the %d written", len(got), file.Rows(), len(want))
	}
}

func TestEqualKeysMeetInOnePart(t *testing.T) {
	random, budget := rand.New(rand.NewPCG(3, 4)), memory.NewBudget(1<<20)
	for key := range 3 {
		partitioner, err := openSpace(t, vfs.NewMem()).NewPartitioner(budget.NewAccount(), []int{key}, key)
		if err != nil {
			t.Fatal(err)
		}
		missing := map[[3]string]int{}
		for range 40 {
			batch := randomBatch(random, 1+random.IntN(400))
			for _, row := range rowsOf(batch) {
				missing[row]++
			}
			if err := partitioner.Add(batch); err != nil {
				t.Fatal(err)
			}
		}
		files, err := partitioner.Finish()
		if err != nil || budget.Used() != 0 {
			t.Fatalf("finishing gave %v and left %d bytes reserved", err, budget.Used())
		}
		partOf := map[string]int{}
		for part, file := range files {
			for _, row := range readAll(t, file) {
				if other, seen := partOf[row[key]]; seen && other != part {
					t.Fatalf("%s is in parts %d and %d", row[key], other, part)
				}
				partOf[row[key]] = part
				missing[row]--
			}
		}
		for row, count := range missing {
			if count != 0 {
				t.Fatalf("%d of %v are missing", count, row)
			}
		}
	}
}

func TestDamageIsNoticed(t *testing.T) {
	file := openSpace(t, vfs.NewMem()).NewFile()
	if err := file.Append(randomBatch(rand.New(rand.NewPCG(5, 6)), 100)); err != nil {
		t.Fatal(err)
	}
	if _, err := file.handle.WriteAt([]byte("damage"), 40); err != nil {
		t.Fatal(err)
	}
	if _, err := new(Reader).Read(file, 0); !errors.Is(err, wire.ErrCorrupt) {
		t.Errorf("got %v", err)
	}
}

func TestNoFileOutlivesAFailureOrACrash(t *testing.T) {
	disk, batch := vfs.NewMem(), randomBatch(rand.New(rand.NewPCG(7, 8)), 100)
	requireFiles := func(want int) {
		t.Helper()
		if names, err := disk.List("spill"); err != nil || len(names) != want {
			t.Fatalf("the folder holds %v (%v), want %d files", names, err, want)
		}
	}
	full := openSpace(t, errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileWriteAt {
			return errorfs.ErrInjected
		}
		return nil
	})))
	if err := full.NewFile().Append(batch); !errors.Is(err, errorfs.ErrInjected) {
		t.Fatalf("got %v", err)
	}
	full.Close()
	requireFiles(0)

	abandoned := &Space{Directory: full.Directory}
	abandoned.Directory.fs = disk
	if err := abandoned.NewFile().Append(batch); err != nil {
		t.Fatal(err)
	}
	requireFiles(1)
	openSpace(t, disk)
	requireFiles(0)
}

func TestPlainFileGivesBackItsBytesOrAnError(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	file, err := openSpace(t, vfs.NewMem()).NewPlainFile()
	var want []byte
	for err == nil && len(want) < 6*plainBlock {
		data := make([]byte, random.IntN(2*plainBlock))
		for i := range data {
			data[i] = byte(random.Uint32())
		}
		want = append(want, data...)
		_, err = file.Write(data)
	}
	const flipped = 3*plainBlock + 5
	if err == nil {
		_, err = file.file.handle.WriteAt([]byte{want[flipped] ^ 1}, flipped)
	}
	if err != nil {
		t.Fatal(err)
	}
	for range 500 {
		start, got := random.IntN(len(want))&^(random.IntN(2)*(plainBlock-1)), make([]byte, 1+random.IntN(3*plainBlock))
		end := min(start+len(got), len(want))
		n, err := file.ReadAt(got, int64(start))
		if start < 4*plainBlock && end > 3*plainBlock {
			if !errors.Is(err, wire.ErrCorrupt) {
				t.Fatalf("bytes %d to %d gave %v", start, end, err)
			}
		} else if !slices.Equal(got[:n], want[start:end]) || errors.Is(err, io.EOF) != (n < len(got)) {
			t.Fatalf("bytes %d to %d differ: %v", start, end, err)
		}
	}
}
