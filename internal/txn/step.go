package txn

import (
	"context"
	"errors"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/storage"
	"tidemark/internal/vector"
)

// Rule makes whole rows out of staged and stored ones.
type Rule = storage.Rule

// Found is the stored rows that a Rule is given.
type Found = storage.Found

// Outcome counts what a Rule did.
type Outcome = storage.Outcome

// Redo writes a statement's rows again, computed from a newer snapshot.
type Redo func(context.Context, *Snapshot, *Writer) error

// step is what one statement has staged for one table.
type step struct {
	shape      *storage.Shape
	partitions []*catalog.Partition
	rows       storage.Write
	// rule, if set, makes the rows to write out of the staged ones.
	rule Rule
	// redo is set if the rows were computed from the table as of version readAt.
	redo   Redo
	readAt uint64
}

// blind reports whether the rows are written as they are, whatever is stored.
func (s *step) blind() bool { return s.rule == nil && s.redo == nil }

// rehearsal is what a transaction's first steps come to, on top of some stored rows.
type rehearsal struct {
	// writes has the rows of each step. Those that a rule made belong to the rehearsal.
	writes []storage.Write
	// draft has the first drafted of them.
	draft   storage.Draft
	drafted int
	// outcome is that of the last rule.
	outcome      Outcome
	sawUndecided bool
}

// advance works out the steps that are not yet in the rehearsal. Without a snapshot it reads the
// latest rows, and needs the locks.
func (r *rehearsal) advance(ctx context.Context, tx *Txn, snapshot *Snapshot) error {
	for len(r.writes) < len(tx.steps) {
		s := &tx.steps[len(r.writes)]
		if s.rule == nil {
			r.writes = append(r.writes, s.rows)
			continue
		}
		for ; r.drafted < len(r.writes); r.drafted++ {
			if earlier := &tx.steps[r.drafted]; earlier.shape.Table.Schema.Model == catalog.Unique {
				r.draft.Add(earlier.shape, r.writes[r.drafted], earlier.rule != nil)
			}
		}
		resolution := storage.Resolution{Shape: s.shape, Staged: s.rows, Rule: s.rule, Draft: r.draft, Snapshot: snapshot}
		rows, err := tx.node.resolve(ctx, &resolution)
		if r.sawUndecided = r.sawUndecided || resolution.SawUndecided; err != nil {
			return err
		}
		r.writes, r.outcome = append(r.writes, rows), resolution.Outcome
	}
	return nil
}

// discard empties the rehearsal of the given steps.
func (r *rehearsal) discard(steps []step) {
	for i, rows := range r.writes {
		if steps[i].rule != nil {
			rows.Discard()
		}
	}
	*r = rehearsal{}
}

var errChanged = errors.New("a row has changed since it was read")

// unchangedSince is a rule that writes nothing, and fails unless each key still has the live row that
// it had at a version.
type unchangedSince struct {
	step *step
	// column is the position of the commit version.
	column int
}

func (u unchangedSince) Reads() []int { return []int{u.column} }

func (u unchangedSince) Reduces() bool { return u.step.rule == nil || u.step.rule.Reduces() }

func (u unchangedSince) Apply(staged *vector.Batch, stored *Found) (*vector.Batch, error) {
	for row := range staged.Len {
		if !stored.Live.Has(row) || uint64(stored.Columns[u.column].Int(row)) > u.step.readAt {
			return nil, errChanged
		}
	}
	return &vector.Batch{Len: staged.Len, Live: vector.NewMask(staged.Len)}, nil
}

// ErrAltered is storage.ErrAltered.
var ErrAltered = storage.ErrAltered

// asStaged is a rule that writes the staged rows, so that the stored ones keep only the columns that were added since.
type asStaged struct{}

func (asStaged) Reads() []int { return nil }

func (asStaged) Reduces() bool { return true }

func (asStaged) Apply(staged *vector.Batch, _ *Found) (*vector.Batch, error) { return staged, nil }

// refresh does a step again if it was computed from rows that have changed since. It needs the lock.
func (tx *Txn) refresh(ctx context.Context, s *step) error {
	if tx.node.untouched(s.rows, s.readAt) {
		return nil
	}
	check := unchangedSince{step: s, column: s.shape.Table.Schema.WithRole(catalog.CommitVersion)}
	_, err := tx.node.resolve(ctx, &storage.Resolution{Shape: s.shape, Staged: s.rows, Rule: check})
	if !errors.Is(err, errChanged) {
		return err
	}
	if err := tx.node.committer.drain(); err != nil {
		return err
	}
	snapshot := tx.node.Snapshot()
	defer snapshot.Release()
	if _, now := snapshot.Catalog.TableByID(s.shape.Table.ID); now != nil && !now.Schema.SameColumns(s.shape.Table.Schema) {
		if dropped := func(c catalog.Column) bool { return now.Schema.Position(c.ID) < 0 }; slices.ContainsFunc(s.shape.Table.Schema.Columns, dropped) {
			return ErrAltered
		}
		if s.rule == nil {
			s.rule = asStaged{}
		}
	}
	w := tx.Writer(ctx, s.shape.Table, s.partitions)
	defer tx.closeWriters()
	if s.rule != nil {
		w.ResolveBy(s.rule)
	}
	if err := s.redo(ctx, snapshot, w); err != nil {
		return err
	}
	rows, err := w.stage.Finish()
	if err == nil {
		s.rows.Discard()
		s.rows, s.rule = rows, w.rule
	}
	return err
}

// condense moves to files the rows that a long transaction holds in memory, as far as they are blind
// and no other step on their table follows them.
func (tx *Txn) condense(ctx context.Context) error {
	tx.trial.discard(tx.steps)
	movable, closed := make(map[catalog.ID][]int), make(map[catalog.ID]bool)
	for i, s := range slices.Backward(tx.steps) {
		table := s.shape.Table
		later := movable[table.ID]
		if !s.blind() || !s.rows.InMemory() || len(later) > 0 && tx.steps[later[0]].shape.Table != table {
			closed[table.ID] = true
		}
		if !closed[table.ID] {
			movable[table.ID] = append(later, i)
		}
	}
	for _, indexes := range movable {
		var rows storage.Write
		for _, i := range slices.Backward(indexes) {
			rows = append(rows, tx.steps[i].rows...)
		}
		last := &tx.steps[indexes[0]]
		condensed, err := tx.node.store.Condense(ctx, last.shape, rows)
		if err != nil {
			return err
		}
		for _, i := range indexes {
			tx.steps[i].rows = nil
		}
		last.rows = condensed
	}
	tx.steps = slices.DeleteFunc(tx.steps, func(s step) bool { return len(s.rows) == 0 })
	return nil
}
