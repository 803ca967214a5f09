package rewrite

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// maxSteps bounds the work of proving one condition. What is not proved by then counts as not implied.
const maxSteps = 1 << 14

// facts is conditions that are all true. Its methods also take nil, which knows nothing.
type facts struct {
	conditions []expr.Expr
	// class leads from a column towards the one that stands for all which equal it.
	class map[expr.ColumnID]expr.ColumnID
	steps int
}

func newFacts(conditions []expr.Expr) *facts {
	f := &facts{conditions: slices.Clone(conditions), class: map[expr.ColumnID]expr.ColumnID{}}
	for _, condition := range conditions {
		if ranged := expr.WithColumnRanges(condition); ranged != condition {
			f.conditions = append(f.conditions, expr.Conjuncts(ranged)...)
		}
		if left, right := equated(condition); left != nil && f.leader(left.ID) != f.leader(right.ID) {
			f.class[f.leader(left.ID)] = f.leader(right.ID)
		}
	}
	return f
}

// equated returns the sides of an equality of two columns that then hold the very same value, or nils.
func equated(condition expr.Expr) (left, right *expr.Column) {
	compare, ok := condition.(*expr.Compare)
	if !ok || compare.Op != sql.OpEqual {
		return nil, nil
	}
	left, _ = compare.Left.(*expr.Column)
	right, _ = compare.Right.(*expr.Column)
	if left == nil || right == nil {
		return nil, nil
	}
	a, b := left.Type().Kind, right.Type().Kind
	if a.IsInteger() && b.IsInteger() || a.IsString() && b.IsString() || a == b && a.IsScalar() && !a.IsFloat() {
		return left, right
	}
	return nil, nil
}

func (f *facts) leader(id expr.ColumnID) expr.ColumnID {
	for f != nil {
		next, follows := f.class[id]
		if !follows {
			break
		}
		id = next
	}
	return id
}

// same reports whether two expressions have one value. Only bare columns may differ in type.
func (f *facts) same(a, b expr.Expr) bool {
	switch a := a.(type) {
	case *expr.Column:
		b, ok := b.(*expr.Column)
		return ok && f.leader(a.ID) == f.leader(b.ID)
	case *expr.Compare:
		b, ok := b.(*expr.Compare)
		return ok && (a.Op == b.Op && f.same(a.Left, b.Left) && f.same(a.Right, b.Right) ||
			a.Op == expr.Mirrored(b.Op) && f.same(a.Left, b.Right) && f.same(a.Right, b.Left))
	}
	if !expr.SameNode(a, b) {
		return false
	}
	ours, theirs := a.Children(), b.Children()
	if call, ok := a.(*expr.Call); ok && len(ours) == 2 && (call.Function.Name == "+" || call.Function.Name == "*") && f.identical(ours[0], theirs[1]) {
		return f.identical(ours[1], theirs[0])
	}
	return slices.EqualFunc(ours, theirs, f.identical)
}

func (f *facts) identical(a, b expr.Expr) bool { return a.Type() == b.Type() && f.same(a, b) }

func (f *facts) indexOf(exprs []expr.Expr, e expr.Expr) int {
	if at := expr.IndexOfEqual(exprs, e); at >= 0 {
		return at
	}
	return slices.IndexFunc(exprs, func(other expr.Expr) bool { return other != nil && f.same(other, e) })
}

func (f *facts) sameCall(a, b plan.AggregateCall) bool {
	return a.Function.Name == b.Function.Name && a.Function.Distinct == b.Function.Distinct && slices.EqualFunc(a.Args, b.Args, f.identical)
}

func (f *facts) implyAll(goals []expr.Expr) bool { return all(goals, f.imply) }

func all[T any](items []T, test func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !test(item) })
}

// imply reports whether the goal is sure to be true.
func (f *facts) imply(goal expr.Expr) bool {
	if left, right := equated(goal); left != nil && left.ID != right.ID && f.same(left, right) {
		return true
	}
	whole := &expr.And{Operands: f.conditions}
	if f.steps = 0; f.follows(whole, goal) {
		return true
	}
	ranged := expr.WithColumnRanges(goal)
	f.steps = 0
	return ranged != goal && f.follows(whole, ranged)
}

func (f *facts) follows(given, goal expr.Expr) bool {
	if f.steps++; f.steps > maxSteps {
		return false
	}
	if f.same(given, goal) {
		return true
	}
	fromGiven := func(goal expr.Expr) bool { return f.follows(given, goal) }
	toGoal := func(given expr.Expr) bool { return f.follows(given, goal) }
	if and, ok := goal.(*expr.And); ok {
		return all(and.Operands, fromGiven)
	}
	switch given := given.(type) {
	case *expr.Or:
		return all(given.Operands, toGoal)
	case *expr.And:
		if slices.ContainsFunc(given.Operands, toGoal) {
			return true
		}
	}
	if operand, values := listed(given); operand != nil && all(values, func(v types.Value) bool { return f.holdsAt(goal, operand, v) }) {
		return true
	}
	if or, ok := goal.(*expr.Or); ok {
		return slices.ContainsFunc(or.Operands, fromGiven)
	}
	return f.narrower(given, goal)
}

