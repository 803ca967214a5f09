package ddl

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/sql"
)

const defaultBackupTimeout = 24 * time.Hour

// NewBackupJob returns the job of a statement, without its database. Only a restore may have a timestamp by then.
func NewBackupJob(statement *sql.Backup) (*catalog.BackupJob, error) {
	job := &catalog.BackupJob{
		Kind: catalog.BacksUp, Repository: statement.Repository, Snapshot: statement.Snapshot.Name,
		Objects: statement.Objects, Excludes: statement.Excludes, Options: catalog.BackupOptions{Timeout: defaultBackupTimeout},
	}
	if statement.Restores {
		job.Kind = catalog.Restores
	}
	if _, err := propertyMap(statement.Properties); err != nil {
		return nil, err
	}
	for _, given := range statement.Properties {
		set := backupProperties(job)[given.Key]
		if set == nil {
			return nil, fmt.Errorf("unknown %s property '%s'; there are %s",
				job.Kind, given.Key, strings.Join(slices.Sorted(maps.Keys(backupProperties(job))), ", "))
		}
		if err := set(given.Value); err != nil {
			return nil, propertyError(given.Key, given.Value, err)
		}
	}
	return job, nil
}

func backupProperties(job *catalog.BackupJob) map[string]func(string) error {
	o := &job.Options
	flag := func(to *bool) func(string) error { return func(value string) error { return setFlag(to, value) } }
	replicas := func(parse func(string) (catalog.Allocation, error)) func(string) error {
		return func(value string) (err error) {
			o.Allocation, err = parse(value)
			return err
		}
	}
	timeout := func(value string) error {
		seconds, _ := strconv.ParseInt(value, 10, 32) // a greater one is as good as the greatest
		o.Timeout = time.Duration(seconds) * time.Second
		return checkCount(nil, value)
	}
	if job.Kind == catalog.BacksUp {
		return map[string]func(string) error{
			"timeout": timeout, "verify": flag(&o.Verifies),
			"type":    func(value string) error { return checkChoice(value, "full", "incremental") },
			"content": func(value string) error { return checkChoice(value, "all") },
		}
	}
	return map[string]func(string) error{
		"backup_timestamp": func(value string) error { //nolint:unparam // the map gives the signature
			job.Timestamp = value
			return nil
		},
		"reserve_colocate": func(value string) error {
			o.LeavesColocated = strings.EqualFold(value, "false")
			return checkChoice(value, "true", "false")
		},
		"timeout": timeout, "atomic_restore": flag(new(bool)),
		catalog.ReplicaCountProperty: replicas(catalog.ParseReplicaCount), catalog.AllocationProperty: replicas(catalog.ParseAllocation),
		"reserve_replica": flag(&o.KeepsReplicas), "reserve_dynamic_partition_enable": flag(&o.KeepsDynamic),
		"clean_tables": flag(&o.CleansTables), "clean_partitions": flag(&o.CleansPartitions),
	}
}

// Restoration is some partitions of a table in a backup, on their way into a catalog.
type Restoration struct {
	Saved      *catalog.Table
	Partitions []*catalog.Partition
	Options    *catalog.BackupOptions
}

// Staging returns an empty table with a copy of each partition, in order. It is defined as the table that they are to join
// or, if that is nil, as the saved one.
func (r *Restoration) Staging(in *catalog.Catalog, into *catalog.Table) *catalog.Table {
	table := cmp.Or(into, r.Saved).WithoutHistory().Definition()
	table.ID, table.Revision, table.Rewrite, table.RollupJobs, table.Schema = 0, 0, nil, nil, new(*table.Schema)
	table.Schema.Retired = nil
	table.Schema.Rollups = slices.DeleteFunc(slices.Clone(table.Schema.Rollups), func(rollup *catalog.Rollup) bool { return rollup.Building })
	stated := map[string]string{}
	if r.Options.Allocation != nil && !r.Options.KeepsReplicas {
		stated[catalog.AllocationProperty] = r.Options.Allocation.String()
	}
	if into == nil {
		table.Properties = r.fitted(in, table.Properties, stated)
		if _, isDynamic := table.Properties[dynamicPrefix+"time_unit"]; isDynamic && !r.Options.KeepsDynamic {
			table.Properties[dynamicPrefix+"enable"] = "false"
		}
		stated = nil
	}
	for _, saved := range r.Partitions {
		partition := *saved
		partition.ID, partition.Tablets = 0, make([]catalog.ID, len(saved.Tablets))
		if partition.Properties = r.fitted(in, saved.Properties, stated); into != nil && r.Options.KeepsReplicas {
			setAll(partition.Properties, map[string]string{catalog.AllocationProperty: r.Saved.AllocationOf(saved).String()})
		}
		table.Partitions = append(table.Partitions, &partition)
	}
	return table
}

