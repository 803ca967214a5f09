package bind

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/function/aggregate"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// grouping collects the keys and aggregates of one SELECT. Without grouping sets, a key that is a bare
// column keeps its ID above the aggregation, so references to it need no translation.
type grouping struct {
	keys       exprList
	keyColumns []plan.Column
	// forms holds the other keys, as they bind when the keys within them are already replaced.
	forms       exprList
	formColumns []expr.Expr
	// folded holds the keys of grouping sets that are computed, yet fold to a constant. They are
	// NULL in some sets, and only their syntax tells them from other constants.
	folded []replacedKey

	calls       []plan.AggregateCall
	callColumns []plan.Column
	// byArgs finds calls by the fingerprint of their arguments.
	byArgs map[uint64][]int

	// sets is nil without grouping sets.
	sets *groupingSets
}

// keyFor returns the column of the grouping key that e is, or else e. The binder asks it of every
// node before building the parent, which might fold the key out of recognition.
func (g *grouping) keyFor(e expr.Expr) expr.Expr {
	if g == nil {
		return e
	}
	if known := g.forms.find(e); known >= 0 {
		return g.formColumns[known]
	}
	return e
}

// foldedKeyFor returns the column of the folded key that is written as syntax is, or nil.
func (g *grouping) foldedKeyFor(syntax sql.Expr) expr.Expr {
	if g == nil {
		return nil
	}
	for _, key := range g.folded {
		if reflect.DeepEqual(key.syntax, syntax) {
			return key.column
		}
	}
	return nil
}

func (g *grouping) isFolded(column expr.Expr) bool {
	return slices.ContainsFunc(g.folded, func(key replacedKey) bool { return expr.Equal(key.column, column) })
}

func (g *grouping) aggregates() bool { return len(g.keyColumns)+len(g.calls) > 0 || g.sets != nil }

func (b *binder) bindGroupBy(query *sql.Select, g *grouping) error {
	if err := checkWidth(len(query.GroupBy), "grouping keys"); err != nil {
		return err
	}
	if len(query.GroupBy) > 0 {
		b.keyParts = map[sql.Expr]expr.Expr{}
	}
	withSets := query.GroupingSets != nil
	var replaced []replacedKey
	positions := make([]int, len(query.GroupBy))
	for i, syntax := range query.GroupBy {
		key, err := b.bindKey(syntax)
		if err != nil {
			return err
		}
		if err := checkComparable(key.Type(), "GROUP BY"); err != nil {
			return err
		}
		if positions[i] = g.keys.position(key); positions[i] < len(g.keyColumns) {
			continue
		}
		if bare, ok := key.(*expr.Column); ok && !withSets {
			g.keyColumns = append(g.keyColumns, plan.Column{ID: bare.ID, Type: bare.Type()})
			continue
		}
		column := b.SplitLike(b.NewColumn(key.Type(), withSets || b.nullable(key)), key)
		g.keyColumns = append(g.keyColumns, column)
		replaced = append(replaced, replacedKey{syntax, plan.Size(key), named(column, expr.String(key))})
	}
	if withSets {
		var err error
		if g.sets, err = b.newGroupingSets(query.GroupingSets, positions, len(g.keyColumns)); err != nil {
			return err
		}
	}
	return b.learnForms(g, replaced)
}

// replacedKey is a grouping key that has a column of its own.
type replacedKey struct {
	syntax sql.Expr
	size   int
	column expr.Expr
}

func (b *binder) learnForms(g *grouping, keys []replacedKey) error {
	// A key may contain smaller keys, so those must be known first.
	slices.SortStableFunc(keys, func(a, b replacedKey) int { return cmp.Compare(a.size, b.size) })
	b.grouping = g
	for _, key := range keys {
		form, err := b.bindKey(key.syntax)
		if err != nil {
			return err
		}
		if !isConstant(form) {
			g.forms.exprs, g.formColumns = append(g.forms.exprs, form), append(g.formColumns, key.column)
		} else if g.sets != nil && len(sql.Children(key.syntax)) > 0 {
			g.folded = append(g.folded, key)
		}
	}
	return nil
}

