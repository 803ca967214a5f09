package txn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/cluster/consensus"
	"tidemark/internal/storage/wire"
)

// What a data folder holds.
const (
	lockFile       = "LOCK"
	storeFolder    = "store"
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

// claim creates the folder if need be, and locks it against other engines.
func (f folder) claim() (io.Closer, error) {
	if err := f.makeDurably(f.dir); err != nil {
		return nil, fmt.Errorf("creating the data folder: %w", err)
	}
	lock, err := f.lock()
	if _, cannotOpen := errors.AsType[*fs.PathError](err); cannotOpen {
		return nil, fmt.Errorf("locking the data folder: %w", err)
	} else if err != nil {
		return nil, fmt.Errorf("the data folder %s is in use by another process, or is already open in this one (%w)", f.dir, err)
	}
	if err := errors.Join(f.makeDurably(f.path(storeFolder)), f.makeDurably(f.path(segmentsFolder))); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// lock takes flock(2) on a disk. The lock of vfs.Default belongs to the process: it would let this one open
// the folder again by another path, and would end if any code here read the file.
func (f folder) lock() (io.Closer, error) {
	if f.fs != vfs.Default {
		return f.fs.Lock(f.path(lockFile))
	}
	file, err := os.OpenFile(f.path(lockFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = file.Close() // nothing was written
		return nil, err
	}
	return lockedFile{file}, nil
}

type lockedFile struct{ file *os.File }

// Close unlocks first, since a child process that is starting may share the descriptor.
func (l lockedFile) Close() error {
	return errors.Join(syscall.Flock(int(l.file.Fd()), syscall.LOCK_UN), l.file.Close())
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

func (f folder) openStore(logger *slog.Logger) (*pebble.DB, error) {
	db, err := pebble.Open(f.path(storeFolder), &pebble.Options{
		FS:                 prewritingFS{f.fs},
		Logger:             storeLogger{logger},
		FormatMajorVersion: pebble.FormatValueSeparation,
	})
	if err == nil {
		if err = checkFormat(db); err != nil {
			err = errors.Join(err, db.Close())
		}
	}
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", f.path(storeFolder), err)
	}
	return db, nil
}

func checkFormat(db *pebble.DB) error {
	value, err := consensus.Get(db, []byte(formatKey))
	if err != nil {
		return err
	}
	if value == nil {
		var w wire.Writer
		w.Uint(formatVersion)
		return db.Set([]byte(formatKey), w, pebble.NoSync)
	}
	r := wire.NewReader(value)
	return errors.Join(wire.CheckVersion(r.Uint(), formatVersion), r.Err())
}

type storeLogger struct {
	logger *slog.Logger
}

func (l storeLogger) Infof(format string, args ...any) { l.logger.Debug(fmt.Sprintf(format, args...)) }

func (l storeLogger) Errorf(format string, args ...any) { l.logger.Error(fmt.Sprintf(format, args...)) }

// Fatalf is called when the log cannot be written. Nothing more may be acknowledged after that.
func (l storeLogger) Fatalf(format string, args ...any) {
	l.Errorf(format, args...)
	if !l.logger.Enabled(context.Background(), slog.LevelError) {
		fmt.Fprintln(os.Stderr, "tidemark:", fmt.Sprintf(format, args...))
	}
	os.Exit(1)
}
