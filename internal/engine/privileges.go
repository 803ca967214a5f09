package engine

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"tidemark/internal/access"
	"tidemark/internal/catalog"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/txn"
)

// authorize decides whether the user may run or prepare a statement, before any name in it is looked up.
// A kind of statement that has no rule here is refused. The tables that a query reads are left to
// plan.Env.CheckRead, since only the binder can tell them from the entries of WITH.
func (s *Session) authorize(statement sql.Statement) error {
	if err := s.refreshRights(); err != nil {
		return err
	}
	switch statement := statement.(type) {
	case *sql.Select, *sql.Explain, *sql.BeginTransaction, *sql.EndTransaction, *sql.Sync:
		return nil
	case *sql.Hinted:
		return cmp.Or(s.authorize(&statement.Settings), s.authorize(statement.Statement))
	case *sql.Show:
		return s.authorizeShow(statement)
	case *sql.Set:
		return s.authorizeSet(statement)
	case *sql.SetConfig, *sql.RepairTable:
		return s.rights.Check(access.Admin, access.Global)
	case *sql.AlterSystem:
		return s.rights.Check(access.Node, access.Global)
	case *sql.DefineRemote, *sql.Backup, *sql.CancelBackup, *sql.DropSnapshot:
		return s.rights.Check(access.Admin, access.Global)
	case *sql.Use:
		return s.needAny(sql.TableName{Database: statement.Database})
	case *sql.Outfile, *sql.CreateCatalog, *sql.DropCatalog: // they name paths and endpoints
		return s.rights.Check(access.Admin, access.Global)
	case *sql.Switch:
		return s.needCatalog(statement.Catalog)
	case *sql.RefreshExternal:
		if statement.Catalog == "" {
			return s.needAny(statement.Table)
		}
		return s.needCatalog(statement.Catalog)
	case *sql.Kill:
		return s.authorizeKill(statement)
	case *sql.ChangeAccounts:
		return s.rights.CheckChange(s.accountChange(statement))

	case *sql.Insert:
		return s.authorizeWrite(statement, statement.Table, "")
	case *sql.Update:
		return s.authorizeWrite(statement, statement.Table.Table, statement.Table.Alias)
	case *sql.Delete:
		return s.authorizeWrite(statement, statement.From.Table, statement.From.Alias)
	case *sql.Merge:
		return s.authorizeWrite(statement, statement.Target.Table, statement.Target.Alias)
	case *sql.LoadData:
		return s.need(access.Load, statement.Table)
	case *sql.Truncate:
		return s.need(access.Load, statement.Table)

	case *sql.CreateDatabase:
		return s.need(access.Create, sql.TableName{Database: statement.Name})
	case *sql.DropDatabase:
		return s.need(access.Drop, sql.TableName{Database: statement.Name})
	case *sql.CreateTable:
		return s.need(access.Create, statement.Table)
	case *sql.CreateTableLike:
		return cmp.Or(s.need(access.Create, statement.Table), s.needAny(statement.Original))
	case *sql.CreateTableAs:
		return cmp.Or(s.need(access.Create, statement.Definition.Table), s.need(access.Load, statement.Definition.Table))
	case *sql.DropTable:
		return s.need(access.Drop, statement.Table)
	case *sql.DefineView:
		return s.need(s.neededToDefine(statement), statement.View)
	case *sql.DropView:
		return s.need(access.Drop, statement.View)
	case *sql.CreateMaterializedView:
		if !statement.Async {
			return s.authorizeSyncView(statement)
		}
		return s.need(access.Create, statement.View)
	case *sql.CancelRollups:
		return s.need(access.Alter, statement.Table)
	case *sql.DropMaterializedView:
		if statement.On != nil {
			return s.need(access.Alter, *statement.On)
		}
		return s.need(access.Drop, statement.View)
	case *sql.RefreshMaterializedView:
		return s.need(access.Alter, statement.View)
	case *sql.AlterMaterializedView:
		return s.need(access.Alter, statement.View)
	case *sql.AlterTable:
		return s.need(access.Alter, statement.Table)
	case *sql.CancelAlter:
		return s.need(access.Alter, statement.Table)
	case *sql.Recover:
		return s.authorizeRecover(statement)
	case *sql.RenameTables:
		return s.authorizeRenames(statement.Renames...)
	case *sql.ReplaceTable:
		return s.authorizeReplace(statement)
	case *sql.RenameDatabase:
		return s.authorizeRenames(sql.TableRename{From: sql.TableName{Database: statement.From}, To: sql.TableName{Database: statement.To}})
	case *sql.BuildIndex:
		return s.need(access.Alter, statement.Table)
	case *sql.CompactTable:
		return s.need(access.Alter, statement.Table)
	case *sql.AnalyzeTable:
		return s.need(access.Select, statement.Table)

	case *sql.CreateRoutineLoad:
		return s.need(access.Load, sql.TableName{Database: cmp.Or(statement.Job.Database, statement.Table.Database), Name: statement.Table.Name})
	case *sql.AlterRoutineLoad:
		return s.needToLoadIn(statement.Job.Database)
	case *sql.ControlRoutineLoad:
		return s.needToLoadIn(statement.Job.Database)
	}
	return errNoRule
}

