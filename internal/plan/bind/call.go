package bind

import (
	"cmp"
	"fmt"

	"tidemark/internal/expr"
	"tidemark/internal/function"
	"tidemark/internal/function/aggregate"
	"tidemark/internal/function/window"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// intervalSubtracts holds the functions that take an INTERVAL, and whether each subtracts it.
var intervalSubtracts = map[string]bool{"date_add": false, "adddate": false, "date_sub": true, "subdate": true}

func (b *binder) bindCall(call *sql.Call) (expr.Expr, error) {
	if call.Star && call.Name != "count" {
		return nil, fmt.Errorf("function %s does not take *", call.Name)
	}
	isAggregate := aggregate.Exists(call.Name)
	if isAggregate || call.Over != nil {
		if err := b.checkOutsideLambda(call); err != nil {
			return nil, err
		}
	}
	switch {
	case !isAggregate && (call.Distinct || call.OrderBy != nil):
		return nil, cmp.Or(expr.CheckFunction(call.Name), fmt.Errorf("function %s is not an aggregate and does not take DISTINCT or ORDER BY", call.Name))
	case call.Over != nil:
		return b.bindWindow(call)
	case isAggregate:
		return b.bindAggregate(call)
	case window.Exists(call.Name):
		return nil, fmt.Errorf("function %s needs OVER", call.Name)
	case call.Name == "grouping" || call.Name == "grouping_id":
		return b.bindGrouping(call)
	}
	if subtract, ok := intervalSubtracts[call.Name]; ok && len(call.Args) == 2 {
		if interval, ok := call.Args[1].(*sql.Interval); ok {
			return b.bindDateArithmetic(call.Args[0], interval, subtract)
		}
	}
	if value, err := b.sessionFunction(call.Name); value != nil || err != nil {
		if len(call.Args) > 0 {
			return nil, fmt.Errorf("function %s takes no arguments", call.Name)
		}
		b.unsteady = call.Name + "()"
		return value, err
	}
	if err := expr.CheckFunction(call.Name); err != nil {
		return nil, err
	}
	if len(call.Args) > 0 {
		if lambda, ok := call.Args[0].(*sql.Lambda); ok {
			return b.bindLambdaCall(call, lambda)
		}
	}
	args, err := b.bindAll(call.Args)
	if err != nil {
		return nil, err
	}
	bound, err := b.Build.Call(call.Name, b.withParser(call.Name, args)...)
	if direct, ok := bound.(*expr.Call); ok && direct.Function.Volatile {
		b.volatileCall, b.unsteady = call.Name, call.Name+"()"
	} else if function.ReadsClock(call.Name, len(args)) {
		b.unsteady = call.Name + "()"
	}
	return bound, err
}

// sessionFunction returns the value of a function that describes the session, or nil if name is
// not one.
func (b *binder) sessionFunction(name string) (expr.Expr, error) {
	switch name {
	case "database", "schema":
		if b.Env.Database == "" {
			return expr.NewNull(types.Of(types.String)), nil
		}
		return expr.NewString(b.Env.Database), nil
	case "user", "session_user":
		return expr.NewString(fmt.Sprintf("'%s'@'%s'", b.Env.User, b.Env.Host)), nil
	case "current_user":
		return expr.NewString(b.Env.Account.String()), nil
	case "connection_id":
		return expr.NewConstant(types.Of(types.BigInt), types.IntValue(int64(b.Env.ConnectionID))), nil
	case "last_insert_id":
		return bigint(b.Env.LastInsertID), nil
	case "version":
		return b.bindVariable(sql.Variable{Scope: sql.GlobalScope, Name: "version"})
	default:
		return nil, nil
	}
}
