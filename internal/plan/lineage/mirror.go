package lineage

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"tidemark/internal/catalog"
	"tidemark/internal/types"
)

// Slot is a partition that a view should have.
type Slot struct {
	// Shape has its name and its values, and Held is the partition that the view has for it, or nil.
	Shape, Held *catalog.Partition
	// Bases holds the followed partitions that its rows come of. It is nil in a view that follows none.
	Bases []*catalog.Partition
}

// Reflection returns what the slot's rows were computed from, or nil.
func (s *Slot) Reflection() *catalog.Reflection {
	if s.Held == nil {
		return nil
	}
	return s.Held.Reflects
}

// Slots returns the partitions that a view should have at a time, in order. Those of the followed table whose values
// may meet in the view share one.
func (l *Lineage) Slots(view *catalog.Table, now time.Time) []Slot {
	if l.Followed == nil {
		return []Slot{{Shape: &catalog.Partition{Name: view.Name}, Held: view.Partitions[0]}}
	}
	var slots []Slot
	if view.Partitioning == catalog.ByRange {
		slots = l.ranges(view)
	} else {
		slots = l.lists(view)
	}
	if options := view.Materialized.Options; options.KeptPeriods > 0 {
		t := view.PartitionType(0)
		today := retimed(types.DateTimeAt(now, 0), types.DateTimeOf(0), t)
		first := catalog.Tuple{types.IntValue(t.PeriodStart(today, options.KeptUnit, int64(1-options.KeptPeriods)))}
		slots = slices.DeleteFunc(slots, func(s Slot) bool {
			if n := len(s.Shape.Values); n > 0 {
				return view.Below(s.Shape.Values[n-1], first)
			}
			return !view.Below(first, s.Shape.High)
		})
	}
	held, taken := make(map[string]*catalog.Partition, len(view.Partitions)), map[string]int{}
	for _, partition := range view.Partitions {
		held[partition.Name] = partition
	}
	for i := range slots {
		shape := slots[i].Shape
		shape.Name = nameOf(view.PartitionType(0), shape)
		if taken[shape.Name]++; taken[shape.Name] > 1 {
			shape.Name += fmt.Sprint("__", taken[shape.Name])
		}
		if had := held[shape.Name]; had != nil && sameValues(had, shape) {
			slots[i].Held = had
		}
	}
	return slots
}

func sameValues(a, b *catalog.Partition) bool {
	return a.Default == b.Default && slices.Equal(a.Low, b.Low) && slices.Equal(a.High, b.High) && slices.EqualFunc(a.Values, b.Values, slices.Equal)
}

// retimed converts a value between two types of dates and times, toward the past.
func retimed(value int64, from, to types.Type) int64 {
	if from.TicksPerDay() <= to.TicksPerDay() {
		return value * (to.TicksPerDay() / from.TicksPerDay())
	}
	coarse, _ := types.FloorDiv(value, from.TicksPerDay()/to.TicksPerDay())
	return coarse
}

func (l *Lineage) ranges(view *catalog.Table) (merged []Slot) {
	var slots []Slot
	for _, partition := range l.Followed.Table.Partitions {
		shape := l.rangeFor(partition, view.PartitionType(0))
		slots = append(slots, Slot{Shape: shape, Bases: []*catalog.Partition{partition}})
	}
	slices.SortStableFunc(slots, func(a, b Slot) int { return view.CompareTuples(a.Shape.Low, b.Shape.Low) })
	for _, next := range slots {
		if len(merged) == 0 || !view.Below(next.Shape.Low, merged[len(merged)-1].Shape.High) {
			merged = append(merged, next)
			continue
		}
		last := &merged[len(merged)-1]
		if last.Bases = append(last.Bases, next.Bases...); view.Below(last.Shape.High, next.Shape.High) {
			last.Shape.High = next.Shape.High
		}
	}
	return merged
}

// rangeFor returns the range of values of type t that the rows of a followed partition may have in the view.
func (l *Lineage) rangeFor(partition *catalog.Partition, t types.Type) *catalog.Partition {
	from := l.Followed.Table.PartitionType(l.column)
	low, last := l.span(partition, from)
	if least, _ := t.Range(); !low.Null && l.units != nil {
		if low = l.moved(low, from, t, 0); low.Int == least {
			low = types.NullValue()
		}
	}
	shape := &catalog.Partition{Low: catalog.Tuple{low}}
	if last == nil {
		return shape
	}
	high, fits := last.Int.Add(types.Int128From(1))
	if l.units != nil {
		high = l.moved(*last, from, t, 1).Int
	}
	if fits && t.Holds(high) {
		shape.High = catalog.Tuple{{Int: high}}
	}
	return shape
}

