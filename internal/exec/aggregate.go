package exec

import (
	"slices"

	"tidemark/internal/exec/hashtable"
	"tidemark/internal/expr"
	"tidemark/internal/function/aggregate"
	"tidemark/internal/plan"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// grouping is the shared state of an aggregation: a table of groups for each worker.
type grouping struct {
	*execution
	keyTypes  []types.Type
	functions []*aggregate.Function
	// compact tells that all functions are.
	compact bool
	// feeds is complete before the first row comes.
	feeds      []*groupFeed
	tables     []*groupTable // nil until the worker has a batch
	vocabulary hashtable.Vocabulary
	// unread counts the last keys whose values are not wanted, and so are not emitted.
	unread int
	// cutoff is that of a top-N above, if any.
	cutoff cutoffUse
}

func (e *execution) newGrouping(keyTypes []types.Type, functions []*aggregate.Function) *grouping {
	return &grouping{
		execution: e, keyTypes: keyTypes, functions: functions, tables: make([]*groupTable, len(e.workers)),
		compact: !slices.ContainsFunc(functions, func(f *aggregate.Function) bool { return !f.Compact }),
	}
}

func (g *grouping) tableOf(w *worker) *groupTable {
	if g.tables[w.index] == nil {
		g.tables[w.index] = newGroupTable(g, 0, w.index)
	}
	return g.tables[w.index]
}

func (g *grouping) free() {
	for i, table := range g.tables {
		if table != nil {
			table.free()
			g.tables[i] = nil
		}
	}
}

// groupFeed is one form of the input of a grouping: batches of its keys, and then of values.
type groupFeed struct {
	grouping *grouping
	index    int
	values   []types.Type
	calls    []call
}

// call says which values of a feed are the arguments of one of the grouping's functions.
type call struct {
	function int
	args     []int
}

func (g *grouping) newFeed(values []types.Type, calls ...call) *groupFeed {
	f := &groupFeed{grouping: g, index: len(g.feeds), values: values, calls: calls}
	g.feeds = append(g.feeds, f)
	return f
}

func (f *groupFeed) add(w *worker, batch *vector.Batch) error {
	return f.grouping.tableOf(w).add(w, f, batch)
}

// on returns a worker's operator for the feed.
func (f *groupFeed) on(w *worker) operator {
	return func(batch *vector.Batch) error { return f.add(w, batch) }
}

// distinctArgs groups by the keys and some arguments first. Those groups, each of which occurs once
// whatever the workers saw, are then the input of the calls that take those arguments with DISTINCT.
type distinctArgs struct {
	exprs []expr.Expr
	// from is the position of the arguments among the aggregation's columns.
	from        int
	seen, pairs *groupFeed
}

// aggregation runs an Aggregate. Its input becomes columns: the keys, the values of rows, and then
// the arguments of each of distinct.
type aggregation struct {
	groups   *grouping
	columns  []expr.Expr
	rows     *groupFeed
	distinct []*distinctArgs
}

func (e *execution) newAggregation(node *plan.Aggregate) *aggregation {
	functions := make([]*aggregate.Function, len(node.Calls))
	var values []expr.Expr
	var plain []call
	for i, c := range node.Calls {
		if functions[i] = c.Function; c.Function.Distinct {
			continue
		}
		shared := call{function: i}
		for _, arg := range c.Args {
			position := slices.IndexFunc(values, func(value expr.Expr) bool { return sameValue(value, arg) })
			if position < 0 {
				position, values = len(values), append(values, arg)
			}
			shared.args = append(shared.args, position)
		}
		plain = append(plain, shared)
	}
	a := &aggregation{groups: e.newGrouping(typesOf(node.Keys), functions), columns: slices.Concat(node.Keys, values)}
	a.groups.cutoff = e.cutoffs[node]
	a.rows = a.groups.newFeed(typesOf(values), plain...)
	for i, c := range node.Calls {
		if c.Function.Distinct {
			a.addDistinct(i, c)
		}
	}
	return a
}

func sameValue(a, b expr.Expr) bool { return expr.Equal(a, b) && !expr.Volatile(a) }

func (a *aggregation) addDistinct(function int, c plan.AggregateCall) {
	at := slices.IndexFunc(a.distinct, func(d *distinctArgs) bool { return slices.EqualFunc(d.exprs, c.Args, sameValue) })
	if at < 0 {
		seen := a.groups.newGrouping(slices.Concat(a.groups.keyTypes, typesOf(c.Args)), nil)
		seen.unread = len(c.Args)
		at = len(a.distinct)
		a.distinct = append(a.distinct, &distinctArgs{
			exprs: c.Args, from: len(a.columns), seen: seen.newFeed(nil), pairs: a.groups.newFeed(nil),
		})
		a.columns = append(a.columns, c.Args...)
	}
	d, use := a.distinct[at], call{function: function}
	if !c.Function.Counts {
		d.seen.grouping.unread, d.pairs.values = 0, typesOf(c.Args)
		for i := range c.Args {
			use.args = append(use.args, i)
		}
	}
	d.pairs.calls = append(d.pairs.calls, use)
}

func (a *aggregation) free() {
	a.groups.free()
	for _, d := range a.distinct {
		d.seen.grouping.free()
	}
}

// input returns a worker's operator for batches of the columns.
func (a *aggregation) input(w *worker) operator {
	var part vector.Batch
	var valid vector.Mask
	keys := len(a.groups.keyTypes)
	return func(batch *vector.Batch) error {
		complete := false // tells that the distinct rows will bring every group of the batch
		for _, d := range a.distinct {
			args := batch.Columns[d.from:][:len(d.exprs)]
			part = vector.Batch{Columns: append(append(part.Columns[:0], batch.Columns[:keys]...), args...), Len: batch.Len, Live: batch.Live}
			if slices.ContainsFunc(args, func(v *vector.Vector) bool { return v.Nulls.Any() }) {
				valid = valid.CopyOfLive(batch.Live, batch.Len)
				for _, arg := range args {
					valid.AndNot(arg.Nulls)
				}
				if part.Live = valid; !valid.Any() {
					continue
				}
			} else {
				complete = true
			}
			if err := d.seen.add(w, &part); err != nil {
				return err
			}
		}
		if complete && len(a.rows.calls) == 0 {
			return nil
		}
		return a.rows.add(w, batch)
	}
}

func (e *execution) aggregate(node *plan.Aggregate, next *stage) error {
	a := e.newAggregation(node)
	defer a.free()
	defer a.askForClusters(node, next)()
	if err := e.evaluate(node.Input, a.columns, e.newStage(a.input)); err != nil {
		return err
	}
	for _, d := range a.distinct {
		if err := d.seen.grouping.emit(e.newStage(d.pairs.on)); err != nil {
			return err
		}
	}
	return a.groups.emit(next)
}
