package storage

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/merge"
)

// Conflicts is what has become of the rows of a Unique table, on this node and since it started.
type Conflicts struct {
	Written int64
	merge.Tally
	// Unmerged says that some rows have not met the others of their key yet, in a table that merges on read.
	Unmerged bool
}

// conflictCounts is those of a tablet. A nil one counts nothing.
type conflictCounts struct {
	mu sync.Mutex
	Conflicts
}

func (c *conflictCounts) add(written int64, tally merge.Tally) {
	if c == nil || written == 0 && tally == (merge.Tally{}) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Written += written
	c.Add(tally)
}

func (c *conflictCounts) addApplied(tally merge.Tally) { c.add(0, tally) }

// addUnapplied is for losers that will never come to the tablet.
func (c *conflictCounts) addUnapplied(tally merge.Tally) { c.add(tally.Replaced+tally.Late, tally) }

func (s *Store) conflictsOf(tablet catalog.ID) *conflictCounts {
	if t := s.tablets.get(tablet); t != nil {
		return &t.conflicts
	}
	return nil
}

// Conflicts adds up those of the table's tablets that are on this node.
func (s *Store) Conflicts(ctx context.Context, table *catalog.Table) (total Conflicts) {
	for _, id := range table.AllTablets() {
		t, err := s.tablet(id)
		if err != nil {
			continue
		}
		t.catchUp(ctx)
		t.mu.Lock()
		total.Unmerged = total.Unmerged || table.Schema.MergesOnRead() && len(t.headLocked().rowsets) > 1
		t.mu.Unlock()
		t.conflicts.mu.Lock()
		total.Written += t.conflicts.Written
		total.Add(t.conflicts.Tally)
		t.conflicts.mu.Unlock()
	}
	return total
}

func rowsIn(commits []*tabletCommit) (rows int64) {
	for _, commit := range commits {
		for _, p := range commit.pieces {
			if rows += int64(p.run.Rows); p.sorted() {
				rows += int64(p.rowset.liveRows())
			}
		}
	}
	return rows
}

// Survivors counts the rows of a write that hold their keys once its commit is applied, under merge-on-write.
type Survivors struct {
	rows, awaited atomic.Int64
}

// CountSurvivors returns nil unless all of w is sorted.
func (w Write) CountSurvivors() *Survivors {
	if slices.ContainsFunc(w, func(p piece) bool { return !p.sorted() }) {
		return nil
	}
	survivors := new(Survivors)
	survivors.awaited.Store(int64(len(w)))
	for _, p := range w {
		p.rowset.survivors = survivors
	}
	return survivors
}

// Rows has no count until all the rows are applied.
func (s *Survivors) Rows() (rows int64, counted bool) { return s.rows.Load(), s.awaited.Load() == 0 }

// countSurvivors takes the rowsets of a commit, and those of the state that it leaves.
func countSurvivors(incoming, rowsets []*rowset) {
	for _, rs := range incoming {
		if rs.survivors == nil {
			continue
		}
		if at := slices.IndexFunc(rowsets, func(now *rowset) bool { return now.id == rs.id }); at >= 0 {
			rs.survivors.rows.Add(int64(rowsets[at].liveRows()))
		}
		rs.survivors.awaited.Add(-1)
	}
}
