package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/ddl"
	"tidemark/internal/storage"
)

// A restore loads each table into one that has no name, by ordinary commits, so replicas are placed and filled as for any
// load. One entry of the log then puts them all in place. Until then nothing is replaced.

// stagedName is that of such a table, given the job and its place among the job's tables.
const stagedName = "restore %d/%d"

type restoredTable struct {
	ddl.Restoration
	chosen
	saved *savedTable
	// staged is the table that is loaded, and into the one that had the name then, or nil.
	staged, into *catalog.Table
	// keeper is set in a history whose table is restored as a new one, and goes on keeping it.
	keeper *restoredTable
}

type restorePlan struct {
	job    *catalog.BackupJob
	source string
	// version is the one that the snapshot is as of.
	version uint64
	tables  []*restoredTable
	views   []chosen
}

// planRestore reads a snapshot's manifest, and checks it against the present catalog.
func (r *Runner) planRestore(ctx context.Context, repo *repository, job *catalog.BackupJob) (*restorePlan, error) {
	m, err := repo.readManifest(ctx, snapshotOf(job))
	if err != nil {
		return nil, err
	}
	saved := map[string]*savedTable{}
	held := &catalog.Database{Name: job.Snapshot, Tables: map[string]*catalog.Table{}, Views: map[string]*catalog.View{}}
	for _, table := range m.Tables {
		partial := *table.Table
		partial.Partitions = slices.DeleteFunc(slices.Clone(partial.Partitions), func(p *catalog.Partition) bool {
			_, has := table.Tablets[p.Tablets[0]]
			return !has
		})
		held.Tables[partial.Name], saved[partial.Name] = &partial, table
	}
	for _, view := range m.Views {
		held.Views[view.Name] = view
	}
	all, err := choose(held, job)
	if err != nil {
		return nil, fmt.Errorf("in snapshot '%s': %w", job.Snapshot, err)
	}
	current := r.Node.Catalog()
	database, err := databaseOf(current, job)
	if err != nil {
		return nil, err
	}
	plan := &restorePlan{job: job, source: m.Database, version: m.Version}
	for _, c := range all {
		if c.view != nil {
			plan.views = append(plan.views, c)
			continue
		}
		t := &restoredTable{chosen: c, saved: saved[c.table.Name], into: database.Tables[c.name]}
		t.Restoration = ddl.Restoration{Saved: t.saved.Table, Partitions: c.partitions, Options: &job.Options}
		t.staged = t.Staging(current, t.into)
		plan.tables = append(plan.tables, t)
	}
	plan.pairHistories(current)
	if _, err := plan.effect(current); err != nil {
		return nil, err
	}
	return plan, current.Placement.CheckRoom(job.Options.Allocation)
}

// effect returns the step that ends the restore in a catalog.
func (p *restorePlan) effect(in *catalog.Catalog) (*catalog.BackupStep, error) {
	database, err := databaseOf(in, p.job)
	if err != nil {
		return nil, err
	}
	step, restored := &catalog.BackupStep{LastID: in.LastID}, map[string]bool{}
	for _, t := range p.tables {
		effect, err := t.effect(database)
		if err != nil {
			return nil, fmt.Errorf("table '%s' cannot be restored: %w", t.name, err)
		}
		step.Tables, restored[t.name] = append(step.Tables, effect), true
		if effect.Into != 0 { // it goes on with the history that it has
			restored[database.Tables[t.name].Properties[catalog.HistoryProperty]] = true
		}
	}
	for _, c := range p.views {
		if err := database.CheckUnused(c.name); err != nil && (c.renamed || database.Views[c.name] == nil) {
			return nil, fmt.Errorf("view '%s' cannot be restored: %w", c.name, err)
		}
		view := *c.view
		if view.Name = c.name; view.Database == p.source {
			view.Database = database.Name
		}
		step.Views, restored[c.name] = append(step.Views, &view), true
	}
	for _, name := range database.Names() {
		if table := database.Tables[name]; p.job.Options.CleansTables && !restored[name] && (table == nil || table.Materialized == nil) {
			step.Dropped = append(step.Dropped, name)
		}
	}
	return step, nil
}

