package optimize

import (
	"tidemark/internal/expr"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

var arithmetic = map[string]sql.Operator{"+": sql.OpAdd, "-": sql.OpSubtract, "*": sql.OpMultiply}

// withSafeKeys spares the rows that other conditions remove the overflow of a key, which is computed
// before any rows are paired. It computes the key in 128 bits, which costs nothing while the values fit
// 64, and adds a test of the written operands, which waits for all other conditions.
func (p *planner) withSafeKeys(graph *joinGraph, conditions []expr.Expr) []expr.Expr {
	joining := 0
	for _, condition := range conditions {
		if graph.leavesOf(condition).size() > 1 {
			joining++
		}
	}
	if joining < 2 {
		return conditions
	}
	for i, condition := range conditions {
		if !graph.isKey(condition) || expr.Movable(condition) {
			continue
		}
		equality := asEquality(condition)
		left, right := p.widened(equality.Left), p.widened(equality.Right)
		if left == nil || right == nil {
			continue
		}
		conditions[i] = &expr.Compare{Op: equality.Op, Left: left, Right: right}
		for _, operand := range equality.Children() {
			if !expr.Movable(operand) {
				conditions = append(conditions, &expr.Compare{Op: sql.OpNullSafeEqual, Left: operand, Right: operand})
			}
		}
	}
	return conditions
}

// widened restates the BIGINT arithmetic of e over LARGEINT. It returns nil if e can fail otherwise.
func (p *planner) widened(e expr.Expr) expr.Expr {
	if expr.Movable(e) {
		return e
	}
	call, ok := e.(*expr.Call)
	if !ok || len(call.Args) != 2 || e.Type().Kind != types.BigInt {
		return nil
	}
	op, ok := arithmetic[call.Function.Name]
	left, right := p.widened(call.Args[0]), p.widened(call.Args[1])
	if !ok || left == nil || right == nil {
		return nil
	}
	left, err := p.Build.Cast(left, types.Of(types.LargeInt), false)
	if err == nil {
		e, err = p.Build.Binary(op, left, right)
	}
	if err != nil {
		return nil
	}
	return e
}
