package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage"
	"tidemark/internal/storage/scan"
)

// Alter changes the catalog durably.
func (n *Node) Alter(ctx context.Context, change catalog.Change) error {
	_, err := n.alter(ctx, change)
	return err
}

// CreateUnpublished makes a table that only writers who are given it can reach. A PublishTable or a
// DiscardTable must follow, or else the next start discards it.
func (n *Node) CreateUnpublished(ctx context.Context, database string, table *catalog.Table) (*catalog.Table, error) {
	result, err := n.alter(ctx, catalog.Change{Action: catalog.CreateUnpublishedTable, Database: database, Table: table})
	if err != nil {
		return nil, err
	}
	return result.table, nil
}

// BeginHistory is CreateUnpublished for the history of a table, which has its changes from then on. An AlterTable that
// names it publishes it.
func (n *Node) BeginHistory(ctx context.Context, database string, table *catalog.Table, name string) (*catalog.Table, error) {
	change := catalog.Change{
		Action: catalog.CreateUnpublishedTable, Database: database, Table: table.NewHistory(name), BeginsHistory: true, Revision: table.Revision,
	}
	result, err := n.alter(ctx, change)
	if err != nil {
		return nil, err
	}
	return result.table, nil
}

// BeginRewrite logs a change of that kind, and returns the ID of its job.
func (n *Node) BeginRewrite(ctx context.Context, change catalog.Change) (catalog.ID, error) {
	result, err := n.alter(ctx, change)
	if err != nil {
		return 0, err
	}
	return result.lastID, nil
}

func (n *Node) alter(ctx context.Context, change catalog.Change) (*outcome, error) {
	if err := cmp.Or(ctx.Err(), n.checkHistoryMayEnd(change)); err != nil {
		return nil, err
	}
	editsPartitions := !change.Partitions.Empty() || change.Action == catalog.CountTruncation
	result, err := func() (*outcome, error) {
		if editsPartitions && n.front == nil { // so as not to come between a clearing's list of tablets and its commit
			n.reservations.mu.Lock()
			defer n.reservations.mu.Unlock()
		}
		return n.change(ctx, change)
	}()
	if err == nil && change.Action == catalog.AlterTable && change.Table != nil {
		n.recount(change.TableID, change.Table.Schema)
	}
	if err == nil && result.dropped {
		n.forgetDropped()
		n.abortLost()
	}
	return result, err
}

// change logs a change, at a time when no commit is under way.
func (n *Node) change(ctx context.Context, change catalog.Change) (*outcome, error) {
	if n.front != nil {
		return n.front.change(ctx, change)
	}
	n.committer.catalog.Lock()
	defer n.committer.catalog.Unlock()
	if !change.Partitions.Empty() {
		if err := n.checkEdit(ctx, change); err != nil {
			return nil, err
		}
	}
	return n.logChange(change)
}

// logChange is change for those who keep commits out themselves.
func (n *Node) logChange(change catalog.Change) (*outcome, error) {
	result, err := n.propose(&entry{kind: changeEntry, change: change})
	if err != nil {
		return nil, err
	}
	return result, result.refusals[0]
}

// checkEdit refuses an edit of partitions that would lose or misplace rows which were acknowledged.
func (n *Node) checkEdit(ctx context.Context, change catalog.Change) error {
	_, table := n.Catalog().TableByID(change.TableID)
	if table == nil || table.Revision != change.Revision {
		return catalog.ErrOvertaken
	}
	edited := table.Edited(change.Partitions)
	if dropped := catalog.Dropped(table, edited); !change.Force {
		if err := n.checkNoneWaits(dropped, "commit or abort it first, or use FORCE to abort it"); err != nil {
			return err
		}
	}
	if rest := edited.DefaultPartition(); rest != nil && rest.ID != 0 && edited.Narrowings != table.Narrowings {
		if err := n.checkNoneWaits([]*catalog.Partition{rest}, "commit or abort it first"); err != nil {
			return err
		}
		return n.checkRowsStay(ctx, edited, rest)
	}
	return nil
}

