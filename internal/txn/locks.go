package txn

import (
	"context"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/txn/tenure"
)

// tableLock orders the writes to a Unique table. A commit holds it while it resolves its rows and
// joins a group, and not through the sync: the next holder builds on the rows that are on their way
// into the log, and joins behind them. It is fair.
type tableLock chan struct{}

type heldLock struct {
	table catalog.ID
	lock  tableLock
}

// lock takes a table's lock, unless the transaction has it.
func (tx *Txn) lock(ctx context.Context, table catalog.ID) error {
	if tx.tickets != nil {
		return tx.tickets.lock(ctx, tenure.Lock, table)
	}
	if slices.ContainsFunc(tx.held, func(held heldLock) bool { return held.table == table }) {
		return nil
	}
	known, ok := tx.node.locks.Load(table)
	if !ok {
		known, _ = tx.node.locks.LoadOrStore(table, make(tableLock, 1))
	}
	lock := known.(tableLock)
	select {
	case lock <- struct{}{}:
	default:
		select {
		case lock <- struct{}{}:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	tx.held = append(tx.held, heldLock{table: table, lock: lock})
	return nil
}

// lockWritten locks the Unique tables that the transaction writes, in the order that all agree on.
func (tx *Txn) lockWritten(ctx context.Context) error {
	if tx.tickets != nil {
		return tx.lockUnlessBlind(ctx)
	}
	tables := make([]catalog.ID, 0, 4)
	for i := range tx.steps {
		if table := tx.steps[i].shape.Table; table.Schema.Model == catalog.Unique {
			tables = append(tables, table.ID)
		}
	}
	slices.Sort(tables)
	for _, table := range tables {
		if err := tx.lock(ctx, table); err != nil {
			return err
		}
	}
	return nil
}

func (tx *Txn) unlock() {
	if tx.tickets != nil {
		tx.tickets.unlock()
	}
	if tx.stopsReserving {
		tx.stopsReserving = false
		tx.node.reservations.mu.Unlock()
	}
	for _, held := range tx.held {
		<-held.lock
	}
	tx.held = tx.held[:0]
}

// LockTable keeps other writes to a Unique table from committing until unlock, or until this one
// does. A statement that commits by itself calls it before it takes the snapshot that its rows are
// computed from.
func (tx *Txn) LockTable(ctx context.Context, table *catalog.Table) (unlock func(), err error) {
	tx.passGate(ctx, table.ID, false) // and not later, with others waiting for the lock
	if err := tx.lock(ctx, table.ID); err != nil {
		return nil, err
	}
	if err := tx.node.committer.drain(); err != nil {
		tx.unlock()
		return nil, err
	}
	return tx.unlock, nil
}
