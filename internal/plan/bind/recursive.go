package bind

import (
	"fmt"
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

func badRecursion(name, rule string) error {
	return fmt.Errorf("the recursive query '%s' %s", name, rule)
}

// bindRecursive binds an entry of WITH RECURSIVE, which need not in fact use itself.
func (p *planner) bindRecursive(entry *sql.CommonTable) (result, error) {
	defer p.restoreCommonTables(p.commonTables)
	self, query := p.newCommonTable(entry.Name), entry.Query
	p.commonTables = self
	if len(query.Branches) == 0 {
		return p.bindQuery(query)
	}
	if err := p.defineCommonTables(query.With); err != nil {
		return result{}, err
	}

	seeds, steps, err := p.bindSeedsAndSteps(entry, self)
	if err != nil {
		return result{}, err
	}
	whole, err := p.combineBranches(seeds, query.Branches)
	if err == nil && len(steps) > 0 {
		whole.node, err = p.recurse(self, whole.node, steps, query.Branches[len(seeds):])
	}
	if err != nil {
		return result{}, err
	}
	self.rows.node = nil
	return p.orderWhole(whole, query)
}

// bindSeedsAndSteps returns the branches that do not read self, and then those that do.
func (p *planner) bindSeedsAndSteps(entry *sql.CommonTable, self *commonTable) (seeds, steps []result, err error) {
	for _, branch := range entry.Query.Branches {
		self.uses = 0
		bound, err := p.bindQuery(branch.Query)
		switch {
		case err != nil:
			return nil, nil, err
		case self.uses == 0 && len(steps) > 0:
			return nil, nil, badRecursion(self.name, "must list the queries that use it after those that do not")
		case self.uses == 0:
			seeds = append(seeds, bound)
			err = p.describeRecursion(self, bound, entry.Columns)
		case self.uses > 1 || !readsRowByRow(bound.node, self.id):
			err = badRecursion(self.name, "must be read once by each query that uses it, and not in a subquery, on the "+
				"optional side of a join, or under an aggregate, a window, DISTINCT, ORDER BY or LIMIT")
		default:
			steps = append(steps, bound)
			err = checkSameWidth(seeds[0], bound)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return seeds, steps, nil
}

// describeRecursion gives self the columns of the seeds so far. Integers and text are widened, so that
// a seed such as 1 or 'a' leaves room to grow.
func (p *planner) describeRecursion(self *commonTable, seed result, names []string) (err error) {
	known := []result{seed}
	if self.rows.node != nil {
		known = []result{self.rows, seed}
	}
	common, err := commonTypes(known)
	if err != nil {
		return err
	}
	described := &plan.Values{}
	for _, t := range common {
		switch {
		case t.Kind.IsInteger():
			t = types.Of(max(t.Kind, types.BigInt))
		case t.Kind.IsString():
			t = types.Of(types.String)
		}
		described.Output = append(described.Output, p.NewColumn(t, true))
	}
	self.rows = result{node: described, names: known[0].names}
	self.rows, err = self.rows.renamed(self.name, names)
	return err
}

// readsRowByRow reports whether node reads the shared rows in such a way that each gives its results
// whatever the others are. Only then may a step be shown just the rows that are new.
func readsRowByRow(node plan.Node, id plan.SharedID) bool {
	switch node := node.(type) {
	case *plan.SharedScan:
		return node.ID == id
	case *plan.Project, *plan.Filter, *plan.Generate:
		return readsRowByRow(*node.Children()[0], id)
	case *plan.Join:
		return preserves(node.Kind, plan.Left) && readsRowByRow(node.Left, id) ||
			preserves(node.Kind, plan.Right) && readsRowByRow(node.Right, id)
	}
	return false
}

// recurse returns the recursion. A step's value that does not fit its column fails the query.
func (p *planner) recurse(self *commonTable, seed plan.Node, steps []result, written []sql.Branch) (_ plan.Node, err error) {
	op := written[0].Op
	if op == sql.Intersect || op == sql.Except || slices.ContainsFunc(written, func(b sql.Branch) bool { return b.Op != op }) {
		return nil, badRecursion(self.name, "must add the queries that use it all by UNION ALL, or all by UNION DISTINCT")
	}
	node := &plan.Recursive{
		ID: self.id, Distinct: op == sql.UnionDistinct, MaxIterations: p.Env.MaxRecursion, Output: self.rows.node.Columns(),
	}
	columnTypes := make([]types.Type, len(node.Output))
	for i, column := range node.Output {
		if err := checkComparable(column.Type, string(op)); err != nil && node.Distinct {
			return nil, err
		}
		columnTypes[i] = column.Type
	}
	if node.Seed, err = p.converted(seed, columnTypes, p.castTo); err != nil {
		return nil, err
	}
	assign := func(e expr.Expr, to types.Type) (expr.Expr, error) {
		if to.Kind == types.Null {
			return nil, badRecursion(self.name, "takes its types from its first queries, so a NULL there needs a CAST")
		}
		return p.Build.Assign(e, to, types.RefuseFractions)
	}
	converted := make([]plan.Node, len(steps))
	for i, step := range steps {
		if converted[i], err = p.converted(step.node, columnTypes, assign); err != nil {
			return nil, err
		}
	}
	node.Step = p.unionAll(converted)
	return node, nil
}
