package storage

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"golang.org/x/sync/errgroup"

	"tidemark/internal/catalog"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage/rowset"
)

// Conversion copies the rows of a table's tablets into the form that another definition gives them, while commits go
// on. The copy is files that no record names until Install, so a crash leaves nothing of it. One goroutine drives it.
type Conversion struct {
	// Borrow is nil on a lone node. It returns what Lend does on another, for rows that change their bucket.
	Borrow func(tablet catalog.ID, buckets []catalog.ID) (Write, error)

	store    *Store
	from, to *catalog.Table
	// sorting is the shape under which the copy is written.
	sorting *Shape
	// rehashes says that rows may change their bucket, and joinsKeys that different keys may become one.
	rehashes, joinsKeys bool
	sources             map[catalog.ID]*source
	// due counts the rows that have been found to convert, and done those that have been.
	due, done atomic.Int64
	restarted atomic.Bool
	// history says how the rows of the table's history are converted, if it has one. Its sources are among the table's.
	history *Conversion
}

// NewConversion returns one that has copied nothing yet. The caller must close it.
func (s *Store) NewConversion(from, to *catalog.Table) *Conversion {
	// Rows keep their commit versions, which also say which of two arrived later.
	table, schema := *to, *to.Schema
	table.Schema, schema.Columns = &schema, slices.Clone(schema.Columns)
	if version := schema.WithRole(catalog.CommitVersion); version >= 0 {
		schema.Columns[version].Role, schema.Sequence = catalog.Declared, append(slices.Clip(schema.Sequence), version)
	}
	table.History = nil
	c := &Conversion{
		store: s, from: from, to: to, sorting: newShape(&table), sources: map[catalog.ID]*source{},
		rehashes: !from.Schema.Keeps(from.HashBy, to.Schema, to.HashBy), joinsKeys: from.Schema.JoinsKeys(to.Schema),
	}
	if from.History != nil && to.History != nil {
		c.history = s.NewConversion(from.HistoryTable(), to.HistoryTable())
	}
	return c
}

// of returns the conversion that a partition's rows go through.
func (c *Conversion) of(partition *catalog.Partition) *Conversion {
	if c.history != nil && partition.ID == c.from.History.Partition {
		return c.history
	}
	return c
}

// Progress returns the share of the rows so far that are converted. It is safe for concurrent use.
func (c *Conversion) Progress() float64 {
	done, due := c.done.Load(), c.due.Load()
	if c.history != nil {
		done, due = done+c.history.done.Load(), due+c.history.due.Load()
	}
	return float64(done) / float64(max(due, 1))
}

// Lag returns about how many bytes of the partitions' rows are not in the copy. It waits for nothing.
func (c *Conversion) Lag(partitions []*catalog.Partition) (bytes int64) {
	for _, id := range catalog.TabletsOf(partitions) {
		t, through := c.store.tablets.get(id), uint64(0)
		if src := c.sources[id]; src != nil {
			through = src.through()
		}
		t.mu.Lock()
		bytes += sizeOf(rowsetsAfter(t.headLocked().Rowsets, through))
		for _, commit := range t.commits[t.applied:] {
			bytes += commit.cost
		}
		t.mu.Unlock()
	}
	return bytes
}

