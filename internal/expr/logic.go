package expr

import (
	"slices"

	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// Condition converts x to BOOLEAN. A number is true unless it is zero.
func (b Builder) Condition(x Expr) (Expr, error) { return b.Cast(x, boolean, false) }

// Logical joins operands by sql.OpAnd or sql.OpOr.
func (b Builder) Logical(op sql.Operator, operands []Expr) (Expr, error) {
	conditions, err := b.castAll(operands, boolean)
	if err != nil {
		return nil, err
	}
	if op == sql.OpAnd {
		return NewAnd(conditions...), nil
	}
	return NewOr(conditions...), nil
}

// Is applies IS [NOT] NULL, TRUE or FALSE.
func (b Builder) Is(x Expr, test sql.IsTest, not bool) (Expr, error) {
	if test == sql.IsNull {
		return NewIsNull(x, not), nil
	}
	x, err := b.Condition(x)
	if err != nil {
		return nil, err
	}
	return negatedIf(not, newCompare(sql.OpNullSafeEqual, x, NewBool(test == sql.IsTrue))), nil
}

// Case builds CASE. With an operand, each condition is a value to compare it with. operand and
// otherwise may be nil.
func (b Builder) Case(operand Expr, whens []When, otherwise Expr) (Expr, error) {
	if otherwise == nil {
		otherwise = NewNull(types.Type{})
	}
	if operand != nil {
		if err := checkRepeats(operand, len(whens)+1); err != nil {
			return nil, err
		}
	}
	results := make([]Expr, 0, len(whens)+1)
	for _, when := range whens {
		results = append(results, when.Result)
	}
	results, err := b.unify(append(results, otherwise))
	if err != nil {
		return nil, err
	}
	typed := make([]When, len(whens))
	for i, when := range whens {
		typed[i].Result = results[i]
		if operand != nil {
			typed[i].Condition, err = b.compare(sql.OpEqual, operand, when.Condition)
		} else {
			typed[i].Condition, err = b.Condition(when.Condition)
		}
		if err != nil {
			return nil, err
		}
	}
	return newCase(typed, results[len(whens)]), nil
}

// newCase drops the branches that constant conditions rule out. It keeps whens.
func newCase(whens []When, otherwise Expr) Expr {
	if taken := slices.IndexFunc(whens, func(w When) bool { return isBool(w.Condition, true) }); taken >= 0 {
		whens, otherwise = whens[:taken], whens[taken].Result
	}
	whens = slices.DeleteFunc(whens, func(w When) bool { return isConstant(w.Condition) })
	if len(whens) == 0 {
		return otherwise
	}
	return &Case{Whens: whens, Else: otherwise}
}

// newCoalesce drops the operands that constants rule out. It keeps operands.
func newCoalesce(operands []Expr) Expr {
	t := operands[0].Type()
	operands = slices.DeleteFunc(operands, isNullConstant)
	if last := slices.IndexFunc(operands, isConstant); last >= 0 {
		operands = operands[:last+1]
	}
	switch len(operands) {
	case 0:
		return NewNull(t)
	case 1:
		return operands[0]
	default:
		return &Coalesce{Operands: operands}
	}
}

// NewAnd returns the conjunction of BOOLEAN operands: TRUE if there are none.
func NewAnd(operands ...Expr) Expr {
	return connect(operands, true, func(flat []Expr) *And { return &And{Operands: flat} })
}

// NewOr returns the disjunction of BOOLEAN operands: FALSE if there are none.
func NewOr(operands ...Expr) Expr {
	return connect(operands, false, func(flat []Expr) *Or { return &Or{Operands: flat} })
}

// connect flattens operands into one node, without the constant that is neutral to it.
func connect[Node Expr](operands []Expr, neutral bool, node func([]Expr) Node) Expr {
	flat := make([]Expr, 0, len(operands))
	for _, operand := range operands {
		_, nested := operand.(Node)
		switch {
		case isBool(operand, !neutral):
			return operand
		case nested:
			flat = append(flat, operand.Children()...)
		case !isBool(operand, neutral):
			flat = append(flat, operand)
		}
	}
	switch len(flat) {
	case 0:
		return NewBool(neutral)
	case 1:
		return flat[0]
	default:
		return fold(node(flat))
	}
}

// NewNot negates a BOOLEAN expression, pushing the negation as far down as it goes.
func NewNot(x Expr) Expr {
	switch x := x.(type) {
	case *Not:
		return x.Operand
	case *Compare:
		if op, ok := negated[x.Op]; ok {
			return &Compare{Op: op, Left: x.Left, Right: x.Right}
		}
	case *In:
		return &In{Operand: x.Operand, Values: x.Values, Not: !x.Not}
	case *IsNull:
		return &IsNull{Operand: x.Operand, Not: !x.Not}
	case *And:
		return NewOr(negateAll(x.Operands)...)
	case *Or:
		return NewAnd(negateAll(x.Operands)...)
	}
	return fold(&Not{Operand: x})
}

func negateAll(operands []Expr) []Expr {
	negations := make([]Expr, len(operands))
	for i, operand := range operands {
		negations[i] = NewNot(operand)
	}
	return negations
}

func negatedIf(not bool, e Expr) Expr {
	if not {
		return NewNot(e)
	}
	return e
}

// NewIsNull returns x IS NULL, or with not set x IS NOT NULL.
func NewIsNull(x Expr, not bool) Expr { return fold(&IsNull{Operand: x, Not: not}) }

func isConstant(e Expr) bool {
	_, ok := e.(*Constant)
	return ok
}

func isNullConstant(e Expr) bool {
	c, ok := e.(*Constant)
	return ok && c.Value.Null
}

func isBool(e Expr, v bool) bool {
	c, ok := e.(*Constant)
	return ok && c.Value == types.BoolValue(v)
}

// fold replaces a node whose children are constants by its value. One that fails stays as it is,
// since perhaps no row will reach it.
func fold(e Expr) Expr {
	for _, child := range e.Children() {
		if !isConstant(child) {
			return e
		}
	}
	v, err := Value(e)
	if err != nil {
		return e
	}
	return NewConstant(e.Type(), v)
}
