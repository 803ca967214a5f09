package engine

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/catalog"
	"tidemark/internal/load"
	"tidemark/internal/storage"
)

// awaitRewrites returns once no table has one.
func (db *testDB) awaitRewrites() {
	running := func(a *catalog.Alteration) bool { return a.Ended.IsZero() }
	for slices.ContainsFunc(db.engine.node.Catalog().Alterations, running) {
		time.Sleep(time.Millisecond)
	}
}

// alteredKind is a table of (w, k, s, v). Its values are small numbers, which read the same in each type that it gets.
type alteredKind struct {
	model, merge, placement string
	sequenced               bool
	// partial has loads list their columns as a partial update, which would have to know of a new key.
	partial bool
}

type alteredRow struct {
	s, v int
	dead bool
}

// alteredWriter owns the rows that have its number in w, and knows what they are.
type alteredWriter struct {
	*testDB
	alteredKind
	random *rand.Rand
	number int
	rows   map[int][]alteredRow
}

func (w *alteredWriter) put(k int, row alteredRow) {
	switch held := w.rows[k]; {
	case w.model == "DUPLICATE":
		w.rows[k] = append(held, row)
	case len(held) == 0 || !w.sequenced || row.s >= held[0].s:
		w.rows[k] = []alteredRow{row}
	}
}

// write returns a statement, which the model has already applied.
func (w *alteredWriter) write() string {
	k, v, unique := w.random.IntN(30), w.random.IntN(100), w.model == "UNIQUE"
	switch kind := w.random.IntN(8); {
	case kind == 0:
		if held := w.rows[k]; w.sequenced && len(held) > 0 {
			held[0].dead = true
		} else {
			delete(w.rows, k)
		}
		return fmt.Sprintf("DELETE FROM t WHERE w = %d AND k = '%d'", w.number, k)
	case kind == 1 && unique:
		if held := w.rows[k]; len(held) > 0 {
			held[0].v = v
		}
		return fmt.Sprintf("UPDATE t SET v = '%d' WHERE w = %d AND k = '%d'", v, w.number, k)
	case kind == 2 && unique:
		for _, held := range w.rows {
			if held[0].s == k%5 {
				held[0].v = v
			}
		}
		return fmt.Sprintf("UPDATE t SET v = '%d' WHERE w = %d AND s = %d", v, w.number, k%5)
	}
	var values []string
	for range []int{1, 3, 40}[w.random.IntN(3)] {
		k, row := w.random.IntN(30), alteredRow{s: w.random.IntN(5), v: w.random.IntN(100)}
		w.put(k, row)
		values = append(values, fmt.Sprintf("(%d, '%d', %d, '%d')", w.number, k, row.s, row.v))
	}
	return "INSERT INTO t (w, k, s, v) VALUES " + strings.Join(values, ", ")
}

func (w *alteredWriter) loadInTwoPhases() error {
	k, row, label := w.random.IntN(30), alteredRow{s: w.random.IntN(5), v: w.random.IntN(100)}, fmt.Sprint("l", w.random.Uint64())
	w.put(k, row)
	body := fmt.Sprintf("%d,%d,%d,%d\n", w.number, k, row.s, row.v)
	if err := w.tryPrecommit(label, body, "columns: w, k, s, v", fmt.Sprint("partial_columns: ", w.partial)); err != nil {
		return err
	}
	return w.endLoad(label, true)
}

func (w *alteredWriter) step() (err error) {
	switch w.random.IntN(6) {
	case 0:
		return w.loadInTwoPhases()
	case 1:
		if _, err = w.run("BEGIN; " + w.write()); err == nil {
			time.Sleep(time.Duration(w.random.IntN(3000)) * time.Microsecond)
			_, err = w.run("COMMIT")
		}
	default:
		_, err = w.run(w.write())
	}
	return err
}

func (w *alteredWriter) check() error {
	var want []string
	for k, held := range w.rows {
		for _, row := range held {
			if !row.dead {
				want = append(want, fmt.Sprintf("%d|%d|%d", k, row.s, row.v))
			}
		}
	}
	slices.Sort(want)
	sink, err := w.run(fmt.Sprint("SELECT k, s, v FROM t WHERE w = ", w.number))
	if got := sink.table([]string{"sorted"}); err == nil && got != strings.Join(want, "\n") {
		err = fmt.Errorf("the rows are %v, want %v", strings.Fields(got), want)
	}
	return err
}

