package txn

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"tidemark/internal/catalog"
	"tidemark/internal/storage"
	"tidemark/internal/storage/wire"
	"tidemark/internal/txn/disk"
	"tidemark/internal/types"
)

func ints(values ...int64) row {
	r := make(row, len(values))
	for i, value := range values {
		r[i] = types.IntValue(value)
	}
	return r
}

// eventSchema has rows of key, sequence, delete sign and version.
func eventSchema(onWrite bool) *catalog.Schema {
	schema := newSchema(catalog.Unique, 1, nullable(types.BigInt), nullable(types.BigInt))
	schema.MergeOnWrite, schema.Sequence = onWrite, []int{1}
	return schema
}

func (n testNode) segmentFiles(t *testing.T) []string {
	t.Helper()
	names, err := n.config.FS.List(n.config.FS.PathJoin(n.config.Dir, disk.SegmentsFolder))
	must(t, err)
	return names
}

func TestConcurrentWritersShareCommitsAndLoseNothing(t *testing.T) {
	schemas := modelSchemas()
	sums := newSchema(catalog.Aggregate, 1, nullable(types.Int), merged(types.Int, catalog.MergeSum))
	for name, schema := range map[string]*catalog.Schema{"sum": sums, "sequence": eventSchema(true), "rows": schemas["duplicate"]} {
		t.Run(name, func(t *testing.T) {
			tuning := storage.TinyTuning()
			tuning.BlockRows, tuning.SegmentRows = 32, 64
			n := createNode(t, testConfig(vfs.NewMem(), tuning), schema, 2)
			random, want := rand.New(rand.NewPCG(1, 2)), model{schema: schema}
			var writers sync.WaitGroup
			for writer := range 8 {
				rows := randomRows(random, schema, 100)
				if schema.Sequence != nil { // with distinct sequences the order of commits cannot matter
					for i, r := range rows {
						r[1] = types.IntValue(int64(random.IntN(1000)*1000 + writer*100 + i))
					}
				}
				want = want.with(rows)
				writers.Go(func() {
					for pair := range slices.Chunk(rows, 2) {
						if err := n.write("", pair...); err != nil {
							t.Error(err)
						}
					}
				})
			}
			writers.Wait()
			all := want.visible(func(row) bool { return true })
			n.expect(t, all...)
			n.reopen(t).expect(t, all...)
		})
	}
}

func TestSnapshotOutlivesWritesAndCompaction(t *testing.T) {
	n := createNode(t, testConfig(vfs.NewMem(), storage.TinyTuning()), eventSchema(true), 2)
	must(t, n.write("", ints(1, 1, 0, 0), ints(2, 1, 0, 0)))
	must(t, n.Compact(t.Context(), n.table()))
	snap := n.Snapshot()
	defer snap.Release()
	must(t, n.write("", ints(1, 2, 1, 0), ints(2, 2, 0, 0), ints(3, 2, 0, 0)))
	must(t, n.Compact(t.Context(), n.table()))

	n.expect(t, `"2"|"2"|`, `"3"|"2"|`)
	got, err := readSnapshot(snap)
	must(t, err)
	if want := []string{`"1"|"1"|`, `"2"|"1"|`}; !slices.Equal(got, want) {
		t.Errorf("the snapshot shows %v, want %v", got, want)
	}
}

func TestDroppingFreesFilesAndMemoryAndFailsOpenWrites(t *testing.T) {
	n := createNode(t, testConfig(vfs.NewMem(), storage.TinyTuning()), eventSchema(true), 2)
	random := rand.New(rand.NewPCG(3, 4))
	for size := range 30 {
		must(t, n.write("", randomRows(random, n.table().Schema, size*size%97)...))
	}
	tx, err := n.stage("", randomRows(random, n.table().Schema, 200))
	must(t, err)
	must(t, n.Alter(t.Context(), catalog.Change{Action: catalog.DropTable, Database: "d", Name: "t"}))
	if _, err := tx.Commit(t.Context()); err == nil || !strings.Contains(err.Error(), "dropped") {
		t.Errorf("committing to a dropped table gave %v", err)
	}
	must(t, n.Close())
	if files, used := n.segmentFiles(t), n.config.Budget.Used(); len(files) > 0 || used != 0 {
		t.Errorf("files %v and %d bytes of memory remain", files, used)
	}
}

