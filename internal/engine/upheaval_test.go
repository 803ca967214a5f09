package engine

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/catalog"
	"tidemark/internal/storage"
)

var upheavalSeeds = flag.Int("upheaval-seeds", 1, "histories of each key model in TestSchemaChangesViewsAndPowerLosses")

// upheavalKind is a key model for the table of upheavalColumns.
type upheavalKind struct {
	name, model, properties string
	// updates and partial say which writes it takes.
	updates, partial bool
}

// The columns sub and note change their types, and hold small numbers that read the same in each.
const upheavalColumns = "id, part, sub, tag, n, f, list, note, ver"

func (kind upheavalKind) aggregates() bool { return kind.model == "AGGREGATE" }

// merged returns the aggregation that a value column has in an Aggregate table.
func (kind upheavalKind) merged(aggregation string) string {
	if kind.aggregates() {
		return " " + aggregation
	}
	return ""
}

func (kind upheavalKind) create() string {
	return fmt.Sprintf(`CREATE TABLE t (id INT, part INT, sub INT, tag VARCHAR(8)%[1]s, n INT%[2]s, f DOUBLE%[3]s, list ARRAY<INT>%[1]s, note INT%[1]s, ver INT%[3]s)
		%[4]s KEY (id, part, sub) PARTITION BY LIST (part) (PARTITION p0 VALUES IN (0), PARTITION p1 VALUES IN (1), PARTITION p2 VALUES IN (2))
		DISTRIBUTED BY HASH (id) BUCKETS 2 PROPERTIES ("replication_num" = "1"%[5]s);
		CREATE TABLE tags (name VARCHAR(8), size INT) UNIQUE KEY (name); INSERT INTO tags VALUES ('a', 1), ('b', 1), ('long one', 2)`,
		kind.merged("REPLACE_IF_NOT_NULL"), kind.merged("SUM"), kind.merged("MAX"), kind.model, kind.properties)
}

// synchronous returns the rollups and synchronous views. Only rollups use the columns that change.
func (kind upheavalKind) synchronous() []keptView {
	if kind.aggregates() {
		return []keptView{
			rollupOf("r_sums", "sub, n, f", "SELECT sub, sum(n), max(f) FROM t GROUP BY sub"),
			viewOf("s_odd", "SELECT part, id % 2, sum(n), max(f) FROM t GROUP BY 1, 2"),
		}
	}
	return []keptView{
		rollupOf("r_copy", "part, sub, id, note, n", "SELECT sub, note, n FROM t WHERE part >= 1"),
		viewOf("s_totals", "SELECT tag, part, count(*), count(n), sum(n), sum(f) FROM t GROUP BY tag, part"),
		viewOf("s_extremes", "SELECT id % 2, min(n), max(f), count(DISTINCT tag) FROM t WHERE n > 0 GROUP BY 1"),
		viewOf("s_lists", "SELECT list, max(list[1]), sum(size(list)) FROM t GROUP BY list"),
	}
}

var upheavalAsynchronous = []struct{ name, clauses, query string }{
	{"a_joined", "REFRESH ON COMMIT PARTITION BY (part)",
		"SELECT part, size, sum(n) AS n, count(*) AS total, max(f) AS f FROM t JOIN tags ON tag = name GROUP BY part, size"},
	{"a_notes", "PARTITION BY (part)", "SELECT part, note, sub, count(*) AS total, min(n) AS n FROM t GROUP BY part, note, sub"},
}

// upheaval has a table with views of every kind go through changes and power losses. Its model is a twin in another
// engine, which gets the same writes and nothing else.
type upheaval struct {
	*testDB
	upheavalKind
	indexCases
	twin *testDB
	disk *vfs.MemFS
	// altering is the schema change that runs beside the writes, and parked has the labels of the pre-committed loads.
	altering sync.WaitGroup
	parked   []string
	// served counts the random queries that read a view, by the first letter of its name.
	served map[string]int
	log    []string
}

func (u *upheaval) table() *catalog.Table {
	return u.engine.node.Catalog().Databases["test"].Tables["t"]
}