// checkNoneWaits fails if a pre-committed load has rows for one of the partitions.
func (n *Node) checkNoneWaits(partitions []*catalog.Partition, advice string) error {
	for id, tablets := range n.allParked() {
		if at := slices.IndexFunc(partitions, func(p *catalog.Partition) bool { return p.HasAny(tablets) }); at >= 0 {
			return fmt.Errorf("the pre-committed transaction [%d] has rows for partition '%s'; %s", id, partitions[at].Name, advice)
		}
	}
	return nil
}

// checkRowsStay fails if the default partition has a row, or a tombstone that matters, which belongs to
// another partition of the edited table.
func (n *Node) checkRowsStay(ctx context.Context, edited *catalog.Table, rest *catalog.Partition) error {
	snapshot := n.Snapshot()
	defer snapshot.Release()
	if n.front != nil {
		return n.front.checkRowsStay(ctx, snapshot, edited, rest)
	}
	return checkRowsIn(ctx, snapshot, edited, rest)
}

// strayRowError is the objection of checkRowsIn.
type strayRowError string

func (e strayRowError) Error() string { return string(e) }

// checkRowsIn takes the default partition, or a copy of it with some of its tablets.
func checkRowsIn(ctx context.Context, snapshot *Snapshot, edited *catalog.Table, rest *catalog.Partition) error {
	stored, err := snapshot.Scan(ctx, edited, scan.Request{
		Columns: edited.PartitionBy, Partitions: []*catalog.Partition{rest}, Tombstones: len(edited.Schema.Sequence) > 0,
	})
	if err != nil {
		return err
	}
	router, blocks := catalog.NewRouter(edited, nil), stored.NewReader()
	batch := edited.NewBatch()
	for ctx.Err() == nil {
		block, err := blocks.Next()
		if block == nil || err != nil {
			return err
		}
		batch.Len, batch.Live = block.Len, block.Live
		for i, position := range edited.PartitionBy {
			if batch.Columns[position], err = block.Column(i); err != nil {
				return err
			}
		}
		if row := router.FirstOutside(batch, edited.DefaultPartition()); row >= 0 {
			return strayRowError(fmt.Sprintf("the default partition '%s' holds or remembers a row with %s, which would belong to partition '%s'",
				rest.Name, edited.ValueText(batch, row), router.PartitionOf(batch, row).Name))
		}
	}
	return context.Cause(ctx)
}

// checkPlacement fails if rows went to a default partition that may not be theirs any more, or their table has been
// rewritten. The catalog must stay as it is until they are logged.
func (tx *Txn) checkPlacement(rows storage.Write) error {
	for i := range tx.steps {
		if err := tx.node.store.CheckCurrent(tx.steps[i].shape, tx.steps[i].rows); err != nil {
			return err
		}
		then := tx.steps[i].shape.Table
		rest := then.DefaultPartition()
		if rest == nil {
			continue
		}
		if _, now := tx.node.Catalog().TableByID(then.ID); now != nil && now.Narrowings != then.Narrowings && rest.HasAny(rows.Tablets()) {
			return errNarrowed(then, rest)
		}
	}
	return nil
}

func errNarrowed(table *catalog.Table, rest *catalog.Partition) error {
	return sqlerr.New(sqlerr.Conflict,
		"table '%s' gained a partition while rows were written to its default partition '%s'; try again", table.Name, rest.Name)
}

// dropLeftovers is for a start: the statements that reserved partitions or made unpublished tables before it are gone.
func (n *Node) dropLeftovers() (err error) {
	for _, database := range n.Catalog().Databases {
		for id := range database.Unpublished {
			err = errors.Join(err, n.Alter(context.Background(), catalog.Change{Action: catalog.DiscardTable, TableID: id}))
		}
		for _, table := range database.Tables {
			err = errors.Join(err, n.releaseUnheld(table), n.dropUnbuilt(table))
		}
	}
	return err
}
