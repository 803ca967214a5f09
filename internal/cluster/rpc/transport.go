// Package rpc carries calls and streams between the nodes of a cluster, over gRPC.
//
// Every connection is TLS with a key derived from the cluster's secret, and begins with a greeting in
// which each side checks the other's version, cluster and identity. Nodes are addressed by their IDs.
package rpc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"tidemark/internal/catalog"
)

const (
	// MaxMessage is the most bytes in one request, reply or message of a stream.
	MaxMessage = 1 << 30
	// A stream's sender waits once its receiver is streamWindow bytes behind. Other streams go on.
	streamWindow, connectionWindow = 1 << 20, 16 << 20
	// A connection that has not answered a ping for this long is closed, which ends its handlers.
	pingInterval, pingTimeout = 2 * time.Second, 8 * time.Second
	// A caller pings too, as often as gRPC allows, in case it alone cannot reach a node that the master takes for alive.
	callerPingInterval = 10 * time.Second
	refusalLogInterval = 10 * time.Second
)

// Config is what a Transport stands on. It owns the listeners from Start on.
type Config struct {
	Key                    *Key
	Listener, MetaListener net.Listener
	Logger                 *slog.Logger
	// Admit, unless nil, gives the reason that a node which once joined is no member any more.
	Admit func(catalog.NodeID) error
	// Listed, unless nil, gives the contact of a node that this one has not heard of otherwise, or the zero value.
	Listed func(catalog.NodeID) catalog.Contact
	// Dial and Protocol are for tests. They default to the network's and the build's.
	Dial     func(ctx context.Context, network, address string) (net.Conn, error)
	Protocol int
}

// Transport is one node's end of all connections. It is safe for concurrent use.
type Transport struct {
	config   Config
	identity atomic.Pointer[Identity]
	server   *grpc.Server
	meta     *gate
	handlers sync.Map // of handler, by method
	sought   chan string
	// lastRefusal is when one was last logged, in Unix nanoseconds.
	lastRefusal atomic.Int64

	mu       sync.Mutex
	contacts map[catalog.NodeID]catalog.Contact
	links    map[target]*link
	closed   bool
}

// Start serves in the background, until Close.
func Start(config Config, self Identity) *Transport {
	if config.Dial == nil {
		config.Dial = new(net.Dialer).DialContext
	}
	config.Protocol = cmp.Or(config.Protocol, Protocol)
	t := &Transport{config: config, sought: make(chan string, 1), contacts: map[catalog.NodeID]catalog.Contact{}, links: map[target]*link{}}
	t.SetIdentity(self)
	t.server = grpc.NewServer(
		grpc.UnknownServiceHandler(t.serve), grpc.ForceServerCodecV2(rawCodec{}), grpc.WaitForHandlers(true),
		grpc.MaxRecvMsgSize(MaxMessage), grpc.StaticStreamWindowSize(streamWindow), grpc.StaticConnWindowSize(connectionWindow),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingInterval, PermitWithoutStream: true}),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingInterval, Timeout: pingTimeout}))
	t.meta = t.newGate(config.MetaListener, true)
	calls := t.newGate(config.Listener, false)
	go func() { _ = t.server.Serve(calls) }() // it fails only once it is stopped
	return t
}

// Close ends all calls and streams, and waits for the handlers.
func (t *Transport) Close() {
	t.mu.Lock()
	t.closed = true
	t.mu.Unlock()
	t.closeLinks(func(target) bool { return true })
	t.server.Stop()
	_, _ = t.meta.Close(), t.config.Listener.Close() // either may be closed already
}

// Identity returns this node's.
func (t *Transport) Identity() Identity { return *t.identity.Load() }

// Self returns this node's ID.
func (t *Transport) Self() catalog.NodeID { return t.identity.Load().ID }

// SetIdentity is for a node that has just joined. Its earlier connections end.
func (t *Transport) SetIdentity(self Identity) {
	t.identity.Store(&self)
	t.Learn(self.Contact)
	t.closeLinks(func(target) bool { return true })
}

// Learn keeps those of the contacts that are later than the ones it has.
func (t *Transport) Learn(contacts ...catalog.Contact) {
	for _, contact := range contacts {
		t.mu.Lock()
		known := t.contacts[contact.ID]
		later := contact.ID != 0 && contact.Run > known.Run
		if later {
			t.contacts[contact.ID] = contact
		}
		t.mu.Unlock()
		if later && known.Run != 0 {
			t.Disconnect(contact.ID)
		}
	}
}

// Contact returns the latest that is known of a node, or the zero value.
func (t *Transport) Contact(id catalog.NodeID) catalog.Contact {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.contacts[id]
}

// Contacts returns the latest of every node that was heard of.
func (t *Transport) Contacts() []catalog.Contact {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Values(t.contacts))
}

// Disconnect fails the calls and streams that this node has open to another. Later ones connect anew.
func (t *Transport) Disconnect(id catalog.NodeID) {
	t.closeLinks(func(to target) bool { return to.id == id })
}

func (t *Transport) admit(from catalog.Contact) error {
	if from.ID == 0 {
		return nil
	}
	if known := t.Contact(from.ID); from.Run < known.Run {
		return fmt.Errorf("the caller's data folder is an old copy of that of node %d; empty the folder to join as a new node", from.ID)
	}
	if t.config.Admit != nil {
		if err := t.config.Admit(from.ID); err != nil {
			return err
		}
	}
	t.Learn(from)
	return nil
}

// Sought gives, to a node that has not joined, the address of a member which looked for another at this one's.
func (t *Transport) Sought() <-chan string { return t.sought }

func (t *Transport) noteSought(by string) {
	select {
	case t.sought <- by:
	default:
	}
}

func (t *Transport) noteRefusal(from net.Addr, reason error) {
	last, now := t.lastRefusal.Load(), time.Now().UnixNano()
	if now-last > int64(refusalLogInterval) && t.lastRefusal.CompareAndSwap(last, now) {
		t.config.Logger.Warn("refused a connection to a cluster port", "from", from, "reason", reason)
	}
}

// MetaListener yields the connections that other members make by DialMeta.
func (t *Transport) MetaListener() net.Listener { return t.meta }

var errNoAddress = errors.New("its address is unknown")

// DialMeta connects to the address at which a node replicates the metadata.
func (t *Transport) DialMeta(ctx context.Context, to catalog.NodeID) (net.Conn, error) {
	address := t.Contact(to).MetaAddr
	if address == "" {
		return nil, errNoAddress
	}
	return t.dial(ctx, address, to, true)
}
