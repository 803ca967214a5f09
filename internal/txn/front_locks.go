package txn

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/consensus"
	"tidemark/internal/txn/tenure"
)

// tickets is what a transaction holds in a cluster.
type tickets struct {
	locks, reserving []tenure.Ticket
	// locked and reserved list their tables.
	locked, reserved []catalog.ID
}

// harmless words the failure of a step that changes no rows, whether or not it is in the log.
func harmless(err error) error {
	if errors.Is(err, consensus.ErrUnknownOutcome) {
		return fmt.Errorf("nothing was written: %w", consensus.ErrNoMaster)
	}
	return err
}

// hold returns the ticket of a new hold, which the caller must release. For a lock it waits its turn, and this node then has
// every commit to the tables.
func (f *frontEnd) hold(ctx context.Context, kind tenure.Kind, tables ...catalog.ID) (tenure.Ticket, error) {
	ticket, err := f.issue()
	if err != nil {
		return 0, err
	}
	err = harmless(f.ask(&operation{kind: takeHold, ticket: ticket, hold: kind, tables: tables}))
	if err == nil && kind <= tenure.SharedLock {
		err = f.awaitTurn(ctx, ticket)
	}
	if err != nil {
		f.release(ticket)
		return 0, err
	}
	return ticket, nil
}

func (f *frontEnd) awaitTurn(ctx context.Context, ticket tenure.Ticket) error {
	for m := f.node.machine; ; {
		m.mu.Lock()
		granted, known := m.state.Book.Granted(ticket)
		if m.holdsChanged == nil {
			m.holdsChanged = make(chan struct{})
		}
		changed := m.holdsChanged
		m.mu.Unlock()
		if granted {
			return nil
		} else if !known {
			return errLockLost
		}
		if err := f.awaitWhileLed(ctx, changed); err != nil {
			return err
		}
	}
}

// awaitWhileLed returns nil after the signal or a while. Without a master no signal would come, and it fails.
func (f *frontEnd) awaitWhileLed(ctx context.Context, signal <-chan struct{}) error {
	patience, cancel := context.WithTimeout(ctx, tendInterval)
	defer cancel()
	select {
	case <-signal:
		return nil
	case <-patience.Done():
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return f.node.log.Confirm(ctx)
}

// lockTables takes the locks of those that the transaction has not locked.
func (tx *Txn) lockTables(ctx context.Context, kind tenure.Kind, tables ...catalog.ID) error {
	held := &tx.tickets
	if tables = slices.DeleteFunc(tables, func(id catalog.ID) bool { return slices.Contains(held.locked, id) }); len(tables) == 0 {
		return nil
	}
	ticket, err := tx.node.front.hold(ctx, kind, tables...)
	if err == nil {
		held.locks, held.locked = append(held.locks, ticket), append(held.locked, tables...)
	}
	return err
}

func (tx *Txn) writtenTables() (tables []catalog.ID) {
	for i := range tx.steps {
		tables = append(tables, tx.steps[i].shape.Table.ID)
	}
	slices.Sort(tables)
	return slices.Compact(tables)
}

// lockUnlessBlind is lockWritten in a cluster, where rows that depend on none need no lock.
func (tx *Txn) lockUnlessBlind(ctx context.Context) error {
	if !slices.ContainsFunc(tx.steps, func(s step) bool { return !s.blind() }) {
		return nil
	}
	return tx.lockTables(ctx, tenure.Lock, tx.writtenTables()...)
}

// keepReserved has the partitions that are reserved in a table, now or later, stay until the transaction ends.
func (tx *Txn) keepReserved(table catalog.ID) error {
	held := &tx.tickets
	if tx.node.front == nil || slices.Contains(held.reserved, table) {
		return nil
	}
	ticket, err := tx.node.front.hold(context.Background(), tenure.Reserving, table)
	if err == nil {
		held.reserving, held.reserved = append(held.reserving, ticket), append(held.reserved, table)
	}
	return err
}

// writtenSince reports whether a commit after a version has come to one of the tablets.
func (f *frontEnd) writtenSince(tablets map[catalog.ID]bool, version uint64) (written bool) {
	f.inspect(func(s *machineState) {
		for id := range tablets {
			written = written || s.Latest[id] > version
		}
	})
	return written
}
