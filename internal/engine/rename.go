package engine

import (
	"cmp"
	"context"
	"fmt"

	"tidemark/internal/access"
	"tidemark/internal/catalog"
	"tidemark/internal/ddl"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

// Grants go by name, so whoever moves a name must be able to alter what has it before and what has it after.
func (s *Session) authorizeRenames(renames ...sql.TableRename) error {
	for _, rename := range renames {
		if err := cmp.Or(s.need(access.Alter, rename.From), s.need(access.Alter, rename.To), s.checkNoNewSight(rename.From, rename.To)); err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) authorizeReplace(replace *sql.ReplaceTable) error {
	if err := s.authorizeRenames(sql.TableRename{From: replace.With, To: replace.Table}); err != nil {
		return err
	}
	swaps, err := ddl.Swaps(replace.Properties)
	if err != nil || swaps {
		return cmp.Or(err, s.checkNoNewSight(replace.Table, replace.With))
	}
	return s.need(access.Drop, replace.Table)
}

// checkNoNewSight keeps users from reading a table or a database by giving it a name under which they may.
func (s *Session) checkNoNewSight(from, to sql.TableName) error {
	if s.need(access.Select, to) == nil || to.Name == "" && s.rights.HasWithin(access.Select, to.Database) {
		return s.need(access.Select, from)
	}
	return nil
}

func (s *Session) renameTables(ctx context.Context, action catalog.Action, renames ...sql.TableRename) error {
	change := catalog.Change{Action: action}
	for _, rename := range renames {
		for _, name := range []sql.TableName{rename.From, rename.To} {
			database, err := s.databaseName(name.Database)
			if err = cmp.Or(err, ddl.CheckName("table", name.Name)); err != nil {
				return err
			}
			if change.Database = cmp.Or(change.Database, database); database != change.Database {
				return sqlerr.New(sqlerr.Unsupported, "tables are renamed within one database, and not between '%s' and '%s'", change.Database, database)
			}
		}
		change.Renames = append(change.Renames, catalog.Rename{From: rename.From.Name, To: rename.To.Name})
	}
	return s.alter(ctx, change)
}

func (s *Session) replaceTable(ctx context.Context, replace *sql.ReplaceTable) error {
	swaps, err := ddl.Swaps(replace.Properties)
	if err != nil {
		return err
	}
	if replace.Table.Name == replace.With.Name {
		return fmt.Errorf("table '%s' cannot replace itself", replace.Table.Name)
	}
	var tables [2]*catalog.Table
	for i, name := range []sql.TableName{replace.Table, replace.With} {
		if replace.Materialized {
			_, tables[i], err = s.resolveAsynchronousView(s.engine.node.Catalog(), name)
		} else {
			_, tables[i], err = s.resolveTarget(name)
		}
		if err != nil {
			return err
		}
	}
	if err := s.carryCounter(tables[0], tables[1]); err != nil {
		return err
	}
	action := catalog.ReplaceTable
	if swaps {
		action = catalog.SwapTables
	}
	return s.renameTables(ctx, action, sql.TableRename{From: replace.With, To: replace.Table})
}

// carryCounter is for a table that replaces another. It is likely a copy, which must not give out again
// the values of rows that were deleted.
func (s *Session) carryCounter(from, to *catalog.Table) error {
	last, used := s.engine.node.LastCounted(from.ID)
	if !used || to.Schema.Counted() < 0 || to.Dialect == sql.MySQL {
		return nil
	}
	return s.engine.node.CountFrom(to, last)
}

func (s *Session) renameDatabase(ctx context.Context, rename *sql.RenameDatabase) error {
	if err := ddl.CheckName("database", rename.To); err != nil {
		return err
	}
	err := s.alter(ctx, catalog.Change{Action: catalog.RenameDatabase, Database: rename.From, Name: sql.FoldDatabase(rename.To)})
	if err == nil && rename.From == s.database {
		s.setDatabase(rename.To)
	}
	return err
}
