package txn

import (
	"context"
	"errors"
	"sync"

	"tidemark/internal/catalog"
	"tidemark/internal/vector"
)

// reservations counts the holds on each reserved partition. A partition is released when the
// last is given up and nobody has committed to it.
type reservations struct {
	// mu is held from reading the catalog until the change that follows from it is applied.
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
// the router that knows the targets. It is safe for concurrent use.
func (w *Writer) place(batch *vector.Batch, buf []uint64) (*catalog.Router, []uint64, error) {
	router, turn := w.router.Load(), w.turn.Add(1)
	targets, err := router.Route(batch, turn, buf)
	if err == nil || !w.grows {
		return router, targets, err
	}
	values, err := router.Unplaced(batch)
	if err == nil {
		router, err = w.reserve(values)
	}
	if err == nil {
		targets, err = router.Route(batch, turn, buf)
	}
	return router, targets, err
}

// reserve returns a router that also takes the values.
func (w *Writer) reserve(values []catalog.Tuple) (*catalog.Router, error) {
	r := &w.tx.node.reservations
	r.mu.Lock()
	defer r.mu.Unlock()
	table, err := w.tx.node.withPartitionsFor(w.shape.Table.ID, values)
	if err != nil {
		return nil, err
	}
	partitions := make([]*catalog.Partition, len(values))
	for i, value := range values {
		var reserved bool
		if partitions[i], reserved = table.PartitionFor(value); reserved {
			w.tx.hold(table, partitions[i])
		}
	}
	router := w.router.Load().With(partitions)
	w.router.Store(router)
	return router, nil
}

// hold needs the reservations' lock.
func (tx *Txn) hold(table *catalog.Table, reserved *catalog.Partition) {
	r := &tx.node.reservations
	if r.holders == nil {
		r.holders = make(map[catalog.ID]int)
	}
	r.holders[reserved.ID]++
	tx.reserved = append(tx.reserved, heldPartition{table: table.ID, partition: reserved.ID})
}

// allTablets returns every tablet of an Automatic table to which a commit may come before the
// transaction's own. No partition is reserved from now until the transaction unlocks, which it must
// do without writing again.
func (tx *Txn) allTablets(ctx context.Context, table *catalog.Table) (tablets []catalog.ID, err error) {
	// Those who hold a table's lock may wait for the reservations', so it comes first.
	if err := tx.lock(ctx, table.ID); err != nil {
		return nil, err
	}
	tx.node.reservations.mu.Lock()
	tx.stopsReserving = true
	if _, table = tx.node.Catalog().TableByID(table.ID); table == nil {
		return nil, catalog.ErrTableGone
	}
	tablets = table.TabletsFor(nil, nil)
	for _, partition := range table.Reserved {
		tx.hold(table, partition)
		tablets = append(tablets, partition.Tablets...)
	}
	return tablets, nil
}

// withPartitionsFor returns the table once it has a partition, perhaps a reserved one, for each value.
func (n *Node) withPartitionsFor(id catalog.ID, values []catalog.Tuple) (*catalog.Table, error) {
	for {
		_, table := n.Catalog().TableByID(id)
		if table == nil {
			return nil, catalog.ErrTableGone
		}
		change := catalog.Change{Action: catalog.ReservePartitions, TableID: id}
		for _, value := range values {
			if partition, _ := table.PartitionFor(value); partition == nil {
				change.Values = append(change.Values, value)
			}
		}
		if change.Values == nil {
			return table, nil
		}
		if err := table.CheckRoom(len(change.Values)); err != nil {
			return nil, err
		}
		if err := n.Alter(context.Background(), change); err != nil {
			return nil, err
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
	return n.Alter(context.Background(), change)
}

// releaseAllPartitions is for a start: the writers that reserved partitions before it are gone.
func (n *Node) releaseAllPartitions() (err error) {
	for _, database := range n.Catalog().Databases {
		for _, table := range database.Tables {
			err = errors.Join(err, n.releaseUnheld(table))
		}
	}
	return err
}