// listed returns the values to which a condition confines an expression, or nils.
func listed(condition expr.Expr) (operand expr.Expr, values []types.Value) {
	if in, ok := condition.(*expr.In); ok && !in.Not {
		return in.Operand, in.Values
	}
	if operand, op, value := bound(condition); op == sql.OpEqual {
		return operand, []types.Value{value}
	}
	return nil, nil
}

// bound takes apart a comparison with a constant. It gives no operator for any other condition.
func bound(condition expr.Expr) (operand expr.Expr, op sql.Operator, value types.Value) {
	if compare, ok := condition.(*expr.Compare); ok {
		if constant, ok := compare.Right.(*expr.Constant); ok {
			if op = compare.Op; op == sql.OpNullSafeEqual {
				op = sql.OpEqual
			}
			return compare.Left, op, constant.Value
		}
	}
	return nil, "", value
}

// holdsAt reports whether the goal is true wherever operand equals a value.
func (f *facts) holdsAt(goal, operand expr.Expr, value types.Value) bool {
	if isFloat(operand) && hasCall(goal) { // 0 equals -0, and a function may tell them apart
		return false
	}
	result, ok := expr.Rewrite(goal, func(e expr.Expr) expr.Expr {
		if f.same(e, operand) && (e.Type().Class() != types.Integral || e.Type().Holds(value.Int)) {
			return expr.NewConstant(e.Type(), value)
		}
		return nil
	}).(*expr.Constant)
	return ok && !result.Value.Null && !result.Value.Int.IsZero()
}

func hasCall(e expr.Expr) bool {
	_, is := e.(*expr.Call)
	return is || slices.ContainsFunc(e.Children(), hasCall)
}

// narrower reports whether a condition on a range of values implies another on the same expression.
func (f *facts) narrower(given, goal expr.Expr) bool {
	if test, ok := goal.(*expr.IsNull); ok {
		column, bare := test.Operand.(*expr.Column)
		isOperand := func(id expr.ColumnID) bool { return f.leader(id) == f.leader(column.ID) }
		if test.Not && bare && expr.BecomesNull(given, isOperand) {
			return true
		}
		operand, _, _ := bound(given)
		return test.Not && operand != nil && f.same(operand, test.Operand)
	}
	operand, excluded := unlisted(goal)
	if theirs, values := unlisted(given); operand != nil && theirs != nil {
		return f.same(operand, theirs) && all(excluded, func(v types.Value) bool {
			_, found := slices.BinarySearchFunc(values, v, func(a, b types.Value) int { return types.Compare(operand.Type().Class(), a, b) })
			return found
		})
	}
	have, ok := halfLineOf(given)
	if !ok {
		return false
	}
	if operand != nil {
		return f.same(operand, have.operand) && all(excluded, have.excludes)
	}
	want, ok := halfLineOf(goal)
	return ok && want.direction == have.direction && f.same(want.operand, have.operand) &&
		(have.excludes(want.end) || !want.open && have.beyond(want.end) == 0)
}

// unlisted returns the values that a condition rules out for an expression, or nils.
func unlisted(condition expr.Expr) (operand expr.Expr, values []types.Value) {
	if in, ok := condition.(*expr.In); ok && in.Not {
		return in.Operand, in.Values
	}
	if operand, op, value := bound(condition); op == sql.OpNotEqual {
		return operand, []types.Value{value}
	}
	return nil, nil
}

// halfLine is the values of an expression from an end upward, or with a direction of -1 downward.
type halfLine struct {
	operand   expr.Expr
	end       types.Value
	direction int
	open      bool
}

func halfLineOf(condition expr.Expr) (line halfLine, ok bool) {
	operand, op, end := bound(condition)
	line = halfLine{operand: operand, end: end, direction: 1, open: op == sql.OpLess || op == sql.OpGreater}
	switch op {
	case sql.OpLess, sql.OpLessEqual:
		line.direction = -1
	case sql.OpGreater, sql.OpGreaterEqual:
	default:
		return line, false
	}
	if line.open && operand.Type().Class() == types.Integral {
		if next, fits := end.Int.Add(types.Int128From(int64(line.direction))); fits {
			line.end.Int, line.open = next, false
		}
	}
	return line, true
}

// beyond is positive if a value lies past the end, in the line's direction, and 0 if it is the end.
func (h halfLine) beyond(value types.Value) int {
	return h.direction * types.Compare(h.operand.Type().Class(), value, h.end)
}

func (h halfLine) excludes(value types.Value) bool {
	return h.beyond(value) < 0 || h.open && h.beyond(value) == 0
}
