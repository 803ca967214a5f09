package engine

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"tidemark/internal/randsql"
	"tidemark/internal/storage"
)

var randomDatabases = flag.Uint64("databases", 2, "how many random databases to query")

// TestRandomQueries takes each query's answer without the optimizer as the right one, and compares
// with it the answers of other plans, and of other ways to store the rows and to run a plan.
func TestRandomQueries(t *testing.T) {
	const queries = 150
	variants := []struct {
		name, settings string
		tuning         storage.Tuning
		spillRows      int
		layouts        []randsql.Variant
	}{
		{name: "optimized"},
		{name: "tiny", tuning: storage.TinyTuning(), settings: "SET enable_runtime_filter_prune = false"},
		{name: "indexed", tuning: storage.TinyTuning(), layouts: []randsql.Variant{randsql.Indexed}},
		{name: "partitioned", layouts: []randsql.Variant{randsql.Repartitioned}},
		{name: "spilling", spillRows: 5},
	}
	for seed := range *randomDatabases {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			database := randsql.NewDatabase(seed, 1)
			fill := func(db *testDB, settings string, layouts ...randsql.Variant) *testDB {
				if _, err := db.run(strings.Join(database.Statements(layouts...), ";") + ";" + settings); err != nil {
					t.Fatal(err)
				}
				return db
			}
			reference := fill(openTestDB(t, storage.Tuning{}), "SET enable_optimizer = false")
			for _, variant := range variants {
				db := fill(openSpillingDB(t, variant.tuning, variant.spillRows), variant.settings, variant.layouts...)
				for number := range uint64(queries) {
					q := database.Query(number)
					if fault := disagreement(q, db, reference); fault != nil {
						small := q.Reduce(func(q randsql.Query) bool { return disagreement(q, db, reference) != nil })
						t.Fatalf("%s, query %d: %v\nreduced: %s\n%v", variant.name, number, fault, small.Tidemark, disagreement(small, db, reference))
					}
				}
			}
		})
	}
}

func disagreement(q randsql.Query, db, reference *testDB) error {
	want, err := reference.run(q.Tidemark)
	if err != nil {
		return fmt.Errorf("without the optimizer: %w", err)
	}
	got, err := db.run(q.Tidemark)
	if err != nil {
		return err
	}
	return q.Check(got.cells(), want.cells())
}

// cells splits the rows, which is sound as long as no value holds the separator.
func (s *textSink) cells() [][]string {
	rows := make([][]string, len(s.rows))
	for i, row := range s.rows {
		rows[i] = strings.Split(row, "|")
	}
	return rows
}
