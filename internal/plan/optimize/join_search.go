package optimize

import (
	"cmp"
	"slices"
)

const (
	// The exact search may take one step for every rowsPerStep rows of the leaves, within these bounds,
	// so that planning takes much less time than running.
	rowsPerStep        = 200
	minSteps, maxSteps = 2_000, 30_000
	// exactTrees is how many trees the greedy search leaves for a second try of the exact one.
	exactTrees = 8
)

// search returns the cheapest tree without needless cross products, if it can afford to find that.
// Otherwise it makes the first joins greedily.
func (m *joinModel) search() *joinTree {
	trees, rows := make([]*joinTree, len(m.trees)), 0.0
	for i := range trees {
		trees[i] = &m.trees[i]
		rows += trees[i].rows
	}
	steps := int(min(max(rows/rowsPerStep, minSteps), maxSteps))
	parts, ok := m.exact(trees, steps)
	if !ok {
		parts, _ = m.exact(m.greedy(trees, exactTrees), maxSteps)
	}
	return m.greedy(parts, 1)[0]
}

// candidate is a join that the greedy search could make next.
type candidate struct {
	tree     joinTree
	strength int
}

// greedy joins, of the most strongly linked pairs, the one with the fewest rows, until count trees are left.
func (m *joinModel) greedy(trees []*joinTree, count int) []*joinTree {
	var candidates []*candidate
	pairWith := func(others []*joinTree, b *joinTree) {
		for _, a := range others {
			if t, ok := m.combine(a, b); ok {
				candidates = append(candidates, &candidate{t, linkStrength(a, b)})
			}
		}
	}
	for i, tree := range trees {
		pairWith(trees[:i], tree)
	}
	for len(trees) > count {
		best := &slices.MinFunc(candidates, func(a, b *candidate) int {
			return cmp.Or(cmp.Compare(b.strength, a.strength), cmp.Compare(a.tree.rows, b.tree.rows))
		}).tree
		candidates = slices.DeleteFunc(candidates, func(c *candidate) bool { return c.tree.leaves&best.leaves != 0 })
		trees = slices.DeleteFunc(trees, func(t *joinTree) bool { return t.leaves.within(best.leaves) })
		pairWith(trees, best)
		trees = append(trees, best)
	}
	return trees
}

func linkStrength(a, b *joinTree) int {
	switch {
	case a.keyed&b.leaves != 0:
		return 2
	case a.neighbours&b.leaves != 0:
		return 1
	default:
		return 0
	}
}

// exact returns the best tree for each connected group of the given ones, by dynamic programming. If
// that would take more steps than allowed, it returns them as they are.
func (m *joinModel) exact(trees []*joinTree, steps int) ([]*joinTree, bool) {
	s := subgraphs{adjacent: make([]leafSet, len(trees)), steps: steps}
	best := make(map[leafSet]*joinTree, len(trees))
	for i, a := range trees {
		best[1<<i] = a
		for j, b := range trees {
			if a.neighbours&b.leaves != 0 {
				s.adjacent[i] |= 1 << j
			}
		}
	}
	if !s.listPairs() {
		return trees, false
	}
	slices.SortStableFunc(s.pairs, func(a, b [2]leafSet) int { return cmp.Compare((a[0] | a[1]).size(), (b[0] | b[1]).size()) })
	for _, pair := range s.pairs {
		a, b, both := best[pair[0]], best[pair[1]], pair[0]|pair[1]
		if a == nil || b == nil {
			continue
		}
		if t, ok := m.combine(a, b); ok && best[both] == nil {
			best[both] = new(t)
		} else if ok && t.cost < best[both].cost {
			*best[both] = t
		}
	}
	var parts []*joinTree
	for rest := firstLeaves(len(trees)); rest != 0; {
		group := s.component(rest.first())
		if best[group] == nil {
			group = 1 << rest.first()
		}
		parts, rest = append(parts, best[group]), rest&^group
	}
	return parts, true
}

// subgraphs lists the pairs of connected sets of vertices that are disjoint and adjacent, each pair
// once, by the method of Moerkotte and Neumann.
type subgraphs struct {
	adjacent []leafSet
	// steps is how many more sets may be visited.
	steps int
	pairs [][2]leafSet
}

// listPairs reports whether the steps sufficed.
func (s *subgraphs) listPairs() bool {
	for v := range s.adjacent {
		s.grow(1<<v, firstLeaves(v+1), func(set leafSet) {
			excluded := set | firstLeaves(set.first())
			border := s.around(set) &^ excluded
			for w := range border.all() {
				s.grow(1<<w, excluded|border&firstLeaves(w+1), func(other leafSet) { s.pairs = append(s.pairs, [2]leafSet{set, other}) })
			}
		})
	}
	return s.steps > 0
}

// grow visits set, and every connected superset that adds none of the excluded vertices.
func (s *subgraphs) grow(set, excluded leafSet, visit func(leafSet)) {
	if s.steps--; s.steps <= 0 {
		return
	}
	visit(set)
	border := s.around(set) &^ (excluded | set)
	for added := border; added != 0 && s.steps > 0; added = (added - 1) & border {
		s.grow(set|added, excluded|border, visit)
	}
}

func (s *subgraphs) around(set leafSet) (adjacent leafSet) {
	for v := range set.all() {
		adjacent |= s.adjacent[v]
	}
	return adjacent
}

// component returns all the vertices that v is connected to.
func (s *subgraphs) component(v int) leafSet {
	set := leafSet(1) << v
	for !s.around(set).within(set) {
		set |= s.around(set)
	}
	return set
}
