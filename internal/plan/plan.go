package plan

import (
	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// Select plans a query.
func Select(env *Env, query *sql.Select) (*Query, error) {
	p := newPlanner(env)
	bound, err := p.bindQuery(query)
	if err != nil {
		return nil, err
	}
	return p.finish(bound), nil
}

// Matching plans a query for the columns at positions, which must differ, of the live rows of a
// table that meet where. A nil where admits every row.
func Matching(env *Env, from sql.TableRef, where sql.Expr, positions []int) (*Query, error) {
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
func FilterRows(env *Env, outputs []Output, rows [][]types.Value, where sql.Expr) (*Query, error) {
	p := newPlanner(env)
	values := &Values{Rows: make([][]expr.Expr, len(rows))}
	var visible scope
	for _, output := range outputs {
		column := p.newColumn(output.Type, output.Nullable)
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
func BindScalar(env *Env, e sql.Expr, inputs []Input) (expr.Expr, error) {
	visible := scope{fields: make([]field, len(inputs)), firstWins: true}
	for i, input := range inputs {
		visible.fields[len(inputs)-1-i] = field{name: input.Name, column: Column{ID: expr.ColumnID(i), Type: input.Type}}
	}
	b := binder{planner: newPlanner(env), scope: visible, clause: fieldList}
	return b.bind(e)
}

// Constant evaluates an expression that uses no column.
func Constant(env *Env, e sql.Expr) (types.Type, types.Value, error) {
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

// planner is the state of planning one statement.
type planner struct {
	env   *Env
	build expr.Builder
	// nullable has an entry for each column ID. An outer join sets it for the side that it pads.
	nullable []bool
	hasJoins bool
}

func newPlanner(env *Env) *planner {
	now := env.Now
	if env.Zone != nil {
		now = now.In(env.Zone)
	}
	return &planner{env: env, build: expr.Builder{Now: now, StrictCast: env.StrictCast}}
}

func (p *planner) newColumn(t types.Type, nullable bool) Column {
	p.nullable = append(p.nullable, nullable)
	return Column{ID: expr.ColumnID(len(p.nullable) - 1), Type: t}
}

// columnFor returns a new column that holds the values of e.
func (p *planner) columnFor(e expr.Expr) Column {
	return p.newColumn(e.Type(), expr.Nullable(e, func(id expr.ColumnID) bool { return p.nullable[id] }))
}

// result is a bound query. Its node produces one column for each name and no others.
type result struct {
	node  Node
	names []string
}

func (p *planner) finish(bound result) *Query {
	outputs := make([]Output, len(bound.names))
	for i, column := range bound.node.Columns() {
		outputs[i] = Output{Name: bound.names[i], Type: column.Type, Nullable: p.nullable[column.ID]}
	}
	return &Query{Root: p.optimize(bound.node), Outputs: outputs}
}

func (p *planner) selectFields(node Node, visible scope, where sql.Expr, wanted []field) (*Query, error) {
	node, err := p.bindWhere(node, visible, where)
	if err != nil {
		return nil, err
	}
	columns, names := make([]Column, len(wanted)), make([]string, len(wanted))
	for i := range wanted {
		columns[i], names[i] = wanted[i].column, wanted[i].name
	}
	return p.finish(result{node: exactly(node, columns), names: names}), nil
}
