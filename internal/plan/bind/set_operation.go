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

func (p *planner) bindSetOperation(query *sql.Select) (result, error) {
	branches := make([]result, len(query.Branches))
	for i, branch := range query.Branches {
		var err error
		if branches[i], err = p.bindQuery(branch.Query); err != nil {
			return result{}, err
		}
	}
	whole, err := p.combineBranches(branches, query.Branches)
	if err != nil {
		return result{}, err
	}
	return p.orderWhole(whole, query)
}

// orderWhole applies a set operation's ORDER BY and LIMIT.
func (p *planner) orderWhole(whole result, query *sql.Select) (result, error) {
	for _, key := range query.OrderBy {
		if call := findAggregate(key.Expr); call != nil {
			return result{}, misplacedAggregate(call, orderClause)
		}
	}
	everything := &sql.Select{Items: []sql.SelectItem{{}}, OrderBy: query.OrderBy, Limit: query.Limit}
	return p.bindSelect(everything, whole.node, whole.scopeAs(&sql.TableName{}))
}

// combineBranches applies the operators of written to their bound branches, from left to right.
func (p *planner) combineBranches(branches []result, written []sql.Branch) (result, error) {
	common, err := commonTypes(branches)
	if err != nil {
		return result{}, err
	}
	// The rows so far are those of run, of which the first distinct are yet to lose their repeats.
	var run []plan.Node
	distinct := 0
	for i, branch := range branches {
		node, err := p.converted(branch.node, common, p.castTo)
		if err != nil {
			return result{}, err
		}
		switch op := written[i].Op; op {
		case sql.Intersect, sql.Except:
			// The result of either has no repeats, so a chain of them removes those once.
			if before := written[i-1].Op; before != sql.Intersect && before != sql.Except {
				distinct = len(run)
			}
			if node, err = p.compareRows(run, distinct, op, node); err != nil {
				return result{}, err
			}
			run, distinct = []plan.Node{node}, 0
		case sql.UnionDistinct:
			run = append(run, node)
			distinct = len(run)
		default:
			run = append(run, node)
		}
	}
	node, err := p.union(run, distinct, sql.UnionDistinct)
	return result{node: node, names: branches[0].names}, err
}

// union returns the rows of all the branches, with no repeats among those of the first distinct.
func (p *planner) union(branches []plan.Node, distinct int, op sql.SetOperator) (plan.Node, error) {
	if distinct == 0 {
		return p.unionAll(branches), nil
	}
	leading, err := distinctRows(p.unionAll(branches[:distinct]), string(op))
	if err != nil {
		return nil, err
	}
	return p.unionAll(append([]plan.Node{leading}, branches[distinct:]...)), nil
}

// compareRows keeps those rows of a union that are, or for EXCEPT are not, among the rows of other.
func (p *planner) compareRows(branches []plan.Node, distinct int, op sql.SetOperator, other plan.Node) (plan.Node, error) {
	kept, err := p.union(branches, distinct, op)
	if err != nil {
		return nil, err
	}
	var conditions []expr.Expr
	others := other.Columns()
	for i, column := range kept.Columns() {
		equality, err := p.Build.Binary(sql.OpNullSafeEqual, column.Ref(), others[i].Ref())
		if err != nil {
			return nil, err
		}
		conditions = append(conditions, expr.Conjuncts(equality)...)
	}
	if op == sql.Except {
		return plan.NewJoin(plan.LeftAntiJoin, kept, other, conditions), nil
	}
	return plan.NewJoin(plan.LeftSemiJoin, kept, other, conditions), nil
}

func checkSameWidth(a, b result) error {
	if len(a.names) != len(b.names) {
		return sqlerr.New(sqlerr.UnionWidth, "The used SELECT statements have a different number of columns")
	}
	return nil
}

func commonTypes(branches []result) (common []types.Type, err error) {
	for _, column := range branches[0].node.Columns() {
		common = append(common, column.Type)
	}
	for _, branch := range branches[1:] {
		if err := checkSameWidth(branches[0], branch); err != nil {
			return nil, err
		}
		for i, column := range branch.node.Columns() {
			if common[i], err = function.CommonType(common[i], column.Type); err != nil {
				return nil, err
			}
		}
	}
	return common, nil
}

// converted returns the rows of node with columns of the given types.
func (p *planner) converted(node plan.Node, to []types.Type, convert func(expr.Expr, types.Type) (expr.Expr, error)) (plan.Node, error) {
	project := &plan.Project{Input: node, Exprs: plan.Refs(node.Columns()), Output: slices.Clone(node.Columns())}
	for i, column := range project.Output {
		if column.Type == to[i] {
			continue
		}
		var err error
		if project.Exprs[i], err = convert(project.Exprs[i], to[i]); err != nil {
			return nil, err
		}
		project.Output[i] = p.SplitLike(p.NewColumn(to[i], p.nullable(project.Exprs[i])), project.Exprs[i])
	}
	return project, nil
}

func (p *planner) unionAll(branches []plan.Node) plan.Node {
	if len(branches) == 1 {
		return branches[0]
	}
	union := &plan.UnionAll{Inputs: slices.Clone(branches)}
	for i, column := range branches[0].Columns() {
		nullable := slices.ContainsFunc(branches, func(branch plan.Node) bool { return p.Nullable[branch.Columns()[i].ID] })
		union.Output = append(union.Output, p.SplitLike(p.NewColumn(column.Type, nullable), column.Ref()))
	}
	return union
}
