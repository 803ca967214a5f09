package catalog

import (
	"cmp"
	"errors"
	"iter"
	"slices"
	"time"
)

// Bin is the recycle bin.
type Bin struct {
	// Entries is in the order of dropping.
	Entries []*Binned
}

// Binned is a database, a table or a partition that was dropped and can be recovered. It keeps its tablets.
type Binned struct {
	// ID and Name are those of what was dropped.
	ID      ID
	Name    string
	Dropped time.Time
	// Database has only its ID and its name then, unless it is what was dropped.
	Database *Database
	// Table is nil for a database. For a partition it is as it was then, without partitions.
	Table     *Table
	Partition *Partition
}

// ErrLeftBin refuses to recover what has expired or been recovered meanwhile.
var ErrLeftBin = errors.New("it is no longer in the recycle bin")

// Binned returns what the recycle bin holds, the oldest first.
func (c *Catalog) Binned() []*Binned {
	if c.Bin == nil {
		return nil
	}
	return c.Bin.Entries
}

// Tables iterates over those that were dropped, each with the partitions that went with it.
func (b *Binned) Tables() iter.Seq[*Table] {
	switch {
	case b.Partition != nil:
		return slices.Values([]*Table{{ID: b.Table.ID, Schema: b.Table.Schema, Partitions: []*Partition{b.Partition}}})
	case b.Table != nil:
		return slices.Values([]*Table{b.Table})
	}
	return b.Database.AllTables()
}

// recycle adds an entry to the bin of an edited catalog.
func (c *Catalog) recycle(entry *Binned) {
	c.Bin = &Bin{Entries: append(slices.Clip(c.Binned()), entry)}
}

// purge takes entries out of the bin of an edited catalog, and returns the last of them, or nil.
func (c *Catalog) purge(goes func(*Binned) bool) (last *Binned) {
	if slices.ContainsFunc(c.Binned(), goes) {
		c.Bin = &Bin{Entries: slices.DeleteFunc(slices.Clone(c.Binned()), func(entry *Binned) bool {
			if !goes(entry) {
				return false
			}
			last = entry
			return true
		})}
	}
	return last
}

func (c *Catalog) takeFromBin(id ID) (*Binned, error) {
	if entry := c.purge(func(entry *Binned) bool { return entry.ID == id }); entry != nil {
		return entry, nil
	}
	return nil, ErrLeftBin
}

func (d *Database) named() *Database { return &Database{ID: d.ID, Name: d.Name} }

// atRest returns a copy of the table without what belongs to running work.
func (t *Table) atRest(now time.Time) *Table {
	table := t.withoutUnbuilt(now)
	if table.Reserved, table.Rewrite = nil, nil; !t.KeepsHistory() {
		table.History = nil
	}
	return table
}

// Definition returns a copy of the table without partitions.
func (t *Table) Definition() *Table {
	table := *t
	table.Partitions, table.Temporary, table.Reserved = nil, nil, nil
	return &table
}

// discardDatabase, discardTable and discardPartitions follow a drop from an edited catalog. What is dropped for
// good takes along what the bin has of it.
func (c *Catalog) discardDatabase(database *Database, change Change) {
	if !change.Recycle {
		c.purge(func(entry *Binned) bool { return entry.Database.ID == database.ID })
		return
	}
	kept := &Database{ID: database.ID, Name: database.Name, Views: database.Views, Tables: make(map[string]*Table, len(database.Tables))}
	for name, table := range database.Tables {
		kept.Tables[name] = table.atRest(change.Time)
	}
	c.recycle(&Binned{ID: database.ID, Name: database.Name, Dropped: change.Time, Database: kept})
}

func (c *Catalog) discardTable(database *Database, table *Table, change Change) {
	if c.discardHistory(database, table, change); change.Recycle {
		c.recycle(&Binned{ID: table.ID, Name: table.Name, Dropped: change.Time, Database: database.named(), Table: table.atRest(change.Time)})
	} else {
		c.purge(func(entry *Binned) bool { return entry.Table != nil && entry.Table.ID == table.ID })
	}
}

func (c *Catalog) discardPartitions(database *Database, before *Table, change Change) {
	if len(change.Recycled) == 0 {
		return
	}
	definition, entries := before.Definition().atRest(change.Time), slices.Clip(c.Binned())
	for _, partition := range before.Partitions {
		if slices.Contains(change.Recycled, partition.ID) {
			entries = append(entries, &Binned{
				ID: partition.ID, Name: partition.Name, Dropped: change.Time, Database: database.named(), Table: definition, Partition: partition,
			})
		}
	}
	c.Bin = &Bin{Entries: entries}
}

// changeBin applies a RecoverDatabase, a RecoverTable or an ExpireBin.
func (c *Catalog) changeBin(change Change) (*Catalog, error) {
	next := c.edited()
	if change.Action == ExpireBin {
		next.purge(func(entry *Binned) bool { return !entry.Dropped.After(change.DroppedBy) })
		return next, nil
	}
	entry, err := next.takeFromBin(change.Recovered)
	if err != nil {
		return nil, err
	}
	if change.Action == RecoverDatabase {
		return next, next.putDatabase(entry.Database, change.Name)
	}
	database := next.DatabaseByID(entry.Database.ID)
	if database == nil {
		return nil, errors.New("its database has been dropped")
	}
	next, edited := next.withDatabase(database)
	edited.putTable(entry.Table, change.Name)
	return next, cmp.Or(database.CheckUnused(change.Name), next.recoverHistory(edited, edited.Tables[change.Name]))
}

// followBin counts the bin as one more table that partitions may move to and from.
func (d *Difference) followBin(before, after []*Binned) {
	entered, left := unshared(after, before)
	var gone, come []*Partition
	for _, entry := range left {
		for table := range entry.Tables() {
			gone = append(append(gone, table.Partitions...), table.Temporary...)
		}
	}
	for _, entry := range entered {
		for table := range entry.Tables() {
			come = append(append(come, table.Partitions...), table.Temporary...)
			for _, tablet := range table.AllTablets() {
				d.Schemas[tablet] = table.Schema
			}
		}
	}
	d.Added, d.Dropped, d.Binned, d.Unbinned = append(d.Added, come...), append(d.Dropped, gone...), come, gone
}
