package engine

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tidemark/internal/storage"
)

// treeRow is a row of (k, name, zone, day, ver, gone, n, tag).
type treeRow struct {
	k, zone, ver, gone, n, tag int
	name, day                  string
}

func (r treeRow) format(layout string) string {
	return fmt.Sprintf(layout, r.k, r.name, r.zone, r.day, r.ver, r.gone, r.n, r.tag)
}

type treeClause struct {
	text  string
	value func(treeRow) string
}

var (
	treeEngines    = []string{"ReplacingMergeTree", "ReplacingMergeTree(ver)", "ReplacingMergeTree(ver, gone)", "SummingMergeTree((gone, n))", "SummingMergeTree(n)"}
	treePartitions = []treeClause{
		{"zone", func(r treeRow) string { return strconv.Itoa(r.zone) }},
		{"toYYYYMM(day)", func(r treeRow) string { return r.day[:7] }},
		{"(zone, toYear(day))", func(r treeRow) string { return fmt.Sprint(r.zone, "-", r.day[:4]) }},
		{"tag", func(r treeRow) string { return strconv.Itoa(r.tag) }}, // many small ones
		{"tuple()", func(treeRow) string { return "" }},
	}
	treeOrders = []treeClause{
		{"k", func(r treeRow) string { return strconv.Itoa(r.k) }},
		{"(name, k)", func(r treeRow) string { return fmt.Sprint(r.name, r.k) }},
		{"(k, day)", func(r treeRow) string { return fmt.Sprint(r.k, " ", r.day) }},
		{"(toStartOfMonth(day), k)", func(r treeRow) string { return fmt.Sprint(r.day[:7], " ", r.k) }},
	}
	treeDays = []string{"2030-12-31", "2031-01-01", "2031-01-31", "2031-02-01"}
)

// treeModel keeps every row that was written, and merges them anew for each question.
type treeModel struct {
	engine           string
	partition, order treeClause
	written          []treeRow
}

func (m *treeModel) sums() bool { return strings.HasPrefix(m.engine, "Summing") }

// merged reduces rows, in order, to one for each key.
func (m *treeModel) merged(rows []treeRow) []treeRow {
	byKey := map[string]treeRow{}
	for _, r := range rows {
		held, found := byKey[m.order.value(r)]
		switch {
		case found && m.sums():
			if held.n += r.n; strings.Contains(m.engine, "gone") {
				held.gone += r.gone
			}
		case !found || !strings.Contains(m.engine, "ver") || r.ver >= held.ver:
			held = r
		}
		byKey[m.order.value(r)] = held
	}
	return slices.DeleteFunc(slices.Collect(maps.Values(byKey)), func(r treeRow) bool {
		return m.sums() && r.n == 0 && (r.gone == 0 || !strings.Contains(m.engine, "gone"))
	})
}

