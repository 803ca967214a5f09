package catalog

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"time"

	"tidemark/internal/sql"
)

// PolicyProperty names the storage policy of a table or a partition.
const PolicyProperty = "storage_policy"

// Remote is what the catalog knows of the places outside the data folder: those for cold data, and those for backups.
type Remote struct {
	Resources    map[string]*Resource
	Policies     map[string]*StoragePolicy
	Repositories map[string]*Repository
	// Claims has, by resource, the tokens by which this catalog may have claimed its folder, the latest last.
	Claims map[string][]string
	// Cooling ascends by tablet.
	Cooling []*Cooling
	// Jobs lists the latest backups and restores, the oldest first.
	Jobs []*BackupJob
}

// Resource is a folder in a bucket, for cold data.
type Resource struct {
	Name, Bucket, Root string
	// Folder lies under Root and ends in a slash. It is chosen at random, so all that it holds is this cluster's.
	Folder string
	// Access has the endpoint and the credentials.
	Access map[string]string
}

// StoragePolicy says where and when rows go.
type StoragePolicy struct {
	Name, Resource string
	// Rows cool once they are TTL old or, unless it is zero, from the time At.
	TTL time.Duration
	At  time.Time
}

// Repository is a place for backups.
type Repository struct {
	ID              ID
	Name, Location  string
	ReadOnly, Local bool
	Created         time.Time
	// Access is as in a Resource.
	Access map[string]string
}

// RemoteChange creates, alters or drops the thing of a kind and a name. Unless it drops, the field of that kind is set.
type RemoteChange struct {
	Verb       sql.Verb
	Kind       sql.RemoteKind
	Resource   *Resource
	Policy     *StoragePolicy
	Repository *Repository
}

// FindRemote returns the named one of a kind.
func FindRemote[T any](kind sql.RemoteKind, all map[string]*T, name string) (*T, error) {
	if found := all[name]; found != nil {
		return found, nil
	}
	return nil, fmt.Errorf("there is no %s '%s'", kind, name)
}

// defined returns all things of a kind after a change.
func defined[T any](all map[string]*T, change Change, value *T) (map[string]*T, error) {
	verb, kind := change.Remote.Verb, change.Remote.Kind
	_, missing := FindRemote(kind, all, change.Name)
	switch applies := (missing != nil) == (verb == sql.Create); {
	case !applies && change.Lenient:
		return all, nil
	case !applies:
		return nil, cmp.Or(missing, fmt.Errorf("%s '%s' already exists", kind, change.Name))
	}
	all = editable(all)
	if all[change.Name] = value; verb == sql.Drop {
		delete(all, change.Name)
	}
	return all, nil
}

func (c *Catalog) changeRemote(change Change) (_ *Catalog, err error) {
	next, define := *c, change.Remote
	r := &next.Remote
	switch define.Kind {
	case sql.Resource:
		r.Resources, err = defined(r.Resources, change, define.Resource)
		if define.Verb == sql.Drop {
			r.Claims = editable(r.Claims)
			delete(r.Claims, change.Name)
		}
	case sql.StoragePolicy:
		r.Policies, err = defined(r.Policies, change, define.Policy)
	default:
		if define.Verb == sql.Create {
			define.Repository.ID, define.Repository.Created = next.newID(), change.Time
		}
		r.Repositories, err = defined(r.Repositories, change, define.Repository)
	}
	if err != nil {
		return nil, err
	}
	if user := next.userOf(define.Kind, change.Name); user != "" && define.Verb == sql.Drop {
		return nil, fmt.Errorf("%s '%s' is in use by %s", define.Kind, change.Name, user)
	}
	if define.Policy != nil {
		_, err = FindRemote(sql.Resource, r.Resources, define.Policy.Resource)
	}
	return &next, err
}

func (c *Catalog) renewClaims(change Change) (*Catalog, error) {
	if _, err := FindRemote(sql.Resource, c.Remote.Resources, change.Name); err != nil {
		return nil, err
	}
	next := *c
	next.Remote.Claims = editable(c.Remote.Claims)
	next.Remote.Claims[change.Name] = change.Claims
	return &next, nil
}

