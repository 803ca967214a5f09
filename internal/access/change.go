package access

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"tidemark/internal/sqlerr"
)

// Action is the kind of a Change.
type Action uint8

// The actions. They are stored, so new ones go last.
const (
	CreateUser Action = iota + 1
	DropUser
	SetPassword
	SetComment
	CreateRole
	DropRole
	GrantRoles
	RevokeRoles
	// These two are about Change.Role if that is set, and else about Change.User.
	GrantPrivileges
	RevokePrivileges
)

// Change is one step from a version of the accounts to the next.
type Change struct {
	Action Action
	User   Identity
	Role   string
	// Lenient is IF EXISTS or IF NOT EXISTS.
	Lenient bool

	Password   Hash
	Comment    string
	Roles      []string
	Privileges Privileges
	On         Object
}

// Apply returns the accounts after a change, or the same if it is lenient and has nothing to do.
func (a *Accounts) Apply(change *Change) (*Accounts, error) {
	next := &Accounts{Users: maps.Clone(a.Users), Roles: maps.Clone(a.Roles), LastSerial: a.LastSerial}
	apply := next.changeUser
	if change.Role != "" {
		apply = next.changeRole
	}
	switch err := apply(change); {
	case err == nil:
		return next, nil
	case change.Lenient && sqlerr.CodeOf(err) == sqlerr.AccountExistence:
		return a, nil
	default:
		return nil, err
	}
}

func (a *Accounts) changeUser(change *Change) (err error) {
	if change.Action == CreateUser {
		return a.createUser(change)
	}
	current, err := a.Find(change.User)
	if err != nil {
		return err
	}
	if Initial.User(change.User) != nil && change.Action != SetPassword && change.Action != SetComment {
		return fmt.Errorf("the user %s is built in: it cannot be dropped, and its privileges cannot change", change.User)
	}
	user := *current
	switch change.Action {
	case DropUser:
		a.remove(user.Identity)
		return nil
	case SetPassword:
		user.Password = change.Password
	case SetComment:
		user.Comment = change.Comment
	case GrantRoles:
		err = a.giveRoles(&user, change.Roles)
	case RevokeRoles:
		err = user.takeRoles(change.Roles)
	default:
		user.Grants, err = user.Grants.after(change)
	}
	a.put(&user)
	return err
}

func (a *Accounts) createUser(change *Change) error {
	switch {
	case a.User(change.User) != nil:
		return sqlerr.New(sqlerr.AccountExistence, "the user %s already exists", change.User)
	case change.User.Name == Root.Name: // it would decide root's logins from some addresses
		return fmt.Errorf("%s is the only account that may be called root", Root)
	}
	a.LastSerial++
	user := &User{Principal: Principal{change.User, a.LastSerial}, Password: change.Password, Comment: change.Comment}
	a.put(user)
	return a.giveRoles(user, change.Roles)
}

func (a *Accounts) remove(identity Identity) {
	a.Users[identity.Name] = slices.DeleteFunc(slices.Clone(a.Users[identity.Name]), func(u *User) bool { return u.Host == identity.Host })
	if len(a.Users[identity.Name]) == 0 {
		delete(a.Users, identity.Name)
	}
}

// put adds a user, in place of any of its identity.
func (a *Accounts) put(user *User) {
	a.remove(user.Identity)
	a.Users[user.Name] = append(a.Users[user.Name], user)
	slices.SortFunc(a.Users[user.Name], func(x, y *User) int { return compareHosts(x.Host, y.Host) })
}

func (a *Accounts) giveRoles(user *User, roles []string) error {
	for _, role := range roles {
		if a.Roles[role] == nil {
			return fmt.Errorf("there is no role '%s'", role)
		} else if role == operatorRole {
			return fmt.Errorf("the role '%s' is root's alone", role)
		}
	}
	user.Roles = slices.Compact(slices.Sorted(slices.Values(slices.Concat(user.Roles, roles))))
	return nil
}

func (u *User) takeRoles(roles []string) error {
	for _, role := range roles {
		if !slices.Contains(u.Roles, role) {
			return sqlerr.New(sqlerr.NoSuchGrant, "the user %s does not have the role '%s'", u.Identity, role)
		}
	}
	u.Roles = slices.DeleteFunc(slices.Clone(u.Roles), func(role string) bool { return slices.Contains(roles, role) })
	return nil
}

func (a *Accounts) changeRole(change *Change) (err error) {
	name, current := change.Role, a.Roles[change.Role]
	switch {
	case change.Action == CreateRole && current != nil:
		return sqlerr.New(sqlerr.AccountExistence, "the role '%s' already exists", name)
	case change.Action == CreateRole:
		a.Roles[name] = &Role{Name: name, Comment: change.Comment}
	case current == nil:
		return sqlerr.New(sqlerr.AccountExistence, "there is no role '%s'", name)
	case Initial.Roles[name] != nil:
		return fmt.Errorf("the role '%s' is built in: it cannot be dropped, and its privileges cannot change", name)
	case change.Action == DropRole:
		delete(a.Roles, name)
		for _, member := range a.Members(name) {
			user := *member
			err = errors.Join(err, user.takeRoles([]string{name}))
			a.put(&user)
		}
	default:
		role := *current
		role.Grants, err = role.Grants.after(change)
		a.Roles[name] = &role
	}
	return err
}

// after returns a copy with privileges granted or revoked. A revocation that would take nothing is an error, lest it
// seem to have made an exception to a wider grant.
func (g Grants) after(change *Change) (Grants, error) {
	next, on := Grants{}, change.On
	maps.Copy(next, g)
	switch {
	case change.Privileges&GlobalOnly != 0 && on != Global:
		return nil, fmt.Errorf("%s can be held on %s only", change.Privileges&GlobalOnly, Global)
	case change.Action == GrantPrivileges:
		next[on] |= change.Privileges
	case g[on]&change.Privileges == 0:
		return nil, sqlerr.New(sqlerr.NoSuchGrant,
			"there is no grant of %s on %s to revoke; name the level, and the user or role, that GRANT did", change.Privileges, on)
	case g[on]&^change.Privileges == 0:
		delete(next, on)
	default:
		next[on] &^= change.Privileges
	}
	return next, nil
}

// CheckChange decides whether the user may make a change.
func (r *Rights) CheckChange(change *Change) error {
	switch own := change.User == r.User.Identity; {
	case change.Action == GrantPrivileges, change.Action == RevokePrivileges:
		return r.Check(Grant|change.Privileges, change.On)
	case change.Action == SetPassword && own:
		return nil
	}
	if err := r.Check(Grant, Global); err != nil {
		return err
	}
	if change.Action == SetPassword && change.User == Root {
		return sqlerr.New(sqlerr.PrivilegeDenied, "Access denied: only root can set root's password")
	}
	// Managing users is no way to become an administrator, or to depose one.
	var atStake Privileges
	for _, user := range r.Accounts.Users[change.User.Name] {
		// A new account can take over the logins of any other of its name.
		if user.Identity == change.User || change.Action == CreateUser {
			atStake |= r.Accounts.GrantsOf(user)[Global]
		}
	}
	for _, name := range append([]string{change.Role}, change.Roles...) {
		if role := r.Accounts.Roles[name]; role != nil {
			atStake |= role.Grants[Global]
		}
	}
	return r.Check(atStake&GlobalOnly, Global)
}
