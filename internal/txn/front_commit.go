package txn

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/consensus"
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
	e := &entry{operation: &operation{kind: kind, writes: tx.tableWrites(kind == commitRows)}}
	if tx.advance != nil {
		e.advances = []advance{*tx.advance}
	}
	c := tx.claim
	if c == nil {
		return tx.tickets.shipUntilTaken(ctx, e, rows, 1)
	}
	e.operation.record = &c.record
	err := tx.tickets.shipUntilTaken(ctx, e, rows, 1)
	if c.sent = err == nil; errors.Is(err, consensus.ErrUnknownOutcome) {
		c.doubt = err
	}
	return tx.node.front.explain(err, c.record.ID, Visible)
}

// shipUntilTaken ships the rows of some transactions and logs their operation. It tries again for a while if that is
// surely not in the log, and the cause may pass.
func (t *tickets) shipUntilTaken(ctx context.Context, e *entry, rows storage.Write, transactions int) error {
	for deadline := time.Now().Add(quorumPatience); ; {
		err := t.shipOnce(ctx, e, rows)
		if err == nil {
			t.unlocked()
			if counts := t.front.node.committer; e.operation.kind == commitRows {
				counts.commits.Add(int64(transactions))
				counts.syncs.Add(1)
			}
		}
		again := errors.Is(err, ship.ErrNoQuorum) || errors.Is(err, errTenureEnded) && len(t.locks) == 0
		if !again {
			return err
		}
		// What this node knows of the replicas may be old, and without a master it cannot know better.
		if failure := t.front.node.log.Confirm(ctx); failure != nil || time.Now().After(deadline) {
			return cmp.Or(failure, err)
		}
		select {
		case <-time.After(quorumPoll):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// shipOnce ships the rows under a new ticket, which stays open for as long as the operation may be logged.
func (t *tickets) shipOnce(ctx context.Context, e *entry, rows storage.Write) (err error) {
	f, op := t.front, e.operation
	var tables []catalog.ID
	f.inspect(func(s *machineState) {
		for i := range op.writes {
			err, tables = cmp.Or(err, s.checkWrite(&op.writes[i])), append(tables, op.writes[i].table)
		}
	})
	if err != nil {
		return err
	}
	if op.ticket, err = f.issue(); err != nil {
		return err
	}
	defer f.close(op.ticket)
	if op.holders, err = f.carrier.Send(ctx, ship.Order{ID: uint64(op.ticket), Park: op.kind == parkRows}, rows); err != nil {
		return err
	}
	op.locks = t.locks
	if _, err = f.askWith(e); !errors.Is(err, errBarred) || len(t.locks) > 0 {
		return err
	}
	if err := t.lock(ctx, tenure.SharedLock, tables...); err != nil {
		return err
	}
	op.locks = t.locks
	_, err = f.askWith(e)
	return err
}

func newTableWrite(table *catalog.Table, tablets map[catalog.ID]bool) tableWrite {
	return tableWrite{
		table: table.ID, tablets: slices.Sorted(maps.Keys(tablets)),
		revision: table.Revision, narrowings: table.Narrowings, rewrites: table.Schema.Rewrites,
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
	return tx.withHistoryWrites(writes)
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
