// Package txn orders every change to a node, DDL and data alike, in one replicated log.
//
// A transaction stages its rows on the tablets, commits with one record, and the tablets apply it in
// log order. A lone node is a raft cluster of one.
package txn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/consensus"
	"tidemark/internal/memory"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage"
	"tidemark/internal/storage/derive"
	"tidemark/internal/txn/chronicle"
	"tidemark/internal/txn/disk"
)

// Config says where and within what a node runs.
type Config struct {
	Dir string
	// FS is the disk if nil.
	FS      vfs.FS
	Budget  *memory.Budget
	Workers int
	Logger  *slog.Logger
	Tuning  storage.Tuning
	// DefineView binds the query of a synchronous view.
	DefineView derive.Definer
	// Aside is as in storage.Config.
	Aside func(wait func())
	// Cluster is nil on a lone node. Describe, unless nil, gives what heartbeats tell of the node.
	Cluster  *consensus.Config
	Describe func() consensus.Report
	// Starting, unless nil, ends a member's wait for its cluster, and halts a start that waits for room on the disk.
	Starting context.Context
	// Halt, unless nil, stands for the end of the process when the store cannot be written or is damaged.
	Halt func(error)
}

// Snapshot is every table as of one commit.
type Snapshot = storage.Snapshot

// Node is a data folder in use.
type Node struct {
	clock chronicle.Clock

	disk      *disk.Guard
	db        *pebble.DB
	machine   *machine
	log       *consensus.Log
	store     *storage.Store
	committer *committer
	ledger    *ledger
	front     *frontEnd // nil on a lone node
	ids       idLease
	counters  sync.Map // of *Counter, by table
	locks     sync.Map // of tableLock, by table

	reservations reservations
	gates        gates
	// recovering is held by whoever brings a partition back from the recycle bin.
	recovering sync.Mutex
	// running is shared by the timeouts that are under way, and taken for good by Close.
	running sync.RWMutex
	// closers undo Open, last first.
	closers []func() error
}

// Open opens or creates a data folder, and returns once all that was committed can be read.
func Open(config Config) (*Node, error) {
	if config.FS == nil {
		config.FS = vfs.Default
	}
	if config.Starting == nil {
		config.Starting = context.Background()
	}
	if config.Halt == nil {
		config.Halt = func(cause error) {
			config.Logger.Error("stopping at once", "error", cause)
			if !config.Logger.Enabled(context.Background(), slog.LevelError) {
				fmt.Fprintln(os.Stderr, "tidemark:", cause)
			}
			os.Exit(1)
		}
	}
	n := new(Node)
	if err := n.open(config); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (n *Node) open(config Config) (err error) {
	defer sqlerr.Recover(&err) // raft panics at an entry that it cannot read
	folder := disk.Folder{FS: config.FS, Dir: config.Dir}
	lock, err := folder.Claim()
	if err != nil {
		return err
	}
	n.closeLater(lock)
	if n.disk, err = disk.Open(config.Starting, config.FS, config.Dir, config.Logger, config.Halt); err != nil {
		return err
	}
	n.closeLater(n.disk)
	defer context.AfterFunc(config.Starting, n.disk.StopWaiting)()
	if n.db, err = folder.OpenStore(disk.StoreOptions(n.disk.StoreFS(), config.Logger, config.Halt)); err != nil {
		return err
	}
	n.closeLater(n.db)

	n.ledger = newLedger(n.db)
	n.machine = newMachine(n.ledger)
	n.log, err = consensus.Open(config.Starting, consensus.Host{
		DB: n.db, Machine: n.machine, Logger: config.Logger, Cluster: config.Cluster, Describe: config.Describe, ChangeMembers: changeMembers,
	})
	if err != nil {
		return fmt.Errorf("opening the log in %s: %w", config.Dir, err)
	}
	var precommitted map[uint64]bool
	if !n.log.Clustered() {
		precommitted, err = n.ledger.restoreClaims()
	}
	if err == nil {
		n.store, err = n.machine.attach(storage.Config{
			FS: n.disk.FilesFS(), Dir: folder.Path(disk.SegmentsFolder), DB: n.db, CheckRoom: n.disk.CheckRoom,
			Budget: config.Budget, Workers: config.Workers, Logger: config.Logger, Tuning: config.Tuning, Self: n.log.Self(),
			VersionAt: n.machine.versionAt, LastCommit: n.machine.lastCommitLocked, DefineView: config.DefineView, Aside: config.Aside,
		}, precommitted)
	}
	if err == nil {
		n.closeLater(n.store)
	}
	n.closers = append(n.closers, n.stopFrontEnd, n.log.Close)
	if err != nil {
		return fmt.Errorf("opening the tablets in %s: %w", config.Dir, err)
	}
	n.committer = &committer{node: n}
	n.closers = append(n.closers, n.ledger.expireInBackground(config.Logger), n.stopTimeouts)
	if n.log.Clustered() {
		return n.startFrontEnd()
	}
	if err := n.resumeClaims(); err != nil {
		return err
	}
	return n.dropLeftovers()
}

func (n *Node) closeLater(closer io.Closer) { n.closers = append(n.closers, closer.Close) }

// Close stops the node, after its statements have ended. Nothing depends on it being called.
func (n *Node) Close() (err error) {
	if n.disk != nil {
		n.disk.StopWaiting()
	}
	for i := len(n.closers) - 1; i >= 0; i-- {
		err = errors.Join(err, n.closers[i]())
	}
	n.closers = nil
	return err
}

// propose appends an entry to the log and waits for it to be durable, and applied on this node. After
// consensus.ErrUnknownOutcome the entry may or may not be in the log.
func (n *Node) propose(e *entry) (*outcome, error) { return propose(n.log, e) }

func propose(log *consensus.Log, e *entry) (*outcome, error) {
	e.time = time.Now()
	encoded, err := e.encode()
	if err != nil {
		return nil, err
	}
	applied, err := log.Propose(encoded, e.term)
	if err != nil {
		return nil, err
	}
	result := applied.(*outcome)
	return result, result.failure
}

// changeMembers needs no tablets, so a node can do it as it starts.
func changeMembers(log *consensus.Log, change *catalog.MemberChange) error {
	result, err := propose(log, &entry{kind: changeEntry, change: catalog.Change{Action: catalog.ChangeMember, Member: change}})
	if err != nil {
		return err
	}
	return result.refusals[0]
}

// Log returns the log, which knows the cluster's nodes.
func (n *Node) Log() *consensus.Log { return n.log }

// Catalog returns the current catalog.
func (n *Node) Catalog() *catalog.Catalog { return n.store.Catalog() }

// Snapshot returns everything that has been acknowledged so far. The caller must release it.
func (n *Node) Snapshot() *Snapshot { return n.store.Snapshot() }

// Compact flushes and fully merges a table.
func (n *Node) Compact(ctx context.Context, table *catalog.Table) error {
	return n.unlessRewritten(table, n.onReplicas(ctx, chore{Kind: compacting, Tablets: table.AllTablets()}))
}

// BuildIndexes returns once the rows that the tablets hold now are indexed.
func (n *Node) BuildIndexes(ctx context.Context, tablets []catalog.ID) error {
	return n.onReplicas(ctx, chore{Kind: indexing, Tablets: tablets})
}
