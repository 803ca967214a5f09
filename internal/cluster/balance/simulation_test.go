package balance

import (
	"bytes"
	"encoding/gob"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"tidemark/internal/catalog"
)

var full = flag.Bool("full", false, "simulate 200 back ends and a million tablets")

// world is a real catalog whose back ends are imagined. Each makes a copy in one round.
type world struct {
	t *testing.T
	*catalog.Catalog
	facts Facts
	// copies counts the replicas that were added, plans the rounds, and planning sums their time.
	copies, plans     int
	planning, slowest time.Duration
}

func newWorld(t *testing.T, backends int) *world {
	w := &world{t: t, Catalog: new(catalog.Catalog), facts: Facts{Lost: map[catalog.NodeID]bool{}}}
	for range backends {
		w.join()
	}
	w.apply(catalog.Change{Action: catalog.CreateDatabase, Database: "d"})
	return w
}

func (w *world) apply(change catalog.Change) {
	w.t.Helper()
	next, err := w.Apply(change)
	if err != nil {
		w.t.Fatal(err)
	}
	w.Catalog = next
}

func (w *world) member(change catalog.MemberChange) {
	w.t.Helper()
	w.apply(catalog.Change{Action: catalog.ChangeMember, Member: &change})
}

func (w *world) join() catalog.NodeID {
	name := fmt.Sprint("node", w.LastNode+1)
	w.member(catalog.MemberChange{Action: catalog.AddMember, Member: catalog.Member{
		Contact: catalog.Contact{ClusterAddr: name}, Token: name, Frontend: catalog.Follower, Backend: true,
	}})
	return w.LastNode
}

func (w *world) create(name string, partitions, buckets int, properties map[string]string) {
	w.t.Helper()
	table := &catalog.Table{
		Name: name, Buckets: buckets, Properties: properties, HashBy: []int{0}, Schema: &catalog.Schema{Columns: make([]catalog.Column, 1)},
	}
	for i := range partitions {
		table.Partitions = append(table.Partitions, &catalog.Partition{Name: fmt.Sprint("p", i)})
	}
	w.apply(catalog.Change{Action: catalog.CreateTable, Database: "d", Table: table})
}

func (w *world) lose(node catalog.NodeID) {
	w.Catalog, w.facts.Lost[node] = w.ChangePlacement(&catalog.PlacementChange{Down: []catalog.NodeID{node}}), true
}

func (w *world) serving(placed catalog.Placed) (count int) {
	for _, replica := range placed.Replicas {
		if replica.State == catalog.Complete && !w.Placement.Backend(replica.Node).Down {
			count++
		}
	}
	return count
}

// round reports whether it had anything to do. No step may leave a tablet with fewer replicas than it wants and had.
func (w *world) round() bool {
	w.t.Helper()
	began, before := time.Now(), w.Placement
	change := Plan(before, w.facts)
	w.plans, w.planning, w.slowest = w.plans+1, w.planning+time.Since(began), max(w.slowest, time.Since(began))
	w.Catalog = w.ChangePlacement(change)
	var copied catalog.PlacementChange
	for _, step := range change.Steps {
		placed := w.Placement.Tablet(step.Tablet)
		if w.serving(placed) < min(w.serving(before.Tablet(step.Tablet)), w.Placement.Rules[placed.Rule].Allocation.Total()) {
			w.t.Fatalf("tablet %d went from %v to %v", step.Tablet, before.Tablet(step.Tablet), placed)
		}
		if step.Kind == catalog.AddReplica {
			copied.Steps = append(copied.Steps, catalog.ReplicaStep{Kind: catalog.MarkComplete, Tablet: step.Tablet, Node: step.Node})
		}
	}
	w.Catalog, w.copies = w.ChangePlacement(&copied), w.copies+len(copied.Steps)
	return !change.Empty()
}

// settle runs rounds until none has work, checks where the replicas are, and returns how many were copied.
func (w *world) settle() int {
	w.t.Helper()
	w.copies = 0
	for rounds := 0; w.round(); rounds++ {
		if rounds == 5000 {
			w.t.Fatalf("the plan never ends: %+v", Plan(w.Placement, w.facts))
		}
	}
	for id, placed := range w.Placement.Tablets() {
		rule, byTag := w.Placement.Rules[placed.Rule], map[string]int{}
		for _, replica := range placed.Replicas {
			b := w.Placement.Backend(replica.Node)
			byTag[b.Tag]++
			if replica.State != catalog.Complete || b.Down || b.Leaving || rule.Group != "" && !slices.Contains(rule.Buckets[placed.Bucket], b.ID) {
				w.t.Fatalf("tablet %d has %+v on %+v", id, replica, b)
			}
		}
		if len(placed.Replicas) != rule.Allocation.Total() ||
			slices.ContainsFunc(rule.Allocation, func(s catalog.Share) bool { return byTag[s.Tag] != s.Count }) {
			w.t.Fatalf("tablet %d has %v, and should have %s", id, byTag, rule.Allocation)
		}
	}
	return w.copies
}

