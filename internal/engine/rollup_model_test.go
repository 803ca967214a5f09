package engine

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/sqlerr"
	"tidemark/internal/storage"
)

// keptView is a rollup or a view, and a query that it serves.
type keptView struct{ name, create, query string }

func viewOf(name, definition string) keptView {
	return keptView{name: name, create: "CREATE MATERIALIZED VIEW " + name + " AS " + definition, query: definition}
}

func (v keptView) asked(query string) keptView {
	v.query = query
	return v
}

func rollupOf(name, columns, query string) keptView {
	return keptView{name: name, create: "ALTER TABLE t ADD ROLLUP " + name + " (" + columns + ")", query: query}
}

// The floats are multiples of a quarter, so that no order of adding them rounds.
var rowViews = []keptView{
	viewOf("totals", "SELECT tag, count(*), count(n), sum(n), avg(cost) FROM t GROUP BY tag"),
	viewOf("extremes", "SELECT part, min(n), max(tag), sum(f), count(*), count(DISTINCT tag) FROM t WHERE n > -3 GROUP BY part"),
	viewOf("sets", "SELECT id % 3, f, bitmap_union(to_bitmap(n)), hll_union(hll_hash(tag)) FROM t GROUP BY id % 3, f").
		asked("SELECT id % 3, count(DISTINCT n), bitmap_union_count(to_bitmap(n)), hll_union_agg(hll_hash(tag)) FROM t GROUP BY 1"),
	viewOf("overall", "SELECT sum(cost * id), max(cost) FROM t"),
	viewOf("by_n", "SELECT n, upper(tag), f FROM t WHERE cost < 7").asked("SELECT n, upper(tag), f FROM t WHERE cost < 7 AND n >= -2"),
}

var summedViews = []keptView{
	rollupOf("by_tag", "tag, n, cost", "SELECT tag, sum(n), max(cost) FROM t GROUP BY tag"),
	rollupOf("reordered", "part, tag, id, f, n", "SELECT id, tag, f, n FROM t WHERE part >= 0"),
	viewOf("odd", "SELECT id % 2, sum(n), min(tag) FROM t WHERE part < 2 GROUP BY 1"),
}

// keyModelCase is a table that views are kept of.
type keyModelCase struct {
	name, definition string
	views            []keptView
	// updates and partial say which writes it takes.
	updates, partial bool
	// retyped restates a column of a rollup so that the table is rewritten.
	retyped string
}

func keyModelCases() []keyModelCase {
	const (
		columns   = "(id INT, part INT, tag VARCHAR(8), n INT, cost DECIMAL(9,2), f DOUBLE, ver INT) "
		placement = " PARTITION BY LIST (part) (PARTITION p0 VALUES IN (0), PARTITION p1 VALUES IN (1), PARTITION p2 VALUES IN (2))" +
			" DISTRIBUTED BY HASH (id) BUCKETS 2"
		unique   = columns + "UNIQUE KEY (id, part)" + placement
		onRead   = `"enable_unique_key_merge_on_write" = "false"`
		sequence = `"function_column.sequence_col" = "ver"`
	)
	keyed := append([]keptView{rollupOf("by_part", "part, id, n, ver", "SELECT id, n, ver FROM t WHERE part >= 1")}, rowViews...)
	return []keyModelCase{
		{name: "duplicate", retyped: "ver DOUBLE", definition: columns + "DUPLICATE KEY (id)" + placement,
			views: append([]keptView{rollupOf("by_tag", "tag, ver, f", "SELECT ver, f FROM t WHERE tag >= 'b'")}, rowViews...)},
		{name: "on write", retyped: "ver VARCHAR(12)", definition: unique, views: keyed, updates: true, partial: true},
		{name: "on write by sequence", definition: unique + " PROPERTIES (" + sequence + ")", views: keyed, updates: true, partial: true},
		{name: "on read", retyped: "ver DOUBLE", definition: unique + " PROPERTIES (" + onRead + ")", views: keyed, updates: true},
		{name: "on read by sequence", definition: unique + " PROPERTIES (" + onRead + ", " + sequence + ")", views: keyed, updates: true},
		{name: "groups", views: keyed, definition: unique + " PROPERTIES (" + onRead +
			`, "sequence_mapping.ver" = "tag,f", "sequence_mapping.n" = "cost")`},
		{name: "aggregate", retyped: "cost DECIMAL(12,4) MAX", views: summedViews,
			definition: "(id INT, part INT, tag VARCHAR(8), n INT SUM, cost DECIMAL(9,2) MAX, f DOUBLE REPLACE_IF_NOT_NULL, ver INT MIN) " +
				"AGGREGATE KEY (id, part, tag)" + placement},
	}
}

