package rpc

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	"tidemark/internal/catalog"
)

// target is a node by its ID, or whichever is at an address.
type target struct {
	id      catalog.NodeID
	address string
}

func (to target) String() string {
	if to.id == 0 {
		return "the node at " + to.address
	}
	return fmt.Sprintf("node %d", to.id)
}

// link is the connection to a target. One that cannot connect is discarded, so the next call tries at once.
type link struct {
	conn *grpc.ClientConn
	// fault is why it could not connect. gRPC keeps only the text.
	fault atomic.Pointer[error]
}

func (t *Transport) linkTo(to target) (*link, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return nil, net.ErrClosed
	}
	if l := t.links[to]; l != nil {
		return l, nil
	}
	address := to.address
	if to.id != 0 {
		if address = t.contacts[to.id].ClusterAddr; address == "" && t.config.Listed != nil {
			address = t.config.Listed(to.id).ClusterAddr
		}
		if address == "" {
			return nil, errNoAddress
		}
	}
	l := new(link)
	dial := func(ctx context.Context, _ string) (net.Conn, error) {
		conn, err := t.dial(ctx, address, to.id, false)
		if err != nil {
			l.fault.Store(&err)
		}
		return conn, err
	}
	// gRPC adds no security of its own, since the connections that it is given are TLS already.
	var err error
	l.conn, err = grpc.NewClient("passthrough:///node", grpc.WithContextDialer(dial), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDisableRetry(), grpc.WithStaticStreamWindowSize(streamWindow), grpc.WithStaticConnWindowSize(connectionWindow),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: callerPingInterval, Timeout: pingTimeout}),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(rawCodec{}), grpc.MaxCallRecvMsgSize(MaxMessage)))
	if err != nil {
		return nil, err
	}
	t.links[to] = l
	return l, nil
}

var bothWays = &grpc.StreamDesc{ServerStreams: true, ClientStreams: true}

func (t *Transport) open(ctx context.Context, to target, method string) (*Stream, error) {
	l, err := t.linkTo(to)
	if err != nil {
		return nil, unreachable(to, err)
	}
	stream, err := l.conn.NewStream(ctx, bothWays, methodPrefix+method)
	if err == nil {
		return &Stream{ctx: ctx, peer: to, messages: stream, client: stream}, nil
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if fault := l.fault.Load(); fault != nil {
		err = *fault
		t.closeLinks(func(other target) bool { return t.links[other] == l })
	}
	return nil, unreachable(to, err)
}

// closeLinks calls chosen under the lock.
func (t *Transport) closeLinks(chosen func(target) bool) {
	var closing []*link
	t.mu.Lock()
	for to, l := range t.links {
		if chosen(to) {
			closing = append(closing, l)
			delete(t.links, to)
		}
	}
	t.mu.Unlock()
	for _, l := range closing {
		_ = l.conn.Close() // which fails only the second time
	}
}