func (u *upheaval) alone(statement string) {
	u.t.Helper()
	u.log = append(u.log, statement)
	u.rowsOf("%s", statement)
}

func (u *upheaval) both(statement string) {
	u.t.Helper()
	u.alone(statement)
	u.twin.rowsOf("%s", statement)
}

func (u *upheaval) orNull(format string, args ...any) string {
	return u.pick("NULL", fmt.Sprintf(format, args...), fmt.Sprintf(format, args...), fmt.Sprintf(format, args...))
}

func (u *upheaval) key() string { return fmt.Sprintf("%d,%d,%d", u.IntN(8), u.IntN(3), 9+u.IntN(2)) }

// rows lists some, each followed by one of the endings.
func (u *upheaval) rows(endings ...string) string {
	rows := make([]string, 1+u.IntN(1<<u.IntN(6)))
	for i := range rows {
		rows[i] = fmt.Sprintf("(%s, %s, %s, %s, %s, %s, %d%s)", u.key(), u.orNull("'%s'", u.pick("a", "b", "c", "long one")), u.orNull("%d", u.IntN(9)-3),
			u.orNull("%d.25", u.IntN(9)-4), u.orNull("%s", u.pick("[]", "[1]", "[2, NULL]")), u.orNull("%d", 8+u.IntN(4)), u.IntN(20), u.pick(endings...))
	}
	return strings.Join(rows, ", ")
}

func (u *upheaval) write() {
	const insert = "INSERT INTO t (" + upheavalColumns
	onKeys := u.pick(fmt.Sprint("id = ", u.IntN(8)), "sub = '9' AND id > 4", "part = 1 AND id < 3")
	condition := u.pick(onKeys, "tag = 'b'", "note = '10'", "n < 0")
	switch choice := u.IntN(12); {
	case choice == 0 && u.aggregates():
		u.both("DELETE FROM t WHERE " + onKeys)
	case choice == 0:
		u.both("DELETE FROM t WHERE " + condition)
	case choice == 1 && u.updates:
		u.both("UPDATE t SET n = n + 1, note = '11' WHERE " + condition)
	case choice == 2 && u.updates:
		u.both(insert + ", __DORIS_DELETE_SIGN__) VALUES " + u.rows(", 0", ", 1"))
	case choice == 3:
		u.both("BEGIN; " + insert + ") VALUES " + u.rows("") + "; " + insert + ") VALUES " + u.rows("") + "; COMMIT")
	case choice == 4:
		u.both(fmt.Sprintf("INSERT INTO tags VALUES ('c', %d)", u.IntN(3)))
	case choice < 7:
		u.park()
	default:
		u.both(insert + ") VALUES " + u.rows(""))
	}
}

// park pre-commits a load, which is a partial update if the table takes those.
func (u *upheaval) park() {
	label, body := fmt.Sprint("l", len(u.log)), fmt.Sprintf("%s,%d,%d,%d\n", u.key(), u.IntN(5), 8+u.IntN(4), u.IntN(20))
	u.log, u.parked = append(u.log, "pre-commit "+label+": "+body), append(u.parked, label)
	for _, db := range []*testDB{u.testDB, u.twin} {
		db.precommit(label, body, "columns: id, part, sub, n, note, ver", fmt.Sprint("partial_columns: ", u.partial))
	}
}

func (u *upheaval) commitParked() {
	u.log = append(u.log, fmt.Sprint("commit ", u.parked))
	u.commitLoads(u.parked...)
	u.twin.commitLoads(u.parked...)
	u.parked = nil
}

// calm returns once nothing is under way that keeps the table from another change.
func (u *upheaval) calm() {
	u.commitParked()
	u.altering.Wait()
	u.awaitRewrites()
}

