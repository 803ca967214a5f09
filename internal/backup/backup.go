package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/filestore"
	"tidemark/internal/storage"
	"tidemark/internal/storage/remote"
)

func (r *Runner) checkBackup(ctx context.Context, repo *repository, job *catalog.BackupJob) error {
	database, err := databaseOf(r.Node.Catalog(), job)
	if err != nil {
		return err
	}
	if _, err := choose(database, job); err != nil {
		return err
	}
	named, err := repo.snapshots(ctx, job.Snapshot)
	if len(named) > 0 {
		return fmt.Errorf("repository '%s' already has a snapshot '%s'", repo.Name, job.Snapshot)
	}
	return err
}

func (r *Runner) backUp(ctx context.Context, repo *repository, job *catalog.BackupJob) error {
	named, err := repo.snapshots(ctx, job.Snapshot)
	if err != nil {
		return err
	}
	if !slices.Contains(named, snapshotOf(job)) { // or else an earlier run has written it
		m, err := r.copyTables(ctx, job)
		if err != nil {
			return err
		}
		if err := checkArrived(ctx, repo, m); err != nil {
			return err
		}
		defer r.undoIfCancelled(ctx, repo, job)
		if err := repo.writeManifest(ctx, snapshotOf(job), m); err != nil {
			return err
		}
	}
	return r.end(ctx, job, new(catalog.BackupStep), "")
}

// undoIfCancelled keeps a job that was cancelled at the last moment from leaving a snapshot.
func (r *Runner) undoIfCancelled(ctx context.Context, repo *repository, job *catalog.BackupJob) {
	if now := r.Node.Catalog().BackupJob(job.ID); now != nil && now.Failure != "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		defer cancel()
		_ = repo.store.Delete(ctx, repo.manifestPath(snapshotOf(job))) // one that stays is whole
	}
}

func checkArrived(ctx context.Context, repo *repository, m *manifest) error {
	sizes, err := repo.sizes(ctx)
	if err != nil {
		return err
	}
	for name, file := range m.files() {
		if sizes[name] != file.Size {
			return fmt.Errorf("the master does not find %s, which was written; all nodes must see the same files at a repository's location",
				repo.store.URL(repo.segmentPath(file)))
		}
	}
	return nil
}

func (r *Runner) copyTables(ctx context.Context, job *catalog.BackupJob) (*manifest, error) {
	snapshot, err := r.Node.Store().BackupSnapshot(job.ID)
	if err != nil {
		return nil, err
	}
	defer snapshot.Release()
	database, err := databaseOf(snapshot.Catalog, job)
	if err != nil {
		return nil, err
	}
	all, err := choose(database, job)
	if err != nil {
		return nil, err
	}
	m := &manifest{Database: database.Name, Version: job.Version}
	for _, c := range all {
		if c.view != nil {
			m.Views = append(m.Views, c.view)
			continue
		}
		saved, err := r.copyTable(ctx, job, snapshot.Catalog, c)
		if err != nil {
			return nil, fmt.Errorf("table '%s': %w", c.name, err)
		}
		m.Tables = append(m.Tables, saved)
	}
	return m, nil
}

func (r *Runner) copyTable(ctx context.Context, job *catalog.BackupJob, then *catalog.Catalog, c chosen) (*savedTable, error) {
	saved := &savedTable{Table: c.table.Definition(), Tablets: map[catalog.ID][]storage.RowsetImage{}}
	saved.Table.Partitions, saved.Table.Rewrite = c.table.Partitions, nil
	saved.LastCount, saved.Counted = r.Node.LastCounted(c.table.ID)
	tablets := catalog.TabletsOf(c.partitions)
	images := make([]*storage.Image, len(tablets))
	err := inParallel(ctx, len(tablets), func(ctx context.Context, i int) (failure error) {
		// The same replica comes first each time, since the files of another would all be new to the repository.
		nodes := r.Node.Log().Holders(then, tablets[i])
		for turn := range nodes {
			var err error
			node := nodes[(int(tablets[i])+turn)%len(nodes)]
			if images[i], err = r.export(ctx, node, &exportRequest{Job: job, Table: c.table.ID, Tablet: tablets[i]}); err == nil {
				return nil
			}
			failure = cmp.Or(failure, err)
		}
		return cmp.Or(failure, fmt.Errorf("tablet %d has no complete replica that is up", tablets[i]))
	})
	for i := 0; i < len(tablets) && err == nil; i++ {
		saved.Tablets[tablets[i]] = images[i].Rowsets
	}
	return saved, err
}

type exportRequest struct {
	Job           *catalog.BackupJob
	Table, Tablet catalog.ID
}

// exportHere copies the files of a replica that the repository lacks.
func (r *Runner) exportHere(ctx context.Context, request *exportRequest) (*storage.Image, error) {
	job := request.Job
	if err := r.Node.Log().Confirm(ctx); err != nil {
		return nil, err
	}
	repo, err := r.open(job.Repository)
	if err != nil {
		return nil, err
	}
	snapshot, err := r.Node.Store().BackupSnapshot(job.ID)
	if err != nil {
		return nil, err
	}
	defer snapshot.Release()
	_, table := snapshot.Catalog.TableByID(request.Table)
	offer, err := snapshot.Export(ctx, table.Schema, request.Tablet)
	if err != nil {
		return nil, err
	}
	defer offer.Release()
	for _, rs := range offer.Rowsets {
		for i := range rs.Files {
			if err := upload(ctx, repo, offer, &rs.Files[i], job.Options.Verifies); err != nil {
				return nil, err
			}
			rs.Files[i].Object = remote.Object{} // the repository has all of a cold file
		}
	}
	return &offer.Image, nil
}

func upload(ctx context.Context, repo *repository, offer *storage.Offer, file *storage.FileImage, verifies bool) error {
	if has, err := repo.has(ctx, file, verifies); has || err != nil {
		return errors.Join(err, context.Cause(ctx))
	}
	content, err := offer.File(file.ID)
	if err != nil {
		return err
	}
	return filestore.Put(ctx, repo.store, repo.segmentPath(file), content)
}
