package optimize

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// Costs are in units of one probe of a table that fits in the processor's cache.
const (
	buildCost  = 2   // beside the probe that finds a row its place
	filterCost = 0.3 // of a row that a runtime filter drops
	wordCost   = 0.5 // for each word of a row that a table keeps
	outputCost = 1
	// A probe of a table costs up to 1+missCost, and half of the extra at cachedRows.
	missCost   = 3
	cachedRows = 200_000
	// stringWords is the assumed size of a string.
	stringWords = 4
	// leastShare keeps a division by a condition's share of the rows finite.
	leastShare = 1e-9
)

// joinModel estimates the rows and the cost of the ways to join the leaves of a graph.
type joinModel struct {
	*joinGraph
	// classes holds the sets of columns that inner joins make equal, and edges all other conditions.
	classes []class
	edges   []edge
	// trees holds each leaf by itself, and factor how many times joining it multiplies the rows.
	trees  []joinTree
	factor []float64
	// sharedClasses counts the classes that two leaves both have a member of.
	sharedClasses [][maxLeaves]uint8
	rowsOf        map[leafSet]float64
}

// class has at most one member in a leaf.
type class struct {
	leaves  leafSet
	members []*member
}

type member struct {
	column   *expr.Column
	leaf     int
	estimate columnEstimate
}

// edge is a condition that is tested once the leaves of waitsFor are joined.
type edge struct {
	condition expr.Expr
	waitsFor  leafSet
	// sides holds the estimates of an equality's operands if each is of one leaf, the later leaf's
	// first. Otherwise the edge keeps the given share of the rows.
	sides *[2]columnEstimate
	share float64
}

// belongsTo reports whether t is the lowest join that can test the edge.
func (e *edge) belongsTo(t *joinTree) bool {
	below := func(input *joinTree) bool { return input.left != nil && e.waitsFor.within(input.leaves) }
	return e.waitsFor.within(t.leaves) && !below(t.left) && !below(t.right)
}

func newJoinModel(estimator *Estimator, graph *joinGraph) *joinModel {
	count := len(graph.leaves)
	m := &joinModel{
		joinGraph: graph, trees: make([]joinTree, count), factor: make([]float64, count),
		sharedClasses: make([][maxLeaves]uint8, count), rowsOf: map[leafSet]float64{},
	}
	columns := func(id expr.ColumnID) columnEstimate { return estimator.column(*m.leaves[m.leafOf[id]], id) }
	for _, condition := range m.conditions {
		if !m.addToClass(condition, columns) {
			m.addEdge(condition, columns)
		}
	}
	for _, c := range m.classes {
		m.link(c.leaves, true)
		for a := range c.leaves.all() {
			for b := range c.leaves.all() {
				m.sharedClasses[a][b] = min(m.sharedClasses[a][b]+1, maxLeaves)
			}
		}
	}
	for i, leaf := range m.leaves {
		tree := &m.trees[i]
		tree.leaves, tree.rows, tree.words = 1<<i, estimator.Rows(*leaf), wordsOf((*leaf).Columns())
		tree.surplus, m.factor[i] = 1, tree.rows
		if attached := m.attachments[i]; attached != nil {
			keys, residual := splitKeys(attached.join)
			m.link(attached.requires|1<<i, len(keys) > 0)
			rows := [2]float64{m.rows(attached.requires), tree.rows}
			m.factor[i] = estimateJoin(attached.join.Kind, keys, residual, rows, columns).rows / rows[plan.Left]
		}
	}
	return m
}

func wordsOf(columns []plan.Column) (words float64) {
	for _, column := range columns {
		if column.Type.Class() == types.Bytes {
			words += stringWords
		} else {
			words++
		}
	}
	return words
}

func (m *joinModel) link(leaves leafSet, byKey bool) {
	for leaf := range leaves.all() {
		m.trees[leaf].neighbours |= leaves
		if byKey {
			m.trees[leaf].keyed |= leaves
		}
	}
}

