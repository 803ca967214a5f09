package txn

import (
	"context"
	"slices"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/storage"
	"tidemark/internal/txn/chronicle"
	"tidemark/internal/vector"
)

// A step of a table that keeps a history has its rows for that in one of two ways. Rows that are sorted lose their
// repeats, so they are recorded as they arrive, in the step's own history. Loose rows and those that a rule makes are
// recorded as the transaction commits, in its rehearsal.
//
// The transactions that share a version are told apart by their times. One that is a single step of the second kind takes
// its time under the table's lock. Any other has older times, and so sees to it that it is the first in its version.

func (tx *Txn) newRecorder(ctx context.Context, shape *storage.Shape, s *step) *chronicle.Recorder {
	origin := chronicle.Origin{Time: s.time, Operation: s.operation}
	if tx.claim != nil {
		origin.Label = tx.claim.record.Label
	}
	return chronicle.New(ctx, tx.node.store, shape, origin, func(tablet catalog.ID) catalog.ID { return tx.node.ownerOf(shape.Table, tablet) })
}

// ownerOf also knows the tablets that a rewrite has taken from the table since, whose rows are ported at the commit.
func (n *Node) ownerOf(table *catalog.Table, tablet catalog.ID) catalog.ID {
	n.machine.mu.Lock()
	owner := n.machine.state.Owners[tablet]
	n.machine.mu.Unlock()
	if owner != 0 {
		return owner
	}
	for _, list := range table.Lists() {
		if at := slices.IndexFunc(list, func(p *catalog.Partition) bool { return slices.Contains(p.Tablets, tablet) }); at >= 0 {
			return list[at].ID
		}
	}
	return 0
}

// recorded returns a step of the history that has a recorder's rows, and closes that.
func recorded(recorder *chronicle.Recorder, failure error) (*step, error) {
	defer recorder.Close()
	if failure != nil {
		return nil, failure
	}
	rows, err := recorder.Finish()
	if err != nil {
		return nil, err
	}
	return &step{shape: recorder.Shape.History, rows: rows}, nil
}

// keepHistory is for a new writer to a table that has one.
func (w *Writer) keepHistory(ctx context.Context) {
	w.time, w.operation = w.tx.node.clock.Next(), catalog.WholeWrite
	w.stage.Tee = func(rows storage.Rows, shares []storage.Share) error {
		if w.recorder == nil {
			w.recorder = w.tx.newRecorder(ctx, w.shape, &w.step)
		}
		return w.recorder.Add(rows, shares)
	}
}

// Updates says that the rows are stored ones with some values changed. Call it before any are added.
func (w *Writer) Updates() { w.operation = catalog.Update }

// recordResolved leaves the history to the commit, which gets every staged row.
func (w *Writer) recordResolved() {
	if w.stage.Tee = nil; w.shape.KeepsRepeats() {
		w.stage.KeepEveryRow()
	}
	if _, partial := w.rule.(DurableRule); partial {
		w.operation = catalog.Partial
	} else if whole, may := w.rule.(storage.WholeRule); !may || !whole.WritesWholeRows() {
		w.Updates()
	}
}

// finish makes the writer's step whole.
func (w *Writer) finish(ctx context.Context) (err error) {
	if w.rows, err = w.stage.Finish(); err != nil {
		return err
	}
	if w.clearing != nil {
		err = w.clear(ctx)
	}
	if w.recorder != nil {
		w.history, err = recorded(w.recorder, err)
	}
	if err != nil {
		w.rows.Discard()
	}
	return err
}

// recordEmptied notes a writer's clearing in the history, together with its rows.
func (w *Writer) recordEmptied(ctx context.Context, partitions []*catalog.Partition) error {
	if w.recorder == nil {
		w.recorder = w.tx.newRecorder(ctx, w.shape, &w.step)
		if err := w.recorder.Copy(w.rows); err != nil {
			return err
		}
	}
	return w.recorder.Emptied(partitions)
}

// lacksHistory reports whether the step has rows that are yet to be recorded.
func (s *step) lacksHistory() bool { return s.shape.History != nil && s.history == nil }

// copyToHistory returns the history of a step that has no rule.
func (tx *Txn) copyToHistory(ctx context.Context, s *step) (*step, error) {
	recorder := tx.newRecorder(ctx, s.shape, s)
	return recorded(recorder, recorder.Copy(s.rows))
}

// timedAtCommit reports whether the transaction takes the time of its changes as it commits.
func (tx *Txn) timedAtCommit() bool { return len(tx.steps) == 1 && tx.steps[0].history == nil }

// admit is Store.Admit for a step and its history.
func (tx *Txn) admit(ctx context.Context, s *step) error {
	err := tx.node.store.Admit(ctx, s.rows)
	if err != nil || s.shape.History == nil {
		return err
	}
	return tx.node.store.AdmitTo(ctx, s.shape.Table.History.Tablets)
}

// orderHistory needs the locks. In a cluster only those that are timed at the commit share a version.
func (tx *Txn) orderHistory() error {
	if tx.tickets != nil || tx.timedAtCommit() || !slices.ContainsFunc(tx.steps, func(s step) bool { return s.shape.History != nil }) {
		return nil
	}
	return tx.node.committer.drain()
}

