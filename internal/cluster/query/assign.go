package query

import (
	"errors"
	"fmt"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/plan"
	"tidemark/internal/plan/distribute"
	"tidemark/internal/storage"
	"tidemark/internal/storage/scan"
)

// reading is a scan, and the node on which it reads each of its tablets.
type reading struct {
	scan     *plan.Scan
	snapshot *storage.Snapshot
	tablets  []catalog.ID
	buckets  []int
	nodes    []catalog.NodeID
}

func newReading(scan *plan.Scan, snapshot *storage.Snapshot) *reading {
	r := &reading{scan: scan, snapshot: snapshot.Serving(scan.Table), tablets: scan.TabletsRead()}
	for _, id := range r.tablets {
		r.buckets = append(r.buckets, int(r.placement().Tablet(id).Bucket))
	}
	return r
}

func (r *reading) placement() *catalog.Placement { return r.snapshot.Catalog.Placement }

// shareOf returns the tablets that a node reads, which is never nil.
func (r *reading) shareOf(node catalog.NodeID, spread *distribute.Plan) scan.Portion {
	share := scan.Portion{}
	for i, id := range r.tablets {
		if r.nodes[i] == node || spread.Whole[r.scan] {
			share = append(share, id)
		}
	}
	slices.Sort(share)
	return share
}

type replica struct {
	tablet catalog.ID
	node   catalog.NodeID
}

// chooser picks replicas, and learns from the attempts that have failed.
type chooser struct {
	self  catalog.NodeID
	alive func(catalog.NodeID) bool
	// lost and unusable are never chosen, and suspect only where there is no other. underived is part of unusable.
	lost, suspect       map[catalog.NodeID]bool
	unusable, underived map[replica]bool
}

// aversion ranks a node. Replicas are read on those where it is least.
func (c *chooser) aversion(placement *catalog.Placement, node catalog.NodeID) (rank int) {
	backend := placement.Backend(node)
	for _, fault := range [...]bool{c.suspect[node], node != c.self && (backend.Down || !c.alive(node)), backend.NoQuery} {
		if rank *= 2; fault {
			rank++
		}
	}
	return rank
}

// candidates returns in ascending order the best nodes on which to read a tablet.
func (c *chooser) candidates(placement *catalog.Placement, tablet catalog.ID) (nodes []catalog.NodeID) {
	best := 0
	for _, r := range placement.Tablet(tablet).Replicas {
		if r.State != catalog.Complete || c.lost[r.Node] || c.unusable[replica{tablet, r.Node}] {
			continue
		}
		if rank := c.aversion(placement, r.Node); nodes == nil || rank < best {
			nodes, best = append(nodes[:0], r.Node), rank
		} else if rank == best {
			nodes = append(nodes, r.Node)
		}
	}
	slices.Sort(nodes)
	return nodes
}

// allHere reports whether this node is a candidate for every tablet.
func (c *chooser) allHere(readings []*reading) bool {
	return !slices.ContainsFunc(readings, func(r *reading) bool { return !c.wholeOn(r, c.self) })
}

// wholeOn reports whether some nodes are candidates for every tablet of a scan.
func (c *chooser) wholeOn(r *reading, nodes ...catalog.NodeID) bool {
	for _, id := range r.tablets {
		candidates := c.candidates(r.placement(), id)
		if slices.ContainsFunc(nodes, func(node catalog.NodeID) bool { return !slices.Contains(candidates, node) }) {
			return false
		}
	}
	return true
}

// load counts the tablets that each node has been given.
type load map[catalog.NodeID]int

// pick gives a tablet or a bucket to the candidate that has fewest. Ties are settled by turn, so that a tablet is mostly read
// on the same node, and cached on one alone.
func (l load) pick(candidates []catalog.NodeID, turn int) catalog.NodeID {
	best := candidates[turn%len(candidates)]
	for i := range candidates {
		if node := candidates[(turn+i)%len(candidates)]; l[node] < l[best] {
			best = node
		}
	}
	l[best]++
	return best
}