// addToClass reports whether the condition is an equality of two columns that the classes now imply.
func (m *joinModel) addToClass(condition expr.Expr, columns columnLookup) bool {
	equality := asEquality(condition)
	if equality == nil || equality.Op != sql.OpEqual {
		return false
	}
	var parts [2]class
	found := [2]int{-1, -1}
	for s, operand := range equality.Children() {
		column, bare := operand.(*expr.Column)
		if !bare || m.attachments[m.leafOf[column.ID]] != nil {
			return false
		}
		leaf := m.leafOf[column.ID]
		found[s] = slices.IndexFunc(m.classes, func(c class) bool {
			return c.leaves.has(leaf) && c.memberIn(leaf).column.ID == column.ID
		})
		if found[s] >= 0 {
			parts[s] = m.classes[found[s]]
		} else {
			parts[s] = class{1 << leaf, []*member{{column, leaf, columns(column.ID)}}}
		}
	}
	if parts[0].leaves&parts[1].leaves != 0 {
		return found[0] >= 0 && found[0] == found[1]
	}
	m.classes = slices.DeleteFunc(m.classes, func(c class) bool {
		return c.members[0] == parts[0].members[0] || c.members[0] == parts[1].members[0]
	})
	members := slices.Concat(parts[0].members, parts[1].members)
	slices.SortFunc(members, func(a, b *member) int { return a.leaf - b.leaf })
	m.classes = append(m.classes, class{parts[0].leaves | parts[1].leaves, members})
	return true
}

// memberIn relies on the members being in the order of their leaves.
func (c *class) memberIn(leaf int) *member { return c.members[(c.leaves & firstLeaves(leaf)).size()] }

func (m *joinModel) addEdge(condition expr.Expr, columns columnLookup) {
	leaves, isKey := m.leavesOf(condition), m.isKey(condition)
	e := edge{condition: condition, waitsFor: m.waitsFor(condition), share: selectivity([]expr.Expr{condition}, columns)}
	if isKey && leaves.size() == 2 {
		equality := asEquality(condition)
		e.sides = &[2]columnEstimate{estimateExpr(equality.Left, columns), estimateExpr(equality.Right, columns)}
		if m.leavesOf(equality.Left) < m.leavesOf(equality.Right) {
			e.sides[0], e.sides[1] = e.sides[1], e.sides[0]
		}
	}
	if isKey || expr.Movable(condition) {
		m.link(leaves, isKey)
	}
	m.edges = append(m.edges, e)
}

// equalPairs appends, for each class that spans a and b, a member in each. It prefers leaves that
// share several classes, as those are one composite key, and then the members with the fewest values.
func (m *joinModel) equalPairs(pairs [][2]*member, a, b leafSet) [][2]*member {
	for i := range m.classes {
		c := &m.classes[i]
		var best [2]*member
		var mostShared uint8
		var fewest float64
		for x := range (c.leaves & a).all() {
			for y := range (c.leaves & b).all() {
				pair := [2]*member{c.memberIn(x), c.memberIn(y)}
				shared, values := m.sharedClasses[x][y], pair[0].estimate.distinct+pair[1].estimate.distinct
				if shared > mostShared || shared == mostShared && values < fewest {
					best, mostShared, fewest = pair, shared, values
				}
			}
		}
		if mostShared > 0 {
			pairs = append(pairs, best)
		}
	}
	return pairs
}

// rows estimates the join of a set of leaves.
func (m *joinModel) rows(leaves leafSet) float64 { return clampRows(m.product(leaves)) }

// product adds the leaves in one fixed order, so that all the ways to join a set agree on its size.
func (m *joinModel) product(leaves leafSet) float64 {
	if leaves == 0 {
		return 1
	}
	if rows, known := m.rowsOf[leaves]; known {
		return rows
	}
	last := leaves.last()
	rest := leaves &^ (1 << last)
	rows := m.product(rest) * m.factor[last]
	var pairs [4][2]*member
	keys := make([][2]columnEstimate, 0, len(pairs))
	for _, pair := range m.equalPairs(pairs[:0], 1<<last, rest) {
		keys = append(keys, [2]columnEstimate{pair[0].estimate, pair[1].estimate})
	}
	for i := range m.edges {
		switch e := &m.edges[i]; {
		case !e.waitsFor.has(last) || !e.waitsFor.within(leaves):
		case e.sides != nil:
			keys = append(keys, *e.sides)
		default:
			rows *= e.share
		}
	}
	m.rowsOf[leaves] = min(rows*keyShare(keys), maxRows)
	return m.rowsOf[leaves]
}

