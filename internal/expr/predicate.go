package expr

import (
	"bytes"

	"tidemark/internal/function"
	"tidemark/internal/sql"
	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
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
		return &nullTest{operand: c.anyForm(e.Operand), not: e.Not}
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
	if operand, ok := p.operand.(*encodingNode); ok && (e.Op == sql.OpEqual || p.not || p.nullSafe) {
		operand.onlyAsLongAs(constant.Value)
	}
	if class := constant.typ.Class(); class == types.Bytes {
		p.test = &stringTest{matcher: stringComparison(e.Op, constant.Value.Bytes)}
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
	widened         [2][]types.Int128
	order           *function.Runner // of strings, made on first use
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
	switch ints := left.Layout == vector.Ints && right.Layout == vector.Ints; {
	case ints && p.less:
		kernel.Less(p.found, left.Lanes(), right.Lanes(), left.Len)
	case ints:
		kernel.Equal(p.found, left.Lanes(), right.Lanes(), left.Len)
	case left.Layout == vector.Dict && right.Layout == vector.Dict && left.Len > left.Dict.Len*right.Dict.Len:
		if p.order == nil {
			p.order = function.TextOrder().NewRunner()
		}
		orders, _ := p.order.Run([]*vector.Vector{left, right}, left.Len, mask) // it cannot fail
		wanted := -int64(kernel.Bit(p.less))
		p.found.Within(orders, wanted, wanted)
	case left.Class() == types.Bytes && p.less:
		findRows(mask, p.found, func(row int) bool { return bytes.Compare(left.Bytes(row), right.Bytes(row)) < 0 })
	case left.Class() == types.Bytes:
		findRows(mask, p.found, func(row int) bool { return bytes.Equal(left.Bytes(row), right.Bytes(row)) })
	default:
		x, y := left.Int128s(&p.widened[0]), right.Int128s(&p.widened[1])
		findRows(mask, p.found, func(row int) bool { return p.less && x[row].Less(y[row]) || !p.less && x[row] == y[row] })
	}
}
