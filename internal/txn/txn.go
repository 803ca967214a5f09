package txn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"tidemark/internal/catalog"
	"tidemark/internal/storage"
)

// Txn is a write that becomes visible all at once, or never. One goroutine at a time may use it.
type Txn struct {
	ID uint64

	node     *Node
	database catalog.ID
	label    string
	stage    *storage.Stage
	noted    notedID
	// unique lists the Unique tables written, and locked those that the transaction holds alone.
	unique, locked []catalog.ID
	ended          bool
}

// leasedIDs is how many transaction ids one log entry reserves. A restart skips those left over.
const leasedIDs = 1 << 16

// idLease gives out ids that only grow, even across a crash.
type idLease struct {
	mu        sync.Mutex
	next, end uint64
}

func (n *Node) nextTxnID() (uint64, error) {
	lease := &n.ids
	lease.mu.Lock()
	defer lease.mu.Unlock()
	if lease.next == lease.end {
		result, err := n.propose(&entry{kind: leaseEntry})
		if err != nil {
			return 0, err
		}
		lease.next, lease.end = result.leaseEnd-leasedIDs, result.leaseEnd
	}
	lease.next++
	return lease.next, nil
}

// Begin starts a transaction that may work until ctx ends. It takes the label, unless that is
// empty, or fails with a *LabelError. The caller must end it with Commit or Abort.
func (n *Node) Begin(ctx context.Context, database *catalog.Database, label string) (*Txn, error) {
	id, err := n.nextTxnID()
	if err == nil && label != "" {
		err = n.labels.take(database.ID, label, id)
	}
	if err != nil {
		return nil, err
	}
	return &Txn{ID: id, node: n, database: database.ID, label: label, stage: n.store.NewStage(ctx, id)}, nil
}

// LockTable keeps other writes to a Unique table from committing until unlock. A write that is
// computed from stored rows calls it before it takes its snapshot, and unlocks after Commit.
func (tx *Txn) LockTable(ctx context.Context, table *catalog.Table) (unlock func(), err error) {
	if unlock, err = tx.node.locks.lock(ctx, table.ID, exclusive); err == nil {
		tx.locked = append(tx.locked, table.ID)
	}
	return unlock, err
}

// ErrNotVisible says that a write is safe on disk, and must not be sent again, but that one of its
// tablets has failed.
var ErrNotVisible = errors.New("the write is committed but cannot be read yet")

// Commit returns nil once the rows are on disk and visible. After an error they are not written,
// unless it is ErrNotVisible or says that this is unknown.
func (tx *Txn) Commit(ctx context.Context) error {
	if tx.ended {
		return errors.New("the transaction has ended")
	}
	defer tx.Abort()
	tablets, err := tx.stage.Finish()
	if err != nil || len(tablets) == 0 && tx.label == "" {
		return err
	}
	version, err := tx.decide(ctx, tablets)
	if err != nil {
		return err
	}
	// Readers would wait for the tablets anyway. Waiting here paces the writer.
	if err := tx.node.store.AwaitApplied(ctx, tablets, version); err != nil {
		return fmt.Errorf("%w: %w", ErrNotVisible, err)
	}
	return nil
}

// decide writes the commit record. Nothing can stop the transaction once that is under way.
func (tx *Txn) decide(ctx context.Context, tablets []catalog.ID) (version uint64, err error) {
	slices.Sort(tx.unique)
	for _, table := range slices.Compact(tx.unique) {
		if slices.Contains(tx.locked, table) {
			continue
		}
		unlock, err := tx.node.locks.lock(ctx, table, shared)
		if err != nil {
			return 0, err
		}
		defer unlock()
	}
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	version, refusal, err := tx.node.committer.commit(commitRecord{txn: tx.ID, database: tx.database, label: tx.label, tablets: tablets})
	if refusal != nil {
		return 0, refusal
	}
	tx.ended = true
	tx.stage.Close()
	if err == nil { // while the outcome is unknown the label stays taken
		tx.freeLabel()
	}
	return version, err
}

// Abort discards the rows and frees the label, unless the transaction has ended.
func (tx *Txn) Abort() {
	if !tx.ended {
		tx.ended = true
		tx.stage.Discard()
		tx.freeLabel()
	}
}

func (tx *Txn) freeLabel() {
	if tx.label != "" {
		tx.node.labels.free(tx.database, tx.label)
	}
}
