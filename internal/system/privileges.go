package system

import (
	"cmp"
	"slices"

	"tidemark/internal/access"
	"tidemark/internal/listing"
	"tidemark/internal/sql"
)

// mysqlPrivileges returns MySQL's words for some privileges, apart from that of granting.
func mysqlPrivileges(held access.Privileges) []string {
	if held&access.Admin != 0 {
		held |= access.OnData
	}
	return slices.Concat(
		only(held&access.Select != 0, "SELECT"), only(held&access.Load != 0, "INSERT", "UPDATE", "DELETE"),
		only(held&access.Create != 0, "CREATE"), only(held&access.Drop != 0, "DROP"), only(held&access.Alter != 0, "ALTER"),
		only(held&access.ShowView != 0, "SHOW VIEW"), only(held&access.Admin != 0, "SUPER"), only(held&access.Node != 0, "NODE"),
		only(held&access.Usage != 0 || held == access.Grant, "USAGE"),
	)
}

// grant is one privilege of a holding.
type grant struct {
	access.Holding
	word string
}

// privilegesTable lists the privileges on objects that are named by so many of a database and a table.
func privilegesTable(names int) func(*Request) listing.Listing {
	return func(r *Request) listing.Listing {
		columns := slices.Concat([]listing.Column[grant]{
			listing.Text("GRANTEE", func(g grant) string { return g.Grantee.String() }),
			listing.Text("TABLE_CATALOG", func(g grant) string { return cmp.Or(g.Object.Catalog, sql.InternalCatalog) }),
		}, []listing.Column[grant]{
			listing.Text(tableSchema, func(g grant) string { return g.Object.Database }),
			listing.Text(tableName, func(g grant) string { return g.Object.Table }),
		}[:names], []listing.Column[grant]{
			listing.Text("PRIVILEGE_TYPE", func(g grant) string { return g.word }),
			listing.Flag("IS_GRANTABLE", "YES", "NO", func(g grant) bool { return g.Privileges&(access.Grant|access.Admin) != 0 }),
		})
		return listing.From(columns, func(*listing.Scan) (grants []grant) {
			for _, holding := range r.Rights.VisibleHoldings() {
				if (holding.Object.Database != "") != (names > 0) || (holding.Object.Table != "") != (names > 1) {
					continue
				}
				for _, word := range mysqlPrivileges(holding.Privileges) {
					grants = append(grants, grant{holding, word})
				}
			}
			return grants
		})
	}
}
