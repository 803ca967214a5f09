// Package bind resolves the names and types in a syntax tree, and has the plan that results optimized.
package bind

import (
	"tidemark/internal/access"
	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/plan/optimize"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// Select plans a query.
func Select(env *plan.Env, query *sql.Select) (*plan.Query, error) {
	return planSelect(env, query, false)
}

// SelectToStore plans a query whose rows go to a table or to files.
func SelectToStore(env *plan.Env, query *sql.Select) (*plan.Query, error) {
	return planSelect(env, query, true)
}

func planSelect(env *plan.Env, query *sql.Select, stored bool) (*plan.Query, error) {
	p := newPlanner(env)
	bound, err := p.bindQuery(query)
	if err != nil {
		return nil, err
	}
	outputs := p.outputs(bound)
	return optimize.Query(p.Context, p.rewritten(p.placeDefinitions(bound.node)), outputs, stored), nil
}

// Outputs returns the columns of a query, without planning it.
func Outputs(env *plan.Env, query *sql.Select) ([]plan.Output, error) {
	p := newPlanner(env)
	bound, err := p.bindQuery(query)
	if err != nil {
		return nil, err
	}
	return p.outputs(bound), nil
}

// Input is a column that a lone expression may use.
type Input struct {
	Name string
	Type types.Type
}

// Scalar binds an expression that stands outside a query. inputs[i] is expr.ColumnID(i), and
// hides any earlier input of the same name.
func Scalar(env *plan.Env, e sql.Expr, inputs []Input) (expr.Expr, error) {
	visible := scope{fields: make([]field, len(inputs)), firstWins: true}
	for i, input := range inputs {
		visible.fields[len(inputs)-1-i] = field{name: input.Name, column: plan.Column{ID: expr.ColumnID(i), Type: input.Type}}
	}
	b := binder{planner: newPlanner(env), scope: visible, clause: fieldList}
	b.noSubqueries = true
	return b.bind(e)
}

// Constant evaluates an expression that uses no column.
func Constant(env *plan.Env, e sql.Expr) (types.Type, types.Value, error) {
	bound, err := Scalar(env, e, nil)
	if err != nil {
		return types.Type{}, types.Value{}, err
	}
	value, err := expr.Value(bound)
	return bound.Type(), value, err
}

// Partitions returns the named partitions of a table, in the table's order. No names give nil,
// which stands for all formal ones.
func Partitions(table *catalog.Table, named *sql.PartitionNames) ([]*catalog.Partition, error) {
	if named == nil {
		return nil, nil
	}
	return table.Named(named.Names, named.Temporary)
}

// planner is the state of binding one statement.
type planner struct {
	*plan.Context
	surroundings
	// noSubqueries is set where nothing could run one.
	noSubqueries bool
	// volatileCall names a function such as rand, if the statement calls one.
	volatileCall string

	// tables lists those that the statement reads, once each.
	tables []*catalog.Table
	// named lists the same with the views, by their full names.
	named []sql.TableName
	// unsteady names something that the statement uses whose value the tables do not settle.
	unsteady string

	// pending finds the step that will add a column, until it is placed.
	pending map[expr.ColumnID]*deferred
	// definitions lists the entries of every WITH, in the order in which they were finished.
	definitions  []*commonTable
	lastSharedID plan.SharedID

	// reader has the user's rights, inside a view too. withheldReads counts the tables so far that these do not cover.
	reader        *access.Rights
	withheldReads int

	// These are counted against their limits.
	queries, deferredSteps, viewBytes, constantBytes int
}

// surroundings is what encloses the query that is being bound.
type surroundings struct {
	// commonTables is the nearest entry of WITH in scope, or nil.
	commonTables *commonTable
	// enclosing is nil outside any subquery in an expression.
	enclosing *enclosing
	views     []sql.TableName
}

func newPlanner(env *plan.Env) *planner {
	return &planner{Context: plan.NewContext(env), reader: env.Rights}
}

// result is a bound query. Its node produces one column for each name and no others.
type result struct {
	node  plan.Node
	names []string
}

func (p *planner) outputs(bound result) []plan.Output {
	outputs := make([]plan.Output, len(bound.names))
	for i, column := range bound.node.Columns() {
		outputs[i] = plan.Output{Name: bound.names[i], Type: column.Type, Nullable: p.Nullable[column.ID]}
	}
	return outputs
}

func (p *planner) finish(bound result) *plan.Query {
	outputs := p.outputs(bound)
	return optimize.Query(p.Context, p.placeDefinitions(bound.node), outputs, true)
}

func (p *planner) nullable(e expr.Expr) bool {
	return expr.Nullable(e, func(id expr.ColumnID) bool { return p.Nullable[id] })
}

// padded records that a join may put NULLs in place of a row of node.
func (p *planner) padded(node plan.Node) {
	for _, column := range node.Columns() {
		p.Nullable[column.ID] = true
	}
}
