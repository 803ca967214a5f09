package rewrite

import (
	"maps"
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
)

const (
	// maxScans is the most tables in a view that is used for rewriting.
	maxScans = 32
	// maxNodes bounds an expression once its columns are replaced by what they hold.
	maxNodes = 1 << 12
)

// block is a plan as a filter on the product of some parts, whose order does not matter. All its expressions
// are over source columns: those of scans, the results of aggregates, and the marks of joins.
type block struct {
	parts      []*part
	conditions []expr.Expr
	// values holds the columns of the plan, less those that no such expression gives.
	values map[expr.ColumnID]expr.Expr
	// scans lists those of all parts, at any depth.
	scans []*plan.Scan
}

type partKind uint8

const (
	// table is a scan, and groups an aggregation of inner[0].
	table partKind = iota
	groups
	// attached is the right side of a join that keeps or drops the rows of the other parts one by one.
	attached
	// fullJoin has both of its sides in inner.
	fullJoin
)

type part struct {
	kind  partKind
	scan  *plan.Scan
	inner []*block

	// The conditions on keys alone are lifted out of an aggregation's input, into the block around it.
	keys, lifted []expr.Expr
	calls        []plan.AggregateCall
	// results has a column for each call, or the mark of a join.
	results []plan.Column

	join plan.JoinKind
	on   []expr.Expr
	// compared holds the two sides of the IN that a mark stands for.
	compared []expr.Expr
}

// flatten returns nil for a plan that no block describes.
func (r *rewriter) flatten(node plan.Node) *block {
	b, known := r.blocks[node]
	if !known {
		if !slices.ContainsFunc(expressionsOf(node), expr.Volatile) {
			b = r.newBlock(node)
		}
		r.blocks[node] = b
	}
	return b
}

func expressionsOf(node plan.Node) (exprs []expr.Expr) {
	switch node := node.(type) {
	case *plan.Filter:
		return node.Conditions
	case *plan.Project:
		return node.Exprs
	case *plan.Aggregate:
		for _, call := range node.Calls {
			exprs = append(exprs, call.Args...)
		}
		return append(exprs, node.Keys...)
	case *plan.Join:
		for _, key := range node.Keys {
			exprs = append(exprs, key.Left, key.Right)
		}
		return append(exprs, node.Residual...)
	}
	return nil
}

func (r *rewriter) newBlock(node plan.Node) *block {
	switch node := node.(type) {
	case *plan.Scan:
		return &block{parts: []*part{{scan: node}}, values: themselves(node.Read), scans: []*plan.Scan{node}}
	case *plan.Filter:
		if input := r.flatten(node.Input); input != nil {
			return input.filtered(node.Conditions)
		}
	case *plan.Project:
		if input := r.flatten(node.Input); input != nil {
			return input.projected(node)
		}
	case *plan.Aggregate:
		if input := r.flatten(node.Input); input != nil {
			return input.aggregated(node)
		}
	case *plan.Join:
		left, right := r.flatten(node.Left), r.flatten(node.Right)
		if left != nil && right != nil && len(left.scans)+len(right.scans) <= r.mostScans {
			return joined(node, left, right)
		}
	}
	return nil
}

func themselves(columns []plan.Column) map[expr.ColumnID]expr.Expr {
	values := make(map[expr.ColumnID]expr.Expr, len(columns))
	for _, column := range columns {
		values[column.ID] = column.Ref()
	}
	return values
}

// resolve restates an expression on the plan's columns over the source columns, or returns nil.
func (b *block) resolve(e expr.Expr) expr.Expr {
	growth := 0
	plan.EachColumn(e, func(column *expr.Column) {
		if value := b.values[column.ID]; value != nil && growth <= maxNodes {
			growth += plan.Size(value) - 1
		} else {
			growth = maxNodes + 1
		}
	})
	if growth > maxNodes {
		return nil
	}
	return expr.Substitute(e, b.values)
}

// each returns f of every expression, and whether none of those is nil.
func each(exprs []expr.Expr, f func(expr.Expr) expr.Expr) ([]expr.Expr, bool) {
	results := make([]expr.Expr, len(exprs))
	for i, e := range exprs {
		if results[i] = f(e); results[i] == nil {
			return nil, false
		}
	}
	return results, true
}

func (b *block) resolveConditions(conditions []expr.Expr) (all []expr.Expr, ok bool) {
	resolved, ok := each(conditions, b.resolve)
	for _, condition := range resolved {
		all = append(all, expr.Conjuncts(condition)...)
	}
	return expr.Factored(all), ok
}

func (b *block) filtered(conditions []expr.Expr) *block {
	more, ok := b.resolveConditions(conditions)
	if !ok {
		return nil
	}
	result := *b
	result.conditions = slices.Concat(b.conditions, more)
	return &result
}

