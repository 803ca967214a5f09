package bind

import (
	"tidemark/internal/plan"
	"tidemark/internal/plan/rewrite"
)

// rewritten returns a plan that reads materialized views wherever they can serve.
func (p *planner) rewritten(root plan.Node) plan.Node {
	if p.Env.Tuning.Off || p.Env.Tuning.NoViews {
		return root
	}
	views := p.asynchronousViews()
	for _, table := range p.tables {
		views = append(views, p.rollupsOf(table)...)
	}
	if len(views) == 0 {
		return root
	}
	return rewrite.Plan(p.Context, root, views)
}
