package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"tidemark/internal/catalog"
	"tidemark/internal/memory"
	"tidemark/internal/storage"
)

// Txn is a write that becomes visible all at once, or never. One goroutine at a time may use it.
type Txn struct {
	ID uint64

	node    *Node
	claim   *claim   // nil without a label
	advance *advance // nil unless the transaction is a job's batch
	noted   notedID
	// steps is what the statements so far have staged, and writers are those of the running one.
	steps   []step
	writers []*Writer
	// trial is what the steps would have come to when they were kept.
	trial rehearsal
	// account is charged for the steps that were kept: with memory, of which condensed stayed at the last try.
	account           *memory.Account
	memory, condensed int64

	// reserved lists the partitions that the rows need, of which the first keptReserved are for the steps.
	reserved     []heldPartition
	keptReserved int
	// stopsReserving is set while the transaction holds the lock of the reservations.
	stopsReserving bool

	held []heldLock
	// tickets is nil on a lone node.
	tickets *tickets
	fences  []*storage.Fence
	// holds lists the tables that may not be rewritten under it, and delayed is set once it has waited at a gate.
	holds   []catalog.ID
	delayed bool
	ended   bool
	// room spares a transaction of one statement three allocations.
	room struct {
		steps   [1]step
		writers [1]*Writer
		held    [1]heldLock
	}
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
			return 0, harmless(err)
		}
		lease.next, lease.end = result.leaseEnd-leasedIDs, result.leaseEnd
	}
	lease.next++
	return lease.next, nil
}

func (n *Node) newTxn(id uint64) *Txn {
	tx := &Txn{ID: id, node: n}
	if n.front != nil {
		tx.tickets = &tickets{front: n.front}
	}
	tx.steps, tx.writers, tx.held = tx.room.steps[:0], tx.room.writers[:0], tx.room.held[:0]
	return tx
}

// Keep ends a statement that is not the last. Its rules are tried on the rows committed by now and
// the transaction's own, and are applied again at the commit. After an error the statement is undone.
func (tx *Txn) Keep(ctx context.Context) (outcome Outcome, err error) {
	defer tx.Undo()
	if tx.memory-tx.condensed > tx.node.store.Tuning.LoadBufferBytes {
		if err := tx.condense(ctx); err != nil {
			return outcome, err
		}
		tx.account.Shrink(tx.memory)
		tx.memory = memoryOf(tx.steps)
		tx.account.Charge(tx.memory)
		tx.condensed = tx.memory
	}
	before := len(tx.steps)
	if err = tx.finishWriters(ctx); err == nil {
		err = tx.holdTables(ctx, tx.steps[before:])
	}
	if err == nil {
		outcome, err = tx.try(ctx, tx.steps[before:])
	}
	if err != nil {
		if len(tx.trial.writes) > before {
			tx.trial.discard(tx.steps)
		}
		tx.dropSteps(before)
		return outcome, err
	}
	tx.keptReserved = len(tx.reserved)
	return outcome, nil
}

// try charges for the last steps, and rehearses them if they have a rule whose outcome is wanted.
func (tx *Txn) try(ctx context.Context, last []step) (outcome Outcome, err error) {
	if slices.ContainsFunc(last, func(s step) bool { return s.rule != nil && s.redo == nil }) {
		snapshot := tx.node.Snapshot()
		defer snapshot.Release()
		if err := tx.trial.advance(ctx, tx, snapshot); err != nil {
			return outcome, err
		}
		outcome = tx.trial.outcome
	}
	if tx.account == nil {
		tx.account = tx.node.store.Budget.NewAccount()
	}
	if err = tx.account.Grow(memoryOf(last)); err == nil {
		tx.memory += memoryOf(last)
	}
	return outcome, err
}

// memoryOf counts the rows of a step that is not blind twice, for what they come to, and adds a guess
// at its compiled expressions.
func memoryOf(steps []step) (bytes int64) {
	const expressions = 4 << 10
	for i := range steps {
		rows := steps[i].rows.Memory()
		if bytes += rows; !steps[i].blind() {
			bytes += rows + expressions
		}
	}
	return bytes
}

// finishWriters makes steps of what the running statement has written.
func (tx *Txn) finishWriters(ctx context.Context) error {
	for _, w := range tx.writers {
		rows, err := w.stage.Finish()
		if err != nil {
			return err
		}
		if w.clearing != nil {
			if rows, err = w.cleared(ctx, rows); err != nil {
				rows.Discard()
				return err
			}
		}
		if w.rows = rows; len(rows) > 0 {
			tx.steps = append(tx.steps, w.step)
		}
	}
	tx.closeWriters()
	return nil
}

// Wrote reports whether an earlier statement has written to a table.
func (tx *Txn) Wrote(table *catalog.Table) bool {
	return slices.ContainsFunc(tx.steps, func(s step) bool { return s.shape.Table.ID == table.ID })
}

// Undo discards what the running statement has written.
func (tx *Txn) Undo() {
	tx.closeWriters()
	tx.releasePartitions(tx.keptReserved)
}

func (tx *Txn) closeWriters() {
	for _, w := range tx.writers {
		w.stage.Close()
	}
	clear(tx.writers)
	tx.writers = tx.writers[:0]
}

