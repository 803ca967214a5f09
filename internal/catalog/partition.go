package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"

	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// Limits on a table. They count temporary and reserved partitions too.
const (
	MaxPartitions = 16384
	MaxTablets    = 65536
)

// MutableProperty is "false" on a partition that takes no rows.
const MutableProperty = "mutable"

// Partitioning is how a row finds its partition.
type Partitioning uint8

// The kinds of partitioning.
const (
	Unpartitioned Partitioning = iota
	ByRange
	ByList
)

// Tuple is a value for each partition column.
type Tuple []types.Value

// Partition is the rows of a table within one range or list.
type Partition struct {
	ID   ID
	Name string
	// Low and High bound a range, [Low, High). NULL is the least value, so a Low of all NULLs is
	// the minimum. A nil High is MAXVALUE.
	Low, High Tuple
	// Values lists the members of a list partition, in ascending order.
	Values []Tuple
	// Default marks the list partition that takes all values which no other lists. It holds no others.
	Default   bool
	Temporary bool
	// Properties holds those that stand in place of the table's.
	Properties map[string]string
	// Reflects is set in a partition of an asynchronous view once its rows are computed.
	Reflects *Reflection
	// Tablets has one tablet for each bucket.
	Tablets []ID
}

// Partition returns the named formal or temporary partition.
func (t *Table) Partition(name string, temporary bool) (*Partition, error) {
	among, kind := t.Partitions, "partition"
	if temporary {
		among, kind = t.Temporary, "temporary partition"
	}
	for _, partition := range among {
		if partition.Name == name {
			return partition, nil
		}
	}
	return nil, sqlerr.New(sqlerr.UnknownPartition, "Unknown %s '%s' in table '%s'", kind, name, t.Name)
}

// Named returns the named formal or temporary partitions, once each and in order.
func (t *Table) Named(names []string, temporary bool) (named []*Partition, err error) {
	missing := make(map[string]bool, len(names))
	for _, name := range names {
		missing[name] = true
	}
	for _, partition := range *t.list(temporary) {
		if missing[partition.Name] {
			named = append(named, partition)
			delete(missing, partition.Name)
		}
	}
	if at := slices.IndexFunc(names, func(name string) bool { return missing[name] }); at >= 0 {
		_, err = t.Partition(names[at], temporary)
	}
	return named, err
}

func (t *Table) list(temporary bool) *[]*Partition {
	if temporary {
		return &t.Temporary
	}
	return &t.Partitions
}

// Lists returns the formal, the temporary and the reserved partitions.
func (t *Table) Lists() [3][]*Partition {
	return [...][]*Partition{t.Partitions, t.Temporary, t.Reserved}
}

// Among returns the chosen partitions, or all formal ones if chosen is nil.
func (t *Table) Among(chosen []*Partition) []*Partition {
	if chosen == nil {
		return t.Partitions
	}
	return chosen
}

// AllTablets returns those of the formal and the temporary partitions.
func (t *Table) AllTablets() []ID { return TabletsOf(slices.Concat(t.Partitions, t.Temporary)) }

// TabletsOf returns all tablets of some partitions.
func TabletsOf(partitions []*Partition) (tablets []ID) {
	for _, partition := range partitions {
		tablets = append(tablets, partition.Tablets...)
	}
	return tablets
}

// HasAny reports whether one of the tablets is the partition's.
func (p *Partition) HasAny(tablets map[ID]bool) bool {
	return slices.ContainsFunc(p.Tablets, func(tablet ID) bool { return tablets[tablet] })
}

// DefaultPartition returns nil if the table has none.
func (t *Table) DefaultPartition() *Partition {
	if n := len(t.Partitions); n > 0 && t.Partitions[n-1].Default {
		return t.Partitions[n-1]
	}
	return nil
}

// PropertyOf returns a partition's own property, or else the table's.
func (t *Table) PropertyOf(partition *Partition, name string) string {
	if value, own := partition.Properties[name]; own {
		return value
	}
	return t.Properties[name]
}

// Mutable reports whether a partition takes rows.
func (t *Table) Mutable(partition *Partition) bool {
	return !strings.EqualFold(t.PropertyOf(partition, MutableProperty), "false")
}

// PartitionType returns the type of the ith partition column.
func (t *Table) PartitionType(i int) types.Type { return t.Schema.Columns[t.PartitionBy[i]].Type }

// CompareTuples orders two values of the partition columns.
func (t *Table) CompareTuples(a, b Tuple) int {
	for i, column := range t.PartitionBy {
		if order := types.Compare(t.Schema.Columns[column].Type.Class(), a[i], b[i]); order != 0 {
			return order
		}
	}
	return 0
}

// Below reports whether one bound is less than another. A nil bound is MAXVALUE.
func (t *Table) Below(left, right Tuple) bool {
	return left != nil && (right == nil || t.CompareTuples(left, right) < 0)
}

