package randsql

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// Repartitioned cuts a table into partitions and buckets of any kind, on any columns that its model allows.
func Repartitioned(random *rand.Rand, t *table, l *layout) {
	placing := func(kinds ...kind) []column {
		candidates := t.columns[:t.keys]
		if t.key == "DUPLICATE" {
			candidates = t.columns
		}
		chosen := slices.DeleteFunc(slices.Clone(candidates), func(c column) bool { return !slices.Contains(kinds, c.kind) })
		random.Shuffle(len(chosen), func(i, j int) { chosen[i], chosen[j] = chosen[j], chosen[i] })
		return chosen[:min(len(chosen), 1+random.IntN(2))]
	}
	method := "HASH(" + names(placing(integer, varchar, date, decimal, boolean)) + ")"
	if t.key == "DUPLICATE" && random.IntN(3) == 0 {
		method = "RANDOM"
	}
	buckets := func() string { return method + " BUCKETS " + oneOf(random, "1", "2", "5", "AUTO") }
	p := partitioner{random: random, table: t, buckets: buckets}
	l.distribution = buckets()
	switch timed := placing(date, datetime); random.IntN(4) {
	case 0:
		l.partitioning = p.lists(placing(integer, varchar, date, boolean))
	case 1:
		l.partitioning = "AUTO PARTITION BY LIST(" + names(placing(integer, varchar, date, boolean)[:1]) + ") ()"
	case 2:
		if len(timed) > 0 && timed[0].nullPercent == 0 {
			l.partitioning = fmt.Sprintf("AUTO PARTITION BY RANGE(date_trunc(%s, '%s')) ()", timed[0].name, oneOf(random, "week", "month", "quarter", "year"))
			break
		}
		fallthrough
	default:
		l.partitioning = p.ranges(placing(integer, date, datetime))
	}
	l.midway = append(l.midway, "ALTER TABLE "+t.name+" MODIFY DISTRIBUTION DISTRIBUTED BY "+buckets())
}

// partitioner declares partitions that between them take every row.
type partitioner struct {
	random  *rand.Rand
	table   *table
	buckets func() string
}

// tuples draws some different values of the columns. They ascend, but for those of strings.
func (p partitioner) tuples(columns []column) []string {
	rows := make([]row, 1+p.random.IntN(6))
	for i := range rows {
		for _, c := range columns {
			n := lowest + p.random.IntN(p.table.values)
			if c.kind == boolean {
				n = 2 * p.random.IntN(2)
			}
			rows[i] = append(rows[i], n*c.stride)
		}
	}
	slices.SortFunc(rows, slices.Compare)
	var tuples []string
	for _, r := range slices.CompactFunc(rows, slices.Equal) {
		values := make([]string, len(r))
		for i, n := range r {
			values[i] = strings.TrimPrefix(strings.TrimPrefix(columns[i].kind.literal(n), "DATE "), "TIMESTAMP ")
		}
		tuples = append(tuples, "("+strings.Join(values, ", ")+")")
	}
	return tuples
}

func (p partitioner) declare(method string, columns []column, values []string) string {
	for i := range values {
		values[i] = fmt.Sprintf("PARTITION p%d %s %s", i, values[i], oneOf(p.random, "", "DISTRIBUTED BY "+p.buckets()))
	}
	return fmt.Sprintf("PARTITION BY %s(%s) (%s)", method, names(columns), strings.Join(values, ", "))
}

func (p partitioner) ranges(columns []column) string {
	bounds := append(p.tuples(columns), "MAXVALUE")
	for i := range bounds {
		bounds[i] = "VALUES LESS THAN " + bounds[i]
	}
	return p.declare("RANGE", columns, bounds)
}

func (p partitioner) lists(columns []column) string {
	members := p.tuples(columns)
	if p.random.IntN(2) == 0 {
		members = append(members, "(NULL"+strings.Repeat(", NULL", len(columns)-1)+")")
	}
	p.random.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	var lists []string
	for list := range slices.Chunk(members, 1+p.random.IntN(3)) {
		lists = append(lists, "VALUES IN ("+strings.Join(list, ", ")+")")
	}
	return p.declare("LIST", columns, append(lists, ""))
}