func (t *restoredTable) effect(database *catalog.Database) (effect catalog.RestoredTable, err error) {
	effect = catalog.RestoredTable{Staged: t.staged.ID, Name: t.name, Resumes: t.keeper != nil}
	now := database.Tables[t.name]
	if t.into == nil || t.renamed {
		return effect, database.CheckUnused(t.name)
	}
	if now == nil || now.ID != t.into.ID || !now.Schema.SameColumns(t.into.Schema) || now.Schema.Rewrites != t.into.Schema.Rewrites {
		return effect, errors.New("it was dropped or its columns were changed meanwhile")
	}
	if keeper := database.KeeperOf(now); keeper != nil {
		return effect, fmt.Errorf("it is the history of table '%s'; restore it AS another name", keeper.Name)
	}
	effect.Into, effect.Revision = now.ID, now.Revision
	effect.Removed, err = t.Replaced(now)
	return effect, err
}

func (r *Runner) restore(ctx context.Context, repo *repository, job *catalog.BackupJob) error {
	plan, err := r.planRestore(ctx, repo, job)
	if err != nil {
		return err
	}
	for i, t := range plan.tables {
		t.staged.Name = fmt.Sprintf(stagedName, job.ID, i)
		if err := r.load(ctx, repo, plan, t); err != nil {
			return fmt.Errorf("table '%s': %w", t.name, err)
		}
	}
	for {
		step, err := plan.effect(r.Node.Catalog())
		if err == nil {
			err = r.end(ctx, job, step, "")
		}
		if !errors.Is(err, catalog.ErrOvertaken) {
			return err
		}
	}
}

func (r *Runner) load(ctx context.Context, repo *repository, plan *restorePlan, t *restoredTable) error {
	job := plan.job
	database, err := databaseOf(r.Node.Catalog(), job)
	if err != nil {
		return err
	}
	if t.keeper != nil {
		t.staged.HistoryOf = t.keeper.staged.ID
	}
	if t.staged, err = r.Node.CreateUnpublished(ctx, database.Name, t.staged); err != nil {
		return err
	}
	from, to := catalog.TabletsOf(t.partitions), catalog.TabletsOf(t.staged.Partitions)
	err = inParallel(ctx, len(from), func(ctx context.Context, i int) error {
		var rows storage.Write
		var err error
		if rowsets := t.saved.Tablets[from[i]]; t.Saved.Schema.IsHistory() {
			rows, err = r.importHistory(ctx, repo, plan.version, t, to[i], rowsets)
		} else {
			rows, err = r.Node.Store().Import(ctx, t.Saved.Schema, t.staged.Schema, to[i], rowsets, repo.openSegment)
		}
		if isDamage(err) {
			return damaged(snapshotOf(job), err)
		} else if err != nil {
			return err
		}
		if err := r.recordRestored(ctx, database, t, to[i], rows); err != nil {
			rows.Discard()
			return err
		}
		return r.Node.Import(ctx, database, t.staged, rows)
	})
	return cmp.Or(err, r.carryCounter(t))
}

// carryCounter keeps AUTO_INCREMENT above the values of both the restored rows and those that they replace.
func (r *Runner) carryCounter(t *restoredTable) error {
	last, used := t.saved.LastCount, t.saved.Counted
	if t.into != nil {
		if own, ownUsed := r.Node.LastCounted(t.into.ID); ownUsed && (!used || own > last) {
			last, used = own, true
		}
	}
	for _, table := range []*catalog.Table{t.staged, t.into} {
		if used && table != nil && table.Schema.Counted() >= 0 {
			if err := r.Node.CountFrom(table, last); err != nil {
				return err
			}
		}
	}
	return nil
}

// discardStaged removes what failed and interrupted restores have loaded.
func (r *Runner) discardStaged(ctx context.Context, isIdle func(job catalog.ID) bool) (err error) {
	for _, database := range r.Node.Catalog().Databases {
		for _, table := range database.Unpublished {
			var job, place catalog.ID
			if _, other := fmt.Sscanf(table.Name, stagedName, &job, &place); other == nil && isIdle(job) {
				err = errors.Join(err, r.Node.Alter(ctx, catalog.Change{Action: catalog.DiscardTable, TableID: table.ID}))
			}
		}
	}
	return err
}
