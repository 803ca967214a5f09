package system

import (
	"slices"
	"strings"

	"tidemark/internal/access"
	"tidemark/internal/listing"
	"tidemark/internal/types"
)

// mysqlDatabase has as much of MySQL's grant tables as drivers and people read.
var mysqlDatabase = systemDatabase{
	"columns_priv": emptyTable(`Host Db User Table_name Column_name @Timestamp Column_priv`),
	"tables_priv":  tablesPrivTable,
	"user":         userTable,
}

func userTable(r *Request) listing.Listing {
	return listing.Of([]listing.Column[*access.User]{
		listing.Text("Host", func(u *access.User) string { return u.Host }),
		listing.Text("User", func(u *access.User) string { return u.Name }),
	}, r.Rights.VisibleUsers()...)
}

func tablesPrivTable(r *Request) listing.Listing {
	return listing.From([]listing.Column[access.Holding]{
		listing.Text("Host", func(h access.Holding) string { return h.Grantee.Host }),
		listing.Text("Db", func(h access.Holding) string { return h.Object.Database }),
		listing.Text("User", func(h access.Holding) string { return h.Grantee.Name }),
		listing.Text("Table_name", func(h access.Holding) string { return h.Object.Table }),
		listing.Null[access.Holding]("Grantor", types.Varchar),
		listing.Null[access.Holding]("Timestamp", types.DateTime),
		listing.Text("Table_priv", func(h access.Holding) string {
			return strings.Join(slices.Concat(mysqlPrivileges(h.Privileges), only(h.Privileges&access.Grant != 0, "GRANT")), ",")
		}),
		listing.FixedText[access.Holding]("Column_priv", ""),
	}, func(*listing.Scan) []access.Holding {
		return slices.DeleteFunc(r.Rights.VisibleHoldings(), func(h access.Holding) bool { return h.Object.Table == "" })
	})
}
