package storage

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"tidemark/internal/catalog"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage/rowset"
	"tidemark/internal/storage/segment"
)

// claimLocked reserves rowsets of the head for one rewrite, and returns it. The inputs stay in the
// tablet, next to each other, until unclaimLocked. The caller holds edit.
func (t *tablet) claimLocked(inputs []*rowset.Rowset, appetite appetite) *rewrite {
	schema, rowsets := t.rowSchema(), t.head().Rowsets
	var size int64
	for _, rs := range inputs {
		t.claimed, size = append(t.claimed, rs.ID), size+rs.Size()
	}
	job := &rewrite{
		store: t.store, schema: schema, inputs: inputs, appetite: appetite, count: t.conflicts.addApplied,
		expired:     t.store.expiredThrough(schema, inputs, rowsets, appetite),
		provisional: !appetite.settles && t.store.isProvisional(rowsOf(inputs), size),
	}
	if t.follower != nil { // it learns of deletes from their tombstones
		job.expired = 0
	}
	t.jobs = append(t.jobs, job)
	return job
}

func (t *tablet) unclaimLocked(job *rewrite) {
	for _, rs := range job.inputs {
		at := slices.Index(t.claimed, rs.ID)
		t.claimed = slices.Delete(t.claimed, at, at+1)
	}
	t.jobs = slices.DeleteFunc(t.jobs, func(other *rewrite) bool { return other == job })
	releaseAll(job.missed)
}

// compact runs a claimed rewrite while commits go on, and puts its output in place of its inputs.
func (t *tablet) compact(ctx context.Context, job *rewrite) (err error) {
	defer sqlerr.Recover(&err)
	start := time.Now()
	output, err := job.run(ctx)
	t.store.compactions.count(ctx, start, err)
	if err != nil {
		return err
	}
	if !job.resident {
		_ = t.index(ctx, output.Parts) // upkeep tries again, and reports a failure
	}
	if installed, err := t.install(job, output); installed {
		return err
	}
	job.expired = 0
	return t.compact(ctx, job)
}

// install declines an output that has dropped tombstones if rows which they hide may have arrived.
func (t *tablet) install(job *rewrite, output *rowset.Rowset) (installed bool, err error) {
	defer rowset.Unref(output)
	t.edit.Lock()
	defer t.edit.Unlock()
	if job.expired > 0 && job.schema.MergesOnRead() && len(job.schema.Sequence) > 0 && len(t.head().Rowsets) > len(job.inputs) {
		return false, nil
	}
	t.unsavedFiles = t.unsavedFiles || !job.resident
	return true, t.installLocked(job, output)
}

// substitute returns rowsets with outputs in place of the inputs, and the inputs as rowsets had them.
func substitute(rowsets, inputs []*rowset.Rowset, outputs ...*rowset.Rowset) (next, replaced []*rowset.Rowset, at int) {
	at = slices.IndexFunc(rowsets, func(rs *rowset.Rowset) bool { return rs.ID == inputs[0].ID })
	next = slices.Clone(rowsets[:at])
	for _, output := range outputs {
		if len(output.Parts) > 0 {
			next = append(next, output)
		}
	}
	return append(next, rowsets[at+len(inputs):]...), rowsets[at : at+len(inputs)], at
}

// installLocked publishes the output of a rewrite, carrying over the deletes that arrived while it
// ran. The caller holds edit.
func (t *tablet) installLocked(job *rewrite, outputs ...*rowset.Rowset) error {
	head, e := t.head(), rowset.NewEditor()
	if !slices.ContainsFunc(head.Rowsets, func(rs *rowset.Rowset) bool { return rs.ID == job.inputs[0].ID }) {
		return nil // an erasure has taken all the inputs
	}
	rowsets, current, at := substitute(head.Rowsets, job.inputs, outputs...)
	outputs = rowsets[at : len(rowsets)-len(head.Rowsets)+at+len(current)]
	for i, rs := range outputs {
		outputs[i] = e.Copy(rs)
	}
	for i, rs := range current {
		for j, now := range rs.Parts {
			if err := carryDeletes(job.schema, e, job.inputs[i].Parts[j], now, outputs); err != nil {
				return err
			}
		}
	}
	if len(outputs) > 0 {
		if err := t.repeatErasures(job, e, outputs); err != nil {
			return err
		}
	}
	t.publish(rowset.NewState(head.Version, rowsets))
	return nil
}

