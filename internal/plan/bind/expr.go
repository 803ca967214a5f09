package bind

import (
	"errors"
	"fmt"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// binder binds the expressions of one clause.
type binder struct {
	*planner
	scope  scope
	clause clause
	// items is the select list, in a clause that may use its names.
	items []item
	// grouping is nil where aggregates may not stand.
	grouping *grouping
	// windows is nil where window functions may not stand.
	windows *windows
	// sharesValue is set within an expression whose value may be read in several places, such as an
	// item of the select list. A volatile call there gets a column of its own.
	sharesValue bool
	// keyParts remembers the subqueries and volatile calls of GROUP BY. Binding one again would give
	// another column, which is no key.
	keyParts map[sql.Expr]expr.Expr
	// parameters are those of the lambdas around, the innermost first.
	parameters []*expr.Column
}

func named(column plan.Column, name string) expr.Expr {
	return expr.NewColumn(column.ID, name, column.Type)
}

func (p *planner) castTo(e expr.Expr, t types.Type) (expr.Expr, error) {
	if e.Type() == t {
		return e, nil
	}
	return p.Build.Cast(e, t, false)
}

// conditions binds a condition, which may be absent, and splits it at AND.
func (b *binder) conditions(e sql.Expr) ([]expr.Expr, error) {
	if e == nil {
		return nil, nil
	}
	bound, err := b.bind(e)
	if err != nil {
		return nil, err
	}
	if bound, err = b.Build.Condition(bound); err != nil {
		return nil, err
	}
	return expr.Conjuncts(bound), nil
}

func (p *planner) checkConstants() error {
	const negligible = 256 << 10
	err := checkLimit(p.constantBytes, MaxConstantBytes, "bytes of constants")
	if err != nil || p.constantBytes < negligible || p.Env.Constants == nil {
		return err
	}
	return p.Env.Constants.HoldConstants(p.constantBytes)
}

func (b *binder) bind(e sql.Expr) (expr.Expr, error) {
	if bound, known := b.keyParts[e]; known {
		return b.grouping.keyFor(bound), nil
	}
	if column := b.grouping.foldedKeyFor(e); column != nil && b.parameters == nil {
		return column, nil
	}
	constantBytes := b.constantBytes
	bound, err := b.bindNode(e)
	if err != nil {
		return nil, err
	}
	if constant, folded := bound.(*expr.Constant); folded { // those that it was computed from are gone
		b.constantBytes = constantBytes + len(constant.Value.Bytes)
		if err := b.checkConstants(); err != nil {
			return nil, err
		}
	}
	_, once := e.(*sql.Subquery)
	if _, isCall := e.(*sql.Call); isCall && b.parameters == nil && (b.sharesValue || b.clause == groupClause) && expr.Volatile(bound) {
		column := b.ColumnFor(bound)
		if err := b.postpone(computeOnce(column, bound)); err != nil {
			return nil, err
		}
		bound, once = named(column, expr.String(bound)), true
	}
	if once && b.clause == groupClause {
		b.keyParts[e] = bound
	}
	return b.grouping.keyFor(bound), nil
}

func (b *binder) bindAll(list []sql.Expr) ([]expr.Expr, error) {
	bound := make([]expr.Expr, len(list))
	for i, e := range list {
		var err error
		if bound[i], err = b.bind(e); err != nil {
			return nil, err
		}
	}
	return bound, nil
}

// bindNode binds the forms that do more than combine their children's values.
func (b *binder) bindNode(e sql.Expr) (expr.Expr, error) {
	switch e := e.(type) {
	case *sql.Literal:
		return b.Build.Literal(e)
	case *sql.ColumnRef:
		return b.bindName(e)
	case *sql.Variable:
		return b.bindVariable(*e)
	case *sql.Call:
		return b.bindCall(e)
	case *sql.Lambda:
		return nil, errors.New("a lambda may only stand as the first argument of a function such as array_map")
	case *sql.Subquery:
		if b.parameters != nil {
			return nil, sqlerr.New(sqlerr.Unsupported, "a subquery within a lambda is not supported")
		}
		return b.bindSubquery(e)
	case *sql.Interval:
		return nil, errors.New("INTERVAL may only be added to or subtracted from a date")
	case *sql.Default:
		return nil, errors.New("DEFAULT may only stand as a whole value in VALUES or SET")
	case *sql.Binary:
		if interval, ok := e.Right.(*sql.Interval); ok && (e.Op == sql.OpAdd || e.Op == sql.OpSubtract) {
			return b.bindDateArithmetic(e.Left, interval, e.Op == sql.OpSubtract)
		}
		if interval, ok := e.Left.(*sql.Interval); ok && e.Op == sql.OpAdd {
			return b.bindDateArithmetic(e.Right, interval, false)
		}
	}
	children, err := b.bindAll(sql.Children(e))
	if err != nil {
		return nil, err
	}
	return b.combine(e, children)
}

// combine applies e to its bound children, which are in the order of sql.Children.
func (b *binder) combine(e sql.Expr, children []expr.Expr) (expr.Expr, error) {
	switch e := e.(type) {
	case *sql.Unary:
		return b.Build.Unary(e.Op, children[0])
	case *sql.Binary:
		return b.Build.Binary(e.Op, children[0], children[1])
	case *sql.Logical:
		return b.Build.Logical(e.Op, children)
	case *sql.Is:
		return b.Build.Is(children[0], e.Test, e.Not)
	case *sql.Between:
		return b.Build.Between(children[0], children[1], children[2], e.Not)
	case *sql.In:
		return b.Build.In(children[0], children[1:], e.Not)
	case *sql.Like:
		return b.combineLike(e, children)
	case *sql.Case:
		return b.combineCase(e, children)
	case *sql.Cast:
		return b.Build.Cast(children[0], expr.WithRoomFor(children[0], e.Type), e.Try)
	default:
		return nil, fmt.Errorf("cannot bind an expression of type %T", e)
	}
}

func (b *binder) combineLike(e *sql.Like, children []expr.Expr) (expr.Expr, error) {
	if e.Regexp {
		return b.Build.Regexp(children[0], children[1], e.Not)
	}
	var escape expr.Expr
	if e.Escape != nil {
		escape = children[2]
	}
	return b.Build.Like(children[0], children[1], escape, e.Not)
}

func (b *binder) combineCase(e *sql.Case, children []expr.Expr) (expr.Expr, error) {
	var operand, otherwise expr.Expr
	if e.Operand != nil {
		operand, children = children[0], children[1:]
	}
	if e.Else != nil {
		otherwise = children[len(children)-1]
	}
	whens := make([]expr.When, len(e.Whens))
	for i := range whens {
		whens[i] = expr.When{Condition: children[2*i], Result: children[2*i+1]}
	}
	return b.Build.Case(operand, whens, otherwise)
}

func (b *binder) bindDateArithmetic(date sql.Expr, interval *sql.Interval, subtract bool) (expr.Expr, error) {
	operands, err := b.bindAll([]sql.Expr{date, interval.Value})
	if err != nil {
		return nil, err
	}
	return b.Build.AddInterval(operands[0], operands[1], interval.Unit, subtract)
}

func (b *binder) bindVariable(variable sql.Variable) (expr.Expr, error) {
	b.unsteady = "a variable"
	t, value, err := b.Env.Variable(variable)
	if err != nil {
		return nil, err
	}
	return expr.NewConstant(t, value), nil
}

// bindName resolves a name to a column, to an item of the select list, or else to a column of an
// enclosing query.
func (b *binder) bindName(ref *sql.ColumnRef) (expr.Expr, error) {
	if value, err := b.bindParameter(ref); value != nil || err != nil {
		return value, err
	}
	if ref.Table == "" && len(b.items) > 0 && !b.prefersColumn(ref) {
		if value, err := b.bindItemNamed(ref); value != nil || err != nil {
			return value, err
		}
	}
	index, err := b.scope.find(ref, b.clause)
	if err != nil {
		return nil, err
	}
	if index >= 0 {
		return b.scope.fields[index].value(), nil
	}
	if value, err := b.enclosing.resolve(ref, b.clause); value != nil || err != nil {
		return value, err
	}
	if ref.Table != "" { // the last name may be that of a field or of a path
		if whole, err := b.bind(&sql.ColumnRef{Table: ref.Database, Name: ref.Table}); err == nil && !whole.Type().Kind.IsScalar() {
			return b.Build.Call("element_at", whole, expr.NewString(ref.Name))
		} else if sqlerr.CodeOf(err) == sqlerr.AmbiguousColumn {
			return nil, err
		}
	}
	known := b.scope.namesLike(ref)
	for around := b.enclosing; around != nil; around = around.parent {
		known = append(known, around.binder.scope.namesLike(ref)...)
	}
	for i := range b.items {
		if b.items[i].named {
			known = append(known, b.items[i].name)
		}
	}
	return nil, unknownColumn(dotted(ref.Database, ref.Table, ref.Name), b.clause, known)
}

// prefersColumn settles a name that could be a column or an item. The item wins in ORDER BY, and in
// HAVING unless the column is grouped by, and in QUALIFY if the column is out of reach; but never in
// the argument of an aggregate.
func (b *binder) prefersColumn(ref *sql.ColumnRef) bool {
	index, err := b.scope.find(ref, b.clause)
	switch {
	case err != nil || index < 0:
		return false
	case b.grouping == nil || b.clause == groupClause:
		return true
	case b.clause == qualifyClause && !b.grouping.aggregates():
		return true
	default:
		return b.clause != orderClause && b.grouping.keys.find(b.scope.fields[index].value()) >= 0
	}
}
