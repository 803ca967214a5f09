package storage

import (
	"context"
	"errors"
	"slices"

	"github.com/zeebo/xxh3"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/remote"
	"tidemark/internal/storage/rowset"
)

// Cold rowsets come first in a tablet, and lie before one of its cuts. One replica makes them, as a compaction whose
// output goes to a bucket. The others install that output in place of their own rowsets before the same cut. Ordinary
// compaction leaves them alone.

// ErrNotNow declines work on cold rows while other work needs them as they are.
var ErrNotNow = errors.New("the rows cannot move just now")

const (
	// coldWaste is the share of deleted rows at which a cold segment is rewritten.
	coldWaste = 0.5
	// coldMergeBytes bounds the cold rowsets that are merged again, which takes as much of the local disk.
	coldMergeBytes = 4 << 30
)

var cooling = appetite{dead: coldWaste / 2, settles: true}

func coldAndWasteful(rs *rowset.Rowset) bool {
	return rs.Cold() && slices.ContainsFunc(rs.Parts, appetite{dead: coldWaste}.wasteful)
}

// cuts returns those of the tablet. The rows of its views stay local, and have none.
func (t *tablet) cuts() []catalog.Cut {
	if t.signature != 0 {
		return nil
	}
	return t.store.Catalog().CutsOf(t.id)
}

func before(cut uint64, rowsets []*rowset.Rowset) []*rowset.Rowset {
	return rowsets[:leading(rowsets, func(rs *rowset.Rowset) bool { return rs.Version <= cut })]
}

// Coolness is how a replica has its rows before a cut.
type Coolness struct {
	// Due says that some are local, or that cold ones have many deleted among them.
	Due bool
	// Through is the version of the last cold rowset, and Objects a hash of all their keys.
	Through, Objects uint64
}

// onCut runs a job on a tablet that has applied the commits so far.
func (s *Store) onCut(ctx context.Context, id catalog.ID, job func(*tablet, context.Context) error) error {
	return s.eachTablet(ctx, []catalog.ID{id}, func(t *tablet, ctx context.Context) error {
		if t.binned.Load() || t.leftAt.Load() != 0 {
			return ErrTabletGone
		}
		return job(t, ctx)
	})
}

// Coolness reads nothing.
func (s *Store) Coolness(ctx context.Context, id catalog.ID, cut uint64) (c Coolness, err error) {
	err = s.onCut(ctx, id, func(t *tablet, _ context.Context) error {
		for _, rs := range before(cut, t.head().Rowsets) {
			if c.Due = c.Due || !rs.Cold() || coldAndWasteful(rs); rs.Cold() {
				c.Through = rs.Version
			}
			for i := 0; i < len(rs.Parts) && rs.Cold(); i++ {
				c.Objects = xxh3.HashStringSeed(rs.Parts[i].Object().Key, c.Objects)
			}
		}
		return nil
	})
	return c, err
}

// claimBefore claims those of the rowsets before a cut that choose picks, and returns nil if it picks none. The caller
// must call end.
func (t *tablet) claimBefore(ctx context.Context, cut uint64, choose func([]*rowset.Rowset) []*rowset.Rowset) (job *rewrite, end func(), err error) {
	if slices.ContainsFunc(before(cut, t.head().Rowsets), (*rowset.Rowset).Resident) {
		if err := t.checkpoint(ctx); err != nil {
			return nil, nil, err
		}
	}
	if slices.ContainsFunc(before(cut, t.head().Rowsets), func(rs *rowset.Rowset) bool { return !rs.Cold() }) {
		defer t.pauseCompaction()()
	}
	t.edit.Lock()
	defer t.edit.Unlock()
	t.mu.Lock()
	fenced := slices.ContainsFunc(t.fencesLocked(), func(fence uint64) bool { return fence < cut })
	t.mu.Unlock()
	rowsets := before(cut, t.head().Rowsets)
	if fenced || slices.ContainsFunc(rowsets, func(rs *rowset.Rowset) bool { return rs.Resident() || !t.unclaimed(rs) }) {
		return nil, nil, ErrNotNow
	}
	inputs := choose(rowsets)
	if len(inputs) == 0 {
		return nil, nil, nil
	}
	job, files := t.claimLocked(inputs, cooling), rowset.NewState(0, inputs)
	return job, func() {
		t.unclaim(job)
		files.Release()
	}, nil
}

// chooseMove picks local rowsets, with the cold ones before them that are no larger, which keeps those few. Failing
// that it picks a cold one that is wasteful.
func chooseMove(rowsets []*rowset.Rowset) []*rowset.Rowset {
	from := leading(rowsets, (*rowset.Rowset).Cold)
	if from == len(rowsets) {
		at := slices.IndexFunc(rowsets, coldAndWasteful)
		return rowsets[max(at, 0) : at+1]
	}
	to := min(len(rowsets), from+maxMergeInputs)
	for from > 0 && to-from < maxMergeInputs && rowsets[from-1].Size() <= min(2*sizeOf(rowsets[from:to]), coldMergeBytes) {
		from--
	}
	return rowsets[from:to]
}

// MoveCold moves a replica's rows before a cut to a resource. Until a checkpoint names the objects the local files
// stay, so a crash leaves only objects that nothing needs.
func (s *Store) MoveCold(ctx context.Context, id catalog.ID, cut uint64, resource *catalog.Resource) error {
	return s.onCut(ctx, id, func(t *tablet, ctx context.Context) error {
		for {
			job, end, err := t.claimBefore(ctx, cut, chooseMove)
			if job == nil {
				return err
			}
			if err := t.move(ctx, job, end, resource); err != nil {
				return err
			}
		}
	})
}

