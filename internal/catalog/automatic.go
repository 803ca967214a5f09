package catalog

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tidemark/internal/types"
)

// The partitions of an Automatic table are made as rows need them. A writer first reserves one, which
// gives it tablets to stage rows on and shows nothing to readers. The first commit to one of those
// tablets publishes it, in the same step. One that no writer wants any more is released.

// Limits on partitions.
const (
	MaxPartitions = 4096
	// MaxPartitionValue is the most bytes in a string that names an automatic partition.
	MaxPartitionValue = 256
)

// ErrTableGone says that a change was made for a table that has been dropped since.
var ErrTableGone = errors.New("the table was dropped while the statement ran")

// KeysSpanPartitions reports whether rows that agree in their MergeKey may be in several partitions.
func (t *Table) KeysSpanPartitions() bool { return t.MergeKey > 0 && len(t.Partitions) > 1 }

// search returns the place of a value among automatic partitions, which ascend by their one value.
func (t *Table) search(partitions []*Partition, value Tuple) (at int, found bool) {
	return slices.BinarySearchFunc(partitions, value, func(p *Partition, v Tuple) int { return t.CompareTuples(p.Values[0], v) })
}

// joined returns automatic partitions with more among them. It leaves its arguments as they are.
func (t *Table) joined(partitions, more []*Partition) []*Partition {
	partitions = append(make([]*Partition, 0, len(partitions)+len(more)), partitions...)
	for _, partition := range more {
		if at, found := t.search(partitions, partition.Values[0]); !found {
			partitions = slices.Insert(partitions, at, partition)
		}
	}
	return partitions
}

// PartitionFor returns the partition of an Automatic table that takes a value, or nil.
func (t *Table) PartitionFor(value Tuple) (partition *Partition, reserved bool) {
	if at, found := t.search(t.Partitions, value); found {
		return t.Partitions[at], false
	}
	if at, found := t.search(t.Reserved, value); found {
		return t.Reserved[at], true
	}
	return nil, false
}

// partitionName spells a value so that no other has the same name: dates as their digits, the bytes of
// a string other than letters and digits as %XX, and "-" between columns.
func (t *Table) partitionName(value Tuple) string {
	var name strings.Builder
	for i, position := range t.PartitionBy {
		if i > 0 {
			name.WriteByte('-')
		}
		columnType := t.Schema.Columns[position].Type
		if value[i].Null {
			name.WriteString("%null")
			continue
		}
		if columnType.Kind.IsString() && value[i].Bytes == "" {
			name.WriteString("%empty")
		}
		for _, c := range types.AppendText(nil, columnType, value[i]) {
			switch plain := '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'; {
			case plain || columnType.Kind.IsNumeric():
				name.WriteByte(c)
			case columnType.Kind.IsString():
				fmt.Fprintf(&name, "%%%02X", c)
			}
		}
	}
	return name.String()
}

// TableByID returns a table and its database, or nils.
func (c *Catalog) TableByID(id ID) (*Database, *Table) {
	for _, database := range c.Databases {
		for _, table := range database.Tables {
			if table.ID == id {
				return database, table
			}
		}
	}
	return nil, nil
}

// withTable returns a catalog that has an edited copy of a table in the original's place.
func (c *Catalog) withTable(database *Database, table *Table) *Catalog {
	next, edited := c.edited(), *database
	edited.Tables = maps.Clone(database.Tables)
	edited.Tables[table.Name], next.Databases[edited.Name] = table, &edited
	return next
}

// changeReserved applies ReservePartitions or ReleasePartitions.
func (c *Catalog) changeReserved(change Change) (*Catalog, error) {
	database, current := c.TableByID(change.TableID)
	if current == nil {
		return c.unless(change.Action == ReleasePartitions, ErrTableGone)
	}
	table := *current
	next := c.withTable(database, &table)
	if change.Action == ReleasePartitions {
		table.Reserved = slices.DeleteFunc(slices.Clone(table.Reserved), func(p *Partition) bool {
			return slices.Contains(change.Released, p.ID)
		})
		return next, nil
	}
	var added []*Partition
	for _, value := range change.Values {
		if existing, _ := table.PartitionFor(value); existing == nil {
			partition := &Partition{Name: table.partitionName(value), Values: []Tuple{value}}
			next.giveIDs(partition, table.Buckets)
			added = append(added, partition)
		}
	}
	table.Reserved = table.joined(table.Reserved, added)
	return next, table.CheckRoom(0)
}

// CheckRoom refuses more partitions than a table can take besides those that it has.
func (t *Table) CheckRoom(more int) error {
	if len(t.Partitions)+len(t.Reserved)+more > MaxPartitions {
		return fmt.Errorf("the rows need more than the limit of %d partitions in table '%s'; partition it more coarsely",
			MaxPartitions, t.Name)
	}
	return nil
}

// Publish returns the catalog in which no partition that has one of the tablets is merely reserved.
func (c *Catalog) Publish(tablets map[ID]bool) *Catalog {
	next := c
	for _, database := range c.Databases {
		for _, current := range database.Tables {
			var written, reserved []*Partition
			for _, partition := range current.Reserved {
				if slices.ContainsFunc(partition.Tablets, func(id ID) bool { return tablets[id] }) {
					written = append(written, partition)
				} else {
					reserved = append(reserved, partition)
				}
			}
			if written != nil {
				table := *current
				table.Partitions, table.Reserved = table.joined(table.Partitions, written), reserved
				next = next.withTable(next.Databases[database.Name], &table)
			}
		}
	}
	return next
}
