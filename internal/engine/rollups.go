package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"tidemark/internal/access"
	"tidemark/internal/catalog"
	"tidemark/internal/ddl"
	"tidemark/internal/plan/bind"
	"tidemark/internal/sql"
	"tidemark/internal/storage/derive"
)

// Views implements plan.Rollups.
func (e *statementEnv) Views(schema *catalog.Schema) []*derive.View { return e.snapshot.Views(schema) }

// Outweighs implements plan.Rollups.
func (e *statementEnv) Outweighs(table *catalog.Table, view *derive.View, partitions []*catalog.Partition, used []bool) bool {
	return e.snapshot.Outweighs(table, view, partitions, used)
}

// Hold implements plan.Rollups.
func (e *statementEnv) Hold(table *catalog.Table, view *derive.View, partitions []*catalog.Partition) error {
	tablets := catalog.TabletsOf(partitions)
	if e.snapshot.Catalog.Placement != nil { // other nodes hold theirs when they are asked to read them
		tablets = slices.DeleteFunc(tablets, func(id catalog.ID) bool { return !e.snapshot.Serving(table).CanRead(id) })
	}
	return e.snapshot.HoldView(e.session.running, table, view, tablets)
}

// changeRollups commits the change that edit makes of a table, which is made anew if the table changes first, and builds what it adds.
func (s *Session) changeRollups(ctx context.Context, name sql.TableName, edit func(*catalog.Table) (catalog.Change, error)) error {
	for {
		database, table, err := s.resolveTarget(name)
		if err != nil {
			return err
		}
		change, err := edit(table)
		if err != nil {
			return err
		}
		change.Database = database.Name
		if err = s.alter(ctx, change); err == nil {
			return s.engine.buildRollups(ctx, table, change.Table)
		} else if !errors.Is(err, catalog.ErrOvertaken) {
			return err
		}
	}
}

// errNothingToDo ends a statement with IF EXISTS or IF NOT EXISTS.
var errNothingToDo = errors.New("there is nothing to do")

func unlessNothingToDo(err error) error {
	if errors.Is(err, errNothingToDo) {
		return nil
	}
	return err
}

// authorizeSyncView asks for the right to read as well, since a view's size and its errors tell of the rows.
func (s *Session) authorizeSyncView(create *sql.CreateMaterializedView) error {
	ref, err := bind.SyncViewTable(create.Query)
	if err != nil {
		return err
	}
	return cmp.Or(s.need(access.Alter, ref.Table), s.need(access.Select, ref.Table))
}

func (s *Session) createSyncView(ctx context.Context, create *sql.CreateMaterializedView) error {
	ref, err := bind.SyncViewTable(create.Query)
	if err != nil {
		return err
	}
	name := ref.Table
	if name.Database = cmp.Or(name.Database, s.database); cmp.Or(create.View.Database, name.Database) != name.Database {
		return fmt.Errorf("a synchronous materialized view lies in the database of its table, '%s'", name.Database)
	}
	return unlessNothingToDo(s.changeRollups(ctx, name, func(table *catalog.Table) (catalog.Change, error) {
		if create.IfNotExists && table.Schema.FindRollup(create.View.Name) != nil {
			return catalog.Change{}, errNothingToDo
		}
		view := catalog.Rollup{
			Name: create.View.Name, Comment: create.Comment, Query: create.Text, Mode: create.Mode,
			Database: name.Database, Zone: s.settings.zone.String(), StrictCast: s.settings.strictCast,
		}
		if _, err := derive.New(table.Schema, &view, bind.DefineSyncView); err != nil {
			return catalog.Change{}, err
		}
		view.Columns = bind.ColumnsNamed(table.Schema, create.Query)
		return ddl.AddSyncView(table, view, create.Properties)
	}))
}

func (s *Session) dropSyncView(ctx context.Context, drop *sql.DropMaterializedView) error {
	return unlessNothingToDo(s.changeRollups(ctx, *drop.On, func(table *catalog.Table) (catalog.Change, error) {
		if drop.IfExists && table.Schema.FindRollup(drop.View.Name) == nil {
			return catalog.Change{}, errNothingToDo
		}
		return ddl.DropSyncView(table, drop.View.Name)
	}))
}

// buildRollups waits for the tablets to derive the rollups that a change has added, and ends the job of each.
func (e *Engine) buildRollups(ctx context.Context, before, after *catalog.Table) (err error) {
	for _, rollup := range after.Schema.Rollups {
		if rollup.Building && rollup.ID > before.Schema.LastRollup {
			if failure := e.buildRollup(ctx, before.ID, rollup.ID); failure != nil {
				err = cmp.Or(err, fmt.Errorf("%s '%s' was not built: %w", rollup.Kind(), rollup.Name, failure))
			}
		}
	}
	return err
}

func (e *Engine) buildRollup(ctx context.Context, tableID catalog.ID, id catalog.RollupID) error {
	failure, reason := e.node.BuildRollup(ctx, tableID, id), ""
	if failure != nil {
		reason = failure.Error()
	}
	for {
		_, table := e.node.Catalog().TableByID(tableID)
		if table == nil {
			return catalog.ErrTableGone
		}
		change, building := table.EndRollupJob(id, reason, time.Now())
		if !building {
			at := slices.IndexFunc(table.RollupJobs, func(job catalog.RollupJob) bool { return job.Rollup == id })
			if at < 0 {
				return ddl.ErrRollupCancelled
			}
			return errors.New(table.RollupJobs[at].Failure)
		}
		if err := e.node.Alter(context.WithoutCancel(ctx), change); !errors.Is(err, catalog.ErrOvertaken) {
			return cmp.Or(failure, err)
		}
	}
}
