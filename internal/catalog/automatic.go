package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"tidemark/internal/function"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// The partitions of an Automatic table are made as rows need them. A writer first reserves one, which
// gives it tablets to stage rows on and shows nothing to readers. The first commit to one of those
// tablets publishes it, in the same step. One that no writer wants any more is released.

const (
	// MaxPartitionValue is the most bytes in a string that names an automatic partition.
	MaxPartitionValue = 256
	// longestSpelledName leaves room for a hash and a number within the limit on names.
	longestSpelledName = 200
)

// KeysSpanPartitions reports whether rows that agree in their MergeKey may be in several partitions.
func (t *Table) KeysSpanPartitions() bool { return t.MergeKey > 0 && len(t.Partitions) > 1 }

// partitionFor returns an unnamed partition for a value that none in the lists takes. Its range is
// the value's period, as far as no other has that.
func (t *Table) partitionFor(value Tuple, lists ...[]*Partition) *Partition {
	if t.Partitioning == ByList {
		return &Partition{Values: []Tuple{slices.Clone(value)}}
	}
	ticks, _ := value[0].Int.Int64()
	start := func(n int64) Tuple { return t.BoundAt(t.PartitionType(0).PeriodStart(ticks, t.Period, n)) }
	partition := &Partition{Low: start(0), High: start(1)}
	for _, list := range lists {
		at := t.after(list, value)
		if at > 0 && t.Below(partition.Low, list[at-1].High) {
			partition.Low = list[at-1].High
		}
		if at < len(list) && t.Below(list[at].Low, partition.High) {
			partition.High = list[at].Low
		}
	}
	return partition
}

// BoundAt returns the bound for a value of a lone DATE or DATETIME partition column, which may lie
// outside the calendar.
func (t *Table) BoundAt(ticks int64) Tuple {
	value := types.IntValue(ticks)
	switch least, greatest := t.PartitionType(0).Range(); {
	case greatest.Less(value.Int):
		return nil
	case !least.Less(value.Int):
		return Tuple{types.NullValue()}
	}
	return Tuple{value}
}

func (t *Table) automaticName(partition *Partition) string {
	switch {
	case t.Dialect == sql.ClickHouse:
		return t.mergeTreeName(partition.Values[0])
	case t.Partitioning == ByRange:
		low, _ := t.PartitionType(0).Range()
		if !partition.Low[0].Null {
			low = partition.Low[0].Int
		}
		ticks, _ := low.Int64()
		return string(function.AppendRangeName(nil, t.PartitionType(0), ticks))
	}
	name := []byte{'p'}
	for i, value := range partition.Values[0] {
		var text []byte
		if !value.Null {
			text = types.AppendText(nil, t.PartitionType(i), value)
		}
		name = function.AppendListName(name, text, value.Null)
	}
	if len(name) > longestSpelledName {
		return fmt.Sprintf("%s_%016x", name[:longestSpelledName], xxh3.Hash(name))
	}
	return string(name)
}

// mergeTreeName spells a value so that no other has the same name: dates as their digits, the bytes of
// a string other than letters and digits as %XX, and "-" between columns.
func (t *Table) mergeTreeName(value Tuple) string {
	var name strings.Builder
	for i := range t.PartitionBy {
		if i > 0 {
			name.WriteByte('-')
		}
		columnType := t.PartitionType(i)
		if value[i].Null {
			name.WriteString("%null")
			continue
		}
		if columnType.Kind.IsString() && value[i].Bytes == "" {
			name.WriteString("%empty")
		}
		for _, c := range types.AppendText(nil, columnType, value[i]) {
			switch plain := '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'; {
			case plain || columnType.Kind.IsNumeric():
				name.WriteByte(c)
			case columnType.Kind.IsString():
				fmt.Fprintf(&name, "%%%02X", c)
			}
		}
	}
	return name.String()
}

// name names new partitions. One whose name is in use gets a number after it.
func (t *Table) name(added []*Partition) {
	taken := make(map[string]bool, len(added))
	for _, partition := range added {
		partition.Name = t.automaticName(partition)
		taken[partition.Name] = false
	}
	for _, list := range t.Lists() {
		for _, other := range list {
			if _, wanted := taken[other.Name]; wanted || strings.Contains(other.Name, "__") {
				taken[other.Name] = true
			}
		}
	}
	numbers := map[string]int{}
	for _, partition := range added {
		for plain := partition.Name; taken[partition.Name]; {
			numbers[plain]++
			partition.Name = fmt.Sprintf("%s__%d", plain, numbers[plain]+1)
		}
		taken[partition.Name] = true
	}
}

// reserve adds to an edited copy of a table a reserved partition for each value that has none.
func (c *Catalog) reserve(table *Table, values []Tuple) error {
	var added []*Partition
	router := table.ReservingRouter()
	for _, value := range values {
		if router.Find(value) == nil && table.holder(added, value) == nil {
			partition := table.partitionFor(value, table.Partitions, table.Reserved)
			added = slices.Insert(added, table.PlaceOf(added, partition), partition)
		}
	}
	if err := table.CheckRoom(len(added), len(added)*table.Buckets); err != nil {
		return err
	}
	table.name(added)
	for _, partition := range added {
		c.giveIDs(table, partition)
	}
	table.Reserved = table.joined(table.Reserved, added)
	table.Revision++
	return nil
}

// Publish returns the catalog in which no partition that has one of the tablets is merely reserved.
func (c *Catalog) Publish(tablets map[ID]bool) *Catalog {
	next := c
	for _, database := range c.Databases {
		for current := range database.AllTables() {
			var written, reserved []*Partition
			for _, partition := range current.Reserved {
				if partition.HasAny(tablets) {
					written = append(written, partition)
				} else {
					reserved = append(reserved, partition)
				}
			}
			if written != nil {
				table := *current
				table.Partitions, table.Reserved = table.joined(table.Partitions, written), reserved
				next = next.withTable(next.Databases[database.Name], &table)
			}
		}
	}
	return next
}
