package access

import (
	"cmp"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strings"

	"tidemark/internal/sqlerr"
)

const (
	// AnyHost is the host pattern that every address matches.
	AnyHost = "%"
	// localhost is the pattern of the loopback addresses.
	localhost = "localhost"

	operatorRole = "operator"
	adminRole    = "admin"
)

// Identity names an account. Host is an address, a pattern of addresses with % and _, or localhost.
type Identity struct {
	Name, Host string
}

// The accounts that always exist.
var (
	Root      = Identity{"root", AnyHost}
	AdminUser = Identity{"admin", AnyHost}
)

func (i Identity) String() string { return "'" + i.Name + "'@'" + i.Host + "'" }

var globOfPattern = strings.NewReplacer("%", "*", "_", "?")

func (i Identity) admits(address string) bool {
	if i.Host == localhost {
		return IsLoopback(address)
	}
	matches, _ := path.Match(globOfPattern.Replace(i.Host), address) // a host has no brackets or backslashes
	return matches
}

// IsLoopback reports whether an IP address is one of the machine itself.
func IsLoopback(address string) bool {
	parsed, err := netip.ParseAddr(address)
	return err == nil && parsed.IsLoopback()
}

// compareHosts puts the more specific first: an address, then localhost, then the pattern that fixes more.
func compareHosts(a, b string) int {
	const fixedByAddress = 1 << 10
	fixed := func(host string) int {
		wildcards := strings.Count(host, "%") + strings.Count(host, "_")
		switch {
		case host == localhost:
			return fixedByAddress - 1
		case wildcards == 0:
			return fixedByAddress
		}
		return len(host) - wildcards
	}
	return cmp.Or(cmp.Compare(fixed(b), fixed(a)), cmp.Compare(strings.Count(a, "%"), strings.Count(b, "%")), cmp.Compare(a, b))
}

// Principal is an account for as long as it exists. A later one of the same identity is another principal.
type Principal struct {
	Identity
	Serial uint64
}

// User is an account.
type User struct {
	Principal
	Password Hash
	Comment  string
	Roles    []string // sorted
	Grants   Grants
}

// Role is a named set of grants.
type Role struct {
	Name, Comment string
	Grants        Grants
}

// Accounts is every user and role at one moment.
type Accounts struct {
	// Users has those of each name, the most specific host first.
	Users      map[string][]*User
	Roles      map[string]*Role
	LastSerial uint64
}

// Initial is the accounts of a new data folder.
var Initial = &Accounts{
	Users: map[string][]*User{
		Root.Name:      {{Principal: Principal{Root, 1}, Roles: []string{operatorRole}}},
		AdminUser.Name: {{Principal: Principal{AdminUser, 2}, Roles: []string{adminRole}}},
	},
	Roles: map[string]*Role{
		operatorRole: {Name: operatorRole, Grants: Grants{Global: Node | Admin}},
		adminRole:    {Name: adminRole, Grants: Grants{Global: Admin}},
	},
	LastSerial: 2,
}

// User returns nil if there is no such account.
func (a *Accounts) User(identity Identity) *User {
	for _, user := range a.Users[identity.Name] {
		if user.Host == identity.Host {
			return user
		}
	}
	return nil
}

// Find is User, with an error if there is no such account.
func (a *Accounts) Find(identity Identity) (*User, error) {
	if user := a.User(identity); user != nil {
		return user, nil
	}
	return nil, sqlerr.New(sqlerr.AccountExistence, "there is no user %s", identity)
}

// Match returns the account that decides a login under a name from an IP address, or the zero Principal.
func (a *Accounts) Match(name, address string) Principal {
	for _, user := range a.Users[name] {
		if user.admits(address) {
			return user.Principal
		}
	}
	return Principal{}
}

// AllUsers returns the accounts in the order of their names.
func (a *Accounts) AllUsers() []*User {
	var users []*User
	for _, name := range slices.Sorted(maps.Keys(a.Users)) {
		users = append(users, a.Users[name]...)
	}
	return users
}

// Members returns the users who have a role.
func (a *Accounts) Members(role string) []*User {
	return slices.DeleteFunc(a.AllUsers(), func(user *User) bool { return !slices.Contains(user.Roles, role) })
}

// GrantsOf returns the union of a user's own grants and those of its roles.
func (a *Accounts) GrantsOf(user *User) Grants {
	union := Grants{}
	maps.Copy(union, user.Grants)
	for _, role := range user.Roles {
		for object, privileges := range a.Roles[role].Grants {
			union[object] |= privileges
		}
	}
	return union
}
