package exec

import (
	"errors"
	"math"
	"slices"
	"sync/atomic"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/vector"
)

func (e *execution) filter(node *plan.Filter, next *stage) error {
	condition, layout := expr.NewAnd(node.Conditions...), idsOf(node.Input.Columns())
	held := clauseMemory{account: e.Account}
	defer held.release()
	return e.produce(node.Input, e.newStage(func(w *worker) operator {
		filter, push := expr.CompileFilter(condition, layout).Under(w.newGuard()), next.nestsOn(w, hasNested(node.Columns()))
		var kept thinner
		return held.bounded(filter.Steps(), func(batch *vector.Batch) error {
			live, err := filter.Apply(batch)
			if err != nil {
				return err
			}
			return kept.push(push, batch.Columns, batch.Len, live)
		})
	}).takingNests())
}

func (e *execution) project(node *plan.Project, next *stage) error {
	return e.evaluate(node.Input, node.Exprs, next)
}

// evaluate pushes the values of exprs over the rows of input into next.
func (e *execution) evaluate(input plan.Node, exprs []expr.Expr, next *stage) error {
	layout, nests := idsOf(input.Columns()), slices.ContainsFunc(exprs, func(e expr.Expr) bool { return e.Type().Kind.IsNested() })
	held := clauseMemory{account: e.Account}
	defer held.release()
	return e.produce(input, e.newStage(func(w *worker) operator {
		guard := w.newGuard()
		projection, push := expr.CompileNestedProjection(exprs, layout).Under(guard), next.nestsOn(w, nests)
		var out vector.Batch
		return held.bounded(projection.Steps(), func(batch *vector.Batch) error {
			return guard.InPieces(batch.Len, batch.Live, func(live vector.Mask) (err error) {
				out = vector.Batch{Columns: batch.Columns, Len: batch.Len, Live: live}
				if out.Columns, err = projection.Eval(&out); err != nil {
					return err
				}
				return push(&out)
			})
		})
	}).takingNests())
}

// expand computes the values of all sets at once, so that what they share is computed once.
func (e *execution) expand(node *plan.Expand, next *stage) error {
	return e.evaluate(node.Input, slices.Concat(node.Sets...), e.newStage(func(w *worker) operator {
		push, width := next.on(w), len(node.Output)
		var out vector.Batch
		return func(batch *vector.Batch) error {
			for set := range node.Sets {
				out = vector.Batch{Columns: batch.Columns[set*width:][:width:width], Len: batch.Len, Live: batch.Live}
				if err := push(&out); err != nil {
					return err
				}
				if err := w.step(); err != nil {
					return err
				}
			}
			return nil
		}
	}))
}

func (e *execution) unionAll(node *plan.UnionAll, next *stage) error {
	for _, input := range node.Inputs {
		if err := e.produce(input, next); err != nil {
			return err
		}
	}
	return nil
}

// limitError counts the rows that reach a limit. It is returned as an error, to unwind the pipelines
// below, once there have been enough.
type limitError struct {
	first, end int64
	seen       atomic.Int64
}

func (*limitError) Error() string { return "the limit on rows is reached" }

func (e *execution) limit(node *plan.Limit, next *stage) error {
	if node.Count == 0 {
		return nil
	}
	limit := &limitError{first: node.Offset, end: math.MaxInt64}
	if node.Count != plan.NoLimit {
		limit.end = node.Offset + min(node.Count, math.MaxInt64-node.Offset)
	}
	err := e.produce(node.Input, e.newStage(func(w *worker) operator { return limit.operator(next.on(w)) }))
	if errors.Is(err, limit) {
		return nil
	}
	return err
}

func (l *limitError) operator(push operator) operator {
	var kept gatherer
	return func(batch *vector.Batch) (err error) {
		count := int64(batch.Count())
		start := l.seen.Add(count) - count
		switch from, to := max(l.first-start, 0), min(l.end-start, count); {
		case from >= to:
		case to-from == count:
			err = push(batch)
		default:
			kept.rows = batch.LiveRows(kept.rows)[from:to]
			err = push(&vector.Batch{Columns: kept.gather(batch.Columns), Len: len(kept.rows)})
		}
		if err == nil && start+count >= l.end {
			return l
		}
		return err
	}
}