// userOf describes something that needs the named thing, or returns "".
func (c *Catalog) userOf(kind sql.RemoteKind, name string) string {
	var users []string
	switch kind {
	case sql.Resource:
		for _, policy := range c.Remote.Policies {
			if policy.Resource == name {
				users = append(users, fmt.Sprintf("storage policy '%s'", policy.Name))
			}
		}
	case sql.Repository:
		for _, job := range c.Remote.Jobs {
			if job.Running() && job.Repository == name {
				users = append(users, fmt.Sprintf("job %d", job.ID))
			}
		}
	default:
		for table, binned := range c.everyTable() {
			if slices.Contains(table.policies(), name) {
				users = append(users, fmt.Sprintf("table '%s'%s", table.Name, map[bool]string{true: " in the recycle bin"}[binned]))
			}
		}
	}
	if users == nil {
		return ""
	}
	return slices.Min(users)
}

// everyTable iterates over all that have tablets, and says of each whether it is in the recycle bin.
func (c *Catalog) everyTable() iter.Seq2[*Table, bool] {
	return func(yield func(*Table, bool) bool) {
		for _, database := range c.Databases {
			for table := range database.AllTables() {
				if !yield(table, false) {
					return
				}
			}
		}
		for _, entry := range c.Binned() {
			for table := range entry.Tables() {
				if entry.Partition != nil {
					table.Name, table.Properties = entry.Table.Name, entry.Table.Properties
				}
				if !yield(table, true) {
					return
				}
			}
		}
	}
}

const dynamicPolicyProperty = "dynamic_partition." + PolicyProperty

// PolicyOf returns the name of a partition's storage policy, or "".
func (t *Table) PolicyOf(partition *Partition) string {
	return cmp.Or(partition.Properties[PolicyProperty], t.Properties[dynamicPolicyProperty], t.Properties[PolicyProperty])
}

// policies lists the names that the table and its partitions state.
func (t *Table) policies() []string {
	names := []string{t.Properties[PolicyProperty], t.Properties[dynamicPolicyProperty]}
	for _, list := range t.Lists() {
		for _, partition := range list {
			if name := partition.Properties[PolicyProperty]; name != "" {
				names = append(names, name)
			}
		}
	}
	if t.Rewrite != nil {
		names = append(names, t.Rewrite.Target.policies()...)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// checkPolicies fails if a change names a policy that does not exist, or takes a partition away from its resource.
func (c *Catalog) checkPolicies(earlier *Catalog, change Change) error {
	if change.Table == nil && len(change.Partitions.Put) == 0 && change.Backup == nil {
		return nil
	}
	var changed []ownedTable
	for _, table := range c.tablesNotIn(earlier) {
		changed = append(changed, ownedTable{Table: table})
	}
	for _, table := range inOrder(changed) {
		for _, name := range table.policies() {
			if _, err := FindRemote(sql.StoragePolicy, c.Remote.Policies, name); err != nil {
				return fmt.Errorf("property '%s': %w", PolicyProperty, err)
			}
		}
		if _, before := earlier.TableByID(table.ID); before != nil && len(before.policies()) > 0 {
			if err := c.checkResourcesStay(before, table); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Catalog) checkResourcesStay(before, after *Table) error {
	had := map[ID]*StoragePolicy{}
	for _, partition := range slices.Concat(before.Partitions, before.Temporary) {
		had[partition.ID] = c.Remote.Policies[before.PolicyOf(partition)]
	}
	for _, partition := range slices.Concat(after.Partitions, after.Temporary) {
		switch then, now := had[partition.ID], c.Remote.Policies[after.PolicyOf(partition)]; {
		case then != nil && now == nil:
			return fmt.Errorf("the storage policy '%s' of partition '%s' cannot be unset", then.Name, partition.Name)
		case then != nil && then.Resource != now.Resource:
			return fmt.Errorf("partition '%s' cools to resource '%s', and so cannot take a policy of resource '%s'",
				partition.Name, then.Resource, now.Resource)
		}
	}
	return nil
}
