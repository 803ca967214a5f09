package optimize

import "tidemark/internal/plan"

// keptProduct estimates the most rows that a step which multiplies them must keep, in memory or on disk: a join without
// keys, a lateral view, or a union. Rows that are only counted, cut short or sent take nothing but time.
func keptProduct(env *plan.Env, root plan.Node, stored bool) float64 {
	counter := productCounter{env: env, root: root}
	counter.visit(root, stored)
	return counter.most
}

type productCounter struct {
	env  *plan.Env
	root plan.Node
	// estimator is nil until a step needs it.
	estimator *Estimator
	most      float64
}

func (c *productCounter) visit(node plan.Node, kept bool) {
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
	case *plan.Generate, *plan.UnionAll:
		if kept {
			c.most = max(c.most, c.rows(node))
		}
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

func (c *productCounter) count(join *plan.Join) {
	makesPairs := join.Kind == plan.InnerJoin || join.Kind == plan.LeftJoin || join.Kind == plan.RightJoin || join.Kind == plan.FullJoin
	if !makesPairs || len(join.Keys) > 0 {
		return
	}
	if right := c.rows(join.Right); right > 1 {
		c.most = max(c.most, right*c.rows(join.Left))
	}
}

func (c *productCounter) rows(node plan.Node) float64 {
	if c.estimator == nil {
		c.estimator = NewEstimator(c.env, c.root)
	}
	return c.estimator.Rows(node)
}
