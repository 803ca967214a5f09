package system

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"tidemark/internal/access"
	"tidemark/internal/listing"
	"tidemark/internal/types"
)

func showGrants(r *Request) (listing.Listing, error) {
	user, err := r.Rights.Accounts.Find(cmp.Or(r.Grantee, r.Account))
	if err != nil {
		return nil, err
	}
	return listUsers(r.Rights.Accounts, user), nil
}

func showAllGrants(r *Request) (listing.Listing, error) {
	return listUsers(r.Rights.Accounts, r.Rights.VisibleUsers()...), nil
}

func listUsers(accounts *access.Accounts, users ...*access.User) listing.Listing {
	return listing.Of(slices.Concat([]listing.Column[*access.User]{
		listing.Text("UserIdentity", func(u *access.User) string { return u.String() }),
		listing.Text("Comment", func(u *access.User) string { return u.Comment }),
		listing.Flag("Password", "Yes", "No", func(u *access.User) bool { return u.Password != "" }),
		listing.Text("Roles", func(u *access.User) string { return strings.Join(u.Roles, ",") }),
	}, grantColumns(accounts.GrantsOf), []listing.Column[*access.User]{
		listing.Null[*access.User]("ColPrivs", types.Varchar),
		listing.Null[*access.User]("ResourcePrivs", types.Varchar),
	}), users...)
}

func showRoles(r *Request) (listing.Listing, error) {
	accounts := r.Rights.Accounts
	roles := slices.SortedFunc(maps.Values(accounts.Roles), func(a, b *access.Role) int { return cmp.Compare(a.Name, b.Name) })
	return listing.Of(slices.Concat([]listing.Column[*access.Role]{
		listing.Text("Name", func(role *access.Role) string { return role.Name }),
		listing.Text("Comment", func(role *access.Role) string { return role.Comment }),
		listing.Text("Users", func(role *access.Role) string {
			var names []string
			for _, user := range accounts.Members(role.Name) {
				names = append(names, user.String())
			}
			return strings.Join(names, ", ")
		}),
	}, grantColumns(func(role *access.Role) access.Grants { return role.Grants }), []listing.Column[*access.Role]{
		listing.Null[*access.Role]("ResourcePrivs", types.Varchar),
	}), roles...), nil
}

// grantColumns has one for each level, which is the number of parts that an object names.
func grantColumns[R any](grantsOf func(R) access.Grants) (columns []listing.Column[R]) {
	for level, name := range []string{"GlobalPrivs", "CatalogPrivs", "DatabasePrivs", "TablePrivs"} {
		columns = append(columns, listing.TextOrNull(name, func(row R) string { return grantsText(grantsOf(row), level) }))
	}
	return columns
}

func grantsText(grants access.Grants, level int) string {
	var entries []string
	for _, object := range slices.SortedFunc(maps.Keys(grants), access.Object.Compare) {
		parts := slices.DeleteFunc([]string{object.Catalog, object.Database, object.Table}, func(part string) bool { return part == "" })
		if len(parts) != level {
			continue
		}
		entry := strings.Join(grants[object].Names(), ",")
		if level > 0 {
			entry = strings.Join(parts, ".") + ": " + entry
		}
		entries = append(entries, entry)
	}
	return strings.Join(entries, "; ")
}