func (tx *Txn) dropSteps(from int) {
	for i := range tx.steps[from:] {
		tx.steps[from+i].rows.Discard()
	}
	tx.steps = slices.Delete(tx.steps, from, len(tx.steps))
}

// ErrNotVisible says that a write is safe on disk, and must not be sent again, but that one of its
// tablets has failed.
var ErrNotVisible = errors.New("the write is committed but cannot be read yet")

// Commit ends the running statement and the transaction, and returns the outcome of the last rule.
// It succeeds once the rows are on disk and visible. After an error they are not written, unless it
// is ErrNotVisible or says that this is unknown.
func (tx *Txn) Commit(ctx context.Context) (_ Outcome, err error) {
	if tx.ended {
		return Outcome{}, errors.New("the transaction has ended")
	}
	defer func() { tx.Fail(err) }()
	var outcome Outcome
	err = tx.porting(ctx, func() (err error) {
		outcome, err = tx.commit(ctx)
		return err
	})
	// An answer that rests on another's rows must wait until those are safe.
	if tx.unlock(); tx.trial.sawUndecided {
		err = cmp.Or(tx.node.committer.drain(), err)
	}
	return outcome, err
}

// commit keeps the locks unless it logs the rows.
func (tx *Txn) commit(ctx context.Context) (Outcome, error) {
	tx.trial.discard(tx.steps)
	if err := tx.finishWriters(ctx); err != nil {
		return Outcome{}, err
	}
	if tx.tickets != nil && tx.mayShare() {
		if settled, err := tx.node.front.groups.commit(ctx, tx); settled {
			return tx.trial.outcome, err
		}
		tx.trial.discard(tx.steps)
	}
	rows, err := tx.prepare(ctx)
	outcome := tx.trial.outcome
	if err != nil || len(rows) == 0 && tx.claim == nil && tx.advance == nil {
		return outcome, err
	}
	if tx.tickets != nil {
		return outcome, tx.shipAndLog(ctx, commitRows, rows)
	}

	sorted := rows.SortedTablets(nil)
	version, err := tx.log(rows)
	if err != nil {
		return outcome, err
	}
	// Readers would wait for these tablets anyway. Waiting here paces the writer.
	if err := tx.node.store.AwaitApplied(ctx, sorted, version); err != nil {
		return outcome, fmt.Errorf("%w: %w", ErrNotVisible, err)
	}
	return outcome, nil
}

// log commits prepared rows, unless another has aborted the transaction.
func (tx *Txn) log(rows storage.Write) (version uint64, err error) {
	c, committer := tx.claim, tx.node.committer
	if c != nil {
		c.turn.Lock()
		defer c.turn.Unlock()
		if err := c.allows(Visible); err != nil {
			return 0, err
		}
	}
	// Nothing can stop the transaction once it has joined.
	group, leads, err := committer.join(tx, rows)
	if err != nil {
		return 0, err
	}
	tx.unlock()
	tx.trial = rehearsal{}
	tx.steps = slices.DeleteFunc(tx.steps, func(s step) bool { return s.rule == nil })
	if err = committer.wait(group, leads); c != nil {
		tx.node.entered(c, &Record{ID: tx.ID, Status: Visible}, err)
	}
	return group.version, err
}

// prepare does all that can fail, and returns the whole rows to write with the locks held.
func (tx *Txn) prepare(ctx context.Context) (storage.Write, error) {
	for i := 0; i < len(tx.steps) && tx.tickets == nil; i++ { // in a cluster the replicas pace a writer
		tx.passGate(ctx, tx.steps[i].shape.Table.ID, false)
		if err := tx.node.store.Admit(ctx, tx.steps[i].rows); err != nil {
			return nil, err
		}
	}
	if err := tx.lockWritten(ctx); err != nil {
		return nil, err
	}
	for i := range tx.steps {
		if s := &tx.steps[i]; s.redo != nil {
			if err := tx.refresh(ctx, s); err != nil {
				return nil, err
			}
		}
	}
	if err := tx.trial.advance(ctx, tx, nil); err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if len(tx.trial.writes) == 1 {
		return tx.trial.writes[0], nil
	}
	return slices.Concat(tx.trial.writes...), nil
}

// Abort discards the rows and frees the label, unless the transaction has ended.
func (tx *Txn) Abort() { tx.Fail(nil) }

// Fail is Abort, and gives the cause as the reason in the transaction's record.
func (tx *Txn) Fail(cause error) {
	if tx.ended {
		return
	}
	tx.ended = true
	tx.unlock()
	tx.closeWriters()
	tx.trial.discard(tx.steps)
	tx.dropSteps(0)
	for _, fence := range tx.fences {
		fence.Release()
	}
	tx.releasePartitions(0)
	tx.releaseHolds(0)
	if tx.tickets != nil {
		tx.tickets.releaseKept()
	}
	if tx.account != nil {
		tx.account.Close()
	}
	if tx.claim != nil {
		_ = tx.node.abandon(tx.claim, cmp.Or(cause, errRolledBack)) // the log has failed, and the next start does it
	}
}
