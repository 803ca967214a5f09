package txn

import (
	"context"

	"tidemark/internal/catalog"
	"tidemark/internal/storage"
)

// Import commits rows that the store has staged for an unpublished table. It owns them from then on.
func (n *Node) Import(ctx context.Context, database *catalog.Database, table *catalog.Table, rows storage.Write) error {
	if len(rows) == 0 {
		return nil
	}
	tx, err := n.Begin(database, "")
	if err != nil {
		rows.Discard()
		return err
	}
	tx.steps = append(tx.steps, step{shape: n.store.Shape(table), rows: rows})
	_, err = tx.Commit(ctx)
	return err
}

// LastCounted returns a value that none which a table's AUTO_INCREMENT column has generated or must leap over exceeds, if there is any.
func (n *Node) LastCounted(table catalog.ID) (last int64, used bool) {
	n.machine.mu.Lock()
	defer n.machine.mu.Unlock()
	last, used = n.machine.state.Counters[table]
	if given := n.machine.state.givenTo(table); !given.empty() {
		return max(last, given.Last), true
	}
	return last, used
}

// CountFrom makes the later values of a table's AUTO_INCREMENT column greater than the given one.
func (n *Node) CountFrom(table *catalog.Table, last int64) error { return n.counter(table).Pass(last) }
