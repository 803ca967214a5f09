package txn

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/consensus"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage"
	"tidemark/internal/txn/ship"
	"tidemark/internal/txn/tenure"
)

const (
	// quorumPatience is how long a write waits for replicas that are starting or catching up, and quorumPoll how often it tries.
	quorumPatience = 3 * time.Second
	quorumPoll     = 50 * time.Millisecond
)

// shipAndLog makes the transaction's rows durable on their replicas, and commits or pre-commits them. They stay its own.
func (tx *Txn) shipAndLog(ctx context.Context, kind operationKind, rows storage.Write) error {
	f := tx.node.front
	if kind == commitRows && tx.mayShare(rows) {
		if shared, err := f.groups.commit(f, tx.steps[0].shape.Table, rows); shared {
			return err
		}
	}
	e := &entry{operation: &operation{kind: kind, writes: tx.tableWrites(kind == commitRows)}}
	if tx.advance != nil {
		e.advances = []advance{*tx.advance}
	}
	if tx.claim != nil {
		e.operation.record = &tx.claim.record
	}
	err := tx.shipUntilTaken(ctx, e, rows)
	if err == nil {
		f.close(tx.tickets.locks...)
		tx.tickets.locks, tx.tickets.locked = nil, nil
	}
	if tx.claim != nil {
		// After a doubt only the log may end the claim, so that its record tells what happened.
		if err == nil || errors.Is(err, consensus.ErrUnknownOutcome) {
			tx.claim.doubt = err
			tx.claim.record.Status = Precommitted
		}
		err = f.explain(err, tx.claim.record.ID, Visible)
	}
	return err
}

func (tx *Txn) shipUntilTaken(ctx context.Context, e *entry, rows storage.Write) error {
	f, op := tx.node.front, e.operation
	for deadline := time.Now().Add(quorumPatience); ; {
		err := f.withShipment(ctx, op, rows, func() error {
			for {
				op.locks = tx.tickets.locks
				if _, err := f.askWith(e); !errors.Is(err, errBarred) {
					return err
				}
				tx.unlock()
				if err := tx.lockTables(ctx, tenure.SharedLock, tx.writtenTables()...); err != nil {
					return err
				}
			}
		})
		again := errors.Is(err, ship.ErrNoQuorum) || errors.Is(err, errTenureEnded) && len(op.locks) == 0
		if !again || time.Now().After(deadline) {
			return err
		}
		select {
		case <-time.After(quorumPoll):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// withShipment ships rows under a new ticket, completes the operation, and has log propose it while the ticket is open.
func (f *frontEnd) withShipment(ctx context.Context, op *operation, rows storage.Write, log func() error) (err error) {
	if op.ticket, err = f.issue(); err != nil {
		return err
	}
	defer f.close(op.ticket)
	if op.holders, err = f.carrier.Send(ctx, ship.Order{ID: uint64(op.ticket), Park: op.kind == parkRows}, rows); err != nil {
		return err
	}
	return log()
}

func newTableWrite(table *catalog.Table, tablets map[catalog.ID]bool) tableWrite {
	return tableWrite{
		table: table.ID, tablets: slices.Sorted(maps.Keys(tablets)),
		revision: table.Revision, narrowings: uint64(table.Narrowings), rewrites: uint64(table.Schema.Rewrites),
	}
}

// tableWrites describes the rows of the steps, or what they have been resolved to. A table's first step has its oldest form.
func (tx *Txn) tableWrites(resolved bool) (writes []tableWrite) {
	for _, id := range tx.writtenTables() {
		var first *catalog.Table
		tablets, through := map[catalog.ID]bool{}, uint64(0)
		for i := range tx.steps {
			s := &tx.steps[i]
			if s.shape.Table.ID != id {
				continue
			}
			if first == nil {
				first = s.shape.Table
			}
			rows := s.rows
			if resolved {
				rows = tx.trial.writes[i]
			}
			if maps.Copy(tablets, rows.Tablets()); through == 0 {
				through = rows.ErasesThrough()
			}
		}
		write := newTableWrite(first, tablets)
		write.erasesThrough = through
		writes = append(writes, write)
	}
	return writes
}

// mayShare reports whether nothing that is the transaction's own could have its commit refused, and its rows are few.
func (tx *Txn) mayShare(rows storage.Write) bool {
	return tx.claim == nil && tx.advance == nil && len(tx.tickets.locks) == 0 && len(tx.steps) == 1 && rows.InMemory()
}

// shipGroups has the small, blind writes to a table share one shipment and one entry of the log. Nobody waits for company:
// those who arrive while one group is on its way make up the next.
type shipGroups struct {
	mu sync.Mutex
	// last has the newest group of each table, for as long as one is under way.
	last map[*catalog.Table]*shipGroup
}

type shipGroup struct {
	rows storage.Write
	// closed is set once it takes no more members.
	closed bool
	done   chan struct{}
	err    error
}

// commit reports false if the rows are surely not committed, and the caller should try alone. So no member fails for
// another's rows, and each waits for a lock or a quorum on its own terms.
func (g *shipGroups) commit(f *frontEnd, table *catalog.Table, rows storage.Write) (shared bool, _ error) {
	var barred bool
	if f.inspect(func(s *machineState) { barred = s.Book.Bars(table.ID, nil) }); barred {
		return false, nil
	}
	g.mu.Lock()
	group, previous := g.last[table], (*shipGroup)(nil)
	leads := group == nil || group.closed
	if leads {
		if g.last == nil {
			g.last = map[*catalog.Table]*shipGroup{}
		}
		group, previous = &shipGroup{done: make(chan struct{})}, group
		g.last[table] = group
	}
	group.rows = append(group.rows, rows...)
	g.mu.Unlock()
	if leads {
		if previous != nil {
			<-previous.done
		}
		group.err = g.write(f, table, group)
		close(group.done)
	}
	<-group.done
	err := group.err
	refused := errors.Is(err, errBarred) || errors.Is(err, ship.ErrNoQuorum) || sqlerr.CodeOf(err) == sqlerr.Conflict
	return err == nil || !refused, err
}

func (g *shipGroups) write(f *frontEnd, table *catalog.Table, group *shipGroup) (err error) {
	defer sqlerr.Recover(&err)
	g.mu.Lock()
	group.closed = true
	g.mu.Unlock()
	defer func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.last[table] == group {
			delete(g.last, table)
		}
	}()
	op := &operation{kind: commitRows, writes: []tableWrite{newTableWrite(table, group.rows.Tablets())}}
	return f.withShipment(context.Background(), op, group.rows, func() error { return f.ask(op) })
}

// resolve is Store.Resolve. Without a snapshot it reads the latest rows, and needs the table's lock.
func (n *Node) resolve(ctx context.Context, resolution *storage.Resolution) (storage.Write, error) {
	if n.front != nil {
		if resolution.Snapshot == nil {
			resolution.Snapshot = n.Snapshot()
			defer resolution.Snapshot.Release()
		}
		resolution.Replicas = n.front.carrier.At(resolution.Snapshot)
	}
	return n.store.Resolve(ctx, resolution)
}
