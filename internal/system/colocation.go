package system

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/catalog"
	"tidemark/internal/listing"
	"tidemark/internal/sqlerr"
)

const colocationPath = "/colocation_group"

// colocationGroup is a group and its tables, of which the first is the oldest.
type colocationGroup struct {
	catalog.GroupName
	tables []*catalog.Table
}

func (g colocationGroup) tableIDs() string {
	ids := make([]string, len(g.tables))
	for i, table := range g.tables {
		ids[i] = fmt.Sprint(table.ID)
	}
	return strings.Join(ids, ", ")
}

func (g colocationGroup) fullName() string {
	if g.Database == 0 {
		return g.Name
	}
	return fmt.Sprintf("%d_%s", g.Database, g.Name)
}

func showProc(r *Request) (listing.Listing, error) {
	if path := r.Target.Name; strings.TrimSuffix(path, "/") != colocationPath {
		return nil, sqlerr.New(sqlerr.Unsupported, "SHOW PROC '%s' is not supported: the only path is '%s'", path, colocationPath)
	}
	return listing.From([]listing.Column[colocationGroup]{
		listing.Text("GroupId", func(g colocationGroup) string { return fmt.Sprintf("%d.%d", g.Database, g.tables[0].ID) }),
		listing.Text("GroupName", colocationGroup.fullName),
		listing.Text("TableIds", colocationGroup.tableIDs),
		listing.Int("BucketsNum", func(g colocationGroup) int { return g.tables[0].Buckets }),
		listing.Int("ReplicationNum", func(g colocationGroup) int { return g.tables[0].AllocationOf(nil).Total() }),
		listing.Text("DistCols", func(g colocationGroup) string { return strings.ToLower(g.tables[0].BucketTypes()) }),
		listing.Flag("IsStable", "false", "true", func(g colocationGroup) bool {
			return slices.ContainsFunc(g.tables, func(table *catalog.Table) bool { return !r.Catalog.Placement.Stable(table) })
		}),
	}, func(*listing.Scan) (groups []colocationGroup) {
		for name, tables := range r.Catalog.Groups() {
			groups = append(groups, colocationGroup{name, tables})
		}
		slices.SortFunc(groups, func(a, b colocationGroup) int { return cmp.Compare(a.tables[0].ID, b.tables[0].ID) })
		return groups
	}), nil
}
