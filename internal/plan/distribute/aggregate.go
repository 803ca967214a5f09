package distribute

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/plan/optimize"
)

const (
	// fewGroups is the most groups that the front end merges by itself.
	fewGroups = 4096
	// Grouping rows before they move pays if it is expected to leave at most this share of them.
	payingShare = 0.5
)

// aggregate runs whole where each group's rows are on one node, and else in two phases if it can.
func (s *spreader) aggregate(node *plan.Aggregate) placed {
	input := s.place(node.Input)
	if !input.spread || input.among(node.Keys) != nil {
		return grouped(node, input)
	}
	few := s.estimator.Rows(node) <= fewGroups
	distinct, agreed := distinctArgs(node)
	if distinct != nil {
		input = s.withoutRepeats(node, input)
	}
	// DISTINCT can be split where equal arguments are on one node.
	apart := distinct == nil || agreed && repeatable(distinct) && (few || input.among(distinct) != nil)
	if apart && (few || s.shrinks(node) || slices.ContainsFunc(node.Keys, isComputed)) {
		if phases := optimize.InPhases(s.context, node); phases != nil && (!phases.MayOverflow || !s.cluster.WholeSums) {
			if distinct != nil {
				input = s.together(input, distinct)
			}
			return s.inPhases(phases, input, few)
		}
	}
	return grouped(node, s.together(input, node.Keys))
}

// isComputed reports whether the estimate of a key's distinct values is only an upper bound.
func isComputed(key expr.Expr) bool {
	_, bare := key.(*expr.Column)
	return !bare
}

func grouped(node *plan.Aggregate, input placed) placed {
	return placed{withInputs(node, input.node), input.renamed(node.Keys, node.Output)}
}

func (s *spreader) shrinks(node *plan.Aggregate) bool {
	return s.estimator.Rows(node) <= payingShare*s.estimator.Rows(node.Input)
}

func (s *spreader) inPhases(phases *optimize.Phases, input placed, few bool) placed {
	s.MayOverflow = s.MayOverflow || phases.MayOverflow
	partial := grouped(phases.Partial, input)
	if few {
		partial = s.gather(partial)
	}
	result := above(phases.Results, grouped(phases.Final, s.together(partial, phases.Final.Keys)))
	result.placement = result.renamed(phases.Results.Exprs, phases.Results.Output)
	return result
}

// distinctArgs returns the arguments of a call with DISTINCT, and whether all such calls have the same.
func distinctArgs(node *plan.Aggregate) (args []expr.Expr, agreed bool) {
	for _, call := range node.Calls {
		if !call.Function.Distinct {
			continue
		}
		if args != nil && !slices.EqualFunc(args, call.Args, expr.Equal) {
			return args, false
		}
		args = call.Args
	}
	return args, true
}

// withoutRepeats has each node drop its repeated rows, if they are many and make no difference to any call.
func (s *spreader) withoutRepeats(node *plan.Aggregate, input placed) placed {
	used := slices.Clone(node.Keys)
	for _, call := range node.Calls {
		if used = append(used, call.Args...); !call.Function.Distinct {
			return input
		}
	}
	unique := &plan.Aggregate{Input: node.Input, Keys: refsTo(expr.Columns(used...), node.Input)}
	for _, key := range unique.Keys {
		if kind := key.Type().Kind; !kind.IsScalar() || kind.IsFloat() { // grouping takes -0 for 0
			return input
		}
		unique.Output = append(unique.Output, plan.Column{ID: key.(*expr.Column).ID, Type: key.Type()})
	}
	if len(unique.Keys) == 0 || !repeatable(used) || !s.shrinks(unique) {
		return input
	}
	return grouped(unique, input)
}
