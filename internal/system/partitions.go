package system

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/ddl"
	"tidemark/internal/ddl/schedule"
	"tidemark/internal/listing"
	"tidemark/internal/types"
)

func showPartitions(r *Request) (listing.Listing, error) { return r.listPartitions(false) }

func showTemporaryPartitions(r *Request) (listing.Listing, error) { return r.listPartitions(true) }

func (r *Request) listPartitions(temporary bool) (listing.Listing, error) {
	database, table, err := r.targetTable()
	if err != nil {
		return nil, err
	}
	type row = *catalog.Partition
	property := func(column, name, usual string) listing.Column[row] {
		return listing.Text(column, func(p row) string { return cmp.Or(table.PropertyOf(p, name), usual) })
	}
	partitions := table.Partitions
	if temporary {
		partitions = table.Temporary
	}
	synced, unsyncedTables := r.syncColumns(database, table)
	version := listing.Int("VisibleVersion", r.visibleVersion)
	return listing.Of([]listing.Column[row]{
		listing.Int("PartitionId", func(p row) catalog.ID { return p.ID }),
		listing.Text("PartitionName", func(p row) string { return p.Name }),
		version,
		listing.Time("VisibleVersionTime", r.Zone, func(p row) time.Time { return r.Node.WritesTo(p).Time }),
		listing.FixedText[row]("State", "NORMAL"),
		listing.FixedText[row]("PartitionKey", namesOf(table, table.PartitionBy)),
		listing.Text("Range", func(p row) string { return rangeText(table, p) }),
		listing.FixedText[row]("DistributionKey", cmp.Or(namesOf(table, ddl.HashColumns(table)), "RANDOM")),
		listing.Int("Buckets", func(p row) int { return len(p.Tablets) }),
		listing.Int("ReplicationNum", func(p row) int { return table.AllocationOf(p).Total() }),
		property("StorageMedium", "storage_medium", "HDD"),
		property("CooldownTime", "storage_cooldown_time", "9999-12-31 23:59:59"),
		listing.Text("RemoteStoragePolicy", table.PolicyOf),
		listing.Null[row]("LastConsistencyCheckTime", types.DateTime),
		listing.Text("DataSize", func(p row) string { return sizeText(r.Snapshot.UsageOf(p.Tablets...).Bytes) }),
		property("IsInMemory", "in_memory", "false"),
		listing.Text("ReplicaAllocation", func(p row) string { return table.AllocationOf(p).String() }),
		listing.Flag("IsMutable", "true", "false", table.Mutable),
		synced, unsyncedTables,
		version.As("CommittedVersion"),
		listing.Int("RowCount", func(p row) int64 { return r.Snapshot.UsageOf(p.Tablets...).Rows }),
	}, partitions...), nil
}

// visibleVersion is 1 for a new partition, and one more after each commit.
func (r *Request) visibleVersion(partition *catalog.Partition) uint64 {
	return 1 + r.Node.WritesTo(partition).Count
}

func namesOf(table *catalog.Table, positions []int) string {
	names := make([]string, len(positions))
	for i, position := range positions {
		names[i] = strings.TrimPrefix(table.Schema.Columns[position].Name, catalog.HiddenPrefix)
	}
	return strings.Join(names, ", ")
}

// rangeText spells a partition's values as Doris does, since programs take the text apart.
func rangeText(table *catalog.Table, partition *catalog.Partition) string {
	switch {
	case table.Partitioning == catalog.ByRange:
		return "[" + keyText(table, partition.Low) + ".." + keyText(table, partition.High) + ")"
	case len(partition.Values) == 0:
		return ""
	}
	members := make([]string, len(partition.Values))
	for i, member := range partition.Values {
		members[i] = keyText(table, member)
	}
	return "[" + strings.Join(members, ", ") + "]"
}

func keyText(table *catalog.Table, tuple catalog.Tuple) string {
	kinds, keys := make([]string, len(table.PartitionBy)), make([]string, len(table.PartitionBy))
	for i := range kinds {
		t := table.PartitionType(i)
		if kinds[i], _, _ = strings.Cut(t.String(), "("); t.Kind.IsDate() {
			kinds[i] += "V2"
		}
		switch least, _ := t.Range(); {
		case tuple == nil:
			keys[i] = "MAXVALUE"
		case !tuple[i].Null:
			keys[i] = string(types.AppendText(nil, t, tuple[i]))
		case table.Partitioning == catalog.ByRange:
			keys[i] = string(types.AppendText(nil, t, types.Value{Int: least}))
		default:
			keys[i] = "NULL"
		}
	}
	return fmt.Sprintf("types: [%s]; keys: [%s]; ", strings.Join(kinds, ", "), strings.Join(keys, ", "))
}

// dynamicTable is a row of SHOW DYNAMIC PARTITION TABLES.
type dynamicTable struct {
	name string
	*ddl.DynamicRule
	schedule.Report
}

func showDynamicTables(r *Request) (listing.Listing, error) {
	database, err := r.targetDatabase()
	if err != nil {
		return nil, err
	}
	type row = dynamicTable
	at := func(name string, when func(row) time.Time) listing.Column[row] {
		return listing.Time(name, r.Zone, when).NullIf(func(t row) bool { return when(t).IsZero() })
	}
	return listing.New([]listing.Column[row]{
		listing.Text("TableName", func(t row) string { return t.name }),
		listing.Flag("Enable", "true", "false", func(t row) bool { return t.Enabled }),
		listing.Text("TimeUnit", func(t row) string { return strings.ToUpper(t.Unit) }),
		listing.Int("Start", func(t row) int64 { return t.Start }),
		listing.Int("End", func(t row) int64 { return t.End }),
		listing.Text("Prefix", func(t row) string { return t.Prefix }),
		listing.Int("Buckets", func(t row) int64 { return t.Buckets }),
		listing.Text("StartOf", startOf),
		at("LastUpdateTime", func(t row) time.Time { return t.Changed }),
		at("LastSchedulerTime", func(t row) time.Time { return t.Checked }),
		listing.Flag("State", "NORMAL", "ERROR", func(t row) bool { return t.Adding == "" && t.Dropping == "" }),
		listing.Text("LastCreatePartitionMsg", func(t row) string { return cmp.Or(t.Adding, "N/A") }),
		listing.Text("LastDropPartitionMsg", func(t row) string { return cmp.Or(t.Dropping, "N/A") }),
		listing.TextOrNull("ReservedHistoryPeriods", func(t row) string { return t.ReservedText }),
	}, func(scan *listing.Scan, add func(row)) error {
		reports, err := r.Scheduler.Reports(scan.Context())
		if err != nil {
			return err
		}
		for _, table := range r.storedTables(scan, database, "TableName") {
			if rule, _ := ddl.DynamicRuleOf(table); rule != nil {
				add(row{table.Name, rule, reports[table.ID]})
			}
		}
		return nil
	}), nil
}

func startOf(t dynamicTable) string {
	switch t.Unit {
	case "week":
		return strings.ToUpper(time.Weekday(t.FirstDay % 7).String())
	case "month":
		suffix := map[int64]string{1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd"}[t.FirstDay]
		return fmt.Sprint(t.FirstDay, cmp.Or(suffix, "th"))
	}
	return "N/A"
}
