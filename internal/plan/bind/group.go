package bind

import (
	"cmp"
	"fmt"
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/function/aggregate"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// grouping collects the keys and aggregates of one SELECT. A key that is a bare column keeps its ID
// above the aggregation, so references to it need no translation.
type grouping struct {
	keys        []expr.Expr
	keyColumns  []plan.Column
	calls       []plan.AggregateCall
	callColumns []plan.Column
	// computed holds the other keys, as they bind when the keys within them are already replaced.
	computed []computedKey
}

type computedKey struct {
	form   expr.Expr
	column plan.Column
}

// keyFor returns the column of the grouping key that e is, or else e. The binder asks it of every
// node before building the parent, which might fold the key out of recognition.
func (g *grouping) keyFor(e expr.Expr) expr.Expr {
	if g == nil {
		return e
	}
	for _, key := range g.computed {
		if expr.Equal(key.form, e) {
			return key.column.Ref()
		}
	}
	return e
}

func (g *grouping) aggregates() bool { return len(g.keys)+len(g.calls) > 0 }

func (p *planner) bindGroupBy(groupBy []sql.Expr, visible scope, items []item) (*grouping, error) {
	if err := checkWidth(len(groupBy), "grouping keys"); err != nil {
		return nil, err
	}
	type pendingKey struct {
		syntax sql.Expr
		size   int
		column plan.Column
	}
	var pending []pendingKey
	g := &grouping{}
	b := binder{planner: p, scope: visible, clause: groupClause, items: items}
	for _, syntax := range groupBy {
		key, err := b.bindKey(syntax)
		if err != nil {
			return nil, err
		}
		if err := checkComparable(key.Type(), "GROUP BY"); err != nil {
			return nil, err
		}
		if plan.IndexOfEqual(g.keys, key) >= 0 {
			continue
		}
		var column plan.Column
		if bare, ok := key.(*expr.Column); ok {
			column = plan.Column{ID: bare.ID, Type: bare.Type()}
		} else {
			column = p.ColumnFor(key)
			pending = append(pending, pendingKey{syntax, plan.Size(key), column})
		}
		g.keys, g.keyColumns = append(g.keys, key), append(g.keyColumns, column)
	}

	// A key may contain smaller keys, so those must be known first.
	slices.SortStableFunc(pending, func(a, b pendingKey) int { return cmp.Compare(a.size, b.size) })
	b.grouping = g
	for _, key := range pending {
		form, err := b.bindKey(key.syntax)
		if err != nil {
			return nil, err
		}
		if _, constant := form.(*expr.Constant); !constant {
			g.computed = append(g.computed, computedKey{form, key.column})
		}
	}
	return g, nil
}

func checkComparable(t types.Type, operation string) error {
	if t.Kind.IsSketch() {
		return fmt.Errorf("%s cannot be applied to a value of type %s", operation, t)
	}
	return nil
}

// bindAggregate returns a reference to the aggregate's result.
func (b *binder) bindAggregate(call *sql.Call) (expr.Expr, error) {
	g := b.grouping
	if g == nil {
		return nil, misplacedAggregate(call, b.clause)
	}
	if len(call.Args) == 0 && !call.Star {
		return nil, fmt.Errorf("function %s needs an argument", call.Name)
	}
	ungrouped := *b
	ungrouped.grouping = nil
	args, err := ungrouped.bindAll(call.Args)
	if err != nil {
		return nil, err
	}
	resolved, err := b.resolveAggregate(call.Name, args, call.Distinct)
	if err != nil {
		return nil, err
	}
	if known := slices.IndexFunc(g.calls, func(other plan.AggregateCall) bool { return sameCall(resolved, other) }); known >= 0 {
		return expr.NewColumn(g.callColumns[known].ID, call.Name, resolved.Function.Result), nil
	}
	column := b.NewColumn(resolved.Function.Result, resolved.Function.Nullable)
	g.calls, g.callColumns = append(g.calls, resolved), append(g.callColumns, column)
	return expr.NewColumn(column.ID, call.Name, column.Type), checkWidth(len(g.calls), "aggregates")
}

func misplacedAggregate(call *sql.Call, in clause) error {
	return sqlerr.New(sqlerr.InvalidAggregate, "Invalid use of group function %s in '%s'", call.Name, in)
}

// findAggregate returns a call of an aggregate within e, or nil.
func findAggregate(e sql.Expr) *sql.Call {
	if call, ok := e.(*sql.Call); ok && aggregate.Exists(call.Name) {
		return call
	}
	for _, child := range sql.Children(e) {
		if call := findAggregate(child); call != nil {
			return call
		}
	}
	return nil
}

func (p *planner) resolveAggregate(name string, args []expr.Expr, distinct bool) (plan.AggregateCall, error) {
	// Counting a column that is never NULL need not read it.
	if name == "count" && !distinct && len(args) == 1 && p.neverNull(args[0]) {
		args = nil
	}
	function, args, err := p.Build.Aggregate(name, args, distinct, nil)
	return plan.AggregateCall{Function: function, Args: args}, err
}

func (p *planner) neverNull(e expr.Expr) bool {
	switch e := e.(type) {
	case *expr.Column:
		return !p.Nullable[e.ID]
	case *expr.Constant:
		return !e.Value.Null
	default:
		return false
	}
}

func (p *planner) castTo(e expr.Expr, t types.Type) (expr.Expr, error) {
	if e.Type() == t {
		return e, nil
	}
	return p.Build.Cast(e, t, false)
}

func sameCall(c, other plan.AggregateCall) bool {
	return c.Function.Name == other.Function.Name && c.Function.Distinct == other.Function.Distinct &&
		slices.EqualFunc(c.Args, other.Args, expr.Equal)
}

// aggregateOver returns the aggregation, given everything that will be computed above it. A column
// there that is neither grouped nor aggregated is an error, or without ONLY_FULL_GROUP_BY any value
// of its group.
func (p *planner) aggregateOver(input plan.Node, g *grouping, above []expr.Expr) (plan.Node, error) {
	node := &plan.Aggregate{Input: input, Keys: g.keys, Calls: g.calls, Output: slices.Concat(g.keyColumns, g.callColumns)}
	available := plan.SetOf(node.Output)
	var loose []*expr.Column
	for _, e := range above {
		plan.EachColumn(e, func(column *expr.Column) {
			if !available.Has(column.ID) {
				available.Add(column.ID)
				loose = append(loose, column)
			}
		})
	}
	for _, column := range loose {
		if !p.Env.LooseGroupBy {
			return nil, ungroupedColumn(column.Name, len(g.keys) > 0)
		}
		call, err := p.resolveAggregate("any_value", []expr.Expr{column}, false)
		if err != nil {
			return nil, err
		}
		p.Nullable[column.ID] = true
		node.Calls = append(node.Calls, call)
		node.Output = append(node.Output, plan.Column{ID: column.ID, Type: column.Type()})
	}
	return node, nil
}

func ungroupedColumn(name string, hasGroupBy bool) error {
	const cause = "nonaggregated column '%s'; this is incompatible with sql_mode=only_full_group_by"
	if hasGroupBy {
		return sqlerr.New(sqlerr.UngroupedColumn, "An expression is not in GROUP BY clause and contains "+cause, name)
	}
	return sqlerr.New(sqlerr.MixedAggregates, "In aggregated query without GROUP BY, an expression contains "+cause, name)
}

// distinctRows removes repeated rows. operation names the syntax that asked for it.
func distinctRows(input plan.Node, operation string) (plan.Node, error) {
	columns := input.Columns()
	for _, column := range columns {
		if err := checkComparable(column.Type, operation); err != nil {
			return nil, err
		}
	}
	return &plan.Aggregate{Input: input, Keys: plan.Refs(columns), Output: slices.Clone(columns)}, nil
}
