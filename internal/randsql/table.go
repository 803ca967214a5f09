package randsql

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
)

// null is the number of NULL, which is smaller than every value.
const null = math.MinInt

// row holds the number of each column's value.
type row []int

type column struct {
	name, sqlType string
	kind          kind
	stride        int // multiplies the numbers, to spread the values out
	nullPercent   int // 0: NOT NULL
	merge         string
}

// sequenceColumn is the position of the column that orders a key's rows, if the model has one.
const sequenceColumn = 2

type model struct {
	key        string
	properties string
	sequenced  bool
}

const mergeOnRead = `, "enable_unique_key_merge_on_write" = "false"`

var models = []model{
	{key: "DUPLICATE"},
	{key: "DUPLICATE"},
	{key: "AGGREGATE"},
	{key: "UNIQUE"},
	{key: "UNIQUE", sequenced: true},
	{key: "UNIQUE", properties: mergeOnRead},
	{key: "UNIQUE", properties: mergeOnRead, sequenced: true},
}

// table writes a random history, and works out from the rules of its key model what remains.
type table struct {
	model
	random  *rand.Rand
	name    string
	columns []column
	keys    int // how many leading columns are the key
	values  int // how many different values a column draws from
	stored  []storedRow
	layout  layout
	history []string
}

type storedRow struct {
	row
	deleted bool
}

func oneOf[T any](random *rand.Rand, options ...T) T { return options[random.IntN(len(options))] }

func newTable(random *rand.Rand, name string, m model, values int) *table {
	second := oneOf(random, integer, varchar, date)
	t := &table{model: m, random: random, name: name, keys: oneOf(random, 1, 2, 2), values: values, columns: []column{
		{name: "k", kind: integer, sqlType: oneOf(random, "TINYINT", "SMALLINT", "INT", "BIGINT", "LARGEINT")},
		{name: "j", kind: second, merge: "REPLACE"},
		{name: "i", kind: integer, sqlType: "INT", merge: oneOf(random, "SUM", "MAX")},
		{name: "w", kind: integer, stride: oneOf(random, 1, 1, 1000, 1_000_000_007), merge: oneOf(random, "MIN", "REPLACE")},
		{name: "d", kind: decimal, sqlType: oneOf(random, "DECIMAL(9,2)", "DECIMAL(27,2)"), stride: oneOf(random, 1, 4), merge: "SUM"},
		{name: "f", kind: double, merge: oneOf(random, "SUM", "MIN")},
		{name: "s", kind: varchar, merge: oneOf(random, "REPLACE", "REPLACE_IF_NOT_NULL")},
		{name: "t", kind: date, merge: oneOf(random, "MIN", "MAX")},
		{name: "m", kind: datetime, merge: oneOf(random, "MAX", "REPLACE_IF_NOT_NULL")},
		{name: "b", kind: boolean, merge: "REPLACE"},
	}}
	if 3*values > math.MaxInt8 && t.columns[0].sqlType == "TINYINT" {
		t.columns[0].sqlType = "INT"
	}
	for i := range t.columns {
		c := &t.columns[i]
		c.sqlType, c.stride = cmp.Or(c.sqlType, typeNames[c.kind]), cmp.Or(c.stride, 1)
		if c.nullPercent = oneOf(random, 0, 0, 0, 10, 10, 10, 20, 20, 20, 70); c.merge == "REPLACE_IF_NOT_NULL" {
			c.nullPercent += 30
		}
		if m.key != "AGGREGATE" || i < t.keys {
			c.merge = ""
		}
	}
	return t
}

func listOf[T any](items []T, text func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return strings.Join(texts, ", ")
}

func names(columns []column) string { return listOf(columns, func(c column) string { return c.name }) }

// writes returns statements that write about the given number of rows in several commits.
func (t *table) writes(rows int) (statements []string) {
	commits := min(rows, 2+t.random.IntN(4))
	for range commits {
		statements = append(statements, t.insert(rows/commits))
		switch choice := t.random.IntN(8); {
		case choice < 3 && t.key == "UNIQUE":
			statements = append(statements, t.delete())
		case choice == 3:
			statements = append(statements, "ADMIN COMPACT TABLE "+t.name)
		}
	}
	return statements
}

