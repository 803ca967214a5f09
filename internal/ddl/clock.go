package ddl

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/types"
)

// FollowsClock reports whether a table has a rule that adds or drops partitions as time passes.
func FollowsClock(table *catalog.Table) bool {
	return dynamicEnabled(table) || retention(table) > 0
}

// retention returns how many past partitions a table keeps, or less than 1 for all.
func retention(table *catalog.Table) int {
	count, _ := strconv.Atoi(table.Properties[retentionProperty])
	return count
}

func checkRetention(_ *catalog.Schema, value string) error {
	if count, err := strconv.Atoi(value); err != nil || count < 1 && count != -1 {
		return errors.New("expected a whole number above 0, or -1 to keep all")
	}
	return nil
}

// localTicks returns a time, as it is in its own zone, as a value of a DATE or DATETIME type.
func localTicks(t types.Type, now time.Time) int64 {
	date, second := types.FloorDiv(types.DateTimeAt(now, 0), types.SecondsPerDay)
	return date*t.TicksPerDay() + second*t.TicksPerDay()/types.SecondsPerDay
}

// periodStart returns where the nth period begins.
func (rule *DynamicRule) periodStart(t types.Type, now time.Time, n int64) int64 {
	offset := (rule.FirstDay - 1) * t.TicksPerDay()
	return t.PeriodStart(localTicks(t, now.In(cmp.Or(rule.zone, now.Location())))-offset, rule.Unit, n) + offset
}

func (rule *DynamicRule) expired(table *catalog.Table, start catalog.Tuple, partition *catalog.Partition) bool {
	return !table.Below(start, partition.High) && !slices.ContainsFunc(rule.reserved, func(period [2]catalog.Tuple) bool {
		return table.Below(period[0], partition.High) && !table.Below(period[1], partition.Low)
	})
}

// Expire returns the edit that drops the partitions which a table's rules no longer keep. The time is in the
// server's zone.
func Expire(table *catalog.Table, now time.Time) catalog.PartitionEdit {
	kept := *table
	kept.Partitions = unexpired(table, now)
	return catalog.EditBetween(table, &kept)
}

func unexpired(table *catalog.Table, now time.Time) (kept []*catalog.Partition) {
	t, past := table.PartitionType(0), 0
	if count := retention(table); count > 0 {
		present := table.BoundAt(localTicks(t, now))
		for past < len(table.Partitions) && !table.Below(present, table.Partitions[past].High) {
			past++
		}
		past -= count
	}
	rule, _ := DynamicRuleOf(table)
	var start catalog.Tuple
	if rule != nil && rule.Enabled && rule.Start != NeverDrop {
		start = table.BoundAt(rule.periodStart(t, now, rule.Start))
	}
	for i, partition := range table.Partitions {
		if i >= past && (start == nil || !rule.expired(table, start, partition)) {
			kept = append(kept, partition)
		}
	}
	return kept
}

// Extend returns the edit that makes the partitions which a table's dynamic rule calls for. It leaves out
// those that cannot be made, and gives the reason for the first.
func Extend(table *catalog.Table, now time.Time) (_ catalog.PartitionEdit, obstacle error) {
	rule, _ := DynamicRuleOf(table)
	if rule == nil || !rule.Enabled {
		return catalog.PartitionEdit{}, nil
	}
	e, t, names := newEditor(table, nil), table.PartitionType(0), map[string]bool{}
	for _, list := range table.Lists() {
		for _, partition := range list {
			names[partition.Name] = true
		}
	}
	for n := rule.first; n <= rule.End; n++ {
		low := rule.periodStart(t, now, n)
		partition := &catalog.Partition{
			Name: rule.Prefix + periodName(t, rule.Unit, low), Tablets: make([]catalog.ID, rule.Buckets),
			Low: table.BoundAt(low), High: table.BoundAt(rule.periodStart(t, now, n+1)),
		}
		if !table.Below(partition.Low, partition.High) {
			continue
		}
		if allocation := table.DynamicAllocation(); allocation != nil {
			partition.Properties = map[string]string{catalog.AllocationProperty: allocation.String()}
		}
		var err error
		switch other := overlapping(table, table.Partitions, partition); {
		case other != nil && !table.Below(partition.Low, other.Low) && !table.Below(other.High, partition.High):
		case names[partition.Name]:
			err = errors.New("another partition has its name")
		default:
			if err = e.table.CheckRoom(1, len(partition.Tablets)); err == nil {
				err = e.insert(partition)
			}
		}
		if err != nil && obstacle == nil {
			obstacle = fmt.Errorf("partition '%s': %w", partition.Name, err)
		}
	}
	return catalog.EditBetween(table, e.table), obstacle
}

// Begin gives a new table the partitions that its rules call for at a time, and no others.
func Begin(table *catalog.Table, now time.Time) *catalog.Table {
	if !FollowsClock(table) {
		return table
	}
	table.Partitions = unexpired(table, now)
	edit, _ := Extend(table, now) // the scheduler meets the obstacle again, and reports it
	return table.Edited(edit)
}
