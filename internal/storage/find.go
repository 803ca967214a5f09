package storage

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/loose"
	"tidemark/internal/storage/merge"
	"tidemark/internal/storage/rowset"
	"tidemark/internal/storage/scan"
	"tidemark/internal/storage/segment"
	"tidemark/internal/vector"
	"tidemark/internal/vector/order"
)

// Finder finds the rows of a Unique table by their full keys. It serves one goroutine, and keeps its
// memory between calls. The zero value is ready.
type Finder struct {
	contest contest
	result  Found
	finder  rowset.Finder
	// unsettled lists the sought keys, in ascending order, that older rows may still win.
	unsettled []uint32
	settled   vector.Mask
	hits      []loose.Dated
	encoded   []byte
	row       rowView
	entered   []*vector.Vector
	scratch   vector.Vector
	// newestLoose is the greatest version among the loose rows that have been met.
	newestLoose int64
	// room bounds the bytes that a search for several keys collects, unless it is 0.
	room int

	// These serve Find alone.
	portion    scan.Portion
	byPosition vector.Batch
	targets    []uint64
	sortKeys   []order.Key
	sorter     order.Sorter
	distinct   []uint32
	standsFor  []uint32
	shown      []int
	marks      [2]uint64
}

// errCrowded asks for a search with fewer keys.
var errCrowded = errors.New("the rows of these keys exceed their share of memory")

// latest is the version at which a tablet also shows the rows that are on their way into the log.
const latest = loose.Undecided

// Find returns a row for each row of key, which has a vector for each key column. Its columns are
// those at the given positions. It is valid until the next call.
func (f *Finder) Find(ctx context.Context, snap *Snapshot, table *catalog.Table, key []*vector.Vector, columns []int) (*Found, error) {
	shape, n := snap.store.Shape(table), key[0].Len
	f.route(shape, key)
	if n == 1 && table.Schema.MergeOnWrite && f.byPosition.Live == nil && !slices.ContainsFunc(columns, shape.blends) {
		if answered, err := f.findOne(ctx, snap, shape, key, columns); answered || err != nil {
			return &f.result, err
		}
	}
	f.listDistinct(key)
	f.begin(shape, key, columns)
	for rest := f.distinct; len(rest) > 0; {
		target, count := f.targets[rest[0]], 1
		for count < len(rest) && f.targets[rest[count]] == target {
			count++
		}
		t, err := snap.tablet(catalog.ID(target))
		if err == nil {
			err = f.search(ctx, t, int64(snap.version), nil, rest[:count])
		}
		if err != nil {
			return nil, err
		}
		rest = rest[count:]
	}
	f.decide(columns)
	return &f.result, nil
}

// decide makes the result from the contest.
func (f *Finder) decide(columns []int) {
	found, result := f.contest.decide(f.standsFor, len(f.standsFor)), &f.result
	result.Len, result.Live, result.Held, result.Columns = found.Len, found.Live, found.Held, result.Columns[:0]
	for _, position := range columns {
		v := found.Columns[rowset.StoredPosition(f.finder.Schema, position)]
		if shape := f.contest.shape; shape.blends(position) {
			v = merge.Effective(v, found.Columns[shape.Table.Schema.Inherited[0]])
		}
		result.Columns = append(result.Columns, v)
	}
}

// route finds the targets of the keys, and leaves those that some partition takes live in byPosition.
func (f *Finder) route(shape *Shape, key []*vector.Vector) {
	schema, batch := shape.Table.Schema, &f.byPosition
	batch.Columns, batch.Len, batch.Live = vector.Resize(batch.Columns, len(schema.Columns)), key[0].Len, nil
	for i, position := range schema.Key {
		batch.Columns[position] = key[i]
	}
	f.targets = shape.Router.Locate(batch, f.targets)
	for row := 0; f.portion != nil && row < batch.Len; row++ {
		if !f.portion.Has(catalog.ID(f.targets[row])) {
			f.targets[row] = 0
		}
	}
	if !slices.Contains(f.targets, 0) {
		return
	}
	batch.Live = vector.NewMask(batch.Len)
	for row, target := range f.targets {
		if target != 0 {
			batch.Live.Set(row)
		}
	}
}

// listDistinct lists one row of each routed key, by target and then by key, and notes for every row
// the one that stands for it.
func (f *Finder) listDistinct(key []*vector.Vector) {
	n := key[0].Len
	f.sortKeys = f.sortKeys[:0]
	for _, column := range key {
		f.sortKeys = append(f.sortKeys, order.Key{Column: column})
	}
	f.sorter.Sort(f.sortKeys, n)
	f.distinct, f.standsFor = f.distinct[:0], vector.Resize(f.standsFor, n)
	for i, end := range f.sorter.Starts[1:] {
		rows := f.sorter.Rows[f.sorter.Starts[i]:end]
		for _, row := range rows {
			f.standsFor[row] = rows[0]
		}
		if f.byPosition.IsLive(int(rows[0])) {
			f.distinct = append(f.distinct, rows[0])
		}
	}
	slices.SortStableFunc(f.distinct, func(a, b uint32) int { return cmp.Compare(f.targets[a], f.targets[b]) })
}

// begin starts looking for keys, each of which is known by its row.
func (f *Finder) begin(shape *Shape, key []*vector.Vector, columns []int) {
	f.contest.reset(shape, columns)
	f.finder.Schema, f.finder.Key, f.finder.Hashes = shape.Table.Schema, key, f.finder.Hashes[:0]
	f.settled = f.settled.Cleared(key[0].Len)
}

