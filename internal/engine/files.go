package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"tidemark/internal/access"
	"tidemark/internal/catalog"
	"tidemark/internal/ddl"
	"tidemark/internal/files"
	"tidemark/internal/files/export"
	"tidemark/internal/hive"
	"tidemark/internal/listing"
	"tidemark/internal/plan"
	"tidemark/internal/plan/bind"
	"tidemark/internal/sql"
)

func (s *Session) filesEnv() files.Env {
	return files.Env{Root: s.engine.files, Budget: s.engine.budget, Now: s.now.In(s.settings.zone), Resource: s.engine.resourceProperties}
}

func (e *Engine) resourceProperties(name string) (map[string]string, error) {
	resource, err := catalog.FindRemote(sql.Resource, e.node.Catalog().Remote.Resources, name)
	if err != nil {
		return nil, err
	}
	return resource.Access, nil
}

func (e *statementEnv) FileFunction(call *sql.TableFunction) (plan.FileTable, error) {
	return files.Function(e.session.running, e.session.filesEnv(), call)
}

func (e *statementEnv) ExternalTable(name sql.TableName) (plan.FileTable, error) {
	external, database, err := e.session.externalDatabase(name.Database)
	if err != nil {
		return nil, err
	}
	return external.Table(e.session.running, database, name.Name)
}

func (s *Session) outfile(ctx context.Context, statement *sql.Outfile, sink Sink) error {
	snapshot := s.engine.node.Snapshot()
	defer snapshot.Release()
	env := s.planEnv(snapshot)
	query, err := bind.SelectToStore(env, statement.Query)
	if err != nil {
		return err
	}
	written, err := export.Start(ctx, s.filesEnv(), statement, query.Outputs, s.engine.workers)
	if err != nil {
		return err
	}
	defer written.Close()
	if err := s.runQueryInto(ctx, snapshot, query, written.Worker); err != nil {
		return err
	}
	if err := written.Finish(); err != nil {
		return err
	}
	if query, err = bind.Listed(env, exported(written.Summary), sql.Select{}); err != nil {
		return err
	}
	return s.send(ctx, snapshot, query, sink)
}

func exported(summary export.Summary) listing.Listing {
	return listing.Of([]listing.Column[export.Summary]{
		listing.Int("FileNumber", func(s export.Summary) int64 { return s.Files }),
		listing.Int("TotalRows", func(s export.Summary) int64 { return s.Rows }),
		listing.Int("FileSize", func(s export.Summary) int64 { return s.Bytes }),
		listing.Text("URL", func(s export.Summary) string { return s.URL }),
	}, summary)
}

func (s *Session) externalCatalog(name string) (*hive.Catalog, error) {
	defined, err := s.engine.node.Catalog().External(name)
	if err != nil {
		return nil, err
	}
	return hive.NewCatalog(s.filesEnv(), name, defined.Properties)
}

// externalDatabase takes a name of the form catalog.database.
func (s *Session) externalDatabase(name string) (_ *hive.Catalog, database string, _ error) {
	name, database = access.SplitDatabase(name)
	external, err := s.externalCatalog(name)
	return external, database, err
}

func (s *Session) createCatalog(ctx context.Context, statement *sql.CreateCatalog) error {
	if err := ddl.CheckName("catalog", statement.Name); err != nil {
		return err
	}
	external := &catalog.External{Comment: statement.Comment, Properties: map[string]string{}}
	for _, property := range statement.Properties {
		external.Properties[strings.ToLower(property.Key)] = property.Value
	}
	if _, err := hive.NewCatalog(s.filesEnv(), statement.Name, external.Properties); err != nil {
		return err
	}
	return s.engine.node.Alter(ctx, catalog.Change{Action: catalog.CreateExternal, Name: statement.Name, External: external, Lenient: statement.IfNotExists})
}

func (s *Session) dropCatalog(ctx context.Context, statement *sql.DropCatalog) error {
	if statement.Name == sql.InternalCatalog {
		return errors.New("the internal catalog cannot be dropped")
	}
	err := s.engine.node.Alter(ctx, catalog.Change{Action: catalog.DropExternal, Name: statement.Name, Lenient: statement.IfExists})
	if err == nil && statement.Name == s.settings.mode.Catalog {
		return s.switchCatalog(sql.InternalCatalog)
	}
	return err
}

