package optimize

import "tidemark/internal/plan"

// mostPairs estimates how many pairs of rows the largest join without keys must go through. A join that a LIMIT
// may stop early does not count.
func mostPairs(env *plan.Env, root plan.Node) float64 {
	counter := pairCounter{env: env, root: root}
	counter.visit(root, false)
	return counter.most
}

type pairCounter struct {
	env  *plan.Env
	root plan.Node
	// estimator is nil until a join needs it.
	estimator *Estimator
	most      float64
}

func (c *pairCounter) visit(node plan.Node, limited bool) {
	switch node := node.(type) {
	case *plan.Join:
		if !limited {
			c.count(node)
		}
		c.visit(node.Left, limited)
		c.visit(node.Right, false)
		return
	case *plan.With:
		c.visit(node.Definition, false)
		c.visit(node.Body, limited)
		return
	case *plan.Limit:
		limited = limited || node.Count != plan.NoLimit
	case *plan.Project, *plan.Filter, *plan.Generate, *plan.UnionAll:
	default:
		limited = false
	}
	for _, input := range node.Children() {
		c.visit(*input, limited)
	}
}

func (c *pairCounter) count(join *plan.Join) {
	makesPairs := join.Kind == plan.InnerJoin || join.Kind == plan.LeftJoin || join.Kind == plan.RightJoin || join.Kind == plan.FullJoin
	if !makesPairs || len(join.Keys) > 0 {
		return
	}
	if c.estimator == nil {
		c.estimator = NewEstimator(c.env, c.root)
	}
	if right := c.estimator.Rows(join.Right); right > 1 {
		c.most = max(c.most, right*c.estimator.Rows(join.Left))
	}
}
