package exec

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
)

// An aggregation whose keys include the first sort column of its table asks the scan for clusters:
// morsels that have all rows with their values of that column. The groups of each are complete when it
// ends, so tables stay small, and nothing is merged or set aside. That relies on the operators between
// the two passing each batch on at once.

// clusterEnd is called on a worker after the last batch of each cluster.
type clusterEnd func(w *worker) error

// leadingScan returns the scan that feeds node through filters and projections alone, and the column of
// node that copies its first sort column, or nil.
func leadingScan(node plan.Node) (*plan.Scan, expr.ColumnID) {
	switch node := node.(type) {
	case *plan.Scan:
		if node.Table == nil || len(node.Table.Schema.Key) == 0 {
			break
		}
		if at := slices.Index(node.Positions[:node.Produced], node.Table.Schema.Key[0]); at >= 0 {
			return node, node.Read[at].ID
		}
	case *plan.Filter:
		return leadingScan(node.Input)
	case *plan.Project:
		if scan, lead := leadingScan(node.Input); scan != nil {
			if at := indexOfColumn(node.Exprs, lead); at >= 0 {
				return scan, node.Output[at].ID
			}
		}
	}
	return nil, 0
}

func indexOfColumn(exprs []expr.Expr, id expr.ColumnID) int {
	return slices.IndexFunc(exprs, func(e expr.Expr) bool {
		column, ok := e.(*expr.Column)
		return ok && column.ID == id
	})
}

// askForClusters makes those of the aggregation's groupings that can do so emit after each cluster,
// if the scan grants them.
func (a *aggregation) askForClusters(node *plan.Aggregate, next *stage) (withdraw func()) {
	scan, lead := leadingScan(node.Input)
	var ends []clusterEnd
	whole := indexOfColumn(node.Keys, lead) >= 0
	for _, d := range a.distinct {
		if whole || indexOfColumn(d.exprs, lead) >= 0 {
			ends = append(ends, d.seen.grouping.emitter(a.groups.newStage(d.pairs.on)))
		}
	}
	if whole {
		ends = append(ends, a.groups.emitter(next))
	}
	if scan == nil || len(ends) == 0 {
		return func() {}
	}
	shared := a.groups.sharedState
	if shared.clusterEnds == nil {
		shared.clusterEnds = map[*plan.Scan]clusterEnd{}
	}
	shared.clusterEnds[scan] = func(w *worker) error {
		for _, end := range ends {
			if err := end(w); err != nil {
				return err
			}
		}
		return nil
	}
	return func() { delete(shared.clusterEnds, scan) }
}

// emitter returns a function that pushes a worker's groups into next, and empties its table.
func (g *grouping) emitter(next *stage) clusterEnd {
	writers := make([]*groupWriter, len(g.workers))
	return func(w *worker) error {
		if writers[w.index] == nil {
			writers[w.index] = newGroupWriter(g, next.on(w))
		}
		return g.tableOf(w).emitAlone(w, writers[w.index])
	}
}
