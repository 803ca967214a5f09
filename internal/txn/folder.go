package txn

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/cluster/consensus"
	"tidemark/internal/storage/wire"
	"tidemark/internal/txn/disk"
)

// What a data folder holds.
const (
	lockFile       = "LOCK"
	storeFolder    = disk.StoreFolder
	segmentsFolder = "segments"
)

// formatVersion covers every record in the key-value store, the tablets' included.
const (
	formatVersion = 1
	formatKey     = "format"
)

type folder struct {
	fs  vfs.FS
	dir string
}

func (f folder) path(name string) string { return f.fs.PathJoin(f.dir, name) }

// claim creates the folder if need be, and locks it against other processes.
func (f folder) claim() (io.Closer, error) {
	if err := f.makeDurably(f.dir); err != nil {
		return nil, fmt.Errorf("creating the data folder: %w", err)
	}
	lock, err := f.lock()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(f.makeDurably(f.path(storeFolder)), f.makeDurably(f.path(segmentsFolder))); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

func (f folder) lock() (io.Closer, error) {
	lock, err := f.fs.Lock(f.path(lockFile))
	if _, cannotOpen := errors.AsType[*fs.PathError](err); cannotOpen {
		return nil, fmt.Errorf("locking the data folder: %w", err)
	} else if err != nil {
		return nil, fmt.Errorf("the data folder %s is in use by another process (%w)", f.dir, err)
	}
	return lock, nil
}

// makeDurably creates a folder and its parents, so that they outlast a power loss.
func (f folder) makeDurably(dir string) error {
	if _, err := f.fs.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := f.fs.PathDir(dir)
	if parent != dir {
		if err := f.makeDurably(parent); err != nil {
			return err
		}
	}
	if err := f.fs.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	handle, err := f.fs.OpenDir(parent)
	if err != nil {
		return err
	}
	return errors.Join(handle.Sync(), handle.Close())
}

// storeOptions has halt called when Pebble cannot go on, or has read a damaged file.
func storeOptions(fs vfs.FS, logger *slog.Logger, halt func(error)) *pebble.Options {
	return &pebble.Options{
		FS:                 fs,
		Logger:             storeLogger{logger, halt},
		FormatMajorVersion: pebble.FormatValueSeparation,
		EventListener: &pebble.EventListener{DataCorruption: func(info pebble.DataCorruptionInfo) {
			halt(disk.Damage{Path: info.Path, Cause: wire.Corrupt("%v", info.Details)})
		}},
	}
}

func (f folder) openStore(options *pebble.Options) (*pebble.DB, error) {
	db, err := pebble.Open(f.path(storeFolder), options)
	if err == nil {
		if err = markFormat(db); err != nil {
			err = errors.Join(err, db.Close())
		}
	}
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", f.path(storeFolder), err)
	}
	return db, nil
}

func markFormat(db *pebble.DB) error {
	if marked, err := readFormat(db); marked || err != nil {
		return err
	}
	var w wire.Writer
	w.Uint(formatVersion)
	return db.Set([]byte(formatKey), w, pebble.NoSync)
}

// readFormat refuses a newer one.
func readFormat(db *pebble.DB) (marked bool, err error) {
	value, err := consensus.Get(db, []byte(formatKey))
	if value == nil || err != nil {
		return false, err
	}
	r := wire.NewReader(value)
	return true, errors.Join(wire.CheckVersion(r.Uint(), formatVersion), r.Err())
}

type storeLogger struct {
	logger *slog.Logger
	halt   func(error)
}

func (l storeLogger) Infof(format string, args ...any) { l.logger.Debug(fmt.Sprintf(format, args...)) }

func (l storeLogger) Errorf(format string, args ...any) { l.logger.Error(fmt.Sprintf(format, args...)) }

func (l storeLogger) Fatalf(format string, args ...any) { l.halt(fmt.Errorf(format, args...)) }
