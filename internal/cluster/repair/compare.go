package repair

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/rpc"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage"
)

const compareMethod = rpc.Method[comparison, []Reading]("repair.compare")

type comparison struct {
	Table   catalog.ID
	Tablets []catalog.ID
	Version uint64
}

// Reading is what one replica holds, or why it cannot be read.
type Reading struct {
	Tablet catalog.ID
	Node   catalog.NodeID
	storage.Checksum
	Failure string
}

// Compare reads every replica of some tablets as of one version, which it returns. The readings are by tablet and node.
func (s *Service) Compare(ctx context.Context, table *catalog.Table, tablets []catalog.ID) (readings []Reading, version uint64, _ error) {
	snapshot := s.store.Snapshot()
	defer snapshot.Release()
	shares := map[catalog.NodeID][]catalog.ID{}
	for _, id := range tablets {
		for _, replica := range snapshot.Catalog.Placement.ReplicasOf(id) {
			shares[replica.Node] = append(shares[replica.Node], id)
		}
	}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for node, share := range shares {
		asking.Go(func() {
			found := s.askReadings(ctx, node, snapshot, &comparison{Table: table.ID, Tablets: share, Version: snapshot.Version()})
			mu.Lock()
			defer mu.Unlock()
			readings = append(readings, found...)
		})
	}
	asking.Wait()
	slices.SortFunc(readings, func(a, b Reading) int { return cmp.Or(cmp.Compare(a.Tablet, b.Tablet), cmp.Compare(a.Node, b.Node)) })
	return readings, snapshot.Version(), context.Cause(ctx)
}

var errDown = errors.New("the back end is down")

func (s *Service) askReadings(ctx context.Context, node catalog.NodeID, snapshot *storage.Snapshot, request *comparison) (readings []Reading) {
	if node == s.log.Self() {
		return s.read(ctx, snapshot, request)
	}
	err := errDown
	if s.log.Alive(node) {
		var found *[]Reading
		if found, err = compareMethod.Call(ctx, s.log.Transport(), node, request); err == nil {
			return *found
		}
	}
	for _, id := range request.Tablets {
		readings = append(readings, Reading{Tablet: id, Node: node, Failure: err.Error()})
	}
	return readings
}

func (s *Service) serveComparison(ctx context.Context, _ catalog.NodeID, request *comparison) (*[]Reading, error) {
	if err := s.log.AwaitVersion(ctx, request.Version); err != nil {
		return nil, err
	}
	snapshot := s.store.Snapshot()
	defer snapshot.Release()
	return new(s.read(ctx, snapshot, request)), nil
}

func (s *Service) read(ctx context.Context, snapshot *storage.Snapshot, request *comparison) (readings []Reading) {
	_, table := snapshot.Catalog.TableByID(request.Table)
	for _, id := range request.Tablets {
		reading, err := Reading{Tablet: id, Node: s.log.Self()}, error(catalog.ErrTableGone)
		if table != nil {
			reading.Checksum, err = checksum(ctx, snapshot, table, id)
		}
		if err != nil {
			reading.Failure = err.Error()
		}
		readings = append(readings, reading)
	}
	return readings
}

func checksum(ctx context.Context, snapshot *storage.Snapshot, table *catalog.Table, id catalog.ID) (_ storage.Checksum, err error) {
	defer sqlerr.Recover(&err)
	return snapshot.Checksum(ctx, table, id)
}

// Disputed returns the tablets of which two replicas were read and differ.
func Disputed(readings []Reading) map[catalog.ID]bool {
	disputed, seen := map[catalog.ID]bool{}, map[catalog.ID]storage.Checksum{}
	for _, reading := range readings {
		if reading.Failure != "" {
			continue
		}
		if other, known := seen[reading.Tablet]; known && other != reading.Checksum {
			disputed[reading.Tablet] = true
		}
		seen[reading.Tablet] = reading.Checksum
	}
	return disputed
}
