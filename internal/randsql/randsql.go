// Package randsql makes seeded random tables and queries for tests, in Tidemark's dialect and in
// DuckDB's. Each query has exactly one right answer, which the two dialects define alike.
package randsql

import (
	"fmt"
	"math/rand/v2"
)

// Database is a set of small tables, of every key model.
type Database struct {
	// Tidemark makes the tables by several commits, and leaves most of them uncompacted.
	Tidemark []string
	// DuckDB makes tables of the rows that the key models leave of those commits.
	DuckDB []string

	seed    uint64
	scale   int
	values  int
	tables  []source
	written []*table
}

// MaxScale keeps every value within its type.
const MaxScale = 100

// NewDatabase returns the database of a seed. At scale 1 up to 200 rows are written to a table.
func NewDatabase(seed uint64, scale int) *Database {
	random := rand.New(rand.NewPCG(seed, 0))
	rows := oneOf(random, 14, 30, 40, 40, 200) * scale
	d := &Database{seed: seed, scale: scale, values: 5 + rows/10}
	for i, m := range models {
		t := newTable(random, fmt.Sprint("t", i), m, d.values)
		size := oneOf(random, rows, rows, rows/2)
		if random.IntN(30) == 0 {
			size = random.IntN(2)
		}
		t.layout = t.usualLayout()
		t.history = t.writes(size)
		d.written = append(d.written, t)
		d.DuckDB = append(d.DuckDB, t.outcome()...)
		s := source{name: t.name, columns: t.columns, rows: len(t.live())}
		if m.key != "DUPLICATE" {
			s.uniqueKey = t.keys
		}
		d.tables = append(d.tables, s)
	}
	d.Tidemark = d.Statements()
	return d
}

// Query is one query in both dialects.
type Query struct {
	Tidemark, DuckDB string

	kinds    []kind
	ordered  bool
	database *Database
	choices  *choices
}

// Query returns the database's query of a number.
func (d *Database) Query(number uint64) Query {
	return d.build(&choices{}, rand.New(rand.NewPCG(d.seed, number+1)))
}

func (d *Database) build(root *choices, random *rand.Rand) Query {
	g := &generator{chooser: newChooser(root, random), Database: d}
	const depth = 3
	g.size = pick(g, 3, 3, 4, 4, 5, 6, 8, 12)
	kinds := g.kinds()
	var q query
	if g.chance(12) {
		kinds = append(kinds, inexact)
		q = g.block(kinds, depth)
	} else {
		q = g.query(kinds, depth)
	}
	return Query{Tidemark: q.tidemark, DuckDB: q.duckDB, kinds: kinds, ordered: q.ordered, database: d, choices: root}
}

// Reduce returns a query as short as it can find that still fails.
func (q Query) Reduce(fails func(Query) bool) Query {
	root, tried := q.choices.clone(), map[string]bool{}
	accept := func() bool {
		candidate := q.database.build(root, nil)
		if len(candidate.Tidemark) >= len(q.Tidemark) || tried[candidate.Tidemark] {
			return false
		}
		if tried[candidate.Tidemark] = true; !fails(candidate) {
			return false
		}
		q = candidate
		return true
	}
	for changed := true; changed; {
		changed = root.simplify(accept)
	}
	return q
}

// generator builds one query.
type generator struct {
	chooser
	*Database
	names int
	size  int      // once it has this many names, the query gets no more parts
	ctes  []source // those in scope
}

func (g *generator) newName(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names)
}

// nests reports whether one more join, subquery or the like may start at a depth.
func (g *generator) nests(depth int) bool { return depth > 0 && g.names < g.size }

// kinds draws the kinds of a result's columns.
func (g *generator) kinds() []kind {
	defer g.enter("kinds")()
	kinds := make([]kind, 1+g.below(4))
	for i := range kinds {
		kinds[i] = pick(g, exactKinds...)
	}
	return kinds
}
