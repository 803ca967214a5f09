package ddl

import (
	"errors"
	"fmt"
	"slices"
	"sort"

	"tidemark/internal/catalog"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// setPartitioning settles how rows find their partitions.
func (b *builder) setPartitioning() (err error) {
	clause := b.create.Partitioning
	if clause == nil {
		return nil
	}
	b.table.Partitioning, b.table.Automatic, b.table.Period = catalog.ByRange, clause.Automatic, clause.Period
	if clause.List {
		b.table.Partitioning = catalog.ByList
	}
	allowed := func(kind types.Kind) bool {
		listOnly := kind == types.Boolean || kind == types.Char || kind == types.Varchar
		return kind.IsInteger() || kind.IsDate() || clause.List && listOnly
	}
	if b.table.PartitionBy, err = b.placementColumns(clause.Columns, "PARTITION BY", allowed); err != nil {
		return err
	}
	switch column := &b.schema.Columns[b.table.PartitionBy[0]]; {
	case !clause.Automatic || clause.List:
		return nil
	case len(clause.Columns) > 1 || !types.IsPeriod(clause.Period):
		return fmt.Errorf("automatic RANGE partitions take one date_trunc(column, unit), where the unit is %s", types.PeriodUnits)
	case !column.Type.Kind.IsDate() || column.Nullable:
		return fmt.Errorf("automatic RANGE partitions need a DATE or DATETIME that is NOT NULL, which column '%s' is not", column.Name)
	}
	return nil
}

// addPartitions adds those that the definition lists.
func (b *builder) addPartitions() error {
	if b.table.Partitioning == catalog.Unpartitioned {
		b.table.Partitions = []*catalog.Partition{{Name: b.table.Name, Tablets: make([]catalog.ID, b.table.Buckets)}}
	}
	if b.create.Partitioning == nil {
		return nil
	}
	for i := range b.create.Partitioning.Partitions {
		if err := b.addDefinition(&b.create.Partitioning.Partitions[i], false); err != nil {
			return err
		}
	}
	return checkPartitions(b.table, b.table.Partitions)
}

func (e *editor) addDefinition(definition *sql.PartitionDefinition, temporary bool) error {
	switch err := e.define(definition, temporary); {
	case err == nil:
		return nil
	case definition.Form == sql.SteppedPartitions:
		return fmt.Errorf("partitions FROM ('%s'): %w", definition.Low[0].Text, err)
	default:
		return fmt.Errorf("partition '%s': %w", definition.Name, err)
	}
}

func (e *editor) define(definition *sql.PartitionDefinition, temporary bool) (err error) {
	if isList := definition.Form >= sql.ListPartition; isList != (e.table.Partitioning == catalog.ByList) {
		return errors.New("LIST partitions take VALUES IN, and RANGE partitions take bounds")
	}
	partition := &catalog.Partition{Name: definition.Name, Temporary: temporary}
	buckets, err := e.bucketsOf(definition.Distribution)
	if partition.Tablets = make([]catalog.ID, buckets); err != nil {
		return err
	}
	if err := setPartitionProperties(partition, definition.Properties); err != nil {
		return err
	}
	switch definition.Form {
	case sql.DefaultPartition:
		return e.addDefault(partition)
	case sql.ListPartition:
		return e.addList(partition, definition.Values)
	}
	if partition.Low, err = e.bound(definition.Low); err != nil {
		return err
	}
	if partition.Low == nil {
		return errors.New("a range cannot start at MAXVALUE")
	}
	if partition.High, err = e.bound(definition.High); err != nil {
		return err
	}
	if definition.Form == sql.SteppedPartitions {
		return e.addStepped(partition, definition)
	}
	if others := *e.listOf(temporary); definition.Form == sql.LessThanPartition {
		if at := sort.Search(len(others), func(i int) bool { return !e.table.Below(others[i].High, partition.High) }); at > 0 {
			partition.Low = others[at-1].High
		}
	}
	return e.insert(partition)
}

// tuple converts values for the leading partition columns, and leaves the rest NULL.
func (e *editor) tuple(values []sql.PartitionValue) (tuple catalog.Tuple, err error) {
	if len(values) > len(e.table.PartitionBy) {
		return nil, fmt.Errorf("%d values for %d partition columns", len(values), len(e.table.PartitionBy))
	}
	tuple = slices.Repeat(catalog.Tuple{types.NullValue()}, len(e.table.PartitionBy))
	for i, value := range values {
		switch {
		case value.Max:
			return nil, errors.New("MAXVALUE can only be a whole upper bound")
		case value.Null:
			continue
		}
		if tuple[i], err = types.Parse(e.table.PartitionType(i), []byte(value.Text), e.options); err != nil {
			return nil, err
		}
	}
	return tuple, nil
}

// bound converts one end of a range, giving nil for MAXVALUE. Trailing values that are the least of
// their type become NULL: both spell the minimum, and NULL belongs to the range that starts there.
func (e *editor) bound(values []sql.PartitionValue) (catalog.Tuple, error) {
	if len(values) > 0 && !slices.ContainsFunc(values, func(v sql.PartitionValue) bool { return !v.Max }) {
		return nil, nil
	}
	tuple, err := e.tuple(values)
	for i, value := range slices.Backward(tuple) {
		if least, _ := e.table.PartitionType(i).Range(); !value.Null && value.Int != least {
			break
		}
		tuple[i] = types.NullValue()
	}
	return tuple, err
}

func (e *editor) addList(partition *catalog.Partition, members [][]sql.PartitionValue) error {
	for _, member := range members {
		if len(member) != len(e.table.PartitionBy) {
			return fmt.Errorf("%d values for %d partition columns", len(member), len(e.table.PartitionBy))
		}
		tuple, err := e.tuple(member)
		if err != nil {
			return err
		}
		partition.Values = append(partition.Values, tuple)
	}
	slices.SortFunc(partition.Values, e.table.CompareTuples)
	return e.insert(partition)
}

func (e *editor) addDefault(partition *catalog.Partition) error {
	switch other := e.table.DefaultPartition(); {
	case other != nil:
		return fmt.Errorf("it has no VALUES, and '%s' is the default partition already", other.Name)
	case partition.Temporary:
		return errors.New("a temporary partition needs VALUES")
	case e.table.Automatic:
		return errors.New("it has no VALUES, and a table with automatic partitions has no default one")
	}
	partition.Default = true
	return e.insert(partition)
}

// listOf returns the formal or the temporary partitions, as a list that may be changed in place.
func (e *editor) listOf(temporary bool) *[]*catalog.Partition {
	if !e.ownsLists {
		withRoom := func(list []*catalog.Partition) []*catalog.Partition { return slices.Grow(slices.Clip(list), 1) }
		e.table.Partitions, e.table.Temporary, e.ownsLists = withRoom(e.table.Partitions), withRoom(e.table.Temporary), true
	}
	if temporary {
		return &e.table.Temporary
	}
	return &e.table.Partitions
}

// insert puts a partition in its place. Its name and its list are left to checkPartitions.
func (e *editor) insert(partition *catalog.Partition) error {
	table, list := e.table, e.listOf(partition.Temporary)
	if table.Partitioning == catalog.ByRange {
		if !table.Below(partition.Low, partition.High) {
			return errors.New("its range is empty")
		}
		if other := overlapping(table, *list, partition); other != nil {
			return fmt.Errorf("its range overlaps that of partition '%s'", other.Name)
		}
		if other := overlapping(table, table.Reserved, partition); other != nil && !partition.Temporary {
			return fmt.Errorf("its range overlaps that of partition '%s', which a running write is making", other.Name)
		}
	}
	*list = slices.Insert(*list, table.PlaceOf(*list, partition), partition)
	if e.tablets += len(partition.Tablets); len(*list) > catalog.MaxPartitions || e.tablets > catalog.MaxTablets {
		return table.CheckRoom(0, 0) // early, so that a huge definition is not built first
	}
	return nil
}

// overlapping returns one of some ordered ranges that shares a value with another, or nil.
func overlapping(table *catalog.Table, others []*catalog.Partition, partition *catalog.Partition) *catalog.Partition {
	at := table.PlaceOf(others, partition)
	for _, other := range others[max(at-1, 0):min(at+1, len(others))] {
		if table.Below(other.Low, partition.High) && table.Below(partition.Low, other.High) {
			return other
		}
	}
	return nil
}

// checkPartitions checks those of a table's partitions that are new or edited against all.
func checkPartitions(table *catalog.Table, put []*catalog.Partition) error {
	if len(put) == 0 {
		return nil
	}
	named := make(map[string]*catalog.Partition, len(put))
	for _, partition := range put {
		if err := CheckName("partition", partition.Name); err != nil {
			return err
		}
		named[partition.Name] = partition
	}
	for _, list := range table.Lists() {
		for _, partition := range list {
			if other := named[partition.Name]; other != nil && other != partition {
				return fmt.Errorf("the partition name '%s' is used twice", partition.Name)
			}
		}
	}
	if table.Partitioning == catalog.ByList {
		if err := checkListsDisjoint(table, put); err != nil {
			return err
		}
	}
	return table.CheckRoom(0, 0)
}

func checkListsDisjoint(table *catalog.Table, put []*catalog.Partition) error {
	type member struct {
		value *catalog.Tuple
		of    *catalog.Partition
	}
	var members []member
	for _, partition := range put {
		for i := range partition.Values {
			members = append(members, member{&partition.Values[i], partition})
		}
	}
	slices.SortFunc(members, func(a, b member) int { return table.CompareTuples(*a.value, *b.value) })
	for _, list := range table.Lists() {
		for _, partition := range list {
			for i := range partition.Values {
				value := &partition.Values[i]
				at, _ := slices.BinarySearchFunc(members, *value, func(m member, v catalog.Tuple) int { return table.CompareTuples(*m.value, v) })
				for ; at < len(members) && table.CompareTuples(*members[at].value, *value) == 0; at++ {
					if m := members[at]; m.value != value && m.of.Temporary == partition.Temporary {
						return fmt.Errorf("the value %s is listed in partition '%s' and again in '%s'",
							tupleText(table, *value, sql.Mode{}), partition.Name, m.of.Name)
					}
				}
			}
		}
	}
	return nil
}
