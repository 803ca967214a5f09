package txn

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/txn/tenure"
)

// gates lets a rewrite find a moment at which to switch its table.
//
// An open transaction that has done more than add rows *holds* its table, as does a pre-committed load: they have been
// promised what could not be kept under other types. A rewrite waits until there are no holds. To that end, and then to
// catch up, it shuts a gate, which delays writers and never stops them.
type gates struct {
	// shut counts the gates, so that writers need no lock while there is none.
	shut    atomic.Int32
	mu      sync.Mutex
	byTable map[catalog.ID]*gate
	holds   map[catalog.ID]int
}

type gate struct {
	opened chan struct{}
	// toAll delays every commit, and not just new holds. None waits longer than patience.
	toAll    bool
	patience time.Duration
}

// set shuts a table's gate, or changes its terms for those who come later.
func (g *gates) set(table catalog.ID, toAll bool, patience time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.byTable == nil {
		g.byTable = map[catalog.ID]*gate{}
	}
	next := &gate{opened: make(chan struct{}), toAll: toAll, patience: patience}
	if current := g.byTable[table]; current != nil {
		next.opened = current.opened
	}
	g.byTable[table] = next
	g.shut.Store(int32(len(g.byTable)))
}

func (g *gates) open(table catalog.ID) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if current := g.byTable[table]; current != nil {
		close(current.opened)
		delete(g.byTable, table)
		g.shut.Store(int32(len(g.byTable)))
	}
}

func (g *gates) countHolds(table catalog.ID, more int) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.holds == nil {
		g.holds = map[catalog.ID]int{}
	}
	holds := g.holds[table] + more
	if g.holds[table] = holds; holds == 0 {
		delete(g.holds, table)
	}
	return holds
}

// passGate waits at a table's gate, if that is shut to the transaction and it has not waited at one yet.
func (tx *Txn) passGate(ctx context.Context, table catalog.ID, toHold bool) {
	if tx.tickets != nil && toHold && !tx.delayed && len(tx.holds) == 0 {
		tx.delayed = tx.node.front.passGate(ctx, table)
	}
	g := &tx.node.gates
	if g.shut.Load() == 0 || tx.delayed || len(tx.holds) > 0 {
		return
	}
	g.mu.Lock()
	shut := g.byTable[table]
	g.mu.Unlock()
	if shut == nil || !shut.toAll && !toHold {
		return
	}
	tx.delayed = true
	select {
	case <-shut.opened:
	case <-time.After(shut.patience):
	case <-ctx.Done():
	}
}

// holdTables holds those to which the last steps do more than add rows, and brings all steps up to date with them.
func (tx *Txn) holdTables(ctx context.Context, last []step) error {
	before := len(tx.holds)
	for i := range last {
		if s, table := &last[i], last[i].shape.Table.ID; (!s.blind() || s.rows.Erases()) && !slices.Contains(tx.holds, table) {
			tx.passGate(ctx, table, true)
			// A switch that has not seen the hold is over before port looks.
			if tx.tickets == nil {
				tx.node.gates.countHolds(table, 1)
			} else if err := tx.tickets.keep(tenure.Promising, table); err != nil {
				return err
			}
			tx.holds = append(tx.holds, table)
		}
	}
	if len(tx.holds) == before {
		return nil
	}
	_, err := tx.port(ctx)
	if err != nil {
		tx.releaseHolds(before)
	}
	return err
}

// releaseHolds lets go of all but the first few.
func (tx *Txn) releaseHolds(first int) {
	for _, table := range tx.holds[first:] {
		if tx.tickets == nil {
			tx.node.gates.countHolds(table, -1)
		}
	}
	tx.holds = tx.holds[:first]
}

func (n *Node) isHeld(table *catalog.Table) bool {
	lists := table.Lists()
	return n.gates.countHolds(table.ID, 0) > 0 || n.front != nil && n.front.has(tenure.Promising, table.ID) ||
		n.checkNoneWaits(slices.Concat(lists[:]...), "") != nil
}