func (t *table) number(c column) int {
	if t.keys == 1 && c == t.columns[0] {
		return lowest + t.random.IntN(3*t.values) // A lone key needs more values, to leave enough rows.
	}
	return (lowest + t.random.IntN(t.values)) * c.stride
}

func (t *table) insert(count int) string {
	columns, tuples := names(t.columns), make([]string, count)
	if t.key == "UNIQUE" {
		columns += ", __DORIS_DELETE_SIGN__"
	}
	for i := range tuples {
		incoming := storedRow{row: make(row, len(t.columns))}
		for position, c := range t.columns {
			if incoming.row[position] = t.number(c); t.random.IntN(100) < c.nullPercent {
				incoming.row[position] = null
			}
		}
		sign := ""
		if t.key == "UNIQUE" {
			if sign = oneOf(t.random, ", 0", ", 0", ", 0", ", 0", ", 0", ", 1"); sign == ", 1" {
				incoming.deleted = true
			}
		}
		tuples[i] = "(" + t.literals(incoming.row) + sign + ")"
		t.write(incoming)
	}
	return fmt.Sprintf("INSERT INTO %s (%s) VALUES %s", t.name, columns, strings.Join(tuples, ", "))
}

func (t *table) literals(r row) string {
	texts := make([]string, len(r))
	for i, n := range r {
		if texts[i] = "NULL"; n != null {
			texts[i] = t.columns[i].kind.literal(n)
		}
	}
	return strings.Join(texts, ", ")
}

func (t *table) write(incoming storedRow) {
	i := slices.IndexFunc(t.stored, func(s storedRow) bool { return slices.Equal(s.row[:t.keys], incoming.row[:t.keys]) })
	switch {
	case i < 0 || t.key == "DUPLICATE":
		t.stored = append(t.stored, incoming)
	case t.key == "AGGREGATE":
		for position := t.keys; position < len(t.columns); position++ {
			stored := &t.stored[i].row[position]
			*stored = merged(t.columns[position].merge, *stored, incoming.row[position])
		}
	case !t.sequenced || incoming.row[sequenceColumn] >= t.stored[i].row[sequenceColumn]:
		t.stored[i] = incoming
	}
}

func merged(function string, stored, incoming int) int {
	switch {
	case function == "REPLACE" || stored == null:
		return incoming
	case incoming == null:
		return stored
	case function == "SUM":
		return stored + incoming
	case function == "MIN":
		return min(stored, incoming)
	case function == "MAX":
		return max(stored, incoming)
	default:
		return incoming
	}
}

// delete removes the rows of a Unique table that have one value in one column. Their sequence stays.
func (t *table) delete() string {
	position := t.random.IntN(sequenceColumn + 2)
	c := t.columns[position]
	n := t.number(c)
	for i, s := range t.stored {
		t.stored[i].deleted = s.deleted || s.row[position] == n
	}
	return fmt.Sprintf("DELETE FROM %s WHERE %s = %s", t.name, c.name, c.kind.literal(n))
}

func (t *table) live() []storedRow {
	return slices.DeleteFunc(slices.Clone(t.stored), func(s storedRow) bool { return s.deleted })
}

// outcome returns statements for DuckDB that make a table of the rows that remain. Its integers are
// all BIGINT, because DuckDB does not widen them in arithmetic.
func (t *table) outcome() []string {
	definitions := listOf(t.columns, func(c column) string { return c.name + " " + typeNames[c.kind] })
	statements := []string{fmt.Sprintf("CREATE OR REPLACE TEMPORARY TABLE %s (%s)", t.name, definitions)}
	if rows := t.live(); len(rows) > 0 {
		tuples := listOf(rows, func(s storedRow) string { return "(" + t.literals(s.row) + ")" })
		statements = append(statements, "INSERT INTO "+t.name+" VALUES "+tuples)
	}
	return statements
}