// switchCatalog returns to the database that was current when the session last left the catalog.
func (s *Session) switchCatalog(name string) error {
	if name != sql.InternalCatalog {
		if _, err := s.engine.node.Catalog().External(name); err != nil {
			return err
		}
	}
	if name != s.settings.mode.CurrentCatalog() {
		s.enterCatalog(name, s.leftDatabases[name])
	}
	return nil
}

func (s *Session) enterCatalog(name, database string) {
	if current := s.settings.mode.CurrentCatalog(); name != current {
		if s.leftDatabases == nil {
			s.leftDatabases = map[string]string{}
		}
		s.leftDatabases[current] = s.database
		s.settings.mode.SetCatalog(name)
	}
	s.setDatabase(database)
}

func (s *Session) useExternal(ctx context.Context, name string) error {
	external, database, err := s.externalDatabase(name)
	if err == nil {
		err = external.CheckDatabase(ctx, database)
	}
	if err == nil {
		catalog, _ := access.SplitDatabase(name)
		s.enterCatalog(catalog, name)
	}
	return err
}

// refreshExternal has nothing to forget, since nothing of an external catalog is cached.
func (s *Session) refreshExternal(statement *sql.RefreshExternal) (err error) {
	name := statement.Catalog
	if name == "" {
		if name, err = s.databaseName(statement.Table.Database); err != nil {
			return err
		}
		name, _ = access.SplitDatabase(name)
	}
	if name != sql.InternalCatalog {
		_, err = s.engine.node.Catalog().External(name)
	}
	return err
}

// needCatalog requires some privilege on a catalog or on anything in it.
func (s *Session) needCatalog(name string) error {
	if name == "" || s.rights.SeesCatalog(name) {
		return nil
	}
	return s.rights.Denial("SELECT_PRIV or another privilege", access.Object{Catalog: name})
}

// listExternal serves the forms of SHOW that ask a metastore or read files. It returns nil for any other.
func (s *Session) listExternal(env *statementEnv, show *sql.Show) (listing.Listing, error) {
	database := cmp.Or(show.Table.Database, s.database)
	switch {
	case show.Subject == sql.ShowFunctionColumns:
		outputs, err := bind.Outputs(&env.Env, &sql.Select{Items: []sql.SelectItem{{}}, From: show.Function})
		return env.request().Describe(sql.TableName{}, outputs, false), err
	case show.Subject == "DATABASES" && show.Catalog != "":
		external, err := s.externalCatalog(show.Catalog)
		if err != nil {
			return nil, err
		}
		names, err := external.Databases(s.running)
		names = slices.DeleteFunc(names, func(name string) bool { return !s.rights.SeesDatabase(access.JoinDatabase(show.Catalog, name)) })
		return listing.Of([]listing.Column[string]{listing.Text("Database", itself)}, names...), err
	case !access.IsExternalDatabase(database):
	case show.Subject == "TABLES":
		return s.listExternalTables(database, show.Full)
	case show.Subject == sql.ShowColumns:
		name := sql.TableName{Database: database, Name: show.Table.Name}
		table, err := env.ExternalTable(name)
		if err != nil {
			return nil, err
		}
		return env.request().Describe(name, table.Outputs(), show.Full), nil
	}
	return nil, nil
}

func (s *Session) listExternalTables(qualified string, full bool) (listing.Listing, error) {
	external, database, err := s.externalDatabase(qualified)
	if err != nil {
		return nil, err
	}
	names, err := external.Tables(s.running, database)
	columns := []listing.Column[string]{listing.Text("Tables_in_"+database, itself)}
	if full {
		columns = append(columns, listing.FixedText[string]("Table_type", "BASE TABLE"))
	}
	return listing.Of(columns, slices.DeleteFunc(names, func(name string) bool { return !s.rights.SeesTable(qualified, name) })...), err
}

func itself(name string) string { return name }
