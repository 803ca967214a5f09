package engine

import (
	"context"

	"tidemark/internal/access"
	"tidemark/internal/catalog"
	"tidemark/internal/ddl"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

// define runs a statement about databases, tables and views themselves.
func (s *Session) define(ctx context.Context, statement sql.Statement) error {
	switch statement := statement.(type) {
	case *sql.CreateDatabase:
		if err := ddl.CheckName("database", statement.Name); err != nil {
			return err
		}
		return s.alter(ctx, catalog.Change{Action: catalog.CreateDatabase, Database: statement.Name, Lenient: statement.IfNotExists})
	case *sql.DropDatabase:
		err := s.alter(ctx, catalog.Change{Action: catalog.DropDatabase, Database: statement.Name, Lenient: statement.IfExists, Recycle: !statement.Force})
		if err == nil && statement.Name == s.database {
			s.setDatabase("")
		}
		return err
	case *sql.CreateCatalog:
		return s.createCatalog(ctx, statement)
	case *sql.DropCatalog:
		return s.dropCatalog(ctx, statement)
	case *sql.CreateTable:
		return s.createTable(ctx, statement)
	case *sql.CreateTableLike:
		return s.createTableLike(ctx, statement)
	case *sql.CreateMaterializedView:
		if statement.Async {
			return s.createAsynchronousView(ctx, statement)
		}
		return s.createSyncView(ctx, statement)
	case *sql.DropMaterializedView:
		if statement.On == nil {
			return s.dropAsynchronousView(ctx, statement)
		}
		return s.dropSyncView(ctx, statement)
	case *sql.CancelRollups:
		return s.changeRollups(ctx, statement.Table, ddl.CancelRollups)
	case *sql.RefreshMaterializedView:
		return s.requestRefresh(ctx, statement)
	case *sql.AlterMaterializedView:
		return s.alterAsynchronousView(ctx, statement)
	case *sql.DropTable:
		if _, view, err := s.resolveAsynchronousView(s.engine.node.Catalog(), statement.Table); err == nil {
			return view.CheckOrdinary()
		}
		return s.alter(ctx, catalog.Change{
			Action: catalog.DropTable, Database: statement.Table.Database, Name: statement.Table.Name, Lenient: statement.IfExists,
			Recycle: !statement.Force,
		})
	case *sql.DefineView:
		return s.defineView(ctx, statement)
	case *sql.DropView:
		return s.alter(ctx, catalog.Change{
			Action: catalog.DropView, Database: statement.View.Database, Name: statement.View.Name, Lenient: statement.IfExists,
		})
	case *sql.AlterTable:
		return s.alterTable(ctx, statement)
	case *sql.CancelAlter:
		return s.cancelRewrite(ctx, statement)
	case *sql.Recover:
		return s.recoverDropped(ctx, statement)
	case *sql.RenameTables:
		return s.renameTables(ctx, catalog.RenameTables, statement.Renames...)
	case *sql.ReplaceTable:
		return s.replaceTable(ctx, statement)
	case *sql.RenameDatabase:
		return s.renameDatabase(ctx, statement)
	case *sql.ChangeAccounts:
		return s.engine.changeAccounts(ctx, s.accountChange(statement))
	case *sql.AlterSystem:
		return s.engine.alterSystem(ctx, statement)
	case *sql.CreateRoutineLoad:
		return s.createJob(ctx, statement)
	case *sql.AlterRoutineLoad:
		return s.alterJob(ctx, statement)
	case *sql.ControlRoutineLoad:
		return s.controlJobs(ctx, statement)
	case *sql.RepairTable:
		return s.repairTable(ctx, statement)
	case *sql.DefineRemote:
		return s.defineRemote(ctx, statement)
	case *sql.Backup:
		return s.beginBackup(ctx, statement)
	case *sql.CancelBackup:
		return s.cancelBackup(ctx, statement)
	case *sql.DropSnapshot:
		return s.engine.backups.Drop(ctx, statement.Repository, statement.Name)
	case *sql.BuildIndex:
		return s.buildIndex(ctx, statement)
	case *sql.CompactTable:
		_, table, err := s.resolveTable(s.engine.node.Catalog(), statement.Table)
		if err != nil {
			return err
		}
		return s.engine.node.Compact(ctx, table)
	}
	return sqlerr.New(sqlerr.Unsupported, "the statement %T is not supported", statement)
}

// alter commits a change, whose database may be "" for the current one.
func (s *Session) alter(ctx context.Context, change catalog.Change) (err error) {
	if change.Database, err = s.databaseName(change.Database); err != nil {
		return err
	}
	if err := s.engine.node.Catalog().CheckInternal(change.Database); err != nil {
		return err
	}
	if err := checkChangeable(change.Database); err != nil && change.Action != catalog.CreateDatabase {
		return err
	}
	return s.engine.node.Alter(ctx, change)
}

func checkChangeable(database string) error {
	if access.IsSystemDatabase(database) {
		return sqlerr.New(sqlerr.DatabaseDenied, "the system database '%s' cannot be changed", database)
	}
	return nil
}
