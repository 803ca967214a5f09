package cold

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/rpc"
	"tidemark/internal/storage/remote"
)

const (
	sweepPolls = 10
	// listPolls is the time between listings of a whole resource, which find what a crash has left.
	listPolls = 3600
)

// sweeper removes the objects that no node holds. A writer holds its object from before it exists, and a replica takes
// one only from another that holds it. So one that is missing from the holdings of all nodes stays so. It must be
// missing twice, since the nodes are not asked at one instant.
type sweeper struct {
	*Keeper
	last time.Time
	// byFolder has what is known of each resource.
	byFolder map[string]*inventory

	mu sync.Mutex
	// watched has, by resource, the tablets that may have written objects since the last sweep.
	watched map[string][]catalog.ID
}

type inventory struct {
	listed time.Time
	// unheld has each key that may exist, and whether the last sweep found nobody who holds it.
	unheld map[string]bool
}

func newSweeper(k *Keeper) *sweeper { return &sweeper{Keeper: k, watched: map[string][]catalog.ID{}} }

func (s *sweeper) watch(resource string, tablet catalog.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watched[resource] = append(s.watched[resource], tablet)
}

func (s *sweeper) sweepIfDue(ctx context.Context) (err error) {
	if time.Since(s.last) < sweepPolls*s.Poll {
		return nil
	}
	defer func() { s.last = time.Now() }()
	resources, earlier := s.Node.Catalog().Remote.Resources, s.byFolder
	s.byFolder = map[string]*inventory{}
	for _, resource := range resources {
		known := cmp.Or(earlier[resource.Folder], &inventory{unheld: map[string]bool{}})
		s.byFolder[resource.Folder] = known
		if failure := s.list(ctx, resource, known); failure != nil {
			known.listed, err = time.Time{}, cmp.Or(err, failure)
		}
	}
	clear(s.watched)
	held, answered := s.survey(ctx)
	if failure := s.Node.Log().Confirm(ctx); failure != nil { // the catalog must have all nodes and replicas
		return failure
	}
	for _, resource := range resources {
		err = cmp.Or(err, s.remove(ctx, resource, held[resource.Name], answered))
	}
	return err
}

func (s *sweeper) list(ctx context.Context, resource *catalog.Resource, known *inventory) error {
	bucket, err := remote.Connect(resource)
	if err != nil {
		return err
	}
	var prefixes []string
	for _, tablet := range s.watched[resource.Name] {
		prefixes = append(prefixes, fmt.Sprintf("%s%d/", resource.Folder, tablet))
	}
	if time.Since(known.listed) >= listPolls*s.Poll {
		if err := s.claim(ctx, resource); err != nil { // at a start, this outdates the copies made before it
			return err
		}
		prefixes, known.listed = []string{resource.Folder}, time.Now()
	}
	slices.Sort(prefixes)
	for _, prefix := range slices.Compact(prefixes) {
		for file, err := range bucket.List(ctx, prefix) {
			if err != nil {
				return err
			}
			if _, seen := known.unheld[file.Name]; !seen {
				known.unheld[file.Name] = false
			}
		}
	}
	return nil
}

// survey returns the keys that nodes hold, by resource, and the nodes that have answered.
func (s *sweeper) survey(ctx context.Context) (held map[string]map[string]bool, answered []catalog.NodeID) {
	nodes := []catalog.NodeID{s.Node.Log().Self()}
	if placement := s.Node.Catalog().Placement; placement != nil {
		nodes = nil
		for _, backend := range placement.Backends {
			if !backend.Down {
				nodes = append(nodes, backend.ID)
			}
		}
	}
	held = map[string]map[string]bool{}
	for _, node := range nodes {
		asking, cancel := context.WithTimeout(ctx, checkPatience)
		its, err := s.replicas.holdings(asking, node, rpc.Nothing{})
		if cancel(); err != nil {
			continue
		}
		answered = append(answered, node)
		for _, object := range its.Objects {
			if held[object.Resource] == nil {
				held[object.Resource] = map[string]bool{}
			}
			held[object.Resource][object.Key] = true
		}
	}
	return held, answered
}

// remove spares the objects of tablets that have a replica on a node which has not answered.
func (s *sweeper) remove(ctx context.Context, resource *catalog.Resource, held map[string]bool, answered []catalog.NodeID) error {
	bucket, err := remote.Connect(resource)
	if err != nil {
		return err
	}
	unheld, placement := s.byFolder[resource.Folder].unheld, s.Node.Catalog().Placement
	isSilent := func(replica catalog.Replica) bool { return !slices.Contains(answered, replica.Node) }
	for key := range held {
		unheld[key] = false
	}
	var due []string
	for key, before := range unheld {
		tablet, isOurs := remote.TabletOf(resource, key)
		unheld[key] = isOurs && !held[key] && !slices.ContainsFunc(placement.Tablet(tablet).Replicas, isSilent)
		if before && unheld[key] {
			due = append(due, key)
		}
	}
	if len(due) == 0 {
		return nil
	}
	if err := s.claim(ctx, resource); err != nil {
		return err
	}
	for _, key := range due {
		if err := bucket.Delete(ctx, key); err != nil {
			return err
		}
		delete(unheld, key)
	}
	return nil
}