// search enters in the contest the rows that a tablet has at a version, and a draft above them, for the
// wanted keys. Those ascend and are distinct.
func (f *Finder) search(ctx context.Context, t *tablet, version int64, draft []layer, wanted []uint32) error {
	if err := f.searchDraft(draft, wanted); err != nil {
		return err
	}
	st, err := f.searchInbox(ctx, t, version, f.newestWins())
	if err != nil {
		return err
	}
	defer st.Release()
	return f.searchRowsets(st.Rowsets)
}

// newestWins holds without a sequence. The search for a key then ends at its first row.
func (f *Finder) newestWins() bool { return len(f.contest.shape.sequences) == 0 }

// searchDraft begins a search.
func (f *Finder) searchDraft(draft []layer, wanted []uint32) error {
	f.unsettled = append(f.unsettled[:0], wanted...)
	for _, above := range slices.Backward(draft) {
		if above.rowset == nil {
			f.searchList(above.list, latest, f.newestWins())
		} else if err := f.searchRowset(above.rowset, true, f.newestWins()); err != nil {
			return err
		}
	}
	return nil
}

// searchRowsets searches those of a state for the unsettled keys, newest first.
func (f *Finder) searchRowsets(rowsets []*rowset.Rowset) error {
	final := len(f.contest.shape.sequences) == 0 || f.finder.Schema.MergeOnWrite
	for i := len(rowsets) - 1; i >= 0 && len(f.unsettled) > 0; i-- {
		if err := f.searchRowset(rowsets[i], i > 0, final); err != nil {
			return err
		}
	}
	return nil
}

// searchInbox searches the rows that wait to be applied, and returns a hold on the state below them.
func (f *Finder) searchInbox(ctx context.Context, t *tablet, version int64, newestWins bool) (*rowset.State, error) {
	// With this many rows for one key, applying them costs less than comparing them again and again.
	const crowdedKey = 16
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.awaitInboxLocked(ctx, version); err != nil {
		return nil, err
	}
	if f.searchList(&t.loose, version, newestWins) > crowdedKey {
		t.wantLocked(t.latest)
	}
	return t.stateAtLocked(uint64(version)).Hold(), nil
}

// awaitInboxLocked returns once every row up to the version is either applied or loose.
func (t *tablet) awaitInboxLocked(ctx context.Context, version int64) error {
	// An inbox is this many times too full only if applying lags.
	const overfull = 4
	for version == latest && t.undecidedSorted > 0 && t.failure == nil {
		if err := t.awaitProgressLocked(ctx); err != nil {
			return err
		}
	}
	mustApply := t.lastSorted
	if t.fullLocked(overfull) {
		mustApply = t.latest
	}
	return t.awaitLocked(ctx, min(mustApply, uint64(version)))
}

// searchList returns the most rows that it found for one key.
func (f *Finder) searchList(list *loose.List, version int64, newestWins bool) (most int) {
	if len(list.Runs) == 0 {
		return 0
	}
	limit, c := math.MaxInt, &f.contest
	if newestWins {
		limit = 1
	}
	f.unsettled = slices.DeleteFunc(f.unsettled, func(key uint32) bool {
		f.encoded = loose.AppendKey(f.encoded[:0], f.finder.Key, int(key))
		f.hits = list.Find(f.hits[:0], f.encoded, version, limit)
		for _, hit := range f.hits {
			c.Decode(hit.Run, hit.Version)
			c.owners = append(c.owners, key)
			f.newestLoose = max(f.newestLoose, hit.Version)
		}
		most = max(most, len(f.hits))
		clear(f.hits)
		return newestWins && len(f.hits) > 0
	})
	return most
}

// searchRowset settles the keys that it finds if final is set.
func (f *Finder) searchRowset(rs *rowset.Rowset, mostlyAbsent, final bool) error {
	c := &f.contest
	before := len(c.owners)
	err := f.finder.Find(rs, f.unsettled, mostlyAbsent, func(at rowset.Place, keys, rows []uint32) error {
		if f.room > 0 && len(c.owners) > 0 && f.finder.Key[0].Len > 1 && c.Size() > f.room {
			return errCrowded
		}
		c.owners = append(c.owners, keys...)
		return f.enter(&c.Columns, rs.Parts[at.Part], at.Block, rows)
	})
	if final && len(c.owners) > before {
		f.settled.SetAll(c.owners[before:])
		f.unsettled = slices.DeleteFunc(f.unsettled, func(key uint32) bool { return f.settled.Has(int(key)) })
	}
	return err
}

// enter adds the listed rows of a block to the columns that c collects.
func (f *Finder) enter(c *loose.Columns, p *rowset.Part, block int, rows []uint32) (err error) {
	schema := f.finder.Schema
	if len(rows) == 1 {
		f.entered, err = f.row.show(f.entered[:0], p, schema, c.Positions, block, int(rows[0]))
		for i, v := range f.entered {
			c.Builder(c.Positions[i]).AppendRow(v, 0)
		}
		return err
	}
	for _, position := range c.Positions {
		v, err := p.Values(schema, position, block, segment.Scan, &f.scratch)
		if err != nil {
			return err
		}
		c.Builder(position).AppendRows(v, rows)
	}
	return nil
}
