package catalog

import (
	"cmp"
	"fmt"
	"slices"
)

// PlacementChange is any of these, in this order.
type PlacementChange struct {
	// Down and Up list back ends that have become so.
	Down, Up []NodeID
	Layouts  []BucketLayout
	Steps    []ReplicaStep
}

// Empty reports whether the change has nothing in it.
func (c *PlacementChange) Empty() bool {
	return len(c.Down)+len(c.Up)+len(c.Layouts)+len(c.Steps) == 0
}

// BucketLayout gives a bucket of a group other back ends. Its replicas follow by steps.
type BucketLayout struct {
	Rule   RuleID
	Bucket int
	Nodes  []NodeID
}

// ReplicaStep changes one replica. A step that has become pointless or unsafe is passed over, so it may have
// been decided on an older catalog.
type ReplicaStep struct {
	Kind   StepKind
	Tablet ID
	Node   NodeID
	// From, unless it is 0, is the node whose replica an added one is to replace.
	From NodeID
	// Through is the version up to which a replica that has caught up has every commit.
	Through uint64
}

// StepKind is what a ReplicaStep does.
type StepKind uint8

// The kinds.
const (
	AddReplica StepKind = iota + 1
	// RemoveReplica leaves at least one complete replica, and takes a complete one only from a surplus.
	RemoveReplica
	MarkBehind
	// MarkDamaged spares the last complete replica, most of which may still be readable.
	MarkDamaged
	MarkComplete
)

// placer makes the next placement from a copy of the last. It copies a page or a rule when it first changes it.
type placer struct {
	*Placement
	before *Placement
}

func (p *Placement) edit() placer {
	before := cmp.Or(p, new(Placement))
	next := &Placement{Pages: editable(before.Pages), Rules: editable(before.Rules), LastRule: before.LastRule}
	for _, backend := range before.Backends {
		copied := *backend
		next.Backends = append(next.Backends, &copied)
	}
	return placer{Placement: next, before: before}
}

func (p placer) rule(id RuleID) *Rule {
	if rule := p.Rules[id]; rule == p.before.Rules[id] {
		copied := *rule
		copied.Buckets = slices.Clone(rule.Buckets)
		p.Rules[id] = &copied
	}
	return p.Rules[id]
}

// put replaces the record of a tablet, and keeps the counts. The zero value removes it.
func (p placer) put(id ID, next Placed) {
	number := id / pageTablets
	page := p.Pages[number]
	if page == nil || page == p.before.Pages[number] {
		copied := *cmp.Or(page, new(TabletPage))
		page, p.Pages[number] = &copied, &copied
	}
	last := page[id%pageTablets]
	page[id%pageTablets] = next
	for _, replica := range last.Replicas {
		p.Backend(replica.Node).Replicas--
	}
	for _, replica := range next.Replicas {
		p.Backend(replica.Node).Replicas++
	}
	if next.Rule != 0 && next.Rule != last.Rule {
		p.rule(next.Rule).Tablets++
	}
	if last.Rule != 0 && next.Rule != last.Rule {
		if p.rule(last.Rule).Tablets--; p.Rules[last.Rule].Tablets == 0 {
			delete(p.Rules, last.Rule)
		}
	}
	if next.Rule == 0 && !slices.ContainsFunc(page[:], func(t Placed) bool { return t.Rule != 0 }) {
		delete(p.Pages, number)
	}
}

// followMembers gives the placement of an edited catalog the back ends among its members. The node that founds
// a cluster keeps the tablets that it had alone. Unless forced, no tablet loses its last complete replica.
func (c *Catalog) followMembers(force bool) error {
	if len(c.Members) == 0 {
		return nil
	}
	p := c.Placement.edit()
	for _, backend := range p.before.Backends {
		if member := c.Member(backend.ID); member == nil || !member.Backend {
			if err := p.forget(backend.ID, force); err != nil {
				return err
			}
		}
	}
	var backends []*Backend
	for _, member := range c.Backends() {
		backend := cmp.Or(p.Backend(member.ID), &Backend{ID: member.ID})
		backend.Tag, backend.Leaving = member.Tag, member.Decommissioned
		backend.NoQuery, backend.NoLoad = member.QueryDisabled, member.LoadDisabled
		backends = append(backends, backend)
	}
	if p.Backends = backends; c.Placement == nil {
		for database, table := range c.StoredTables() {
			if err := p.placeTable(database, nil, table, nil); err != nil {
				return fmt.Errorf("a node that has tables must stay a back end: %w", err)
			}
		}
	}
	c.Placement = p.Placement
	return nil
}

