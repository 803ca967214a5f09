package optimize

import (
	"math"
	"slices"

	"tidemark/internal/plan"
)

// pushLimits tells a sort under a limit how many rows are wanted of it, and cuts the rows short
// already in the branches of unions and on the preserved side of joins.
func (*planner) pushLimits(root plan.Node) plan.Node {
	pushLimitsUnder(root)
	return root
}

// pushLimitsUnder starts from the leaves, so that it does not meet the limits that it adds.
func pushLimitsUnder(node plan.Node) {
	for _, input := range node.Children() {
		pushLimitsUnder(*input)
	}
	if limit, ok := node.(*plan.Limit); ok && limit.Count <= math.MaxInt64-limit.Offset {
		cut(&limit.Input, nil, limit.Offset+limit.Count, false)
	}
}

// cut uses that only the first count rows of the node at place are wanted, in the order of keys if
// there are any. A node above enforces that. With wrap set, one is added here too, unless one can be lower.
func cut(place *plan.Node, keys []plan.SortKey, count int64, wrap bool) {
	switch node := (*place).(type) {
	case *plan.Sort:
		if keys == nil {
			if node.Limit == plan.NoLimit || count < node.Limit {
				node.Limit = count
			}
			cut(&node.Input, node.Keys, count, false)
			return
		}
	case *plan.With:
		cut(&node.Body, keys, count, wrap)
		return
	case *plan.Project, *plan.Barrier, *plan.UnionAll:
		definitions := definitionsOf(node)
		if _, ok := definitions[0].sortKeys(keys); ok {
			for _, defined := range definitions {
				below, _ := defined.sortKeys(keys)
				cut(defined.input, below, count, wrap || len(definitions) > 1)
			}
			return
		}
	case *plan.Join:
		if preserved := preservedInput(node); preserved != nil && holdsKeys((*preserved).Columns(), keys) {
			cut(preserved, keys, count, true)
			return
		}
	case *plan.Values:
		return
	}
	switch {
	case wrap && keys == nil:
		*place = &plan.Limit{Input: *place, Count: count}
	case wrap:
		*place = &plan.Sort{Input: *place, Keys: keys, Limit: count}
	}
}

// sortKeys restates keys over the input, if each of them is a copy of one of its columns.
func (d *definition) sortKeys(keys []plan.SortKey) ([]plan.SortKey, bool) {
	below := slices.Clone(keys)
	for i, key := range keys {
		column := d.source(key.Column)
		if column == nil {
			return nil, false
		}
		below[i].Column = column.ID
	}
	return below, true
}

// preservedInput returns the input of which every row is in some row of the join and every row of
// the join holds one, or nil.
func preservedInput(join *plan.Join) *plan.Node {
	switch join.Kind {
	case plan.LeftJoin, plan.MarkJoin:
		return &join.Left
	case plan.RightJoin:
		return &join.Right
	default:
		return nil
	}
}

func holdsKeys(columns []plan.Column, keys []plan.SortKey) bool {
	return !slices.ContainsFunc(keys, func(key plan.SortKey) bool { return plan.IndexOf(columns, key.Column) < 0 })
}
