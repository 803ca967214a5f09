package engine

import (
	"cmp"
	"context"

	"tidemark/internal/catalog"
	"tidemark/internal/ddl"
	"tidemark/internal/load"
	"tidemark/internal/plan/bind"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/txn"
)

func (s *Session) createTable(ctx context.Context, create *sql.CreateTable) error {
	table, err := ddl.NewTable(create, s.settings.zone)
	if err != nil {
		return err
	}
	if err := load.CheckGenerated(table.Schema); err != nil {
		return err
	}
	database, _ := s.resolveDatabase(s.engine.node.Catalog(), create.Table.Database) // adding the table reports its absence
	isNew := database != nil && database.CheckUnused(table.Name) == nil
	if err = s.addTable(ctx, create.Table.Database, table, create.IfNotExists); err == nil && isNew {
		s.warnOfModel(database, table)
	}
	return err
}

func (s *Session) createTableLike(ctx context.Context, like *sql.CreateTableLike) error {
	_, original, err := s.resolveTable(s.engine.node.Catalog(), like.Original)
	if err != nil {
		return err
	}
	table, err := ddl.Like(original, like)
	if err != nil {
		return err
	}
	return s.addTable(ctx, like.Table.Database, table, like.IfNotExists)
}

func (s *Session) addTable(ctx context.Context, database string, table *catalog.Table, ifNotExists bool) error {
	table = ddl.Begin(table, s.engine.partitions.Now())
	return s.alter(ctx, catalog.Change{Action: catalog.CreateTable, Database: database, Table: table, Lenient: ifNotExists})
}

// createTableAs fills a table that has no name yet, and names it last. So nobody sees it before it is
// whole, and a crash leaves nothing.
func (s *Session) createTableAs(ctx context.Context, as *sql.CreateTableAs) (result Result, err error) {
	defer func() {
		if as.Definition.IfNotExists && sqlerr.CodeOf(err) == sqlerr.TableExists {
			result, err = Result{}, nil
		}
	}()
	node := s.engine.node
	database, err := s.resolveDatabase(node.Catalog(), as.Definition.Table.Database)
	if err != nil {
		return result, err
	}
	if err := cmp.Or(checkChangeable(database.Name), database.CheckUnused(as.Definition.Table.Name)); err != nil {
		return result, err
	}
	table, err := s.tableFor(as)
	if err != nil {
		return result, err
	}
	if table, err = node.CreateUnpublished(ctx, database.Name, ddl.Begin(table, s.engine.partitions.Now())); err != nil {
		return result, err
	}
	published := false
	defer func() {
		if !published {
			_ = node.Alter(context.WithoutCancel(ctx), catalog.Change{Action: catalog.DiscardTable, TableID: table.ID}) // the log has failed, and the next start does it
		}
	}()
	if result.AffectedRows, err = s.fill(ctx, database, table, as.Query); err == nil {
		err = node.Alter(ctx, catalog.Change{Action: catalog.PublishTable, TableID: table.ID})
	}
	if published = err == nil; published {
		s.warnOfModel(database, table)
	}
	return result, err
}

// tableFor returns the table whose columns are those of a statement's query.
func (s *Session) tableFor(as *sql.CreateTableAs) (*catalog.Table, error) {
	env := s.planEnv(nil)
	env.Catalog = s.engine.node.Catalog()
	outputs, err := bind.Outputs(env, as.Query)
	if err != nil {
		return nil, err
	}
	if as.Names != nil && len(as.Names) != len(outputs) {
		return nil, sqlerr.New(sqlerr.ValueCount, "table '%s' names %d columns, and its query gives %d",
			as.Definition.Table.Name, len(as.Names), len(outputs))
	}
	columns := make([]sql.ColumnDefinition, len(outputs))
	for i, output := range outputs {
		if columns[i] = (sql.ColumnDefinition{Name: output.Name, Type: output.Type, NotNull: !output.Nullable}); as.Names != nil {
			columns[i].Name = as.Names[i]
		}
	}
	return ddl.NewTableFor(as.Definition, columns, s.settings.zone)
}

func (s *Session) fill(ctx context.Context, database *catalog.Database, table *catalog.Table, query *sql.Select) (rows int64, err error) {
	insertion, err := load.NewInsertion(s.planEnv(nil), table, &sql.Insert{Query: query}, load.InsertOptions{})
	if err != nil {
		return 0, err
	}
	_, err = s.write(ctx, database, "", func(tx *txn.Txn) (err error) {
		rows, err = s.insertQuery(ctx, query, insertion, tx.Writer(ctx, table, nil))
		return err
	})
	return rows, err
}
