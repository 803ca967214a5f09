package catalog

import (
	"cmp"
	"iter"
	"maps"
	"slices"
)

// Placement says which back ends hold each tablet of a cluster. A lone node has none, and the methods that
// only read take nil.
type Placement struct {
	// Backends ascends by ID.
	Backends []*Backend
	// Pages has the tablets by ID / pageTablets, so that a change copies little however many there are.
	Pages map[ID]*TabletPage
	// Rules has those that some tablet follows.
	Rules    map[RuleID]*Rule
	LastRule RuleID
}

const pageTablets = 128

// TabletPage is a range of IDs. Those that name no tablet have the zero value.
type TabletPage [pageTablets]Placed

// Backend is a Member that stores tablets, as far as placing them cares.
type Backend struct {
	ID  NodeID
	Tag string
	// Down is set while the master does not hear from it, and Leaving while it is decommissioned.
	Down, Leaving bool
	// NoQuery and NoLoad keep queries and new tablets away from it, as far as others can serve.
	NoQuery, NoLoad bool
	// Replicas counts those that it holds.
	Replicas int
}

// RuleID names a Rule. It is never 0.
type RuleID uint32

// Rule says where the replicas of some tablets belong.
type Rule struct {
	Allocation Allocation
	// Group is set for tablets whose buckets stay together. Buckets then has the back ends of each.
	Group   string
	Buckets [][]NodeID
	// Tablets counts those that follow it.
	Tablets int
}

// Placed is the replicas of a tablet.
type Placed struct {
	Replicas []Replica
	Rule     RuleID
	Bucket   uint16
	// Copies is the number of which a commit needs a majority. It follows a raised count only as the replicas are made.
	Copies uint8
	// MinLoad, unless it is 0, stands in for that majority.
	MinLoad uint8
}

// Replica is a tablet's copy on one back end.
type Replica struct {
	Node  NodeID
	State ReplicaState
	// Outgoing marks one that is to go once another has taken its place.
	Outgoing bool
}

// ReplicaState says whether a replica has every commit. Only one that has is read, or counts for a quorum.
type ReplicaState uint8

// The states.
const (
	Complete ReplicaState = iota
	// Behind lacks the rows of some commit.
	Behind
	// Cloning has never been complete.
	Cloning
	// Damaged has failed to read or write its files.
	Damaged
)

// Tablet returns the zero value for one that does not exist.
func (p *Placement) Tablet(id ID) Placed {
	if p != nil {
		if page := p.Pages[id/pageTablets]; page != nil {
			return page[id%pageTablets]
		}
	}
	return Placed{}
}

// ReplicasOf returns those of a tablet, also on a lone node.
func (p *Placement) ReplicasOf(id ID) []Replica {
	if p == nil {
		return []Replica{{Node: FirstNode}}
	}
	return p.Tablet(id).Replicas
}

// Tablets iterates over all, by ascending ID.
func (p *Placement) Tablets() iter.Seq2[ID, Placed] {
	return func(yield func(ID, Placed) bool) {
		if p == nil {
			return
		}
		for _, number := range slices.Sorted(maps.Keys(p.Pages)) {
			for i, placed := range p.Pages[number] {
				if placed.Rule != 0 && !yield(number*pageTablets+ID(i), placed) {
					return
				}
			}
		}
	}
}

// ChangedSince iterates over the tablets that may differ in an earlier placement, in no order.
func (p *Placement) ChangedSince(earlier *Placement) iter.Seq[ID] {
	return func(yield func(ID) bool) {
		if p == earlier || p == nil {
			return
		}
		before := cmp.Or(earlier, new(Placement)).Pages
		for number, page := range p.Pages {
			for i := 0; i < pageTablets && page != before[number]; i++ {
				if page[i].Rule != 0 && !yield(number*pageTablets+ID(i)) {
					return
				}
			}
		}
	}
}

// Backend returns nil if the node is none.
func (p *Placement) Backend(id NodeID) *Backend {
	if p != nil {
		if at, found := p.findBackend(id); found {
			return p.Backends[at]
		}
	}
	return nil
}

func (p *Placement) findBackend(id NodeID) (at int, found bool) {
	return slices.BinarySearchFunc(p.Backends, id, func(b *Backend, id NodeID) int { return cmp.Compare(b.ID, id) })
}

// On returns the replica on a node, if there is one.
func (t Placed) On(node NodeID) (Replica, bool) {
	if at := t.find(node); at >= 0 {
		return t.Replicas[at], true
	}
	return Replica{}, false
}

func (t Placed) find(node NodeID) int {
	return slices.IndexFunc(t.Replicas, func(r Replica) bool { return r.Node == node })
}

// CompleteOn reports whether a node has a complete replica.
func (t Placed) CompleteOn(node NodeID) bool {
	replica, has := t.On(node)
	return has && replica.State == Complete
}

// Complete counts the complete replicas.
func (t Placed) Complete() (count int) {
	for _, replica := range t.Replicas {
		if replica.State == Complete {
			count++
		}
	}
	return count
}

// Quorum returns how many complete replicas must have the rows of a commit.
func (t Placed) Quorum() int {
	if t.MinLoad > 0 {
		return int(min(t.MinLoad, t.Copies))
	}
	return int(t.Copies)/2 + 1
}

// Quorum is that of a tablet.
func (p *Placement) Quorum(tablet ID) int { return p.Tablet(tablet).Quorum() }

// Hosts reports whether a node has a replica of a tablet, in any state. A lone node has them all.
func (p *Placement) Hosts(node NodeID, tablet ID) bool {
	return p == nil || p.Tablet(tablet).find(node) >= 0
}

// Readable returns the nodes that have a complete replica of a tablet: first those that are up and take
// queries, and last those that are down.
func (p *Placement) Readable(tablet ID) (nodes []NodeID) {
	for _, replica := range p.Tablet(tablet).Replicas {
		if replica.State == Complete {
			nodes = append(nodes, replica.Node)
		}
	}
	slices.SortStableFunc(nodes, func(a, b NodeID) int {
		first, second := p.Backend(a), p.Backend(b)
		return cmp.Or(FalseFirst(first.Down, second.Down), FalseFirst(first.NoQuery, second.NoQuery))
	})
	return nodes
}

// FalseFirst orders flags.
func FalseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// Common is Readable for the nodes that have all of some tablets.
func (p *Placement) Common(tablets []ID) []NodeID {
	if len(tablets) == 0 {
		return nil
	}
	nodes := p.Readable(tablets[0])
	for _, id := range tablets[1:] {
		placed := p.Tablet(id)
		nodes = slices.DeleteFunc(nodes, func(node NodeID) bool { return !placed.CompleteOn(node) })
	}
	return nodes
}

// Stable reports whether each tablet of a table is complete on all the back ends that its group gives its bucket.
func (p *Placement) Stable(table *Table) bool {
	if p == nil {
		return true
	}
	for _, partition := range table.Partitions {
		for _, id := range partition.Tablets {
			placed := p.Tablet(id)
			if rule := p.Rules[placed.Rule]; rule != nil && rule.Group != "" &&
				slices.ContainsFunc(rule.Buckets[placed.Bucket], func(node NodeID) bool { return !placed.CompleteOn(node) }) {
				return false
			}
		}
	}
	return true
}