func (m *treeModel) shown(final bool, where func(treeRow) bool) string {
	byPartition := map[string][]treeRow{}
	for _, r := range m.written {
		byPartition[m.partition.value(r)] = append(byPartition[m.partition.value(r)], r)
	}
	var rows []treeRow
	for _, name := range slices.Sorted(maps.Keys(byPartition)) {
		rows = append(rows, m.merged(byPartition[name])...)
	}
	if final {
		rows = m.merged(rows)
	}
	var lines []string
	for _, r := range rows {
		if where(r) && (r.gone == 0 || m.engine != "ReplacingMergeTree(ver, gone)") {
			lines = append(lines, r.format("%d|%s|%d|%s|%d|%d|%d|%d"))
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func pickOne[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }

func randomTreeFilter(random *rand.Rand, keys int) (string, func(treeRow) bool) {
	k, day := random.IntN(keys), pickOne(random, treeDays)
	switch random.IntN(8) {
	case 0:
		return fmt.Sprint("k = ", k), func(r treeRow) bool { return r.k == k }
	case 1:
		return fmt.Sprintf("k > %d AND zone = 9", k), func(r treeRow) bool { return r.k > k && r.zone == 9 }
	case 2:
		return "day = '" + day + "'", func(r treeRow) bool { return r.day == day }
	case 3:
		return "day > '" + day + "'", func(r treeRow) bool { return r.day > day }
	case 4:
		return "name = 'b' AND n > 0", func(r treeRow) bool { return r.name == "b" && r.n > 0 }
	default:
		return "true", func(treeRow) bool { return true }
	}
}

// insert returns a statement that writes rows whose keys lie anywhere, or else near each other in
// one partition, so that blocks overlap in some places and not in others.
func (m *treeModel) insert(random *rand.Rand, keys int) string {
	values, clustered := make([]string, 1+random.IntN(30)), random.IntN(2) == 0
	var first treeRow
	for i := range values {
		r := treeRow{
			k: random.IntN(keys), name: pickOne(random, []string{"a", "b"}), zone: pickOne(random, []int{-1, 9, 10}),
			day: pickOne(random, treeDays), ver: random.IntN(3), gone: random.IntN(4) / 3, n: random.IntN(5) - 2, tag: len(m.written) % 47,
		}
		if i == 0 {
			first = r
		} else if clustered {
			r.k, r.zone, r.day = first.k+i, first.zone, first.day
		}
		m.written, values[i] = append(m.written, r), r.format("(%d, '%s', %d, '%s', %d, %d, %d, %d)")
	}
	return "INSERT INTO t VALUES " + strings.Join(values, ", ")
}

// keySummaries returns queries that scans have shorter ways to answer, and their results over some rows.
func keySummaries(rows string) map[string]string {
	var keys []int
	for row := range strings.FieldsSeq(rows) {
		k, _ := strconv.Atoi(row[:strings.IndexByte(row, '|')])
		keys = append(keys, k)
	}
	slices.Sort(keys)
	least := strings.Trim(fmt.Sprint(keys[:min(3, len(keys))]), "[]")
	return map[string]string{
		"SELECT count(*), ifnull(max(k), 0) FROM %s":                   fmt.Sprint(len(keys), "|", slices.Max(append([]int{0}, keys...))),
		"SELECT k FROM %s ORDER BY k LIMIT 3":                          strings.ReplaceAll(least, " ", "\n"),
		"SELECT count(*) FROM (SELECT k, max(n) FROM %s GROUP BY k) g": strconv.Itoa(len(slices.Compact(keys))),
	}
}

func TestMergeTreesAgainstAModel(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		db := openTestDB(t, []storage.Tuning{storage.TinyTuning(), storage.TinyTuning(), {}}[seed%3])
		m := &treeModel{engine: treeEngines[seed%5], partition: pickOne(random, treePartitions), order: pickOne(random, treeOrders)}
		definition := fmt.Sprintf("ENGINE = %s PARTITION BY %s ORDER BY %s", m.engine, m.partition.text, m.order.text)
		play := func(r record) {
			t.Helper()
			if fault := db.play(r); fault != "" {
				t.Fatalf("seed %d, %s: %s\n%s", seed, definition, r.sql, fault)
			}
		}
		run := func(text string) { play(record{command: "statement", arguments: "ok", sql: text}) }
		run("CREATE TABLE t (k Int32, name String, zone Int16, day Date, ver UInt32, gone UInt8, n Int64, tag UInt64) " + definition)
		keys := pickOne(random, []int{4, 20, 200})
		for range 8 {
			run(m.insert(random, keys))
			switch random.IntN(12) {
			case 0, 1:
				run("OPTIMIZE TABLE t FINAL")
			case 2:
				play(record{command: "restart"})
			}
			for _, from := range []string{"t", "t FINAL", "t FINAL"} {
				text, where := randomTreeFilter(random, keys)
				want := m.shown(from != "t", where)
				play(record{command: "query", arguments: "sorted", sql: "SELECT * FROM " + from + " WHERE " + text, rows: want})
				for query, rows := range keySummaries(want) {
					play(record{command: "query", sql: fmt.Sprintf(query, from+" WHERE "+text), rows: rows})
				}
			}
		}
		db.close()
	}
}