func TestTombstoneRetention(t *testing.T) {
	for _, onWrite := range []bool{true, false} {
		for retention, want := range map[time.Duration][]string{0: nil, time.Hour: nil, time.Nanosecond: {`"1"|"5"|`}} {
			schema := eventSchema(onWrite)
			schema.TombstoneRetention = retention
			n := createNode(t, testConfig(vfs.NewMem(), storage.Tuning{}), schema, 1)
			must(t, n.write("", ints(1, 9, 1, 0)))
			n = n.reopen(t)
			must(t, n.Compact(t.Context(), n.table()))
			must(t, n.write("", ints(1, 5, 0, 0)))
			n.expect(t, want...)
		}
	}
}

func TestAnExpiredTombstoneTakesItsLosersWithIt(t *testing.T) {
	schema := eventSchema(false)
	schema.TombstoneRetention = time.Nanosecond
	tuning := storage.TinyTuning()
	tuning.BlockRows, tuning.SegmentRows = 64, 1000
	n := createNode(t, testConfig(vfs.NewMem(), tuning), schema, 1)
	rows := []row{ints(0, 10, 1, 0)}
	for key := range int64(200) { // tombstones all, in a provisional segment that a quiet tablet rewrites
		rows = append(rows, ints(1+key, 1, 1, 0))
	}
	must(t, n.write("", rows...))
	must(t, n.write("", ints(0, 3, 0, 0)))
	before, err := n.read() // the row shows only if the tombstone had gone when it came
	must(t, err)
	for range 20 {
		time.Sleep(tuning.QuietPeriod)
		n.expect(t, before...)
	}
}

func TestAThinlySpreadLoadMakesAFileForEachTablet(t *testing.T) {
	const buckets = 100
	tuning := storage.TinyTuning()
	tuning.BlockRows, tuning.SegmentRows, tuning.LoadBufferBytes, tuning.QuietPeriod = 64, 1000, 16<<10, time.Hour
	schema := eventSchema(true)
	schema.ManualCompaction = true
	n := createNode(t, testConfig(vfs.NewMem(), tuning), schema, buckets)
	var rows []row
	for i := range int64(20_000) {
		rows = append(rows, ints(i%5000, i%7, 0, 0))
	}
	must(t, n.write("", rows...))
	n = n.reopen(t)
	n.expect(t, model{schema: schema}.with(rows).visible(func(row) bool { return true })...)
	if files := n.segmentFiles(t); len(files) != buckets {
		t.Errorf("%d tablets have %d files", buckets, len(files))
	}
}

func TestAWriteThatADamagedTabletCannotApplySaysSo(t *testing.T) {
	files := vfs.NewMem()
	n := createNode(t, testConfig(files, storage.Tuning{}), eventSchema(true), 1)
	must(t, n.write("", ints(1, 1, 0, 0)))
	must(t, n.Compact(t.Context(), n.table()))
	n = n.reopen(t)
	path := files.PathJoin(testDir, disk.SegmentsFolder, n.segmentFiles(t)[0])
	must(t, files.Rename(path, "/aside"))
	if err := n.write("", slices.Repeat([]row{ints(1, 2, 0, 0)}, 2000)...); !errors.Is(err, ErrNotVisible) || !strings.Contains(err.Error(), path) {
		t.Errorf("the write gave %v", err)
	}
	if rows, err := n.read(); err == nil {
		t.Errorf("the tablet answers %v without its last commit", rows)
	}
	must(t, files.Rename("/aside", path))
	n.reopen(t).expect(t, `"1"|"2"|`)
}

func TestStatisticsFollowWrites(t *testing.T) {
	schema := newSchema(catalog.Duplicate, 1, nullable(types.BigInt), nullable(types.BigInt))
	n := createNode(t, testConfig(vfs.NewMem(), storage.Tuning{}), schema, 2)
	written := int64(0)
	check := func() {
		t.Helper()
		snap := n.Snapshot()
		defer snap.Release()
		keys, codes := snap.ColumnStats(n.table(), 0), snap.ColumnStats(n.table(), 1)
		if math.Abs(keys.Distinct/float64(written)-1) > 0.05 || keys.Range.High != types.IntValue(written-1) || keys.HasNull {
			t.Errorf("%d keys have statistics %v", written, keys)
		}
		if codes.Distinct != 7 || codes.Range.Low != types.IntValue(0) || snap.RowCount(n.table()) != written {
			t.Errorf("7 codes in %d rows have statistics %v", snap.RowCount(n.table()), codes)
		}
	}
	for _, total := range []int64{100, 40_000} { // resident, and then provisional
		var rows []row
		for ; written < total; written++ {
			rows = append(rows, ints(written, written%7))
		}
		must(t, n.write("", rows...))
		check()
	}
	must(t, n.Compact(t.Context(), n.table()))
	n = n.reopen(t)
	check()
}

