package refresh

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/consensus"
	"tidemark/internal/ddl"
	"tidemark/internal/plan/bind"
	"tidemark/internal/plan/lineage"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/txn"
)

const (
	// usualBatch is how many partitions are replaced at a time. Each batch reads the other tables again.
	usualBatch = 32
	// maxNames bounds the names of partitions that a task keeps.
	maxNames = 256
)

// run is one refresh. It works in batches of partitions. Each is computed in one snapshot, into a table that has no
// name, whose partitions then move to the view in one entry of the log. They carry what they reflect with them,
// and a start discards such a table, so a crash leaves every partition wholly old or wholly new.
type run struct {
	*Scheduler
	view   catalog.ID
	cancel context.CancelFunc
	// task is changed under the scheduler's lock.
	task catalog.RefreshTask
	// left has the names of the partitions still to compute. It is nil before the first batch.
	left map[string]bool
	seen *catalog.Reflection
}

// complete fails only if the refresh is still pending.
func (r *run) complete(ctx context.Context) error {
	for {
		err := r.batch(ctx)
		switch {
		case err != nil && (ctx.Err() != nil || consensus.Passing(err)):
			return err
		case err != nil:
			ended := r.task
			ended.Finished, ended.Failure = r.Now(), err.Error()
			return r.step(ctx, r.view, catalog.RefreshStep{Ended: &ended, Seen: r.seen})
		case len(r.left) == 0:
			return nil
		}
	}
}

func (r *run) batch(ctx context.Context) (err error) {
	defer sqlerr.Recover(&err)
	snapshot := r.Node.Snapshot()
	defer snapshot.Release()
	b, err := r.newBatch(snapshot)
	if err != nil {
		return err
	}
	if r.left == nil {
		if err := r.choose(b); err != nil {
			return err
		}
	}
	step := r.take(b)
	if len(b.staged.Partitions)+len(step.Removed) > 0 || step.Types != nil {
		if b.staged, err = r.Node.CreateUnpublished(ctx, b.database.Name, b.staged); err != nil {
			return err
		}
		defer r.discardOnError(ctx, b.staged, &err)
		step.Staged = b.staged.ID
	}
	if b.computed > 0 {
		if err := b.session.Fill(ctx, snapshot, b.definition.Plan(b.bases), b.database, b.staged); err != nil {
			return err
		}
	}
	task := r.task
	if task.Done += b.computed; len(r.left) == 0 {
		ended := task
		ended.Finished, step.Ended, step.Seen = r.Now(), &ended, r.seen
	}
	if err := r.step(ctx, r.view, step); err != nil {
		return err
	}
	r.show(task)
	return nil
}

func (r *run) discardOnError(ctx context.Context, staged *catalog.Table, err *error) {
	if *err != nil {
		_ = r.Node.Alter(context.WithoutCancel(ctx), catalog.Change{Action: catalog.DiscardTable, TableID: staged.ID}) // the log has failed, and the next start does it
	}
}

func (r *run) show(task catalog.RefreshTask) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.task = task
}

// batch is the work of a refresh in one snapshot.
type batch struct {
	version    uint64
	session    Session
	database   *catalog.Database
	table      *catalog.Table
	definition *bind.Definition
	slots      []lineage.Slot
	// relaid is set if the query's columns have other types now, so that no partition can stay.
	relaid bool

	// staged gets the new partitions, of which so many are computed, from the followed partitions in bases.
	staged   *catalog.Table
	computed int
	bases    []*catalog.Partition
}

