package catalog

import (
	"errors"
	"maps"

	"tidemark/internal/access"
	"tidemark/internal/sqlerr"
)

// Action is the kind of a Change.
type Action uint8

// The actions.
const (
	CreateDatabase Action = iota + 1
	DropDatabase
	// CreateTable adds Change.Table, giving IDs to it, its partitions and their tablets.
	CreateTable
	// DropTable removes the table called Change.Name.
	DropTable
	// AlterTable puts Change.Table, an edited copy, in its original's place. It gives ErrOvertaken if
	// another AlterTable came between.
	AlterTable
	// CreateView adds Change.View. AlterView puts it in place of the view of its name, and ReplaceView
	// does whichever of the two applies.
	CreateView
	AlterView
	ReplaceView
	// DropView removes the view called Change.Name.
	DropView
	// ReservePartitions reserves a partition of the table Change.TableID for each of Change.Values that has
	// none. ReleasePartitions removes those of Change.Released that are still reserved.
	ReservePartitions
	ReleasePartitions
	// CountTruncation adds one to the Truncations of the table Change.TableID, if that still exists.
	CountTruncation
	// ChangeAccounts applies Change.Accounts.
	ChangeAccounts
	// SetVariables and SetConfig give values to Change.Settings, and take those of Change.Unset away.
	SetVariables
	SetConfig
)

// ErrOvertaken refuses an AlterTable that was made from a table which has changed since.
var ErrOvertaken = errors.New("the table was changed by another statement; try again")

// Change is one step from a catalog to the next.
type Change struct {
	Action   Action
	Database string
	Name     string
	Table    *Table
	View     *View
	// Lenient is IF EXISTS or IF NOT EXISTS.
	Lenient bool

	Settings map[string]string
	Unset    []string

	TableID  ID
	Values   []Tuple
	Released []ID

	Accounts *access.Change
}

// Apply returns the catalog after the change. It owns change.Table from then on.
func (c *Catalog) Apply(change Change) (*Catalog, error) {
	if change.Action == ChangeAccounts {
		return c.changeAccounts(change.Accounts)
	}
	if change.Action == ReservePartitions || change.Action == ReleasePartitions {
		return c.changeReserved(change)
	}
	if change.Action == CountTruncation {
		return c.countTruncation(change.TableID), nil
	}
	if change.Action == SetVariables || change.Action == SetConfig {
		return c.changeSettings(change), nil
	}
	next := c.edited()
	database, err := c.Database(change.Database)
	switch {
	case change.Action == CreateDatabase && err != nil:
		next.Databases[change.Database] = &Database{ID: next.newID(), Name: change.Database}
		return next, nil
	case change.Action == CreateDatabase:
		return c.unless(change.Lenient, sqlerr.New(sqlerr.DatabaseExists,
			"Can't create database '%s'; database exists", change.Database))
	case err != nil:
		return c.unless(change.Lenient && change.Action != CreateTable && change.Action != CreateView, err)
	case change.Action == DropDatabase:
		delete(next.Databases, change.Database)
		return next, nil
	}

	edited := &Database{ID: database.ID, Name: database.Name, Tables: editable(database.Tables), Views: editable(database.Views)}
	next.Databases[edited.Name] = edited
	if err := next.changeTable(edited, change); err != nil {
		return c.unless(change.Lenient && sqlerr.CodeOf(err) != sqlerr.WrongObject, err)
	}
	return next, nil
}

func (c *Catalog) countTruncation(id ID) *Catalog {
	database, current := c.TableByID(id)
	if current == nil {
		return c
	}
	table := *current
	table.Truncations++
	return c.withTable(database, &table)
}

// editable returns a copy that is never nil. Cloning is several times as fast as inserting.
func editable[V any](byName map[string]V) map[string]V {
	if byName == nil {
		return map[string]V{}
	}
	return maps.Clone(byName)
}

// unless is the outcome of a change that has nothing to do: no change if lenient, or else err.
func (c *Catalog) unless(lenient bool, err error) (*Catalog, error) {
	if lenient {
		return c, nil
	}
	return nil, err
}

func (c *Catalog) changeTable(database *Database, change Change) error {
	switch table := change.Table; change.Action {
	case CreateTable:
		if err := database.checkUnused(table.Name); err != nil {
			return err
		}
		table.ID = c.newID()
		for _, partition := range table.Partitions {
			c.giveIDs(partition, table.Buckets)
		}
		database.Tables[table.Name] = table
	case DropTable:
		if _, err := database.Table(change.Name); err != nil {
			return err
		}
		delete(database.Tables, change.Name)
	case AlterTable:
		current, err := database.Table(table.Name)
		if err != nil {
			return err
		}
		if current.ID != table.ID || current.Revision != table.Revision {
			return ErrOvertaken
		}
		table.Revision, table.Truncations = table.Revision+1, current.Truncations
		if table.Automatic {
			table.Partitions, table.Reserved = current.Partitions, current.Reserved
		}
		database.Tables[table.Name] = table
	default:
		return database.changeView(change)
	}
	return nil
}

func (c *Catalog) giveIDs(partition *Partition, buckets int) {
	partition.ID, partition.Tablets = c.newID(), make([]ID, buckets)
	for bucket := range partition.Tablets {
		partition.Tablets[bucket] = c.newID()
	}
}

func (c *Catalog) newID() ID {
	c.LastID++
	return c.LastID
}