// span returns the least value of the followed column in a partition, and the greatest, which is nil if there is no bound.
func (l *Lineage) span(partition *catalog.Partition, t types.Type) (low types.Value, last *types.Value) {
	least, _ := t.Range()
	switch {
	case partition.Default:
		return types.NullValue(), nil
	case partition.Values != nil:
		values := l.valuesOf(partition)
		order := func(a, b types.Value) int { return types.Compare(t.Class(), a, b) }
		low, last = slices.MinFunc(values, order), new(slices.MaxFunc(values, order))
	case partition.High == nil:
		return partition.Low[0], nil
	default:
		low, last = partition.Low[0], new(partition.High[0])
		// The first column reaches High's own value only if a later column can stay below High.
		if !last.Null && !slices.ContainsFunc(partition.High[1:], func(v types.Value) bool { return !v.Null }) {
			last.Int, _ = last.Int.Add(types.Int128From(-1))
		}
	}
	if last.Null {
		*last = types.Value{Int: least}
	}
	return low, last
}

// moved truncates a value by each unit, and then goes on by n of the last.
func (l *Lineage) moved(value types.Value, from, to types.Type, n int64) types.Value {
	ticks := int64(value.Int.Lo)
	for _, unit := range l.units {
		ticks = from.PeriodStart(ticks, unit, 0)
	}
	return types.IntValue(to.PeriodStart(retimed(ticks, from, to), l.units[len(l.units)-1], n))
}

func (l *Lineage) valuesOf(partition *catalog.Partition) []types.Value {
	values := make([]types.Value, len(partition.Values))
	for i, member := range partition.Values {
		values[i] = member[l.column]
	}
	return values
}

func (l *Lineage) lists(view *catalog.Table) []Slot {
	table := l.Followed.Table
	if table.DefaultPartition() != nil && len(table.PartitionBy) > 1 { // it may hold any value of one column
		return []Slot{{Shape: &catalog.Partition{Default: true}, Bases: table.Partitions}}
	}
	// Each partition is led, step by step, to the first of those with which it shares a slot.
	leaders, holders := make([]int, len(table.Partitions)), map[types.Value]int{}
	leader := func(i int) int {
		for ; leaders[i] != i; i = leaders[i] {
			leaders[i] = leaders[leaders[i]]
		}
		return i
	}
	for i, partition := range table.Partitions {
		leaders[i] = i
		for _, value := range l.valuesOf(partition) {
			if other, shared := holders[value]; shared {
				a, b := leader(i), leader(other)
				leaders[max(a, b)] = min(a, b)
			}
			holders[value] = i
		}
	}
	slots := make([]Slot, len(leaders))
	for i, partition := range table.Partitions {
		slot := &slots[leader(i)]
		slot.Shape, slot.Bases = cmp.Or(slot.Shape, &catalog.Partition{Default: partition.Default}), append(slot.Bases, partition)
		for _, value := range l.valuesOf(partition) {
			slot.Shape.Values = append(slot.Shape.Values, catalog.Tuple{value})
		}
	}
	slots = slices.DeleteFunc(slots, func(s Slot) bool { return s.Shape == nil })
	for _, slot := range slots {
		slices.SortFunc(slot.Shape.Values, view.CompareTuples)
		slot.Shape.Values = slices.CompactFunc(slot.Shape.Values, slices.Equal)
	}
	return slots
}

// nameOf spells a partition's bounds or values with letters and digits.
func nameOf(t types.Type, shape *catalog.Partition) string {
	const mostRunes = 48
	spell := func(tuple catalog.Tuple) string {
		if tuple == nil {
			return "MAXVALUE"
		}
		value := tuple[0]
		if value.Null && shape.Values == nil {
			least, _ := t.Range()
			value = types.Value{Int: least}
		}
		return strings.Map(func(r rune) rune {
			if unicode.IsLetter(r) || unicode.IsDigit(r) {
				return r
			}
			return -1
		}, string(types.AppendText(nil, t, value)))
	}
	if shape.Default {
		return "p_default"
	}
	if shape.Values == nil {
		return "p_" + spell(shape.Low) + "_" + spell(shape.High)
	}
	name := "p"
	for _, member := range shape.Values[:min(len(shape.Values), mostRunes)] {
		name += "_" + spell(member)
	}
	runes := []rune(name)
	return string(runes[:min(len(runes), mostRunes)])
}