func checkComparable(t types.Type, operation string) error {
	if !t.IsComparable() {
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
	ungrouped := *b
	ungrouped.grouping, ungrouped.windows = nil, nil
	resolved, err := ungrouped.bindAggregateCall(call)
	if err != nil {
		return nil, err
	}
	hash := fingerprint(resolved.Args...)
	for _, known := range g.byArgs[hash] {
		if sameCall(g.calls[known], resolved) {
			return named(g.callColumns[known], call.Name), nil
		}
	}
	if g.byArgs == nil {
		g.byArgs = map[uint64][]int{}
	}
	g.byArgs[hash] = append(g.byArgs[hash], len(g.calls))
	column := b.NewColumn(resolved.Function.Result, resolved.Function.Nullable)
	g.calls, g.callColumns = append(g.calls, resolved), append(g.callColumns, column)
	return named(column, call.Name), checkWidth(len(g.calls), "aggregates")
}

func (b *binder) bindAggregateCall(call *sql.Call) (plan.AggregateCall, error) {
	if len(call.Args) == 0 && !call.Star {
		return plan.AggregateCall{}, fmt.Errorf("function %s needs an argument", call.Name)
	}
	args, err := b.bindAll(call.Args)
	if err != nil {
		return plan.AggregateCall{}, err
	}
	orderBy, err := bindSortKeys(call.OrderBy, func(key sql.Expr) (expr.Expr, error) {
		if ordinal, ok := ordinalOf(key); ok && ordinal >= 1 && ordinal <= len(args) {
			return args[ordinal-1], nil
		}
		return b.bind(key)
	})
	if err != nil {
		return plan.AggregateCall{}, err
	}
	// Counting a column that is never NULL need not read it. Under a window, an ungrouped column may
	// yet turn out NULL.
	settled := call.Over == nil || !b.Env.LooseGroupBy
	if call.Name == "count" && settled && !call.Distinct && len(args) == 1 && b.neverNull(args[0]) {
		args = nil
	}
	function, args, err := b.Build.Aggregate(call.Name, args, call.Distinct, orderBy)
	return plan.AggregateCall{Function: function, Args: args}, err
}

func misplacedAggregate(call *sql.Call, in clause) error {
	return sqlerr.New(sqlerr.InvalidAggregate, "Invalid use of group function %s in '%s'", call.Name, in)
}

// findAggregate returns a call within e that aggregates groups, or nil.
func findAggregate(e sql.Expr) *sql.Call {
	if call, ok := e.(*sql.Call); ok && call.Over == nil && aggregate.Exists(call.Name) {
		return call
	}
	for _, child := range sql.Children(e) {
		if call := findAggregate(child); call != nil {
			return call
		}
	}
	return nil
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

func sameCall(c, other plan.AggregateCall) bool {
	return c.Function.Name == other.Function.Name && c.Function.Distinct == other.Function.Distinct &&
		slices.EqualFunc(c.Args, other.Args, expr.Equal)
}

// aggregateOver returns the aggregation, given everything that will be computed above it, and which
// columns will be added there.
func (p *planner) aggregateOver(input plan.Node, g *grouping, above []expr.Expr, added plan.ColumnSet) (plan.Node, error) {
	available := slices.Clone(added)
	for _, column := range slices.Concat(g.keyColumns, g.callColumns, g.sets.columns()) {
		available.Add(column.ID)
	}
	var loose []*expr.Column
	p.eachSource(above, available, func(column *expr.Column) {
		if !available.Has(column.ID) && !p.enclosing.owns(column.ID) {
			available.Add(column.ID)
			loose = append(loose, column)
		}
	})
	if err := p.aggregateLoose(g, loose); err != nil {
		return nil, err
	}

	node := &plan.Aggregate{Keys: g.keys.exprs, Calls: g.calls, Output: slices.Concat(g.keyColumns, g.callColumns)}
	var err error
	if node.Input, err = p.supply(input, aggregateInputs(node)); err != nil {
		return nil, err
	}
	if g.sets != nil {
		p.expand(node, g.sets)
	}
	return node, nil
}

// aggregateInputs returns all that an aggregation reads.
func aggregateInputs(node *plan.Aggregate) []expr.Expr {
	inputs := slices.Clone(node.Keys)
	for _, call := range node.Calls {
		inputs = append(inputs, call.Args...)
	}
	return inputs
}

// aggregateLoose deals with columns that are neither grouped nor aggregated. Each is an error, or
// without ONLY_FULL_GROUP_BY any value of its group.
func (p *planner) aggregateLoose(g *grouping, loose []*expr.Column) error {
	for _, column := range loose {
		if !p.Env.LooseGroupBy {
			return ungroupedColumn(column.Name, len(g.keyColumns) > 0)
		}
		function, args, err := p.Build.Aggregate("any_value", []expr.Expr{column}, false, nil)
		if err != nil {
			return err
		}
		p.Nullable[column.ID] = true
		g.calls = append(g.calls, plan.AggregateCall{Function: function, Args: args})
		g.callColumns = append(g.callColumns, plan.Column{ID: column.ID, Type: column.Type()})
	}
	return nil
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
