package engine

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"tidemark/internal/storage"
)

// stalledBuild is a statement that adds a view, held up as its build makes its first file.
type stalledBuild struct {
	*testDB
	disk *vfs.MemFS
	// files are those of the segments before it.
	files   []string
	resume  chan error
	outcome chan error
}

var stalledView = viewOf("by_v", "SELECT v, k FROM t").asked("SELECT v, k FROM t WHERE v < 5")

func (db *testDB) segmentFiles() []string {
	db.t.Helper()
	names, err := db.config.FS.List(db.config.FS.PathJoin(db.config.Dir, "segments"))
	if err != nil {
		db.t.Fatal(err)
	}
	return slices.Sorted(slices.Values(names))
}

func stallBuild(t *testing.T) *stalledBuild {
	tuning := storage.TinyTuning()
	tuning.QuietPeriod = time.Hour
	b := &stalledBuild{testDB: openTestDB(t, tuning), disk: vfs.NewCrashableMem(), resume: make(chan error), outcome: make(chan error, 1)}
	var armed atomic.Bool
	reached := make(chan struct{})
	b.close()
	b.config.FS = errorfs.Wrap(b.disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind != errorfs.OpCreate || !strings.Contains(op.Path, "segments") || !armed.CompareAndSwap(true, false) {
			return nil
		}
		close(reached)
		return <-b.resume
	}))
	b.open()
	b.rowsOf(`CREATE TABLE t (k INT, v INT) UNIQUE KEY (k) DISTRIBUTED BY HASH (k) BUCKETS 1;
		INSERT INTO t SELECT number, number %% 50 FROM numbers("number" = "300"); ADMIN COMPACT TABLE t`)
	b.restart()
	b.files = b.segmentFiles()
	armed.Store(true)
	builder := b.another()
	go func() {
		_, err := builder.run(stalledView.create)
		b.outcome <- err
	}()
	select {
	case <-reached:
	case err := <-b.outcome:
		t.Fatalf("the build made no file: %v", err)
	}
	return b
}

func (b *stalledBuild) restart() {
	b.close()
	b.open()
}

func (b *stalledBuild) expectJob(want string) {
	b.t.Helper()
	sink, err := b.run("SHOW ALTER TABLE MATERIALIZED VIEW")
	if got := sink.table([]string{"columns=State,Msg,Progress"}); err != nil || got != want {
		b.t.Fatalf("%s: %v", mismatch(got, want), err)
	}
}

// expectGone requires that the view has left nothing, and can be made again.
func (b *stalledBuild) expectGone(reason string) {
	b.t.Helper()
	b.expectJob("CANCELLED|" + reason + "|NULL")
	for deadline := time.Now().Add(10 * time.Second); !slices.Equal(b.segmentFiles(), b.files); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("the files are %v, and were %v", b.segmentFiles(), b.files)
		}
	}
	b.rowsOf("%s", stalledView.create)
	b.checkViews([]keptView{stalledView}, "it was made again")
}

func TestWritesGoOnWhileAViewIsBuilt(t *testing.T) {
	b := stallBuild(t)
	b.rowsOf("UPDATE t SET v = 49 WHERE k = 1; DELETE FROM t WHERE k = 2; INSERT INTO t VALUES (7, 0), (1000, 3)")
	if got := b.rowsOf("SELECT count(*) FROM t WHERE v < 5"); got != "30" || b.reads(stalledView.name, stalledView.query) {
		t.Errorf("%s rows, or the unfinished view was read", got)
	}
	b.expectJob("RUNNING|(empty)|0/1")
	b.resume <- nil
	if err := <-b.outcome; err != nil {
		t.Fatal(err)
	}
	b.expectJob("FINISHED|(empty)|NULL")
	b.checkViews([]keptView{stalledView}, "the build")

	// A start finds the saved rows, and so makes no others.
	b.rowsOf("ADMIN COMPACT TABLE t; INSERT INTO t VALUES (8, 1)")
	b.restart()
	files := b.segmentFiles()
	if b.checkViews([]keptView{stalledView}, "a restart"); !slices.Equal(b.segmentFiles(), files) {
		t.Error("the view was built again")
	}
}

func TestABuildCanBeCancelled(t *testing.T) {
	b := stallBuild(t)
	b.rowsOf("CANCEL ALTER TABLE MATERIALIZED VIEW FROM t")
	b.resume <- nil
	if fault := errorMismatch(<-b.outcome, "'by_v' was not built: it was cancelled"); fault != "" {
		t.Error(fault)
	}
	b.expectGone("it was cancelled")
}

func TestABuildThatCannotWriteLeavesNothing(t *testing.T) {
	b := stallBuild(t)
	b.resume <- errorfs.ErrInjected
	err := <-b.outcome
	if fault := errorMismatch(err, "was not built: .*injected"); fault != "" {
		t.Fatal(fault)
	}
	_, reason, _ := strings.Cut(err.Error(), "was not built: ")
	b.expectGone(reason)
}

func TestABuildThatAPowerLossCutsShortLeavesNothing(t *testing.T) {
	b := stallBuild(t)
	crashed := b.disk.CrashClone(vfs.CrashCloneCfg{})
	b.resume <- nil
	<-b.outcome // of the engine that is lost
	b.close()
	b.config.FS = crashed
	b.open()
	b.expectGone("the server stopped")
}

func TestAViewAsLargeAsItsTableServesOnlyQueriesThatSeek(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.mustRun(`CREATE TABLE t (id INT, few INT, many INT) UNIQUE KEY (id) DISTRIBUTED BY HASH (id) BUCKETS 1;
		CREATE MATERIALIZED VIEW v AS SELECT id % 2, count(*), max(few), max(many) FROM t GROUP BY 1;
		CREATE MATERIALIZED VIEW w AS SELECT many, sum(few) FROM t GROUP BY 1;
		INSERT INTO t SELECT number, number % 7, number FROM numbers("number" = "530000")`)
	for query, want := range map[string]string{
		"SELECT count(*) FROM t":                   "v 530000",
		"SELECT max(few) FROM t":                   "v 6",
		"SELECT max(many) FROM t":                  "t 529999",
		"SELECT max(many) FROM t WHERE id % 2 = 0": "v 529998",
		"SELECT sum(few) FROM t":                   "t 1589995",
		"SELECT sum(few) FROM t WHERE many = 10":   "w 3",
	} {
		if read, err := db.scanned(query); err != nil || read+" "+db.answer(query) != want {
			t.Errorf("%s reads %s and gives %s, want %s: %v", query, read, db.answer(query), want, err)
		}
	}
}
