package bind

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/function"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

func (p *planner) bindUnion(query *sql.Select) (result, error) {
	var names []string
	branches := make([]plan.Node, len(query.Union))
	lastDistinct := 0
	for i, branch := range query.Union {
		bound, err := p.bindQuery(branch.Query)
		if err != nil {
			return result{}, err
		}
		if i == 0 {
			names = bound.names
		}
		if len(bound.names) != len(names) {
			return result{}, sqlerr.New(sqlerr.UnionWidth, "The used SELECT statements have a different number of columns")
		}
		if branch.Distinct {
			lastDistinct = i
		}
		branches[i] = bound.node
	}
	if err := p.castToCommonTypes(branches); err != nil {
		return result{}, err
	}

	// A UNION DISTINCT removes the repeats of everything to its left.
	if lastDistinct > 0 {
		distinct, err := distinctRows(p.unionAll(branches[:lastDistinct+1]), "UNION DISTINCT")
		if err != nil {
			return result{}, err
		}
		branches = append([]plan.Node{distinct}, branches[lastDistinct+1:]...)
	}
	whole := result{node: p.unionAll(branches), names: names}

	for _, key := range query.OrderBy {
		if call := findAggregate(key.Expr); call != nil {
			return result{}, misplacedAggregate(call, orderClause)
		}
	}
	everything := &sql.Select{Items: []sql.SelectItem{{}}, OrderBy: query.OrderBy, Limit: query.Limit}
	return p.bindSelect(everything, whole.node, whole.scopeAs(""))
}

func (p *planner) castToCommonTypes(branches []plan.Node) error {
	var common []types.Type
	for _, column := range branches[0].Columns() {
		common = append(common, column.Type)
	}
	var err error
	for _, branch := range branches[1:] {
		for i, column := range branch.Columns() {
			if common[i], err = function.CommonType(common[i], column.Type); err != nil {
				return err
			}
		}
	}
	for b, branch := range branches {
		project := &plan.Project{Input: branch, Exprs: make([]expr.Expr, len(common)), Output: slices.Clone(branch.Columns())}
		for i, column := range project.Output {
			if project.Exprs[i], err = p.castTo(column.Ref(), common[i]); err != nil {
				return err
			}
			if column.Type != common[i] {
				project.Output[i] = p.ColumnFor(project.Exprs[i])
				project.Output[i].Type = common[i]
			}
		}
		branches[b] = project
	}
	return nil
}

func (p *planner) unionAll(branches []plan.Node) plan.Node {
	if len(branches) == 1 {
		return branches[0]
	}
	union := &plan.UnionAll{Inputs: slices.Clone(branches)}
	for i, column := range branches[0].Columns() {
		nullable := slices.ContainsFunc(branches, func(branch plan.Node) bool { return p.Nullable[branch.Columns()[i].ID] })
		union.Output = append(union.Output, p.NewColumn(column.Type, nullable))
	}
	return union
}
