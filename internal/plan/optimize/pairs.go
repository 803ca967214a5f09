package optimize

import "tidemark/internal/plan"

// keptPairs estimates the pairs of rows of the largest join without keys whose result must be kept, in memory or on
// disk. One that is only counted, cut short or sent takes nothing but time.
func keptPairs(env *plan.Env, root plan.Node, stored bool) float64 {
	counter := pairCounter{env: env, root: root}
	counter.visit(root, stored)
	return counter.most
}

type pairCounter struct {
	env  *plan.Env
	root plan.Node
	// estimator is nil until a join needs it.
	estimator *Estimator
	most      float64
}

func (c *pairCounter) visit(node plan.Node, kept bool) {
	switch node := node.(type) {
	case *plan.Join:
		if kept {
			c.count(node)
		}
		c.visit(node.Left, kept)
		c.visit(node.Right, true)
		return
	case *plan.With:
		c.visit(node.Definition, true)
		c.visit(node.Body, kept)
		return
	case *plan.Limit:
		kept = kept && node.Count == plan.NoLimit
	case *plan.Sort:
		kept = node.Limit == plan.NoLimit
	case *plan.Window:
		kept = true
	case *plan.Aggregate:
		kept = false
	}
	for _, input := range node.Children() {
		c.visit(*input, kept)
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
