package expr

import (
	"cmp"
	"slices"

	"tidemark/internal/sql"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// A predicate narrows mask to the rows for which it is true. If unknown is not nil, it
// overwrites that with the rows of the original mask for which it is NULL.
type predicate interface {
	narrow(in *input, mask, unknown vector.Mask) error
}

func (c *compiler) predicate(e Expr) predicate {
	switch e := e.(type) {
	case *And:
		return c.conjunction(e.Operands)
	case *Or:
		p := new(disjunction)
		for _, operand := range e.Operands {
			p.operands = append(p.operands, c.predicate(operand))
		}
		return p
	case *Not:
		return &negation{operand: c.predicate(e.Operand)}
	case *IsNull:
		return &nullTest{operand: c.value(e.Operand), not: e.Not}
	case *In:
		return &valueTest{operand: c.ordered(e.Operand), test: newSetTest(e.Operand.Type().Class(), e.Values), not: e.Not}
	case *Compare:
		return c.comparison(e)
	default:
		one := types.Int128From(1)
		return &valueTest{operand: c.value(e), test: &rangeTest{one, one}}
	}
}

func (c *compiler) comparison(e *Compare) predicate {
	constant, ok := e.Right.(*Constant)
	if !ok {
		c.step()
		return newPairTest(e.Op, c.ordered(e.Left), c.ordered(e.Right))
	}
	p := &valueTest{operand: c.ordered(e.Left), not: e.Op == sql.OpNotEqual, nullSafe: e.Op == sql.OpNullSafeEqual}
	if class := constant.typ.Class(); class == types.Bytes {
		p.test = &stringTest{matches: stringComparison(e.Op, constant.Value.Bytes)}
	} else {
		p.test = newRangeTest(e.Op, orderedValue(class, constant.Value))
	}
	return p
}

// ordered compiles an operand of a comparison. Floats become integers in the same order.
func (c *compiler) ordered(e Expr) node {
	if e.Type().Class() == types.Floating {
		c.step()
		return &floatKeyNode{operand: c.value(e)}
	}
	return c.value(e)
}

// rangedOperand returns the side of e that it confines to a range of numbers, or nil.
func rangedOperand(e Expr) Expr {
	c, ok := e.(*Compare)
	if !ok || !isConstant(c.Right) || c.Left.Type().Class() == types.Bytes ||
		c.Op == sql.OpNotEqual || c.Op == sql.OpNullSafeEqual {
		return nil
	}
	return c.Left
}

// cost ranks a condition among those of an And. Those that can fail come last and keep their
// order, so that they see no row that another removes.
func cost(e Expr) int {
	if CanFail(e) {
		return 3
	}
	children := e.Children()
	if slices.ContainsFunc(children, func(child Expr) bool { return len(child.Children()) > 0 }) {
		return 2
	}
	if _, isCall := e.(*Call); isCall {
		return 1
	}
	return 0
}

// conjunction orders the conditions by cost, and makes one test of the ranges on one operand.
func (c *compiler) conjunction(conditions []Expr) predicate {
	const lookBack = 16 // ranges among which to seek the same operand
	type ranked struct {
		condition Expr
		cost      int
	}
	type confined struct {
		operand Expr
		test    *rangeTest
	}
	order := make([]ranked, len(conditions))
	for i, condition := range conditions {
		order[i] = ranked{condition, cost(condition)}
	}
	slices.SortStableFunc(order, func(a, b ranked) int { return cmp.Compare(a.cost, b.cost) })
	p := new(conjunction)
	var ranges []confined
	for _, next := range order {
		compiled := c.predicate(next.condition)
		if operand := rangedOperand(next.condition); operand != nil {
			test := compiled.(*valueTest).test.(*rangeTest)
			recent := ranges[max(len(ranges)-lookBack, 0):]
			if at := slices.IndexFunc(recent, func(r confined) bool { return Equal(r.operand, operand) }); at >= 0 {
				recent[at].test.intersect(test)
				continue
			}
			ranges = append(ranges, confined{operand, test})
		}
		p.operands = append(p.operands, compiled)
	}
	return p
}

type conjunction struct {
	operands []predicate
	nulls    vector.Mask
}

func (p *conjunction) narrow(in *input, mask, unknown vector.Mask) error {
	var nulls vector.Mask
	if unknown != nil {
		clear(unknown)
		p.nulls = p.nulls.Cleared(in.rows)
		nulls = p.nulls
	}
	for _, operand := range p.operands {
		if !mask.Any() {
			break
		}
		if err := operand.narrow(in, mask, nulls); err != nil {
			return err
		}
		// A row stays until some operand is false.
		mask.Or(nulls)
		unknown.Or(nulls)
	}
	if unknown != nil {
		unknown.And(mask)
		mask.AndNot(unknown)
	}
	return nil
}

type disjunction struct {
	operands                 []predicate
	remaining, passed, nulls vector.Mask
}

func (p *disjunction) narrow(in *input, mask, unknown vector.Mask) error {
	var nulls vector.Mask
	if unknown != nil {
		clear(unknown)
		p.nulls = p.nulls.Cleared(in.rows)
		nulls = p.nulls
	}
	p.remaining = p.remaining.CopyOfLive(mask, in.rows)
	for _, operand := range p.operands {
		if !p.remaining.Any() {
			break
		}
		p.passed = p.passed.CopyOfLive(p.remaining, in.rows)
		if err := operand.narrow(in, p.passed, nulls); err != nil {
			return err
		}
		p.remaining.AndNot(p.passed)
		unknown.Or(nulls)
	}
	mask.AndNot(p.remaining)
	if unknown != nil {
		unknown.And(p.remaining)
	}
	return nil
}

type negation struct {
	operand       predicate
	passed, nulls vector.Mask
}

func (p *negation) narrow(in *input, mask, unknown vector.Mask) error {
	p.passed, p.nulls = p.passed.CopyOfLive(mask, in.rows), p.nulls.Cleared(in.rows)
	if err := p.operand.narrow(in, p.passed, p.nulls); err != nil {
		return err
	}
	mask.AndNot(p.passed)
	mask.AndNot(p.nulls)
	copy(unknown, p.nulls)
	return nil
}

type nullTest struct {
	operand node
	not     bool
}

func (p *nullTest) narrow(in *input, mask, unknown vector.Mask) error {
	v, err := p.operand.eval(in, mask)
	switch {
	case err != nil:
		return err
	case p.not:
		mask.AndNot(v.Nulls)
	case v.Nulls == nil:
		clear(mask)
	default:
		mask.And(v.Nulls)
	}
	clear(unknown)
	return nil
}

// removeNulls takes the NULL rows of v out of mask, and adds them to unknown if it is not nil.
func removeNulls(v *vector.Vector, mask, unknown vector.Mask) {
	if unknown != nil {
		for i, word := range v.Nulls {
			unknown[i] |= word & mask[i]
		}
	}
	mask.AndNot(v.Nulls)
}

// keep narrows mask to the rows in found, or with not set to the others.
func keep(mask, found vector.Mask, not bool) {
	if not {
		mask.AndNot(found)
	} else {
		mask.And(found)
	}
}

// valueTest tests one operand against constants.
type valueTest struct {
	operand  node
	test     test
	not      bool
	nullSafe bool // NULL fails the test instead of being unknown
	found    vector.Mask
}

func (p *valueTest) narrow(in *input, mask, unknown vector.Mask) error {
	v, err := p.operand.eval(in, mask)
	if err != nil {
		return err
	}
	if clear(unknown); p.nullSafe {
		unknown = nil
	}
	removeNulls(v, mask, unknown)
	p.found = vector.Resize(p.found, len(mask))
	p.test.find(v, mask, p.found)
	keep(mask, p.found, p.not)
	return nil
}

// pairTest compares two operands, as equal or as less, perhaps negated.
type pairTest struct {
	left, right     node
	less, not       bool
	nullSafe        bool
	found, bothNull vector.Mask
	widened         [2][]int64
}

func newPairTest(op sql.Operator, left, right node) *pairTest {
	p := &pairTest{left: left, right: right, nullSafe: op == sql.OpNullSafeEqual}
	if op == sql.OpGreater || op == sql.OpLessEqual {
		op, p.left, p.right = mirrored[op], right, left
	}
	p.less = op == sql.OpLess || op == sql.OpGreaterEqual
	p.not = op == sql.OpNotEqual || op == sql.OpGreaterEqual
	return p
}

func (p *pairTest) narrow(in *input, mask, unknown vector.Mask) error {
	left, err := p.left.eval(in, mask)
	if err != nil {
		return err
	}
	right, err := p.right.eval(in, mask)
	if err != nil {
		return err
	}
	var bothNull vector.Mask
	if clear(unknown); p.nullSafe {
		unknown = nil
		if left.Nulls != nil && right.Nulls != nil {
			p.bothNull = p.bothNull.CopyOfLive(mask, in.rows)
			bothNull = p.bothNull
			bothNull.And(left.Nulls)
			bothNull.And(right.Nulls)
		}
	}
	removeNulls(left, mask, unknown)
	removeNulls(right, mask, unknown)
	p.found = vector.Resize(p.found, len(mask))
	p.find(left, right, mask)
	keep(mask, p.found, p.not)
	mask.Or(bothNull)
	return nil
}

func (p *pairTest) find(left, right *vector.Vector, mask vector.Mask) {
	if left.Layout != vector.Ints || right.Layout != vector.Ints {
		findRows(mask, p.found, func(row int) bool {
			order := vector.Compare(left, row, right, row)
			return (p.less && order < 0) || (!p.less && order == 0)
		})
		return
	}
	lefts, rights := left.Int64s(&p.widened[0]), right.Int64s(&p.widened[1])
	for word, rows := range mask {
		if rows != 0 {
			from, to := word*64, min(word*64+64, len(lefts))
			p.found[word] = compareWord(lefts[from:to], rights[from:to], p.less)
		}
	}
}

// compareWord compares up to 64 pairs.
func compareWord(left, right []int64, less bool) (found uint64) {
	right = right[:len(left)]
	if less {
		for i := len(left) - 1; i >= 0; i-- {
			found = found<<1 | bit(left[i] < right[i])
		}
		return found
	}
	for i := len(left) - 1; i >= 0; i-- {
		found = found<<1 | bit(left[i] == right[i])
	}
	return found
}

// bit compiles to a flag move, not a branch.
func bit(holds bool) uint64 {
	if holds {
		return 1
	}
	return 0
}
