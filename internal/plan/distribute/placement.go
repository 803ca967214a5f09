package distribute

import (
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/plan"
)

// Layout has the node of each bucket. Scans that share one are colocated.
type Layout struct{ Homes []int }

func inTurn(buckets, nodes int) *Layout {
	layout := &Layout{Homes: make([]int, buckets)}
	for bucket := range layout.Homes {
		layout.Homes[bucket] = bucket % nodes
	}
	return layout
}

// Family is what scans have in common that may share a Layout: a colocation group, or else their one partition.
type Family struct {
	Group     catalog.GroupName
	Partition catalog.ID
	Buckets   int
}

// FamiliesOf returns those that a scan belongs to, the widest first.
func FamiliesOf(c *catalog.Catalog, scan *plan.Scan) (families []Family) {
	if len(scan.Table.HashBy) == 0 {
		return nil
	}
	if group := c.GroupOf(scan.Stored()); group.Name != "" {
		families = append(families, Family{Group: group, Buckets: scan.Stored().Buckets})
	}
	if partitions := scan.PartitionsRead(); len(partitions) == 1 {
		families = append(families, Family{Partition: partitions[0].ID, Buckets: len(partitions[0].Tablets)})
	}
	return families
}

// Imagined returns the cluster for which a lone node explains its plans: three nodes, and every group stable.
func Imagined(c *catalog.Catalog, root plan.Node) Cluster {
	cluster, layouts := Cluster{Nodes: 3, Layouts: map[*plan.Scan]*Layout{}}, map[Family]*Layout{}
	plan.Walk(root, func(node plan.Node) {
		scan, ok := node.(*plan.Scan)
		if !ok {
			return
		}
		if families := FamiliesOf(c, scan); families != nil {
			if layouts[families[0]] == nil {
				layouts[families[0]] = inTurn(families[0].Buckets, cluster.Nodes)
			}
			cluster.Layouts[scan] = layouts[families[0]]
		}
	})
	return cluster
}

// placement says where the rows of an operator are: on the front end, or spread over the nodes.
type placement struct {
	spread bool
	// layout, unless nil, has each row in the bucket that keys choose. Any of keys[i] holds the i-th value.
	layout *Layout
	keys   [][]expr.ColumnID
}

// placed is a part of the new plan.
type placed struct {
	node plan.Node
	placement
}

func (s *spreader) scanned(scan *plan.Scan) placement {
	p := placement{spread: true, layout: s.cluster.Layouts[scan], keys: make([][]expr.ColumnID, len(scan.Table.HashBy))}
	for i, position := range scan.Table.HashBy {
		if at := slices.Index(scan.Positions, position); at >= 0 {
			p.keys[i] = []expr.ColumnID{scan.Read[at].ID}
		}
	}
	return p
}

// holds reports whether e is the i-th value by which rows are placed.
func (p placement) holds(i int, e expr.Expr) bool {
	column, bare := e.(*expr.Column)
	return bare && slices.Contains(p.keys[i], column.ID)
}

// among returns where in exprs each value is by which rows are placed, or nil if one is missing.
func (p placement) among(exprs []expr.Expr) (positions []int) {
	if p.layout == nil {
		return nil
	}
	for i := range p.keys {
		at := slices.IndexFunc(exprs, func(e expr.Expr) bool { return p.holds(i, e) })
		if at < 0 {
			return nil
		}
		positions = append(positions, at)
	}
	return positions
}

// renamed returns the placement of rows whose columns are computed as exprs.
func (p placement) renamed(exprs []expr.Expr, columns []plan.Column) placement {
	keys := make([][]expr.ColumnID, len(p.keys))
	for i := range keys {
		for at, e := range exprs {
			if p.holds(i, e) {
				keys[i] = append(keys[i], columns[at].ID)
			}
		}
	}
	p.keys = keys
	return p
}

func refsTo(ids []expr.ColumnID, node plan.Node) []expr.Expr {
	refs, columns := make([]expr.Expr, len(ids)), node.Columns()
	for i, id := range ids {
		refs[i] = columns[plan.IndexOf(columns, id)].Ref()
	}
	return refs
}

func (s *spreader) exchange(input placed, route plan.Route) *plan.Exchange {
	exchange := &plan.Exchange{ID: len(s.Exchanges), Input: input.node, Output: input.node.Columns(), Route: route, FromFront: !input.spread}
	s.Exchanges = append(s.Exchanges, exchange)
	return exchange
}

func (s *spreader) gather(input placed) placed {
	if !input.spread {
		return input
	}
	return placed{node: s.exchange(input, plan.Gather)}
}

// shuffle moves rows to the buckets of a layout. With no keys they all go to the first.
func (s *spreader) shuffle(input placed, layout *Layout, keys []expr.Expr) placed {
	exchange := s.exchange(input, plan.Shuffle)
	exchange.Keys, exchange.Homes = keys, layout.Homes
	result := placed{exchange, placement{spread: true, layout: layout, keys: make([][]expr.ColumnID, len(keys))}}
	for i, key := range keys {
		if column, bare := key.(*expr.Column); bare {
			result.keys[i] = []expr.ColumnID{column.ID}
		}
	}
	return result
}

// together brings the rows that agree in keys to one node.
func (s *spreader) together(input placed, keys []expr.Expr) placed {
	switch {
	case !input.spread || input.among(keys) != nil:
		return input
	case len(keys) == 0 || !repeatable(keys):
		return s.gather(input)
	default:
		return s.shuffle(input, s.hashed, keys)
	}
}

// repeatable reports whether an exchange and the operator above it would compute the same values.
func repeatable(keys []expr.Expr) bool { return !slices.ContainsFunc(keys, expr.Volatile) }
