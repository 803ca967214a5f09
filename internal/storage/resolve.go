package storage

import (
	"context"
	"errors"
	"sync"

	"tidemark/internal/catalog"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage/loose"
	"tidemark/internal/storage/merge"
	"tidemark/internal/storage/rowset"
	"tidemark/internal/storage/segment"
	"tidemark/internal/vector"
)

// Rule makes the rows that a statement writes to a Unique table out of those that it has staged and
// those that are stored. One goroutine at a time uses it.
type Rule interface {
	// Reads returns the positions of the stored columns that Apply needs, besides the sequence.
	Reads() []int
	// Reduces reports whether the staged rows of a key are first reduced to their winner. If not, they
	// are applied one at a time, and each sees what the earlier ones left.
	Reduces() bool
	// Apply gets staged rows with distinct keys, and what each key holds. It returns whole rows with the
	// same keys, of which the live ones are written. All have their columns by position in the schema.
	Apply(staged *vector.Batch, stored *Found) (*vector.Batch, error)
}

// Outcome counts what a Rule did to keys. Rows that lose on their sequence are in none of the first three.
type Outcome struct {
	// Inserted and Replaced count the rows written where there was no live row, and where there was one.
	Inserted, Replaced int64
	// Spared counts the live rows for which nothing was written.
	Spared int64
	// Outranked counts the rows that lost to a live row.
	Outranked int64
}

// Draft is the rows that a transaction has written so far, for its later statements to build on.
// It borrows them. The zero value is empty.
type Draft struct {
	tablets map[catalog.ID][]layer
}

// layer is a rowset or, if that is nil, loose rows.
type layer struct {
	rowset *rowset.Rowset
	list   *loose.List
}

// Add puts rows above the earlier ones. Those that Resolve made on top of these are resolved.
func (d *Draft) Add(shape *Shape, w Write, resolved bool) {
	if d.tablets == nil {
		d.tablets = make(map[catalog.ID][]layer)
	}
	for _, p := range w {
		layers := d.tablets[p.tablet]
		if p.sorted() {
			layers = append(layers, layer{rowset: p.rowset})
		} else {
			if len(layers) == 0 || layers[len(layers)-1].list == nil {
				layers = append(layers, layer{list: new(loose.List)})
			}
			list := layers[len(layers)-1].list
			list.Runs = append(list.Runs, loose.Dated{Run: p.run, Prevails: resolved && len(shape.Table.Schema.Groups) == 0})
		}
		d.tablets[p.tablet] = layers
	}
}

// Resolution is one application of a rule to the rows of a statement.
type Resolution struct {
	Shape  *Shape
	Staged Write
	Rule   Rule
	// The stored rows are those of Draft above those of Snapshot. If that is nil they lie above all that
	// has been added to any bundle, and the caller keeps more from being added to the table.
	Draft    Draft
	Snapshot *Snapshot
	// Replicas is nil on a lone node. It needs a Snapshot.
	Replicas Replicas
	// Witness, if set, is lent all the rows that the rule makes, losers too, with the shape that they have.
	Witness func(shape *Shape, tablet catalog.ID, whole *vector.Batch) error
	// OnlyCounts asks for the Outcome and no rows. Counted has the losers count among the table's Conflicts.
	OnlyCounts, Counted bool

	Outcome Outcome
	// SawUndecided says that the result, or the error, may rest on rows that no snapshot shows yet.
	SawUndecided bool
}

// resolver is the working memory of a Resolution.
type resolver struct {
	*Resolution
	schema *catalog.Schema
	store  *Store
	// tablet is the one with that id, or nil if this node has no complete replica of it.
	id     catalog.ID
	tablet *tablet
	output Stage
	finder Finder
	// carried holds what the keys that repeat have come to, in turns.
	carried [2]contest

	decoded loose.Columns
	// sorted is the staged rows in key order, and batch those of one round.
	sorted             []vector.Selection
	batch              vector.Batch
	gathered           []vector.Vector
	key                []*vector.Vector
	ranks, storedRanks ranks
	// keysAtOnce falls while the stored rows are long.
	keysAtOnce int
	// next and ends have, for each key of the round, its place in sorted and that after its last row.
	next, ends           []uint32
	rows, written, again []uint32
	// displaced marks places in sorted, if reducesLate.
	reducesLate bool
	displaced   vector.Mask
}

var spareResolvers = sync.Pool{New: func() any { return new(resolver) }}

// Resolve returns the whole rows that the staged ones come to. It works through each tablet in key
// order, a batch at a time.
func (s *Store) Resolve(ctx context.Context, resolution *Resolution) (Write, error) {
	if len(resolution.Staged) == 0 {
		return nil, nil
	}
	now, err := s.schemaFor(resolution.Shape, resolution.Staged)
	if err != nil {
		return nil, err
	}
	if now.SameColumns(resolution.Shape.Table.Schema) {
		return s.resolve(ctx, resolution)
	}
	extended, err := resolution.extended(now)
	if err != nil {
		return nil, err
	}
	w, err := s.resolve(ctx, extended)
	resolution.Outcome, resolution.SawUndecided = extended.Outcome, extended.SawUndecided
	return w, err
}

