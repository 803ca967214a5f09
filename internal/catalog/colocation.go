package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tidemark/internal/types"
)

const (
	// ColocateProperty names the group of a table, unless it is empty.
	ColocateProperty = "colocate_with"
	// globalPrefix starts the name of a group that spans databases.
	globalPrefix = "__global__"
)

// GroupName names a colocation group: tables that keep the same bucket of all their partitions on the same
// nodes. A group is no more than the tables that name it. The zero value is no group.
type GroupName struct {
	// Database is 0 if the group spans them.
	Database ID
	Name     string
}

// Group returns the colocation group of a table of the database.
func (d *Database) Group(table *Table) GroupName {
	name := table.Properties[ColocateProperty]
	if name == "" || strings.HasPrefix(name, globalPrefix) {
		return GroupName{Name: name}
	}
	return GroupName{Database: d.ID, Name: name}
}

// GroupOf returns the colocation group of a table.
func (c *Catalog) GroupOf(table *Table) GroupName {
	if table.Properties[ColocateProperty] != "" {
		if database, _ := c.TableByID(table.ID); database != nil {
			return database.Group(table)
		}
	}
	return GroupName{}
}

// Groups returns the named tables of each colocation group, the oldest first.
func (c *Catalog) Groups() map[GroupName][]*Table {
	groups := map[GroupName][]*Table{}
	for _, database := range c.Databases {
		for _, table := range database.Tables {
			if group := database.Group(table); group.Name != "" {
				groups[group] = append(groups[group], table)
			}
		}
	}
	for _, tables := range groups {
		slices.SortFunc(tables, func(a, b *Table) int { return cmp.Compare(a.ID, b.ID) })
	}
	return groups
}

// BucketTypes lists the types of the bucket columns, without the lengths of strings.
func (t *Table) BucketTypes() string {
	names := make([]string, len(t.HashBy))
	for i, position := range t.HashBy {
		columnType := t.Schema.Columns[position].Type
		if names[i] = columnType.String(); columnType.Kind.IsString() {
			names[i], _, _ = strings.Cut(types.Of(columnType.Kind).String(), "(")
		}
	}
	return strings.Join(names, ", ")
}

// checkColocation fails if a table that has changed since an earlier catalog is unfit for its group.
func (c *Catalog) checkColocation(earlier *Catalog) error {
	changed := c.tablesNotIn(earlier)
	for _, id := range slices.Sorted(maps.Keys(changed)) {
		table := changed[id]
		group := c.GroupOf(table)
		if group.Name == "" {
			continue
		}
		model, members := table, c.Groups()[group]
		if at := slices.IndexFunc(members, func(member *Table) bool { return member.ID != table.ID }); at >= 0 {
			model = members[at]
		}
		if err := table.checkLike(model); err != nil {
			return fmt.Errorf("table '%s' cannot be in the colocation group '%s': %w", table.Name, group.Name, err)
		}
	}
	return nil
}

func (t *Table) checkLike(model *Table) error {
	switch {
	case len(t.HashBy) == 0 || t.Random:
		return errors.New("it is not DISTRIBUTED BY HASH")
	case t.BucketTypes() != model.BucketTypes():
		return fmt.Errorf("its bucket columns are (%s), and the group's are (%s)", t.BucketTypes(), model.BucketTypes())
	case t.Buckets != model.Buckets:
		return fmt.Errorf("it has %d buckets, and the group has %d", t.Buckets, model.Buckets)
	}
	allocation := model.AllocationOf(nil)
	if own := t.AllocationOf(nil); !slices.Equal(own, allocation) {
		return fmt.Errorf("its replicas are '%s', and the group's are '%s'", own, allocation)
	}
	for _, list := range t.Lists() {
		for _, partition := range list {
			if own := t.AllocationOf(partition); !slices.Equal(own, allocation) {
				return fmt.Errorf("the replicas of its partition '%s' are '%s', and the group's are '%s'", partition.Name, own, allocation)
			}
			if len(partition.Tablets) != model.Buckets {
				return fmt.Errorf("its partition '%s' has %d buckets, and the group has %d", partition.Name, len(partition.Tablets), model.Buckets)
			}
		}
	}
	return nil
}
