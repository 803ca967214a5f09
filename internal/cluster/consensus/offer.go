package consensus

import (
	"context"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/rpc"
)

// Caller runs a method on a node.
type Caller[Request, Reply any] func(ctx context.Context, on catalog.NodeID, request *Request) (*Reply, error)

// Offer serves a method from now on, and returns its caller. On a lone node that is a plain call.
func Offer[Request, Reply any](l *Log, name string, serve func(context.Context, *Request) (*Reply, error)) Caller[Request, Reply] {
	here := func(ctx context.Context, _ catalog.NodeID, request *Request) (*Reply, error) {
		return serve(ctx, request)
	}
	if !l.Clustered() {
		return here
	}
	method := rpc.Method[Request, Reply](name)
	method.Handle(l.transport, here)
	return func(ctx context.Context, on catalog.NodeID, request *Request) (*Reply, error) {
		return method.Call(ctx, l.transport, on, request)
	}
}

// Holders returns the nodes that are up and have a complete replica of a tablet in a catalog, by ascending ID.
func (l *Log) Holders(in *catalog.Catalog, tablet catalog.ID) (nodes []catalog.NodeID) {
	if in.Placement == nil {
		return []catalog.NodeID{l.Self()}
	}
	for _, backend := range in.Placement.Backends {
		if !backend.Down && in.Placement.Tablet(tablet).CompleteOn(backend.ID) {
			nodes = append(nodes, backend.ID)
		}
	}
	return nodes
}
