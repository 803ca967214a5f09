package ddl

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	"tidemark/internal/catalog"
	"tidemark/internal/sql"
)

// checkDeclaresPartitions refuses a table whose definition cannot list partitions.
func (e *editor) checkDeclaresPartitions() error {
	switch {
	case e.table.Partitioning == catalog.Unpartitioned:
		return fmt.Errorf("table '%s' has no PARTITION BY, so its one partition stays as it is", e.table.Name)
	case e.table.Dialect == sql.ClickHouse:
		return fmt.Errorf("the partitions of table '%s' follow from its rows, and can only be dropped", e.table.Name)
	}
	return nil
}

// checkManual refuses to add or drop a formal partition that the dynamic rule would drop or add again.
func (e *editor) checkManual(temporary bool) error {
	if !temporary && dynamicEnabled(e.table) {
		return fmt.Errorf(`table '%s' has dynamic partitions; to add or drop one, first SET ("%senable" = "false")`, e.table.Name, dynamicPrefix)
	}
	return nil
}

func (e *editor) addPartition(add *sql.AddPartition) error {
	if err := cmp.Or(e.checkDeclaresPartitions(), e.checkManual(add.Temporary)); err != nil {
		return err
	}
	name := add.Partition.Name
	if !slices.ContainsFunc(*e.listOf(add.Temporary), func(p *catalog.Partition) bool { return p.Name == name }) {
		return e.addDefinition(&add.Partition, add.Temporary)
	}
	if add.Partition.IfNotExists {
		return nil
	}
	return fmt.Errorf("table '%s' already has a partition '%s'", e.table.Name, name)
}

func (e *editor) dropPartition(drop *sql.DropPartition) error {
	partition, err := e.table.Partition(drop.Name, drop.Temporary)
	switch {
	case e.table.Partitioning == catalog.Unpartitioned:
		return e.checkDeclaresPartitions()
	case err != nil && drop.IfExists:
		return nil
	case err != nil:
		return err
	}
	e.remove(partition)
	if e.force = e.force || drop.Force; !drop.Force && !drop.Temporary {
		e.recycled = append(e.recycled, partition.ID)
	}
	return e.checkManual(drop.Temporary)
}

// RecoverPartition returns the change that gives a table back a dropped partition, under a name.
func RecoverPartition(in *catalog.Catalog, table *catalog.Table, dropped *catalog.Binned, name string) (catalog.Change, error) {
	e, partition := newEditor(table, nil), *dropped.Partition
	partition.Name = name
	// Its cold rows are safe only while its policy keeps their resource from being dropped.
	then, now := in.Remote.Policies[dropped.Table.PolicyOf(&partition)], in.Remote.Policies[table.PolicyOf(&partition)]
	if then != nil && (now == nil || now.Resource != then.Resource) {
		partition.Properties = map[string]string{}
		maps.Copy(partition.Properties, dropped.Partition.Properties)
		partition.Properties[catalog.PolicyProperty] = then.Name
	}
	change := EditPartitions(table, catalog.PartitionEdit{Put: []*catalog.Partition{&partition}})
	change.Recovered = partition.ID
	if other := table.DefaultPartition(); other != nil && partition.Default {
		return change, fmt.Errorf("partition '%s' is the default one now", other.Name)
	}
	if err := e.insert(&partition); err != nil {
		return change, err
	}
	return change, checkPartitions(e.table, change.Partitions.Put)
}

// remove takes partitions that are all formal or all temporary, in their order.
func (e *editor) remove(partitions ...*catalog.Partition) {
	list := e.listOf(partitions[0].Temporary)
	*list = slices.DeleteFunc(*list, func(p *catalog.Partition) bool {
		if len(partitions) == 0 || p != partitions[0] {
			return false
		}
		partitions = partitions[1:]
		return true
	})
}

// editable puts a copy in the place of a formal partition, and returns that.
func (e *editor) editable(partition *catalog.Partition) *catalog.Partition {
	list, edited := *e.listOf(false), *partition
	at := e.table.PlaceOf(list, partition)
	list[slices.Index(list[max(at-1, 0):], partition)+max(at-1, 0)] = &edited
	return &edited
}

func (e *editor) renamePartition(rename *sql.RenamePartition) error {
	if err := e.checkDeclaresPartitions(); err != nil {
		return err
	}
	partition, err := e.table.Partition(rename.From, false)
	if err == nil {
		e.editable(partition).Name = rename.To
	}
	return err
}

