package exec

import (
	"math/bits"
	"slices"

	"tidemark/internal/vector"
)

// emit pushes a row for each group into next, and frees the tables.
func (g *grouping) emit(next *stage) error {
	defer g.free()
	tables := slices.DeleteFunc(slices.Clone(g.tables), func(t *groupTable) bool { return t == nil })
	if len(tables) == 0 {
		tables = append(tables, g.tableOf(g.caller()))
	}
	waiting := slices.ContainsFunc(tables, (*groupTable).hasBacklog)
	if !waiting && (len(tables) == 1 || len(g.keyTypes) == 0 || g.tasksFor(tables) == 1) {
		return g.emitMerged(tables, next)
	}
	if err := g.inParallel(len(tables), func(w *worker, i int) error { return tables[i].seal(w) }); err != nil {
		return err
	}
	tasks, merging := g.tasksFor(tables), make([]*groupTable, len(g.workers))
	defer func() {
		for _, table := range merging {
			if table != nil {
				table.free()
			}
		}
	}()
	return g.runParallel(tasks, numbered(tasks, func(w *worker) func(int) error {
		out := newGroupWriter(g, next.on(w))
		merging[w.index] = g.newHeir(tables)
		return func(task int) error { return merging[w.index].emitTask(w, tables, task, tasks, out) }
	}))
}

// emitMerged merges a few groups into the first table.
func (g *grouping) emitMerged(tables []*groupTable, next *stage) error {
	merged := tables[0]
	for _, table := range tables[1:] {
		merged.inherit(table)
		if err := merged.merge(g.caller(), table, vector.Sequence(nil, 0, table.len())); err != nil {
			return err
		}
	}
	return g.runRanges(merged.len(), func(w *worker) func(from, to int) error {
		out := newGroupWriter(g, next.on(w))
		return func(from, to int) error { return out.write(merged, from, to) }
	})
}

// tasksFor returns into how many ranges of parts the contents of some tables are best divided.
func (g *grouping) tasksFor(tables []*groupTable) int {
	rows, bytes := 0, 0
	for _, table := range tables {
		if table.backlog.spilled != nil {
			return 1 << g.partBits()
		}
		rows += table.len() + table.backlog.rows()
		bytes += table.settled
	}
	if !g.compact { // few groups are much work if their states are large
		rows = max(rows, bytes/usualGroupBytes)
	}
	return 1 << min(bits.Len(uint(2*rows/g.cachedGroups())), g.partBits())
}

// newHeir returns a table that can take the parts of the given ones, which are of one level.
func (g *grouping) newHeir(tables []*groupTable) *groupTable {
	level := tables[0].level + 1
	heir := newGroupTable(g, level, len(g.workers)+level)
	for _, table := range tables {
		heir.inherit(table)
	}
	return heir
}

// emitTask aggregates one range of the parts of some sealed tables in t, and writes the groups.
func (t *groupTable) emitTask(w *worker, outer []*groupTable, task, tasks int, out *groupWriter) error {
	from, to := task<<t.partBits()/tasks, (task+1)<<t.partBits()/tasks
	for _, table := range outer {
		if err := t.merge(w, table, table.parts.Of(from, to)); err != nil {
			return err
		}
	}
	for _, table := range outer {
		if err := t.takeBacklog(w, table, from, to); err != nil {
			return err
		}
	}
	return t.emitAlone(w, out)
}

// emitAlone writes the groups of a table that has seen all their rows, and empties it.
func (t *groupTable) emitAlone(w *worker, out *groupWriter) error {
	defer t.clear()
	if !t.hasBacklog() {
		return w.eachRange(t.len(), func(from, to int) error { return out.write(t, from, to) })
	}
	if err := t.seal(w); err != nil {
		return err
	}
	outer := []*groupTable{t}
	heir, tasks := t.newHeir(outer), t.tasksFor(outer)
	defer heir.free()
	for task := range tasks {
		if err := heir.emitTask(w, outer, task, tasks, out); err != nil {
			return err
		}
	}
	return nil
}

// groupWriter turns groups into rows: their keys, and then the results of the functions. Under a
// top-N it makes the other columns only for the groups that may be wanted.
type groupWriter struct {
	*grouping
	cutter *cutter
	next   operator

	table    *groupTable
	from, to int
	numbers  []uint32
	// columns holds those of the groups from..to that have been made, and else nil.
	columns []*vector.Vector
	keys    []*vector.Vector
	results []vector.Builder
	kept    gatherer
	batch   vector.Batch
}

func newGroupWriter(g *grouping, next operator) *groupWriter {
	keys := len(g.keyTypes) - g.unread
	return &groupWriter{
		grouping: g, cutter: g.cutoff.newCutter(), next: next, columns: make([]*vector.Vector, keys+len(g.functions)),
		keys: vector.NewVectors(keys), results: make([]vector.Builder, len(g.functions)),
	}
}

func (o *groupWriter) write(table *groupTable, from, to int) error {
	for step := table.groupsAtOnce(); from < to; from += step {
		if err := o.writeBatch(table, from, min(from+step, to)); err != nil {
			return err
		}
	}
	return nil
}

func (o *groupWriter) writeBatch(table *groupTable, from, to int) error {
	o.table, o.from, o.to, o.numbers = table, from, to, o.numbers[:0]
	clear(o.columns)
	live, err := o.cutter.narrow(to-from, nil, o)
	if err != nil || live != nil && !live.Any() {
		return err
	}
	if isSparse(live, to-from) {
		return o.writeFew(live)
	}
	for i := range o.columns {
		if _, err := o.Column(i); err != nil {
			return err
		}
	}
	o.batch = vector.Batch{Columns: o.columns, Len: to - from, Live: live}
	return o.next(&o.batch)
}

func (o *groupWriter) writeFew(live vector.Mask) error {
	o.kept.choose(live)
	columns := o.kept.outputs(len(o.columns))
	for i := len(o.keys); i < len(columns); i++ {
		results, err := o.Column(i)
		if err != nil {
			return err
		}
		columns[i].Gather(results, o.kept.rows)
	}
	o.numbers = o.numbers[:0]
	for _, row := range o.kept.rows {
		o.numbers = append(o.numbers, uint32(o.from)+row)
	}
	for i := range o.keys {
		o.table.keys.Decode(columns[i], i, o.numbers)
	}
	o.batch = vector.Batch{Columns: columns, Len: len(o.numbers)}
	return o.next(&o.batch)
}

// Column implements lazyColumns.
func (o *groupWriter) Column(i int) (*vector.Vector, error) {
	switch function := i - len(o.keys); {
	case o.columns[i] != nil:
	case function < 0:
		if len(o.numbers) == 0 {
			o.numbers = vector.Sequence(o.numbers, o.from, o.to)
		}
		o.table.keys.Decode(o.keys[i], i, o.numbers)
		o.columns[i] = o.keys[i]
	default:
		results := &o.results[function]
		results.Reset(o.functions[function].Result.Class())
		if err := o.table.states[function].Finish(results, o.from, o.to); err != nil {
			return nil, err
		}
		o.columns[i] = results.View()
	}
	return o.columns[i], nil
}
