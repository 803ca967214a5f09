package engine

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tidemark/internal/sqlerr"
	"tidemark/internal/storage"
)

// keyKind is a type of key column, some values of it, and other literals to compare it with.
type keyKind struct {
	declared       string
	values, others []string
}

var keyKinds = []keyKind{
	{"TINYINT", []string{"-128", "0", "1", "2", "127"}, []string{"128", "'1'", "1.0", "1.5", "2e0", "true", "'x'", "-0"}},
	{"BIGINT", []string{"-9223372036854775808", "-1", "5", "6", "9223372036854775807"}, []string{"9223372036854775808", "' 5'", "'5.0'"}},
	{"LARGEINT", []string{"-5", "7", "18446744073709551616", "170141183460469231731687303715884105727"}, []string{"7.00", "1e50"}},
	{"DECIMAL(6,2)", []string{"-1.25", "0", "1.5", "9999.99"}, []string{"1.500", "1.501", "'1.5'", "1.5e0", "10000"}},
	{"BOOLEAN", []string{"true", "false"}, []string{"1", "2", "'0'"}},
	{"DATE", []string{"'2026-01-02'", "'2026-01-03'", "'0001-01-01'"}, []string{"20260102", "'2026-01-02 00:00:01'", "DATE '2026-01-03'", "'no'"}},
	{"DATETIME(3)", []string{"'2026-01-02'", "'2026-01-02 03:04:05.678'"}, []string{"'2026-01-02 03:04:05.6781'", "'2026-01-02 01:00:00+01:00'"}},
	{"VARCHAR(4)", []string{"''", "'1'", "'01'", "'a'", "'A'", "'a '"}, []string{"1", "'longer'", "1.0"}},
	{"CHAR(2)", []string{"'a'", "'b'", "'ab'"}, []string{"'a '", "0"}},
}

// lookupCase is a random table t with the key a, or a and b.
type lookupCase struct {
	*testing.T
	db     *testDB
	random *rand.Rand
	key    []keyKind
	// repeatsKeys is set if ordering by the key leaves ties.
	repeatsKeys bool
}

func (c *lookupCase) pick(choices ...string) string { return choices[c.random.IntN(len(choices))] }

func (c *lookupCase) must(text string) {
	c.Helper()
	if _, err := c.db.run(text); err != nil {
		c.Fatalf("%s: %v", text, err)
	}
}

func (c *lookupCase) create() {
	var columns string
	for i := range 1 + c.random.IntN(2) {
		c.key = append(c.key, keyKinds[c.random.IntN(len(keyKinds))])
		columns += fmt.Sprintf("%c %s, ", 'a'+i, c.key[i].declared)
	}
	key := "a, b"[:3*len(c.key)-2]
	model, merge, properties := "UNIQUE", "", ""
	switch c.random.IntN(8) {
	case 0:
		model, c.repeatsKeys = "DUPLICATE", true
	case 1:
		model, merge = "AGGREGATE", " REPLACE"
	case 2, 3:
		properties = `, "enable_unique_key_merge_on_write" = "false"`
	}
	if model == "UNIQUE" && c.random.IntN(2) == 0 {
		properties += `, "function_column.sequence_col" = "v"`
	}
	var partitions string
	if c.key[0].declared == "TINYINT" {
		partitions = "PARTITION BY RANGE (a) (PARTITION low VALUES LESS THAN (1), PARTITION high VALUES LESS THAN (MAXVALUE))"
	}
	c.must(fmt.Sprintf(`CREATE TABLE t (%s v INT%s, s STRING%[2]s, f DOUBLE%[2]s) %s KEY (%s) %s DISTRIBUTED BY HASH (a) BUCKETS 3
		PROPERTIES ("replication_num" = "1"%s)`, columns, merge, model, key, partitions, properties))
}

func (c *lookupCase) write() {
	rows := make([]string, 1+c.random.IntN(1<<c.random.IntN(6)))
	for i := range rows {
		for _, kind := range c.key {
			rows[i] += c.pick(slices.Concat(kind.values, kind.values, []string{"NULL"})...) + ", "
		}
		rows[i] += fmt.Sprintf("%d, %s, %s", c.random.IntN(9), c.pick("NULL", "''", "'same'", "repeat('long', 200)"), c.pick("NULL", "0.5"))
	}
	c.must("INSERT INTO t VALUES (" + strings.Join(rows, "), (") + ")")
	switch c.random.IntN(5) {
	case 0:
		c.must("DELETE FROM t WHERE a = " + c.pick(c.key[0].values...))
	case 1:
		c.must("ADMIN COMPACT TABLE t")
	}
}

func (c *lookupCase) literal(kind keyKind) string {
	if c.random.IntN(6) == 0 {
		return c.pick(append(kind.others, "NULL")...)
	}
	return c.pick(kind.values...)
}

