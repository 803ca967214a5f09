package consensus

import (
	"context"
	"encoding/binary"
	"io"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/wire"
)

// applier feeds the machine each committed entry once, in order.
//
// Raft tells a follower of a commit only with its next message, up to 100 ms later. A node that has heard of
// it sooner applies the entries from its own log, and skips them when raft brings them.
type applier struct {
	machine   Machine
	clustered bool
	entries   watchedLog
	snapshots *snapshotStore
	proposals proposals
	// members is the machine's catalog, for those who must not wait for the machine. It is kept only in a cluster.
	members atomic.Pointer[catalog.Catalog]
	// applied changes under mu.
	applied atomic.Uint64

	mu      sync.Mutex
	stopped bool
}

func newApplier(host Host) *applier {
	a := &applier{machine: host.Machine, clustered: host.Cluster != nil, snapshots: &snapshotStore{db: host.DB}}
	a.members.Store(new(catalog.Catalog))
	return a
}

func (a *applier) stop() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stopped = true
}

// watchedLog raises grew whenever it has more entries.
type watchedLog struct {
	raft.LogStore
	grew signal
}

func (w *watchedLog) StoreLog(entry *raft.Log) error { return w.StoreLogs([]*raft.Log{entry}) }

func (w *watchedLog) StoreLogs(entries []*raft.Log) error {
	defer w.grew.raise()
	return w.LogStore.StoreLogs(entries)
}

// Apply implements raft.FSM. It returns the entry's outcome on a lone node, and its term in a cluster.
func (a *applier) Apply(entry *raft.Log) any {
	a.mu.Lock()
	defer a.mu.Unlock()
	if outcome := a.applyLocked(entry); !a.clustered {
		return outcome
	}
	return entry.Term
}

func (a *applier) applyLocked(entry *raft.Log) (outcome any) {
	if entry.Index <= a.applied.Load() {
		return nil
	}
	defer a.applied.Store(entry.Index)
	mark := readStamp(entry.Extensions)
	if entry.Type != raft.LogCommand || mark.term != 0 && mark.term != entry.Term {
		return nil
	}
	if outcome = a.machine.Apply(entry.Index, entry.Data); a.clustered {
		a.members.Store(a.machine.Catalog())
		a.proposals.settle(mark, outcome)
	}
	return outcome
}

// position names an entry that is committed.
type position struct{ index, term uint64 }

// reach returns once the machine has applied an entry.
func (a *applier) reach(ctx context.Context, to position) error {
	for a.applied.Load() < to.index {
		grew := a.entries.grew.next()
		if a.applyThrough(to) {
			return nil
		}
		select {
		case <-grew:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// applyThrough needs the entry to be in this node's log. All before it are then the committed ones too.
func (a *applier) applyThrough(to position) (reached bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	var entry raft.Log
	if !a.stopped && a.entries.GetLog(to.index, &entry) == nil && entry.Term == to.term {
		for next := a.applied.Load() + 1; next <= to.index && a.entries.GetLog(next, &entry) == nil; next++ {
			a.applyLocked(&entry)
		}
	}
	return a.applied.Load() >= to.index
}

// image is a snapshot. Its version may be later than the index that raft knows it by.
type image struct {
	version         uint64
	state, exported []byte
	beforeCut       func() error
}

const imageHeader = 16

// writeTo leaves out what was exported, which may follow.
func (i *image) writeTo(w io.Writer) error {
	header := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, i.version), uint64(len(i.state)))
	_, err := w.Write(append(header, i.state...))
	return err
}

func readImage(r io.Reader) (*image, error) {
	data, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	if len(data) < imageHeader || binary.BigEndian.Uint64(data[8:]) > uint64(len(data)-imageHeader) {
		return nil, wire.Corrupt("the log's snapshot is cut short")
	}
	end := imageHeader + binary.BigEndian.Uint64(data[8:])
	return &image{version: binary.BigEndian.Uint64(data), state: data[imageHeader:end], exported: data[end:]}, nil
}

// Persist implements raft.FSMSnapshot.
func (i *image) Persist(sink raft.SnapshotSink) error {
	if err := i.beforeCut(); err != nil {
		return err
	}
	return i.writeTo(sink)
}

// Release implements raft.FSMSnapshot.
func (i *image) Release() {}

// Snapshot implements raft.FSM.
func (a *applier) Snapshot() (raft.FSMSnapshot, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	state, beforeCut, err := a.machine.Snapshot()
	if state == nil && err == nil {
		err = raft.ErrNothingNewToSnapshot
	}
	return &image{version: a.applied.Load(), state: state, beforeCut: beforeCut}, err
}

// Restore implements raft.FSM. The machine never goes back.
func (a *applier) Restore(snapshot io.ReadCloser) error {
	stored, err := readImage(snapshot)
	if err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if stored.version > a.applied.Load() {
		if err := a.machine.Restore(stored.state, stored.exported); err != nil {
			return err
		}
		a.members.Store(a.machine.Catalog())
		a.proposals.loseTrack()
	}
	// What this node's log has up to the snapshot's index may never have been committed.
	a.applied.Store(max(a.applied.Load(), stored.version, a.snapshots.latest()))
	a.entries.grew.raise()
	return nil
}