// record adds the history of a step to a rehearsal for the commit. With a rule, that comes of its resolution.
func (r *rehearsal) record(ctx context.Context, tx *Txn, s *step, resolution *storage.Resolution) (rows storage.Write, err error) {
	if tx.timedAtCommit() {
		s.time = tx.node.clock.Next()
	}
	var history *step
	if resolution == nil {
		history, err = tx.copyToHistory(ctx, s)
	} else {
		var recorder *chronicle.Recorder
		resolution.Witness = func(shape *storage.Shape, tablet catalog.ID, whole *vector.Batch) error {
			if recorder == nil {
				recorder = tx.newRecorder(ctx, shape, s)
			}
			return recorder.Put(tablet, whole)
		}
		if rows, err = tx.node.resolve(ctx, resolution); recorder == nil {
			return rows, err
		}
		history, err = recorded(recorder, err)
	}
	if err != nil {
		rows.Discard()
		return nil, err
	}
	if len(history.rows) > 0 {
		r.history = append(r.history, history)
	}
	return rows, nil
}

// histories returns the transaction's steps of history tables, as far as it has come.
func (tx *Txn) histories() []*step {
	all := slices.Clip(tx.trial.history)
	for i := range tx.steps {
		if history := tx.steps[i].history; history != nil {
			all = append(all, history)
		}
	}
	return all
}

// withHistory returns rows followed by all that the transaction has for history tables.
func (tx *Txn) withHistory(rows storage.Write) storage.Write {
	for _, history := range tx.histories() {
		rows = append(slices.Clip(rows), history.rows...)
	}
	return rows
}

// withHistoryWrites is withHistory for the description of the rows, which has one entry for a table.
func (tx *Txn) withHistoryWrites(writes []tableWrite) []tableWrite {
	for _, history := range tx.histories() {
		write := newTableWrite(history.shape.Table, history.rows.Tablets())
		if at := slices.IndexFunc(writes, func(w tableWrite) bool { return w.table == write.table }); at >= 0 {
			writes[at].tablets = slices.Compact(slices.Sorted(slices.Values(append(write.tablets, writes[at].tablets...))))
		} else {
			writes = append(writes, write)
		}
	}
	return writes
}

// condenseHistory gives the last of some steps, which are listed last first, the history of them all.
func (tx *Txn) condenseHistory(ctx context.Context, indexes []int) (_ *step, err error) {
	var rows storage.Write
	for _, i := range indexes {
		s := &tx.steps[i]
		if s.history == nil {
			if s.history, err = tx.copyToHistory(ctx, s); err != nil {
				return nil, err
			}
		}
		rows = append(rows, s.history.rows...)
	}
	condensed := &step{shape: tx.steps[indexes[0]].shape.History}
	condensed.rows, err = tx.node.store.Condense(ctx, condensed.shape, rows)
	return condensed, err
}

// portHistory converts the history of a step for its table as that is now. One that the table no longer keeps goes.
func (tx *Txn) portHistory(ctx context.Context, s *step, now *catalog.Table) error {
	if s.history == nil {
		return nil
	}
	if now.History != nil && now.History.Table == s.history.shape.Table.ID {
		return tx.portStep(ctx, s.history, tx.node.store.Shape(now).History.Table)
	}
	s.history.discard()
	s.history = nil
	return nil
}

// resumeHistory takes the rows of the history out of those that a pre-committed load has parked.
func (n *Node) resumeHistory(s *step, parkedAt time.Time) {
	if s.shape.History == nil {
		return
	}
	s.time, s.operation = n.clock.After(parkedAt.Add(time.Millisecond)), catalog.WholeWrite
	if s.rule != nil {
		s.operation = catalog.Partial
	}
	var own, history storage.Write
	for i, piece := range s.rows {
		if slices.Contains(s.shape.Table.History.Tablets, s.rows.TabletAt(i)) {
			history = append(history, piece)
		} else {
			own = append(own, piece)
		}
	}
	if s.rows = own; history != nil {
		s.history = &step{shape: s.shape.History, rows: history}
	}
}

// checkHistoryMayEnd refuses to let a table's history go while a pre-committed load has rows for it.
func (n *Node) checkHistoryMayEnd(change catalog.Change) error {
	if altered := change.Table; change.Action != catalog.AlterTable || altered == nil || altered.History == nil || altered.KeepsHistory() {
		return nil
	}
	_, table := n.Catalog().TableByID(change.TableID)
	if table == nil || !table.KeepsHistory() {
		return nil
	}
	lists := table.Lists()
	return n.checkNoneWaits(slices.Concat(lists[:]...), "commit or abort it first")
}

// RecordExisting adds to a table's history, as rows that it had before that began, those that read passes on. They have
// the table's columns by position, and each call's belong to one partition.
func (tx *Txn) RecordExisting(ctx context.Context, table *catalog.Table, read func(put func(*catalog.Partition, *vector.Batch) error) error) error {
	origin := &step{time: tx.node.clock.Next(), operation: catalog.Existing}
	recorder := tx.newRecorder(ctx, tx.node.store.Shape(table), origin)
	turn := 0
	history, err := recorded(recorder, read(func(partition *catalog.Partition, batch *vector.Batch) error {
		turn++
		return recorder.Put(partition.Tablets[turn%len(partition.Tablets)], batch)
	}))
	if err == nil && len(history.rows) > 0 {
		tx.steps = append(tx.steps, *history)
	}
	return err
}
