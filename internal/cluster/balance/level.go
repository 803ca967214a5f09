package balance

import (
	"cmp"
	"slices"

	"tidemark/internal/catalog"
)

const (
	// tolerance is by what share of its load a back end may exceed the lightest of its tag.
	tolerance = 0.1
	// A move must close a gap of this many times its weight. Above 1 each move levels the loads, so moving ends.
	leastGain = 1.5
	// stride is a prime above any number of tablets. It takes them in a scattered order, so that a new back end
	// gets a part of every table.
	stride = 2654435761
)

// levels has the open back ends of each tag, by ascending load.
type levels map[string][]*host

func (p *planner) levels() levels {
	l := levels{}
	for tag, hosts := range p.byTag {
		l[tag] = slices.DeleteFunc(slices.Clone(hosts), func(h *host) bool { return !h.open() })
		l.sort(tag)
	}
	return l
}

func (l levels) sort(tag string) {
	slices.SortStableFunc(l[tag], func(a, b *host) int { return cmp.Compare(a.load, b.load) })
}

// uneven reports whether some back end can take more now, and is light enough that it might be given any.
func (l levels) uneven() bool {
	for _, hosts := range l {
		if at := slices.IndexFunc(hosts, func(h *host) bool { return !h.busy() }); at >= 0 {
			most := hosts[len(hosts)-1].load
			if most-hosts[at].load > max(leastGain, tolerance*most) {
				return true
			}
		}
	}
	return false
}

// balance moves replicas and buckets from back ends with more load to those with less.
func (p *planner) balance() {
	levels := p.levels()
	for _, id := range p.groupIDs() {
		p.balanceGroup(id, levels)
	}
	var nodes []catalog.NodeID
	for i, uneven := 0, levels.uneven(); i < len(p.movable) && uneven; i++ {
		id := p.movable[i*stride%len(p.movable)]
		nodes = nodes[:0]
		for _, replica := range p.placement.Tablet(id).Replicas {
			nodes = append(nodes, replica.Node)
		}
		weight := p.weight(id)
		if from, to := p.chooseMove(nodes, weight, levels); to != nil {
			from.load, to.load = from.load-weight, to.load+weight
			p.add(id, to, from.ID)
			levels.sort(to.Tag)
			uneven = levels.uneven()
		}
	}
}

// balanceGroup moves one bucket at a time, so that the group is stable between moves.
func (p *planner) balanceGroup(id catalog.RuleID, levels levels) {
	if slices.ContainsFunc(p.groups[id], func(b bucket) bool { return b.fixed }) {
		return
	}
	for number, nodes := range p.placement.Rules[id].Buckets {
		if from, to := p.chooseMove(nodes, p.groups[id][number].weight, levels); to != nil {
			moved := slices.Clone(nodes)
			moved[slices.Index(nodes, from.ID)] = to.ID
			p.relayout(id, number, moved)
			levels.sort(to.Tag)
			return
		}
	}
}

// chooseMove returns the move of something on some nodes that closes the widest gap, or nils if none is worth it.
func (p *planner) chooseMove(nodes []catalog.NodeID, weight float64, levels levels) (from, to *host) {
	widest := leastGain * weight
	for _, node := range nodes {
		giver := p.hosts[node]
		for _, taker := range levels[giver.Tag] {
			gap := giver.load - taker.load
			if gap <= widest || gap <= tolerance*giver.load {
				break
			}
			if slices.Contains(nodes, taker.ID) {
				continue
			}
			if !taker.busy() { // or else it waits for the lightest, and is not moved twice
				from, to, widest = giver, taker, gap
			}
			break
		}
	}
	return from, to
}
