package storage

import (
	"context"
	"slices"
	"sync"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/merge"
	"tidemark/internal/storage/rowset"
)

// Conflicts is what has become of the rows of a Unique table.
type Conflicts struct {
	Written int64
	merge.Tally
	// Unmerged says that some rows have not met the others of their key yet, in a table that merges on read.
	Unmerged bool
	// Since is when the counts began. They are kept in memory only.
	Since time.Time
}

// Include adds the counts of other rows.
func (c *Conflicts) Include(other Conflicts) {
	c.Written, c.Unmerged = c.Written+other.Written, c.Unmerged || other.Unmerged
	if c.Add(other.Tally); c.Since.IsZero() || !other.Since.IsZero() && other.Since.Before(c.Since) {
		c.Since = other.Since
	}
}

// TabletConflicts is what one node knows of a tablet. Each replica meets the same rows as it applies commits, but only
// the node that takes a write sees the rows that lose before they are committed.
type TabletConflicts struct {
	// Applied is nil unless the node has a complete replica.
	Applied   *Conflicts
	Unapplied Conflicts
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

func (c *conflictCounts) read() Conflicts {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.Conflicts
}

// countUnapplied is for losers that will never come to a tablet, which may be on another node.
func (s *Store) countUnapplied(tablet catalog.ID, losers merge.Tally) {
	if losers == (merge.Tally{}) {
		return
	}
	counts, known := s.unapplied.Load(tablet)
	if !known {
		counts, _ = s.unapplied.LoadOrStore(tablet, new(conflictCounts))
	}
	counts.(*conflictCounts).add(losers.Replaced+losers.Late, losers)
}

// Conflicts returns what this node has counted for one of a table's tablets.
func (snap *Snapshot) Conflicts(ctx context.Context, table *catalog.Table, id catalog.ID) (found TabletConflicts) {
	if counts, known := snap.store.unapplied.Load(id); known {
		found.Unapplied = counts.(*conflictCounts).read()
	}
	t, err := snap.tablet(id)
	if err != nil {
		return found
	}
	t.catchUp(ctx)
	found.Applied = new(t.conflicts.read())
	t.mu.Lock()
	defer t.mu.Unlock()
	found.Applied.Unmerged = table.Schema.MergesOnRead() && len(t.headLocked().Rowsets) > 1
	return found
}

func rowsIn(commits []*tabletCommit) (rows int64) {
	for _, commit := range commits {
		for _, p := range commit.pieces {
			if rows += int64(p.run.Rows); p.sorted() {
				rows += int64(p.rowset.LiveRows())
			}
		}
	}
	return rows
}

// CountSurvivors returns nil unless all of w is sorted.
func (w Write) CountSurvivors() *rowset.Survivors {
	if slices.ContainsFunc(w, func(p piece) bool { return !p.sorted() }) {
		return nil
	}
	survivors := rowset.NewSurvivors(len(w))
	for _, p := range w {
		p.rowset.Survivors = survivors
	}
	return survivors
}
