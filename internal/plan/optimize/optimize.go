// Package optimize rewrites a bound plan into one that is cheap to run, at one pass per file.
package optimize

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
)

// passes lists the optimizer's passes in the order in which they run. Each may change the tree that
// it is given. Constants need no pass: they fold whenever an expression is built or rewritten.
//
// What replaces a node produces the same columns in the same order, less those that nothing uses.
var passes = [...]struct {
	run func(*planner, plan.Node) plan.Node
	// analytic marks a pass that a query without joins, windows or grouping sets skips. No other asks for statistics.
	analytic bool
	// basic marks a pass that runs even when the optimizer is off.
	basic bool
}{
	{run: (*planner).pushPaths},
	{run: (*planner).inlineShared, analytic: true},
	{run: (*planner).simplifyOuterJoins, analytic: true},
	{run: (*planner).pushConditions},
	{run: (*planner).pinScalars, analytic: true},
	{run: (*planner).pushLimits},
	{run: (*planner).pruneColumns, analytic: true}, // so that the cost of a join can count its columns
	{run: (*planner).dropRedundant},
	{run: (*planner).nestGroupingSets, analytic: true},
	{run: (*planner).orderJoins, analytic: true},
	{run: (*planner).preaggregate, analytic: true},
	{run: (*planner).joinWindowTotals, analytic: true},
	{run: (*planner).limitRanks, analytic: true},
	{run: (*planner).dropBarriers, basic: true}, // no later pass moves an expression
	{run: (*planner).findJoinKeys, analytic: true, basic: true},
	{run: (*planner).pruneColumns, basic: true},
	{run: (*planner).summarizeScans},
	{run: (*planner).constrainScans},
	{run: (*planner).planRuntimeFilters, analytic: true},
	{run: (*planner).useIndexes}, // last, since it knows filters by their places
}

// planner is the state of optimizing one statement.
type planner struct {
	*plan.Context
	// demands holds, for each reader of a shared result so far, the conditions that it puts on the rows.
	demands map[plan.SharedID][]demand
	// lastSharedID is the greatest in use.
	lastSharedID plan.SharedID
}

// Query returns the optimized query of root, which it may change. stored says that its rows go to a table.
func Query(context *plan.Context, root plan.Node, outputs []plan.Output, stored bool) *plan.Query {
	root = Plan(context, root)
	return &plan.Query{Root: root, Outputs: outputs, KeptProduct: keptProduct(context.Env, root, stored)}
}

// Plan returns the optimized equivalent of root, which it may change.
func Plan(context *plan.Context, root plan.Node) plan.Node {
	p, analytic := &planner{Context: context}, false
	plan.Walk(root, func(node plan.Node) {
		switch node := node.(type) {
		case *plan.Join, *plan.Expand, *plan.Window:
			analytic = true
		case *plan.With:
			p.lastSharedID = max(p.lastSharedID, node.ID)
		case *plan.Recursive:
			p.lastSharedID = max(p.lastSharedID, node.ID)
		}
	})
	for _, pass := range passes {
		if (analytic || !pass.analytic) && (pass.basic || !p.Env.Tuning.Off) {
			root = pass.run(p, root)
		}
	}
	return root
}

// Trimmed returns the equivalent of root without unused columns, and without shared results that are better repeated.
func Trimmed(context *plan.Context, root plan.Node) plan.Node {
	p := &planner{Context: context}
	return p.pruneColumns(p.inlineShared(root))
}

// emptied returns a node with the same columns and no rows.
func emptied(node plan.Node) plan.Node { return &plan.Values{Output: slices.Clone(node.Columns())} }

// definition says how a node computes some of its columns from one input: columns[i] is exprs[i].
type definition struct {
	input   *plan.Node
	columns []plan.Column
	exprs   []expr.Expr
}

// definitionsOf returns, for each input of a node, the columns by which the node's rows can be told
// apart already in that input: dropping the input's rows with some values of them drops just the
// node's rows with those values. It knows nothing of joins, and returns nil where there are none.
func definitionsOf(node plan.Node) []definition {
	switch node := node.(type) {
	case *plan.Project:
		return []definition{{&node.Input, node.Output, node.Exprs}}
	case *plan.Aggregate:
		if len(node.Keys) > 0 {
			return []definition{{&node.Input, node.Output[:len(node.Keys)], node.Keys}}
		}
	case *plan.Window:
		keys := slices.DeleteFunc(slices.Clone(node.Input.Columns()), func(column plan.Column) bool {
			return !slices.Contains(node.PartitionBy, column.ID)
		})
		return []definition{{&node.Input, keys, plan.Refs(keys)}}
	case *plan.Expand:
		common := definition{input: &node.Input}
		for i, e := range node.Sets[0] {
			if !slices.ContainsFunc(node.Sets, func(set []expr.Expr) bool { return !expr.Equal(set[i], e) }) {
				common.columns, common.exprs = append(common.columns, node.Output[i]), append(common.exprs, e)
			}
		}
		return []definition{common}
	case *plan.Barrier:
		return []definition{{&node.Input, node.Columns(), plan.Refs(node.Columns())}}
	case *plan.Generate:
		return []definition{{&node.Input, node.Passed, plan.Refs(node.Passed)}}
	case *plan.UnionAll:
		all := make([]definition, len(node.Inputs))
		for i, input := range node.Inputs {
			all[i] = definition{&node.Inputs[i], node.Output, plan.Refs(input.Columns())}
		}
		return all
	}
	return nil
}

// source returns the column of the input that a defined column copies, or nil.
func (d *definition) source(id expr.ColumnID) *expr.Column {
	var column *expr.Column
	if i := plan.IndexOf(d.columns, id); i >= 0 {
		column, _ = d.exprs[i].(*expr.Column)
	}
	return column
}