// homesFor returns a node for each bucket that some scans read, or nil if no one node has all their tablets of some bucket.
func (c *chooser) homesFor(readings []*reading) map[int]catalog.NodeID {
	common, last := map[int][]catalog.NodeID{}, 0
	for _, r := range readings {
		for i, id := range r.tablets {
			bucket, nodes := r.buckets[i], c.candidates(r.placement(), id)
			if earlier, met := common[bucket]; met {
				nodes = slices.DeleteFunc(earlier, func(node catalog.NodeID) bool { return !slices.Contains(nodes, node) })
			}
			if common[bucket], last = nodes, max(last, bucket); len(nodes) == 0 {
				return nil
			}
		}
	}
	homes, given := map[int]catalog.NodeID{}, load{}
	for bucket := range last + 1 {
		if nodes := common[bucket]; nodes != nil {
			homes[bucket] = given.pick(nodes, bucket)
		}
	}
	return homes
}

func (r *reading) follow(homes map[int]catalog.NodeID) {
	r.nodes = make([]catalog.NodeID, len(r.tablets))
	for i, bucket := range r.buckets {
		r.nodes[i] = homes[bucket]
	}
}

// family is the scans that share a layout.
type family struct {
	readings []*reading
	homes    map[int]catalog.NodeID
}

// assign chooses the nodes of all readings, and returns them and the cluster that they make.
func (c *chooser) assign(readings []*reading) ([]catalog.NodeID, distribute.Cluster, error) {
	for _, r := range readings {
		r.nodes = nil
	}
	families := c.assignFamilies(readings)
	var nodes []catalog.NodeID
	for _, r := range readings {
		if r.nodes == nil {
			if err := c.assignAlone(r); err != nil {
				return nil, distribute.Cluster{}, err
			}
		}
		nodes = append(nodes, r.nodes...)
	}
	slices.Sort(nodes)
	nodes = slices.Compact(nodes)
	cluster := distribute.Cluster{Nodes: len(nodes), Layouts: map[*plan.Scan]*distribute.Layout{}, Everywhere: map[*plan.Scan]bool{}}
	for _, r := range readings {
		cluster.Everywhere[r.scan] = c.wholeOn(r, nodes...)
	}
	for name, f := range families {
		layout := &distribute.Layout{Homes: make([]int, name.Buckets)}
		for bucket := range layout.Homes {
			if layout.Homes[bucket] = slices.Index(nodes, f.homes[bucket]); layout.Homes[bucket] < 0 { // no scan reads it
				layout.Homes[bucket] = bucket % max(len(nodes), 1)
			}
		}
		for _, r := range f.readings {
			cluster.Layouts[r.scan] = layout
		}
	}
	return nodes, cluster, nil
}

// assignFamilies keeps the buckets of stable colocation groups together, and then those of single partitions.
func (c *chooser) assignFamilies(readings []*reading) map[distribute.Family]*family {
	assigned := map[distribute.Family]*family{}
	for _, ofGroups := range []bool{true, false} {
		members := map[distribute.Family][]*reading{}
		for _, r := range readings {
			for _, name := range distribute.FamiliesOf(r.snapshot.Catalog, r.scan) {
				if r.nodes == nil && ofGroups == (name.Partition == 0) && (!ofGroups || r.placement().Stable(r.scan.Stored())) {
					members[name] = append(members[name], r)
				}
			}
		}
		for name, readings := range members {
			if homes := c.homesFor(readings); homes != nil {
				assigned[name] = &family{readings: readings, homes: homes}
				for _, r := range readings {
					r.follow(homes)
				}
			}
		}
	}
	return assigned
}

func (c *chooser) assignAlone(r *reading) error {
	given := load{}
	r.nodes = make([]catalog.NodeID, len(r.tablets))
	for i, id := range r.tablets {
		nodes := c.candidates(r.placement(), id)
		if nodes == nil {
			return c.noReplica(r, id)
		}
		r.nodes[i] = given.pick(nodes, r.buckets[i])
	}
	if !r.scan.AcrossPartitions {
		return nil
	}
	homes := c.homesFor([]*reading{r})
	if homes == nil {
		return fmt.Errorf("FINAL cannot read table '%s' now, since no live node has one of its buckets in all partitions", r.scan.Table.Name)
	}
	r.follow(homes)
	return nil
}

var errNoReplica = errors.New("no live node has a complete replica")

func (c *chooser) noReplica(r *reading, tablet catalog.ID) error {
	for unready := range c.underived {
		if unready.tablet == tablet {
			return ErrViewMissing
		}
	}
	return fmt.Errorf("table '%s' cannot be read, since %w of its tablet %d", r.scan.Stored().Name, errNoReplica, tablet)
}
