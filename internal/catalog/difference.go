package catalog

// Difference is what one catalog has more or less than an earlier one, as far as storage cares.
type Difference struct {
	// A partition that has taken other tablets is in both.
	Added, Dropped []*Partition
	// Binned and Unbinned list those that have entered and left the recycle bin, where they still exist.
	Binned, Unbinned []*Partition
	// Schemas has that of each tablet which is new or has another schema.
	Schemas map[ID]*Schema
}

// Since returns the difference from an earlier catalog. It does not look into what the two share.
func (c *Catalog) Since(earlier *Catalog) Difference {
	d := Difference{Schemas: map[ID]*Schema{}}
	before, after := earlier.tablesNotIn(c), c.tablesNotIn(earlier)
	for id, table := range after {
		d.add(before[id], table)
		delete(before, id)
	}
	for _, table := range before {
		d.add(table, new(Table))
	}
	if c.Bin != earlier.Bin {
		d.followBin(earlier.Binned(), c.Binned())
	}
	// A partition may have moved from one table to another, or between one and the bin.
	d.Added, d.Dropped = without(d.Added, d.Dropped, firstTablet), without(d.Dropped, d.Added, firstTablet)
	return d
}

// tablesNotIn returns the tables that another catalog does not have just so.
func (c *Catalog) tablesNotIn(other *Catalog) map[ID]*Table {
	tables := map[ID]*Table{}
	for name, database := range c.Databases {
		its := other.Databases[name]
		if its == database {
			continue
		}
		for table := range database.AllTables() {
			if its == nil || its.Tables[table.Name] != table && its.Unpublished[table.ID] != table {
				tables[table.ID] = table
			}
		}
	}
	return tables
}

func (d *Difference) add(before, after *Table) {
	if before == nil {
		before = new(Table)
	}
	var gone, come []*Partition
	for i, list := range after.Lists() {
		onlyBefore, onlyAfter := unshared(before.Lists()[i], list)
		gone, come = append(gone, onlyBefore...), append(come, onlyAfter...)
		if after.Schema == before.Schema {
			list = onlyAfter
		}
		for _, tablet := range TabletsOf(list) {
			d.Schemas[tablet] = after.Schema
		}
	}
	d.Added, d.Dropped = append(d.Added, without(come, gone, firstTablet)...), append(d.Dropped, without(gone, come, firstTablet)...)
}

// firstTablet tells sets of tablets apart. It is 0 for a partition that is not in a catalog yet.
func firstTablet(p *Partition) ID {
	if p.ID == 0 {
		return 0
	}
	return p.Tablets[0]
}

// Dropped returns the partitions of a table that an edited copy lacks.
func Dropped(before, after *Table) []*Partition {
	d := Difference{Schemas: map[ID]*Schema{}}
	d.add(before, after)
	return d.Dropped
}
