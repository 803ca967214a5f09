package bind

import (
	"cmp"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

// Row binds expressions over one stored row of a table, outside any query. The expr.ColumnID of a
// column is the position of its values, and in the incoming row that plus the number of columns.
type Row struct {
	schema  *catalog.Schema
	visible scope
}

// NewRow returns the scope in which a row of the table goes by the name in ref.
func NewRow(env *plan.Env, ref *sql.TableRef, table *catalog.Table) *Row {
	name := &sql.TableName{Database: cmp.Or(ref.Table.Database, env.Database), Name: cmp.Or(ref.Alias, table.Name)}
	r := &Row{schema: table.Schema, visible: scope{firstWins: true}}
	r.addAll(name, 0)
	return r
}

func (r *Row) addAll(relation *sql.TableName, firstID int) {
	for position := range r.schema.Columns {
		if column := &r.schema.Columns[position]; column.Listed(true) && column.Role != catalog.CommitVersion {
			r.add(relation, column.Name, position, firstID)
		}
	}
}

func (r *Row) add(relation *sql.TableName, name string, position, firstID int) {
	column := &r.schema.Columns[position]
	if column.Role == catalog.SequenceMirror && firstID > 0 { // an incoming row has inherited nothing
		position = r.schema.Sequence[0]
	}
	r.visible.fields = append(r.visible.fields, field{
		relation: relation, name: name, hidden: column.Hidden() || firstID > 0,
		column: plan.Column{ID: expr.ColumnID(firstID + position), Type: column.Type},
	})
}

// AddIncoming adds the row that an INSERT brings for the columns at the listed positions. An
// unqualified name means the stored column, if there is one.
func (r *Row) AddIncoming(insert *sql.Insert, listed []int) error {
	first, alias := len(r.schema.Columns), &sql.TableName{Name: insert.RowAlias}
	r.addAll(&sql.TableName{Name: sql.IncomingRow}, first)
	switch names := insert.RowAliasColumns; {
	case alias.Name == "":
		return nil
	case alias.Name == insert.Table.Name:
		return sqlerr.New(sqlerr.DuplicateAlias, "Not unique table/alias: '%s'", alias.Name)
	case names != nil && len(names) != len(listed):
		return sqlerr.New(sqlerr.ValueCount, "the row alias '%s' names %d columns, and the INSERT writes %d", alias.Name, len(names), len(listed))
	}
	for i, name := range insert.RowAliasColumns {
		if slices.Contains(insert.RowAliasColumns[:i], name) {
			return sqlerr.New(sqlerr.DuplicateColumn, "the row alias '%s' names '%s' twice", alias.Name, name)
		}
		r.add(alias, name, listed[i], first)
	}
	r.addAll(alias, first)
	return nil
}

func (r *Row) binder(env *plan.Env, in clause) binder {
	b := binder{planner: newPlanner(env), scope: r.visible, clause: in}
	b.noSubqueries = true
	return b
}

// Value binds an expression.
func (r *Row) Value(env *plan.Env, e sql.Expr) (expr.Expr, error) {
	b := r.binder(env, fieldList)
	return b.bind(e)
}

// Conditions binds a WHERE, and returns its conjuncts.
func (r *Row) Conditions(env *plan.Env, where sql.Expr) ([]expr.Expr, error) {
	b := r.binder(env, whereClause)
	return b.conditions(where)
}
