package engine

import (
	"cmp"
	"context"
	"time"

	"tidemark/internal/backup"
	"tidemark/internal/catalog"
	"tidemark/internal/cold"
	"tidemark/internal/ddl"
	"tidemark/internal/sql"
)

func (e *Engine) setUpRemote(config Config) {
	e.cold = cold.New(cold.Config{Node: e.node, Logger: e.logger, Poll: cmp.Or(config.ColdPoll, time.Second), Now: e.partitions.Now})
	e.backups = backup.New(backup.Config{Node: e.node, Logger: e.logger, Files: e.files})
}

func (s *Session) defineRemote(ctx context.Context, statement *sql.DefineRemote) error {
	node := s.engine.node
	before := node.Catalog()
	change, tests, err := ddl.DefineRemote(before, statement, s.settings.zone)
	if err != nil {
		return err
	}
	switch defined, alters := change.Remote, statement.Verb == sql.Alter; {
	case !tests:
	case defined.Resource != nil && (alters || before.Remote.Resources[statement.Name] == nil):
		err = cold.Check(ctx, defined.Resource)
	case defined.Repository != nil && (alters || before.Remote.Repositories[statement.Name] == nil):
		err = s.engine.backups.Check(ctx, defined.Repository)
	}
	if err != nil {
		return err
	}
	if dropped := before.Remote.Resources[statement.Name]; dropped != nil && statement.Kind == sql.Resource && statement.Verb == sql.Drop {
		return s.engine.cold.Drop(ctx, dropped, change)
	}
	return node.Alter(ctx, change)
}

func (s *Session) beginBackup(ctx context.Context, statement *sql.Backup) error {
	database, err := s.resolveDatabase(s.engine.node.Catalog(), statement.Snapshot.Database)
	if err != nil {
		return err
	}
	job, err := ddl.NewBackupJob(statement)
	if err = cmp.Or(err, checkChangeable(database.Name)); err != nil {
		return err
	}
	job.Database = database.ID
	return s.engine.backups.Begin(ctx, job, s.now.In(s.settings.zone))
}

func (s *Session) cancelBackup(ctx context.Context, statement *sql.CancelBackup) error {
	database, err := s.resolveDatabase(s.engine.node.Catalog(), statement.Database)
	if err != nil {
		return err
	}
	if statement.Restores {
		return s.engine.backups.Cancel(ctx, database, catalog.Restores)
	}
	return s.engine.backups.Cancel(ctx, database, catalog.BacksUp)
}

// ListSnapshots returns those of a repository.
func (s *Session) ListSnapshots(repository string) ([]backup.Snapshot, error) {
	return s.engine.backups.Snapshots(s.running, repository)
}
