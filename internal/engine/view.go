package engine

import (
	"context"

	"tidemark/internal/catalog"
	"tidemark/internal/ddl"
	"tidemark/internal/plan/bind"
	"tidemark/internal/sql"
)

var viewActions = [...]catalog.Action{
	sql.CreateNewView: catalog.CreateView, sql.KeepExistingView: catalog.CreateView,
	sql.CreateOrReplaceView: catalog.ReplaceView, sql.AlterExistingView: catalog.AlterView,
}

// defineView stores a view whose query binds now. What it reads may change later, so each use binds
// it again.
func (s *Session) defineView(ctx context.Context, statement *sql.DefineView) error {
	env := s.planEnv(nil)
	env.Catalog = s.engine.node.Catalog()
	database, err := s.resolveDatabase(env.Catalog, statement.View.Database)
	if err != nil {
		return err
	}
	view, err := ddl.NewView(statement, s.database, s.settings.looseGroupBy)
	if err != nil {
		return err
	}
	view.Definer = s.principal
	if view.Sources, err = bind.CheckView(env, database.Name, view); err != nil {
		return err
	}
	return s.alter(ctx, catalog.Change{
		Action: viewActions[statement.Conflict], Database: database.Name, View: view,
		Lenient: statement.Conflict == sql.KeepExistingView,
	})
}
