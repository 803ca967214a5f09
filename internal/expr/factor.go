package expr

import "slices"

// maxFactors bounds the terms of an OR's first branch that are sought in the others.
const maxFactors = 64

// Factored lifts out what every branch of an OR requires, so that it can prune or be a join key:
// (a AND b) OR (a AND c) becomes a, and b OR c.
func Factored(conditions []Expr) []Expr {
	lifted := make([]Expr, 0, len(conditions))
	for _, condition := range conditions {
		if or, ok := condition.(*Or); ok {
			lifted = append(lifted, factorOr(or)...)
		} else {
			lifted = append(lifted, condition)
		}
	}
	return lifted
}

func factorOr(or *Or) []Expr {
	candidates := Conjuncts(or.Operands[0])
	var common []Expr
	for _, candidate := range candidates[:min(len(candidates), maxFactors)] {
		lacks := func(branch Expr) bool { return IndexOfEqual(Conjuncts(branch), candidate) < 0 }
		if !slices.ContainsFunc(or.Operands[1:], lacks) && Movable(candidate) {
			common = append(common, candidate)
		}
	}
	if len(common) == 0 {
		return []Expr{or}
	}
	rest := make([]Expr, len(or.Operands))
	for i, branch := range or.Operands {
		terms := slices.Clone(Conjuncts(branch))
		rest[i] = NewAnd(slices.DeleteFunc(terms, func(e Expr) bool { return IndexOfEqual(common, e) >= 0 })...)
	}
	return append(common, Conjuncts(NewOr(rest...))...)
}
