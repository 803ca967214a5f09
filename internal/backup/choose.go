package backup

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/ddl"
	"tidemark/internal/sql"
)

// chosen is a view, or some partitions of a table, and the name that it is to have.
type chosen struct {
	name       string
	renamed    bool
	view       *catalog.View
	table      *catalog.Table
	partitions []*catalog.Partition
}

// choose applies a job's ON or EXCLUDE to a database. It passes over asynchronous views. A history goes with its table,
// unless it is excluded.
func choose(database *catalog.Database, job *catalog.BackupJob) ([]chosen, error) {
	listed := map[string]sql.BackupObject{}
	for _, object := range job.Objects {
		if _, twice := listed[object.Name]; twice {
			return nil, fmt.Errorf("'%s' is listed twice", object.Name)
		}
		if listed[object.Name] = object; database.Views[object.Name] != nil && object.Partitions == nil {
			continue
		}
		table, err := database.Table(object.Name)
		if err != nil {
			return nil, err
		}
		if table.Materialized != nil && !job.Excludes {
			return nil, fmt.Errorf("'%s' is an asynchronous materialized view, which a snapshot does not hold", object.Name)
		}
	}
	if !job.Excludes {
		listHistories(database, listed)
	}
	all := map[string]chosen{}
	for _, name := range database.Names() {
		object, isListed := listed[name]
		c := chosen{name: cmp.Or(object.As, name), renamed: object.As != "", view: database.Views[name], table: database.Tables[name]}
		wanted := len(listed) == 0 || isListed != job.Excludes || object.Partitions != nil
		if !wanted || c.table != nil && c.table.Materialized != nil {
			continue
		}
		if err := cmp.Or(c.choosePartitions(object.Partitions, job.Excludes), ddl.CheckName("table", c.name)); err != nil {
			return nil, err
		}
		if _, taken := all[c.name]; taken {
			return nil, fmt.Errorf("two tables would be called '%s'", c.name)
		}
		all[c.name] = c
	}
	return slices.SortedFunc(maps.Values(all), func(a, b chosen) int { return cmp.Compare(a.name, b.name) }), nil
}

func (c *chosen) choosePartitions(names []string, excludes bool) error {
	switch {
	case c.table == nil:
		return nil
	case names == nil:
		c.partitions = c.table.Partitions
		return nil
	case c.table.Partitioning == catalog.Unpartitioned:
		return fmt.Errorf("table '%s' is not partitioned", c.table.Name)
	}
	named, err := c.table.Named(names, false)
	if c.partitions = named; excludes {
		c.partitions = slices.DeleteFunc(slices.Clone(c.table.Partitions), func(p *catalog.Partition) bool { return slices.Contains(named, p) })
	}
	return err
}
