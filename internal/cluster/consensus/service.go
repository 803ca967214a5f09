package consensus

import (
	"context"
	"fmt"
	"sync"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/rpc"
)

// MasterCall is a function that runs on whichever node is the master.
type MasterCall[Request, Reply any] func(context.Context, Request) (Reply, error)

// boxed lets gob carry a value of any type, nil ones included.
type boxed[T any] struct{ Value T }

// OnMaster serves a function from now on, and returns the way to call the master's. If that is lost, the next
// one's runs too. The caller then sees all that the function has logged. A lone node calls its own.
func OnMaster[Request, Reply any](l *Log, name string, serve MasterCall[Request, Reply]) MasterCall[Request, Reply] {
	if !l.Clustered() {
		return serve
	}
	type answer struct {
		Reply   Reply
		Applied uint64
	}
	method := rpc.Method[boxed[Request], answer](name)
	method.Handle(l.transport, func(ctx context.Context, _ catalog.NodeID, request *boxed[Request]) (*answer, error) {
		if _, err := l.MasterTerm(); err != nil {
			return nil, err
		}
		reply, err := serve(ctx, request.Value)
		return &answer{reply, l.Applied()}, err
	})
	return func(ctx context.Context, request Request) (none Reply, _ error) {
		answered, err := CallMaster(ctx, l, method, &boxed[Request]{request})
		if err != nil {
			return none, err
		}
		return answered.Reply, l.AwaitVersion(ctx, answered.Applied)
	}
}

// NodeCall is a function that every node has.
type NodeCall[Request, Reply any] func(context.Context, catalog.NodeID, Request) (Reply, error)

// OnNodes serves a function from now on, and returns the way to call any node's, which needs no master.
func OnNodes[Request, Reply any](l *Log, name string, serve func(context.Context, Request) (Reply, error)) NodeCall[Request, Reply] {
	if !l.Clustered() {
		return func(ctx context.Context, _ catalog.NodeID, request Request) (Reply, error) {
			return serve(ctx, request)
		}
	}
	method := rpc.Method[boxed[Request], boxed[Reply]](name)
	method.Handle(l.transport, func(ctx context.Context, _ catalog.NodeID, request *boxed[Request]) (*boxed[Reply], error) {
		reply, err := serve(ctx, request.Value)
		return &boxed[Reply]{reply}, err
	})
	return func(ctx context.Context, to catalog.NodeID, request Request) (none Reply, _ error) {
		reply, err := method.Call(ctx, l.transport, to, &boxed[Request]{request})
		if err != nil {
			return none, err
		}
		return reply.Value, nil
	}
}

// Each calls several nodes at once. It returns the replies, and the errors of those that gave none.
func (call NodeCall[Request, Reply]) Each(ctx context.Context, nodes []catalog.NodeID, request Request) (map[catalog.NodeID]Reply, []error) {
	var (
		calling  sync.WaitGroup
		mu       sync.Mutex
		failures []error
	)
	replies := make(map[catalog.NodeID]Reply, len(nodes))
	for _, id := range nodes {
		calling.Go(func() {
			reply, err := call(ctx, id, request)
			mu.Lock()
			defer mu.Unlock()
			switch {
			case err == nil:
				replies[id] = reply
			case len(nodes) == 1:
				failures = append(failures, err)
			default:
				failures = append(failures, fmt.Errorf("on node %d: %w", id, err))
			}
		})
	}
	calling.Wait()
	return replies, failures
}

// Living returns the IDs of those of some members that are Alive.
func (l *Log) Living(members []*catalog.Member) (ids []catalog.NodeID) {
	for _, member := range members {
		if l.Alive(member.ID) {
			ids = append(ids, member.ID)
		}
	}
	return ids
}