// joinTree is one way to join some leaves.
type joinTree struct {
	leaves leafSet
	// left and right are nil for a leaf. An attachment is always on the right.
	left, right *joinTree
	// mirrored is set if left is the side to build a table from.
	mirrored          bool
	rows, words, cost float64
	// surplus is how many times more rows the tree has than the estimate for its set of leaves.
	surplus float64
	// neighbours holds the leaves that a condition ties these to, and keyed those that an equality does.
	neighbours, keyed leafSet
}

func (m *joinModel) attachmentOf(leaves leafSet) *attachment {
	if leaf, alone := leaves.only(); alone {
		return m.attachments[leaf]
	}
	return nil
}

// combine returns the cheaper way to join two trees, unless they cannot be joined yet.
func (m *joinModel) combine(a, b *joinTree) (joinTree, bool) {
	if m.attachmentOf(a.leaves) != nil {
		a, b = b, a
	}
	attached := m.attachmentOf(b.leaves)
	if attached != nil && (m.attachmentOf(a.leaves) != nil || !attached.requires.within(a.leaves)) {
		return joinTree{}, false
	}
	t := joinTree{
		leaves: a.leaves | b.leaves, left: a, right: b, words: a.words + b.words, surplus: m.surplus(a, b),
		neighbours: a.neighbours | b.neighbours, keyed: a.keyed | b.keyed,
	}
	t.rows = clampRows(m.product(t.leaves) * t.surplus)
	if attached != nil && !attached.join.Kind.Shows(plan.Right) {
		t.words = a.words
	}
	matches := t.rows // by the keys alone
	for i := range m.edges {
		if e := &m.edges[i]; e.sides == nil && e.belongsTo(&t) {
			matches /= max(e.share, leastShare)
		}
	}
	matches = min(matches, max(a.rows*b.rows, t.rows))
	kind := plan.InnerJoin
	if attached != nil {
		kind = attached.join.Kind
	}
	cost := joinCost(a, b, matches, kind.KeepsUnmatched(plan.Left))
	if other := joinCost(b, a, matches, !kind.Shows(plan.Right)); other < cost && kind.CanMirror() {
		t.mirrored, cost = true, other
	}
	t.cost = a.cost + b.cost + cost + matches*outputCost
	return t, true
}

// surplus allows for keys of which earlier joins have left fewer values. Like those that a filter
// leaves, they are taken to be the ones that the other side has, as when days are chosen from a
// calendar that is much longer than the data.
func (m *joinModel) surplus(a, b *joinTree) float64 {
	surplus := a.surplus * b.surplus
	var pairs [4][2]*member
	for _, pair := range m.equalPairs(pairs[:0], a.leaves, b.leaves) {
		x, y := pair[0].estimate, pair[1].estimate
		surplus = min(surplus*commonValues(x, y)/commonValues(x.among(a.rows), y.among(b.rows)), maxRows)
	}
	return surplus
}

func probeCost(tableRows float64) float64 { return 1 + missCost*tableRows/(tableRows+cachedRows) }

// joinCost takes the probe rows beyond the given pairs to be filtered out cheaply, unless probesAll is set.
func joinCost(probe, build *joinTree, pairs float64, probesAll bool) float64 {
	building := build.rows * (buildCost + probeCost(build.rows) + wordCost*build.words)
	if probe.keyed&build.leaves == 0 {
		return building + probe.rows*build.rows
	}
	probed := probe.rows
	if !probesAll {
		probed = min(probed, pairs)
	}
	return building + probed*probeCost(build.rows) + (probe.rows-probed)*filterCost*probeCost(build.rows)
}
