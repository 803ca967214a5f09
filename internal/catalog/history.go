package catalog

import (
	"errors"
	"slices"

	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// The properties of a table that keeps a history.
const (
	HistoryProperty   = "history_table"
	ReconcileProperty = "reconcile_interval"
)

// The columns that a history has besides those of its table. Its VersionName is one of them too.
const (
	// HistoryTime and HistoryRow order the changes of one version. Row 0 is no change, but says that a partition was emptied.
	HistoryTime      = "__DORIS_TIME__"
	HistoryRow       = "__DORIS_ROW__"
	HistoryLabel     = "__DORIS_LABEL__"
	HistoryOperation = "__DORIS_OPERATION__"
	// HistoryPartition is the ID of the partition that the change went to.
	HistoryPartition = "__DORIS_PARTITION__"
	// HistoryRestored is NULL, except in a change that was restored from a backup, where it counts instead of the version. It
	// is negative, so that such changes keep their order and precede all that this log commits.
	HistoryRestored = "__DORIS_RESTORED_VERSION__"
)

// Operation is the kind of write that a row of a history comes from.
type Operation string

// The operations. Existing rows are those that the table had when its history began, and come before all others.
const (
	Existing   Operation = "existing"
	WholeWrite Operation = "write"
	Partial    Operation = "partial"
	Update     Operation = "update"
	Truncation Operation = "truncate"
)

// HistoryIDOffset is by how much the ID of a column in a history exceeds that of the same column in its table.
const HistoryIDOffset = 16

const mostHistoryBuckets = 16

// History links a Unique table to the Duplicate table that has its changes. It says all that a writer needs of that.
type History struct {
	Table, Partition ID
	Tablets          []ID
}

// HistorySchema returns the schema of the history of a table with this one.
func (s *Schema) HistorySchema() *Schema {
	history := &Schema{Compression: s.Compression, Rewrites: s.Rewrites, NextColumnID: s.NextColumnID + HistoryIDOffset}
	var hidden []Column
	for i := range s.Columns {
		of := &s.Columns[i]
		column := Column{
			ID: of.ID + HistoryIDOffset, Name: of.Name, Type: of.Type, Domain: of.Domain, Nullable: true,
			Backfilled: true, Backfill: of.Absent(), Comment: of.Comment,
		}
		switch of.Role {
		case Declared, HiddenSequence:
			history.Columns = append(history.Columns, column)
		case DeleteSign:
			column.Role, column.Visible = DeleteSign, true
			history.Columns = append(history.Columns, column)
		case InheritedSequence, Derived:
			column.Role = Companion
			hidden = append(hidden, column)
		}
	}
	for _, position := range s.Key {
		if column := &s.Columns[position]; column.Role == Declared {
			history.Key = append(history.Key, history.Position(column.ID+HistoryIDOffset))
		}
	}
	bigint, text := types.Of(types.BigInt), types.Of(types.Varchar)
	history.Columns = slices.Concat(history.Columns, []Column{
		{ID: 1, Name: VersionName, Type: bigint, Role: CommitVersion, Visible: true},
		{ID: 2, Name: HistoryTime, Type: types.DateTimeOf(6), Comment: "UTC"},
		{ID: 3, Name: HistoryRow, Type: bigint},
		{ID: 4, Name: HistoryLabel, Type: text, Nullable: true},
		{ID: 5, Name: HistoryOperation, Type: text},
		{ID: 6, Name: HistoryPartition, Type: bigint},
		{ID: 7, Name: HistoryRestored, Type: bigint, Nullable: true, Role: Companion},
	}, hidden)
	return history
}

// IsHistory reports whether HistorySchema has made the schema.
func (s *Schema) IsHistory() bool { return s.Model == Duplicate && s.WithRole(DeleteSign) >= 0 }

// WithoutHistory returns the table, or else a copy of it, that keeps none.
func (t *Table) WithoutHistory() *Table {
	if t.History == nil {
		return t
	}
	table := *t
	table.History, table.Schema, table.Properties = nil, new(*t.Schema), editable(t.Properties)
	table.Schema.ReconcileInterval = 0
	delete(table.Properties, HistoryProperty)
	delete(table.Properties, ReconcileProperty)
	return &table
}

// HistoryTable returns the table's history as far as writing to it goes. It must have one.
func (t *Table) HistoryTable() *Table {
	return &Table{
		ID: t.History.Table, HistoryOf: t.ID, Schema: t.Schema.HistorySchema(), Random: true, Buckets: len(t.History.Tablets),
		Partitions: []*Partition{{ID: t.History.Partition, Tablets: t.History.Tablets}},
	}
}

// NewHistory returns a history for the table, which is in no catalog yet.
func (t *Table) NewHistory(name string) *Table {
	history := &Table{
		Name: name, HistoryOf: t.ID, Created: t.Created, Random: true, Buckets: min(t.Buckets, mostHistoryBuckets),
		Partitions: []*Partition{{Name: name}},
	}
	history.mirror(t)
	return history
}

// mirror gives a private copy of a history the schema, the replicas and the storage policy of its table.
func (t *Table) mirror(of *Table) {
	t.Schema, t.Properties = of.Schema.HistorySchema(), map[string]string{}
	for _, name := range []string{ReplicaCountProperty, AllocationProperty, MinLoadProperty, PolicyProperty} {
		if value, given := of.Properties[name]; given {
			t.Properties[name] = value
		}
	}
}

// KeepsHistory reports whether the table has a history that is complete. While one is being filled, it has only History.
func (t *Table) KeepsHistory() bool { return t.History != nil && t.Properties[HistoryProperty] != "" }

// HistoryOf returns the history of one of the database's tables.
func (d *Database) HistoryOf(table *Table) (*Table, error) {
	if !table.KeepsHistory() {
		return nil, sqlerr.New(sqlerr.WrongObject, `table '%s' keeps no history; a Unique table does with the property "%s"`, table.Name, HistoryProperty)
	}
	return d.Table(table.Properties[HistoryProperty])
}

// KeeperOf returns the table whose changes go to one of the database's tables, or nil.
func (d *Database) KeeperOf(history *Table) *Table {
	if history.HistoryOf == 0 {
		return nil
	}
	if table := d.byID(history.HistoryOf); table != nil && table.History != nil && table.History.Table == history.ID {
		return table
	}
	return nil
}

func (d *Database) byID(id ID) *Table {
	for table := range d.AllTables() {
		if table.ID == id {
			return table
		}
	}
	return nil
}

func linkTo(history *Table) *History {
	return &History{Table: history.ID, Partition: history.Partitions[0].ID, Tablets: history.Partitions[0].Tablets}
}

// relink gives a private copy of a table another history, or none. That counts as a rewrite, so that the rows which
// were staged before are staged again.
func (t *Table) relink(history *History) {
	schema := *t.Schema
	schema.Rewrites++
	t.Schema, t.History, t.Revision = &schema, history, t.Revision+1
}

// beginHistory follows the creation of a table in an edited database: one that is to have a history, or a history
// for a table that may have rows.
func (c *Catalog) beginHistory(database *Database, created *Table, change Change) error {
	if name := created.Properties[HistoryProperty]; name != "" {
		history := created.NewHistory(name)
		if err := database.CheckUnused(name); err != nil {
			// With the code of a table that exists, IF NOT EXISTS would pass over it.
			return sqlerr.New(sqlerr.WrongObject, "property '%s': %w", HistoryProperty, err)
		}
		history.ID = c.newID()
		c.giveIDs(history, history.Partitions[0])
		database.Tables[name], created.History = history, linkTo(history)
	}
	if !change.BeginsHistory {
		return nil
	}
	before := database.byID(created.HistoryOf)
	if before == nil || before.Revision != change.Revision {
		return ErrOvertaken
	}
	table := *before
	table.relink(linkTo(created))
	created.mirror(&table)
	database.Tables[table.Name] = &table
	return nil
}

// abandonHistory follows the discarding of an unpublished table from an edited database.
func (d *Database) abandonHistory(discarded *Table) {
	if before := d.KeeperOf(discarded); before != nil {
		table := *before
		table.relink(nil)
		d.Tables[table.Name] = &table
	}
}

// followTable has a history follow a change to a private copy of its table, which is in an edited database. The
// property publishes a history that has been filled, and its absence lets one go.
func (d *Database) followTable(table, before *Table, change Change) error {
	if table.History == nil {
		return nil
	}
	former := d.byID(table.History.Table)
	name, history := table.Properties[HistoryProperty], *former
	if name == "" && before.KeepsHistory() {
		table.relink(nil)
		return nil
	}
	history.mirror(table)
	if history.Revision++; change.Action == FinishRewrite {
		at := slices.IndexFunc(change.Partitions.Put, func(p *Partition) bool { return p.ID == table.History.Partition })
		converted := *former.Partitions[0]
		converted.Tablets = change.Partitions.Put[at].Tablets
		history.Partitions = []*Partition{&converted}
		table.History, table.Properties = linkTo(&history), editable(table.Properties)
		table.Properties[HistoryProperty] = history.Name
	} else {
		history.Schema.Retired = former.Schema.Retired
		history.Schema.retire(former.Schema, change.Version)
	}
	if d.Unpublished[history.ID] != nil && name == "" {
		d.Unpublished[history.ID] = &history
		return nil
	}
	if d.Unpublished[history.ID] != nil {
		if err := d.CheckUnused(history.Name); err != nil {
			return err
		}
		delete(d.Unpublished, history.ID)
	}
	d.Tables[history.Name] = &history
	return nil
}

// ownPart returns an edit of the table's partitions without that of its history.
func (t *Table) ownPart(edit PartitionEdit) PartitionEdit {
	if t.History != nil {
		edit.Put = slices.DeleteFunc(slices.Clone(edit.Put), func(p *Partition) bool { return p.ID == t.History.Partition })
		edit.Removed = slices.DeleteFunc(slices.Clone(edit.Removed), func(id ID) bool { return id == t.History.Partition })
	}
	return edit
}

// followName keeps the property right in an edited database, after a history has been given a name.
func (d *Database) followName(history *Table) {
	if before := d.KeeperOf(history); before != nil {
		table := *before
		table.Properties, table.Revision = editable(before.Properties), before.Revision+1
		table.Properties[HistoryProperty], d.Tables[table.Name] = history.Name, &table
	}
}

// resumeHistory has a table keep a history again. Both have just been restored to an edited database, so nobody writes to them.
func (d *Database) resumeHistory(history *Table) {
	table := *d.byID(history.HistoryOf)
	table.History, d.Tables[table.Name] = linkTo(history), &table
	d.followName(history)
}

// discardHistory sends the history of a table that is being dropped the same way.
func (c *Catalog) discardHistory(database *Database, table *Table, change Change) {
	if history, err := database.HistoryOf(table); err == nil {
		c.discardTable(database, history, change)
		delete(database.Tables, history.Name)
	}
}

// checkNotKept refuses to drop a history from under its table.
func (d *Database) checkNotKept(history *Table) error {
	if d.KeeperOf(history) == nil {
		return nil
	}
	return sqlerr.New(sqlerr.WrongObject, `table '%s' is the history of another; first set that one's "%s" to ""`, history.Name, HistoryProperty)
}

// recoverHistory follows the recovery of a table into an edited database. If the history's name is taken by now, it gets
// one from the table's.
func (c *Catalog) recoverHistory(database *Database, table *Table) error {
	keeps := func(entry *Binned) bool {
		return entry.Partition == nil && entry.Table != nil && entry.Table.History != nil && entry.Table.History.Table == table.ID
	}
	if slices.ContainsFunc(c.Binned(), keeps) {
		return errors.New("it is the history of a dropped table, and comes back with that")
	}
	if table.History == nil {
		return nil
	}
	entry, err := c.takeFromBin(table.History.Table)
	if err != nil {
		return err
	}
	name := entry.Name
	if database.CheckUnused(name) != nil {
		name = table.Name + "_history"
	}
	err = database.CheckUnused(name)
	database.putTable(entry.Table, name)
	return err
}