// shape returns a query with a verb for each literal, and the kinds of those.
func (c *lookupCase) shape() (format string, kinds []keyKind) {
	var terms []string
	for i, kind := range c.key {
		term := strings.Replace(c.pick("k = %s", "k = %s", "%s = t.k", "k IN (%s)", "k <=> %s", "k IN (%s, %s, %s)"), "k", string(rune('a'+i)), 1)
		terms, kinds = append(terms, term), append(kinds, slices.Repeat([]keyKind{kind}, strings.Count(term, "%"))...)
	}
	key := "t.a, t.b"[:5*len(c.key)-2]
	if c.repeatsKeys {
		key += ", t.v, t.s, t.f"
	}
	return fmt.Sprintf("SELECT %s FROM t WHERE %s%s%s",
		c.pick("*", "*", "v, a", "s AS x, s, t.f", "* EXCEPT (v)", "v AS a", "__DORIS_DELETE_SIGN__, __DORIS_SEQUENCE_COL__", "v + 1", "count(*)", "max(v), min(a)"),
		strings.Join(terms, " AND "), c.pick("", "", "", "", "", "", " AND v > 3", " OR v = 1"),
		c.pick("", "", "", " ORDER BY "+key, " ORDER BY "+key+" LIMIT 1, 2", " ORDER BY a DESC", " LIMIT 0")), kinds
}

// answer describes all that a client sees of a query.
func (c *lookupCase) answer(text string) string {
	sink, err := c.db.run(text)
	if err != nil {
		return fmt.Sprint("error ", sqlerr.CodeOf(err)) // its text may quote any of several bad rows
	}
	if !strings.Contains(text, "ORDER BY t.a") {
		slices.Sort(sink.rows)
	}
	return fmt.Sprint(sink.columns, sink.rows)
}

func TestLookupsAgreeWithTheGeneralPath(t *testing.T) {
	short := 0
	for seed := range uint64(60) {
		tuning := []storage.Tuning{{}, storage.TinyTuning()}[seed%2]
		c := &lookupCase{T: t, db: openSpillingDB(t, tuning, 0), random: rand.New(rand.NewPCG(seed, 5))}
		c.create()
		c.db.connect("general")
		c.must("SET enable_optimizer = false")
		for range 8 {
			c.write()
			short += c.compare(seed)
		}
		c.db.close()
	}
	if short < 500 {
		t.Errorf("only %d queries took the short path", short)
	}
}

// compare runs a few queries of a few shapes both ways, and counts those that took the short path.
func (c *lookupCase) compare(seed uint64) (short int) {
	setting := c.pick("time_zone = '+01:00'", "time_zone = DEFAULT", "sql_select_limit = 9999", "enable_strict_cast = true", "enable_strict_cast = false")
	var queries, answers []string
	c.db.connect("default")
	c.must("SET " + setting)
	for range 4 {
		format, kinds := c.shape()
		for range 4 {
			var literals []any
			for _, kind := range kinds {
				literals = append(literals, c.literal(kind))
			}
			queries = append(queries, fmt.Sprintf(format, literals...))
			answers = append(answers, c.answer(queries[len(queries)-1]))
			if c.db.session.shape.lookup.Lookup != nil {
				short++
			}
		}
	}
	c.db.connect("general")
	c.must("SET " + setting)
	for i, query := range queries {
		if want := c.answer(query); answers[i] != want {
			c.Fatalf("seed %d: %s\ngot  %.500s\nwant %.500s", seed, query, answers[i], want)
		}
	}
	return short
}

// Compaction drops tombstones when it likes, so they are left out of the random comparison.
func TestRepeatedLookupFollowsTheSession(t *testing.T) {
	c := &lookupCase{T: t, db: openSpillingDB(t, storage.Tuning{}, 0)}
	const create = `CREATE TABLE t (k INT, v INT) UNIQUE KEY (k) PROPERTIES ("function_column.sequence_col" = "v");`
	c.must(create + "INSERT INTO t VALUES (1, 2); CREATE DATABASE other; USE other;" + create + "INSERT INTO t VALUES (1, 3)")
	for _, step := range [][2]string{
		{"", "1"}, {"USE test; DELETE FROM t WHERE k = 1", ""}, {"SET show_hidden_columns = true", "1"},
		{"SET show_hidden_columns = false", ""}, {"USE other", "1"}, {"DROP TABLE t;" + create, ""},
	} {
		c.must(step[0])
		if sink, err := c.db.run("SELECT k FROM t WHERE k = 1"); err != nil || strings.Join(sink.rows, " ") != step[1] {
			t.Errorf("after %q: got %q, %v", step[0], sink.rows, err)
		}
	}
}

func TestLookupsInATableLargerThanTheCache(t *testing.T) {
	db := openSpillingDB(t, storage.Tuning{}, 0)
	c := &lookupCase{T: t, db: db}
	c.must(`CREATE TABLE t (k BIGINT, n INT, s STRING) UNIQUE KEY (k) DISTRIBUTED BY HASH (k) BUCKETS 1;
		INSERT INTO t SELECT number * number, nullif(number % 7, 0), repeat(number, 3) FROM numbers("number" = "20000"); ADMIN COMPACT TABLE t`)
	db.engine.budget.Charge(db.engine.budget.Limit())
	defer db.engine.budget.Release(db.engine.budget.Limit())
	for number := 1; number < 20000; number += 97 {
		n := strings.Replace(fmt.Sprint(number%7), "0", "NULL", 1)
		want := fmt.Sprintf("%s|%s", n, strings.Repeat(fmt.Sprint(number), 3))
		for _, condition := range []string{"= %d", "IN (%d, 2)", "= %d AND s != ''"} {
			sink, err := db.run("SELECT n, s FROM t WHERE k " + fmt.Sprintf(condition, number*number))
			if err != nil || !slices.Equal(sink.rows, []string{want}) {
				t.Fatalf("got %q, %v; want %s", sink.rows, err, want)
			}
		}
	}
}
