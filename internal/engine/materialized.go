package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/ddl"
	"tidemark/internal/load"
	"tidemark/internal/plan"
	"tidemark/internal/plan/bind"
	"tidemark/internal/refresh"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/txn"
	"tidemark/internal/types"
)

const defaultRefreshPoll = 100 * time.Millisecond

func (e *Engine) setUpRefreshes(config Config) {
	if config.Clock == nil {
		config.Clock = time.Now
	}
	e.refreshes = refresh.New(refresh.Config{
		Node: e.node, Logger: e.logger, Clock: config.Clock, Poll: cmp.Or(config.RefreshPoll, defaultRefreshPoll),
		SessionOf: func(view *catalog.Materialized) refresh.Session {
			s := e.sessionOf(view.Owner, view.Host)
			s.database = view.Query.Database
			return refreshing{s}
		},
	})
}

// refreshing is a session in which an asynchronous view is refreshed.
type refreshing struct{ *Session }

func (s refreshing) Env(snapshot *txn.Snapshot) *plan.Env { return s.planEnv(snapshot) }

func (s refreshing) Fill(ctx context.Context, snapshot *txn.Snapshot, query *plan.Query, database *catalog.Database, table *catalog.Table) error {
	insert, env := &sql.Insert{Query: new(sql.Select)}, s.planEnv(snapshot)
	for i := range table.Schema.Columns {
		insert.Columns = append(insert.Columns, table.Schema.Columns[i].Name)
	}
	insertion, err := load.NewInsertion(env, table, insert, load.InsertOptions{})
	if err != nil {
		return err
	}
	columns := make([]types.Type, len(query.Outputs))
	for i, output := range query.Outputs {
		columns[i] = output.Type
	}
	fill := func(from *txn.Snapshot) error {
		_, err := s.write(ctx, database, "", func(tx *txn.Txn) error {
			mapper, err := insertion.ForQuery(env, tx.Writer(ctx, table, nil), columns)
			if err == nil {
				_, err = s.writeQuery(ctx, from, query, mapper)
			}
			return err
		})
		return err
	}
	// If other nodes are past the snapshot, a later one will do: where its rows differ, the view counts as stale.
	first := true
	return s.rereading(ctx, func() error {
		if first {
			first = false
			return fill(snapshot)
		}
		later := s.engine.node.Snapshot()
		defer later.Release()
		return fill(later)
	})
}

func (s *Session) definer() ddl.Definer {
	return ddl.Definer{
		User: s.principal, Host: s.host, Database: s.database, Now: s.engine.refreshes.Now().In(s.settings.zone),
		StrictCast: s.settings.strictCast, LooseGroupBy: s.settings.looseGroupBy,
	}
}

// createAsynchronousView logs the view together with its first refresh, if that is not deferred.
func (s *Session) createAsynchronousView(ctx context.Context, create *sql.CreateMaterializedView) error {
	snapshot := s.engine.node.Snapshot()
	defer snapshot.Release()
	database, err := s.resolveDatabase(snapshot.Catalog, create.View.Database)
	if err != nil {
		return err
	}
	view, properties, err := ddl.NewMaterialized(create, s.definer())
	if err != nil {
		return err
	}
	d, err := bind.Define(s.planEnv(snapshot), sql.TableName{Database: database.Name, Name: create.View.Name}, view, s.rights)
	if err != nil {
		return err
	}
	if err := cmp.Or(d.CheckSteady(view), d.CheckGrace(view)); err != nil {
		return err
	}
	if view.Query.Sources, view.Seen = d.Sources, d.Reflect(nil, snapshot.Version(), d.Now); !create.Deferred {
		view.Pending = []*catalog.RefreshTask{{Method: sql.RefreshComplete, Created: d.Now}}
	}
	table, err := ddl.MaterializedTable(create.View.Name, create.Comment, view, d.Layout, properties)
	if err != nil {
		return err
	}
	defer s.engine.refreshes.Wake()
	return s.alter(ctx, catalog.Change{Action: catalog.CreateTable, Database: database.Name, Table: table, Lenient: create.IfNotExists})
}

// resolveAsynchronousView also returns the view's full name.
func (s *Session) resolveAsynchronousView(from *catalog.Catalog, name sql.TableName) (sql.TableName, *catalog.Table, error) {
	database, err := s.resolveDatabase(from, name.Database)
	if err != nil {
		return name, nil, err
	}
	table, err := database.MaterializedView(name.Name)
	return sql.TableName{Database: database.Name, Name: name.Name}, table, err
}

func (s *Session) dropAsynchronousView(ctx context.Context, drop *sql.DropMaterializedView) error {
	defer s.engine.refreshes.Wake()
	name, _, err := s.resolveAsynchronousView(s.engine.node.Catalog(), drop.View)
	switch code := sqlerr.CodeOf(err); {
	case err == nil:
		return s.alter(ctx, catalog.Change{Action: catalog.DropTable, Database: name.Database, Name: name.Name, Lenient: drop.IfExists, Force: true})
	case drop.IfExists && (code == sqlerr.UnknownTable || code == sqlerr.UnknownDatabase):
		return nil
	}
	return err
}

// requestRefresh leaves a query that does not bind to the refresh, which fails with the reason.
func (s *Session) requestRefresh(ctx context.Context, statement *sql.RefreshMaterializedView) error {
	snapshot := s.engine.node.Snapshot()
	defer snapshot.Release()
	name, table, err := s.resolveAsynchronousView(snapshot.Catalog, statement.View)
	if err != nil {
		return err
	}
	if d, err := bind.Define(s.planEnv(snapshot), name, table.Materialized, nil); err == nil {
		if err := refresh.CheckNamed(table, d, statement.Partitions); err != nil {
			return err
		}
	}
	return s.engine.refreshes.Request(ctx, table, catalog.RefreshTask{Method: statement.Method, Partitions: statement.Partitions})
}

func (s *Session) alterAsynchronousView(ctx context.Context, alter *sql.AlterMaterializedView) error {
	defer s.engine.refreshes.Wake()
	for {
		env := s.planEnv(nil)
		env.Catalog = s.engine.node.Catalog()
		name, table, err := s.resolveAsynchronousView(env.Catalog, alter.View)
		if err != nil {
			return err
		}
		change, err := ddl.AlterMaterialized(table, alter, s.definer())
		if err != nil {
			return err
		}
		view, before := change.Table.Materialized, table.Materialized.Options
		if d, err := bind.Define(env, name, view, nil); err == nil && (view.Options.Grace != before.Grace || view.Options.GraceBy != before.GraceBy) {
			if err := d.CheckGrace(view); err != nil {
				return err
			}
		}
		change.Database = name.Database
		if err := s.alter(ctx, change); !errors.Is(err, catalog.ErrOvertaken) {
			return err
		}
	}
}
