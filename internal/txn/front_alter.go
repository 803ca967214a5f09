package txn

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"maps"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/rpc"
	"tidemark/internal/storage"
	"tidemark/internal/txn/ship"
	"tidemark/internal/txn/tenure"
)

const checkRowsMethod = rpc.StreamMethod("writes.check")

func isBuilding(table *catalog.Table) bool {
	return table != nil && table.Schema != nil && slices.ContainsFunc(table.Schema.Rollups, func(r *catalog.Rollup) bool { return r.Building })
}

// change is Node.change in a cluster. Only an edit of partitions keeps commits out, and only those to its table.
func (f *frontEnd) change(ctx context.Context, change catalog.Change) (result *outcome, err error) {
	op := &operation{kind: guardChange}
	if !change.Partitions.Empty() {
		lock, err := f.hold(ctx, tenure.Lock, change.TableID)
		if err != nil {
			return nil, err
		}
		defer f.release(lock)
		if err := f.node.checkEdit(ctx, change); err != nil {
			return nil, err
		}
		op.locks = []tenure.Ticket{lock}
	}
	if change.Action == catalog.CreateUnpublishedTable || change.TableID != 0 && isBuilding(change.Table) {
		if op.ticket, err = f.issue(); err != nil {
			return nil, err
		}
	}
	result, err = f.askWith(&entry{change: change, operation: op})
	if op.ticket != 0 && err != nil {
		f.release(op.ticket)
	} else if op.ticket != 0 {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.building[op.ticket] = change.TableID; change.TableID == 0 {
			f.building[op.ticket] = result.table.ID
		}
	}
	return result, err
}

// releaseBuilt closes the tickets of tables that need them no more.
func (f *frontEnd) releaseBuilt() {
	f.mu.Lock()
	defer f.mu.Unlock()
	current := f.node.Catalog()
	maps.DeleteFunc(f.building, func(ticket tenure.Ticket, id catalog.ID) bool {
		if database, table := current.TableByID(id); table != nil && (database.Unpublished[id] != nil || isBuilding(table)) {
			return false
		}
		f.close(ticket)
		return true
	})
}

// rowsCheck asks whether the rows of one tablet of a default partition stay there under an edited table.
type rowsCheck struct {
	Edited *catalog.Table
	Rest   *catalog.Partition
}

// checkRowsStay is Node.checkRowsStay on a replica of each tablet that has ever been written.
func (f *frontEnd) checkRowsStay(ctx context.Context, snapshot *Snapshot, edited *catalog.Table, rest *catalog.Partition) error {
	replicas := f.carrier.At(snapshot)
	for _, tablet := range rest.Tablets {
		if !f.writtenSince(map[catalog.ID]bool{tablet: true}, 0) {
			continue
		}
		one := *rest
		one.Tablets = []catalog.ID{tablet}
		err := storage.ErrBehind
		if replicas.Here(tablet) {
			err = checkRowsIn(ctx, snapshot, edited, &one)
		}
		if errors.Is(err, storage.ErrBehind) {
			err = askRowsCheck(ctx, replicas, rowsCheck{Edited: edited, Rest: &one})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func askRowsCheck(ctx context.Context, replicas *ship.Replicas, check rowsCheck) error {
	question, err := encodeGob(&check)
	if err != nil {
		return err
	}
	objection, err := replicas.Call(ctx, checkRowsMethod, check.Rest.Tablets[0], question)
	if len(objection) > 0 {
		return errors.New(string(objection))
	}
	return err
}

func (f *frontEnd) serveRowsCheck(ctx context.Context, stream *rpc.Stream) error {
	return f.carrier.Answer(ctx, stream, func(snapshot *Snapshot, question []byte) ([]byte, error) {
		var check rowsCheck
		if err := gob.NewDecoder(bytes.NewReader(question)).Decode(&check); err != nil {
			return nil, err
		}
		err := checkRowsIn(ctx, snapshot, check.Edited, check.Rest)
		if stray, found := errors.AsType[strayRowError](err); found {
			return []byte(stray), nil
		}
		return nil, err
	})
}
