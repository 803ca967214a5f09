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

// A comparison is one stream: the version from which the node holds all, a comparison at one of those, and the readings.
const compareMethod = rpc.StreamMethod("repair.compare")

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
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	streams, from := s.openComparisons(ctx)
	if err := s.log.AwaitVersion(ctx, from); err != nil {
		return nil, 0, err
	}
	snapshot := s.store.Snapshot()
	defer snapshot.Release()
	shares := map[catalog.NodeID][]catalog.ID{}
	for _, id := range tablets {
		for _, replica := range snapshot.Catalog.Placement.ReplicasOf(id) {
			shares[replica.Node] = append(shares[replica.Node], id)
		}
	}
	for node, stream := range streams {
		if shares[node] == nil {
			_ = stream.CloseSend() // which ends its hold, unless that has ended
		}
	}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for node, share := range shares {
		asking.Go(func() {
			found := s.askReadings(ctx, node, streams[node], snapshot, &comparison{Table: table.ID, Tablets: share, Version: snapshot.Version()})
			mu.Lock()
			defer mu.Unlock()
			readings = append(readings, found...)
		})
	}
	asking.Wait()
	slices.SortFunc(readings, func(a, b Reading) int { return cmp.Or(cmp.Compare(a.Tablet, b.Tablet), cmp.Compare(a.Node, b.Node)) })
	return readings, snapshot.Version(), context.Cause(ctx)
}

// openComparisons returns a stream to each other back end that answers, and the first version that all of them hold.
func (s *Service) openComparisons(ctx context.Context) (streams map[catalog.NodeID]*rpc.Stream, from uint64) {
	streams = map[catalog.NodeID]*rpc.Stream{}
	for _, backend := range s.store.Catalog().Backends() {
		if backend.ID == s.log.Self() || !s.log.Alive(backend.ID) {
			continue
		}
		stream, err := compareMethod.Open(ctx, s.log.Transport(), backend.ID)
		if err != nil {
			continue
		}
		if held, err := rpc.RecvValue[uint64](stream); err == nil {
			streams[backend.ID], from = stream, max(from, *held)
		}
	}
	return streams, from
}

var errDown = errors.New("the back end cannot be reached")

func (s *Service) askReadings(ctx context.Context, node catalog.NodeID, stream *rpc.Stream, snapshot *storage.Snapshot, request *comparison) []Reading {
	if node == s.log.Self() {
		return s.read(ctx, snapshot, request)
	}
	err := errDown
	if stream != nil {
		err = send(stream, request)
	}
	if err == nil {
		var found *[]Reading
		if found, err = rpc.RecvValue[[]Reading](stream); err == nil {
			return *found
		}
	}
	readings := make([]Reading, len(request.Tablets))
	for i, id := range request.Tablets {
		readings[i] = Reading{Tablet: id, Node: node, Failure: err.Error()}
	}
	return readings
}

func (s *Service) serveComparison(ctx context.Context, stream *rpc.Stream) error {
	request, snapshot, err := s.agreeOnVersion(ctx, stream)
	if err != nil {
		return err
	}
	defer snapshot.Release()
	return rpc.SendValue(stream, new(s.read(ctx, snapshot, request)))
}

func (s *Service) agreeOnVersion(ctx context.Context, stream *rpc.Stream) (*comparison, *storage.Snapshot, error) {
	from, release := s.store.Hold()
	defer release()
	if err := rpc.SendValue(stream, &from); err != nil {
		return nil, nil, err
	}
	request, err := rpc.RecvValue[comparison](stream)
	if err != nil {
		return nil, nil, err
	}
	if err := s.log.AwaitVersion(ctx, request.Version); err != nil {
		return nil, nil, err
	}
	snapshot, err := s.store.SnapshotAt(request.Version, request.Tablets)
	return request, snapshot, err
}

func (s *Service) read(ctx context.Context, snapshot *storage.Snapshot, request *comparison) (readings []Reading) {
	_, table := snapshot.Catalog.TableByID(request.Table)
	for _, id := range request.Tablets {
		reading, err := Reading{Tablet: id, Node: s.log.Self()}, catalog.ErrTableGone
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
