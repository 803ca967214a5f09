package refresh

import (
	"cmp"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/sql"
)

// index finds the asynchronous views of one catalog.
type index struct {
	of    *catalog.Catalog
	views map[catalog.ID]located
	// byFirstTable has those that may be used for rewriting, under the first of their tables.
	byFirstTable map[sql.TableName][]located
}

// located is a view with its name, and those of the tables that its newest rows were computed from.
type located struct {
	name   sql.TableName
	table  *catalog.Table
	tables []sql.TableName
}

func (s *Scheduler) indexOf(c *catalog.Catalog) *index {
	if last := s.index.Load(); last != nil && last.of == c {
		return last
	}
	x := &index{of: c, views: map[catalog.ID]located{}, byFirstTable: map[sql.TableName][]located{}}
	for _, database := range c.Databases {
		for name, table := range database.Tables {
			if table.Materialized == nil {
				continue
			}
			v := located{name: sql.TableName{Database: database.Name, Name: name}, table: table, tables: tablesOf(table)}
			if x.views[table.ID] = v; len(v.tables) > 0 && !table.Materialized.Options.NoRewrite {
				x.byFirstTable[v.tables[0]] = append(x.byFirstTable[v.tables[0]], v)
			}
		}
	}
	for _, views := range x.byFirstTable {
		slices.SortFunc(views, func(a, b located) int { return cmp.Compare(a.table.ID, b.table.ID) })
	}
	s.index.Store(x)
	return x
}

func tablesOf(view *catalog.Table) (names []sql.TableName) {
	newest := new(catalog.Reflection)
	for _, partition := range view.Partitions {
		if r := partition.Reflects; r != nil && r.Version > newest.Version {
			newest = r
		}
	}
	for _, base := range newest.Bases {
		if !base.IsView {
			names = append(names, base.Name)
		}
	}
	return names
}

// ViewsOver implements plan.Refreshes.
func (s *Scheduler) ViewsOver(c *catalog.Catalog, tables []sql.TableName) (views []sql.TableName) {
	if len(tables) == 0 {
		return nil
	}
	x := s.indexOf(c)
	for _, table := range tables {
		for _, v := range x.byFirstTable[table] {
			if !slices.ContainsFunc(v.tables, func(name sql.TableName) bool { return !slices.Contains(tables, name) }) {
				views = append(views, v.name)
			}
		}
	}
	return views
}

// reaches reports whether a view is among some tables, or among those that they were computed from.
func reaches(c *catalog.Catalog, tables []sql.TableName, view sql.TableName, seen map[sql.TableName]bool) bool {
	return slices.ContainsFunc(tables, func(name sql.TableName) bool {
		if name == view || seen[name] {
			return name == view
		}
		seen[name] = true
		database := c.Databases[name.Database]
		return database != nil && database.Tables[name.Name] != nil && reaches(c, tablesOf(database.Tables[name.Name]), view, seen)
	})
}