func TestTimelineNeverAgesAVersion(t *testing.T) {
	var line timeline
	start := time.Unix(1e9, 0)
	const commits = 100_000
	at := func(version int) time.Time { return start.Add(time.Duration(version) * 700 * time.Millisecond) }
	for version := 1; version <= commits; version++ {
		line = line.with(uint64(version), at(version))
	}
	for version := 0; version <= commits; version += 997 {
		if got := int(line.versionAt(at(version))); got > version || version-got > 2+(commits-version)/8 {
			t.Errorf("at the time of version %d the timeline gives %d", version, got)
		}
	}
	if len(line) > maxMarks {
		t.Errorf("the timeline has %d marks", len(line))
	}
}

func TestSumBeyond128BitsIsKeptUntilItComesBack(t *testing.T) {
	schema := newSchema(catalog.Aggregate, 1, nullable(types.Int), merged(types.LargeInt, catalog.MergeSum))
	n := createNode(t, testConfig(vfs.NewMem(), storage.TinyTuning()), schema, 1)
	huge, undo := types.Int128{Hi: math.MaxInt64}, types.Int128{Hi: -math.MaxInt64}
	if err := n.write("", row{types.IntValue(1), {Int: huge}}, row{types.IntValue(1), {Int: huge}}); err == nil {
		t.Fatal("one statement overflowed its column and did not fail")
	}
	for range 5 {
		must(t, n.write("", ints(0, 1), row{types.IntValue(1), {Int: huge}}))
	}
	must(t, n.Compact(t.Context(), n.table()))
	n = n.reopen(t)
	if _, err := n.read(); err == nil || !strings.Contains(err.Error(), "'c1' is out of range") {
		t.Fatalf("reading the total gave %v", err)
	}
	for range 5 {
		must(t, n.write("", row{types.IntValue(1), {Int: undo}}))
	}
	n.expect(t, `"0"|"5"|`, `"1"|"0"|`)
}

func TestLabelsAndIDs(t *testing.T) {
	n := createNode(t, testConfig(vfs.NewMem(), storage.Tuning{}), eventSchema(true), 1)
	clash := func(label string, id uint64, status Status) {
		t.Helper()
		err := n.write(label)
		if got, ok := errors.AsType[*LabelError](err); !ok || *got != (LabelError{Label: label, TxnID: id, Status: status}) {
			t.Errorf("reusing %s gave %v", label, err)
		}
	}
	first, err := n.stage("a", nil)
	must(t, err)
	clash("a", first.ID, Prepare)
	_, err = first.Commit(t.Context())
	must(t, err)
	open, err := n.stage("b", nil)
	must(t, err)

	n = n.reopen(t)
	clash("a", first.ID, Visible)
	again, err := n.stage("b", nil)
	must(t, err)
	if again.Abort(); again.ID <= open.ID {
		t.Errorf("id %d came after %d", again.ID, open.ID)
	}
	must(t, n.ledger.expire(t.Context(), time.Now().Add(-time.Hour)))
	clash("a", first.ID, Visible)
	must(t, n.ledger.expire(t.Context(), time.Now().Add(time.Hour)))
	must(t, n.write("a"))
}

