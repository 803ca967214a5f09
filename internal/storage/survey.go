package storage

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage/segment"
)

// Survey asks a node about some of its tablets. It reads no rows.
type Survey struct {
	Tablets []catalog.ID
	// Derived is that of the table.
	Derived uint64
	// Health asks how far the tablets have the derived rows.
	Health bool
	// Each asks for the usage of every tablet. Schema, unless it is nil, asks for a sample of the column at Position.
	Each     bool
	Schema   *catalog.Schema
	Position int
}

// Findings answers a Survey.
type Findings struct {
	Total   Usage
	Written int64
	Each    []Usage
	Health  RollupHealth

	Zone       segment.Zone
	Distinct   []byte
	Unsketched int64
}

// Surveyor takes a Survey to another node.
type Surveyor func(context.Context, catalog.NodeID, *Survey) (*Findings, error)

const (
	// surveyPatience bounds what a plan or a listing waits for a node that has just been lost.
	surveyPatience = time.Second
	// remoteTallyAge is for how long a count from other nodes serves, while commits go on.
	remoteTallyAge = 250 * time.Millisecond
	// surveyedTablets is the range of IDs for which a listing asks a node at once.
	surveyedTablets = 1024
)

// SurveyBy gives the store its way to other nodes.
func (s *Store) SurveyBy(surveyor Surveyor) { s.surveyor.Store(&surveyor) }

// Answer serves a survey of this node.
func (s *Store) Answer(survey *Survey) *Findings {
	found, table := new(Findings), &catalog.Table{Derived: survey.Derived}
	tablets := s.sourcesOf(table, survey.Tablets)
	found.Total = usageOf(tablets)
	for _, t := range tablets {
		found.Written += t.written.Load()
	}
	for i := 0; i < len(survey.Tablets) && survey.Each; i++ {
		found.Each = append(found.Each, usageOf(s.sourcesOf(table, survey.Tablets[i:i+1])))
	}
	if survey.Health {
		found.Health = s.rollupHealth(survey.Tablets, survey.Derived)
	}
	if survey.Schema != nil {
		g := statsGatherer{schema: survey.Schema, position: survey.Position}
		g.addAll(tablets)
		found.Zone, found.Distinct, found.Unsketched = g.zone, g.distinct.AppendTo(nil), g.unsketched
	}
	return found
}

func (s *Store) ask(node catalog.NodeID, survey *Survey) (found *Findings, err error) {
	defer sqlerr.Recover(&err)
	surveyor := s.surveyor.Load()
	if node == s.Self || surveyor == nil {
		return s.Answer(survey), nil
	}
	ctx, cancel := context.WithTimeout(s.ctx, surveyPatience)
	defer cancel()
	return (*surveyor)(ctx, node, survey)
}

// hasAll reports whether this node can answer for some partitions by itself.
func (s *Store) hasAll(partitions []*catalog.Partition) bool {
	placement := s.Catalog().Placement
	return placement == nil || !slices.ContainsFunc(partitions, func(p *catalog.Partition) bool {
		return slices.ContainsFunc(p.Tablets, func(id catalog.ID) bool { return !placement.Tablet(id).CompleteOn(s.Self) })
	})
}

// hostOf returns the node to ask about a tablet, or 0.
func (s *Store) hostOf(placement *catalog.Placement, id catalog.ID) catalog.NodeID {
	if placement == nil || placement.Tablet(id).CompleteOn(s.Self) {
		return s.Self
	}
	if nodes := placement.Readable(id); len(nodes) > 0 && !placement.Backend(nodes[0]).Down {
		return nodes[0]
	}
	return 0
}

// askAround surveys one replica of each tablet. It leaves out the nodes that do not answer.
func (s *Store) askAround(survey Survey) (all []*Findings) {
	placement, shares := s.Catalog().Placement, map[catalog.NodeID][]catalog.ID{}
	if placement == nil {
		return []*Findings{s.Answer(&survey)}
	}
	for _, id := range survey.Tablets {
		if node := s.hostOf(placement, id); node != 0 {
			shares[node] = append(shares[node], id)
		}
	}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for node, tablets := range shares {
		share := survey
		share.Tablets = tablets
		asking.Go(func() {
			if found, err := s.ask(node, &share); err == nil {
				mu.Lock()
				defer mu.Unlock()
				all = append(all, found)
			}
		})
	}
	asking.Wait()
	return all
}

// surveyedRange names some neighbouring tablets on a node.
type surveyedRange struct {
	node  catalog.NodeID
	first catalog.ID
}

// UsageOn returns what a replica holds by now, or nothing if its node does not answer.
func (snap *Snapshot) UsageOn(node catalog.NodeID, id catalog.ID) Usage {
	s, placement := snap.store, snap.Catalog.Placement
	if placement == nil || node == s.Self {
		return usageOf(s.caughtUp([]catalog.ID{id}))
	}
	if backend := placement.Backend(node); backend == nil || backend.Down {
		return Usage{}
	}
	key := surveyedRange{node: node, first: id - id%surveyedTablets}
	snap.mu.Lock()
	defer snap.mu.Unlock()
	if snap.usages == nil {
		snap.usages = map[surveyedRange]map[catalog.ID]Usage{}
	}
	if snap.usages[key] == nil {
		survey, usages := Survey{Each: true}, map[catalog.ID]Usage{}
		for near := key.first; near < key.first+surveyedTablets; near++ {
			if placement.Hosts(node, near) {
				survey.Tablets = append(survey.Tablets, near)
			}
		}
		if found, err := s.ask(node, &survey); err == nil {
			for i, usage := range found.Each {
				usages[survey.Tablets[i]] = usage
			}
		}
		snap.usages[key] = usages
	}
	return snap.usages[key][id]
}

// Verify reads all the files that a tablet has here and tests their digests, so that damage which the
// cache hides, or that no query has met, is found.
func (s *Store) Verify(ctx context.Context, id catalog.ID) error {
	return s.using(id, func(t *tablet) error { return t.verify(ctx) })
}

// verify goes on after a damaged file, so that all are known.
func (t *tablet) verify(ctx context.Context) (err error) {
	t.mu.Lock()
	head := t.headLocked().Hold()
	t.mu.Unlock()
	defer head.Release()
	for _, rs := range head.Rowsets {
		for i := 0; i < len(rs.Parts) && !rs.Resident() && ctx.Err() == nil; i++ {
			err = cmp.Or(err, rs.Parts[i].Verify())
		}
	}
	for _, d := range t.allDerived() {
		err = cmp.Or(err, d.verify(ctx))
	}
	return cmp.Or(err, context.Cause(ctx))
}
