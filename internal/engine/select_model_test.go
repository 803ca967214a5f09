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

// TestJoinsAgainstNestedLoops runs random trees of joins, filters, groupings and unions, and
// compares each with a model that evaluates the query exactly as written.
func TestJoinsAgainstNestedLoops(t *testing.T) {
	for seed := range uint64(8) {
		db := openTestDB(t, storage.TinyTuning())
		g := &queryGenerator{Rand: rand.New(rand.NewPCG(seed, 1))}
		if _, err := db.run(g.createTables()); err != nil {
			t.Fatal(err)
		}
		for range 250 {
			whole := g.filtered(g.relation(3))
			query := "SELECT " + strings.Join(whole.columns, ", ") + " FROM " + whole.sql
			got, err := db.run(query)
			if err != nil {
				t.Fatalf("seed %d: %s\nfailed: %v", seed, query, err)
			}
			if fault := mismatch(got.table([]string{"sorted"}), whole.text()); fault != "" {
				t.Fatalf("seed %d: %s\n%s", seed, query, fault)
			}
		}
	}
}

// modelRow holds the columns that are not NULL.
type modelRow map[string]int

// modelRelation is an entry of FROM together with the rows that it must give.
type modelRelation struct {
	sql     string
	columns []string
	rows    []modelRow
}

func (r modelRelation) line(row modelRow) string {
	cells := make([]string, len(r.columns))
	for i, column := range r.columns {
		cells[i] = "NULL"
		if value, ok := row[column]; ok {
			cells[i] = strconv.Itoa(value)
		}
	}
	return strings.Join(cells, "|")
}

