package catalog

import (
	"errors"
	"fmt"
	"maps"
)

var (
	// ErrTableGone says that a change was made for a table that has been dropped since.
	ErrTableGone = errors.New("the table was dropped while the statement ran")
	// ErrOvertaken refuses an AlterTable that was made from a table which has changed since.
	ErrOvertaken = errors.New("the table was changed by another statement; try again")
)

// TableByID returns a table, which may be unpublished, and its database, or nils.
func (c *Catalog) TableByID(id ID) (*Database, *Table) {
	for _, database := range c.Databases {
		for table := range database.AllTables() {
			if table.ID == id {
				return database, table
			}
		}
	}
	return nil, nil
}

// withDatabase returns a copy of the catalog, and in it a copy of a database whose tables may be replaced.
func (c *Catalog) withDatabase(database *Database) (*Catalog, *Database) {
	next, edited := c.edited(), *database
	edited.Tables, edited.Unpublished = editable(database.Tables), editable(database.Unpublished)
	next.Databases[edited.Name] = &edited
	return next, &edited
}

// editable returns a copy that is never nil. Cloning is several times as fast as inserting.
func editable[K comparable, V any](m map[K]V) map[K]V {
	if m == nil {
		return map[K]V{}
	}
	return maps.Clone(m)
}

// withTable returns a catalog that has an edited copy of a table in the original's place.
func (c *Catalog) withTable(database *Database, table *Table) *Catalog {
	next, edited := c.withDatabase(database)
	if edited.Unpublished[table.ID] != nil {
		edited.Unpublished[table.ID] = table
	} else {
		edited.Tables[table.Name] = table
	}
	return next
}

// changeByID applies a change to the table Change.TableID.
func (c *Catalog) changeByID(change Change) (*Catalog, error) {
	database, current := c.TableByID(change.TableID)
	switch {
	case (change.Action == AlterTable || change.Action == BeginRewrite) && (current == nil || current.Revision != change.Revision):
		return nil, ErrOvertaken
	case current != nil && current.Rewrite != nil && change.Table != nil:
		return nil, fmt.Errorf("table '%s' has an unfinished schema change; wait for it, or CANCEL ALTER TABLE COLUMN", current.Name)
	case current == nil:
		return c.unless(change.Action != ReservePartitions && change.Action != PublishTable && change.Action != StepRefresh, ErrTableGone)
	case change.Action == PublishTable || change.Action == DiscardTable:
		return c.endUnpublished(database, current, change.Action == PublishTable)
	}
	table := *current
	next := c.withTable(database, &table)
	switch change.Action {
	case AlterTable:
		if change.Recovered != 0 {
			if _, err := next.takeFromBin(change.Recovered); err != nil {
				return nil, err
			}
		}
		next.discardPartitions(database, current, change)
		if next.alter(&table, change); change.Table != nil {
			return next, next.Databases[database.Name].followTable(&table, current, change)
		}
	case BeginRewrite:
		table.Rewrite = &Rewrite{Job: next.listAlteration(table.ID, change.Time).ID, Target: change.Table}
		table.Revision++
	case FinishRewrite, CancelRewrite:
		if err := next.endRewrite(&table, change); err != nil || change.Action == CancelRewrite {
			return next, err
		}
		return next, next.Databases[database.Name].followTable(&table, current, change)
	case ReservePartitions:
		return next, next.reserve(&table, change.Values)
	case StepRefresh:
		return next, next.stepRefresh(next.Databases[database.Name], &table, change.Refresh)
	case ReleasePartitions:
		table.Reserved = withoutIDs(table.Reserved, change.Released)
	case CountTruncation:
		table.Temporary, table.Truncations, table.Revision = nil, table.Truncations+1, table.Revision+1
	}
	return next, nil
}

func (c *Catalog) alter(table *Table, change Change) {
	edited := table.Edited(change.Partitions)
	if *table = *edited; change.Table != nil {
		*table = *change.Table
		table.Partitions, table.Temporary, table.Reserved = edited.Partitions, edited.Temporary, edited.Reserved
		table.Narrowings = edited.Narrowings
		table.Schema.retire(edited.Schema, change.Version)
	}
	if change.Listed {
		listed := c.listAlteration(table.ID, change.Time)
		listed.Ended = listed.Began
	}
	table.Revision++
	for _, partition := range change.Partitions.Put {
		if partition.ID == 0 {
			c.giveIDs(table, partition)
		}
	}
}

func (c *Catalog) endUnpublished(database *Database, table *Table, publish bool) (*Catalog, error) {
	next, edited := c.withDatabase(database)
	if delete(edited.Unpublished, table.ID); !publish {
		edited.abandonHistory(table)
		return next, nil
	}
	edited.Tables[table.Name] = table
	return next, database.CheckUnused(table.Name)
}
