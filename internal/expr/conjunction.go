package expr

import (
	"cmp"
	"slices"

	"tidemark/internal/sql"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// rangedOperand returns the side of e that it confines to a range of numbers, or nil.
func rangedOperand(e Expr) Expr {
	c, ok := e.(*Compare)
	if !ok || !isConstant(c.Right) || c.Left.Type().Class() == types.Bytes ||
		c.Op == sql.OpNotEqual || c.Op == sql.OpNullSafeEqual {
		return nil
	}
	return c.Left
}

// A cost ranks a condition among those of an And.
type cost int

// Those that can fail come last and keep their order, so that they see no row that another removes.
const (
	onNumbers cost = iota
	onStrings
	oneCall
	nestedCalls
	canFail
)

func costOf(e Expr) cost {
	children := e.Children()
	_, isCall := e.(*Call)
	switch {
	case CanFail(e):
		return canFail
	case slices.ContainsFunc(children, func(child Expr) bool { return len(child.Children()) > 0 }):
		if not, ok := e.(*Not); ok {
			return costOf(not.Operand)
		}
		return nestedCalls
	case isCall:
		return oneCall
	case len(children) > 0 && children[0].Type().Class() == types.Bytes:
		return onStrings
	default:
		return onNumbers
	}
}

// conjunction orders the conditions by cost, and makes one test of the ranges on one operand.
func (c *compiler) conjunction(conditions []Expr) predicate {
	const lookBack = 16 // ranges among which to seek the same operand
	type ranked struct {
		condition Expr
		cost      cost
	}
	type confined struct {
		operand Expr
		test    *rangeTest
	}
	order := make([]ranked, len(conditions))
	for i, condition := range conditions {
		order[i] = ranked{condition, costOf(condition)}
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
		p.operands = append(p.operands, conjunct{predicate: compiled, cost: next.cost})
	}
	return p
}

// conjunction tests first, among conditions of one cost, those that have passed the fewest rows.
type conjunction struct {
	operands []conjunct
	batches  int
	nulls    vector.Mask
}

type conjunct struct {
	predicate
	cost           cost
	tested, passed int
}

// reorderEvery is the number of batches between two looks at the order.
const reorderEvery = 8

func (p *conjunction) reorder() {
	slices.SortStableFunc(p.operands, func(a, b conjunct) int {
		if a.cost != b.cost || a.cost == canFail {
			return cmp.Compare(a.cost, b.cost)
		}
		return cmp.Compare((a.passed+1)*(b.tested+1), (b.passed+1)*(a.tested+1))
	})
	for i := range p.operands { // the past fades
		p.operands[i].tested /= 2
		p.operands[i].passed /= 2
	}
}

func (p *conjunction) narrow(in *input, mask, unknown vector.Mask) error {
	var nulls vector.Mask
	if unknown != nil {
		clear(unknown)
		p.nulls = p.nulls.Cleared(in.rows)
		nulls = p.nulls
	}
	if p.batches++; p.batches%reorderEvery == 0 {
		p.reorder()
	}
	for i, left := 0, mask.Count(); i < len(p.operands) && left > 0; i++ {
		operand := &p.operands[i]
		if err := operand.narrow(in, mask, nulls); err != nil {
			return err
		}
		// A row stays until some operand is false.
		mask.Or(nulls)
		unknown.Or(nulls)
		operand.tested += left
		left = mask.Count()
		operand.passed += left
	}
	if unknown != nil {
		unknown.And(mask)
		mask.AndNot(unknown)
	}
	return nil
}