func (b *block) projected(project *plan.Project) *block {
	result := *b
	result.values = make(map[expr.ColumnID]expr.Expr, len(project.Exprs))
	for i, e := range project.Exprs {
		if value := b.resolve(e); value != nil {
			result.values[project.Output[i].ID] = value
		}
	}
	return &result
}

func (b *block) aggregated(node *plan.Aggregate) *block {
	keys, ok := each(node.Keys, b.resolve)
	// A column that is neither grouped nor aggregated keeps its ID, though not its values.
	if !ok || slices.ContainsFunc(node.Output[len(keys):], func(column plan.Column) bool { return b.values[column.ID] != nil }) {
		return nil
	}
	input := &block{parts: b.parts, scans: b.scans}
	grouped := &part{kind: groups, inner: []*block{input}, keys: keys, results: node.Output[len(keys):]}
	for _, call := range node.Calls {
		if call.Args, ok = each(call.Args, b.resolve); !ok {
			return nil
		}
		grouped.calls = append(grouped.calls, call)
	}
	onKeys := &stock{values: keys, columns: keys, grouped: true}
	for _, condition := range b.conditions {
		// One that can fail stays behind those that spare it rows.
		if len(keys) > 0 && !expr.CanFail(condition) && onKeys.restate(condition) != nil {
			grouped.lifted = append(grouped.lifted, condition)
		} else {
			input.conditions = append(input.conditions, condition)
		}
	}
	result := &block{parts: []*part{grouped}, conditions: grouped.lifted, values: themselves(grouped.results), scans: b.scans}
	for i, key := range keys {
		result.values[node.Output[i].ID] = key
	}
	return result
}

func joined(join *plan.Join, left, right *block) *block {
	result := &block{values: maps.Clone(left.values), scans: slices.Concat(left.scans, right.scans)}
	maps.Copy(result.values, right.values)
	conditions, compared := conditionsOf(join)
	on, ok := result.resolveConditions(conditions)
	compared, alsoOK := each(compared, result.resolve)
	if !ok || !alsoOK {
		return nil
	}
	kind := join.Kind
	if kind == plan.RightJoin || !kind.Shows(plan.Left) {
		kind, left, right = kind.Mirrored(), right, left
	}
	switch kind {
	case plan.InnerJoin:
		result.parts, result.conditions = slices.Concat(left.parts, right.parts), slices.Concat(left.conditions, right.conditions, on)
	case plan.FullJoin:
		result.parts = []*part{{kind: fullJoin, inner: []*block{left, right}, on: on}}
		result.pad(left)
		result.pad(right)
	default:
		side := &part{
			kind: attached, join: kind, on: slices.Concat(right.conditions, on), compared: compared,
			inner: []*block{{parts: right.parts, scans: right.scans}},
		}
		result.parts, result.conditions = append(slices.Clip(left.parts), side), left.conditions
		if result.pad(right); kind == plan.MarkJoin {
			side.results, result.values[join.Mark.ID] = []plan.Column{join.Mark}, join.Mark.Ref()
		}
	}
	return result
}

// conditionsOf returns what makes two rows match, and apart from that the operands of an IN.
func conditionsOf(join *plan.Join) (conditions, compared []expr.Expr) {
	for i, key := range join.Keys {
		switch {
		case join.NullAware && i == len(join.Keys)-1:
			compared = []expr.Expr{key.Left, key.Right}
		case key.NullSafe:
			conditions = append(conditions, &expr.Compare{Op: sql.OpNullSafeEqual, Left: key.Left, Right: key.Right})
		default:
			conditions = append(conditions, &expr.Compare{Op: sql.OpEqual, Left: key.Left, Right: key.Right})
		}
	}
	return append(conditions, join.Residual...), compared
}

// pad forgets the values of a side that would not be NULL if computed after a join has put NULLs in its place.
func (b *block) pad(side *block) {
	for id, value := range side.values {
		if !expr.BecomesNull(value, func(expr.ColumnID) bool { return true }) {
			delete(b.values, id)
		}
	}
}

// ungrouped returns the input of an aggregation with all of its conditions.
func (p *part) ungrouped() *block {
	input := *p.inner[0]
	input.conditions = slices.Concat(p.lifted, input.conditions)
	return &input
}

// conditionsOn returns conditions without which no row of a scan has any effect. It is not found if a join
// could put NULLs in the scan's place, or does not show its rows.
func (b *block) conditionsOn(scan *plan.Scan) (conditions []expr.Expr, found bool) {
	for _, p := range b.parts {
		if found = p.scan == scan; p.kind == groups {
			conditions, found = p.inner[0].conditionsOn(scan)
		}
		if found {
			return slices.Concat(b.conditions, conditions), true
		}
	}
	return nil, false
}
