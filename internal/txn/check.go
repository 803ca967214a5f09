package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/cluster/consensus"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage"
	"tidemark/internal/txn/disk"
)

// Check reads all of a data folder that no server is using, and changes none of it. An error says that it could not.
func Check(ctx context.Context, config Config) (*storage.Report, error) {
	config.Logger = slog.New(slog.DiscardHandler)
	f := disk.Folder{FS: cmp.Or(config.FS, vfs.Default), Dir: config.Dir}
	if _, err := f.FS.Stat(f.Path(disk.SegmentsFolder)); err != nil {
		return nil, fmt.Errorf("%s is not a data folder: %w", f.Dir, err)
	}
	if _, err := f.FS.Stat(f.Path(disk.LockFile)); err == nil {
		// A folder that cannot be written, such as a snapshot's, cannot be locked either.
		if lock, err := f.Lock(); err == nil {
			defer func() { _ = lock.Close() }() // nothing was written to it
		} else if _, cannotOpen := errors.AsType[*fs.PathError](err); !cannotOpen {
			return nil, err
		}
	}
	f.FS = disk.ReadOnly(f.FS)
	report := new(storage.Report)
	for _, damage := range disk.CheckWitness(f.FS, f.Dir) {
		report.Add(damage.Path, "", damage.Cause)
	}
	mendable := len(report.Damage)
	for _, damage := range disk.CheckLogs(f.FS, f.Dir) {
		report.Add(damage.Path, "", damage.Cause)
	}
	if len(report.Damage) > mendable {
		report.Partial = true
	} else if err := checkStore(ctx, f, config, report); err != nil {
		report.Partial = true
		if len(report.Damage) == mendable || !errors.Is(err, errDamagedTables) {
			report.Add(f.Path(disk.StoreFolder), "", err)
		}
	}
	return report, context.Cause(ctx)
}

var errDamagedTables = errors.New("the store has damaged tables")

func checkStore(ctx context.Context, f disk.Folder, config Config, report *storage.Report) (err error) {
	defer sqlerr.Recover(&err)
	options := disk.StoreOptions(f.FS, config.Logger, func(error) {}) // each read also returns its error
	options.ReadOnly = true
	db, err := pebble.Open(f.Path(disk.StoreFolder), options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if err := checkTables(ctx, f, db, options, report); err != nil {
		return err
	}
	if _, err := disk.ReadFormat(db); err != nil {
		return err
	}
	m := newMachine(&ledger{db: db, readOnly: true})
	self, err := consensus.Replay(db, m)
	if err = cmp.Or(err, m.failure); err != nil {
		return err
	}
	precommitted, err := newLedger(db).restoreClaims()
	if err != nil {
		return err
	}
	tablets := storage.Config{
		FS: f.FS, Dir: f.Path(disk.SegmentsFolder), DB: db, Budget: config.Budget, Workers: config.Workers, Logger: config.Logger,
		Self: self, LastCommit: m.lastCommitLocked, DefineView: config.DefineView,
	}
	return storage.Check(ctx, tablets, m.history(self, precommitted), report)
}

// checkTables tests every block of the store's sorted files.
func checkTables(ctx context.Context, f disk.Folder, db *pebble.DB, options *pebble.Options, report *storage.Report) error {
	levels, err := db.SSTables()
	options = options.Clone()
	options.EnsureDefaults()
	for _, level := range levels {
		for _, table := range level {
			path := f.FS.PathJoin(f.Path(disk.StoreFolder), table.BackingSSTNum.String()+".sst")
			report.Count(int64(table.Size))
			if damage := checkTable(ctx, f, path, options.MakeReaderOptions()); damage != nil {
				report.Add(path, "", damage)
				err = errDamagedTables
			}
		}
	}
	return err
}

func checkTable(ctx context.Context, f disk.Folder, path string, options sstable.ReaderOptions) error {
	file, err := f.FS.Open(path)
	if err != nil {
		return err
	}
	readable, err := sstable.NewSimpleReadable(file)
	if err != nil {
		return errors.Join(err, file.Close())
	}
	table, err := sstable.NewReader(ctx, readable, options)
	if err != nil {
		return errors.Join(err, readable.Close())
	}
	return errors.Join(table.ValidateBlockChecksums(), table.Close())
}
