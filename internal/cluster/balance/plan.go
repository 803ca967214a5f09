// Package balance decides which replicas to add and to remove. Its one function is pure: it looks at a placement
// and a few facts, and keeps nothing from call to call, so a new master goes on where the last stopped.
package balance

import (
	"slices"

	"tidemark/internal/catalog"
)

// Facts is what the master knows besides the placement. Any map may be nil.
type Facts struct {
	// Lost has the back ends that have been down for so long that their replicas are to be replaced.
	Lost map[catalog.NodeID]bool
	// Urgent has the tablets that go first, and do not wait for a back end to be lost.
	Urgent map[catalog.ID]bool
	// Held has those that must keep the replicas that they have.
	Held map[catalog.ID]bool
	// Bytes has the sizes of tablets.
	Bytes map[catalog.ID]int64
}

const (
	// A back end is given no more to copy while it has so many replicas to make, or so many bytes.
	maxIncoming      = 256
	maxIncomingBytes = 4 << 30
	// maxRemovals keeps an entry of the log small.
	maxRemovals = 1 << 14
)

// host is a back end as it will be once the copies under way are made.
type host struct {
	*catalog.Backend
	lost bool
	// load sums the weights of its replicas.
	load          float64
	incoming      int
	incomingBytes int64
}

// open reports whether it may be given replicas.
func (h *host) open() bool { return !h.Down && !h.Leaving && !h.NoLoad }

func (h *host) busy() bool { return h.incoming >= maxIncoming || h.incomingBytes >= maxIncomingBytes }

type planner struct {
	Facts
	placement *catalog.Placement
	// hosts is indexed by ID, and byTag lists them.
	hosts []*host
	byTag map[string][]*host
	// groups has the buckets of each rule that keeps them together.
	groups    map[catalog.RuleID][]bucket
	meanBytes float64
	// unsettled lists the tablets that are not just as their rule wants, and movable the others outside groups.
	unsettled, movable []catalog.ID
	change             catalog.PlacementChange
}

// Plan returns the next steps toward each tablet having the complete replicas that its rule asks for, on back
// ends of about equal load. It returns none while there is nothing to do but wait for copies.
func Plan(placement *catalog.Placement, facts Facts) *catalog.PlacementChange {
	p := &planner{Facts: facts, placement: placement, byTag: map[string][]*host{}, groups: map[catalog.RuleID][]bucket{}}
	if len(placement.Backends) == 0 {
		return &p.change
	}
	p.hosts = make([]*host, placement.Backends[len(placement.Backends)-1].ID+1)
	for _, backend := range placement.Backends {
		h := &host{Backend: backend, lost: backend.Down && facts.Lost[backend.ID]}
		p.hosts[backend.ID], p.byTag[backend.Tag] = h, append(p.byTag[backend.Tag], h)
	}
	p.survey()
	if p.mendLayouts() {
		return &p.change // the replicas follow in the next round
	}
	if starved := p.repair(); !starved {
		p.balance()
	}
	return &p.change
}

// weight counts a replica once for being one, and once more for each mean size that it has.
func (p *planner) weight(id catalog.ID) float64 {
	if p.meanBytes == 0 {
		return 1
	}
	return 1 + float64(p.Bytes[id])/p.meanBytes
}

// leastMeanBytes keeps the sizes of tablets that are nearly empty from mattering.
const leastMeanBytes = 16 << 20

func (p *planner) survey() {
	tablets, bytes := 0, int64(0)
	for id, rule := range p.placement.Rules {
		if tablets += rule.Tablets; rule.Group != "" {
			p.groups[id] = make([]bucket, len(rule.Buckets))
		}
	}
	for _, size := range p.Bytes {
		bytes += size
	}
	if bytes > 0 {
		p.meanBytes = max(float64(bytes)/float64(max(tablets, 1)), leastMeanBytes)
	}
	for id, placed := range p.placement.Tablets() {
		rule, weight := p.placement.Rules[placed.Rule], p.weight(id)
		for _, replica := range placed.Replicas {
			h := p.hosts[replica.Node]
			if replica.State == catalog.Cloning {
				h.incoming, h.incomingBytes = h.incoming+1, h.incomingBytes+p.Bytes[id]
			}
			if rule.Group == "" && !replica.Outgoing {
				h.load += weight
			}
		}
		settled := p.settled(placed, rule)
		if !settled {
			p.unsettled = append(p.unsettled, id)
		}
		if rule.Group != "" {
			p.noteInGroup(id, placed, rule, settled)
		} else if settled && !p.Held[id] {
			p.movable = append(p.movable, id)
		}
	}
}

// belongs reports whether a rule lets a node keep a replica of a tablet.
func (p *planner) belongs(node catalog.NodeID, placed catalog.Placed, rule *catalog.Rule) bool {
	h := p.hosts[node]
	return !h.Leaving && rule.Allocation.Of(h.Tag) > 0 && (rule.Group == "" || slices.Contains(rule.Buckets[placed.Bucket], node))
}

func (p *planner) serves(replica catalog.Replica) bool {
	return replica.State == catalog.Complete && !p.hosts[replica.Node].Down
}

func (p *planner) serving(placed catalog.Placed) (count int) {
	for _, replica := range placed.Replicas {
		if p.serves(replica) {
			count++
		}
	}
	return count
}

func (p *planner) settled(placed catalog.Placed, rule *catalog.Rule) bool {
	for _, share := range rule.Allocation {
		count := 0
		for _, replica := range placed.Replicas {
			if p.hosts[replica.Node].Tag == share.Tag && p.serves(replica) && p.belongs(replica.Node, placed, rule) {
				count++
			}
		}
		if count != share.Count {
			return false
		}
	}
	return len(placed.Replicas) == rule.Allocation.Total()
}

// pressing reports whether a tablet cannot wait for a back end that is down to return.
func (p *planner) pressing(id catalog.ID, placed catalog.Placed) bool {
	return p.Urgent[id] || p.serving(placed) < placed.Quorum()
}

// lightest returns the open back end of a tag with the least load among those that pass a test, or nil.
func (p *planner) lightest(tag string, fits func(*host) bool) (best *host) {
	for _, h := range p.byTag[tag] {
		if h.open() && (best == nil || h.load < best.load) && fits(h) {
			best = h
		}
	}
	return best
}

func (p *planner) add(id catalog.ID, to *host, from catalog.NodeID) {
	to.incoming, to.incomingBytes = to.incoming+1, to.incomingBytes+p.Bytes[id]
	p.change.Steps = append(p.change.Steps, catalog.ReplicaStep{Kind: catalog.AddReplica, Tablet: id, Node: to.ID, From: from})
}