func (r modelRelation) text() string {
	var lines []string
	for _, row := range r.rows {
		lines = append(lines, r.line(row))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// truth orders the three values of logic so that AND is the minimum and OR the maximum.
type truth int

const (
	isFalse truth = iota
	isUnknown
	isTrue
)

func truthOf(holds, known bool) truth {
	switch {
	case !known:
		return isUnknown
	case holds:
		return isTrue
	default:
		return isFalse
	}
}

type modelCondition struct {
	sql  string
	test func(modelRow) truth
}

type queryGenerator struct {
	*rand.Rand
	tables  []modelRelation
	aliases int
}

func (g *queryGenerator) createTables() string {
	var script strings.Builder
	for i, keyType := range []string{"INT", "BIGINT", "TINYINT", "INT"} {
		table := modelRelation{sql: fmt.Sprint("t", i), columns: []string{"a", "b"}}
		fmt.Fprintf(&script, "CREATE TABLE %s (a %s, b INT) DUPLICATE KEY(a) DISTRIBUTED BY HASH(a) BUCKETS 2;", table.sql, keyType)
		for range g.IntN(7) {
			row := modelRow{"a": g.IntN(4), "b": g.IntN(4)}
			maps.DeleteFunc(row, func(_ string, value int) bool { return value == 0 })
			table.rows = append(table.rows, row)
			fmt.Fprintf(&script, "INSERT INTO %s VALUES (%s);", table.sql, strings.ReplaceAll(table.line(row), "|", ","))
		}
		g.tables = append(g.tables, table)
	}
	return script.String()
}

func (g *queryGenerator) relation(depth int) modelRelation {
	switch choice := g.IntN(10); {
	case depth == 0 || choice == 0:
		table := g.tables[g.IntN(len(g.tables))]
		return g.aliased(table.sql, table, table.columns)
	case choice <= 2:
		return g.derived(g.filtered(g.relation(depth - 1)))
	default:
		return g.join(g.relation(depth-1), g.relation(g.IntN(depth)))
	}
}

// aliased names source, whose columns a and b are the chosen two of inner.
func (g *queryGenerator) aliased(source string, inner modelRelation, chosen []string) modelRelation {
	g.aliases++
	alias := fmt.Sprint("r", g.aliases)
	outer := modelRelation{sql: source + " " + alias, columns: []string{alias + ".a", alias + ".b"}}
	for _, row := range inner.rows {
		renamed := modelRow{}
		for i, column := range chosen {
			if value, ok := row[column]; ok {
				renamed[outer.columns[i]] = value
			}
		}
		outer.rows = append(outer.rows, renamed)
	}
	return outer
}

func (g *queryGenerator) derived(inner modelRelation) modelRelation {
	chosen := []string{g.pick(inner.columns), g.pick(inner.columns)}
	if g.IntN(4) == 0 {
		chosen[1] = "2"
		for i, row := range inner.rows {
			inner.rows[i] = maps.Clone(row)
			inner.rows[i]["2"] = 2
		}
	}
	query := fmt.Sprintf("%s AS a, %s AS b FROM %s", chosen[0], chosen[1], inner.sql)
	switch g.IntN(4) {
	case 0:
		outer := g.aliased("(SELECT DISTINCT "+query+")", inner, chosen)
		slices.SortFunc(outer.rows, func(a, b modelRow) int { return strings.Compare(outer.line(a), outer.line(b)) })
		outer.rows = slices.CompactFunc(outer.rows, maps.Equal)
		return outer
	case 1:
		inner.rows = slices.Concat(inner.rows, inner.rows)
		return g.aliased("(SELECT "+query+" UNION ALL SELECT "+query+")", inner, chosen)
	default:
		return g.aliased("(SELECT "+query+")", inner, chosen)
	}
}

func (g *queryGenerator) filtered(r modelRelation) modelRelation {
	if g.IntN(3) == 0 {
		return r
	}
	where := g.condition(r.columns, r.columns, 2)
	r.sql += " WHERE " + where.sql
	r.rows = slices.DeleteFunc(r.rows, func(row modelRow) bool { return where.test(row) != isTrue })
	return r
}

func (g *queryGenerator) join(left, right modelRelation) modelRelation {
	kind := g.pick([]string{"INNER", "INNER", "INNER", "LEFT", "RIGHT", "FULL", "LEFT SEMI", "RIGHT SEMI", "LEFT ANTI", "RIGHT ANTI"})
	on := modelComparison("=", g.pick(left.columns), g.pick(right.columns))
	switch other := g.condition(left.columns, right.columns, 1); g.IntN(4) {
	case 0:
		on = other
	case 1, 2:
		on = conjunction(on, other)
	}
	joined := modelRelation{
		sql:     fmt.Sprintf("(%s %s JOIN %s ON %s)", left.sql, kind, right.sql, on.sql),
		columns: slices.Concat(left.columns, right.columns),
	}
	matched := [2]map[int]bool{{}, {}}
	for i, l := range left.rows {
		for j, r := range right.rows {
			pair := maps.Clone(l)
			maps.Copy(pair, r)
			if on.test(pair) == isTrue {
				joined.rows, matched[0][i], matched[1][j] = append(joined.rows, pair), true, true
			}
		}
	}
	for s, side := range []modelRelation{left, right} {
		suffix, named := strings.CutPrefix(kind, []string{"LEFT", "RIGHT"}[s])
		if named && suffix != "" {
			joined.columns, joined.rows = side.columns, nil
		}
		for i, row := range side.rows {
			if (named || kind == "FULL") && matched[s][i] == (suffix == " SEMI") {
				joined.rows = append(joined.rows, row)
			}
		}
	}
	return joined
}

func (g *queryGenerator) pick(words []string) string { return words[g.IntN(len(words))] }

// condition tests columns of either list, or compares one of each.
func (g *queryGenerator) condition(left, right []string, depth int) modelCondition {
	column, constant := g.pick(slices.Concat(left, right)), g.IntN(4)
	operator := g.pick([]string{"=", "=", "<", ">=", "!=", "<=>"})
	choice := g.IntN(5 + min(depth, 1)*5)
	switch choice {
	case 0:
		return modelComparison(operator, g.pick(left), g.pick(right))
	case 1:
		return modelComparison(operator, column, strconv.Itoa(constant))
	case 2:
		return modelCondition{column + " IS NULL", func(row modelRow) truth { return truthOf(row[column] == 0, true) }}
	case 3:
		return modelCondition{fmt.Sprintf("%s IN (2, %d)", column, constant), func(row modelRow) truth {
			value, known := row[column]
			return truthOf(value == 2 || value == constant, known)
		}}
	case 4:
		return modelCondition{fmt.Sprintf("coalesce(%s, 0) + 1 > %d", column, constant), func(row modelRow) truth {
			return truthOf(row[column]+1 > constant, true)
		}}
	}
	a, b := g.condition(left, right, depth-1), g.condition(left, right, depth-1)
	switch choice {
	case 5:
		return modelCondition{"NOT (" + a.sql + ")", func(row modelRow) truth { return isTrue - a.test(row) }}
	case 6, 7:
		return modelCondition{"(" + a.sql + " OR " + b.sql + ")", func(row modelRow) truth { return max(a.test(row), b.test(row)) }}
	default:
		return conjunction(a, b)
	}
}

func conjunction(a, b modelCondition) modelCondition {
	return modelCondition{"(" + a.sql + " AND " + b.sql + ")", func(row modelRow) truth { return min(a.test(row), b.test(row)) }}
}

// modelComparison compares a column with another or with a number.
func modelComparison(operator, left, right string) modelCondition {
	return modelCondition{left + " " + operator + " " + right, func(row modelRow) truth {
		a, knownA := row[left]
		b, knownB := row[right]
		if constant, err := strconv.Atoi(right); err == nil {
			b, knownB = constant, true
		}
		if operator == "<=>" {
			return truthOf(knownA == knownB && a == b, true)
		}
		return truthOf(map[string]bool{"=": a == b, "<": a < b, ">=": a >= b, "!=": a != b}[operator], knownA && knownB)
	}}
}
