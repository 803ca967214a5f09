package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"tidemark/internal/access"
	"tidemark/internal/advice"
	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/history/watch"
	"tidemark/internal/listing"
	"tidemark/internal/plan"
	"tidemark/internal/plan/bind"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/system"
	"tidemark/internal/txn"
	"tidemark/internal/vector"
)

// authorizeHistory is for the properties that a statement gives a table. A history is a new table. Beginning or ending
// one decides who can read the rows, and so is for those who can.
func (s *Session) authorizeHistory(table sql.TableName, properties []sql.Property, exists bool) (err error) {
	for _, property := range properties {
		if property.Key != catalog.HistoryProperty {
			continue
		}
		if property.Value != "" {
			err = cmp.Or(err, s.need(access.Create, sql.TableName{Database: table.Database, Name: property.Value}))
		}
		if exists {
			err = cmp.Or(err, s.need(access.Select, table))
		}
	}
	return err
}

func (s *Session) authorizeAlter(alter *sql.AlterTable) error {
	err := s.need(access.Alter, alter.Table)
	for _, clause := range alter.Clauses {
		if set, sets := clause.(*sql.SetProperties); sets {
			err = cmp.Or(err, s.authorizeHistory(alter.Table, set.Properties, true))
		}
	}
	return err
}

// resolveToErase is resolveTarget for a statement that only removes rows. One who may alter and read a table may
// prune its history.
func (s *Session) resolveToErase(name sql.TableName) (*catalog.Database, *catalog.Table, error) {
	database, table, err := s.resolveTarget(name)
	if table == nil || table.HistoryOf == 0 {
		return database, table, err
	}
	switch keeper := database.KeeperOf(table); {
	case keeper == nil:
	case !s.rights.Has(access.Alter|access.Select, access.Table(database.Name, keeper.Name)):
		return nil, nil, sqlerr.New(sqlerr.TableDenied, "table '%s' is the history of another, and erasing from it needs ALTER_PRIV and SELECT_PRIV on that", table.Name)
	case keeper.Rewrite != nil:
		return nil, nil, fmt.Errorf("table '%s' has an unfinished schema change; wait for it, or CANCEL ALTER TABLE COLUMN", keeper.Name)
	}
	return database, table, nil
}

// newHistory returns the name of the history that a table gets by becoming another, which may be nil, or "".
func newHistory(table, altered *catalog.Table) string {
	if altered == nil || table.KeepsHistory() {
		return ""
	}
	return altered.Properties[catalog.HistoryProperty]
}

// alterWithHistory makes a change that names a new history. That takes the table's changes first, then its rows, and its
// name last. So nobody sees it before it is whole, and a crash leaves nothing.
func (s *Session) alterWithHistory(ctx context.Context, alter *sql.AlterTable, database *catalog.Database, table *catalog.Table, name string) (err error) {
	if err := database.CheckUnused(name); err != nil {
		return err
	}
	if table.History != nil || table.Rewrite != nil {
		return fmt.Errorf("table '%s' has an unfinished change; wait for it", table.Name)
	}
	history, err := s.engine.node.BeginHistory(ctx, database.Name, table, name)
	if err != nil {
		return err
	}
	defer func() {
		if now, _ := s.engine.node.Catalog().TableByID(history.ID); now != nil && now.Unpublished[history.ID] != nil {
			discard := catalog.Change{Action: catalog.DiscardTable, TableID: history.ID}
			err = cmp.Or(err, catalog.ErrTableGone, s.engine.node.Alter(context.WithoutCancel(ctx), discard))
		}
	}()
	if err := s.recordExisting(ctx, table.ID, nil); err != nil {
		return err
	}
	return s.alterTableTo(ctx, alter, history.ID)
}

// recordExisting copies a table's rows and tombstones to its history, or only those of one partition.
func (s *Session) recordExisting(ctx context.Context, id catalog.ID, only *catalog.Partition) error {
	snapshot := s.engine.node.Snapshot()
	defer snapshot.Release()
	database, table := snapshot.Catalog.TableByID(id)
	if table == nil || table.History == nil {
		return catalog.ErrTableGone
	}
	_, err := s.write(ctx, database, "", func(tx *txn.Txn) error {
		return tx.RecordExisting(ctx, table, func(put func(*catalog.Partition, *vector.Batch) error) error {
			for _, partition := range slices.Concat(table.Partitions, table.Temporary) {
				if only != nil && partition.ID != only.ID {
					continue
				}
				if err := s.runQuery(ctx, snapshot, wholeRows(table, partition), func(batch *vector.Batch) error { return put(partition, batch) }); err != nil {
					return err
				}
			}
			return nil
		})
	})
	return err
}