func (e *editor) modifyPartition(modify *sql.ModifyPartition) (err error) {
	partitions := slices.Clone(e.table.Partitions)
	if modify.Names != nil {
		if partitions, err = e.table.Named(modify.Names, false); err != nil {
			return err
		}
	}
	if err := setPartitionProperties(new(catalog.Partition), modify.Properties); err != nil {
		return err
	}
	if e.table.Partitioning == catalog.Unpartitioned {
		return e.redefine(&sql.SetProperties{Properties: modify.Properties})
	}
	err = e.checkDeclaresPartitions()
	for i := 0; i < len(partitions) && err == nil; i++ {
		err = setPartitionProperties(e.editable(partitions[i]), modify.Properties)
	}
	return err
}

var partitionProperties = []string{
	catalog.MutableProperty, "replication_num", "replication_allocation", "storage_medium", "storage_cooldown_time", "storage_policy", "in_memory",
}

func setPartitionProperties(partition *catalog.Partition, list []sql.Property) error {
	if len(list) == 0 {
		return nil
	}
	for _, given := range list {
		if !slices.Contains(partitionProperties, given.Key) {
			return fmt.Errorf("unknown partition property '%s'; there are %s", given.Key, strings.Join(partitionProperties, ", "))
		}
	}
	added, err := propertyMap(list)
	if err != nil {
		return err
	}
	properties := map[string]string{}
	maps.Copy(properties, partition.Properties)
	setAll(properties, added)
	partition.Properties = properties
	return applyProperties(new(catalog.Schema), list, true)
}

// replacement is the properties of REPLACE PARTITION.
type replacement struct {
	strictRange, useTemporaryNames bool
}

func newReplacement(list []sql.Property) (replacement, error) {
	r := replacement{strictRange: true}
	flags := map[string]*bool{"strict_range": &r.strictRange, "use_temp_partition_name": &r.useTemporaryNames}
	for _, given := range list {
		if flags[given.Key] == nil {
			return r, fmt.Errorf("unknown property '%s'; REPLACE PARTITION takes strict_range and use_temp_partition_name", given.Key)
		}
		if err := setFlag(flags[given.Key], given.Value); err != nil {
			return r, propertyError(given.Key, given.Value, err)
		}
	}
	return r, nil
}

func (e *editor) replacePartition(replace *sql.ReplacePartition) error {
	formal, formalErr := e.table.Named(replace.Formal, false)
	temporary, temporaryErr := e.table.Named(replace.Temporary, true)
	options, err := newReplacement(replace.Properties)
	switch err = cmp.Or(formalErr, temporaryErr, err); {
	case err != nil:
		return err
	case len(formal) != len(replace.Formal) || len(temporary) != len(replace.Temporary):
		return errors.New("REPLACE PARTITION names a partition twice")
	case (options.strictRange || e.table.Partitioning == catalog.ByList) && !e.sameValues(formal, temporary):
		return fmt.Errorf("the temporary partitions (%s) do not take the same values as (%s)",
			strings.Join(replace.Temporary, ", "), strings.Join(replace.Formal, ", "))
	}
	names := map[string]string{}
	if len(formal) == len(temporary) && !options.useTemporaryNames {
		for i, name := range replace.Temporary {
			names[name] = replace.Formal[i]
		}
	}
	e.remove(formal...)
	e.remove(temporary...)
	e.force = e.force || replace.Force
	for _, partition := range temporary {
		promoted := *partition
		promoted.Temporary, promoted.Name = false, cmp.Or(names[partition.Name], partition.Name)
		if err := e.insert(&promoted); err != nil {
			return fmt.Errorf("partition '%s': %w", partition.Name, err)
		}
	}
	return nil
}

// sameValues reports whether two ordered lists of partitions take the same values.
func (e *editor) sameValues(a, b []*catalog.Partition) bool {
	table := e.table
	same := func(a, b catalog.Tuple) bool { return !table.Below(a, b) && !table.Below(b, a) }
	// An outline is the members of lists, or the bounds of ranges once neighbours are joined.
	outline := func(partitions []*catalog.Partition) (tuples []catalog.Tuple) {
		for _, partition := range partitions {
			switch last := len(tuples) - 1; {
			case partition.Default:
				tuples = append(tuples, nil)
			case table.Partitioning == catalog.ByList:
				tuples = append(tuples, partition.Values...)
			case last >= 0 && same(tuples[last], partition.Low):
				tuples[last] = partition.High
			default:
				tuples = append(tuples, partition.Low, partition.High)
			}
		}
		sort.SliceStable(tuples, func(i, j int) bool { return table.Below(tuples[i], tuples[j]) })
		return tuples
	}
	return slices.EqualFunc(outline(a), outline(b), same)
}
