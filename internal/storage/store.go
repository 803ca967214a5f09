// Package storage keeps a node's tablets: it stages the rows of transactions, applies commits in
// log order, serves snapshots, and compacts.
//
// A tablet is a succession of rowset.States. This package decides when each is made, saved and released.
package storage

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/catalog"
	"tidemark/internal/memory"
	"tidemark/internal/storage/derive"
	"tidemark/internal/storage/segment"
	"tidemark/internal/storage/wire"
)

// Config is what a Store stands on.
type Config struct {
	FS vfs.FS
	// Dir is an existing folder for segment files.
	Dir string
	// DB also holds the commit log. Staged rows are written to it unsynced, and rely on the sync of
	// the commit record that follows them.
	DB      *pebble.DB
	Budget  *memory.Budget
	Workers int
	Logger  *slog.Logger
	Tuning  Tuning
	// CheckRoom fails while the disk is too full for more rows.
	CheckRoom func() error
	// VersionAt returns a version that was committed no later than the time, or 0.
	VersionAt func(time.Time) uint64
	// Self is this node, and LastCommit returns the version of a tablet's last commit. Only a cluster needs them. The
	// latter is called within Advance and Jump.
	Self       catalog.NodeID
	LastCommit func(catalog.ID) uint64
	// DefineView binds the query of a synchronous view.
	DefineView derive.Definer
	// Aside, unless nil, runs each wait for a bucket, so that other queries can have the processor meanwhile.
	Aside func(wait func())
}

// Store is the tablets of one node.
type Store struct {
	Config
	segments *segment.Directory
	// readOnly is set for a Check.
	readOnly bool

	// ctx ends, and work drains, when the store closes.
	ctx    context.Context
	cancel context.CancelFunc
	work   sync.WaitGroup
	// Each of these holds a token for a running job. Large compactions have slots of their own, so
	// that they hold up neither small ones nor flushes.
	flushSlots, smallSlots, largeSlots, indexSlots chan struct{}

	// resident is the memory of all commits that no checkpoint covers yet.
	resident  atomic.Int64
	relieving atomic.Bool
	// checkpoints counts those that have begun, and shortage is the last to end for want of room.
	checkpoints atomic.Int64
	shortage    atomic.Pointer[shortage]
	// queued is the memory of the commits that wait for replicas to be mended.
	queued   atomic.Int64
	troubles chan struct{}
	removals removals
	// savingDecisions keeps an older list from being written over a newer.
	savingDecisions sync.Mutex
	surveyor        atomic.Pointer[Surveyor]
	// flushing counts the tablets whose resident rowsets are being tended in the background.
	flushing    atomic.Int64
	rowsetIDs   atomic.Uint64
	compactions compactionCounts
	// shapes maps each *catalog.Table in use to its *Shape.
	shapes sync.Map
	// views maps each *catalog.Schema in use that has rollups to its []*derive.View.
	views sync.Map
	// parked maps the id of each pre-committed transaction to its *parkedWrite.
	parked sync.Map
	// converted maps the ID of each tablet that a Conversion has installed to its *state, until the catalog has it.
	converted sync.Map
	// unapplied maps the ID of a tablet to the *conflictCounts of its rows that lost before they were committed.
	unapplied sync.Map
	// record is the buffer of the one bundle that is being recorded.
	record wire.Writer

	current      atomic.Pointer[moment]
	sharedFences atomic.Pointer[[]SharedFence]

	// mu is taken after a tablet's edit lock and before its mu.
	mu      sync.Mutex
	version uint64
	// committedAt is when version became current.
	committedAt time.Time
	catalog     *catalog.Catalog
	tablets     tabletSet
	// leaving has those that have left the catalog, in the order that they did.
	leaving []*tablet
	tallies map[tableKey]tally
	stats   map[statsKey]gatheredStats
	staged  map[stagedKey]*delivery
	// pins counts the past moments of each version that have snapshots, and pinned holds the tablets
	// that keep old states for them.
	pins   map[uint64]int
	pinned map[*tablet]struct{}
	// backups has the snapshot of each that is running.
	backups map[catalog.ID]*Snapshot
	past    past
}

// Commit tells one tablet which transactions a version holds for it.
type Commit struct {
	Tablet  catalog.ID
	Version uint64
	// Previous is the version of the tablet's commit before this one, or 0.
	Previous uint64
	// Txns has the ids of the bundles that hold them, which on a lone node ascend from commit to commit.
	Txns []uint64
}

// Advance makes a version current and hands its commits to the tablets. It does no I/O and does
// not wait for them.
func (s *Store) Advance(version uint64, next *catalog.Catalog, commits []Commit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.version, s.committedAt = version, time.Now()
	if next != s.catalog {
		s.adoptCatalogLocked(next)
	}
	for _, commit := range commits {
		s.enqueueLocked(commit)
	}
	s.showLocked()
	s.dropUnreadLocked()
}

// AwaitApplied returns once the tablets have applied the version or ctx ends, or with the reason
// that one of them cannot.
func (s *Store) AwaitApplied(ctx context.Context, tablets []catalog.ID, version uint64) error {
	for _, id := range tablets {
		t, err := s.tablet(id)
		if err == nil {
			err = t.await(ctx, version)
		}
		if err != nil && !errors.Is(err, ErrTabletGone) && !errors.Is(err, ErrBehind) && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

// inSlot runs job once it has one of the slots.
func inSlot(ctx context.Context, slots chan struct{}, job func() error) error {
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
		return job()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Close stops all background work. It saves nothing: the next Open replays what is needed.
func (s *Store) Close() error {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.work.Wait()
	return s.segments.Close()
}
