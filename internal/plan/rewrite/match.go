package rewrite

import (
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/plan/optimize"
)

// maxPairings bounds the ways that are tried to pair the scans of a table which is joined with itself.
const maxPairings = 720

// match is a view's block laid over a query's, which has the same parts and no row that the view lacks.
type match struct {
	view *candidate
	// renamed has the query's source column for each of the view's that has one.
	renamed map[expr.ColumnID]expr.Expr
	// paired has the query's scan for each of the view's.
	paired map[*plan.Scan]*plan.Scan
	// held is what is true of all the view's rows, and left what of the query's filter is not.
	held *facts
	left []expr.Expr
	// known is what is true of the rows that the query wants.
	known []expr.Expr
}

// matches offers use each way in which a block of the view fits one of the query, until that gives a plan.
// Only the rows of the query that meet above matter.
func (c *candidate) matches(own, query *block, above []expr.Expr, use func(*match) plan.Node) (result plan.Node) {
	if query == nil || len(own.scans) != len(query.scans) || len(own.parts) != len(query.parts) {
		return nil
	}
	paired, taken, tried := map[*plan.Scan]*plan.Scan{}, make([]bool, len(query.scans)), 0
	var pair func(rest []*plan.Scan)
	pair = func(rest []*plan.Scan) {
		if len(rest) == 0 {
			if m := (&match{view: c, paired: paired}); m.fit(own, query, above) {
				result = use(m)
			}
			return
		}
		for i, scan := range query.scans {
			if !taken[i] && result == nil && tried < maxPairings*len(taken) && c.standsFor(rest[0], scan) {
				taken[i], paired[rest[0]], tried = true, scan, tried+1
				pair(rest[1:])
				taken[i] = false
			}
		}
	}
	pair(own.scans)
	return result
}

func (c *candidate) standsFor(own, scan *plan.Scan) bool {
	samePartitions := (own.Partitions == nil) == (scan.Partitions == nil) && slices.Equal(own.Partitions, scan.Partitions)
	return own.Table.ID == scan.Table.ID && own.Tombstones == scan.Tombstones && own.AcrossPartitions == scan.AcrossPartitions &&
		(samePartitions || own == c.Followed)
}

func (m *match) fit(own, query *block, above []expr.Expr) bool {
	m.renamed = map[expr.ColumnID]expr.Expr{}
	for own, scan := range m.paired {
		for i, position := range scan.Positions {
			if at := slices.Index(own.Positions, position); at >= 0 {
				m.renamed[own.Read[at].ID] = scan.Read[i].Ref()
			}
		}
	}
	if !m.sameParts(own, query) {
		return false
	}
	m.known = slices.Clone(query.conditions)
	for _, condition := range above {
		if resolved := query.resolve(condition); resolved != nil {
			m.known = append(m.known, expr.Conjuncts(resolved)...)
		}
	}
	conditions := m.renameAll(own.conditions)
	if !newFacts(m.known).implyAll(conditions) {
		return false
	}
	m.held = newFacts(conditions)
	m.left = slices.DeleteFunc(slices.Clone(query.conditions), m.held.imply)
	return true
}

func (m *match) renameAll(exprs []expr.Expr) []expr.Expr { return plan.SubstituteAll(exprs, m.renamed) }

// sameParts takes the view's parts in order, since each may use the results of those before it.
func (m *match) sameParts(own, query *block) bool {
	unpaired, equalities := slices.Clone(query.parts), query.tableEqualities()
	for _, p := range own.parts {
		at := slices.IndexFunc(unpaired, func(other *part) bool { return m.samePart(p, other, equalities) })
		if at < 0 {
			return false
		}
		unpaired = slices.Delete(unpaired, at, at+1)
	}
	return len(unpaired) == 0
}

