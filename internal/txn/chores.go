package txn

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"

	"golang.org/x/sync/errgroup"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/rpc"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage"
)

const choreMethod = rpc.StreamMethod("writes.chore")

// chore is work that each replica of some tablets does for itself, and that a statement waits for.
type chore struct {
	Kind    choreKind
	Tablets []catalog.ID
	Rollup  catalog.RollupID
}

type choreKind uint8

const (
	compacting choreKind = iota
	indexing
	deriving
)

func (c *chore) run(ctx context.Context, store *storage.Store) error {
	switch c.Kind {
	case compacting:
		return store.Compact(ctx, c.Tablets)
	case indexing:
		return store.BuildIndexes(ctx, c.Tablets)
	}
	return store.BuildRollup(ctx, c.Tablets, c.Rollup)
}

// onReplicas has every complete replica that is up do a chore. The others leave it to their upkeep.
func (n *Node) onReplicas(ctx context.Context, whole chore) error {
	if n.front == nil {
		return whole.run(ctx, n.store)
	}
	snapshot := n.Snapshot()
	defer snapshot.Release()
	shares, err := n.front.shareOut(snapshot.Catalog.Placement, whole.Tablets)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for node, tablets := range shares {
		share := whole
		share.Tablets = tablets
		group.Go(func() (err error) {
			defer sqlerr.Recover(&err)
			if node == n.log.Self() {
				return share.run(ctx, n.store)
			}
			question, err := encodeGob(&share)
			if err == nil {
				_, err = n.front.carrier.At(snapshot).CallOn(ctx, choreMethod, node, question)
			}
			return err
		})
	}
	return group.Wait()
}

// shareOut gives each node that is up the tablets that it has complete replicas of.
func (f *frontEnd) shareOut(placement *catalog.Placement, tablets []catalog.ID) (map[catalog.NodeID][]catalog.ID, error) {
	shares := map[catalog.NodeID][]catalog.ID{}
	for _, tablet := range tablets {
		if placement.Tablet(tablet).Rule == 0 {
			return nil, storage.ErrTabletGone
		}
		served := false
		for _, node := range placement.Readable(tablet) {
			if f.node.log.Alive(node) {
				shares[node], served = append(shares[node], tablet), true
			}
		}
		if !served {
			return nil, fmt.Errorf("tablet %d: %w", tablet, storage.ErrBehind)
		}
	}
	return shares, nil
}

func (f *frontEnd) serveChore(ctx context.Context, stream *rpc.Stream) error {
	return f.carrier.Answer(ctx, stream, func(_ *Snapshot, question []byte) ([]byte, error) {
		var share chore
		if err := gob.NewDecoder(bytes.NewReader(question)).Decode(&share); err != nil {
			return nil, err
		}
		return nil, share.run(ctx, f.node.store)
	})
}
