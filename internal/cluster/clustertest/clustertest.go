// Package clustertest gives tests the settings of nodes that run in one process, and talk over loopback.
package clustertest

import (
	"context"
	"net"
	"sync"
	"testing"
	"time"

	"tidemark/internal/cluster/consensus"
	"tidemark/internal/cluster/rpc"
)

// timeout is long, so that a busy machine causes no election that a test did not ask for.
const timeout = 3 * time.Second

var key = sync.OnceValues(func() (*rpc.Key, error) { return rpc.NewKey("a secret for tests") })

// Network connects the nodes of one test, and can cut them off. Its addresses are names that only it knows, so a
// node keeps its address across restarts, though each start listens on a new port.
type Network struct {
	t testing.TB

	mu sync.Mutex
	// ports has the latest listener at each address, and open the connections that a node has made or taken.
	ports map[string]*port
	open  map[string][]net.Conn
	cut   map[string]bool
}

type port struct {
	net.Listener
	network       *Network
	node, address string
}

func (p *port) Close() error {
	p.network.mu.Lock()
	defer p.network.mu.Unlock()
	if p.network.ports[p.address] == p {
		delete(p.network.ports, p.address)
	}
	return p.Listener.Close()
}

// NewNetwork returns one with no nodes.
func NewNetwork(t testing.TB) *Network {
	return &Network{t: t, ports: map[string]*port{}, open: map[string][]net.Conn{}, cut: map[string]bool{}}
}

// Addr returns the cluster address of the node on a host.
func Addr(host string) string { return host + ":9050" }

// Config returns the settings for one start of the node on a host. It joins through another, unless that is "".
func (n *Network) Config(host, through string) *consensus.Config {
	n.t.Helper()
	key, err := key()
	if err != nil {
		n.t.Fatal(err)
	}
	config := &consensus.Config{
		Key: key, ClusterAddr: Addr(host), MetaAddr: host + ":9010", Role: consensus.All, Timeout: timeout, FoundsAtOnce: true,
		Dial: func(ctx context.Context, _, address string) (net.Conn, error) { return n.dial(ctx, host, address) },
	}
	if through != "" {
		config.Join = Addr(through)
	}
	config.Listener, config.MetaListener = n.listen(host, config.ClusterAddr), n.listen(host, config.MetaAddr)
	return config
}

func (n *Network) listen(host, address string) net.Listener {
	n.t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		n.t.Fatal(err)
	}
	p := &port{Listener: listener, network: n, node: host, address: address}
	n.t.Cleanup(func() { _ = p.Close() }) // unless the node has
	n.mu.Lock()
	defer n.mu.Unlock()
	n.ports[address] = p
	return p
}

func (n *Network) dial(ctx context.Context, from, address string) (net.Conn, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	p := n.ports[address]
	if p == nil || p.node != from && (n.cut[from] || n.cut[p.node]) {
		return nil, &net.AddrError{Err: "no route", Addr: address}
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", p.Addr().String())
	if err == nil {
		n.open[from], n.open[p.node] = append(n.open[from], conn), append(n.open[p.node], conn)
	}
	return conn, err
}

// Cut breaks a host's connections, and lets it have no more until Heal.
func (n *Network) Cut(host string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, conn := range n.open[host] {
		_ = conn.Close() // unless a node has
	}
	n.open[host], n.cut[host] = nil, true
}

// Heal undoes Cut.
func (n *Network) Heal(host string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.cut, host)
}
