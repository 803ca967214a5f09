package exec

import (
	"slices"

	"tidemark/internal/exec/hashtable"
	"tidemark/internal/exec/spill"
	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// A table closes when it outgrows the cache without shrinking its input much, or runs short of
// memory. It then takes no more groups, and sets their rows aside by hash in a backlog, which goes
// to disk if memory is short. In the end one worker merges each part of all tables and backlogs in a
// small table, which may close in turn. No state is ever written to disk.

const (
	// cachedGroups is about how many groups the processor's cache holds.
	cachedGroups = 1 << 15
	// usualGroupBytes is the size that this assumes.
	usualGroupBytes = 64
	// heirGrowth is how many times more a table may have if its rows were split already.
	heirGrowth = 8
	// If more than one key in rareRepeats has come again, there may not be many more. A table may then
	// have repeatGrowth times the groups.
	rareRepeats, repeatGrowth = 6, 4
	// A table stays open while it has taken goodReduction rows for each group.
	goodReduction = 8
	// A closed table is searched while it has the groups of one row in minHitRatio, and else for one
	// batch in searchInterval.
	minHitRatio    = 3
	searchInterval = 16
	// maxSplitLevel is the level from which states that grow with their rows are no longer split.
	// Parts are small by then, unless a few groups have all the rows, and those have to fit.
	maxSplitLevel = 2
	// reviewAllowances is the share of memory from which backlogs are checked for keys that repeat.
	reviewAllowances = 4
)

func (e *execution) cachedGroups() int {
	if e.CachedRows > 0 {
		return e.CachedRows
	}
	return cachedGroups
}

func (e *execution) partBits() int {
	if e.CachedRows > 0 || e.SpillRows > 0 {
		return 2
	}
	return hashtable.MaxPartBits
}

// groupBacklog is the rows that a closed table has set aside.
type groupBacklog struct {
	held   *hashtable.Backlog // nil until the table first closes
	memory reservation
	// review is the size at which it is next checked for keys that repeat.
	review int
	// rest counts the batches to come for which the table is not searched.
	rest int

	spilled     []spilledFeed // nil until rows are spilled
	spilledRows int

	entries, hits, misses, valueRows []uint32
}

// spilledFeed is the rows of one feed that are on disk.
type spilledFeed struct {
	file    *spill.File
	records [][]int // by part
}

func (b *groupBacklog) rows() int {
	if b.held == nil {
		return 0
	}
	return b.held.Len() + b.spilledRows
}

func (b *groupBacklog) release() {
	if b.held != nil {
		b.held.Release()
	}
	b.memory.free()
}

func (b *groupBacklog) free() {
	b.release()
	for _, feed := range b.spilled {
		feed.file.Remove()
	}
	b.spilled, b.spilledRows, b.rest = nil, 0, 0
}

func (t *groupTable) hasBacklog() bool { return t.backlog.rows() > 0 }

// admits reports whether the table is open for a batch of so many rows.
func (t *groupTable) admits(rows int) bool {
	splittable := t.level < hashtable.MaxSplits && (t.compact || t.level < maxSplitLevel)
	if t.closed || !splittable || len(t.keyTypes) == 0 || t.len() == 0 {
		return !t.closed
	}
	limit := t.limit
	if t.keys.Indexed() && t.CachedRows == 0 {
		limit = max(limit, hashtable.MaxIndexed)
	}
	repeats := t.taken - t.len()
	if repeats*rareRepeats > t.len() {
		limit = max(limit, repeatGrowth*t.cachedGroups())
	}
	t.closed = t.len() > limit && t.taken < goodReduction*t.len() || !t.makeRoom(rows, t.workingBytes())
	return !t.closed
}

// postpone takes rows into a closed table. Their values are the chosen rows of the columns, or all.
func (t *groupTable) postpone(w *worker, feed *groupFeed, keys *hashtable.Rows, values []*vector.Vector, chosen []uint32) error {
	b := &t.backlog
	if b.held == nil {
		streams := make([][]types.Type, len(t.feeds))
		for i, f := range t.feeds {
			streams[i] = f.values
		}
		b.held = t.keys.NewBacklog(t.partBits(), streams)
		if t.CachedRows == 0 {
			b.review = int(reviewAllowances * t.Account.Allowance() / int64(len(t.workers)))
		}
	}
	var rest []uint32 // nil for all
	if t.compact && b.rest == 0 {
		var err error
		if rest, err = t.addKnown(feed, keys, values, chosen); err != nil || len(rest) == 0 {
			return err
		}
	} else {
		b.rest = max(b.rest-1, 0)
	}
	b.held.Add(feed.index, keys, rest, values, b.among(chosen, rest))
	return t.bound(w)
}

// among returns the rows of a batch that are the listed ones of its chosen rows. Nil stands for all.
func (b *groupBacklog) among(chosen, listed []uint32) []uint32 {
	switch {
	case listed == nil:
		return chosen
	case chosen == nil:
		return listed
	}
	b.valueRows = vector.Resize(b.valueRows, len(listed))
	kernel.Gather(b.valueRows, chosen, listed)
	return b.valueRows
}

// addKnown takes the rows whose groups the table has, which keeps frequent keys from making their
// parts large. It returns the others.
func (t *groupTable) addKnown(feed *groupFeed, keys *hashtable.Rows, values []*vector.Vector, chosen []uint32) ([]uint32, error) {
	b, n := &t.backlog, keys.Len()
	b.entries, b.hits, b.misses = vector.Resize(b.entries, n), vector.Resize(b.hits, n+1), vector.Resize(b.misses, n+1)
	t.groups = vector.Resize(t.groups, n+1)
	t.keys.FindRows(b.entries, keys)
	hits, misses, groups, found := b.hits, b.misses, t.groups, 0
	for row, entry := range b.entries {
		hits[found], groups[found], misses[row-found] = uint32(row), entry-1, uint32(row)
		found += int(-entry >> 31) // 1 unless the entry is 0
	}
	if found*minHitRatio < n {
		b.rest = searchInterval - 1
	}
	if t.groups = groups[:found]; found == 0 || len(feed.calls) == 0 {
		return misses[:n-found], nil
	}
	return misses[:n-found], t.update(feed, values, b.among(chosen, hits[:found]))
}

// bound keeps the backlog within the budget, and from growing with the rows if its keys repeat.
func (t *groupTable) bound(w *worker) error {
	b := &t.backlog
	size := b.held.Size()
	fits := t.fits(&b.memory, size, b.held.Len(), t.level)
	if fits && size < b.review {
		return nil
	}
	b.held.Seal()
	if t.compact && b.spilled == nil {
		groups := b.held.Distinct()
		smaller := 2*groups*(t.settled/t.len()) < size || t.CachedRows > 0
		if 2*groups <= b.held.Len() && smaller && t.makeRoom(groups, size) {
			return t.reopen(w, groups)
		}
	}
	if b.review = max(b.review, 2*size); fits {
		return nil
	}
	return t.spill(w)
}

// reopen aggregates the backlog, which has about so many groups, in the table after all.
func (t *groupTable) reopen(w *worker, groups int) error {
	t.closed, t.limit = false, 2*(t.len()+groups)
	defer t.backlog.release()
	for part := range 1 << t.partBits() {
		err := t.readBacklog(w, t, part, part+1, func(feed *groupFeed, keys *hashtable.Rows, values []*vector.Vector) error {
			if err := t.growAhead(w, keys.Len()); err != nil {
				return err
			}
			t.resolveRows(keys)
			return t.update(feed, values, nil)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// readBacklog passes on the rows that a table holds in memory for the parts from..to.
func (t *groupTable) readBacklog(
	w *worker, of *groupTable, from, to int, take func(*groupFeed, *hashtable.Rows, []*vector.Vector) error,
) error {
	for _, feed := range t.feeds {
		err := t.reader.Read(of.backlog.held, feed.index, from, to, func(keys *hashtable.Rows, values []*vector.Vector) error {
			if err := w.step(); err != nil {
				return err
			}
			return take(feed, keys, values)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// spill moves the sealed backlog to disk.
func (t *groupTable) spill(w *worker) error {
	b := &t.backlog
	defer b.release()
	for len(b.spilled) < len(t.feeds) {
		b.spilled = append(b.spilled, spilledFeed{file: t.space.NewFile(), records: make([][]int, 1<<t.partBits())})
	}
	b.spilledRows += b.held.Len()
	columns := vector.NewVectors(len(t.keyTypes))
	for part := range 1 << t.partBits() {
		err := t.readBacklog(w, t, part, part+1, func(feed *groupFeed, keys *hashtable.Rows, values []*vector.Vector) error {
			t.reader.DecodeKeys(columns[:len(t.keyTypes)], b.held)
			columns = append(columns[:len(t.keyTypes)], values...)
			to := &b.spilled[feed.index]
			record, err := to.file.Put(&vector.Batch{Columns: columns, Len: keys.Len()})
			to.records[part] = append(to.records[part], record)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// seal follows the table's last rows, and lets heirs take its parts.
func (t *groupTable) seal(w *worker) (err error) {
	if b := &t.backlog; b.held != nil {
		// Memory has been short, and the operators above will want some.
		if b.held.Seal(); b.spilled != nil {
			err = t.spill(w)
		}
	}
	if err == nil {
		err = t.memory.cover(t.size() + hashtable.BytesPerListed*t.len())
	}
	if err == nil {
		t.parts, err = t.keys.Split(t.partBits(), w.step)
	}
	return err
}

// takeBacklog adds the rows that a sealed table has set aside for the parts from..to.
func (t *groupTable) takeBacklog(w *worker, outer *groupTable, from, to int) error {
	b := &outer.backlog
	switch {
	case !outer.hasBacklog():
		return nil
	case b.spilled == nil:
		return t.readBacklog(w, outer, from, to, func(feed *groupFeed, keys *hashtable.Rows, values []*vector.Vector) error {
			return t.addEncoded(w, feed, keys, values)
		})
	}
	for i, spilled := range b.spilled {
		var reader spill.Reader
		for _, record := range slices.Concat(spilled.records[from:to]...) {
			err := w.step()
			if err == nil {
				err = reader.Push(spilled.file, record, func(batch *vector.Batch) error { return t.add(w, t.feeds[i], batch) })
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
