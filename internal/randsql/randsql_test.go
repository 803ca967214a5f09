package randsql

import (
	"slices"
	"strings"
	"testing"
)

func TestSeedDecidesEverything(t *testing.T) {
	a, b := NewDatabase(3, 1), NewDatabase(3, 1)
	if !slices.Equal(a.Tidemark, b.Tidemark) || !slices.Equal(a.DuckDB, b.DuckDB) {
		t.Fatal("one seed gave two databases")
	}
	for number := range uint64(200) {
		q := a.Query(number)
		if again, replayed := b.Query(number), a.build(q.choices, nil); again.DuckDB != q.DuckDB || replayed.DuckDB != q.DuckDB {
			t.Fatalf("query %d is\n%s\nthen\n%s\nand from its choices\n%s", number, q.DuckDB, again.DuckDB, replayed.DuckDB)
		}
	}
}

func TestQueriesUseEachFeatureAndReduceToIt(t *testing.T) {
	database := NewDatabase(1, 1)
	queries := make([]Query, 1000)
	for i := range queries {
		queries[i] = database.Query(uint64(i))
	}
	features := append([]string{
		"NOT EXISTS", "NOT IN (SELECT", "WITH RECURSIVE", "INTERSECT", "EXCEPT", "CUBE", "GROUPING SETS", "ROWS BETWEEN",
		"RANGE BETWEEN", "QUALIFY", "USING", "LIMIT",
	}, joinKinds...)
	for _, feature := range features {
		uses := func(q Query) bool { return strings.Contains(q.Tidemark, feature) }
		i := slices.IndexFunc(queries, func(q Query) bool { return uses(q) && len(q.Tidemark) > 800 })
		if i < 0 {
			t.Errorf("no long query has %s", feature)
		} else if small := queries[i].Reduce(uses); !uses(small) || len(small.Tidemark) > 500 {
			t.Errorf("%s: query %d reduces to %s", feature, i, small.Tidemark)
		}
	}
}

func TestCheck(t *testing.T) {
	rows := func(text string) (cells [][]string) {
		for line := range strings.FieldsSeq(text) {
			cells = append(cells, strings.Split(line, "|"))
		}
		return cells
	}
	for _, c := range []struct {
		kinds     string
		ordered   bool
		got, want string
		agree     bool
	}{
		{"i", false, "1 2", "2 1", true},
		{"i", true, "1 2", "2 1", false},
		{"i", false, "1 1 2", "1 2 2", false},
		{"i", false, "1", "1 1", false},
		{"i", false, "1|1", "1", false},
		{"df", false, "10.00|-0", "10|0.0", true},
		{"d", false, "10", "1.0", false},
		{"f", false, "0.25001", "0.25", false},
		{"s", false, "1.50", "1.5", false},
		{"sq", false, "a|10.0 a|9.6666 b|NULL", "a|9.66666667 a|10 b|NULL", true},
		{"q", false, "0.6668", "0.66666667", false},
		{"q", false, "NULL", "0", false},
	} {
		q := Query{kinds: []kind(c.kinds), ordered: c.ordered}
		if err := q.Check(rows(c.got), rows(c.want)); (err == nil) != c.agree {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