func (r *run) newBatch(snapshot *txn.Snapshot) (*batch, error) {
	v := r.indexOf(snapshot.Catalog).views[r.view]
	if v.table == nil {
		return nil, catalog.ErrTableGone
	}
	view := v.table.Materialized
	b := &batch{version: snapshot.Version(), session: r.SessionOf(view), database: snapshot.Catalog.Databases[v.name.Database], table: v.table}
	env := b.session.Env(snapshot)
	// What is seen does not depend on the owner's rights, so that a refusal is not tried again before the next change.
	if d, err := bind.Define(env, v.name, view, nil); err == nil && r.left == nil && r.task.Method != "" {
		r.seen = d.Reflect(nil, b.version, d.Now)
	}
	d, err := bind.Define(env, v.name, view, snapshot.Catalog.Accounts().RightsOf(view.Owner))
	if err != nil {
		return nil, err
	}
	if reaches(snapshot.Catalog, d.Tables(), v.name, map[sql.TableName]bool{}) {
		return nil, fmt.Errorf("materialized view '%s' is defined in terms of itself", v.name.Name)
	}
	layout := v.table
	if b.relaid = !d.Fits(v.table); b.relaid {
		if layout, err = ddl.Relaid(v.table, d.Layout); err != nil {
			return nil, err
		}
	}
	b.definition, b.slots, b.staged = d, d.Slots(layout, d.Now), new(*layout)
	b.staged.ID, b.staged.Partitions, b.staged.Materialized = 0, nil, nil
	err = cmp.Or(d.CheckSteady(view), b.staged.CheckRoom(len(b.slots), len(b.slots)*layout.Buckets))
	b.staged.Name += "\n" // which no other table's has
	return b, err
}

// choose settles which partitions the refresh computes.
func (r *run) choose(b *batch) error {
	if err := checkNamed(b.table, b.slots, r.task.Partitions); err != nil {
		return err
	}
	task := r.task
	r.left = map[string]bool{}
	for _, slot := range b.slots {
		wanted := task.Method == sql.RefreshComplete || b.relaid || slices.Contains(task.Partitions, slot.Shape.Name)
		if task.Method == sql.RefreshStale && !wanted {
			// The result of a nondeterministic query is never known to be current.
			wanted = slot.Reflection() == nil || b.definition.Unsteady != "" ||
				len(b.definition.Unsynced(b.table.Materialized, slot.Reflection(), slot.Bases)) > 0
		}
		if !wanted {
			continue
		}
		if r.left[slot.Shape.Name] = true; len(task.Names) < maxNames {
			task.Names = append(task.Names, slot.Shape.Name)
		}
	}
	task.All, task.Needed = len(b.slots), len(r.left)
	r.show(task)
	return nil
}

// CheckNamed refuses the names of partitions that a view would not have after a refresh.
func CheckNamed(view *catalog.Table, d *bind.Definition, names []string) error {
	if !d.Fits(view) {
		return nil
	}
	return checkNamed(view, d.Slots(view, d.Now), names)
}

func checkNamed(view *catalog.Table, slots []lineage.Slot, names []string) error {
	known := make(map[string]bool, len(slots))
	for _, slot := range slots {
		known[slot.Shape.Name] = true
	}
	if at := slices.IndexFunc(names, func(name string) bool { return !known[name] }); at >= 0 {
		return sqlerr.New(sqlerr.UnknownPartition, "Unknown partition '%s' in materialized view '%s'", names[at], view.Name)
	}
	return nil
}

// take stages the next of the partitions that are left, and those that the view lacks and is not to compute.
func (r *run) take(b *batch) (step catalog.RefreshStep) {
	stays, left := map[*catalog.Partition]bool{}, map[string]bool{}
	for _, slot := range b.slots {
		stays[slot.Held] = !b.relaid
	}
	// The rows of a partition that goes may belong to one that comes, which must not be missing meanwhile.
	someGo := slices.ContainsFunc(b.table.Partitions, func(p *catalog.Partition) bool { return !stays[p] })
	for _, slot := range b.slots {
		partition := *slot.Shape
		switch wanted := r.left[partition.Name]; {
		case b.relaid, wanted && (b.computed < cmp.Or(b.table.Materialized.Options.Batch, usualBatch) || someGo && slot.Held == nil):
			partition.Reflects = b.definition.Reflect(slot.Bases, b.version, b.definition.Now)
			b.computed, b.bases, stays[slot.Held] = b.computed+1, append(b.bases, slot.Bases...), false
		case wanted:
			left[partition.Name] = true
			continue
		case slot.Held != nil:
			continue
		}
		b.staged.Partitions = append(b.staged.Partitions, &partition)
	}
	for _, partition := range b.table.Partitions {
		if !stays[partition] {
			step.Removed = append(step.Removed, partition.ID)
		}
	}
	if r.left = left; b.relaid {
		step.Types = b.definition.Layout.Types
	}
	return step
}