func (s *Store) resolve(ctx context.Context, resolution *Resolution) (w Write, err error) {
	r := spareResolvers.Get().(*resolver)
	r.Resolution, r.schema, r.output = resolution, resolution.Shape.Table.Schema, s.NewStage(ctx, resolution.Shape)
	r.store, r.keysAtOnce, r.finder.room = s, s.Tuning.BlockRows, s.Tuning.foundBytes()
	defer func() {
		resolution.SawUndecided = uint64(r.finder.newestLoose) > s.current.Load().version
		r.output.Close()
		r.Resolution, r.store, r.tablet, r.output, r.finder.newestLoose = nil, nil, nil, Stage{}, 0
		spareResolvers.Put(r)
	}()
	defer sqlerr.Recover(&err)
	for pieces := range resolution.Staged.byTablet() {
		if r.id = pieces[0].tablet; r.Replicas != nil {
			r.tablet, _ = r.Snapshot.tablet(r.id) // the other replicas know best why there is none
		} else if r.tablet, err = s.tablet(r.id); err != nil {
			return nil, err
		}
		if err := r.resolveTablet(ctx, pieces); err != nil {
			return nil, err
		}
	}
	return r.output.Finish()
}

// resolveTablet takes pieces that are all loose or all sorted.
func (r *resolver) resolveTablet(ctx context.Context, pieces Write) error {
	merging := r.Shape.unmerged
	if r.reducesEarly() {
		merging = r.schema
	}
	merger := merge.New(merging)
	defer merger.Close()
	if !pieces[0].sorted() {
		r.decoded.Reset(r.schema, r.Shape.written)
		rows := 0
		for _, p := range pieces {
			r.decoded.Decode(p.run, loose.Undecided)
			rows += p.run.Rows
		}
		if err := merger.Merge([]merge.Piece{{Source: &r.decoded, Len: rows}}); err != nil {
			return err
		}
		return r.resolveSorted(ctx, merger)
	}

	merged := rowset.Stream{Merger: merger, Schema: merging, Use: segment.Once}
	for _, p := range pieces {
		spans, err := (&rowset.Selector{Schema: merging}).AppendSpans(nil, p.rowset)
		if err != nil {
			return err
		}
		merged.Add(spans, !r.reducesEarly())
	}
	budget, working := r.store.Budget, int64(2*(len(pieces)+1)*r.store.Tuning.blockBytes(r.schema))
	budget.Charge(working)
	defer budget.Release(working)
	for {
		more, err := merged.Step()
		if err == nil && more {
			err = r.resolveSorted(ctx, merger)
		}
		if err != nil || !more {
			return err
		}
	}
}

// resolveSorted resolves the merger's result, which has all the rows of each of its keys.
func (r *resolver) resolveSorted(ctx context.Context, merger *merge.Merger) (err error) {
	columns := len(r.schema.Columns)
	r.sorted, r.gathered = vector.Resize(r.sorted, columns), vector.Resize(r.gathered, columns)
	r.batch.Columns = vector.Resize(r.batch.Columns, columns)
	clear(r.batch.Columns)
	defer clear(r.sorted)
	for _, position := range r.Shape.written {
		if r.sorted[position], err = merger.Column(position); err != nil {
			return err
		}
	}
	r.markDisplaced(merger.Len())
	for at, total, repeats := 0, merger.Len(), !r.reducesEarly(); at < total; {
		first := at
		r.next, r.ends = r.next[:0], r.ends[:0]
		for at < total && len(r.next) < r.keysAtOnce {
			r.next = append(r.next, uint32(at))
			for at++; at < total && repeats && r.repeatsKey(at); {
				at++
			}
			r.ends = append(r.ends, uint32(at))
		}
		switch err := r.resolveKeys(ctx); {
		case errors.Is(err, errCrowded):
			at, r.keysAtOnce = first, max(len(r.next)/4, 1)
		case err != nil:
			return err
		case r.keysAtOnce < r.store.Tuning.BlockRows && r.finder.contest.Size() < r.finder.room/4:
			r.keysAtOnce = min(2*r.keysAtOnce, r.store.Tuning.BlockRows)
		}
	}
	return nil
}

func (r *resolver) repeatsKey(at int) bool {
	for _, position := range r.schema.Key {
		column := r.sorted[position]
		if vector.Compare(column.Vector, int(column.Rows[at-1]), column.Vector, int(column.Rows[at])) != 0 {
			return false
		}
	}
	return true
}

