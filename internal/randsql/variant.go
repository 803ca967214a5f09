package randsql

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// layout is the parts of a table's definition that may change the speed of a query and never its answer.
type layout struct {
	// elements follow the columns in their list.
	elements                   []string
	partitioning, distribution string
	properties                 []string
	// midway holds statements to run after the first commit, and last those to run after all.
	midway, last []string
}

// Variant is another way to store the same rows. It edits the layout of one table.
type Variant func(random *rand.Rand, t *table, l *layout)

// Statements is like Database.Tidemark, with the variants applied to each table in order.
func (d *Database) Statements(variants ...Variant) (statements []string) {
	random := rand.New(rand.NewPCG(d.seed, 1<<63))
	for _, t := range d.written {
		l := t.layout
		for _, variant := range variants {
			variant(random, t, &l)
		}
		first := min(1, len(t.history))
		statements = slices.Concat(statements, []string{"DROP TABLE IF EXISTS " + t.name, t.create(l)},
			t.history[:first], l.midway, t.history[first:], l.last)
	}
	return statements
}

func (t *table) usualLayout() layout {
	partitioning := oneOf(t.random, "", "", `PARTITION BY RANGE(k) (PARTITION low VALUES LESS THAN ("1"), `+
		`PARTITION middle VALUES LESS THAN ("3"), PARTITION high VALUES LESS THAN MAXVALUE)`)
	hashed := t.columns[:1+t.random.IntN(t.keys)]
	return layout{partitioning: partitioning, distribution: fmt.Sprintf("HASH(%s) BUCKETS %d", names(hashed), 1+t.random.IntN(3))}
}

func (t *table) create(l layout) string {
	definitions := listOf(t.columns, func(c column) string {
		definition := strings.TrimSpace(c.name + " " + c.sqlType + " " + c.merge)
		if c.nullPercent == 0 {
			return definition + " NOT NULL"
		}
		return definition
	})
	properties := append([]string{`"disable_auto_compaction" = "true"` + t.properties}, l.properties...)
	if t.sequenced {
		properties = append(properties, `"function_column.sequence_col" = "`+t.columns[sequenceColumn].name+`"`)
	}
	return fmt.Sprintf("CREATE TABLE %s (%s) %s KEY(%s) %s DISTRIBUTED BY %s PROPERTIES (%s)",
		t.name, strings.Join(append([]string{definitions}, l.elements...), ", "), t.key, names(t.columns[:t.keys]),
		l.partitioning, l.distribution, strings.Join(properties, ", "))
}
