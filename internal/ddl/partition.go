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

func (b *builder) partition() (err error) {
	clause := b.create.Partitioning
	if clause == nil {
		b.table.Partitions = []*catalog.Partition{{Name: b.table.Name}}
		return nil
	}
	b.table.Partitioning = catalog.ByRange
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
	for _, definition := range clause.Partitions {
		if err := b.addDefinition(definition); err != nil {
			if definition.Name == "" {
				return fmt.Errorf("partitions FROM ('%s'): %w", definition.Low[0].Text, err)
			}
			return fmt.Errorf("partition '%s': %w", definition.Name, err)
		}
	}
	return b.checkListsDisjoint()
}

func (b *builder) addDefinition(definition sql.PartitionDefinition) (err error) {
	if isList := definition.Form == sql.ListPartition; isList != b.create.Partitioning.List {
		return errors.New("LIST partitions take VALUES IN, and RANGE partitions take bounds")
	}
	partition := &catalog.Partition{Name: definition.Name}
	if definition.Form == sql.ListPartition {
		return b.addList(partition, definition.Values)
	}
	if partition.Low, err = b.bound(definition.Low); err != nil {
		return err
	}
	if partition.Low == nil {
		return errors.New("a range cannot start at MAXVALUE")
	}
	if partition.High, err = b.bound(definition.High); err != nil {
		return err
	}
	if definition.Form == sql.SteppedPartitions {
		return b.addStepped(partition, definition)
	}
	return b.addRange(partition, definition.Form == sql.LessThanPartition)
}

func (b *builder) partitionType(i int) types.Type {
	return b.schema.Columns[b.table.PartitionBy[i]].Type
}

// tuple converts values for the leading partition columns, and leaves the rest NULL.
func (b *builder) tuple(values []sql.PartitionValue) (tuple catalog.Tuple, err error) {
	if len(values) > len(b.table.PartitionBy) {
		return nil, fmt.Errorf("%d values for %d partition columns", len(values), len(b.table.PartitionBy))
	}
	tuple = slices.Repeat(catalog.Tuple{types.NullValue()}, len(b.table.PartitionBy))
	for i, value := range values {
		switch {
		case value.Max:
			return nil, errors.New("MAXVALUE can only be a whole upper bound")
		case value.Null:
			continue
		}
		if tuple[i], err = types.Parse(b.partitionType(i), []byte(value.Text), b.options); err != nil {
			return nil, err
		}
	}
	return tuple, nil
}

// bound converts one end of a range, giving nil for MAXVALUE. Trailing values that are the least of
// their type become NULL: both spell the minimum, and NULL belongs to the range that starts there.
func (b *builder) bound(values []sql.PartitionValue) (catalog.Tuple, error) {
	if len(values) > 0 && !slices.ContainsFunc(values, func(v sql.PartitionValue) bool { return !v.Max }) {
		return nil, nil
	}
	tuple, err := b.tuple(values)
	for i, value := range slices.Backward(tuple) {
		if least, _ := b.partitionType(i).Range(); !value.Null && value.Int != least {
			break
		}
		tuple[i] = types.NullValue()
	}
	return tuple, err
}

// below reports whether one bound is less than another. A nil bound is MAXVALUE.
func (b *builder) below(left, right catalog.Tuple) bool {
	return left != nil && (right == nil || b.table.CompareTuples(left, right) < 0)
}

// addRange keeps the partitions in order. With follows set, the range starts where the one before
// it ends.
func (b *builder) addRange(partition *catalog.Partition, follows bool) error {
	others := b.table.Partitions
	at := sort.Search(len(others), func(i int) bool { return !b.below(others[i].High, partition.High) })
	if follows && at > 0 {
		partition.Low = others[at-1].High
	}
	if !b.below(partition.Low, partition.High) {
		return errors.New("its range is empty")
	}
	for _, other := range others[max(at-1, 0):min(at+1, len(others))] {
		if b.below(other.Low, partition.High) && b.below(partition.Low, other.High) {
			return fmt.Errorf("its range overlaps that of partition '%s'", other.Name)
		}
	}
	return b.insertPartition(at, partition)
}

func (b *builder) addList(partition *catalog.Partition, members [][]sql.PartitionValue) error {
	for _, member := range members {
		if len(member) != len(b.table.PartitionBy) {
			return fmt.Errorf("%d values for %d partition columns", len(member), len(b.table.PartitionBy))
		}
		tuple, err := b.tuple(member)
		if err != nil {
			return err
		}
		partition.Values = append(partition.Values, tuple)
	}
	return b.insertPartition(len(b.table.Partitions), partition)
}

func (b *builder) insertPartition(at int, partition *catalog.Partition) error {
	if len(b.table.Partitions) == MaxPartitions {
		return fmt.Errorf("a table can have at most %d partitions", MaxPartitions)
	}
	if _, err := b.table.Partition(partition.Name); err == nil {
		return fmt.Errorf("the name '%s' is used twice", partition.Name)
	}
	b.table.Partitions = slices.Insert(b.table.Partitions, at, partition)
	return CheckName("partition", partition.Name)
}

func (b *builder) checkListsDisjoint() error {
	owners := map[string]string{}
	for _, partition := range b.table.Partitions {
		for _, member := range partition.Values {
			text := tupleText(b.table, member, sql.Mode{})
			if owner, taken := owners[text]; taken {
				return fmt.Errorf("the value %s is listed in partition '%s' and again in '%s'", text, owner, partition.Name)
			}
			owners[text] = partition.Name
		}
	}
	return nil
}
