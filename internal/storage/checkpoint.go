package storage

import (
	"context"

	"github.com/cockroachdb/pebble/v2"

	"tidemark/internal/sqlerr"
	"tidemark/internal/storage/rowset"
)

// checkpoint flushes the resident rowsets and saves the tablet's rowsets, delete bitmaps and version
// in one atomic step. The commits up to that version then need no replay. Commits go on meanwhile.
func (t *tablet) checkpoint(ctx context.Context) error {
	t.catchUp(ctx)
	t.memoryLane.Lock()
	defer t.memoryLane.Unlock()

	t.edit.Lock()
	head := t.head().Hold()
	defer head.Release()
	t.mu.Lock()
	covered := t.commits[:t.applied]
	t.mu.Unlock()
	var flushes []*rewrite
	for rest := range t.stretches(head.Rowsets) {
		for len(rest) > 0 {
			n := leading(rest, (*rowset.Rowset).Resident)
			if n > 0 {
				flushes = append(flushes, t.claimLocked(rest[:n], ready))
			}
			rest = rest[max(n, 1):]
		}
	}
	unsavedFiles := t.unsavedFiles
	t.unsavedFiles = false
	t.edit.Unlock()

	number := t.store.checkpoints.Add(1)
	// Views are saved first, at no earlier a version, since a replay cannot bring them up to their base.
	err := t.eachDerived(ctx, (*tablet).checkpoint)
	if err == nil && head != t.saved {
		err = t.save(ctx, head, flushes, covered)
	}
	if sqlerr.CodeOf(err) == sqlerr.DiskFull {
		t.store.shortage.Store(&shortage{checkpoint: number, cause: err})
	}

	t.edit.Lock()
	defer t.edit.Unlock()
	for _, job := range flushes {
		t.unclaimLocked(job)
	}
	t.unsavedFiles = t.unsavedFiles || unsavedFiles && err != nil
	if ctx.Err() == nil {
		t.mu.Lock()
		t.checkpointErr = err
		t.mu.Unlock()
	}
	if err == nil {
		t.tend()
	}
	return err
}

func (t *tablet) save(ctx context.Context, head *rowset.State, flushes []*rewrite, covered []*tabletCommit) (err error) {
	defer sqlerr.Recover(&err)
	rowsets := head.Rowsets
	for _, job := range flushes {
		err := inSlot(ctx, t.store.flushSlots, func() error {
			_, err := job.run(ctx)
			return err
		})
		if err != nil {
			return err
		}
		defer rowset.Unref(job.output)
		rowsets, _, _ = substitute(rowsets, job.inputs, job.output)
	}
	next := rowset.NewState(head.Version, rowsets)
	if err := t.store.writeManifest(t.id, t.signature, t.saved, next, covered, pebble.Sync); err != nil {
		return err // next stays held: the manifest may be on disk, and its files with it
	}
	t.saved.Release()
	t.saved = next

	t.edit.Lock()
	defer t.edit.Unlock()
	defer t.retire(covered)
	for _, job := range flushes {
		if err := t.installLocked(job, job.output); err != nil {
			return err
		}
	}
	return nil
}