func TestEveryDamagedByteOfASegmentIsAnErrorNamingIt(t *testing.T) {
	schema := newSchema(catalog.Duplicate, 1, nullable(types.Int), nullable(types.String))
	// One provisional segment, which has no sketches: a query reads every byte of it.
	tuning := storage.TinyTuning()
	tuning.BlockRows, tuning.SegmentRows, tuning.SmallCommitBytes, tuning.QuietPeriod = 8, 100, 0, time.Hour
	config := testConfig(vfs.Default, tuning)
	config.Dir = t.TempDir()
	n := createNode(t, config, schema, 1)
	must(t, n.write("", randomRows(rand.New(rand.NewPCG(5, 6)), schema, 20)...))
	must(t, n.Close())
	path := vfs.Default.PathJoin(config.Dir, disk.SegmentsFolder, n.segmentFiles(t)[0])
	whole, err := os.ReadFile(path)
	must(t, err)

	must(t, os.WriteFile(path, whole[:len(whole)-1], 0o600))
	n = openNode(t, config)
	// What failed is read again each time, and what passed is not: the footer, then the index, then
	// the pages. Going backward therefore needs no restart, if there is no cache for the pages.
	config.Budget.Charge(config.Budget.Limit())
	for at := len(whole); at >= 0; at-- {
		if _, err := n.read(); !errors.Is(err, wire.ErrCorrupt) || !strings.Contains(err.Error(), path) {
			t.Fatalf("with byte %d of %d damaged, reading gave %v", at, len(whole), err)
		}
		damaged := slices.Clone(whole)
		if at > 0 {
			damaged[at-1] ^= 0x10
		}
		must(t, os.WriteFile(path, damaged, 0o600))
	}
	if rows, err := n.read(); err != nil || len(rows) != 20 {
		t.Errorf("the mended file gave %d rows and %v", len(rows), err)
	}
}

func TestAFailingDiskFailsLoadsAndThenRecovers(t *testing.T) {
	var full atomic.Bool
	files := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if full.Load() && op.Kind == errorfs.OpFileSync && strings.HasSuffix(op.Path, ".seg") {
			return errorfs.ErrInjected
		}
		return nil
	}))
	n := createNode(t, testConfig(files, storage.TinyTuning()), eventSchema(true), 1)
	must(t, n.write("", ints(1, 1, 0, 0)))
	full.Store(true)
	if err := n.write("big", randomRows(rand.New(rand.NewPCG(7, 8)), n.table().Schema, 500)...); !errors.Is(err, errorfs.ErrInjected) {
		t.Errorf("the load gave %v", err)
	}
	if err := n.Compact(t.Context(), n.table()); !errors.Is(err, errorfs.ErrInjected) {
		t.Errorf("compacting gave %v", err)
	}
	n.expect(t, `"1"|"1"|`)
	full.Store(false)
	must(t, n.write("big", ints(2, 1, 0, 0)))
	must(t, n.Compact(t.Context(), n.table()))
	must(t, n.Close())
	if files := n.segmentFiles(t); len(files) != 1 {
		t.Errorf("the files are %v, want one", files)
	}
	n.reopen(t).expect(t, `"1"|"1"|`, `"2"|"1"|`)
}

func TestANewerFormatIsRefused(t *testing.T) {
	n := openNode(t, testConfig(vfs.NewMem(), storage.Tuning{}))
	must(t, n.db.Set([]byte(disk.FormatKey), []byte{disk.FormatVersion + 1}, pebble.Sync))
	must(t, n.Close())
	if _, err := Open(n.config); err == nil || !strings.Contains(err.Error(), fmt.Sprintf("version %d is newer", disk.FormatVersion+1)) {
		t.Errorf("opening gave %v", err)
	}
}

func TestAStartClosesCopiedFoldersToOthers(t *testing.T) {
	config := testConfig(vfs.Default, storage.Tuning{})
	config.Dir = t.TempDir()
	store := filepath.Join(config.Dir, disk.StoreFolder)
	must(t, errors.Join(os.Mkdir(store, 0o755), os.Chmod(store, 0o755)))
	openNode(t, config)
	for _, name := range []string{disk.StoreFolder, disk.SegmentsFolder} {
		info, err := os.Stat(filepath.Join(config.Dir, name))
		must(t, err)
		if mode := info.Mode().Perm(); mode != 0o700 {
			t.Errorf("%s has the mode %o", name, mode)
		}
	}
}

func FuzzDecodeEntry(f *testing.F) {
	for _, e := range []*entry{
		{kind: commitEntry, commits: []commitRecord{{txn: 7, tablets: []catalog.ID{2, 3}}}},
		{kind: stateEntry, states: []Record{{ID: 7, Database: 1, Label: "a", Status: Precommitted, rule: []byte{1}}}},
		{kind: changeEntry, change: catalog.Change{Action: catalog.CreateDatabase, Database: "d"}},
	} {
		encoded, err := e.encode()
		if err != nil {
			f.Fatal(err)
		}
		f.Add(encoded)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := decodeEntry(data, new(changeReader)); err != nil && !errors.Is(err, wire.ErrCorrupt) {
			t.Errorf("got %v, want it marked as damage", err)
		}
	})
}
