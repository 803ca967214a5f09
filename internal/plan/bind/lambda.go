package bind

import (
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/expr"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// bindLambdaCall binds a call whose first argument is a lambda.
func (b *binder) bindLambdaCall(call *sql.Call, lambda *sql.Lambda) (expr.Expr, error) {
	arrays, err := b.bindAll(call.Args[1:])
	if err != nil {
		return nil, err
	}
	if len(arrays) != len(lambda.Parameters) {
		return nil, fmt.Errorf("the lambda of %s has %d parameters for %d arrays", call.Name, len(lambda.Parameters), len(arrays))
	}
	parameters := make([]*expr.Column, len(arrays))
	for i, name := range lambda.Parameters {
		t := arrays[i].Type()
		if t.Kind != types.Array && t.Kind != types.Null {
			return nil, fmt.Errorf("the lambda of %s needs an ARRAY for %s, not %s", call.Name, name, t)
		}
		if findParameter(parameters[:i], name) != nil {
			return nil, fmt.Errorf("the lambda of %s has two parameters named %s", call.Name, name)
		}
		// No other column is negative, and none of these outlives the call.
		parameters[i] = expr.NewColumn(expr.ColumnID(-1-len(b.parameters)-i), name, t.Element())
	}
	inner := *b
	inner.parameters = slices.Concat(parameters, b.parameters)
	body, err := inner.bind(lambda.Body)
	if err != nil {
		return nil, err
	}
	return b.Build.CallWithLambda(call.Name, parameters, body, arrays)
}

// bindParameter returns the parameter of a lambda, or the field of one, that ref names, or nil.
func (b *binder) bindParameter(ref *sql.ColumnRef) (value expr.Expr, err error) {
	if b.parameters == nil {
		return nil, nil
	}
	names := nameParts(ref)
	parameter := findParameter(b.parameters, names[0])
	if parameter == nil || len(names) > 1 && parameter.Type().Kind.IsScalar() {
		return nil, nil
	}
	for value, names = parameter, names[1:]; len(names) > 0 && err == nil; names = names[1:] {
		value, err = b.Build.Call("element_at", value, expr.NewString(names[0]))
	}
	return value, err
}

func nameParts(ref *sql.ColumnRef) []string {
	return slices.DeleteFunc([]string{ref.Database, ref.Table, ref.Name}, func(part string) bool { return part == "" })
}

func findParameter(parameters []*expr.Column, name string) *expr.Column {
	for _, parameter := range parameters {
		if strings.EqualFold(parameter.Name, name) {
			return parameter
		}
	}
	return nil
}

// checkOutsideLambda refuses the arguments of an aggregate or a window function if they use a lambda's parameter.
func (b *binder) checkOutsideLambda(call *sql.Call) error {
	if b.parameters == nil {
		return nil
	}
	for _, name := range sql.FreeNames(call) {
		if findParameter(b.parameters, name) != nil {
			return fmt.Errorf("function %s cannot take %s, the parameter of a lambda around it", call.Name, name)
		}
	}
	return nil
}
