package access

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// TestRightsAreTheUnionOfGrants compares random histories with a flat list of grants.
func TestRightsAreTheUnionOfGrants(t *testing.T) {
	type grant struct {
		role      string // "" for the user
		on        Object
		privilege Privileges
	}
	ann, roles, privileges := Identity{"ann", AnyHost}, []string{"", "r", "s"}, []Privileges{Select, Load, Drop}
	covering := map[Object][]Object{
		Global: {Global}, Catalog: {Global, Catalog}, Database("d"): {Global, Catalog, Database("d")},
		Table("d", "t"): {Global, Catalog, Database("d"), Table("d", "t")}, Table("e", "t"): {Global, Catalog, Table("e", "t")},
	}
	objects := []Object{Global, Catalog, Database("d"), Table("d", "t"), Table("e", "t")}
	actions := []Action{GrantPrivileges, RevokePrivileges, RevokePrivileges, RevokePrivileges, CreateRole, DropRole, GrantRoles, RevokeRoles}
	random, held, member := rand.New(rand.NewPCG(1, 2)), map[grant]bool{}, map[string]bool{"": true}
	accounts, _ := Initial.Apply(&Change{Action: CreateUser, User: ann})
	for range 3000 {
		g, role := grant{roles[random.IntN(3)], objects[random.IntN(len(objects))], privileges[random.IntN(3)]}, roles[1+random.IntN(2)]
		change := &Change{Action: actions[random.IntN(len(actions))], User: ann, Role: g.role, On: g.on, Privileges: g.privilege}
		switch change.Action {
		case CreateRole, DropRole:
			change.Role = role
		case GrantRoles, RevokeRoles:
			change.Role, change.Roles = "", []string{role}
		}
		before := describe(accounts)
		next, err := accounts.Apply(change)
		if describe(accounts) != before {
			t.Fatalf("%+v changed the accounts in place", change)
		} else if err != nil {
			continue
		}
		switch accounts = next; change.Action {
		case GrantPrivileges, RevokePrivileges:
			held[g] = change.Action == GrantPrivileges
		case GrantRoles, RevokeRoles:
			member[role] = change.Action == GrantRoles
		case DropRole:
			member[role] = false
			for g := range held {
				held[g] = held[g] && g.role != role
			}
		}
		rights := accounts.RightsOf(accounts.Match("ann", "192.0.2.1"))
		for object, wider := range covering {
			var want Privileges
			for g, holds := range held {
				if holds && member[g.role] && slices.Contains(wider, g.on) {
					want |= g.privilege
				}
			}
			if got := rights.On(object); got != want {
				t.Fatalf("after %+v, on %s: got %s, want %s", change, object, got, want)
			}
		}
	}
}

func describe(a *Accounts) (text string) {
	for _, user := range a.AllUsers() {
		text += fmt.Sprint(user.Principal, user.Roles, user.Grants)
	}
	return text + fmt.Sprint(a.Roles["r"], a.Roles["s"])
}
