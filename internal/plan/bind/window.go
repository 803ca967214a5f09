package bind

import (
	"cmp"
	"fmt"
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/function/aggregate"
	"tidemark/internal/function/window"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// windows collects the calls with OVER of one SELECT.
type windows struct {
	groups []*windowGroup
	// columns holds the result of every call, and calls counts them.
	columns plan.ColumnSet
	calls   int
}

// windowGroup is the calls that share a PARTITION BY and an ORDER BY.
type windowGroup struct {
	partitionBy []expr.Expr
	orderBy     []expr.SortKey
	calls       []plan.WindowCall
	output      []plan.Column
	// byArgs finds calls by the fingerprint of their arguments.
	byArgs map[uint64][]int
}

func (g *windowGroup) keys() []expr.Expr { return appendKeys(slices.Clip(g.partitionBy), g.orderBy) }

// inputs returns all that the windows read.
func (w *windows) inputs() []expr.Expr {
	var inputs []expr.Expr
	for _, group := range w.groups {
		inputs = append(inputs, group.keys()...)
		for _, call := range group.calls {
			inputs = append(inputs, call.Args...)
		}
	}
	return inputs
}

// defaultFrame ends with the current row's peers, which without ORDER BY are the whole partition.
var defaultFrame = window.Frame{Range: true, Start: -window.Unbounded}

func misplacedWindow(name string, in clause) error {
	return sqlerr.New(sqlerr.InvalidWindow, "The window function %s cannot be used here in '%s': "+
		"it may stand in the select list, QUALIFY and ORDER BY, outside aggregates and other windows", name, in)
}

// checkNoWindow refuses expressions that use the result of a window, perhaps through an alias.
func (b *binder) checkNoWindow(exprs []expr.Expr) (err error) {
	if b.windows.calls > 0 {
		b.eachSource(exprs, nil, func(column *expr.Column) {
			if b.windows.columns.Has(column.ID) {
				err = misplacedWindow(column.Name, b.clause)
			}
		})
	}
	return err
}

// bindWindow returns a reference to the result of a call with OVER.
func (b *binder) bindWindow(call *sql.Call) (expr.Expr, error) {
	if b.windows == nil {
		return nil, misplacedWindow(call.Name, b.clause)
	}
	resolved, err := b.resolveWindowCall(call)
	if err != nil {
		return nil, err
	}
	group, err := b.bindWindowGroup(call.Over)
	if err != nil {
		return nil, err
	}
	if err := b.checkNoWindow(append(group.keys(), resolved.Args...)); err != nil {
		return nil, err
	}
	hash := fingerprint(resolved.Args...)
	for _, known := range group.byArgs[hash] {
		if sameWindowCall(group.calls[known], resolved) {
			return named(group.output[known], call.Name), nil
		}
	}
	var column plan.Column
	if resolved.Function != nil {
		column = b.NewColumn(resolved.Function.Result, resolved.Function.Nullable)
	} else {
		column = b.NewColumn(resolved.Aggregate.Result, resolved.Aggregate.Nullable)
	}
	group.byArgs[hash] = append(group.byArgs[hash], len(group.calls))
	group.calls, group.output = append(group.calls, resolved), append(group.output, column)
	b.windows.columns.Add(column.ID)
	b.windows.calls++
	return named(column, call.Name), checkWidth(b.windows.calls, "window functions")
}

func sameWindowCall(a, b plan.WindowCall) bool {
	switch {
	case a.Frame != b.Frame || (a.Function == nil) != (b.Function == nil):
		return false
	case a.Function != nil:
		return a.Function.Name == b.Function.Name && slices.EqualFunc(a.Args, b.Args, expr.Equal)
	}
	return sameCall(plan.AggregateCall{Function: a.Aggregate, Args: a.Args}, plan.AggregateCall{Function: b.Aggregate, Args: b.Args})
}

func (b *binder) resolveWindowCall(call *sql.Call) (plan.WindowCall, error) {
	resolved := plan.WindowCall{Frame: defaultFrame}
	if frame := call.Over.Frame; frame != nil {
		clamped := func(offset int64) int64 {
			if offset == sql.Unbounded || offset == -sql.Unbounded {
				return int64(cmp.Compare(offset, 0)) * window.Unbounded
			}
			return max(1-window.Unbounded, min(offset, window.Unbounded-1))
		}
		resolved.Frame = window.Frame{Range: frame.Range, Start: clamped(frame.Start), End: clamped(frame.End)}
	}
	if aggregate.Exists(call.Name) {
		bound, err := b.bindAggregateCall(call)
		resolved.Aggregate, resolved.Args = bound.Function, bound.Args
		return resolved, err
	}
	if !window.Exists(call.Name) {
		return resolved, cmp.Or(expr.CheckFunction(call.Name), fmt.Errorf("function %s does not take OVER", call.Name))
	}

	args, err := b.bindAll(call.Args)
	if err != nil {
		return resolved, err
	}
	argTypes, constants := make([]types.Type, len(args)), make([]*types.Value, len(args))
	for i, arg := range args {
		argTypes[i] = arg.Type()
		if constant, ok := arg.(*expr.Constant); ok {
			constants[i] = &constant.Value
		}
	}
	if resolved.Function, err = window.Resolve(call.Name, argTypes, constants); err != nil {
		return resolved, err
	}
	for i, arg := range args {
		if args[i], err = b.castTo(arg, resolved.Function.Params[i]); err != nil {
			return resolved, err
		}
	}
	resolved.Args = args
	return resolved, nil
}

// bindWindowGroup returns the group of the calls over such a window, which may be a new one.
func (b *binder) bindWindowGroup(over *sql.Window) (*windowGroup, error) {
	if err := checkWidth(len(over.PartitionBy), "partition keys"); err != nil {
		return nil, err
	}
	keys, err := b.bindAll(over.PartitionBy)
	if err != nil {
		return nil, err
	}
	var partitionBy exprList
	for _, key := range keys {
		if err := checkComparable(key.Type(), "PARTITION BY"); err != nil {
			return nil, err
		}
		if !isConstant(key) {
			partitionBy.position(key)
		}
	}
	orderBy, err := bindSortKeys(over.OrderBy, b.bind)
	if err != nil {
		return nil, err
	}
	sameKey := func(a, b expr.SortKey) bool {
		return a.Descending == b.Descending && a.NullsFirst == b.NullsFirst && expr.Equal(a.Expr, b.Expr)
	}
	for _, group := range b.windows.groups {
		if slices.EqualFunc(group.partitionBy, partitionBy.exprs, expr.Equal) && slices.EqualFunc(group.orderBy, orderBy, sameKey) {
			return group, nil
		}
	}
	group := &windowGroup{partitionBy: partitionBy.exprs, orderBy: orderBy, byArgs: map[uint64][]int{}}
	b.windows.groups = append(b.windows.groups, group)
	return group, checkLimit(len(b.windows.groups), MaxWindows, "different windows in one SELECT")
}

// computeWindows adds a Window for each group, over one projection of all their keys.
func (p *planner) computeWindows(node plan.Node, w *windows) (plan.Node, error) {
	if len(w.groups) == 0 {
		return node, nil
	}
	node, err := p.supply(node, w.inputs())
	if err != nil {
		return nil, err
	}
	computed := listOf(plan.Refs(node.Columns()))
	for _, group := range w.groups {
		for _, key := range group.keys() {
			computed.position(key)
		}
	}
	if len(computed.exprs) > len(node.Columns()) {
		node = p.Project(node, computed.exprs)
	}
	columns := node.Columns()
	for _, group := range w.groups {
		over := &plan.Window{Input: node, OrderBy: sortKeys(group.orderBy, &computed, columns), Calls: group.calls, Output: group.output}
		for _, key := range group.partitionBy {
			over.PartitionBy = append(over.PartitionBy, columns[computed.find(key)].ID)
		}
		node = over
	}
	return node, nil
}
