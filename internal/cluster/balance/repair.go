package balance

import (
	"cmp"
	"slices"

	"tidemark/internal/catalog"
)

// repair adds the replicas that tablets lack, the neediest first, and removes those that have been replaced.
// It reports whether some had to wait for a back end to finish other copies.
func (p *planner) repair() (starved bool) {
	type need struct {
		id     catalog.ID
		urgent bool
		// spare is how many replicas it could lose and still take writes.
		spare int
	}
	needs := make([]need, len(p.unsettled))
	for i, id := range p.unsettled {
		placed := p.placement.Tablet(id)
		needs[i] = need{id: id, urgent: p.Urgent[id], spare: p.serving(placed) - placed.Quorum()}
	}
	slices.SortStableFunc(needs, func(a, b need) int {
		return cmp.Or(catalog.FalseFirst(b.urgent, a.urgent), cmp.Compare(a.spare, b.spare))
	})
	for _, n := range needs {
		starved = p.repairTablet(n.id) || starved
	}
	return starved
}

func (p *planner) repairTablet(id catalog.ID) (starved bool) {
	placed := p.placement.Tablet(id)
	rule, pressing := p.placement.Rules[placed.Rule], p.pressing(id, placed)
	var kept []catalog.Replica
	for _, share := range rule.Allocation {
		keeps := p.keepers(placed, rule, share, pressing)
		kept = append(kept, keeps...)
		var added []*host
		fits := func(h *host) bool {
			_, has := placed.On(h.ID)
			return !has && !slices.Contains(added, h) && p.belongs(h.ID, placed, rule)
		}
		for len(keeps)+len(added) < share.Count && p.serving(placed) > 0 && p.lightest(share.Tag, fits) != nil {
			to := p.lightest(share.Tag, func(h *host) bool { return !h.busy() && fits(h) })
			if to == nil {
				starved = true
				break
			}
			if p.add(id, to, 0); rule.Group == "" {
				to.load += p.weight(id)
			}
			added = append(added, to)
		}
	}
	p.removeOthers(id, placed, rule, kept)
	return starved
}

// keepers returns the best of a tablet's replicas for a share, as far as it has any that belong. A damaged one is
// replaced, since its disk may be failing, unless its own node mends it first.
func (p *planner) keepers(placed catalog.Placed, rule *catalog.Rule, share catalog.Share, pressing bool) (keeps []catalog.Replica) {
	for _, replica := range placed.Replicas {
		h := p.hosts[replica.Node]
		if h.Tag == share.Tag && p.belongs(h.ID, placed, rule) && !h.lost && (!h.Down || !pressing) && replica.State != catalog.Damaged {
			keeps = append(keeps, replica)
		}
	}
	slices.SortStableFunc(keeps, func(a, b catalog.Replica) int {
		return cmp.Or(
			catalog.FalseFirst(p.hosts[a.Node].Down, p.hosts[b.Node].Down),
			catalog.FalseFirst(a.Outgoing, b.Outgoing),
			catalog.FalseFirst(a.State != catalog.Complete, b.State != catalog.Complete),
			cmp.Compare(p.hosts[a.Node].load, p.hosts[b.Node].load))
	})
	return keeps[:min(len(keeps), share.Count)]
}

// removeOthers removes the replicas that are not kept, once all that are wanted serve. Only one that was never
// complete may go sooner. A bucket of a group leaves a node as a whole.
func (p *planner) removeOthers(id catalog.ID, placed catalog.Placed, rule *catalog.Rule, kept []catalog.Replica) {
	replaced := len(kept) == rule.Allocation.Total() && !p.Held[id] &&
		!slices.ContainsFunc(kept, func(r catalog.Replica) bool { return !p.serves(r) }) &&
		(rule.Group == "" || !p.groups[placed.Rule][placed.Bucket].wanting)
	for _, replica := range placed.Replicas {
		pointless := replica.State == catalog.Cloning && placed.Complete() > 0
		if slices.Contains(kept, replica) || !replaced && !pointless || len(p.change.Steps) >= maxRemovals {
			continue
		}
		if !replica.Outgoing && rule.Group == "" {
			p.hosts[replica.Node].load -= p.weight(id)
		}
		p.change.Steps = append(p.change.Steps, catalog.ReplicaStep{Kind: catalog.RemoveReplica, Tablet: id, Node: replica.Node})
	}
}
