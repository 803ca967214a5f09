package expr

import (
	"slices"

	"tidemark/internal/function"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// For each comparison, the one that holds with the sides swapped, and the one that holds when it
// does not.
var (
	mirrored = map[sql.Operator]sql.Operator{
		sql.OpEqual: sql.OpEqual, sql.OpNotEqual: sql.OpNotEqual, sql.OpNullSafeEqual: sql.OpNullSafeEqual,
		sql.OpLess: sql.OpGreater, sql.OpLessEqual: sql.OpGreaterEqual,
		sql.OpGreater: sql.OpLess, sql.OpGreaterEqual: sql.OpLessEqual,
	}
	negated = map[sql.Operator]sql.Operator{
		sql.OpEqual: sql.OpNotEqual, sql.OpNotEqual: sql.OpEqual,
		sql.OpLess: sql.OpGreaterEqual, sql.OpLessEqual: sql.OpGreater,
		sql.OpGreater: sql.OpLessEqual, sql.OpGreaterEqual: sql.OpLess,
	}
)

// digitsOfDouble is how many decimal digits always survive a DOUBLE.
const digitsOfDouble = 15

// isExact reports whether t is BOOLEAN, an integer or a DECIMAL.
func isExact(t types.Type) bool { return t.Kind >= types.Boolean && t.Kind <= types.Decimal }

// compare brings both sides to a form in which they compare without loss. Against a constant an
// Integral side is never converted.
func (b Builder) compare(op sql.Operator, left, right Expr) (Expr, error) {
	if isConstant(left) && !isConstant(right) {
		op, left, right = mirrored[op], right, left
	}
	l, r := left.Type(), right.Type()
	if l.Kind == types.Variant && r.IsComparable() {
		return b.compareVariant(op, left, right)
	} else if r.Kind == types.Variant && l.IsComparable() {
		return b.compareVariant(mirrored[op], right, left)
	}
	if !l.IsComparable() || !r.IsComparable() {
		return nil, incomparable(l, r)
	}
	if isNullConstant(left) || isNullConstant(right) {
		return newCompare(op, left, right), nil
	}
	if l.Kind == types.Array || r.Kind == types.Array {
		return b.compareArrays(op, left, right)
	}
	if c, ok := right.(*Constant); ok {
		if position, ok := b.locate(c, l); ok {
			return compareWithPosition(op, left, position), nil
		}
	}
	left, leftErr := b.comparable(left, r)
	right, rightErr := b.comparable(right, l)
	if leftErr != nil || rightErr != nil {
		return nil, incomparable(l, r)
	}
	return newCompare(op, left, right), nil
}

// compareArrays compares in the common type. It refuses elements that would meet only as text.
func (b Builder) compareArrays(op sql.Operator, left, right Expr) (Expr, error) {
	sides, err := b.unify([]Expr{left, right})
	becomesText := func(side Expr) bool {
		own, common := side.Type(), sides[0].Type()
		for own.Kind == types.Array {
			own, common = own.Element(), common.Element()
		}
		return own.Kind != types.Null && !own.Kind.IsString() && common.Kind.IsString()
	}
	if err != nil || becomesText(left) || becomesText(right) {
		return nil, incomparable(left.Type(), right.Type())
	}
	return newCompare(op, sides[0], sides[1]), nil
}

func incomparable(left, right types.Type) error {
	if left.Kind.IsDocument() || right.Kind.IsDocument() {
		return sqlerr.New(sqlerr.General, "cannot compare %s with %s; CAST it to another type first", left, right)
	}
	return sqlerr.New(sqlerr.General, "cannot compare %s with %s", left, right)
}

// locate places a constant among the values of type t, if t is Integral and the constant is a
// value of its sort.
func (b Builder) locate(c *Constant, t types.Type) (types.Position, bool) {
	digits := int(t.Scale) - int(c.typ.Scale)
	switch {
	case isExact(t) && isExact(c.typ), t.Kind == c.typ.Kind && t.Class() == types.Integral:
		return types.LocateDecimal(c.Value.Int, digits), true
	case isExact(t) && c.typ.Kind.IsString():
		return types.LocateText([]byte(c.Value.Bytes), int(t.Scale))
	case isExact(t) && t.Kind != types.Decimal && c.typ.Kind.IsFloat():
		return types.LocateFloat(c.Value.Float), true
	case t.Kind.IsDate():
		finest := types.DateTimeOf(types.MaxTimeScale)
		cast, err := b.Cast(c, finest, false)
		if moment, ok := cast.(*Constant); ok && err == nil && !moment.Value.Null {
			floor, rest := types.FloorDiv(int64(moment.Value.Int.Lo), finest.TicksPerDay()/t.TicksPerDay())
			return types.Position{Floor: types.Int128From(floor), Exact: rest == 0}, true
		}
	}
	return types.Position{}, false
}

// compareWithPosition compares an Integral expression with any number. Where all of the type's
// values give one answer it compares with the greatest, so that NULL still gives NULL.
func compareWithPosition(op sql.Operator, left Expr, p types.Position) Expr {
	t := left.Type()
	least, greatest := t.Range()
	with := func(op sql.Operator, v types.Int128) Expr {
		return fold(&Compare{Op: op, Left: left, Right: NewConstant(t, types.Value{Int: v})})
	}
	always := func(holds bool) Expr {
		if holds {
			return with(sql.OpLessEqual, greatest)
		}
		return with(sql.OpGreater, greatest)
	}
	inRange := p.Beyond == 0 && t.Holds(p.Floor)
	wantsLess := op == sql.OpLess || op == sql.OpLessEqual
	switch {
	case inRange && p.Exact:
		return with(op, p.Floor)
	case op == sql.OpNullSafeEqual:
		return NewBool(false)
	case op == sql.OpEqual || op == sql.OpNotEqual:
		return always(op == sql.OpNotEqual)
	case !inRange:
		below := p.Beyond < 0 || (p.Beyond == 0 && p.Floor.Less(least))
		return always(wantsLess != below)
	case wantsLess:
		return with(sql.OpLessEqual, p.Floor)
	default:
		return with(sql.OpGreater, p.Floor)
	}
}

// comparable converts one side of a comparison whose other side has type other.
func (b Builder) comparable(x Expr, other types.Type) (Expr, error) {
	low, high := x.Type(), other
	if low.Kind > high.Kind {
		low, high = high, low
	}
	scale := int(max(low.Scale, high.Scale))
	switch {
	case low.Kind == types.Null:
		return b.Cast(x, high, false)
	case low.Kind.IsString() || (low.Kind.IsFloat() && high.Kind.IsFloat()):
		return x, nil
	case isExact(high):
		return b.comparableExact(x, other)
	case low.Kind.IsDate() && high.Kind.IsDate():
		if low == high {
			return x, nil
		}
		return b.Cast(x, types.DateTimeOf(scale), false)
	case low.Kind.IsDate() || high.Kind.IsDate():
		return b.Cast(x, types.DateTimeOf(types.MaxTimeScale), false)
	case low.Kind == types.Time || high.Kind == types.Time:
		return b.Cast(x, types.TimeOf(types.MaxTimeScale), false)
	case isExact(low) && low.AsDecimal().Precision > digitsOfDouble && (high.Kind.IsString() || low.Kind != types.Decimal):
		return newCall(function.OrderKey(b.env(), x.Type(), scale), x), nil
	case x.Type().Kind.IsFloat():
		return x, nil
	default:
		return b.Cast(x, types.Of(types.Double), false)
	}
}

// comparableExact brings an integer or a DECIMAL to the scale of another.
func (b Builder) comparableExact(x Expr, other types.Type) (Expr, error) {
	own := x.Type().AsDecimal()
	other = other.AsDecimal()
	coarse, fine := own, other
	if coarse.Scale > fine.Scale {
		coarse, fine = fine, coarse
	}
	precision := int(coarse.Precision) + int(fine.Scale-coarse.Scale)
	switch {
	case own.Scale != other.Scale && precision > types.MaxPrecision:
		return newCall(function.OrderKey(b.env(), x.Type(), int(coarse.Scale)), x), nil
	case own.Scale < other.Scale:
		return b.Cast(x, types.DecimalOf(precision, int(fine.Scale)), false)
	default:
		return x, nil
	}
}

// newCompare compares sides that have one class and scale, unless one is a NULL constant.
func newCompare(op sql.Operator, left, right Expr) Expr {
	if isNullConstant(left) || (isConstant(left) && !isConstant(right)) {
		op, left, right = mirrored[op], right, left
	}
	c, ok := right.(*Constant)
	switch {
	case !ok:
		return &Compare{Op: op, Left: left, Right: right}
	case c.Value.Null && op == sql.OpNullSafeEqual:
		return NewIsNull(left, false)
	case c.Value.Null:
		return NewNull(boolean)
	case left.Type().Class() == types.Integral:
		return compareWithPosition(op, left, types.Position{Floor: c.Value.Int, Exact: true})
	default:
		return fold(&Compare{Op: op, Left: left, Right: right})
	}
}

// Mirrored returns the comparison that holds of two operands when op holds of them the other way round.
func Mirrored(op sql.Operator) sql.Operator { return mirrored[op] }

// Between builds x [NOT] BETWEEN low AND high.
func (b Builder) Between(x, low, high Expr, not bool) (Expr, error) {
	if err := checkRepeats(x, 2); err != nil {
		return nil, err
	}
	from, err := b.compare(sql.OpGreaterEqual, x, low)
	if err != nil {
		return nil, err
	}
	to, err := b.compare(sql.OpLessEqual, x, high)
	if err != nil {
		return nil, err
	}
	return negatedIf(not, NewAnd(from, to)), nil
}

// In builds x [NOT] IN (list), which is true when x equals some item.
func (b Builder) In(x Expr, list []Expr, not bool) (Expr, error) {
	var sets []*In // one for each way in which x is converted
	var others []Expr
	var never Expr // stands for all the constants that x cannot equal
	for _, item := range list {
		equality, err := b.compare(sql.OpEqual, x, item)
		if err != nil {
			return nil, err
		}
		c, ok := equality.(*Compare)
		switch {
		case !ok || !isConstant(item) || !isConstant(c.Right):
			others = append(others, equality)
		case c.Op != sql.OpEqual:
			never = c
		default:
			sets = addToSet(sets, c.Left, c.Right.(*Constant).Value)
		}
	}
	if err := checkRepeats(x, len(sets)+len(others)); err != nil {
		return nil, err
	}
	var tests []Expr
	for _, set := range sets {
		tests = append(tests, set.normalized())
	}
	if never != nil && !slices.ContainsFunc(sets, func(set *In) bool { return set.Operand == x }) {
		tests = append(tests, never)
	}
	return negatedIf(not, NewOr(append(tests, others...)...)), nil
}

func addToSet(sets []*In, operand Expr, v types.Value) []*In {
	at := slices.IndexFunc(sets, func(set *In) bool { return Equal(set.Operand, operand) })
	if at < 0 {
		return append(sets, &In{Operand: operand, Values: []types.Value{v}})
	}
	sets[at].Values = append(sets[at].Values, v)
	return sets
}

func (e *In) normalized() Expr {
	t := e.Operand.Type()
	order := func(a, b types.Value) int { return types.Compare(t.Class(), a, b) }
	slices.SortFunc(e.Values, order)
	e.Values = slices.CompactFunc(e.Values, func(a, b types.Value) bool { return order(a, b) == 0 })
	if len(e.Values) == 1 {
		return &Compare{Op: sql.OpEqual, Left: e.Operand, Right: NewConstant(t, e.Values[0])}
	}
	return e
}
