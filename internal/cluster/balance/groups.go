package balance

import (
	"maps"
	"slices"

	"tidemark/internal/catalog"
)

// bucket is the tablets of one bucket in all partitions of a group. It moves when its layout is changed, after
// which each of them is repaired toward that.
type bucket struct {
	weight float64
	// wanting says that some tablet does not yet serve on all nodes of the layout.
	wanting bool
	// pressing and fixed say that some tablet is so, or cannot be moved now.
	pressing, fixed bool
}

func (p *planner) noteInGroup(id catalog.ID, placed catalog.Placed, rule *catalog.Rule, settled bool) {
	b, weight := &p.groups[placed.Rule][placed.Bucket], p.weight(id)
	b.weight, b.fixed = b.weight+weight, b.fixed || !settled || p.Held[id]
	b.pressing = b.pressing || !settled && p.pressing(id, placed)
	for _, node := range rule.Buckets[placed.Bucket] {
		p.hosts[node].load += weight
		b.wanting = b.wanting || !placed.CompleteOn(node) || p.hosts[node].Down
	}
}

func (p *planner) groupIDs() []catalog.RuleID { return slices.Sorted(maps.Keys(p.groups)) }

// mendLayouts gives each bucket the nodes that its rule asks for, as far as there are any, and reports
// whether that changed one.
func (p *planner) mendLayouts() bool {
	for _, id := range p.groupIDs() {
		rule := p.placement.Rules[id]
		for number, b := range p.groups[id] {
			if nodes := p.mendLayout(rule.Buckets[number], rule.Allocation, b); nodes != nil {
				p.relayout(id, number, nodes)
			}
		}
	}
	return len(p.change.Layouts) > 0
}

// mendLayout returns nil if it cannot improve on the layout.
func (p *planner) mendLayout(layout []catalog.NodeID, allocation catalog.Allocation, b bucket) []catalog.NodeID {
	var nodes []catalog.NodeID
	added := false
	for _, share := range allocation {
		count := 0
		for _, node := range layout {
			if h := p.hosts[node]; h.Tag == share.Tag && !h.Leaving && !h.lost && (!h.Down || !b.pressing) && count < share.Count {
				nodes, count = append(nodes, node), count+1
			}
		}
		for ; count < share.Count; count++ {
			to := p.lightest(share.Tag, func(h *host) bool { return !slices.Contains(nodes, h.ID) })
			if to == nil {
				break
			}
			nodes, added = append(nodes, to.ID), true
		}
	}
	// A node that is unfit keeps its place until there is another for it.
	for _, node := range layout {
		if len(nodes) < allocation.Total() && !slices.Contains(nodes, node) {
			nodes = append(nodes, node)
		}
	}
	if !added && len(nodes) == len(layout) {
		return nil
	}
	return nodes
}

func (p *planner) relayout(id catalog.RuleID, number int, nodes []catalog.NodeID) {
	weight := p.groups[id][number].weight
	for _, node := range p.placement.Rules[id].Buckets[number] {
		p.hosts[node].load -= weight
	}
	for _, node := range nodes {
		p.hosts[node].load += weight
	}
	p.change.Layouts = append(p.change.Layouts, catalog.BucketLayout{Rule: id, Bucket: number, Nodes: nodes})
}