// randomAlter returns clauses that the table takes as it is.
func (kind alteredKind) randomAlter(random *rand.Rand, table *catalog.Table) string {
	schema := table.Schema
	other := func(name string) string {
		if schema.Columns[schema.Find(name)].Type.Kind.IsString() && (name == "v" || kind.model != "UNIQUE" || !table.HashesKey) {
			return "INT"
		}
		return "VARCHAR(12)"
	}
	switch choice := random.IntN(7); {
	case choice == 0:
		return "MODIFY COLUMN k " + other("k") + " KEY"
	case choice == 1:
		return "MODIFY COLUMN v " + other("v") + kind.merge
	case choice == 2:
		return "MODIFY COLUMN k " + other("k") + " KEY " + []string{"FIRST", "AFTER w"}[random.IntN(2)]
	case choice == 3 && !kind.partial:
		return fmt.Sprintf("ADD COLUMN k%d INT KEY DEFAULT '1' FIRST", schema.NextColumnID)
	case schema.Find("extra") >= 0:
		return "DROP COLUMN extra"
	}
	return "ADD COLUMN extra INT" + kind.merge + " DEFAULT '7' AFTER s"
}

// TestSchemaChangesUnderWritersAndPowerLosses changes one table again and again while its writers read back what they
// wrote. A round ends with a power loss in the middle of a change, and has a partition in the recycle bin throughout.
func TestSchemaChangesUnderWritersAndPowerLosses(t *testing.T) {
	const hashed, onRead, sequence = "DISTRIBUTED BY HASH(w) BUCKETS 2", "'enable_unique_key_merge_on_write' = 'false'", "'function_column.sequence_col' = 's'"
	for i, kind := range []alteredKind{
		{model: "DUPLICATE", placement: "DISTRIBUTED BY RANDOM BUCKETS 2"},
		{model: "AGGREGATE", merge: " REPLACE", placement: hashed},
		{model: "AGGREGATE", merge: " REPLACE"},
		{model: "UNIQUE", partial: true, placement: hashed},
		{model: "UNIQUE", sequenced: true, placement: "PROPERTIES (" + sequence + ")"},
		{model: "UNIQUE", placement: "PROPERTIES (" + onRead + ")"},
		{model: "UNIQUE", sequenced: true, placement: hashed + " PROPERTIES (" + onRead + ", " + sequence + ")"},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			kind.runHistory(t, rand.New(rand.NewPCG(uint64(i), 9)))
		})
	}
}

func (kind alteredKind) runHistory(t *testing.T, random *rand.Rand) {
	db := openTestDB(t, storage.TinyTuning())
	db.close()
	disk := vfs.NewCrashableMem()
	db.config.FS = disk
	db.open()
	db.mustRun(fmt.Sprintf(`CREATE TABLE t (w INT NOT NULL, k INT, s INT%s, v INT%[1]s) %s KEY(w, k)
		PARTITION BY LIST(w) (PARTITION p0 VALUES IN (0), PARTITION p1 VALUES IN (1), PARTITION p2 VALUES IN (2)) %s`, kind.merge, kind.model, kind.placement))
	writers := make([]*alteredWriter, 3)
	for number := range writers {
		writers[number] = &alteredWriter{
			alteredKind: kind, random: rand.New(rand.NewPCG(random.Uint64(), 1)), number: number, rows: map[int][]alteredRow{},
		}
	}
	for round := 0; round < 5 && !t.Failed(); round++ {
		resting := round % len(writers)
		db.mustRun(fmt.Sprint("ALTER TABLE t DROP PARTITION p", resting))
		ctx, stop := context.WithCancel(t.Context())
		var writing, altering sync.WaitGroup
		alterer, choices := db.another(), rand.New(rand.NewPCG(random.Uint64(), 2))
		altering.Go(func() { kind.keepAltering(ctx, alterer, choices) })
		for _, w := range slices.Concat(writers[:resting], writers[resting+1:]) {
			w.testDB = db.another()
			writing.Go(func() {
				for range 25 {
					if err := w.step(); err != nil {
						t.Errorf("round %d: %s: %v", round, w.session.text, err)
						return
					}
					if err := w.check(); err != nil {
						t.Errorf("round %d: %v", round, err)
						return
					}
				}
			})
		}
		writing.Wait()
		disk = disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: round % 2 * 50, RNG: random})
		stop()
		altering.Wait()
		db.close()
		db.config.FS = disk
		db.open()
		db.mustRun(fmt.Sprintf("RECOVER PARTITION p%d FROM t", resting))
		if round%2 == 0 {
			db.awaitRewrites()
		}
		db.mustRun("DROP TABLE t; RECOVER TABLE t")
		for _, w := range writers {
			if w.testDB = db; w.check() != nil {
				t.Errorf("after round %d: %v", round, w.check())
			}
		}
	}
	db.mustRun("DROP TABLE t FORCE")
	db.awaitNoSegments()
}

func (kind alteredKind) keepAltering(ctx context.Context, db *testDB, random *rand.Rand) {
	for ctx.Err() == nil {
		clauses := kind.randomAlter(random, db.engine.node.Catalog().Databases["test"].Tables["t"])
		if _, err := db.run("ALTER TABLE t " + clauses); err != nil {
			db.t.Errorf("%s: %v", clauses, err)
			return
		}
		db.awaitRewrites()
	}
}