// viewHistory draws the statements that change a table.
type viewHistory struct {
	indexCases
	keyModelCase
}

func (h viewHistory) orNull(format string, args ...any) string {
	if h.IntN(6) == 0 {
		return "NULL"
	}
	return fmt.Sprintf(format, args...)
}

// rows lists some, each with more values after its own.
func (h viewHistory) rows(more ...string) string {
	rows := make([]string, 1+h.IntN(1<<h.IntN(7)))
	for i := range rows {
		rows[i] = fmt.Sprintf("(%d, %d, %s, %s, %s, %s, %d%s)", h.IntN(30), h.IntN(3), h.orNull("'%s'", h.pick("a", "b", "c", "long one")),
			h.orNull("%d", h.IntN(12)-4), h.orNull("%d.25", h.IntN(9)), h.orNull("%g", float64(h.IntN(9)-4)*float64(int(1)<<(13*h.IntN(3)))/4),
			h.IntN(20), h.pick(append(more, "")[:max(len(more), 1)]...))
	}
	return strings.Join(rows, ", ")
}

func (h viewHistory) next() string {
	const insert = "INSERT INTO t (id, part, tag, n, cost, f, ver"
	condition := h.pick(fmt.Sprint("id = ", h.IntN(30)), "tag = 'b' AND id > 9", fmt.Sprint("n = ", h.IntN(6)), "tag IS NULL", "part = 1 AND id < 9")
	deletes, partition := h.name != "groups", h.IntN(3)
	switch choice := h.IntN(40); {
	case choice < 5 && deletes && h.name != "aggregate", choice < 5 && h.name == "aggregate" && !strings.HasPrefix(condition, "n "):
		return "DELETE FROM t WHERE " + condition
	case choice < 9 && h.updates:
		return fmt.Sprintf("UPDATE t SET n = %s, tag = %s WHERE %s", h.orNull("n + 1"), h.pick("tag", "'a'"), condition)
	case choice < 13 && h.updates:
		return insert + ", __DORIS_DELETE_SIGN__) VALUES " + h.rows(", 0", ", 1")
	case choice < 16 && h.partial:
		return fmt.Sprintf("SET enable_unique_key_partial_update = true; INSERT INTO t (id, part, n, ver) VALUES (%d, %d, %s, %d); "+
			"SET enable_unique_key_partial_update = false", h.IntN(30), partition, h.orNull("%d", h.IntN(5)), h.IntN(20))
	case choice == 16:
		return h.pick("TRUNCATE TABLE t", fmt.Sprintf("TRUNCATE TABLE t PARTITION (p%d)", partition), "INSERT OVERWRITE TABLE t VALUES "+h.rows())
	case choice == 17:
		return fmt.Sprintf("ALTER TABLE t ADD TEMPORARY PARTITION fresh VALUES IN (%[1]d); "+
			"INSERT INTO t TEMPORARY PARTITION (fresh) SELECT * FROM t WHERE part = %[1]d AND id %% 2 = 0; "+
			"ALTER TABLE t REPLACE PARTITION (p%[1]d) WITH TEMPORARY PARTITION (fresh)", partition)
	case choice == 18:
		return "ADMIN COMPACT TABLE t"
	case choice == 19:
		view := h.views[h.IntN(len(h.views))]
		return "ALTER TABLE t DROP ROLLUP " + view.name + "; " + view.create
	case choice == 20:
		return "BEGIN; " + insert + ") VALUES " + h.rows() + "; " + insert + ") VALUES " + h.rows() + "; COMMIT"
	case choice == 21:
		return fmt.Sprintf("ALTER TABLE t DROP PARTITION p%[1]d; ALTER TABLE t DROP ROLLUP %[2]s; %[3]s; RECOVER PARTITION p%[1]d FROM t",
			partition, h.views[0].name, h.views[0].create)
	case choice == 22:
		return "ALTER TABLE t RENAME away; DROP TABLE away; RECOVER TABLE away AS t"
	case choice == 23 && deletes:
		return "ALTER TABLE t ADD COLUMN spare INT " + map[bool]string{true: "MAX "}[h.name == "aggregate"] + "AFTER tag; " +
			insert + ") VALUES " + h.rows() + "; ALTER TABLE t DROP COLUMN spare"
	}
	return insert + ") VALUES " + h.rows()
}

