// Package consensus keeps one log on all the nodes of a cluster, and applies it to a state machine on each.
//
// Election and replication are raft's. This package adds who the members are and where, proposals from any
// node, reads that see all that was acknowledged, and which nodes are alive. A lone node is a cluster of one,
// with no network.
package consensus

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hashicorp/raft"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/rpc"
	"tidemark/internal/sqlerr"
)

const (
	defaultTimeout = 800 * time.Millisecond
	// The log is cut once it has defaultSnapshotEntries entries, which bounds the replay at a start.
	defaultSnapshotEntries = 8192
)

// Config makes a node a member of a cluster. The node owns the listeners from Open on.
type Config struct {
	Key                    *rpc.Key
	Listener, MetaListener net.Listener
	// ClusterAddr and MetaAddr are where other nodes reach the listeners.
	ClusterAddr, MetaAddr string
	// Join is the ClusterAddr of a member, or empty on the node that founds the cluster.
	Join string
	Role Role

	// The rest are for tests. Timeout is how long a master may be silent, and all other times follow from it.
	Timeout         time.Duration
	SnapshotEntries uint64
	// FoundsAtOnce skips the wait for a cluster that knew the node before it lost its data.
	FoundsAtOnce bool
	Protocol     int
	Dial         func(ctx context.Context, network, address string) (net.Conn, error)
}

// Machine is the deterministic state machine under the log. Calls to Apply, Snapshot and Restore never overlap.
type Machine interface {
	// Apply returns the outcome of an entry, which Propose hands to its caller.
	Apply(version uint64, entry []byte) any
	// Snapshot returns the state, or nil if it cannot yet, and what must be done before the log that led to it is cut.
	Snapshot() (state []byte, beforeCut func() error, err error)
	// Export writes what the machine keeps outside its state, for a node that is sent a snapshot. It may be
	// later than the snapshot.
	Export(io.Writer) error
	// Restore takes a state, and what Export wrote if the state came from another node.
	Restore(state, exported []byte) error
	Catalog() *catalog.Catalog
}

// Host is what a Log stands on.
type Host struct {
	DB      *pebble.DB
	Machine Machine
	Logger  *slog.Logger
	// Cluster is nil on a lone node.
	Cluster *Config
	// Describe, unless nil, gives what the node's heartbeats tell of it.
	Describe func() Report
	// ChangeMembers proposes a change through the given log, and returns the reason if it was refused.
	ChangeMembers func(*Log, *catalog.MemberChange) error
}

// Log is one node's copy of the log. It is safe for concurrent use.
type Log struct {
	host      Host
	config    Config
	identity  identity
	transport *rpc.Transport // nil on a lone node
	raft      *raft.Raft
	applier   *applier

	// ctx ends, and work drains, when the log closes.
	ctx      context.Context
	cancel   context.CancelFunc
	work     sync.WaitGroup
	stopping atomic.Bool

	// tenure is set while this node is the master and has applied all earlier terms.
	tenure        atomic.Pointer[tenure]
	tenureChanged signal
	reign         reignWatch
	reads         readQueue
	health        health
	// closeNetwork is nil on a lone node.
	closeNetwork func() error
}

// Open returns once the node is a member, and its machine has applied all that was acknowledged. A member
// waits for a master until ctx ends.
func Open(ctx context.Context, host Host) (*Log, error) {
	l := &Log{host: host, applier: newApplier(host)}
	if host.Cluster != nil {
		l.config = *host.Cluster
	}
	l.config.Timeout, l.config.SnapshotEntries = cmp.Or(l.config.Timeout, defaultTimeout), cmp.Or(l.config.SnapshotEntries, defaultSnapshotEntries)
	l.ctx, l.cancel = context.WithCancel(context.Background())
	err := l.loadIdentity()
	if err == nil && host.Cluster == nil {
		err = l.openAlone()
	} else if err == nil {
		err = l.openMember(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// Close fails the proposals that are under way, and waits for all handlers and all work of the master.
func (l *Log) Close() (err error) {
	l.cancel()
	if l.raft != nil {
		stopping := l.raft.Shutdown()
		if l.closeNetwork != nil {
			err = l.closeNetwork()
		}
		err = errors.Join(err, stopping.Error())
	}
	if l.transport != nil {
		l.transport.Close()
	}
	l.work.Wait()
	l.applier.stop()
	return err
}

func (l *Log) spawn(work func()) {
	l.work.Go(func() {
		defer sqlerr.Recover(new(error)) // which logs the panic
		work()
	})
}

// Clustered reports whether the node has a network. It may still be the only member.
func (l *Log) Clustered() bool { return l.transport != nil }

// Self returns this node's ID.
func (l *Log) Self() catalog.NodeID { return l.identity.ID }

// Run counts this member's starts.
func (l *Log) Run() uint64 { return l.identity.Run }

// ClusterID is 0 on a lone node.
func (l *Log) ClusterID() uint32 { return l.identity.Cluster }

// Transport is nil on a lone node.
func (l *Log) Transport() *rpc.Transport { return l.transport }

// Applied returns the version that this node's machine has reached.
func (l *Log) Applied() uint64 { return l.applier.applied.Load() }

// Cut takes a snapshot now, if anything is new, and drops most of the log before it.
func (l *Log) Cut() error {
	if err := l.raft.Snapshot().Error(); !errors.Is(err, raft.ErrNothingNewToSnapshot) {
		return err
	}
	return nil
}

// signal wakes all who wait for it. The zero value is ready, and raising it costs little while none does.
type signal struct{ waited atomic.Pointer[chan struct{}] }

// next returns a channel that the next raise closes.
func (s *signal) next() <-chan struct{} {
	for {
		if waited := s.waited.Load(); waited != nil {
			return *waited
		}
		if fresh := make(chan struct{}); s.waited.CompareAndSwap(nil, &fresh) {
			return fresh
		}
	}
}

func (s *signal) raise() {
	if waited := s.waited.Swap(nil); waited != nil {
		close(*waited)
	}
}

// pause returns false if ctx ends before the time is up or wake is closed.
func pause(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