// tableEqualities returns the conditions that equate columns of the block's own tables. A join that is
// attached to those may be spelled with either column.
func (b *block) tableEqualities() []expr.Expr {
	var columns plan.ColumnSet
	for _, p := range b.parts {
		if p.kind == table {
			columns.AddUsedBy(plan.Refs(p.scan.Read)...)
		}
	}
	return slices.DeleteFunc(slices.Clone(b.conditions), func(e expr.Expr) bool {
		left, _ := equated(e)
		return left == nil || !columns.Covers(e)
	})
}

func (m *match) samePart(own, other *part, equalities []expr.Expr) bool {
	if own.kind != other.kind || own.join != other.join {
		return false
	}
	switch own.kind {
	case table:
		return m.paired[own.scan] == other.scan
	case groups:
		return m.sameBlock(own.inner[0], other.inner[0]) && m.sameGroups(own, other)
	case fullJoin:
		sides := func(first, second int) bool {
			return m.sameBlock(own.inner[0], other.inner[first]) && m.sameBlock(own.inner[1], other.inner[second])
		}
		return (sides(0, 1) || sides(1, 0)) && equivalent(m.renameAll(own.on), other.on, nil)
	}
	if !m.sameParts(own.inner[0], other.inner[0]) || !equivalent(m.renameAll(own.on), other.on, equalities) ||
		!slices.EqualFunc(m.renameAll(own.compared), other.compared, expr.Equal) {
		return false
	}
	for i, mark := range own.results {
		m.renamed[mark.ID] = other.results[i].Ref()
	}
	return true
}

func (m *match) sameBlock(own, query *block) bool {
	return m.sameParts(own, query) && equivalent(m.renameAll(own.conditions), query.conditions, nil)
}

func equivalent(a, b, given []expr.Expr) bool {
	return newFacts(slices.Concat(given, a)).implyAll(b) && newFacts(slices.Concat(given, b)).implyAll(a)
}

// sameGroups also pairs the results of equal calls.
func (m *match) sameGroups(own, other *part) bool {
	inside, keys := newFacts(other.inner[0].conditions), m.renameAll(own.keys)
	within := func(some, all []expr.Expr) bool {
		return !slices.ContainsFunc(some, func(e expr.Expr) bool { return inside.indexOf(all, e) < 0 })
	}
	if !within(keys, other.keys) || !within(other.keys, keys) {
		return false
	}
	for i, call := range own.calls {
		call.Args = m.renameAll(call.Args)
		if at := slices.IndexFunc(other.calls, func(c plan.AggregateCall) bool { return inside.sameCall(c, call) }); at >= 0 {
			m.renamed[own.results[i].ID] = other.results[at].Ref()
		}
	}
	// A key may be named by any column that equals it.
	for i, key := range own.keys {
		theirs := other.keys[inside.indexOf(other.keys, keys[i])]
		if column, bare := key.(*expr.Column); bare && expr.IndexOfEqual(other.keys, keys[i]) < 0 && theirs.Type() == key.Type() {
			m.renamed[column.ID] = theirs
		}
	}
	return true
}

// division says who answers for each partition that the query reads. It is empty if the view follows none.
type division struct {
	// scan is the query's.
	scan          *plan.Scan
	served, stale []*catalog.Partition
}

// divide is not ok if the view serves nothing that the query wants.
func (m *match) divide(query *block) (d division, ok bool) {
	if m.view.Followed == nil {
		return d, true
	}
	d.scan = m.paired[m.view.Followed]
	allowed := d.scan.Table.Among(d.scan.Partitions)
	conditions, found := query.conditionsOn(d.scan)
	if !found {
		return d, false
	}
	d.served = append([]*catalog.Partition{}, optimize.PartitionsFor(d.scan, slices.Concat(m.known, conditions))...)
	if m.view.Serves == nil {
		return d, true
	}
	serves, wanted := map[*catalog.Partition]bool{}, d.served
	for _, partition := range m.view.Serves(allowed) {
		serves[partition] = true
	}
	d.served = wanted[:0]
	for _, partition := range wanted {
		if serves[partition] {
			d.served = append(d.served, partition)
		} else {
			d.stale = append(d.stale, partition)
		}
	}
	return d, len(d.served) > 0 || len(d.stale) == 0
}
