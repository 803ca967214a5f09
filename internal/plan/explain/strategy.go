package explain

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/plan/optimize"
	"tidemark/internal/sql"
)

// strategy is how the inputs of a join would meet in a cluster. On one node nothing moves.
type strategy string

const (
	colocate      strategy = "COLOCATE"
	bucketShuffle strategy = "BUCKET_SHUFFLE"
	broadcast     strategy = "BROADCAST"
	partitioned   strategy = "PARTITIONED"
)

// assumedNodes is the size of the cluster for which strategies are chosen.
const assumedNodes = 3

// placer chooses the legal strategy that moves the fewest values.
type placer struct {
	estimator *optimize.Estimator
	tuning    plan.Tuning
	chosen    map[*plan.Join]strategy
}

func newPlacer(estimator *optimize.Estimator, tuning plan.Tuning) *placer {
	return &placer{estimator: estimator, tuning: tuning, chosen: map[*plan.Join]strategy{}}
}

func (p *placer) strategy(join *plan.Join) strategy {
	if p.chosen[join] == "" {
		p.chosen[join] = p.choose(join)
	}
	return p.chosen[join]
}

func (p *placer) choose(join *plan.Join) strategy {
	canBroadcast := join.Kind.Shows(plan.Left) && !join.Kind.KeepsUnmatched(plan.Right)
	if join.NullAware || canBroadcast && (join.Hint == sql.BroadcastHint || len(join.Keys) == 0) {
		return broadcast
	}
	left, right := p.bucketColumns(join.Left), p.bucketColumns(join.Right)
	sameTable := left.scan != nil && right.scan != nil && slices.Equal(partitionsRead(left.scan), partitionsRead(right.scan))
	keyed, paired := left.scan != nil, sameTable
	for i, id := range left.ids {
		keyed = keyed && slices.ContainsFunc(join.Keys, func(key plan.JoinKey) bool { return isColumn(key.Left, id) })
		paired = paired && slices.ContainsFunc(join.Keys, func(key plan.JoinKey) bool {
			return isColumn(key.Left, id) && isColumn(key.Right, right.ids[i])
		})
	}
	switch {
	case paired && !p.tuning.NoColocate:
		return colocate
	case keyed:
		return bucketShuffle
	case canBroadcast && join.Hint != sql.ShuffleHint && p.broadcastPays(join):
		return broadcast
	default:
		return partitioned
	}
}

func (p *placer) broadcastPays(join *plan.Join) bool {
	if limit := p.tuning.BroadcastRows; limit != 0 && p.estimator.Rows(join.Right) >= float64(limit) {
		return false
	}
	return p.size(join.Right)*assumedNodes <= p.size(join.Left)+p.size(join.Right)
}

func (p *placer) size(node plan.Node) float64 {
	return p.estimator.Rows(node) * float64(max(len(node.Columns()), 1))
}

func isColumn(e expr.Expr, id expr.ColumnID) bool {
	column, ok := e.(*expr.Column)
	return ok && column.ID == id
}

// buckets says that rows are still in the hash buckets of a scan's only partition, by these columns.
type buckets struct {
	scan *plan.Scan
	ids  []expr.ColumnID
}

// bucketColumns returns the zero value if the rows of node are in no such buckets.
func (p *placer) bucketColumns(node plan.Node) buckets {
	switch node := node.(type) {
	case *plan.Filter:
		return p.bucketColumns(node.Input)
	case *plan.Project:
		return p.bucketColumns(node.Input)
	case *plan.Join:
		if !node.Kind.Pads(plan.Left) && p.strategy(node) != partitioned {
			return p.bucketColumns(node.Left)
		}
	case *plan.Scan:
		found := buckets{scan: node}
		for _, position := range node.Table.HashBy {
			if index := slices.Index(node.Positions, position); index >= 0 {
				found.ids = append(found.ids, node.Read[index].ID)
			}
		}
		if len(found.ids) > 0 && len(found.ids) == len(node.Table.HashBy) && len(partitionsRead(node)) == 1 {
			return found
		}
	}
	return buckets{}
}