// expectLevel fails if a back end in service has over 15% more replicas than another.
func (w *world) expectLevel() {
	w.t.Helper()
	var counts []int
	for _, b := range w.Placement.Backends {
		if !b.Down && !b.Leaving {
			counts = append(counts, b.Replicas)
		}
	}
	if least, most := slices.Min(counts), slices.Max(counts); float64(most) > 1.15*float64(least) {
		w.t.Errorf("back ends have from %d to %d replicas", least, most)
	}
}

func heapBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestLargeCluster(t *testing.T) {
	const partitions, buckets = 25, 40
	backends, tables := 20, 10
	if *full {
		backends, tables = 200, 1000
	}
	heap, began := heapBytes(), time.Now()
	w := newWorld(t, backends)
	for i := range tables {
		w.create(fmt.Sprint("t", i), partitions, buckets, nil)
	}
	t.Logf("%d tablets on %d back ends: created in %v, %d MB in memory", tables*partitions*buckets, backends, time.Since(began), (heapBytes()-heap)>>20)
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(w.Catalog); err != nil {
		t.Fatal(err)
	}
	t.Logf("%d MB in a snapshot", encoded.Len()>>20)
	encoded = bytes.Buffer{}
	began = time.Now()
	w.create("last", 1, buckets, nil)
	t.Logf("one more table takes %v", time.Since(began))

	share := 3 * tables * partitions * buckets / backends
	for _, event := range []struct {
		name        string
		happen      func()
		least, most int
	}{
		{"nothing", func() {}, 0, 0},
		{"a lost back end", func() { w.lose(2) }, share - 1, share * 11 / 10},
		{"a decommissioned one", func() { w.member(catalog.MemberChange{Action: catalog.Decommission, IDs: []catalog.NodeID{3}}) }, share, share * 12 / 10},
		{"a new one", func() { w.join() }, share * 8 / 10, share * 12 / 10},
	} {
		w.plans, w.planning, w.slowest = 0, 0, 0
		event.happen()
		copies := w.settle()
		if w.expectLevel(); copies < event.least || copies > event.most {
			t.Errorf("after %s %d replicas were copied, and not from %d to %d", event.name, copies, event.least, event.most)
		}
		t.Logf("after %s: %d copies in %d plans of %v each, the slowest %v", event.name, copies, w.plans, w.planning/time.Duration(w.plans), w.slowest)
	}
}

// TestRandomHistories has events interrupt each other's repairs, in tables with tags, sizes and groups.
func TestRandomHistories(t *testing.T) {
	for seed := range uint64(100) {
		random, w := rand.New(rand.NewPCG(seed, 1)), newWorld(t, 7)
		retag := func(node catalog.NodeID, tag string) {
			w.member(catalog.MemberChange{Action: catalog.ModifyBackend, IDs: []catalog.NodeID{node}, Tag: tag})
		}
		retag(6, "far")
		retag(7, "far")
		for i := range 6 {
			properties := map[string]string{catalog.AllocationProperty: "tag.location.default: 2, tag.location.far: 1"}
			if i%2 == 0 {
				properties[catalog.ColocateProperty] = "g"
			}
			w.create(fmt.Sprint("t", i), 1+random.IntN(3), 6, properties)
		}
		w.facts.Bytes = map[catalog.ID]int64{}
		for id := range w.Placement.Tablets() {
			w.facts.Bytes[id] = random.Int64N(1 << 30)
		}
		for range 8 {
			victim := w.Placement.Backends[random.IntN(len(w.Placement.Backends))]
			retag(w.join(), victim.Tag)
			switch random.IntN(3) {
			case 0:
				w.settle() // so that every tablet can spare a replica
				w.lose(victim.ID)
			case 1:
				w.member(catalog.MemberChange{Action: catalog.Decommission, IDs: []catalog.NodeID{victim.ID}})
			}
			for range random.IntN(4) {
				w.round()
			}
		}
		w.settle()
		for _, table := range w.Databases["d"].Tables {
			if !w.Placement.Stable(table) {
				t.Fatalf("seed %d: table %s is not stable", seed, table.Name)
			}
		}
	}
}

func TestBucketMovesWhole(t *testing.T) {
	w := newWorld(t, 1)
	for _, name := range []string{"a", "b"} {
		w.create(name, maxIncoming, 2, map[string]string{catalog.ColocateProperty: "g"})
	}
	node, unstable := w.join(), 0
	for w.round() {
		for bucket := range 2 {
			var tablets []catalog.ID
			for _, table := range w.Databases["d"].Tables {
				for _, partition := range table.Partitions {
					tablets = append(tablets, partition.Tablets[bucket])
				}
			}
			if len(w.Placement.Common(tablets)) == 0 {
				t.Fatalf("no back end has all of bucket %d", bucket)
			}
		}
		if !w.Placement.Stable(w.Databases["d"].Tables["b"]) {
			unstable++
		}
	}
	if w.settle(); w.Placement.Backend(node).Replicas != 2*maxIncoming || unstable == 0 {
		t.Errorf("the new back end has %d replicas, after %d unstable rounds", w.Placement.Backend(node).Replicas, unstable)
	}
}
