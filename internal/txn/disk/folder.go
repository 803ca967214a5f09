package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/cluster/consensus"
	"tidemark/internal/storage/wire"
)

// What a data folder holds.
const (
	LockFile       = "LOCK"
	StoreFolder    = "store"
	SegmentsFolder = "segments"
)

// FormatVersion covers every record in the key-value store, the tablets' included.
const (
	FormatVersion = 1
	FormatKey     = "format"
)

const privateMode = 0o700

// Folder is a data folder on some file system.
type Folder struct {
	FS  vfs.FS
	Dir string
}

// Path returns that of one of its entries.
func (f Folder) Path(name string) string { return f.FS.PathJoin(f.Dir, name) }

// Claim creates the folder if need be, and locks it against other engines.
func (f Folder) Claim() (io.Closer, error) {
	if err := f.makeDurably(f.Dir); err != nil {
		return nil, fmt.Errorf("creating the data folder: %w", err)
	}
	lock, err := f.Lock()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(f.makePrivate(StoreFolder), f.makePrivate(SegmentsFolder)); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// makePrivate makes a folder that only its owner can enter. One that exists may have lost that in a copy.
func (f Folder) makePrivate(name string) error {
	if err := f.makeDurably(f.Path(name)); err != nil || f.FS != vfs.Default {
		return err
	}
	err := os.Chmod(f.Path(name), privateMode)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported) { // its owner shares it, or it has no modes
		return nil
	}
	return err
}

// Lock keeps other engines out until the result is closed.
func (f Folder) Lock() (io.Closer, error) {
	lock, err := f.tryLock()
	if _, cannotOpen := errors.AsType[*fs.PathError](err); cannotOpen {
		return nil, fmt.Errorf("locking the data folder: %w", err)
	} else if err != nil {
		return nil, fmt.Errorf("the data folder %s is in use by another process, or is already open in this one (%w)", f.Dir, err)
	}
	return lock, nil
}

// tryLock takes flock(2) on a  The lock of vfs.Default belongs to the process: it would let this one open
// the folder again by another path, and would end if any code here read the file.
func (f Folder) tryLock() (io.Closer, error) {
	if f.FS != vfs.Default {
		return f.FS.Lock(f.Path(LockFile))
	}
	file, err := os.OpenFile(f.Path(LockFile), os.O_RDWR|os.O_CREATE, 0o600)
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

// makeDurably creates a folder and its parents, so that they outlast a power loss. The deepest that exists is synced
// too, since the start that made it may have ended before it could do so.
func (f Folder) makeDurably(dir string) error {
	parent := f.FS.PathDir(filepath.Clean(dir))
	if _, err := f.FS.Stat(dir); err == nil {
		return unlessUnsyncable(SyncDir(f.FS, parent))
	} else if !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := f.makeDurably(parent); err != nil {
		return err
	}
	if err := f.FS.MkdirAll(dir, privateMode); err != nil {
		return err
	}
	return SyncDir(f.FS, parent)
}

// unlessUnsyncable passes over a folder that may not be read or is on a read-only mount: no start has made anything in it.
func unlessUnsyncable(err error) error {
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.EROFS) {
		return nil
	}
	return err
}

// StoreOptions has halt called when Pebble cannot go on, or has read a damaged file.
func StoreOptions(fs vfs.FS, logger *slog.Logger, halt func(error)) *pebble.Options {
	return &pebble.Options{
		FS:                 fs,
		Logger:             storeLogger{logger, halt},
		FormatMajorVersion: pebble.FormatValueSeparation,
		EventListener: &pebble.EventListener{DataCorruption: func(info pebble.DataCorruptionInfo) {
			halt(DamageError{Path: info.Path, Cause: wire.Corrupt("%v", info.Details)})
		}},
	}
}

// OpenStore opens the key-value store, and marks a new one with its format.
func (f Folder) OpenStore(options *pebble.Options) (*pebble.DB, error) {
	db, err := pebble.Open(f.Path(StoreFolder), options)
	if err == nil {
		if err = markFormat(db); err != nil {
			err = errors.Join(err, db.Close())
		}
	}
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", f.Path(StoreFolder), err)
	}
	return db, nil
}

func markFormat(db *pebble.DB) error {
	if marked, err := ReadFormat(db); marked || err != nil {
		return err
	}
	var w wire.Writer
	w.Uint(FormatVersion)
	return db.Set([]byte(FormatKey), w, pebble.NoSync)
}

// ReadFormat refuses a newer one.
func ReadFormat(db *pebble.DB) (marked bool, err error) {
	value, err := consensus.Get(db, []byte(FormatKey))
	if value == nil || err != nil {
		return false, err
	}
	r := wire.NewReader(value)
	return true, errors.Join(wire.CheckVersion(r.Uint(), FormatVersion), r.Err())
}

type storeLogger struct {
	logger *slog.Logger
	halt   func(error)
}

func (l storeLogger) Infof(format string, args ...any) { l.logger.Debug(fmt.Sprintf(format, args...)) }

func (l storeLogger) Errorf(format string, args ...any) { l.logger.Error(fmt.Sprintf(format, args...)) }

func (l storeLogger) Fatalf(format string, args ...any) { l.halt(fmt.Errorf(format, args...)) }