// resolveKeys applies the rule to the first row of each key, then to the second of those that have
// one, and so on.
func (r *resolver) resolveKeys(ctx context.Context) error {
	r.gatherRound()
	stored, err := r.findStored(ctx)
	for round := 0; err == nil; round++ {
		var whole *vector.Batch
		if whole, err = r.Rule.Apply(&r.batch, stored); err != nil {
			break
		}
		if err = errors.Join(r.write(whole, stored), context.Cause(ctx)); err != nil || !r.keepRepeated() {
			break
		}
		stored = r.carry(&r.carried[round&1], whole, stored)
		r.gatherRound()
	}
	return err
}

func (r *resolver) gatherRound() {
	r.batch.Len, r.rows = len(r.next), vector.Resize(r.rows, len(r.next))
	for _, position := range r.Shape.written {
		column := r.sorted[position]
		if r.batch.Columns[position] = column.Vector; column.Vector.Len == 1 {
			continue
		}
		for i, at := range r.next {
			r.rows[i] = column.Rows[at]
		}
		r.gathered[position].Gather(column.Vector, r.rows)
		r.batch.Columns[position] = &r.gathered[position]
	}
}

func (r *resolver) findStored(ctx context.Context) (*Found, error) {
	r.key = r.key[:0]
	for _, position := range r.schema.Key {
		r.key = append(r.key, r.batch.Columns[position])
	}
	version := int64(latest)
	if r.Snapshot != nil {
		version = int64(r.Snapshot.version)
	}
	r.rows = vector.Sequence(r.rows, 0, r.batch.Len)
	err := ErrBehind
	if r.tablet != nil {
		r.finder.begin(r.Shape, r.key, r.Rule.Reads())
		err = r.finder.search(ctx, r.tablet, version, r.Draft.tablets[r.id], r.rows)
	}
	if err != nil && !errors.Is(err, errCrowded) && r.Replicas != nil && ctx.Err() == nil {
		r.finder.begin(r.Shape, r.key, r.Rule.Reads())
		if err = r.finder.searchDraft(r.Draft.tablets[r.id], r.rows); err == nil {
			err = r.finder.searchElsewhere(ctx, r.Replicas, r.id)
		}
	}
	if err != nil {
		return nil, err
	}
	return r.finder.contest.decide(r.rows, r.batch.Len), nil
}

// write puts out the live rows of whole that do not lose, and lists them in written.
func (r *resolver) write(whole *vector.Batch, stored *Found) error {
	if whole.Count() > 0 {
		r.ranks, r.storedRanks = r.Shape.ranksOf(r.ranks, whole.Columns), r.Shape.ranksOf(r.storedRanks, stored.Columns)
	}
	if r.Witness != nil {
		if err := r.Witness(r.Shape, r.id, whole); err != nil {
			return err
		}
	}
	r.written = r.written[:0]
	var losers merge.Tally
	for row := range whole.Len {
		switch live := stored.Live.Has(row); {
		case r.reducesLate && r.displaced.Has(int(r.next[row])):
		case !whole.IsLive(row):
			r.Outcome.Spared += count(live)
		case stored.Held.Has(row) && !r.ranks.prevails(r.storedRanks, row):
			r.Outcome.Outranked += count(live)
			losers.Count(merge.Late, !live)
		default:
			r.Outcome.Replaced, r.Outcome.Inserted = r.Outcome.Replaced+count(live), r.Outcome.Inserted+count(!live)
			r.written = append(r.written, uint32(row))
		}
	}
	if r.Counted {
		r.store.countUnapplied(r.id, losers)
	}
	if len(r.written) == 0 || r.OnlyCounts {
		return nil
	}
	return r.output.Put(whole.Columns, r.written, []Share{{Tablet: r.id, To: len(r.written)}})
}

func count(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}

// keepRepeated moves on to the next row of each key that has one, and lists those keys in again.
func (r *resolver) keepRepeated() bool {
	r.again = r.again[:0]
	for key, at := range r.next {
		if at+1 < r.ends[key] {
			r.next[len(r.again)], r.ends[len(r.again)] = at+1, r.ends[key]
			r.again = append(r.again, uint32(key))
		}
	}
	r.next, r.ends = r.next[:len(r.again)], r.ends[:len(r.again)]
	return len(r.again) > 0
}

// carry returns what the keys in again hold once the round's rows are written.
func (r *resolver) carry(c *contest, whole *vector.Batch, stored *Found) *Found {
	c.reset(r.Shape, r.Rule.Reads())
	if !r.reducesLate {
		c.enter(whole.Columns, r.written, r.written)
	}
	r.rows = stored.Held.Rows(r.rows)
	c.enter(stored.Columns, r.rows, r.rows)
	return c.decide(r.again, whole.Len)
}
