package expr

import (
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/function"
	"tidemark/internal/function/arrays"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/vector"
)

// lambda is the body of a lambda, over columns that are numbered as the arguments of its Call are. It
// hides within the function, so a planner sees only a Call of arrays and of captured values.
type lambda struct {
	parameters []string
	body       Expr
}

// Same implements function.Lambda.
func (l *lambda) Same(other function.Lambda) bool {
	theirs, ok := other.(*lambda)
	return ok && len(l.parameters) == len(theirs.parameters) && Equal(l.body, theirs.body)
}

// callText shows the call of a function that takes l.
func (l *lambda) callText(name string, args []string) string {
	return fmt.Sprintf("%s((%s) -> %s, %s)", name, strings.Join(l.parameters, ", "), String(l.body), strings.Join(args[:len(l.parameters)], ", "))
}

// CallWithLambda applies a function to a lambda and to an array for each of its parameters. Those are
// columns that only body uses.
func (b Builder) CallWithLambda(name string, parameters []*Column, body Expr, operands []Expr) (_ Expr, err error) {
	takes, condition := arrays.TakesLambda(name)
	if !takes {
		return nil, sqlerr.New(sqlerr.General, "function %s does not take a lambda", name)
	}
	if condition {
		if body, err = b.Condition(body); err != nil {
			return nil, err
		}
	}
	l := new(lambda)
	for _, parameter := range parameters {
		l.parameters = append(l.parameters, parameter.Name)
	}
	var captured []Expr
	l.body, captured = capture(body, parameters)
	operands = slices.Concat(operands, captured)
	bound, err := l.bind(b.env(), name, describe(operands))
	return b.apply(bound, err, operands)
}

func (l *lambda) bind(env function.Env, name string, args []function.Arg) (*function.Bound, error) {
	layout := make([]ColumnID, len(args))
	for i := range layout {
		layout[i] = ColumnID(i)
	}
	return arrays.ResolveLambda(env, name, arrays.Body{
		Lambda: l, Result: l.body.Type(), CanFail: CanFail(l.body), Volatile: Volatile(l.body),
		NewEvaluator: func() func(*vector.Batch, *function.Guard) (*vector.Vector, error) {
			c := compiler{layout: layout}
			e := &Evaluator{root: c.anyForm(l.body)}
			return func(batch *vector.Batch, guard *function.Guard) (*vector.Vector, error) {
				return e.Under(guard).Eval(batch)
			}
		},
	}, args, len(l.parameters))
}

// Origin is all that the function of a Call was bound from. Body is nil unless it has a lambda.
type Origin struct {
	Function   function.Origin
	Parameters []string
	Body       Expr
}

// OriginOf returns what a function was bound from.
func OriginOf(bound *function.Bound) Origin {
	origin := Origin{Function: bound.Origin()}
	if l, has := bound.Lambda.(*lambda); has {
		origin.Parameters, origin.Body = l.parameters, l.body
	}
	return origin
}

// Bind binds the function again.
func (o Origin) Bind() (*function.Bound, error) {
	if o.Body == nil {
		return o.Function.Bind()
	}
	return (&lambda{parameters: o.Parameters, body: o.Body}).bind(o.Function.Env, o.Function.Name, o.Function.Args)
}

var appliedOperators = map[string]sql.Operator{
	"=": sql.OpEqual, "!=": sql.OpNotEqual, "<>": sql.OpNotEqual,
	"<": sql.OpLess, "<=": sql.OpLessEqual, ">": sql.OpGreater, ">=": sql.OpGreaterEqual,
}

// arrayApply is array_filter with a comparison for its lambda.
func (b Builder) arrayApply(array, operator, value Expr) (Expr, error) {
	var symbol string
	if c, ok := operator.(*Constant); ok {
		symbol = c.Value.Bytes
	}
	op, known := appliedOperators[symbol]
	if !known || !isConstant(value) {
		return nil, sqlerr.New(sqlerr.General, "array_apply takes one of '=', '!=', '<', '<=', '>' and '>=', and then a constant")
	}
	element := NewColumn(0, "x", array.Type().Element())
	test, err := b.Binary(op, element, value)
	if err != nil {
		return nil, err
	}
	return b.CallWithLambda("array_filter", []*Column{element}, test, []Expr{array})
}

// capture takes out of body the largest parts that use no parameter and may be computed once for each row. It
// returns the rest over numbered columns: the parameters, and then those parts.
func capture(body Expr, parameters []*Column) (_ Expr, captured []Expr) {
	position := func(e Expr) int {
		return slices.IndexFunc(parameters, func(parameter *Column) bool { return SameNode(parameter, e) })
	}
	stays := make(map[Expr]bool)
	var mark func(e Expr) bool
	mark = func(e Expr) bool {
		call, isCall := e.(*Call)
		inside := position(e) >= 0 || isCall && (call.Function.CanFail || call.Function.Volatile)
		for _, child := range e.Children() {
			inside = mark(child) || inside
		}
		stays[e] = inside
		return inside
	}
	mark(body)
	return Rewrite(body, func(e Expr) Expr {
		at := position(e)
		if at < 0 && (stays[e] || isConstant(e)) {
			return nil
		}
		if at < 0 {
			if at = IndexOfEqual(captured, e); at < 0 {
				at, captured = len(captured), append(captured, e)
			}
			at += len(parameters)
		}
		return NewColumn(ColumnID(at), String(e), e.Type())
	}), captured
}