func (u *upheaval) clauses() string {
	schema := u.table().Schema
	other := func(name string) string {
		if schema.Columns[schema.Find(name)].Type.Kind.IsString() {
			return "INT"
		}
		return "VARCHAR(12)"
	}
	switch choice := u.IntN(7); {
	case choice < 2:
		return "MODIFY COLUMN sub " + other("sub") + " KEY" + u.pick("", " FIRST", " AFTER part")
	case choice < 4:
		return "MODIFY COLUMN note " + other("note") + u.merged("REPLACE_IF_NOT_NULL") + u.pick("", " AFTER tag", " AFTER ver")
	case choice == 4 && !u.aggregates() && len(schema.Indexes) == 0:
		return "ADD INDEX on_note (note), ADD INDEX on_tag (tag)"
	case choice == 4 && !u.partial:
		return fmt.Sprintf("ADD COLUMN k%d INT KEY DEFAULT '1'", schema.NextColumnID)
	case schema.Find("spare") >= 0:
		return "RENAME COLUMN spare gone, DROP COLUMN gone"
	}
	return "ADD COLUMN spare INT" + u.merged("MAX") + " DEFAULT '7' AFTER tag"
}

// startAltering begins a change, which a pre-committed load may keep from ending.
func (u *upheaval) startAltering() {
	if u.calm(); u.IntN(2) == 0 {
		u.park()
	}
	statement, db := "ALTER TABLE t "+u.clauses(), u.another()
	u.log = append(u.log, statement+" &")
	u.altering.Go(func() { db.answer(statement) })
}

func (u *upheaval) losePower() {
	u.log = append(u.log, "power loss")
	disk := u.disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: u.IntN(100), RNG: rand.New(rand.NewPCG(u.Uint64(), 0))})
	u.commitLoads(u.parked...) // only so that the change ends in the engine that is lost
	u.altering.Wait()
	u.close()
	u.disk, u.config.FS = disk, disk
	u.open()
}

func (u *upheaval) step() {
	switch choice, partition := u.IntN(30), u.IntN(3); {
	case choice < 5:
		u.startAltering()
	case choice < 8:
		u.losePower()
	case choice == 8:
		u.calm()
		u.alone(fmt.Sprintf("ALTER TABLE t DROP PARTITION p%d; ALTER TABLE t %s", partition, u.clauses()))
		u.awaitRewrites()
		u.alone(fmt.Sprintf("RECOVER PARTITION p%d FROM t", partition))
	case choice == 9:
		u.calm()
		u.alone(u.pick("DROP TABLE t; RECOVER TABLE t", "DROP DATABASE test; RECOVER DATABASE test; USE test"))
	case choice == 10:
		u.calm()
		view := u.synchronous()[u.IntN(2)]
		u.alone("ALTER TABLE t DROP ROLLUP " + view.name)
		u.alone(u.withAddedKeys(view.create))
	case choice == 11:
		u.calm()
		u.both(fmt.Sprintf("TRUNCATE TABLE t PARTITION (p%d)", partition))
	case choice == 12:
		u.alone("ADMIN COMPACT TABLE t")
	case choice == 13:
		u.commitParked()
	case choice < 17:
		u.checkViewsAtRest()
	default:
		u.write()
	}
}

// withAddedKeys lists in a new rollup the keys that the table has gained.
func (u *upheaval) withAddedKeys(create string) string {
	for _, column := range u.table().Schema.Columns {
		if strings.HasPrefix(column.Name, "k") {
			create = strings.Replace(create, "sub, id", "sub, id, "+column.Name, 1)
		}
	}
	return create
}

func (u *upheaval) randomQuery() string {
	from, keys := "t", []string{"part", "tag", "id % 2", "sub", "note", "list", "part"}
	if u.IntN(4) == 0 {
		from, keys = "tags JOIN t ON name = tag", []string{"part", "size"}
	}
	key := u.pick(keys...)
	calls := []string{"count(*)", "sum(n)", "sum(n)", "avg(n)", "min(n)", "max(f)", "sum(f)", "count(DISTINCT tag)", "max(list[1])"}
	filter := u.pick("true", "true", "true", "part = 1", "part > 0", "n > 0", "tag = 'a'", "note = '9'")
	if u.IntN(4) == 0 {
		return fmt.Sprintf("SELECT %s, %s FROM %s WHERE %s", u.pick(calls...), u.pick(calls...), from, filter)
	}
	return fmt.Sprintf("SELECT %s, %s FROM %s WHERE %s GROUP BY 1", key, u.pick(calls...), from, filter)
}

