package expr

import (
	"tidemark/internal/function"
	"tidemark/internal/function/aggregate"
	"tidemark/internal/function/generator"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// SortKey is one term of the ORDER BY within a call of an aggregate.
type SortKey struct {
	Expr                   Expr
	Descending, NullsFirst bool
}

// Aggregate binds a call of an aggregate function. It returns what to compute from each row and
// give to the function: the arguments in the types that it takes, and then a term for each key.
func (b Builder) Aggregate(name string, args []Expr, distinct bool, orderBy []SortKey) (*aggregate.Function, []Expr, error) {
	f, err := aggregate.Resolve(name, typesOf(args), distinct)
	if err != nil {
		return nil, nil, err
	}
	if f.Packer != "" {
		packed, err := b.Call(f.Packer, args...)
		if err != nil {
			return nil, nil, err
		}
		args, f.Params = []Expr{packed}, []types.Type{packed.Type()}
	}
	inputs, constants := make([]Expr, len(args)), make([]*types.Value, len(args))
	for i, arg := range args {
		if inputs[i], err = b.Cast(arg, f.Params[i], false); err != nil {
			return nil, nil, err
		}
		if c, ok := inputs[i].(*Constant); ok {
			constants[i] = &c.Value
		}
	}
	for _, key := range orderBy {
		bound, err := function.SortKey(key.Expr.Type(), key.Descending, key.NullsFirst)
		if err != nil {
			return nil, nil, err
		}
		inputs = append(inputs, newCall(bound, key.Expr))
	}
	return f, inputs, f.Configure(constants, len(orderBy))
}

// Mean returns what avg gives, in its type of result, for values of some total and count.
func (b Builder) Mean(total, count Expr, result types.Type) (Expr, error) {
	if result.Kind == types.Decimal {
		bound, err := function.Mean(total.Type(), result)
		return b.apply(bound, err, []Expr{total, count})
	}
	operands, err := b.castAll([]Expr{total, count}, result)
	if err != nil {
		return nil, err
	}
	return b.operator(sql.OpDivide, operands...)
}

// Generator binds the call of a LATERAL VIEW, and returns the arguments in the types that it takes.
func (b Builder) Generator(name string, args []Expr) (*generator.Function, []Expr, error) {
	f, err := generator.Resolve(name, typesOf(args))
	if err != nil {
		return nil, nil, err
	}
	inputs := make([]Expr, len(args))
	for i, arg := range args {
		if inputs[i], err = b.Cast(arg, f.Params[i], false); err != nil {
			return nil, nil, err
		}
	}
	return f, inputs, nil
}

func typesOf(exprs []Expr) []types.Type {
	all := make([]types.Type, len(exprs))
	for i, e := range exprs {
		all[i] = e.Type()
	}
	return all
}
