// Package rewrite has parts of a query read materialized views in place of the tables that those are made of.
//
// Queries and definitions are both flattened to blocks (block.go). A view's block is laid over the query's
// (match.go), and must keep every row that the query wants (imply.go). Then the query's columns are computed
// from the view's (rows.go), or its aggregates from those that the view has stored (regroup.go).
package rewrite

import (
	"cmp"
	"slices"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/plan/optimize"
)

// View is a rollup, or a synchronous or an asynchronous view, as of the snapshot of one query.
type View struct {
	// Definition is its query, bound in the context of the one to rewrite and not optimized. Its columns are the view's.
	Definition plan.Node
	// Zone is the time zone in which the stored rows were computed.
	Zone *time.Location
	// Read returns a new plan with a column for each of the definition's, of which only those in used need be right.
	// It gives the rows that come of some partitions of Followed, which Serves has allowed. They are nil if that is.
	Read func(partitions []*catalog.Partition, used []bool) (plan.Node, error)
	// TooLarge, unless nil, reports whether the table is quicker to read than all that Read would give. Such a view
	// is read only by queries that constrain its first column, by which it is sorted.
	TooLarge func(partitions []*catalog.Partition, used []bool) bool
	// Partial says that Read may give a group in several rows, each for some of the table's rows and none for none.
	Partial bool

	// Followed is the scan of the definition by whose partitions the view's rows are kept apart. If it is nil,
	// the view serves all of its definition or nothing.
	Followed *plan.Scan
	// Serves returns those of some partitions of Followed for which the view can stand. It is nil if that is all.
	Serves func(partitions []*catalog.Partition) []*catalog.Partition

	// Reorders marks a copy of the rows of one table that is sorted by its own first column. It is read only by
	// queries that constrain this column and not the table's first key.
	Reorders bool
}

// candidate is a view with its definition flattened.
type candidate struct {
	*View
	// whole is the definition, and grouped its aggregation if it ends in one with nothing left to filter.
	whole   *block
	grouped *part
}

type rewriter struct {
	*plan.Context
	candidates []*candidate
	blocks     map[plan.Node]*block
	// mostScans is the number in the largest definition.
	mostScans int
}

// Plan returns an equivalent of root, which it may change, that reads views wherever they can serve.
func Plan(context *plan.Context, root plan.Node, views []*View) plan.Node {
	r := &rewriter{Context: context, blocks: map[plan.Node]*block{}, mostScans: maxScans}
	mostScans := 0
	for _, view := range views {
		if c := r.newCandidate(view); c != nil {
			r.candidates, mostScans = append(r.candidates, c), max(mostScans, len(c.whole.scans))
		}
	}
	if r.mostScans = mostScans; mostScans == 0 {
		return root
	}
	slices.SortStableFunc(r.candidates, func(a, b *candidate) int { return cmp.Compare(a.fineness(), b.fineness()) })
	root = optimize.Trimmed(context, root)
	r.visit(&root, nil)
	return root
}

func (r *rewriter) newCandidate(view *View) *candidate {
	whole := r.flatten(withoutOrder(view.Definition))
	if whole == nil || view.Zone.String() != r.Build.Now.Location().String() && usesZone(view.Definition) {
		return nil
	}
	c := &candidate{View: view, whole: whole}
	if only := whole.parts[0]; len(whole.parts) == 1 && only.kind == groups && len(whole.conditions) == len(only.lifted) {
		c.grouped = only
	}
	return c
}

// withoutOrder returns a definition less its ORDER BY, which stored rows do not keep.
func withoutOrder(node plan.Node) plan.Node {
	switch node := node.(type) {
	case *plan.Sort:
		return node.Input
	case *plan.Barrier:
		return &plan.Barrier{Input: withoutOrder(node.Input)}
	case *plan.Project:
		return &plan.Project{Input: withoutOrder(node.Input), Exprs: node.Exprs, Output: node.Output}
	}
	return node
}

func usesZone(definition plan.Node) (uses bool) {
	plan.Walk(definition, func(node plan.Node) {
		for _, e := range expressionsOf(node) {
			expr.Walk(e, func(e expr.Expr) bool {
				call, ok := e.(*expr.Call)
				uses = uses || ok && (call.Function.Zoned || call.Function.Lambda != nil)
				return !uses
			})
		}
	})
	return uses
}

// fineness orders the views from those with the fewest rows, as far as their definitions tell.
func (c *candidate) fineness() int {
	const ungrouped = 1 << 30
	if first := c.whole.parts[0]; first.kind == groups {
		return len(first.keys)
	}
	return ungrouped
}

// visit rewrites the largest parts that it can. Only the rows that meet above have any effect.
func (r *rewriter) visit(place *plan.Node, above []expr.Expr) {
	node := *place
	if replacement := r.replacementFor(node, above); replacement != nil {
		*place = replacement
		return
	}
	for side, input := range node.Children() {
		r.visit(input, requiredOf(node, plan.Side(side), above))
	}
}

func (r *rewriter) replacementFor(node plan.Node, above []expr.Expr) plan.Node {
	aggregate, aggregates := node.(*plan.Aggregate)
	for _, c := range r.candidates {
		replacement := r.readRows(c, node, above)
		if replacement == nil && aggregates && c.mayRegroup(aggregate) {
			replacement = r.regroup(c, aggregate, requiredOf(node, plan.Left, above))
		}
		if replacement != nil {
			return replacement
		}
	}
	for _, c := range r.candidates {
		if !aggregates || !c.mayRegroup(aggregate) {
			continue
		}
		if replacement := r.regroupPart(c, aggregate, nil, aggregate.Input, requiredOf(node, plan.Left, above)); replacement != nil {
			return replacement
		}
	}
	return nil
}

// maxRequired bounds the conditions that are handed down.
const maxRequired = 256

// requiredOf returns conditions that a row of one input of node must meet to have any effect.
func requiredOf(node plan.Node, side plan.Side, above []expr.Expr) (required []expr.Expr) {
	switch node := node.(type) {
	case *plan.Filter:
		required = slices.Concat(expr.Factored(node.Conditions), above)
	case *plan.Project:
		required = plan.SubstituteAll(above, computed(node.Output, node.Exprs))
	case *plan.Sort:
		required = above
	case *plan.Aggregate:
		keys := plan.SetOf(node.Output[:len(node.Keys)])
		for _, condition := range above {
			if len(node.Keys) > 0 && keys.Covers(condition) && !slices.ContainsFunc(node.Keys, isFloat) {
				required = append(required, expr.Substitute(condition, computed(node.Output, node.Keys)))
			}
		}
	case *plan.Join:
		if node.Kind.Shows(side) && !node.Kind.Pads(side) {
			required = above
		}
		if !node.Kind.KeepsUnmatched(side) && node.Kind != plan.SingleJoin {
			required = slices.Concat(expr.Factored(node.Residual), required)
		}
	}
	required = slices.Clone(required[:min(len(required), maxRequired)])
	return slices.DeleteFunc(required, func(e expr.Expr) bool { return expr.Volatile(e) || plan.Size(e) > maxRequired })
}

// computed returns the small and steady ones of some expressions, by the columns that hold them.
func computed(columns []plan.Column, exprs []expr.Expr) map[expr.ColumnID]expr.Expr {
	values := make(map[expr.ColumnID]expr.Expr, len(exprs))
	for i, e := range exprs {
		if !expr.Volatile(e) && plan.Size(e) <= maxRequired {
			values[columns[i].ID] = e
		}
	}
	return values
}

func isFloat(e expr.Expr) bool { return e.Type().Kind.IsFloat() }
