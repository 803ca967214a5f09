package access

import (
	"maps"
	"slices"
	"strings"

	"tidemark/internal/sqlerr"
)

// The databases that always exist and that nobody can change. Everyone may read them, since their rows are filtered.
const (
	InformationSchema = "information_schema"
	MySQLDatabase     = "mysql"
)

// IsSystemDatabase reports whether a name is that of one of those.
func IsSystemDatabase(name string) bool {
	return name == MySQLDatabase || strings.EqualFold(name, InformationSchema)
}

// Rights is what one principal may do under one version of the accounts. It is immutable.
type Rights struct {
	Accounts *Accounts
	// User is nil if the account has been dropped. It then has no rights.
	User *User

	grants Grants
	// global and everywhere spare most checks the map. The second includes the grants on the catalog.
	global, everywhere Privileges
	// within has, by database, all that is granted on it or on anything in it.
	within map[string]Privileges
}

// RightsOf works out a principal's rights.
func (a *Accounts) RightsOf(principal Principal) *Rights {
	r := &Rights{Accounts: a}
	user := a.User(principal.Identity)
	if user == nil || user.Principal != principal {
		return r
	}
	r.User, r.grants, r.within = user, a.GrantsOf(user), map[string]Privileges{}
	if r.global = r.grants[Global]; r.global&Admin != 0 {
		r.global |= impliedByAdmin
	}
	r.everywhere = r.global | r.grants[Catalog]
	for object, privileges := range r.grants {
		r.within[JoinDatabase(object.Catalog, object.Database)] |= privileges
	}
	return r
}

// On returns the privileges that are held on an object, by grants on it or on wider ones.
func (r *Rights) On(object Object) Privileges {
	switch {
	case object == Global:
		return r.global
	case object.Catalog != InternalCatalog:
		return r.global | r.grants[Object{Catalog: object.Catalog}] | r.grants[Object{Catalog: object.Catalog, Database: object.Database}] | r.grants[object]
	case IsSystemDatabase(object.Database):
		return r.everywhere | Select
	}
	return r.everywhere | r.grants[Database(object.Database)] | r.grants[object]
}

// Has reports whether all the privileges are held on an object.
func (r *Rights) Has(needed Privileges, on Object) bool {
	return needed&^r.global == 0 || needed&^r.On(on) == 0
}

// HasWithin reports whether a privilege is held on a database or on anything in it.
func (r *Rights) HasWithin(needed Privileges, database string) bool {
	return (r.everywhere|r.within[database])&needed != 0
}

// Check is Has, with an error that names what is lacking. Whether the object exists plays no part.
func (r *Rights) Check(needed Privileges, on Object) error {
	if r.Has(needed, on) {
		return nil
	}
	return r.Denial((needed &^ r.On(on)).String(), on)
}

// Denial returns the error for a lack of privileges on an object.
func (r *Rights) Denial(lacking string, on Object) error {
	if r.User == nil {
		return sqlerr.New(sqlerr.AccessDenied, "Access denied: the account has been dropped")
	}
	code := sqlerr.PrivilegeDenied
	if on.Table != "" {
		code = sqlerr.TableDenied
	}
	return sqlerr.New(code, "Access denied: user %s needs %s on %s", r.User.Identity, lacking, on)
}

// SeesDatabase reports whether some privilege is held on a database or on anything in it.
func (r *Rights) SeesDatabase(name string) bool {
	return r.SeesTable(name, "") || r.within[name] != 0
}

// SeesCatalog reports whether some privilege is held on a catalog or on anything in it. All see the internal one.
func (r *Rights) SeesCatalog(name string) bool {
	for object := range r.grants {
		if object.Catalog == name {
			return true
		}
	}
	return name == InternalCatalog || r.global&^Node != 0
}

// SeesTable reports whether some privilege is held on a table or a view.
func (r *Rights) SeesTable(database, name string) bool { return r.On(Table(database, name))&^Node != 0 }

// SeesWorkOf reports whether the connections, statements and loads of a principal may be seen and ended.
func (r *Rights) SeesWorkOf(owner Principal) bool {
	return r.Has(Admin, Global) || r.User != nil && r.User.Principal == owner
}

// Holding is what a user holds on one object, directly or through roles.
type Holding struct {
	Grantee    Identity
	Object     Object
	Privileges Privileges
}

// VisibleUsers returns every account to one who manages users, and else the user's own.
func (r *Rights) VisibleUsers() []*User {
	switch {
	case r.Has(Grant, Global):
		return r.Accounts.AllUsers()
	case r.User == nil:
		return nil
	}
	return []*User{r.User}
}

// VisibleHoldings returns those of VisibleUsers, in order.
func (r *Rights) VisibleHoldings() []Holding {
	var holdings []Holding
	for _, user := range r.VisibleUsers() {
		grants := r.Accounts.GrantsOf(user)
		for _, object := range slices.SortedFunc(maps.Keys(grants), Object.Compare) {
			holdings = append(holdings, Holding{user.Identity, object, grants[object]})
		}
	}
	return holdings
}