// awaitNoSegments fails unless all files of rows are deleted before long.
func (db *testDB) awaitNoSegments() {
	db.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); db.filesIn("segments") > 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			db.t.Fatalf("%d files are left", db.filesIn("segments"))
		}
	}
}

func TestPrecommittedUpdatesOutlastChangesToColumns(t *testing.T) {
	db := openTestDB(t, storage.TinyTuning())
	db.mustRun(`CREATE TABLE t (k INT, a INT, b INT, c INT) UNIQUE KEY(k) PROPERTIES ('enable_unique_key_skip_bitmap_column' = 'true');
		INSERT INTO t VALUES (1, 1, 1, 1), (2, 2, 2, 2), (3, 3, 3, 3)`)
	db.precommit("flexible", `{"k":1,"c":10}`+"\n"+`{"k":2,"a":20,"b":21}`, "format: json", "unique_key_update_mode: UPDATE_FLEXIBLE_COLUMNS")
	db.precommit("fixed", "3,30,31\n4,40,41\n", "partial_columns: true", "columns: k, a, c")
	db.mustRun("ALTER TABLE t DROP COLUMN a, MODIFY COLUMN b INT AFTER c, ADD COLUMN n INT DEFAULT '5' AFTER k; UPDATE t SET n = -k")
	db.mustRun("ALTER TABLE t MODIFY COLUMN c DOUBLE")
	if listed := db.mustRun("SHOW ALTER TABLE COLUMN ORDER BY CreateTime DESC LIMIT 1"); !strings.Contains(listed, "|WAITING_TXN|") {
		t.Errorf("the job is listed as %s", listed)
	}
	db.restart()
	db.commitLoads("flexible", "fixed")
	db.awaitRewrites()
	db.expectWords("SELECT k, n, c / 4, b FROM t ORDER BY k", "1|-1|2.5|1 2|-2|0.5|21 3|-3|7.75|3 4|5|10.25|NULL")
}

// TestRunningLoadsFollowTheirTable alters the table after a load has been bound to it, and before its input ends.
func TestRunningLoadsFollowTheirTable(t *testing.T) {
	const flexibly = "unique_key_update_mode: UPDATE_FLEXIBLE_COLUMNS"
	for _, test := range []struct {
		body, want string
		options    []string
	}{
		{"1,8,8,9\n3,8,8,9\n", "1|5|8|9 2|6|2|2 3|5|8|9", nil},
		{"1,9\n2,9\n", "1|6|1|9 2|6|2|9", []string{"partial_columns: true", "columns: k, c"}},
		{`{"k":1,"c":9}` + "\n" + `{"k":2,"b":8}`, "1|6|1|9 2|6|8|2", []string{"format: json", "read_json_by_line: true", flexibly}},
	} {
		for _, more := range []string{"", ", MODIFY COLUMN b INT NOT NULL, MODIFY COLUMN k VARCHAR(11) KEY"} {
			db := openTestDB(t, storage.Tuning{})
			db.mustRun(`CREATE TABLE t (k INT, a INT, b VARCHAR(4) NOT NULL, c INT) UNIQUE KEY(k) PROPERTIES ('enable_unique_key_skip_bitmap_column' = 'true');
				INSERT INTO t VALUES (1, 1, '1', 1), (2, 2, '2', 2)`)
			input := io.MultiReader(strings.NewReader(test.body), atEnd(func() {
				if _, err := db.another().run("ALTER TABLE t DROP COLUMN a, ADD COLUMN n INT DEFAULT '5' AFTER k" + more + "; UPDATE t SET n = 6"); err != nil {
					t.Error(err)
				}
			}))
			if _, err := db.session.Load(t.Context(), db.loadOf(test.options...), load.Source{Stream: input}); err != nil {
				t.Errorf("loading %q: %v", test.body, err)
			}
			db.expectWords("SELECT * FROM t ORDER BY k", test.want)
		}
	}
}

// atEnd is an empty reader that calls itself when it is read.
type atEnd func()

func (call atEnd) Read([]byte) (int, error) {
	call()
	return 0, io.EOF
}

func TestTheRecycleBinExpires(t *testing.T) {
	db := openTestDB(t, storage.TinyTuning())
	db.mustRun(`CREATE TABLE t (k INT); INSERT INTO t SELECT number FROM numbers("number" = "100"); ADMIN COMPACT TABLE t; DROP TABLE t`)
	if listed := db.mustRun("SHOW CATALOG RECYCLE BIN WHERE Name = 't'"); !strings.HasPrefix(listed, "Table|t|") || db.filesIn("segments") == 0 {
		t.Fatalf("the bin lists %q", listed)
	}
	db.mustRun(`ADMIN SET FRONTEND CONFIG ("catalog_trash_expire_second" = "1")`)
	db.awaitNoSegments()
	db.expectFailure("RECOVER TABLE t", "the recycle bin has no table 't'")
}
