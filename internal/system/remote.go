package system

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"tidemark/internal/backup"
	"tidemark/internal/catalog"
	"tidemark/internal/listing"
	"tidemark/internal/sql"
)

func inNameOrder[T any](all map[string]T) (values []T) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		values = append(values, all[name])
	}
	return values
}

// shownAccess lists the settings of S3 that are no secret.
var shownAccess = []string{"s3.endpoint", "s3.region", "use_path_style"}

func showResources(r *Request) (listing.Listing, error) {
	var rows [][]string
	for _, resource := range inNameOrder(r.Catalog.Remote.Resources) {
		items := map[string]string{"type": "s3", "s3.bucket": resource.Bucket, "s3.root.path": resource.Root, "folder": resource.Folder}
		for key, value := range resource.Access {
			if items[key] = sql.Masked; slices.Contains(shownAccess, key) {
				items[key] = value
			}
		}
		for _, key := range slices.Sorted(maps.Keys(items)) {
			rows = append(rows, []string{resource.Name, "s3", key, items[key]})
		}
	}
	return listing.Texts([]string{"Name", "ResourceType", "Item", "Value"}, rows...), nil
}

func showStoragePolicies(r *Request) (listing.Listing, error) {
	type row = *catalog.StoragePolicy
	return listing.Of([]listing.Column[row]{
		listing.Text("PolicyName", func(p row) string { return p.Name }),
		listing.FixedText[row]("Type", "STORAGE"),
		listing.Text("StorageResource", func(p row) string { return p.Resource }),
		listing.Time("CooldownDatetime", r.Zone, func(p row) time.Time { return p.At }),
		listing.Int("CooldownTtl", func(p row) int64 { return int64(p.TTL / time.Second) }).NullIf(func(p row) bool { return !p.At.IsZero() }),
	}, inNameOrder(r.Catalog.Remote.Policies)...), nil
}

func showRepositories(r *Request) (listing.Listing, error) {
	type row = *catalog.Repository
	return listing.Of([]listing.Column[row]{
		listing.Int("RepoId", func(repo row) catalog.ID { return repo.ID }),
		listing.Text("RepoName", func(repo row) string { return repo.Name }),
		listing.Time("CreateTime", r.Zone, func(repo row) time.Time { return repo.Created }),
		listing.Flag("IsReadOnly", "true", "false", func(repo row) bool { return repo.ReadOnly }),
		listing.Text("Location", func(repo row) string { return repo.Location }),
		listing.FixedText[row]("Broker", "-"),
		listing.Flag("Type", "LOCAL", "S3", func(repo row) bool { return repo.Local }),
		listing.TextOrNull("ErrMsg", func(row) string { return "" }),
	}, inNameOrder(r.Catalog.Remote.Repositories)...), nil
}

func showSnapshots(r *Request) (listing.Listing, error) {
	type row = backup.Snapshot
	_, err := catalog.FindRemote(sql.Repository, r.Catalog.Remote.Repositories, r.Target.Name)
	return listing.New([]listing.Column[row]{
		listing.Text("Snapshot", func(s row) string { return s.Name }),
		listing.Text("Timestamp", func(s row) string { return s.Timestamp }),
		listing.FixedText[row]("Status", "OK"),
	}, func(_ *listing.Scan, add func(row)) error {
		all, err := r.Session.ListSnapshots(r.Target.Name)
		for _, snapshot := range all {
			add(snapshot)
		}
		return err
	}), err
}

type backupJob = *catalog.BackupJob