// CatchUp brings the copy up to all that has been committed to the given partitions, and drops that of any others. It
// reports whether it had to discard that of some tablet instead, which the next call then converts anew.
func (c *Conversion) CatchUp(ctx context.Context, partitions []*catalog.Partition) (restarted bool, err error) {
	before := c.sources
	c.sources = make(map[catalog.ID]*source, len(before))
	c.restarted.Store(false)
	var behind []*source
	for _, partition := range partitions {
		for bucket, id := range partition.Tablets {
			src, t := before[id], c.store.tablets.get(id)
			if t == nil {
				continue
			}
			if src != nil && src.tablet == t {
				delete(before, id)
			} else {
				src = c.of(partition).follow(t, bucket, len(partition.Tablets))
			}
			if c.sources[id] = src; src.fence == nil || src.tablet.latestVersion() > src.fence.version {
				behind = append(behind, src)
			}
		}
	}
	for _, src := range before {
		src.close()
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit((c.store.Workers + 1) / 2) // each tablet also keeps a writer of files busy
	for _, src := range behind {
		group.Go(func() (err error) {
			defer sqlerr.Recover(&err)
			switch err := src.catchUp(ctx); {
			case errors.Is(err, ErrTabletGone), errors.Is(err, ErrBehind):
				return nil
			case src.Conversion == c.history && sqlerr.CodeOf(err) == sqlerr.BadValue:
				return errPastValue
			default:
				return err
			}
		})
	}
	err = group.Wait()
	return c.history != nil && c.history.restarted.Swap(false) || c.restarted.Load(), err
}

// errPastValue quotes no value, since one who may read a table need not be allowed its history.
var errPastValue = sqlerr.New(sqlerr.BadValue, "the table's history has a value that does not convert; delete those rows from the history table")

// Renumbered returns the partitions with tablets of new IDs, counted from first.
func Renumbered(partitions []*catalog.Partition, first catalog.ID) (moved []*catalog.Partition) {
	for _, partition := range partitions {
		edited := *partition
		edited.Tablets = nil
		for range partition.Tablets {
			edited.Tablets, first = append(edited.Tablets, first), first+1
		}
		moved = append(moved, &edited)
	}
	return moved
}

// Install gives the copy of each partition to its Renumbered tablets. They start at a version that is after all commits,
// and come to life with the next catalog that has them. It does not sync. No commit may come between CatchUp and that
// catalog. It returns the present tablets that it had all the rows for, given each one's last commit.
func (c *Conversion) Install(partitions []*catalog.Partition, first catalog.ID, version uint64, last func(catalog.ID) uint64) (done []catalog.ID, _ error) {
	for i, moved := range Renumbered(partitions, first) {
		present := partitions[i].Tablets
		rehashes := c.of(moved).rehashes
		exchanges := rehashes && c.Borrow != nil
		var buckets []catalog.ID
		for bucket, id := range present {
			if exchanges && c.store.tablets.get(id) != nil || c.has(id, last(id)) {
				buckets = append(buckets, catalog.ID(bucket))
			}
		}
		rows, err := c.gather(present, buckets, rehashes, last)
		if err != nil {
			return nil, err
		}
		rowsets := map[catalog.ID][]*rowset.Rowset{}
		for _, p := range rows {
			if rowsets[p.tablet] = append(rowsets[p.tablet], p.rowset); exchanges {
				p.rowset.Version = version // so that all replicas order them alike, whatever their rounds were
			}
		}
		for i := 0; i < len(buckets) && err == nil; i++ {
			err, done = c.install(moved.Tablets[buckets[i]], version, rowsets[buckets[i]]), append(done, present[buckets[i]])
		}
		if rows.Discard(); err != nil {
			return nil, err
		}
	}
	return done, nil
}

func (c *Conversion) install(id catalog.ID, version uint64, rowsets []*rowset.Rowset) error {
	slices.SortStableFunc(rowsets, func(a, b *rowset.Rowset) int { return cmp.Compare(a.Version, b.Version) })
	st := rowset.NewState(version, rowsets) // stays held after an error: the manifest may be on disk
	err := c.store.writeManifest(id, 0, rowset.NewState(0, nil), st, nil, pebble.NoSync)
	if err == nil {
		c.store.converted.Store(id, st)
	}
	return err
}

// has reports whether the copy of a tablet has its last commit.
func (c *Conversion) has(id catalog.ID, last uint64) bool {
	src := c.sources[id]
	return src != nil && src.fence != nil && src.through() >= last && src.tablet == c.store.tablets.get(id)
}

// gather returns the rows for some buckets of a partition, from all of its tablets that may have any.
func (c *Conversion) gather(tablets, buckets []catalog.ID, rehashes bool, last func(catalog.ID) uint64) (rows Write, _ error) {
	for bucket, id := range tablets {
		if _, wanted := slices.BinarySearch(buckets, catalog.ID(bucket)); !wanted && !rehashes || len(buckets) == 0 {
			continue
		}
		more, err := c.Lend(id, last(id), buckets)
		if err != nil && c.Borrow != nil {
			more, err = c.Borrow(id, buckets)
		}
		if err != nil {
			rows.Discard()
			return nil, err
		}
		for _, p := range more {
			p.rowset.ID = c.store.rowsetIDs.Add(1)
		}
		rows = append(rows, more...)
	}
	return rows, nil
}

// Lend returns what a tablet's rows up to its last commit have come to in some buckets, which ascend and stand for
// the tablets of the result. It may run beside Install and other calls of Lend.
func (c *Conversion) Lend(id catalog.ID, last uint64, buckets []catalog.ID) (w Write, _ error) {
	if !c.has(id, last) {
		return nil, ErrBehind
	}
	for bucket, rowsets := range c.sources[id].copied {
		if _, wanted := slices.BinarySearch(buckets, catalog.ID(bucket)); wanted {
			for _, rs := range rowsets {
				w = append(w, piece{tablet: catalog.ID(bucket), rowset: rs})
			}
		}
	}
	return w.copied(), nil
}

// Uninstall deletes what Install has given to those of some tablets that no catalog has taken, and none will.
func (s *Store) Uninstall(tablets []catalog.ID) error {
	for _, id := range tablets {
		if installed, found := s.converted.LoadAndDelete(id); found {
			if err := s.DB.DeleteRange(tabletKey(id, 0, 0), tabletKey(id+1, 0, 0), pebble.NoSync); err != nil {
				return err
			}
			installed.(*rowset.State).Release()
		}
	}
	return nil
}

// takeConverted gives a tablet that nobody knows yet the rows that Install has for it, if any.
func (t *tablet) takeConverted() {
	installed, found := t.store.converted.LoadAndDelete(t.id)
	if !found {
		return
	}
	t.saved = installed.(*rowset.State)
	t.states[0], t.latest = t.saved.Hold(), t.saved.Version
}

// tendSoon is for those who hold the store's lock.
func (t *tablet) tendSoon() { t.spawn(func() { t.withEdit(t.tend) }) }

// Close deletes the copy, as far as it has not been installed.
func (c *Conversion) Close() {
	for _, src := range c.sources {
		src.close()
	}
}
