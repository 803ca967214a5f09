package engine

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"tidemark/internal/randsql"
	"tidemark/internal/storage"
)

// settle waits until no refresh is pending.
func (db *testDB) settle() {
	db.t.Helper()
	db.confirm()
	db.awaitRewrites()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(200 * time.Microsecond) {
		pending := false
		for _, database := range db.engine.node.Catalog().Databases {
			for _, table := range database.Tables {
				pending = pending || table.Materialized != nil && len(table.Materialized.Pending) > 0
			}
		}
		if !pending {
			return
		}
	}
	db.t.Fatal("a refresh does not end")
}

// scanned returns what the plan of a query reads, in order and once each.
func (db *testDB) scanned(query string) (string, error) {
	sink, err := db.run("EXPLAIN " + query)
	var names []string
	for _, line := range sink.rows {
		if _, rest, found := strings.Cut(line, "TABLE: "); found {
			names = append(names, rest[strings.Index(rest, "(")+1:strings.Index(rest, ")")])
		}
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ","), err
}

// withoutViews returns another session, whose queries read the tables that they name.
func (db *testDB) withoutViews() *testDB {
	plain := db.as("root")
	plain.mustRun("USE test; SET enable_materialized_view_rewrite = false")
	return plain
}

// viewUse counts queries: all, those that read a view, and those that unite it with other rows.
type viewUse struct{ all, served, shared int }

func (u *viewUse) compare(db, plain *testDB, c randsql.ViewCase) {
	db.t.Helper()
	for _, q := range c.Queries {
		want, err := plain.run(q.Tidemark)
		if err != nil {
			continue // a changed draw may break the rules of grouping
		}
		got, err := db.run(q.Tidemark)
		if err == nil {
			err = q.Check(got.cells(), want.cells())
		}
		if err != nil || !slices.Equal(got.columns, want.columns) {
			db.t.Fatalf("%v\nview: %s\nquery: %s\n%v\n%v", err, c.View, q.Tidemark, got.columns, want.columns)
		}
		explained := db.answer("EXPLAIN " + q.Tidemark)
		if u.all++; strings.Contains(explained, "(random_view)") {
			u.served++
			if strings.Contains(explained, "UNION") {
				u.shared++
			}
		}
	}
}

func TestRandomViewsChangeNoAnswer(t *testing.T) {
	const cases = 30
	for seed := range *randomDatabases {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			database, db, random := randsql.NewDatabase(seed, 1), openTestDB(t, storage.Tuning{}), rand.New(rand.NewPCG(seed, 0))
			db.mustRun(strings.Join(database.Statements(randsql.Repartitioned), ";"))
			plain := db.withoutViews()
			var fresh, stale viewUse
			for number := range uint64(cases) {
				c := database.ViewCase(number)
				if _, err := db.run("CREATE MATERIALIZED VIEW random_view PARTITION BY (v1) AS " + c.View); err != nil {
					db.mustRun("CREATE MATERIALIZED VIEW random_view BUILD IMMEDIATE AS " + c.View)
				}
				db.settle()
				if failure := db.answer(`SELECT count(*), max(ErrorMsg) FROM tasks("type" = "mv") WHERE Status != 'SUCCESS'`); failure != "0|NULL" {
					t.Fatalf("%s\n%s", failure, c.View)
				}
				fresh.compare(db, plain, c)
				if table := firstTable(c); table != "" {
					db.mustRun(repeatRow(table, random))
					stale.compare(db, plain, c)
				}
				db.mustRun("DROP MATERIALIZED VIEW random_view")
			}
			if fresh.all < 8*cases || fresh.served < fresh.all/4 || stale.shared <= fresh.shared {
				t.Errorf("too few queries read a view: %+v, and after a write %+v", fresh, stale)
			}
		})
	}
}

func TestRandomSyncViewsChangeNoAnswer(t *testing.T) {
	const cases = 60
	for seed := range *randomDatabases {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			database, db, random := randsql.NewDatabase(seed, 1), openTestDB(t, storage.TinyTuning()), rand.New(rand.NewPCG(seed, 0))
			db.mustRun(strings.Join(database.Statements(randsql.Repartitioned), ";"))
			plain := db.withoutViews()
			var use viewUse
			for number := range uint64(cases) {
				c := database.ViewCase(number)
				if !c.Simple {
					continue
				}
				if _, err := db.run("CREATE MATERIALIZED VIEW random_view AS " + c.View); err != nil && strings.Contains(err.Error(), "was not built") {
					t.Fatalf("%s: %v", c.View, err)
				} else if err != nil {
					continue // not every aggregate can be kept for every key model
				}
				table := firstTable(c)
				use.compare(db, plain, c)
				db.mustRun(fmt.Sprintf("%s; DELETE FROM %s WHERE k = %d", repeatRow(table, random), table, random.IntN(30)))
				use.compare(db, plain, c)
				db.mustRun("DROP MATERIALIZED VIEW random_view ON " + table)
			}
			if use.all < 2*cases || use.served < use.all/5 {
				t.Errorf("too few queries read a view: %+v", use)
			}
		})
	}
}

// firstTable returns the first that a view reads, or "".
func firstTable(c randsql.ViewCase) string {
	return strings.TrimPrefix(regexp.MustCompile(`FROM t\d`).FindString(c.View), "FROM ")
}

// repeatRow returns a statement that writes one of a table's rows again.
func repeatRow(table string, random *rand.Rand) string {
	return fmt.Sprintf("INSERT INTO %s SELECT * FROM %[1]s ORDER BY k LIMIT %d, 1", table, random.IntN(7))
}