func (u *upheaval) expectAlike(query, ofTwin string) {
	u.t.Helper()
	if got, want := u.rowsOf("%s", query), u.twin.rowsOf("%s", ofTwin); got != want {
		u.t.Fatalf("%s\n%s", query, mismatch(got, want))
	}
}

var upheavalViewName = regexp.MustCompile(`\(([rsa])_[a-z]+\)`)

func (u *upheaval) checkQueries(count int) {
	u.t.Helper()
	for range count {
		query := u.randomQuery()
		u.expectAlike(query, query)
		u.expectAlike(unaided(query), query)
		if read := upheavalViewName.FindStringSubmatch(u.rowsOf("EXPLAIN %s", query)); read != nil {
			u.served[read[1]]++
		}
	}
}

// checkViewsAtRest has each view be read, and give what its query does.
func (u *upheaval) checkViewsAtRest() {
	u.t.Helper()
	u.calm()
	for _, view := range u.synchronous() {
		// A rollup is not read for its order if the table has that too.
		if u.expectAlike(view.query, view.query); !u.reads(view.name, view.query) && u.table().Schema.Columns[0].Name != "part" {
			u.t.Fatalf("%s does not read %s:\n%s", view.query, view.name, u.rowsOf("SHOW ALTER TABLE ROLLUP"))
		}
	}
	for _, view := range upheavalAsynchronous {
		u.alone("REFRESH MATERIALIZED VIEW " + view.name + " AUTO")
		u.settle()
		u.expectAlike("SELECT * FROM "+view.name, view.query)
	}
	u.checkQueries(8)
}

func (u *upheaval) runHistory() {
	const steps, whole = 60, "SELECT " + upheavalColumns + " FROM t"
	u.config.RefreshPoll = 5 * time.Millisecond
	u.losePower()
	u.both(u.create() + "; INSERT INTO t VALUES " + u.rows(""))
	for _, view := range u.synchronous() {
		u.alone(view.create)
	}
	for _, view := range upheavalAsynchronous {
		u.alone(fmt.Sprintf("CREATE MATERIALIZED VIEW %s %s AS %s", view.name, view.clauses, view.query))
	}
	for range steps {
		u.step()
		u.expectAlike(whole, whole)
		for _, view := range u.synchronous() {
			u.expectAlike(view.query, view.query)
		}
		u.checkQueries(2)
	}
	u.checkViewsAtRest()
	if u.served["r"]+u.served["s"] == 0 || u.served["a"] == 0 {
		u.t.Errorf("too few queries read a view: %v", u.served)
	}
}

func TestSchemaChangesViewsAndPowerLosses(t *testing.T) {
	const onRead, sequence = `, "enable_unique_key_merge_on_write" = "false"`, `, "function_column.sequence_col" = "ver"`
	for number, kind := range []upheavalKind{
		{name: "duplicate", model: "DUPLICATE"},
		{name: "aggregate", model: "AGGREGATE"},
		{name: "on write", model: "UNIQUE", updates: true, partial: true},
		{name: "on write by sequence", model: "UNIQUE", properties: sequence, updates: true, partial: true},
		{name: "on read by sequence", model: "UNIQUE", properties: onRead + sequence, updates: true},
	} {
		for seed := range uint64(*upheavalSeeds) {
			t.Run(fmt.Sprint(kind.name, "/", seed), func(t *testing.T) {
				t.Parallel()
				u := &upheaval{
					testDB: openTestDB(t, storage.TinyTuning()), twin: openTestDB(t, storage.Tuning{}), upheavalKind: kind,
					indexCases: indexCases{Rand: rand.New(rand.NewPCG(seed, uint64(number)))}, disk: vfs.NewCrashableMem(), served: map[string]int{},
				}
				defer func() {
					if u.altering.Wait(); t.Failed() {
						t.Log("it ended with:\n" + strings.Join(slices.Clone(u.log[max(len(u.log)-12, 0):]), "\n"))
					}
				}()
				u.runHistory()
			})
		}
	}
}