func unaided(query string) string {
	return strings.Replace(query, "SELECT", "SELECT /*+ SET_VAR(enable_materialized_view_rewrite = false) */", 1)
}

func (db *testDB) reads(view, query string) bool {
	db.t.Helper()
	return strings.Contains(db.rowsOf("EXPLAIN %s", query), "("+view+")")
}

// checkViews requires each view to be read, and to give what the table does.
func (db *testDB) checkViews(views []keptView, after string) {
	db.t.Helper()
	for _, view := range views {
		if got, want := db.rowsOf("%s", view.query), db.rowsOf("%s", unaided(view.query)); got != want {
			db.t.Fatalf("after %s\n%s\n%s", after, view.query, mismatch(got, want))
		}
		if !db.reads(view.name, view.query) {
			db.t.Fatalf("after %s\n%s does not read %s:\n%s", after, view.query, view.name, db.rowsOf("SHOW ALTER TABLE ROLLUP"))
		}
	}
}

// readBeside has a session of its own compare views and the table within single statements, until stop is called.
func (db *testDB) readBeside(views []keptView) (stop func()) {
	reader := &testDB{t: db.t, engine: db.engine, sessions: map[string]*Session{}}
	reader.connect("reader")
	done := make(chan struct{})
	var reading sync.WaitGroup
	reading.Go(func() {
		defer reader.session.Detach()
		for turn := 0; ; turn++ {
			// No view serves a query whose filter draws a number.
			query := views[turn%len(views)].query
			direct := strings.Replace(query, "FROM t", "FROM (SELECT * FROM t WHERE rand() < 2) t", 1)
			sink, err := reader.run(fmt.Sprintf("((%[1]s) EXCEPT (%[2]s)) UNION ALL ((%[2]s) EXCEPT (%[1]s))", query, direct))
			if differences := sink.table(nil); err != nil && sqlerr.CodeOf(err) != sqlerr.UnknownTable || differences != "" {
				db.t.Errorf("beside the writes, %s differs from the table in\n%s\n%v", query, differences, err)
				return
			}
			select {
			case <-done:
				return
			case <-time.After(time.Millisecond):
			}
		}
	})
	return sync.OnceFunc(func() {
		close(done)
		reading.Wait()
	})
}

// TestViewsEqualTheirQueries runs random writes of each key model beside a reader, with a power loss after each stretch.
func TestViewsEqualTheirQueries(t *testing.T) {
	for _, model := range keyModelCases() {
		for seed := range uint64(*viewSeeds) {
			t.Run(fmt.Sprint(model.name, "/", seed), func(t *testing.T) {
				t.Parallel()
				runViewHistory(t, viewHistory{indexCases: indexCases{Rand: rand.New(rand.NewPCG(seed, uint64(len(model.definition))))}, keyModelCase: model})
			})
		}
	}
}

var viewSeeds = flag.Int("view-seeds", 1, "histories of each key model in TestViewsEqualTheirQueries")

func runViewHistory(t *testing.T, h viewHistory) {
	db, disk := openTestDB(t, storage.TinyTuning()), vfs.NewCrashableMem()
	db.close()
	db.config.FS = disk
	db.open()
	db.rowsOf("CREATE TABLE t %s; INSERT INTO t VALUES %s", h.definition, h.rows())
	for _, view := range h.views {
		db.rowsOf("%s", view.create)
	}
	for stretch := range 3 {
		stop := db.readBeside(h.views)
		defer stop()
		for step := range 16 {
			statement := h.next()
			if db.rowsOf("%s", statement); step%4 == 1 {
				db.checkViews(h.views, statement)
			}
		}
		if stop(); stretch == 1 && h.retyped != "" {
			db.rowsOf("ALTER TABLE t MODIFY COLUMN %s", h.retyped)
			db.rowsOf("INSERT INTO t VALUES %s", h.rows())
			db.awaitRewrites()
			db.checkViews(h.views, "a rewrite")
		}
		want := db.rowsOf("SELECT * FROM t")
		disk = disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: h.IntN(100), RNG: h.Rand})
		db.close()
		db.config.FS = disk
		db.open()
		if got := db.rowsOf("SELECT * FROM t"); got != want {
			t.Fatalf("after a power loss: %s", mismatch(got, want))
		}
		db.checkViews(h.views, "a power loss")
	}
}
