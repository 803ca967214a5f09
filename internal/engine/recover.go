package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"tidemark/internal/access"
	"tidemark/internal/catalog"
	"tidemark/internal/ddl"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

// authorizeRecover asks for the name that something had as well as the one that it is to have.
func (s *Session) authorizeRecover(statement *sql.Recover) error {
	then, now := statement.Table, statement.Table
	switch {
	case statement.Partition != "":
		return s.need(access.Alter, then)
	case then.Name == "":
		now.Database = cmp.Or(statement.As, then.Database)
	default:
		now.Name = cmp.Or(statement.As, then.Name)
	}
	return cmp.Or(s.need(access.Create, then), s.need(access.Create, now), s.checkNoNewSight(then, now))
}

func (s *Session) recoverDropped(ctx context.Context, statement *sql.Recover) error {
	if statement.Partition != "" {
		return s.recoverPartition(ctx, statement)
	}
	current := s.engine.node.Catalog()
	kind, name, action := "database", statement.Table.Database, catalog.RecoverDatabase
	matches := func(entry *catalog.Binned) bool { return entry.Table == nil }
	if statement.Table.Name != "" {
		database, err := s.resolveDatabase(current, statement.Table.Database)
		if err != nil {
			return err
		}
		kind, name, action = "table", statement.Table.Name, catalog.RecoverTable
		matches = func(entry *catalog.Binned) bool {
			return entry.Table != nil && entry.Partition == nil && entry.Database.ID == database.ID
		}
	}
	entry, err := findBinned(current, kind, name, statement.ID, matches)
	if err = cmp.Or(err, ddl.CheckName(kind, statement.As)); err != nil {
		return err
	}
	change := catalog.Change{Action: action, Recovered: entry.ID, Name: cmp.Or(statement.As, name)}
	if action == catalog.RecoverDatabase {
		change.Name = sql.FoldDatabase(change.Name)
	}
	return inRecovery(kind, name, s.engine.node.Alter(ctx, change))
}

func (s *Session) recoverPartition(ctx context.Context, statement *sql.Recover) error {
	for {
		current := s.engine.node.Catalog()
		_, table, err := s.resolveTable(current, statement.Table)
		if err != nil {
			return err
		}
		entry, err := findBinned(current, "partition", statement.Partition, statement.ID, func(entry *catalog.Binned) bool {
			return entry.Partition != nil && entry.Table.ID == table.ID
		})
		if err != nil {
			return err
		}
		change, err := ddl.RecoverPartition(current, table, entry, cmp.Or(statement.As, entry.Name))
		if err == nil {
			err = s.engine.node.RecoverPartition(ctx, change, entry)
		}
		if err == nil {
			return s.recordRecovered(ctx, table, entry)
		}
		if sqlerr.CodeOf(err) == sqlerr.BadValue && s.need(access.Select, statement.Table) != nil {
			err = sqlerr.New(sqlerr.BadValue, "its rows could not be converted; a user with SELECT_PRIV is told why")
		}
		if !errors.Is(err, catalog.ErrOvertaken) {
			return inRecovery("partition", entry.Name, err)
		}
	}
}

func inRecovery(kind, name string, err error) error {
	if err != nil {
		return fmt.Errorf("%s '%s' cannot be recovered: %w", kind, name, err)
	}
	return nil
}

// findBinned returns the latest entry of a name, or the one with an id unless that is 0.
func findBinned(in *catalog.Catalog, kind, name string, id int64, matches func(*catalog.Binned) bool) (*catalog.Binned, error) {
	for _, entry := range slices.Backward(in.Binned()) {
		if entry.Name == name && matches(entry) && (id == 0 || entry.ID == catalog.ID(id)) {
			return entry, nil
		}
	}
	code := map[string]sqlerr.Code{"database": sqlerr.UnknownDatabase, "table": sqlerr.UnknownTable, "partition": sqlerr.UnknownPartition}[kind]
	if id != 0 {
		return nil, sqlerr.New(code, "the recycle bin has no %s '%s' with the id %d", kind, name, id)
	}
	return nil, sqlerr.New(code, "the recycle bin has no %s '%s'", kind, name)
}
