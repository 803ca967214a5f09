package bind

import (
	"fmt"
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// groupingSets is the sets of one GROUP BY. Each is a mask of the keys that it leaves out, with bit i
// for key i.
type groupingSets struct {
	masks []int64
	// mask holds the set of each group.
	mask plan.Column
}

func (s *groupingSets) columns() []plan.Column {
	if s == nil {
		return nil
	}
	return []plan.Column{s.mask}
}

func bigint(n int64) expr.Expr { return expr.NewConstant(types.Of(types.BigInt), types.IntValue(n)) }

// newGroupingSets takes sets of keys as written, and the position of each among the different keys.
func (p *planner) newGroupingSets(written [][]int, positions []int, keys int) (*groupingSets, error) {
	if err := checkLimit(keys, sql.MaxGroupingSetKeys, "different keys in grouping sets"); err != nil {
		return nil, err
	}
	sets := &groupingSets{mask: p.NewColumn(types.Of(types.BigInt), false)}
	for _, set := range written {
		mask := int64(uint64(1)<<keys - 1)
		for _, key := range set {
			mask &^= 1 << positions[key]
		}
		sets.masks = append(sets.masks, mask)
	}
	return sets, nil
}

// bindGrouping binds grouping(key) and grouping_id(key, ..), in which the first key has the highest bit.
func (b *binder) bindGrouping(call *sql.Call) (expr.Expr, error) {
	g := b.grouping
	switch {
	case g == nil:
		return nil, misplacedAggregate(call, b.clause)
	case len(call.Args) == 0 || len(call.Args) > sql.MaxGroupingSetKeys:
		return nil, fmt.Errorf("function %s takes 1 to %d arguments", call.Name, sql.MaxGroupingSetKeys)
	}
	ungrouped := *b
	ungrouped.grouping, ungrouped.windows = nil, nil
	keys, err := ungrouped.bindAll(call.Args)
	if err != nil {
		return nil, err
	}
	result := bigint(0)
	for i, key := range keys {
		position := g.keys.find(key)
		if position < 0 {
			return nil, fmt.Errorf("argument %d of %s, %s, is not in GROUP BY", i+1, call.Name, expr.String(key))
		}
		if g.sets == nil {
			continue
		}
		bit, err := b.movedBit(named(g.sets.mask, call.Name), position, len(keys)-1-i)
		if err != nil {
			return nil, err
		}
		if i == 0 {
			result = bit
		} else if result, err = b.Build.Binary(sql.OpBitOr, result, bit); err != nil {
			return nil, err
		}
	}
	return result, nil
}

// movedBit returns one bit of a mask, at another position.
func (p *planner) movedBit(mask expr.Expr, from, to int) (expr.Expr, error) {
	bit, err := p.Build.Binary(sql.OpBitAnd, mask, bigint(1<<from))
	if err != nil {
		return nil, err
	}
	return p.Build.Case(nil, []expr.When{{Condition: bit, Result: bigint(1 << to)}}, bigint(0))
}

// expand makes an aggregation compute all the sets at once. Each input row is repeated for each set,
// with NULL for the keys that the set leaves out, and the set's mask as a further key.
func (p *planner) expand(node *plan.Aggregate, sets *groupingSets) {
	var computed, arguments exprList
	for _, key := range node.Keys {
		computed.position(key)
	}
	for _, call := range node.Calls {
		for _, arg := range call.Args {
			if !isConstant(arg) {
				computed.position(arg)
				arguments.position(arg)
			}
		}
	}
	project := p.Project(node.Input, computed.exprs)
	inputs := plan.Refs(project.Output)
	expand := &plan.Expand{Input: project}
	nulls := make([]expr.Expr, len(node.Keys))
	for i, key := range node.Keys {
		nulls[i], expand.Output = expr.NewNull(key.Type()), append(expand.Output, p.SplitLike(p.NewColumn(key.Type(), true), key))
	}

	// A set that is listed twice gives its groups twice, so a count of its repeats is a key too.
	added := sets.columns()
	if len(slices.Compact(slices.Sorted(slices.Values(sets.masks)))) < len(sets.masks) {
		added = append(added, p.NewColumn(sets.mask.Type, false))
	}
	for _, column := range added {
		expand.Output = append(expand.Output, p.NewColumn(column.Type, false))
	}
	node.Output = slices.Insert(node.Output, len(node.Keys), added...)
	node.Input, node.Keys = expand, plan.Refs(expand.Output)

	passed := make([]expr.Expr, len(arguments.exprs))
	for i, arg := range arguments.exprs {
		passed[i], expand.Output = inputs[computed.find(arg)], append(expand.Output, p.ColumnFor(arg))
	}
	for _, call := range node.Calls {
		for i, arg := range call.Args {
			if position := arguments.find(arg); position >= 0 {
				call.Args[i] = expand.Output[len(node.Keys)+position].Ref()
			}
		}
	}

	repeats := map[int64]int64{}
	for _, mask := range sets.masks {
		keys := slices.Clone(nulls)
		for i := range keys {
			if mask&(1<<i) == 0 {
				keys[i] = inputs[i]
			}
		}
		labels := []expr.Expr{bigint(mask), bigint(repeats[mask])}
		repeats[mask]++
		expand.Sets = append(expand.Sets, slices.Concat(keys, labels[:len(added)], passed))
	}
}