func (t *tablet) move(ctx context.Context, job *rewrite, end func(), resource *catalog.Resource) error {
	defer end()
	if job.schema.MergesOnRead() && len(job.schema.Sequence) > 0 { // later rows may arrive that its tombstones hide
		job.expired = 0
	}
	merged, err := job.run(ctx)
	if err != nil {
		return err
	}
	defer rowset.Unref(merged)
	output := &rowset.Rowset{ID: merged.ID, Version: merged.Version, RepeatsKeys: merged.RepeatsKeys}
	defer rowset.Unref(output)
	for _, p := range merged.Parts {
		if p.Cold() {
			p.Ref()
		} else {
			stub, err := p.Cool(ctx, resource, t.id, nearColumns(job.schema))
			if err != nil {
				return err
			}
			p = p.MovedTo(stub)
		}
		output.Parts = append(output.Parts, p)
	}
	return t.installCold(ctx, job, output)
}

// nearColumns lists those that applying a commit to a merge-on-write table reads, so that it needs no bucket.
func nearColumns(schema *catalog.Schema) (near []catalog.ColumnID) {
	if schema.MergeOnWrite {
		for _, position := range slices.Concat(schema.Key, schema.Sequence, schema.Inherited, []int{schema.WithRole(catalog.DeleteSign)}) {
			near = append(near, schema.Columns[position].ID)
		}
	}
	return near
}

func (t *tablet) installCold(ctx context.Context, job *rewrite, outputs ...*rowset.Rowset) error {
	err := ErrTabletGone
	t.withEdit(func() {
		t.unsavedFiles = true
		err = t.installLocked(job, outputs...)
	})
	if err != nil {
		return err
	}
	return t.checkpoint(ctx)
}

// ColdImage describes a replica's rows before a cut, with the deletes of all commits so far.
func (s *Store) ColdImage(ctx context.Context, id catalog.ID, cut uint64) (image *Image, err error) {
	err = s.onCut(ctx, id, func(t *tablet, _ context.Context) error {
		t.mu.Lock()
		head := t.headLocked()
		offer := newOffer(rowset.NewState(head.Version, before(cut, head.Rowsets)))
		t.mu.Unlock()
		defer offer.Release()
		if leading(offer.state.Rowsets, (*rowset.Rowset).Cold) < len(offer.state.Rowsets) {
			return ErrNotNow
		}
		image = &offer.Image
		return offer.describe()
	})
	return image, err
}

// AdoptCold gives a replica the cold rows of another in place of its own before a cut. Fetch returns the other's
// ColdImage, taken after all that this node has applied by then, once this node has heard of all commits up to it.
//
// The replica claims its rows before the image is taken. So the image has the deletes up to the claim, and those since
// are carried over as after any compaction.
func (s *Store) AdoptCold(ctx context.Context, id catalog.ID, cut uint64, fetch func(context.Context) (*Image, error)) error {
	return s.onCut(ctx, id, func(t *tablet, ctx context.Context) error {
		job, end, err := t.claimBefore(ctx, cut, func(all []*rowset.Rowset) []*rowset.Rowset { return all })
		if job == nil {
			return err
		}
		defer end()
		image, err := fetch(ctx)
		if err == nil {
			err = t.await(ctx, image.Version)
		}
		if err != nil {
			return err
		}
		// While the cut stands, neither replica can have merged rows across it.
		if t.head().Version < image.Version || !slices.ContainsFunc(t.cuts(), func(c catalog.Cut) bool { return c.Version == cut }) {
			return ErrNotNow
		}
		outputs, err := t.attachAll(ctx, image, job.inputs)
		defer rowset.Unref(outputs...)
		if err != nil {
			return err
		}
		return t.installCold(ctx, job, outputs...)
	})
}

// attachAll returns a reference to each segment of a cold image, after an error too. It shares those that own has.
func (t *tablet) attachAll(ctx context.Context, image *Image, own []*rowset.Rowset) (rowsets []*rowset.Rowset, err error) {
	atHand := map[remote.Object]*rowset.Part{}
	for _, rs := range own {
		for _, p := range rs.Parts {
			atHand[p.Object()] = p
		}
	}
	for _, described := range image.Rowsets {
		rs := &rowset.Rowset{ID: t.store.rowsetIDs.Add(1), Version: described.Version, RepeatsKeys: described.RepeatsKeys}
		rowsets = append(rowsets, rs)
		for i := range described.Files {
			file := &described.Files[i]
			if p := atHand[file.Object]; p != nil {
				p.Ref()
				rs.Parts = append(rs.Parts, p)
				continue
			}
			attached, err := t.store.segments.Attach(ctx, file.Object, file.Rows, file.Size)
			if err != nil {
				return rowsets, err
			}
			p, err := file.part(attached)
			if rs.Parts = append(rs.Parts, p); err != nil {
				return rowsets, err
			}
		}
	}
	return rowsets, nil
}

// Objects lists those that this node needs, or is writing.
func (s *Store) Objects() []remote.Object { return s.segments.Objects() }

// stall waits a little before commits that need cold rows are tried again. Until they are applied, those who would wait
// for them get the cause.
func (t *tablet) stall(cause error) {
	t.mu.Lock()
	if t.stalled == nil {
		t.store.Logger.Warn("a commit waits for cold data", "tablet", t.id, "error", cause)
	}
	t.stalled = cause
	t.announceLocked()
	t.mu.Unlock()
	_ = sleep(t.ctx, t.store.Tuning.RetryDelay/8) // the next attempt meets the end of the store too
}
