package optimize

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/function/window"
	"tidemark/internal/plan"
)

// leastJoinedPartition is the fewest rows in the average partition with which a join beats a sort.
const leastJoinedPartition = 8

// joinWindowTotals turns a window that only aggregates whole partitions into a join of its rows with
// their groups. That needs no sort, and all workers share even a single partition.
func (p *planner) joinWindowTotals(root plan.Node) plan.Node {
	var estimator *Estimator
	chosen := map[plan.Node]bool{}
	plan.Walk(root, func(node plan.Node) {
		over, ok := node.(*plan.Window)
		if !ok || len(over.OrderBy) > 0 || slices.ContainsFunc(over.Calls, needsOrder) {
			return
		}
		if estimator == nil {
			estimator = NewEstimator(p.Env, root)
		}
		keys := plan.Refs(definitionsOf(over)[0].columns)
		chosen[over] = len(keys) == 0 || leastJoinedPartition*estimator.groups(over.Input, keys) <= estimator.Rows(over)
	})
	if len(chosen) == 0 {
		return root
	}
	return rewriteUp(root, func(node plan.Node) plan.Node {
		if !chosen[node] {
			return node
		}
		over := node.(*plan.Window)
		rows := p.share(over.Input)
		grouped, groupedCopies := p.read(rows)
		passed, passedCopies := p.read(rows)
		totals := &plan.Aggregate{Input: grouped}
		join := &plan.Join{Left: passed, Right: totals, Output: slices.Concat(passed.Output, over.Output)}
		for _, id := range over.PartitionBy {
			key := p.ColumnFor(groupedCopies[id])
			totals.Keys, totals.Output = append(totals.Keys, groupedCopies[id]), append(totals.Output, key)
			join.Keys = append(join.Keys, plan.JoinKey{Left: passedCopies[id], Right: key.Ref(), NullSafe: true})
		}
		for _, call := range over.Calls {
			totals.Calls = append(totals.Calls, plan.AggregateCall{Function: call.Aggregate, Args: plan.SubstituteAll(call.Args, groupedCopies)})
		}
		totals.Output = append(totals.Output, over.Output...)
		rows.Body = &plan.Project{Input: join, Exprs: plan.Refs(join.Output), Output: over.Columns()}
		return rows
	})
}

// needsOrder reports whether a call of a window without ORDER BY can differ within a partition.
func needsOrder(call plan.WindowCall) bool {
	return call.Aggregate == nil || !call.Frame.Range && call.Frame != window.WholePartition || slices.ContainsFunc(call.Args, expr.Volatile)
}

// limitRanks tells a window that only ranks how far a filter above it wants the ranks.
func (*planner) limitRanks(root plan.Node) plan.Node {
	plan.Walk(root, func(node plan.Node) {
		filter, ok := node.(*plan.Filter)
		if !ok {
			return
		}
		over, ok := filter.Input.(*plan.Window)
		if !ok || len(over.OrderBy) == 0 || slices.ContainsFunc(over.Calls, seesLaterRows) {
			return
		}
		known := impliedByAll(filter.Conditions)
		for i, call := range over.Calls {
			ranks := constraintOn(known, over.Output[i].ID)
			if call.Function.Kind == window.DenseRank || ranks == nil || len(ranks.ranges) == 0 {
				continue
			}
			last := ranks.ranges[len(ranks.ranges)-1].High
			if limit, fits := last.Int.Int64(); !last.Null && fits && limit > 0 {
				over.Limit = limit
			}
		}
	})
	return root
}

func seesLaterRows(call plan.WindowCall) bool {
	return call.Function == nil || !slices.Contains([]window.Kind{window.RowNumber, window.Rank, window.DenseRank}, call.Function.Kind)
}
