package txn

import (
	"context"

	"tidemark/internal/storage"
	"tidemark/internal/storage/rowset"
)

// CommitLoad is Commit for a transaction of one statement. If its table has a sequence, it also counts the rows that
// became the state of their keys. It does not count for a large write to a table that merges on read, which looks at no stored row.
func (tx *Txn) CommitLoad(ctx context.Context) (survivors int64, counted bool, err error) {
	if err := tx.finishWriters(ctx); err != nil {
		tx.Fail(err)
		return 0, false, err
	}
	var tally *rowset.Survivors
	resolved := false
	if len(tx.steps) == 1 && tx.steps[0].shape.Ranks() {
		s := &tx.steps[0]
		mergesOnWrite := s.shape.Table.Schema.MergeOnWrite
		if resolved = s.rule != nil; !resolved && mergesOnWrite && tx.tickets == nil {
			tally = s.rows.CountSurvivors()
		}
		if !resolved && tally == nil && (mergesOnWrite || s.rows.InMemory()) {
			survivors, counted = tx.trySurvivors(ctx, s)
		}
	}
	outcome, err := tx.Commit(ctx)
	if resolved {
		return outcome.Inserted + outcome.Replaced, true, err
	}
	if tally != nil {
		survivors, counted = tally.Rows()
	}
	return survivors, counted, err
}

// trySurvivors looks a step's keys up among the rows that are committed by now. What makes it fail is left to the commit.
func (tx *Txn) trySurvivors(ctx context.Context, s *step) (survivors int64, counted bool) {
	snapshot := tx.node.Snapshot()
	defer snapshot.Release()
	trial := storage.Resolution{Shape: s.shape, Staged: s.rows, Rule: asStaged{}, Snapshot: snapshot, OnlyCounts: true}
	_, err := tx.node.resolve(ctx, &trial)
	return trial.Outcome.Inserted + trial.Outcome.Replaced, err == nil
}
