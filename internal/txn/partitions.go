package txn

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"tidemark/internal/catalog"
	"tidemark/internal/txn/tenure"
	"tidemark/internal/vector"
)

// reservations counts the holds on each reserved partition. A partition is released when the
// last is given up and nobody has committed to it.
type reservations struct {
	// mu is held from reading the catalog until the change that follows from it is applied. Every change
	// to partitions takes it.
	mu      sync.Mutex
	holders map[catalog.ID]int
}

// heldPartition is a reserved partition that a transaction has routed rows to.
type heldPartition struct {
	table, partition catalog.ID
}

// AddNoPartitions says that the rows change only keys that exist, so that one which no partition takes
// gives a *catalog.NoPartitionError in any table.
func (w *Writer) AddNoPartitions() { w.grows = false }

// place is Router.Route, but reserves the partitions that an Automatic table lacks. It also returns
// the router that it used. It is safe for concurrent use.
func (w *Writer) place(batch *vector.Batch, buf []uint64) (*catalog.Router, []uint64, error) {
	router, turn := w.router.Load(), w.turn.Add(1)
	for {
		targets, refusal := router.Route(batch, turn, buf)
		if refusal == nil || !w.grows {
			return router, targets, refusal
		}
		values, err := router.Unplaced(batch)
		if len(values) == 0 {
			return nil, nil, cmp.Or(err, refusal)
		}
		if router, err = w.reserve(values); err != nil {
			return nil, nil, err
		}
	}
}

// reserve returns a router that also takes the values.
func (w *Writer) reserve(values []catalog.Tuple) (*catalog.Router, error) {
	mu, tickets := &w.tx.node.reservations.mu, w.tx.tickets
	if tickets != nil {
		mu = &tickets.reserving
	}
	mu.Lock()
	defer mu.Unlock()
	if tickets != nil {
		if err := tickets.keep(tenure.Reserving, w.shape.Table.ID); err != nil {
			return nil, err
		}
	}
	table, err := w.tx.node.withPartitionsFor(w.shape.Table.ID, values)
	if err != nil {
		return nil, err
	}
	all, wanted := table.ReservingRouter(), make(map[*catalog.Partition]bool, len(values))
	for _, value := range values {
		wanted[all.Find(value)] = true
	}
	var held []*catalog.Partition
	for _, partition := range table.Reserved {
		if wanted[partition] {
			w.tx.hold(table, partition)
			held = append(held, partition)
		}
	}
	router := w.router.Load().Holding(table, held)
	w.router.Store(router)
	return router, nil
}

// hold needs the reservations' lock. In a cluster a ticket holds all those of a table instead.
func (tx *Txn) hold(table *catalog.Table, reserved *catalog.Partition) {
	if tx.tickets != nil {
		return
	}
	r := &tx.node.reservations
	if r.holders == nil {
		r.holders = make(map[catalog.ID]int)
	}
	r.holders[reserved.ID]++
	tx.reserved = append(tx.reserved, heldPartition{table: table.ID, partition: reserved.ID})
}

// allPartitions returns every partition of a table to which a commit may come before the transaction's own.
// None is added or dropped from now until the transaction unlocks, which it must do without writing again.
func (tx *Txn) allPartitions(ctx context.Context, table *catalog.Table) ([]*catalog.Partition, error) {
	// Those who hold a table's lock may wait for the reservations', so it comes first.
	if err := tx.lock(ctx, table.ID); err != nil {
		return nil, err
	}
	if tx.stopsReserving = tx.tickets == nil; tx.stopsReserving {
		tx.node.reservations.mu.Lock()
	}
	if _, table = tx.node.Catalog().TableByID(table.ID); table == nil {
		return nil, catalog.ErrTableGone
	}
	if tx.tickets != nil { // the lock keeps out every commit, so those that are reserved stay empty
		return table.Partitions, nil
	}
	for _, partition := range table.Reserved {
		tx.hold(table, partition)
	}
	return slices.Concat(table.Partitions, table.Reserved), nil
}

// withPartitionsFor returns the table once it has a partition, perhaps a reserved one, for each value.
func (n *Node) withPartitionsFor(id catalog.ID, values []catalog.Tuple) (*catalog.Table, error) {
	for {
		_, table := n.Catalog().TableByID(id)
		if table == nil {
			return nil, catalog.ErrTableGone
		}
		change := catalog.Change{Action: catalog.ReservePartitions, TableID: id}
		all := table.ReservingRouter()
		for _, value := range values {
			if all.Find(value) == nil {
				change.Values = append(change.Values, value)
			}
		}
		if change.Values == nil {
			return table, nil
		}
		if err := table.CheckRoom(len(change.Values), len(change.Values)*table.Buckets); err != nil {
			return nil, err
		}
		if _, err := n.change(context.Background(), change); err != nil {
			return nil, harmless(err)
		}
	}
}

// releasePartitions lets go of those that the transaction came to hold after the first few, once their
// rows are committed or discarded.
func (tx *Txn) releasePartitions(first int) {
	if len(tx.reserved) <= first {
		return
	}
	r, tables := &tx.node.reservations, map[catalog.ID]bool{}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, held := range tx.reserved[first:] {
		if r.holders[held.partition]--; r.holders[held.partition] == 0 {
			delete(r.holders, held.partition)
			tables[held.table] = true
		}
	}
	tx.reserved = tx.reserved[:first]
	for id := range tables {
		if _, table := tx.node.Catalog().TableByID(id); table != nil {
			_ = tx.node.releaseUnheld(table) // the log has failed, and the next start does it
		}
	}
}

// releaseUnheld releases the table's reserved partitions that nobody holds.
func (n *Node) releaseUnheld(table *catalog.Table) error {
	change := catalog.Change{Action: catalog.ReleasePartitions, TableID: table.ID}
	for _, partition := range table.Reserved {
		if n.reservations.holders[partition.ID] == 0 {
			change.Released = append(change.Released, partition.ID)
		}
	}
	if change.Released == nil {
		return nil
	}
	_, err := n.change(context.Background(), change)
	return err
}