// forget removes the replicas of a node.
func (p placer) forget(node NodeID, force bool) error {
	for id, placed := range p.Tablets() {
		at := placed.find(node)
		if at < 0 {
			continue
		}
		if placed.Replicas = slices.Delete(slices.Clone(placed.Replicas), at, at+1); placed.Complete() == 0 && !force {
			return fmt.Errorf("back end %d has the last complete replica of tablet %d; decommission it instead, "+
				"or first drop that tablet's table with FORCE", node, id)
		}
		p.put(id, placed)
	}
	for id, rule := range p.before.Rules {
		for bucket := range rule.Buckets {
			if nodes := p.Rules[id].Buckets[bucket]; slices.Contains(nodes, node) {
				p.rule(id).Buckets[bucket] = slices.DeleteFunc(slices.Clone(nodes), func(other NodeID) bool { return other == node })
			}
		}
	}
	return nil
}

// ChangePlacement returns the catalog after a change.
func (c *Catalog) ChangePlacement(change *PlacementChange) *Catalog {
	if c.Placement == nil {
		return c
	}
	p := c.Placement.edit()
	for _, backend := range p.Backends {
		backend.Down = (backend.Down || slices.Contains(change.Down, backend.ID)) && !slices.Contains(change.Up, backend.ID)
	}
	for _, layout := range change.Layouts {
		gone := slices.ContainsFunc(layout.Nodes, func(node NodeID) bool { return p.Backend(node) == nil })
		if rule := p.Rules[layout.Rule]; rule != nil && layout.Bucket < len(rule.Buckets) && !gone {
			p.rule(layout.Rule).Buckets[layout.Bucket] = layout.Nodes
		}
	}
	for _, step := range change.Steps {
		if placed := p.Tablet(step.Tablet); placed.Rule != 0 && p.Backend(step.Node) != nil {
			p.put(step.Tablet, placed.after(step, p.Rules[placed.Rule].Allocation.Total()))
		}
	}
	next := *c
	next.Placement = p.Placement
	return &next
}

// after returns a tablet after a step, given how many replicas it should have.
func (t Placed) after(step ReplicaStep, wanted int) Placed {
	at, complete := t.find(step.Node), t.Complete()
	if at < 0 != (step.Kind == AddReplica) {
		return t
	}
	t.Replicas = slices.Clone(t.Replicas)
	switch counts := at >= 0 && t.Replicas[at].State == Complete; step.Kind {
	case AddReplica:
		if from := t.find(step.From); from >= 0 {
			t.Replicas[from].Outgoing = true
		}
		t.Replicas = append(t.Replicas, Replica{Node: step.Node, State: Cloning})
	case RemoveReplica:
		if counts && complete > wanted || !counts && complete > 0 {
			t.Replicas = slices.Delete(t.Replicas, at, at+1)
		}
	case MarkBehind:
		if counts {
			t.Replicas[at].State = Behind
		}
	case MarkDamaged:
		if counts && complete > 1 {
			t.Replicas[at].State = Damaged
		}
	case MarkComplete:
		t.Replicas[at].State = Complete
	}
	for i := 0; i < len(t.Replicas) && len(t.Replicas) <= wanted; i++ {
		t.Replicas[i].Outgoing = false
	}
	return t.counting(wanted)
}

// counting returns a tablet whose Copies has come as near to the wanted number as it can.
func (t Placed) counting(wanted int) Placed {
	t.Copies = uint8(min(wanted, max(int(t.Copies), t.Complete())))
	return t
}
