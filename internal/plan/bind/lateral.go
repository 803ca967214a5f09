package bind

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/function/generator"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

func (p *planner) bindLateralView(view *sql.LateralView) (plan.Node, scope, error) {
	input, visible, err := p.bindRelation(view.Input)
	if err != nil {
		return nil, scope{}, err
	}
	node, err := p.bindGenerator(input, visible, view)
	if err != nil {
		return nil, scope{}, err
	}
	if len(view.Columns) != len(node.Output) {
		return nil, scope{}, sqlerr.New(sqlerr.ColumnListWidth, "'%s' names %d columns, but %s gives %d",
			view.Alias, len(view.Columns), view.Function, len(node.Output))
	}
	generated, err := result{node: &plan.Values{Output: node.Output}, names: view.Columns}.renamed(view.Alias, nil)
	if err != nil {
		return nil, scope{}, err
	}
	added := generated.scopeAs(&sql.TableName{Name: view.Alias})
	both := scope{fields: slices.Concat(visible.fields, added.fields), relations: slices.Concat(visible.relations, added.relations)}
	return node, both, visible.checkDistinctFrom(&added)
}

func (p *planner) bindGenerator(input plan.Node, visible scope, view *sql.LateralView) (*plan.Generate, error) {
	if !generator.Exists(view.Function) {
		if err := expr.CheckFunction(view.Function); err != nil {
			return nil, err
		}
	}
	b := binder{planner: p, scope: visible, clause: fromClause}
	args, err := b.bindAll(view.Args)
	if err != nil {
		return nil, err
	}
	node := new(plan.Generate)
	if node.Function, node.Args, err = p.Build.Generator(view.Function, args); err != nil {
		return nil, err
	}
	if node.Input, err = p.supply(input, node.Args); err != nil {
		return nil, err
	}
	if len(view.Columns) > 1 {
		node.Function.Spread()
	}
	node.Passed = slices.Clone(node.Input.Columns())
	for _, t := range node.Function.Results {
		node.Output = append(node.Output, p.NewColumn(t, true))
	}
	return node, nil
}

// liftGenerate allows no correlation at or under a LATERAL VIEW.
func (s *subquery) liftGenerate(node *plan.Generate) (lifted, error) {
	rows, err := s.lift(node.Input)
	if err != nil {
		return rows, err
	}
	if !rows.independent() || slices.ContainsFunc(node.Args, s.usesOuter) {
		return rows, unsupportedCorrelation("in or under a LATERAL VIEW")
	}
	node.Input = rows.node
	return lifted{node: node}, nil
}