// wholeRows returns a query for every column of all that a partition holds.
func wholeRows(table *catalog.Table, partition *catalog.Partition) *plan.Query {
	scan := &plan.Scan{Table: table, Partitions: []*catalog.Partition{partition}, Produced: len(table.Schema.Columns), Tombstones: true}
	query := &plan.Query{Root: scan}
	for position, column := range table.Schema.Columns {
		scan.Positions, scan.Read = append(scan.Positions, position), append(scan.Read, plan.Column{ID: expr.ColumnID(position), Type: column.Type})
		query.Outputs = append(query.Outputs, plan.Output{Name: column.Name, Type: column.Type, Nullable: true})
	}
	return query
}

// recordRecovered is for a partition that is back, and may have been dropped before its table's history began.
func (s *Session) recordRecovered(ctx context.Context, table *catalog.Table, entry *catalog.Binned) error {
	if then := entry.Table.History; table.History == nil || then != nil && then.Table == table.History.Table {
		return nil
	}
	return s.recordExisting(context.WithoutCancel(ctx), table.ID, entry.Partition)
}

// replay runs an EXPLAIN KEY or an ADMIN RECONCILE.
func (s *Session) replay(ctx context.Context, statement sql.Statement, sink Sink) error {
	snapshot := s.engine.node.Snapshot()
	defer snapshot.Release()
	env, replay, err := bind.Replay(s.planEnv(snapshot), statement)
	if err != nil {
		return err
	}
	query, err := bind.Select(env, replay)
	if err != nil {
		return err
	}
	return s.send(ctx, snapshot, query, sink)
}

func (e *statementEnv) advice(statement *sql.Advise) (listing.Listing, error) {
	request := e.request()
	request.Target = statement.Table
	return request.Advise()
}

func (s *Session) advise(ctx context.Context, statement *sql.Advise, sink Sink) error {
	snapshot := s.engine.node.Snapshot()
	defer snapshot.Release()
	env := s.statementEnv(snapshot)
	list, err := env.advice(statement)
	if err != nil {
		return err
	}
	query, err := bind.Listed(&env.Env, list, sql.Select{})
	if err != nil {
		return err
	}
	return s.send(ctx, snapshot, query, sink)
}

// warnOfModel follows the creation of a table.
func (s *Session) warnOfModel(database *catalog.Database, table *catalog.Table) {
	for _, a := range advice.OnDefinition(database, table, s.settings.mode) {
		s.warnings = append(s.warnings, system.Warning{Code: sqlerr.General, Message: a.Problem + ". To mend it:\n" + a.Remedy})
	}
}

func (e *Engine) setUpWatcher() {
	e.server.Watcher = &watch.Watcher{Catalog: e.node.Catalog, Reconcile: e.countMismatches, Logger: e.logger}
}

// countMismatches reconciles a table for nobody in particular, since only the count is shown.
func (e *Engine) countMismatches(ctx context.Context, id catalog.ID) (mismatches int64, _ error) {
	s, snapshot := e.sessionOf(access.Principal{}, ""), e.node.Snapshot()
	defer snapshot.Release()
	database, table := snapshot.Catalog.TableByID(id)
	if table == nil {
		return 0, catalog.ErrTableGone
	}
	s.rights, s.running, s.now = nil, ctx, time.Now()
	env, replay, err := bind.Replay(s.planEnv(snapshot), &sql.Reconcile{Table: sql.TableName{Database: database.Name, Name: table.Name}})
	if err != nil {
		return 0, err
	}
	replay.OrderBy = nil
	query, err := bind.Select(env, replay)
	if err != nil {
		return 0, err
	}
	err = s.runQuery(ctx, snapshot, query, func(batch *vector.Batch) error {
		mismatches += int64(batch.Count())
		return nil
	})
	return mismatches, err
}
