package cold

import (
	"context"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/consensus"
	"tidemark/internal/cluster/rpc"
	"tidemark/internal/sql"
	"tidemark/internal/storage"
	"tidemark/internal/storage/remote"
	"tidemark/internal/txn"
)

func init() { rpc.Sentinels(storage.ErrNotNow, storage.ErrTabletGone) }

// request is about a replica's rows before a cut.
type request struct {
	Tablet   catalog.ID
	Cut      uint64
	Resource string
	// Leader has the replica to adopt them from.
	Leader catalog.NodeID
}

// holdings is the objects that a node needs.
type holdings struct{ Objects []remote.Object }

// replicas is what one node asks of another.
type replicas struct {
	inspect, move, adopt consensus.NodeCall[*request, *storage.Coolness]
	image                consensus.NodeCall[*request, *storage.Image]
	holdings             consensus.NodeCall[rpc.Nothing, *holdings]
}

func serve(node *txn.Node) *replicas {
	log, store, all := node.Log(), node.Store(), new(replicas)
	// Each of these sees all that any node has applied, does its work, and tells how the replica then stands.
	offer := func(name string, work func(context.Context, *request) error) consensus.NodeCall[*request, *storage.Coolness] {
		return consensus.OnNodes(log, name, func(ctx context.Context, r *request) (*storage.Coolness, error) {
			if err := log.Confirm(ctx); err != nil {
				return nil, err
			}
			if err := work(ctx, r); err != nil {
				return nil, err
			}
			coolness, err := store.Coolness(ctx, r.Tablet, r.Cut)
			return &coolness, err
		})
	}
	all.image = consensus.OnNodes(log, "cold.image", func(ctx context.Context, r *request) (*storage.Image, error) {
		if err := log.Confirm(ctx); err != nil {
			return nil, err
		}
		return store.ColdImage(ctx, r.Tablet, r.Cut)
	})
	all.inspect = offer("cold.inspect", func(context.Context, *request) error { return nil })
	all.move = offer("cold.move", func(ctx context.Context, r *request) error {
		resource, err := catalog.FindRemote(sql.Resource, node.Catalog().Remote.Resources, r.Resource)
		if err != nil {
			return err
		}
		return store.MoveCold(ctx, r.Tablet, r.Cut, resource)
	})
	all.adopt = offer("cold.adopt", func(ctx context.Context, r *request) error {
		return store.AdoptCold(ctx, r.Tablet, r.Cut, func(ctx context.Context) (*storage.Image, error) {
			image, err := all.image(ctx, r.Leader, r)
			if err != nil {
				return nil, err
			}
			return image, log.Confirm(ctx)
		})
	})
	all.holdings = consensus.OnNodes(log, "cold.holdings", func(context.Context, rpc.Nothing) (*holdings, error) {
		return &holdings{Objects: store.Objects()}, nil
	})
	return all
}