// listBackupJobs gives a job's first columns to columns, and adds the last.
func (r *Request) listBackupJobs(kind catalog.BackupKind, columns func(database, state listing.Column[backupJob]) []listing.Column[backupJob]) (listing.Listing, error) {
	database, err := r.targetDatabase()
	if err != nil {
		return nil, err
	}
	jobs := slices.DeleteFunc(slices.Clone(r.Catalog.Remote.Jobs), func(job backupJob) bool { return job.Kind != kind || job.Database != database.ID })
	return listing.Of(slices.Concat(
		[]listing.Column[backupJob]{listing.Int("JobId", func(job backupJob) catalog.ID { return job.ID })},
		columns(listing.FixedText[backupJob]("DbName", database.Name), listing.Text("State", backupState)),
		[]listing.Column[backupJob]{
			listing.Time("FinishedTime", r.Zone, func(job backupJob) time.Time { return job.Ended }),
			listing.FixedText[backupJob]("UnfinishedTasks", ""),
			listing.FixedText[backupJob]("Progress", ""),
			listing.Text("TaskErrMsg", func(job backupJob) string { return job.Failure }),
			listing.Text("Status", func(job backupJob) string { return "[" + cmp.Or(job.Failure, "OK") + "]" }),
			listing.Int("Timeout", func(job backupJob) int64 { return int64(job.Options.Timeout / time.Second) }),
		}), jobs...), nil
}

func backupState(job backupJob) string {
	switch {
	case job.Failure != "":
		return "CANCELLED"
	case !job.Running():
		return "FINISHED"
	case job.Kind == catalog.Restores:
		return "DOWNLOADING"
	}
	return "UPLOADING"
}

func backupObjects(job backupJob) string {
	names := make([]string, len(job.Objects))
	for i, object := range job.Objects {
		if names[i] = object.Name; object.Partitions != nil {
			names[i] += " PARTITION (" + strings.Join(object.Partitions, ", ") + ")"
		}
		if object.As != "" {
			names[i] += " AS " + object.As
		}
	}
	switch list := "[" + strings.Join(names, ", ") + "]"; {
	case len(names) == 0:
		return "ALL"
	case job.Excludes:
		return "EXCLUDE " + list
	default:
		return list
	}
}

func (r *Request) backupTimes() (began, copied listing.Column[backupJob]) {
	return listing.Time("CreateTime", r.Zone, func(job backupJob) time.Time { return job.Began }),
		listing.Time("UploadFinishedTime", r.Zone, func(job backupJob) time.Time { return job.Ended }).
			NullIf(func(job backupJob) bool { return backupState(job) != "FINISHED" })
}

func showBackups(r *Request) (listing.Listing, error) {
	began, copied := r.backupTimes()
	return r.listBackupJobs(catalog.BacksUp, func(database, state listing.Column[backupJob]) []listing.Column[backupJob] {
		return []listing.Column[backupJob]{
			listing.Text("SnapshotName", func(job backupJob) string { return job.Snapshot }),
			database, state, listing.Text("BackupObjs", backupObjects), began, began.As("SnapshotFinishedTime"), copied,
		}
	})
}

func showRestores(r *Request) (listing.Listing, error) {
	began, copied := r.backupTimes()
	unstated := func(job backupJob) bool { return job.Options.Allocation == nil }
	return r.listBackupJobs(catalog.Restores, func(database, state listing.Column[backupJob]) []listing.Column[backupJob] {
		return []listing.Column[backupJob]{
			listing.Text("Label", func(job backupJob) string { return job.Snapshot }),
			listing.Text("Timestamp", func(job backupJob) string { return job.Timestamp }),
			database, state, listing.FixedText[backupJob]("AllowLoad", "true"),
			listing.Int("ReplicationNum", func(job backupJob) int { return job.Options.Allocation.Total() }).NullIf(unstated),
			listing.Text("ReplicaAllocation", func(job backupJob) string { return job.Options.Allocation.String() }).NullIf(unstated),
			listing.Flag("ReserveReplica", "true", "false", func(job backupJob) bool { return job.Options.KeepsReplicas }),
			listing.Flag("ReserveDynamicPartitionEnable", "true", "false", func(job backupJob) bool { return job.Options.KeepsDynamic }),
			listing.Text("RestoreObjs", backupObjects),
			began, began.As("MetaPreparedTime"), began.As("SnapshotFinishedTime"), copied.As("DownloadFinishedTime"),
		}
	})
}
