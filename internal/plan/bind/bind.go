// Package bind resolves the names and types in a syntax tree, and has the plan that results optimized.
package bind

import (
	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/plan/optimize"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// Select plans a query.
func Select(env *plan.Env, query *sql.Select) (*plan.Query, error) {
	p := newPlanner(env)
	bound, err := p.bindQuery(query)
	if err != nil {
		return nil, err
	}
	return p.finish(bound), nil
}

// Matching plans a query for the columns at positions, which must differ, of the live rows of a
// table that meet where. A nil where admits every row.
func Matching(env *plan.Env, from sql.TableRef, where sql.Expr, positions []int) (*plan.Query, error) {
	p := newPlanner(env)
	scan, visible, err := p.bindTable(&from)
	if err != nil {
		return nil, err
	}
	scan.Tombstones = false
	wanted := make([]field, len(positions))
	for i, position := range positions {
		wanted[i] = visible.fields[position]
	}
	return p.selectFields(scan, visible, where, wanted)
}

// FilterRows plans a query for those of the rows that meet where. A nil where admits every row.
func FilterRows(env *plan.Env, outputs []plan.Output, rows [][]types.Value, where sql.Expr) (*plan.Query, error) {
	p := newPlanner(env)
	values := &plan.Values{Rows: make([][]expr.Expr, len(rows))}
	var visible scope
	for _, output := range outputs {
		column := p.NewColumn(output.Type, output.Nullable)
		values.Output = append(values.Output, column)
		visible.fields = append(visible.fields, field{name: output.Name, column: column})
	}
	for i, row := range rows {
		for j, value := range row {
			values.Rows[i] = append(values.Rows[i], expr.NewConstant(outputs[j].Type, value))
		}
	}
	return p.selectFields(values, visible, where, visible.fields)
}

// Input is a column that a lone expression may use.
type Input struct {
	Name string
	Type types.Type
}

// BindScalar binds an expression that stands outside a query. inputs[i] is expr.ColumnID(i), and
// hides any earlier input of the same name.
func BindScalar(env *plan.Env, e sql.Expr, inputs []Input) (expr.Expr, error) {
	visible := scope{fields: make([]field, len(inputs)), firstWins: true}
	for i, input := range inputs {
		visible.fields[len(inputs)-1-i] = field{name: input.Name, column: plan.Column{ID: expr.ColumnID(i), Type: input.Type}}
	}
	b := binder{planner: newPlanner(env), scope: visible, clause: fieldList}
	return b.bind(e)
}

// Constant evaluates an expression that uses no column.
func Constant(env *plan.Env, e sql.Expr) (types.Type, types.Value, error) {
	bound, err := BindScalar(env, e, nil)
	if err != nil {
		return types.Type{}, types.Value{}, err
	}
	value, err := expr.Value(bound)
	return bound.Type(), value, err
}

// Partitions returns the named partitions of a table, in the table's order. No names give nil,
// which stands for all of them.
func Partitions(table *catalog.Table, names []string) ([]*catalog.Partition, error) {
	if len(names) == 0 {
		return nil, nil
	}
	named := make(map[*catalog.Partition]bool, len(names))
	for _, name := range names {
		partition, err := table.Partition(name)
		if err != nil {
			return nil, err
		}
		named[partition] = true
	}
	var partitions []*catalog.Partition
	for _, partition := range table.Partitions {
		if named[partition] {
			partitions = append(partitions, partition)
		}
	}
	return partitions, nil
}

// planner is the state of binding one statement.
type planner struct {
	*plan.Context
}

func newPlanner(env *plan.Env) *planner { return &planner{Context: plan.NewContext(env)} }

// result is a bound query. Its node produces one column for each name and no others.
type result struct {
	node  plan.Node
	names []string
}

func (p *planner) finish(bound result) *plan.Query {
	outputs := make([]plan.Output, len(bound.names))
	for i, column := range bound.node.Columns() {
		outputs[i] = plan.Output{Name: bound.names[i], Type: column.Type, Nullable: p.Nullable[column.ID]}
	}
	return &plan.Query{Root: optimize.Plan(p.Context, bound.node), Outputs: outputs}
}

func (p *planner) selectFields(node plan.Node, visible scope, where sql.Expr, wanted []field) (*plan.Query, error) {
	node, err := p.bindWhere(node, visible, where)
	if err != nil {
		return nil, err
	}
	columns, names := make([]plan.Column, len(wanted)), make([]string, len(wanted))
	for i := range wanted {
		columns[i], names[i] = wanted[i].column, wanted[i].name
	}
	return p.finish(result{node: plan.Exactly(node, columns), names: names}), nil
}
