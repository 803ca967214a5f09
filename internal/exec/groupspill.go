package exec

import (
	"slices"
	"sync"

	"tidemark/internal/exec/spill"
	"tidemark/internal/function/aggregate"
	"tidemark/internal/vector"
)

// An aggregation that runs short of memory freezes: its tables take no more groups. A row of a group
// that some table has is still added there, and the others are spilled by the hash of their keys.
// So each group is wholly in memory or wholly on disk, and no state is ever written. Once the groups
// in memory are emitted, each part on disk is aggregated in the same way by one worker.
//
// States that grow with their rows, such as a median's, would outgrow a frozen table. So with them
// all further rows are spilled, and the groups in memory wait to be merged into their parts.

// maxSplitLevel is the level from which groups are no longer split between memory and disk. Parts
// are small by then, unless a few groups have all the rows, and those have to fit.
const maxSplitLevel = 2

// splitsGroups reports whether a frozen grouping spills the rows of the groups that it has too.
func (g *grouping) splitsGroups() bool {
	return g.level < maxSplitLevel && slices.ContainsFunc(g.functions, func(f *aggregate.Function) bool { return !f.Compact })
}

// groupFeed is one form of the input of a grouping: batches of its keys, and then the arguments of calls.
type groupFeed struct {
	grouping *grouping
	calls    []call

	mu      sync.Mutex
	spilled *overflow // nil until a row is spilled
}

func (g *grouping) newFeed(calls []call) *groupFeed {
	f := &groupFeed{grouping: g, calls: calls}
	g.feeds = append(g.feeds, f)
	return f
}

// on returns a worker's operator for the feed.
func (f *groupFeed) on(w *worker) operator {
	return func(batch *vector.Batch) error { return f.add(w, batch) }
}

func (f *groupFeed) add(w *worker, batch *vector.Batch) error {
	g := f.grouping
	own := &g.tables[w.index]
	if added, err := own.add(w, g, batch, f.calls); added || err != nil {
		return err
	}
	own.absent = own.absent.CopyOfLive(batch.Live, batch.Len)
	for i := 0; i < len(g.tables) && !g.splitsGroups(); i++ {
		if err := g.tables[(w.index+i)%len(g.tables)].addKnown(batch, own.absent, f.calls); err != nil || !own.absent.Any() {
			return err
		}
	}
	spilled, err := f.open()
	if err != nil {
		return err
	}
	return spilled.add(&vector.Batch{Columns: batch.Columns, Len: batch.Len, Live: own.absent})
}

func (f *groupFeed) open() (_ *overflow, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if g := f.grouping; f.spilled == nil {
		keys := make([]int, len(g.keyTypes))
		for i := range keys {
			keys[i] = i
		}
		f.spilled, err = g.newOverflow(keys, g.level)
	}
	return f.spilled, err
}

// closeFeeds follows the last batch of the feeds so far.
func (g *grouping) closeFeeds() error {
	for _, f := range g.feeds {
		if f.spilled != nil && f.spilled.files == nil {
			if err := f.spilled.finish(); err != nil {
				return err
			}
		}
	}
	return nil
}

// guardedTable is a worker's table, which the others also use once the grouping is frozen.
type guardedTable struct {
	mu    sync.Mutex
	table *groupTable // nil until it has a batch
	// absent is the worker's own: the rows of its batch that no table has taken.
	absent vector.Mask
}

// add takes a whole batch, or reports that the grouping is frozen. It decides under the lock, so
// whoever has seen the grouping frozen and then takes the lock finds the table's final groups.
func (t *guardedTable) add(w *worker, g *grouping, batch *vector.Batch, calls []call) (bool, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if g.frozen.Load() {
		return false, nil
	}
	if t.table == nil {
		t.table = newGroupTable(g)
	} else if !t.table.makeRoom(batch.Len) {
		g.frozen.Store(true)
		return false, nil
	}
	if err := t.table.growAhead(w, batch.Len); err != nil {
		t.table.memory.free()
		t.table = nil // it may still be growing
		return false, err
	}
	return true, t.table.add(batch, calls)
}

// addKnown takes those of the absent rows whose groups it has, and unmarks them.
func (t *guardedTable) addKnown(batch *vector.Batch, absent vector.Mask, calls []call) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.table == nil {
		return nil
	}
	return t.table.addKnown(batch, absent, calls)
}

// partitioner returns one of those that have taken rows, which all hash alike, or nil.
func (g *grouping) partitioner() *spill.Partitioner {
	for _, f := range g.feeds {
		if f.spilled != nil {
			return f.spilled.partitioner
		}
	}
	return nil
}

// listByPart fills the table's byPart.
func (t *groupTable) listByPart(w *worker, partitioner *spill.Partitioner) error {
	const listBytes = 8 // for each group, in a list that doubles
	if err := t.memory.cover(t.size() + listBytes*t.len()); err != nil {
		return err
	}
	t.byPart = new([spill.Fanout][]uint32)
	keys := vector.Batch{Columns: vector.NewVectors(len(t.keyTypes))}
	return w.eachRange(t.len(), func(from, to int) error {
		t.groups, keys.Len = vector.Sequence(t.groups, from, to), to-from
		t.decode(keys.Columns, t.groups)
		partitioner.Locate(t.byPart, &keys, uint32(from))
		return nil
	})
}

// emitPart aggregates one part of the spilled rows, with any groups of it that wait in the tables,
// and pushes the result into out.
func (g *grouping) emitPart(w *worker, part int, out *groupWriter) error {
	inner := g.newGrouping(g.keyTypes, g.functions)
	inner.level = g.level + 1
	defer inner.free()
	for _, table := range g.usedTables() {
		if groups := table.byPart[part]; len(groups) > 0 {
			if err := inner.tableOf(w).merge(w, table, groups); err != nil {
				return err
			}
		}
	}
	for _, outer := range g.feeds {
		if outer.spilled == nil {
			continue
		}
		if err := w.replay(outer.spilled.files[part], inner.newFeed(outer.calls).on(w)); err != nil {
			return err
		}
		outer.spilled.files[part].Remove()
		if err := inner.closeFeeds(); err != nil {
			return err
		}
	}
	return inner.emitAlone(w, out)
}

// emitAlone is emit for a grouping that one worker has filled, on that worker.
func (g *grouping) emitAlone(w *worker, out *groupWriter) error {
	table, partitioner := g.tables[w.index].table, g.partitioner()
	switch {
	case table == nil:
		return nil
	case partitioner != nil && g.splitsGroups():
		if err := table.listByPart(w, partitioner); err != nil {
			return err
		}
	default:
		if err := out.writeAll(w, table); err != nil || partitioner == nil {
			return err
		}
		g.freeTables()
	}
	for part := range spill.Fanout {
		if err := g.emitPart(w, part, out); err != nil {
			return err
		}
	}
	return nil
}