// carryDeletes gives outputs, which are the editor's own, the deletes between two versions of an input's part.
func carryDeletes(schema *catalog.Schema, e rowset.Editor, then, now *rowset.Part, outputs []*rowset.Rowset) error {
	for _, output := range outputs {
		if kept := slices.Index(output.Parts, then); kept >= 0 {
			output.Parts[kept] = now
			return nil
		}
	}
	for at := 0; at < len(outputs) && now.DeadRows != then.DeadRows && schema.MergeOnWrite; at++ {
		err := repeatDeletes(schema, then, now, outputs[at], func(where rowset.Place, _, rows []uint32) error {
			e.Kill(outputs, at, where, rows)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// repeatDeletes finds in output the keys of the rows that died between two versions of a part.
func repeatDeletes(schema *catalog.Schema, then, now *rowset.Part, output *rowset.Rowset, kill rowset.Hits) error {
	f := rowset.NewFinder(schema)
	defer f.Close()
	var rows []uint32
	for block, died := range now.DiedSince(then) {
		if err := f.SeekKeysOf(now, block, segment.Once); err != nil {
			return err
		}
		rows = died.Rows(rows)
		if err := f.Find(output, rows, false, kill); err != nil {
			return err
		}
	}
	return nil
}

// Compact flushes and fully merges what the tablets hold now.
func (s *Store) Compact(ctx context.Context, tablets []catalog.ID) error {
	return s.eachTablet(ctx, tablets, (*tablet).compactFully)
}

// eachTablet runs a job on several tablets at once, on each after it has applied the commits so far.
func (s *Store) eachTablet(ctx context.Context, tablets []catalog.ID, job func(*tablet, context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(s.Workers)
	for _, id := range tablets {
		group.Go(func() (err error) {
			defer sqlerr.Recover(&err)
			return s.using(id, func(t *tablet) error {
				if err := t.await(ctx, t.latestVersion()); err != nil {
					return err
				}
				return t.whileAlive(ctx, job)
			})
		})
	}
	return group.Wait()
}

// whileAlive runs a job under a context that also ends if the tablet is dropped.
func (t *tablet) whileAlive(ctx context.Context, job func(*tablet, context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.ctx, cancel)()
	return job(t, ctx)
}

func (t *tablet) compactFully(ctx context.Context) error {
	defer t.pauseCompaction()()
	t.withEdit(t.retryInvalid)
	if err := t.checkpoint(ctx); err != nil {
		return err
	}
	// Rowsets that arrive from here on are left alone, so that this ends under any load.
	var through uint64
	if rowsets := t.head().Rowsets; len(rowsets) > 0 {
		through = rowsets[len(rowsets)-1].Version
	}
	for from, more := uint64(0), true; more; {
		var err error
		if from, more, err = t.compactStretch(ctx, from, through); err != nil {
			return err
		}
	}
	if err := t.eachDerived(ctx, (*tablet).compactFully); err != nil {
		return err
	}
	return t.checkpoint(ctx)
}

// compactStretch merges the neighbours with the fewest rows in the first stretch of files whose versions
// lie in a range. It returns the version from which some are left to merge, and whether it found any.
func (t *tablet) compactStretch(ctx context.Context, from, through uint64) (next uint64, found bool, err error) {
	t.edit.Lock()
	head := t.head().Hold()
	defer head.Release()
	files := head.Rowsets[:leading(head.Rowsets, func(rs *rowset.Rowset) bool { return !rs.Resident() && rs.Version <= through })]
	files = files[leading(files, func(rs *rowset.Rowset) bool { return rs.Version < from || rs.Cold() || !t.unclaimed(rs) }):]
	for files = range t.stretches(files) {
		break
	}
	if len(files) == 0 {
		t.edit.Unlock()
		return from, false, nil
	}
	n, next := len(files), files[len(files)-1].Version+1
	if n > maxMergeInputs {
		n, next = min(maxMergeInputs, n-maxMergeInputs+1), from
	}
	job := t.claimLocked(cheapest(files, n), thorough)
	t.edit.Unlock()
	defer t.unclaim(job)
	return next, true, t.compact(ctx, job)
}
