package bind

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
)

// deferred is a step that adds columns to each row, and is not yet in the plan: a subquery's join, or
// a volatile call. Expressions use its columns at once. It is placed just under the first node that
// reads one, so it sees no row that an earlier clause drops, and never runs if nothing reads it.
type deferred struct {
	outputs []plan.Column
	// needs is the columns that the input must have.
	needs []expr.Expr
	add   func(input plan.Node) (plan.Node, error)
	// keep, which a step with one BOOLEAN output may have, returns just the rows in which that would
	// be wanted, without adding it. It returns nil if it cannot.
	keep func(input plan.Node, wanted bool) plan.Node
}

func (p *planner) postpone(step *deferred) error {
	if p.pending == nil {
		p.pending = map[expr.ColumnID]*deferred{}
	}
	for _, column := range step.outputs {
		p.pending[column.ID] = step
	}
	p.deferredSteps++
	return checkLimit(p.deferredSteps, MaxDeferred, "subqueries and random values")
}

// stepFor returns the step that the current query must place to have a column, or nil.
func (p *planner) stepFor(id expr.ColumnID) *deferred {
	if p.enclosing.owns(id) {
		return nil
	}
	return p.pending[id]
}

// computeOnce returns a step that computes e as column.
func computeOnce(column plan.Column, e expr.Expr) *deferred {
	return &deferred{outputs: []plan.Column{column}, needs: []expr.Expr{e}, add: func(input plan.Node) (plan.Node, error) {
		return extended(input, []expr.Expr{e}, []plan.Column{column}), nil
	}}
}

// extended returns the rows of input with further columns, which hold the values of exprs.
func extended(input plan.Node, exprs []expr.Expr, columns []plan.Column) plan.Node {
	if len(exprs) == 0 {
		return input
	}
	passed := input.Columns()
	return &plan.Project{Input: input, Exprs: append(plan.Refs(passed), exprs...), Output: slices.Concat(passed, columns)}
}

// supply puts over node the deferred steps whose columns the expressions use.
func (p *planner) supply(node plan.Node, exprs []expr.Expr) (_ plan.Node, err error) {
	if len(p.pending) == 0 {
		return node, nil
	}
	for _, id := range expr.Columns(exprs...) {
		step := p.stepFor(id)
		if step == nil {
			continue
		}
		for _, column := range step.outputs {
			delete(p.pending, column.ID)
		}
		if node, err = p.supply(node, step.needs); err != nil {
			return nil, err
		}
		if node, err = step.add(node); err != nil {
			return nil, err
		}
	}
	return node, nil
}

// eachSource visits the columns that the expressions use. In place of a deferred one that is not
// available it visits those that its step needs.
func (p *planner) eachSource(exprs []expr.Expr, available plan.ColumnSet, visit func(*expr.Column)) {
	for _, e := range exprs {
		plan.EachColumn(e, func(column *expr.Column) {
			if step := p.stepFor(column.ID); step != nil && !available.Has(column.ID) {
				p.eachSource(step.needs, available, visit)
			} else {
				visit(column)
			}
		})
	}
}

func (p *planner) usesDeferred(e expr.Expr) bool {
	return len(p.pending) > 0 && slices.ContainsFunc(expr.Columns(e), func(id expr.ColumnID) bool { return p.stepFor(id) != nil })
}

// filter keeps the rows of node that meet the conditions. Those that need no deferred step come first.
func (p *planner) filter(node plan.Node, conditions []expr.Expr) (_ plan.Node, err error) {
	late, plain := split(conditions, p.usesDeferred)
	node = plan.Filtered(node, plain)
	for _, condition := range late {
		if node, err = p.filterByDeferred(node, condition); err != nil {
			return nil, err
		}
	}
	return node, nil
}

func (p *planner) filterByDeferred(node plan.Node, condition expr.Expr) (_ plan.Node, err error) {
	tested, wanted := condition, true
	if not, negated := condition.(*expr.Not); negated {
		tested, wanted = not.Operand, false
	}
	if column, bare := tested.(*expr.Column); bare && p.usesDeferred(column) && p.pending[column.ID].keep != nil {
		step := p.pending[column.ID]
		if node, err = p.supply(node, step.needs); err != nil {
			return nil, err
		}
		if kept := step.keep(node, wanted); kept != nil {
			// The select list may still ask for the value, which is now known.
			p.pending[column.ID] = computeOnce(step.outputs[0], expr.NewBool(wanted))
			return kept, nil
		}
	}
	conditions := []expr.Expr{condition}
	node, err = p.supply(node, conditions)
	return plan.Filtered(node, conditions), err
}

// split returns the expressions that pass a test, and then the rest.
func split(exprs []expr.Expr, test func(expr.Expr) bool) (passed, rest []expr.Expr) {
	if !slices.ContainsFunc(exprs, test) {
		return nil, exprs
	}
	for _, e := range exprs {
		if test(e) {
			passed = append(passed, e)
		} else {
			rest = append(rest, e)
		}
	}
	return passed, rest
}
