package exec

import (
	"math/bits"
	"slices"
	"sync/atomic"

	"tidemark/internal/exec/spill"
	"tidemark/internal/function/aggregate"
	"tidemark/internal/plan"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// partitionGroups is about how many groups are merged at a time, so that they stay in the cache.
const partitionGroups = 1 << 14

// grouping is the shared state of an aggregation: a table of groups for each worker.
type grouping struct {
	*execution
	keyTypes  []types.Type
	functions []*aggregate.Function
	tables    []guardedTable
	feeds     []*groupFeed
	// frozen tells that the tables take no more groups, and level how often the rows were spilled before.
	frozen atomic.Bool
	level  int
}

func (e *execution) newGrouping(keyTypes []types.Type, functions []*aggregate.Function) *grouping {
	return &grouping{execution: e, keyTypes: keyTypes, functions: functions, tables: make([]guardedTable, len(e.workers))}
}

// tableOf is for when no rows are being added.
func (g *grouping) tableOf(w *worker) *groupTable {
	if g.tables[w.index].table == nil {
		g.tables[w.index].table = newGroupTable(g)
	}
	return g.tables[w.index].table
}

func (g *grouping) usedTables() (tables []*groupTable) {
	for i := range g.tables {
		if table := g.tables[i].table; table != nil {
			tables = append(tables, table)
		}
	}
	return tables
}

func (g *grouping) freeTables() {
	for i := range g.tables {
		if guarded := &g.tables[i]; guarded.table != nil {
			guarded.table.memory.free()
			guarded.table = nil
		}
	}
}

func (g *grouping) free() {
	g.freeTables()
	for _, f := range g.feeds {
		if f.spilled != nil {
			f.spilled.free()
		}
	}
}

// call says which columns of a batch are the arguments of one of a grouping's functions.
type call struct{ function, from, to int }

// distinctCall groups by the keys and a call's arguments first. Those groups, each of which occurs
// once whatever the workers saw, are then the input of the call.
type distinctCall struct {
	call
	seen *groupFeed
}

func (e *execution) aggregate(node *plan.Aggregate, next *stage) error {
	exprs, keys := slices.Clone(node.Keys), len(node.Keys)
	groups := e.newGrouping(typesOf(node.Keys), nil)
	defer groups.free()
	var plain []call
	var distinct []distinctCall
	for i, c := range node.Calls {
		groups.functions = append(groups.functions, c.Function)
		args := call{function: i, from: len(exprs), to: len(exprs) + len(c.Args)}
		exprs = append(exprs, c.Args...)
		if c.Function.Distinct {
			seen := e.newGrouping(typesOf(slices.Concat(node.Keys, c.Args)), nil)
			distinct = append(distinct, distinctCall{args, seen.newFeed(nil)})
		} else {
			plain = append(plain, args)
		}
	}
	defer func() {
		for _, d := range distinct {
			d.seen.grouping.free()
		}
	}()

	rows := groups.newFeed(plain)
	err := e.evaluate(node.Input, exprs, e.newStage(func(w *worker) operator {
		var pairs vector.Batch
		return func(batch *vector.Batch) error {
			for _, d := range distinct {
				pairs.Len, pairs.Live = batch.Len, batch.Live
				pairs.Columns = append(append(pairs.Columns[:0], batch.Columns[:keys]...), batch.Columns[d.from:d.to]...)
				if err := d.seen.add(w, &pairs); err != nil {
					return err
				}
			}
			if len(plain) == 0 && len(distinct) > 0 {
				return nil // the distinct rows will bring every group
			}
			return rows.add(w, batch)
		}
	}))
	if err != nil {
		return err
	}
	for _, d := range distinct {
		if err := groups.closeFeeds(); err != nil {
			return err
		}
		pairs := groups.newFeed([]call{{function: d.function, from: keys, to: keys + d.to - d.from}})
		if err := d.seen.grouping.emit(e.newStage(pairs.on)); err != nil {
			return err
		}
	}
	return groups.emit(next)
}

// emit pushes a row for each group into next, and frees the tables.
func (g *grouping) emit(next *stage) error {
	if err := g.closeFeeds(); err != nil {
		return err
	}
	defer g.freeTables()
	tables, partitioner := g.usedTables(), g.partitioner()
	if partitioner != nil && g.splitsGroups() {
		err := g.inParallel(len(tables), func(w *worker, i int) error { return tables[i].listByPart(w, partitioner) })
		if err != nil {
			return err
		}
	} else {
		if err := g.emitTables(tables, next); err != nil || partitioner == nil {
			return err
		}
		g.freeTables()
	}
	return g.runParallel(spill.Fanout, numbered(spill.Fanout, func(w *worker) func(int) error {
		out := newGroupWriter(g, next.on(w))
		return func(part int) error { return g.emitPart(w, part, out) }
	}))
}

// emitTables merges the workers' tables, and pushes their groups into next.
func (g *grouping) emitTables(tables []*groupTable, next *stage) error {
	total := 0
	for _, table := range tables {
		total += table.len()
	}
	switch {
	case len(tables) == 0:
		tables = append(tables, g.tableOf(g.caller()))
	case len(tables) > 1 && total > 2*partitionGroups:
		return g.emitByPartition(tables, min(bits.Len(uint(total/partitionGroups)), 8), next)
	}
	merged := tables[0]
	for _, table := range tables[1:] {
		if err := merged.merge(g.caller(), table, vector.Sequence(nil, 0, table.len())); err != nil {
			return err
		}
	}
	return g.runRanges(merged.len(), func(w *worker) func(from, to int) error {
		out := newGroupWriter(g, next.on(w))
		return func(from, to int) error { return out.write(merged, from, to) }
	})
}

// emitByPartition splits the tables by hash. Each worker then merges and emits one part at a time.
func (g *grouping) emitByPartition(tables []*groupTable, partBits int, next *stage) error {
	const listBytes = 5 // for each group, its part and its place in a list
	parts := make([][][]uint32, len(tables))
	err := g.inParallel(len(tables), func(w *worker, i int) (err error) {
		if err := tables[i].memory.cover(tables[i].size() + listBytes*tables[i].len()); err != nil {
			return err
		}
		parts[i], err = tables[i].keys.Partition(partBits, w.step)
		return err
	})
	if err != nil {
		return err
	}
	merging := g.newGrouping(g.keyTypes, g.functions)
	defer merging.free()
	return g.runParallel(1<<partBits, numbered(1<<partBits, func(w *worker) func(int) error {
		merged, out := merging.tableOf(w), newGroupWriter(g, next.on(w))
		return func(part int) error {
			merged.reset()
			for i, table := range tables {
				if err := merged.merge(w, table, parts[i][part]); err != nil {
					return err
				}
			}
			return out.writeAll(w, merged)
		}
	}))
}

// groupWriter turns groups into rows: their keys, and then the results of the functions.
type groupWriter struct {
	results []vector.Builder
	numbers []uint32
	batch   vector.Batch
	next    operator
}

func newGroupWriter(g *grouping, next operator) *groupWriter {
	columns := append(vector.NewVectors(len(g.keyTypes)), make([]*vector.Vector, len(g.functions))...)
	return &groupWriter{results: make([]vector.Builder, len(g.functions)), batch: vector.Batch{Columns: columns}, next: next}
}

func (o *groupWriter) writeAll(w *worker, table *groupTable) error {
	return w.eachRange(table.len(), func(from, to int) error { return o.write(table, from, to) })
}

func (o *groupWriter) write(table *groupTable, from, to int) error {
	keys := len(table.keyTypes)
	o.numbers, o.batch.Len = vector.Sequence(o.numbers, from, to), to-from
	table.decode(o.batch.Columns[:keys], o.numbers)
	for i, state := range table.states {
		o.results[i].Reset(table.functions[i].Result.Class())
		if err := state.Finish(&o.results[i], from, to); err != nil {
			return err
		}
		o.batch.Columns[keys+i] = o.results[i].View()
	}
	return o.next(&o.batch)
}