// least returns the least value that a partition takes, or nil for the default one.
func (p *Partition) least() Tuple {
	if len(p.Values) > 0 {
		return p.Values[0]
	}
	return p.Low
}

// after returns the place of the first of some ordered partitions whose least value is above the given one.
func (t *Table) after(partitions []*Partition, value Tuple) int {
	return sort.Search(len(partitions), func(i int) bool { return t.Below(value, partitions[i].least()) })
}

// PlaceOf returns where a partition belongs among ordered ones: they ascend by their least values, and the
// default partition comes last.
func (t *Table) PlaceOf(partitions []*Partition, partition *Partition) int {
	return t.after(partitions, partition.least())
}

// joined returns ordered partitions with more among them. It leaves its arguments as they are.
func (t *Table) joined(partitions, more []*Partition) []*Partition {
	if len(more) == 0 {
		return partitions
	}
	more = slices.SortedFunc(slices.Values(more), func(a, b *Partition) int {
		if a.Default || b.Default {
			return cmp.Compare(len(b.least()), len(a.least()))
		}
		return t.CompareTuples(a.least(), b.least())
	})
	all := make([]*Partition, 0, len(partitions)+len(more))
	for _, partition := range more {
		at := t.PlaceOf(partitions, partition)
		all, partitions = append(append(all, partitions[:at]...), partition), partitions[at:]
	}
	return append(all, partitions...)
}

// holder returns the one of some ordered partitions whose range holds a value, or whose list starts with it.
func (t *Table) holder(partitions []*Partition, value Tuple) *Partition {
	at := t.after(partitions, value)
	if at == 0 {
		return nil
	}
	last := partitions[at-1]
	if t.Partitioning == ByRange && t.Below(value, last.High) || t.Partitioning == ByList && t.CompareTuples(value, last.Values[0]) == 0 {
		return last
	}
	return nil
}

// CheckRoom refuses more partitions and tablets than a table can take besides those that it has.
func (t *Table) CheckRoom(partitions, tablets int) error {
	for _, list := range t.Lists() {
		partitions += len(list)
		for _, partition := range list {
			tablets += len(partition.Tablets)
		}
	}
	switch {
	case partitions > MaxPartitions:
		return fmt.Errorf("table '%s' would have more than the limit of %d partitions; partition it more coarsely", t.Name, MaxPartitions)
	case tablets > MaxTablets:
		return fmt.Errorf("partitions times buckets make %d tablets in table '%s', more than the limit of %d", tablets, t.Name, MaxTablets)
	}
	return nil
}

// PartitionEdit is a change to the formal and temporary partitions of a table.
type PartitionEdit struct {
	Removed []ID
	// Put holds new partitions, which have no IDs yet, and edited copies of some that are Removed.
	Put []*Partition
}

// EditBetween returns what makes the partitions of one table into those of an edited copy.
func EditBetween(before, after *Table) (edit PartitionEdit) {
	for _, temporary := range [...]bool{false, true} {
		gone, come := unshared(*before.list(temporary), *after.list(temporary))
		for _, partition := range gone {
			edit.Removed = append(edit.Removed, partition.ID)
		}
		edit.Put = append(edit.Put, come...)
	}
	return edit
}

// Empty reports whether the edit changes nothing.
func (e *PartitionEdit) Empty() bool { return len(e.Removed)+len(e.Put) == 0 }

// unshared returns the items that only the first list has, and only the second.
func unshared[T comparable](a, b []T) (onlyA, onlyB []T) {
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	same := func(item T) T { return item }
	return without(a, b, same), without(b, a, same)
}

// without returns the items whose keys none of the others has.
func without[T any, K comparable](items, others []T, key func(T) K) []T {
	if len(items) == 0 || len(others) == 0 {
		return slices.Clip(items)
	}
	unwanted := make(map[K]bool, len(others))
	for _, other := range others {
		unwanted[key(other)] = true
	}
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return unwanted[key(item)] })
}

// withoutIDs leaves its arguments as they are.
func withoutIDs(partitions []*Partition, ids []ID) []*Partition {
	if len(ids) == 0 {
		return partitions
	}
	ids = slices.Sorted(slices.Values(ids))
	return slices.DeleteFunc(slices.Clone(partitions), func(p *Partition) bool {
		_, listed := slices.BinarySearch(ids, p.ID)
		return listed
	})
}

// Edited returns a copy of the table with an edit made. New partitions get no IDs.
func (t *Table) Edited(edit PartitionEdit) *Table {
	table := *t
	for _, temporary := range [...]bool{false, true} {
		list := table.list(temporary)
		put := slices.DeleteFunc(slices.Clone(edit.Put), func(p *Partition) bool { return p.Temporary != temporary })
		*list = t.joined(withoutIDs(*list, edit.Removed), put)
	}
	added := func(p *Partition) bool { return (p.ID == 0 || len(edit.Removed) == 0) && !p.Temporary }
	if slices.ContainsFunc(edit.Put, added) && t.DefaultPartition() != nil {
		table.Narrowings++
	}
	return &table
}
