package txn

import (
	"context"
	"errors"
	"slices"
	"sync"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/consensus"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage"
	"tidemark/internal/txn/tenure"
)

// mayShare reports whether the transaction's rows are few, and nothing that is its own could have its commit refused.
func (tx *Txn) mayShare() bool {
	return tx.claim == nil && tx.advance == nil && len(tx.tickets.locks) == 0 &&
		len(tx.steps) == 1 && tx.steps[0].redo == nil && tx.steps[0].rows.InMemory()
}

// shipGroups has a front end's small writes to a table share one lock, one shipment and one entry of the log. Nobody waits
// for company: those who arrive while one group is on its way make up the next.
type shipGroups struct {
	mu sync.Mutex
	// last has the newest group of each line, for as long as one is under way.
	last map[shipLine]*shipGroup
}

// shipLine is the writes to one revision of a table that need its lock, or those that do not.
type shipLine struct {
	table *catalog.Table
	locks bool
}

type shipGroup struct {
	shipLine
	members []*shipMember
	// closed is set once members neither join nor leave.
	closed bool
	done   chan struct{}
}

type shipMember struct {
	ctx context.Context
	tx  *Txn
	// Unless it is settled, its rows are surely not committed.
	settled bool
	err     error
}

// commit reports false if the caller should try alone. So none fails for another's rows, or by another's cancellation.
func (g *shipGroups) commit(ctx context.Context, tx *Txn) (settled bool, _ error) {
	s, member := &tx.steps[0], &shipMember{ctx: ctx, tx: tx}
	line := shipLine{table: s.shape.Table, locks: !s.blind() || tx.node.front.has(tenure.Lock, s.shape.Table.ID)}
	g.mu.Lock()
	group, previous := g.last[line], (*shipGroup)(nil)
	leads := group == nil || group.closed
	if leads {
		if g.last == nil {
			g.last = map[shipLine]*shipGroup{}
		}
		group, previous = &shipGroup{shipLine: line, done: make(chan struct{})}, group
		g.last[line] = group
	}
	group.members = append(group.members, member)
	g.mu.Unlock()
	if leads {
		g.lead(ctx, tx.tickets, group, previous)
	}
	select {
	case <-group.done:
	case <-ctx.Done():
		if g.leave(group, member) {
			return true, context.Cause(ctx)
		}
		<-group.done
	}
	return member.settled, member.err
}

func (g *shipGroups) leave(group *shipGroup, member *shipMember) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !group.closed {
		group.members = slices.DeleteFunc(group.members, func(m *shipMember) bool { return m == member })
	}
	return !group.closed
}

func (g *shipGroups) lead(ctx context.Context, held *tickets, group, previous *shipGroup) {
	var err error
	if group.locks { // which comes after the previous group's, and is asked for while that is on its way
		err = held.lock(ctx, tenure.Lock, group.table.ID)
	} else if previous != nil {
		select {
		case <-previous.done:
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	g.mu.Lock()
	group.closed = true
	g.mu.Unlock()
	if err == nil {
		err = group.write(ctx, held)
	}
	held.unlock()
	group.settle(err)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.last[group.shipLine] == group {
		delete(g.last, group.shipLine)
	}
	close(group.done)
}

// write resolves each member's rows on top of those before it.
func (group *shipGroup) write(ctx context.Context, held *tickets) (err error) {
	defer sqlerr.Recover(&err)
	var rows storage.Write
	var draft storage.Draft
	written := 0
	for i, m := range group.members {
		s, trial := &m.tx.steps[0], &m.tx.trial
		trial.draft = draft
		if m.err = context.Cause(m.ctx); m.err == nil {
			m.err = trial.advance(m.ctx, m.tx, nil)
		}
		if m.err != nil || len(trial.writes[0]) == 0 {
			continue
		}
		rows, written = append(rows, trial.writes[0]...), written+1
		if group.locks && i < len(group.members)-1 {
			draft.Add(s.shape, trial.writes[0], s.rule != nil)
		}
	}
	if written == 0 {
		return nil
	}
	op := &operation{kind: commitRows, writes: []tableWrite{newTableWrite(group.table, rows.Tablets())}}
	return held.shipUntilTaken(ctx, &entry{operation: op}, rows, written)
}

// settle gives each member its outcome. An answer that may rest on another's rows counts only if those are committed.
func (group *shipGroup) settle(err error) {
	unknown := errors.Is(err, consensus.ErrUnknownOutcome)
	for _, m := range group.members {
		m.settled = err == nil || unknown || errors.Is(err, consensus.ErrNoMaster) || len(group.members) == 1
		if writes := m.tx.trial.writes; unknown && (len(writes) == 0 || len(writes[0]) == 0) {
			m.err = harmless(err)
		} else if err != nil {
			m.err = err
		}
	}
}