var errNoRule = sqlerr.New(sqlerr.PrivilegeDenied, "Access denied: no privilege allows this kind of statement")

// authorizeShow lets a listing through if it leaves out what the user may not see.
func (s *Session) authorizeShow(show *sql.Show) error {
	switch show.Subject {
	case "DATABASES":
		return s.needCatalog(show.Catalog)
	case "CREATE CATALOG", sql.ShowFunctionColumns:
		return s.rights.Check(access.Admin, access.Global)
	case "CATALOG RECYCLE BIN", sql.ShowVariables, sql.ShowWarnings, "PROCESSLIST":
		return nil
	case "BACKENDS", "CATALOGS", "CHARSET", "COLLATION", "ENGINES", "FRONTENDS", "PLUGINS", "PROCEDURE STATUS", "STATUS":
		return nil
	case "FRONTEND CONFIG", "PROC", "REPLICA STATUS", "REPLICA CHECKSUMS":
		return s.rights.Check(access.Admin, access.Global)
	case "RESOURCES", "STORAGE POLICY", "REPOSITORIES", "SNAPSHOT", "BACKUP", "RESTORE":
		return s.rights.Check(access.Admin, access.Global)
	case "COLUMNS ALL", "CREATE DATABASE", "EVENTS", "TABLE STATUS", "TRIGGERS":
		return s.needAny(show.Table)
	case "TABLES", sql.ShowColumns:
		return s.needAny(show.Table)
	case "INDEX", "BUILD INDEX", "ALTER TABLE COLUMN", "ALTER TABLE ROLLUP":
		return s.needAny(show.Table)
	case "PARTITIONS", "TEMPORARY PARTITIONS", "TABLETS", "DATA", "DYNAMIC PARTITION TABLES":
		return s.needAny(show.Table)
	case "CREATE TABLE", "CREATE VIEW", "CREATE MATERIALIZED VIEW":
		return s.authorizeShowCreate(show.Table)
	case "GRANTS":
		if cmp.Or(show.User, s.principal.Identity) == s.principal.Identity {
			return nil
		}
		return s.rights.Check(access.Grant, access.Global)
	case "ALL GRANTS", "ROLES":
		return s.rights.Check(access.Grant, access.Global)
	case sql.ShowTransactions, sql.ShowRoutineLoad, sql.ShowCreateRoutineLoad:
		return s.needToLoadIn(show.Table.Database)
	}
	return errNoRule
}

func (s *Session) authorizeShowCreate(name sql.TableName) error {
	if err := s.needAny(name); err != nil {
		return err
	}
	_, table, err := s.resolveAsynchronousView(s.engine.node.Catalog(), name)
	if !s.isView(name) && (err != nil || s.rights.SeesWorkOf(table.Materialized.Owner)) {
		return nil
	}
	return s.need(access.ShowView, name)
}

func (s *Session) authorizeSet(set *sql.Set) error {
	for _, assignment := range set.Assignments {
		if assignment.Variable.Scope == sql.GlobalScope {
			return s.rights.Check(access.Admin, access.Global)
		}
	}
	return nil
}

