package txn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/consensus"
	"tidemark/internal/storage"
	"tidemark/internal/txn/tenure"
)

// A follower hears of an entry only with the next, unless it asks. One that waits for a lock asks ever more rarely.
const firstLockPoll, longestLockPoll = time.Millisecond, 20 * time.Millisecond

// tickets is what a transaction holds in a cluster.
type tickets struct {
	front *frontEnd
	locks []tenure.Ticket
	// locked lists their tables.
	locked []catalog.ID
	// kept has the other holds, which last until the transaction ends.
	kept []tenure.Hold
	// reserving is held by the worker that reserves partitions.
	reserving sync.Mutex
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
	for m, poll := f.node.machine, firstLockPoll; ; poll = min(2*poll, longestLockPoll) {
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
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(poll):
			if err := f.node.log.Confirm(ctx); err != nil {
				return err
			}
		}
	}
}

func (f *frontEnd) has(kind tenure.Kind, table catalog.ID) (has bool) {
	f.inspect(func(s *machineState) { has = s.Book.Has(kind, table) })
	return has
}

// passGate waits a while if a rewrite stems new holds on a table, and reports whether it did.
func (f *frontEnd) passGate(ctx context.Context, table catalog.ID) (waited bool) {
	for began := time.Now(); f.has(tenure.Stemming, table) && time.Since(began) < gatePatience && ctx.Err() == nil; waited = true {
		time.Sleep(holdPoll)
	}
	return waited
}

// lock takes the locks of those tables that are not locked yet.
func (t *tickets) lock(ctx context.Context, kind tenure.Kind, tables ...catalog.ID) error {
	if tables = slices.DeleteFunc(tables, func(id catalog.ID) bool { return slices.Contains(t.locked, id) }); len(tables) == 0 {
		return nil
	}
	ticket, err := t.front.hold(ctx, kind, tables...)
	if err == nil {
		t.locks, t.locked = append(t.locks, ticket), append(t.locked, tables...)
	}
	return err
}

func (t *tickets) unlock() {
	t.front.release(t.locks...)
	t.locks, t.locked = nil, nil
}

// unlocked follows an operation that has ended the locks.
func (t *tickets) unlocked() {
	t.front.close(t.locks...)
	t.locks, t.locked = nil, nil
}

// keep takes a hold other than a lock, unless it has it.
func (t *tickets) keep(kind tenure.Kind, table catalog.ID) error {
	if slices.ContainsFunc(t.kept, func(h tenure.Hold) bool { return h.Kind == kind && h.Tables[0] == table }) {
		return nil
	}
	ticket, err := t.front.hold(context.Background(), kind, table)
	if err == nil {
		t.kept = append(t.kept, tenure.Hold{Ticket: ticket, Kind: kind, Tables: []catalog.ID{table}})
	}
	return err
}

// fence has every replica of a table put one up, and returns the snapshot at its version.
func (t *tickets) fence(table catalog.ID) (*Snapshot, error) {
	f, m := t.front, t.front.node.machine
	ticket, err := f.issue()
	if err != nil {
		return nil, err
	}
	t.kept = append(t.kept, tenure.Hold{Ticket: ticket, Kind: tenure.Fencing})
	m.mu.Lock()
	m.fenced[ticket] = nil
	m.mu.Unlock()
	err = harmless(f.ask(&operation{kind: takeHold, ticket: ticket, hold: tenure.Fencing, tables: []catalog.ID{table}}))
	m.mu.Lock()
	snapshot := m.fenced[ticket]
	delete(m.fenced, ticket)
	m.mu.Unlock()
	if snapshot != nil {
		return snapshot, nil
	}
	return nil, err
}

// releaseKept waits for the log only if reserved partitions are left, which would be in the way of the next statement.
func (t *tickets) releaseKept() {
	f, waits := t.front, false
	for _, hold := range t.kept {
		if f.release(hold.Ticket); hold.Kind == tenure.Reserving {
			_, table := f.node.Catalog().TableByID(hold.Tables[0])
			waits = waits || table != nil && len(table.Reserved) > 0
		}
	}
	if waits {
		f.attempt(f.report)
	}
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
	return tx.tickets.lock(ctx, tenure.Lock, tx.writtenTables()...)
}

// untouched reports whether the tablets of w have been given nothing since a version.
func (n *Node) untouched(w storage.Write, since uint64) bool {
	if n.front != nil {
		return !n.front.writtenSince(w.Tablets(), since)
	}
	return n.store.Untouched(w, since)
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