// fitted returns saved properties without those that speak of another cluster or time, and with the stated ones.
func (r *Restoration) fitted(in *catalog.Catalog, saved, stated map[string]string) map[string]string {
	properties := map[string]string{}
	for key, value := range saved {
		keeps := true
		switch strings.TrimPrefix(key, dynamicPrefix) {
		case catalog.ReplicaCountProperty, catalog.AllocationProperty, catalog.MinLoadProperty:
			keeps = r.Options.KeepsReplicas
		case catalog.PolicyProperty:
			keeps = in.Remote.Policies[value] != nil
		case retentionProperty: // it would go on to drop what was just restored
			keeps = r.Options.KeepsDynamic
		case catalog.ColocateProperty:
			keeps = !r.Options.LeavesColocated
		}
		if keeps {
			properties[key] = value
		}
	}
	maps.Copy(properties, stated)
	return properties
}

// Replaced returns the partitions of an existing table that give way, or why it cannot take the saved ones.
func (r *Restoration) Replaced(into *catalog.Table) (removed []catalog.ID, err error) {
	if into.Materialized != nil {
		return nil, into.CheckOrdinary()
	}
	if err := CheckSameStructure(r.Saved, into); err != nil {
		return nil, err
	}
	if into.Rewrite != nil {
		return nil, errors.New("it has an unfinished schema change")
	}
	if into.Partitioning == catalog.Unpartitioned {
		return []catalog.ID{into.Partitions[0].ID}, nil
	}
	restored, saved, edited := byName(r.Partitions), byName(r.Saved.Partitions), *into
	edited.Partitions = nil
	e, replaced := newEditor(&edited, nil), 0
	for _, own := range into.Partitions {
		same := saved[own.Name] != nil && sameBounds(into, own, saved[own.Name])
		switch {
		case restored[own.Name] != nil && same:
			removed, replaced = append(removed, own.ID), replaced+1
		case r.Options.CleansPartitions:
			removed = append(removed, own.ID)
		case restored[own.Name] != nil:
			return nil, fmt.Errorf("its partition '%s' takes other values than in the snapshot", own.Name)
		case !same && slices.ContainsFunc(r.Partitions, func(p *catalog.Partition) bool { return p.Default }):
			return nil, fmt.Errorf("the snapshot's default partition may have rows of its partition '%s'; set clean_partitions", own.Name)
		default:
			e.table.Partitions = append(e.table.Partitions, own)
		}
	}
	if rest := e.table.DefaultPartition(); rest != nil && replaced < len(r.Partitions) {
		return nil, fmt.Errorf("its default partition '%s' may have rows of the partitions that it would gain", rest.Name)
	}
	for _, partition := range r.Partitions {
		if err := e.insert(partition); err != nil {
			return nil, fmt.Errorf("partition '%s' of the snapshot: %w", partition.Name, err)
		}
	}
	return removed, checkPartitions(e.table, r.Partitions)
}

func byName(partitions []*catalog.Partition) map[string]*catalog.Partition {
	named := make(map[string]*catalog.Partition, len(partitions))
	for _, partition := range partitions {
		named[partition.Name] = partition
	}
	return named
}

func sameBounds(table *catalog.Table, a, b *catalog.Partition) bool {
	equal := func(x, y catalog.Tuple) bool {
		return len(x) == len(y) && (len(x) == 0 || table.CompareTuples(x, y) == 0)
	}
	return a.Default == b.Default && equal(a.Low, b.Low) && equal(a.High, b.High) && slices.EqualFunc(a.Values, b.Values, equal)
}

// CheckSameStructure fails unless the tablets of a saved table can serve another, column by column.
func CheckSameStructure(saved, table *catalog.Table) error {
	a, b := saved.Schema, table.Schema
	sameGroup := func(x, y catalog.SequenceGroup) bool {
		return x.Sequence == y.Sequence && slices.Equal(x.Members, y.Members)
	}
	sameColumn := func(x, y catalog.Column) bool {
		return strings.EqualFold(x.Name, y.Name) && x.Type.String() == y.Type.String() && x.Domain == y.Domain &&
			x.Nullable == y.Nullable && x.Merge == y.Merge && x.Role == y.Role && x.Derivation == y.Derivation
	}
	var differs string
	switch {
	case a.Model != b.Model || a.MergeOnWrite != b.MergeOnWrite:
		differs = "key model"
	case !slices.EqualFunc(a.Columns, b.Columns, sameColumn):
		differs = "columns"
	case !slices.Equal(a.Key, b.Key):
		differs = "key"
	case !slices.Equal(a.Sequence, b.Sequence) || !slices.EqualFunc(a.Groups, b.Groups, sameGroup):
		differs = "sequence"
	case saved.Partitioning != table.Partitioning || !slices.Equal(saved.PartitionBy, table.PartitionBy) ||
		saved.MergeKey != table.MergeKey || saved.MergeKey > 0 && saved.Buckets != table.Buckets:
		differs = "partitioning"
	case !slices.Equal(saved.HashBy, table.HashBy):
		differs = "bucket columns"
	default:
		return nil
	}
	return fmt.Errorf("it differs from the snapshot in its %s; restore AS another name, or drop it first", differs)
}