// authorizeKill leaves a connection of another node to that one.
func (s *Session) authorizeKill(kill *sql.Kill) error {
	if p := s.engine.processes.find(kill.ConnectionID); p == nil || s.rights.SeesWorkOf(p.principal) {
		return nil
	}
	return s.rights.Check(access.Admin, access.Global)
}

func (s *Session) neededToDefine(view *sql.DefineView) access.Privileges {
	switch {
	case view.Conflict == sql.AlterExistingView:
		return access.Alter
	case view.Conflict == sql.CreateOrReplaceView && s.need(access.Create, view.View) == nil && s.isView(view.View):
		return access.Alter
	}
	return access.Create
}

func (s *Session) isView(name sql.TableName) bool {
	database, err := s.resolveDatabase(s.engine.node.Catalog(), name.Database)
	return err == nil && database.Views[name.Name] != nil
}

// authorizeJob decides whether a job may go on, which it does as its owner.
func (e *Engine) authorizeJob(job *catalog.Job) error {
	if err := e.node.Catalog().Accounts().RightsOf(job.Owner).Check(access.Load, access.Table(job.Database, job.Table)); err != nil {
		return fmt.Errorf("the job's owner %s may not load: %w; a user who may can resume the job", job.Owner.Identity, err)
	}
	return nil
}

// mayHandle returns a test of whether the user may see and end a transaction of a database. That takes LOAD_PRIV on
// its table or, if it names none, on the database.
func (s *Session) mayHandle(database *catalog.Database) func(*txn.Record) bool {
	if s.rights.Has(access.Load, access.Database(database.Name)) {
		return func(*txn.Record) bool { return true }
	}
	loadable := map[catalog.ID]bool{}
	for name, table := range database.Tables {
		if s.rights.Has(access.Load, access.Table(database.Name, name)) {
			loadable[table.ID] = true
		}
	}
	return func(record *txn.Record) bool { return loadable[record.Table] }
}

// withoutHint keeps the error for a missing table from suggesting one that the user may not see.
func (s *Session) withoutHint(err error) error {
	if missing, ok := errors.AsType[*catalog.MissingError](err); ok && !s.rights.SeesTable(missing.Database, "") {
		return sqlerr.New(sqlerr.UnknownTable, "%w", &catalog.MissingError{Database: missing.Database, Name: missing.Name})
	}
	return err
}

// refreshRights brings s.rights up to date, and fails if the account is gone.
func (s *Session) refreshRights() error {
	if accounts := s.engine.node.Catalog().Accounts(); accounts != s.rights.Accounts {
		s.rights = accounts.RightsOf(s.principal)
	}
	if s.rights.User == nil {
		return s.rights.Denial("", access.Global)
	}
	return nil
}

// need requires privileges on a table or, if name has only a database, on that.
func (s *Session) need(privileges access.Privileges, name sql.TableName) error {
	database, err := s.databaseName(name.Database)
	if err != nil {
		return err
	}
	return s.rights.Check(privileges, access.Table(database, name.Name))
}

func (s *Session) needOneOf(privileges access.Privileges, on access.Object) error {
	if err := s.refreshRights(); err != nil || s.rights.On(on)&privileges != 0 {
		return err
	}
	return s.rights.Denial(strings.ReplaceAll(privileges.String(), ", ", " or "), on)
}

// needAny requires some privilege on a table or, if name has only a database, on anything in that.
func (s *Session) needAny(name sql.TableName) error {
	database, err := s.databaseName(name.Database)
	if err != nil || s.rights.SeesTable(database, name.Name) || name.Name == "" && s.rights.SeesDatabase(database) {
		return err
	}
	return s.rights.Denial("SELECT_PRIV or another privilege", access.Table(database, name.Name))
}

// needToLoadIn requires LOAD_PRIV on something in a database. It admits to the database's jobs and
// transactions, of which those that write to other tables are then left out.
func (s *Session) needToLoadIn(name string) error {
	database, err := s.databaseName(name)
	if err != nil || s.rights.HasWithin(access.Load, database) {
		return err
	}
	return s.rights.Check(access.Load, access.Database(database))
}
