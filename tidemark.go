// Package tidemark runs the Tidemark database inside a Go program, behind database/sql and with no ports.
//
// [Open] opens a data folder, the same that `tidemark serve` uses. So does sql.Open("tidemark", folder).
// An [Appender] loads many rows, into such a database or into a [Remote] server.
// Package tidemark/tidemarktest starts a throwaway server for tests.
package tidemark

import (
	"cmp"
	"database/sql"
	"errors"
	"log/slog"

	"tidemark/internal/sqlerr"
)

// ErrClosed is the error of work that the closing of its database, connection or appender has cut off.
var ErrClosed = errors.New("tidemark: the database, connection or appender is closed")

// DB is an open data folder. It is safe for concurrent use. Close stops what is running, and frees the folder.
type DB struct {
	*sql.DB
	folder *folder
}

// Options say what a database may use. The zero value has the defaults.
type Options struct {
	// Database is where each connection starts. It is created if it is missing. The default is "main".
	Database string
	// MemoryLimit is the bytes that caches, queries and loads may take together: at least 64 MiB, and by default 1 GiB.
	MemoryLimit int64
	// Workers is how many processors queries and loads use. The default is GOMAXPROCS.
	Workers int
	// FileRoot is the folder whose files SQL may read and write. The default is the working directory.
	FileRoot string
	// Logger hears of background work and its faults. By default nothing is logged.
	Logger *slog.Logger
	// OwnsProcess says that the program does little else. The garbage collector is then tuned as in the
	// server, for good and for the whole process, which must fit MemoryLimit.
	OwnsProcess bool
}

// Open opens the database in a folder, creating or recovering it as needed. A folder can be open only once at a time.
func Open(dir string) (*DB, error) { return Options{}.Open(dir) }

// Open is the package's [Open], with options.
func (o Options) Open(dir string) (*DB, error) {
	f, err := openFolder(dir, o)
	if err != nil {
		return nil, err
	}
	return &DB{DB: sql.OpenDB(f), folder: f}, nil
}

// ErrorCode returns MySQL's number for the error of a statement, such as 1213 for a transaction that should
// be run again. It is 1105 for an error without a number of its own, and 0 for nil.
func ErrorCode(err error) int {
	if err == nil {
		return 0
	}
	return int(sqlerr.CodeOf(err))
}

func (o Options) database() string { return cmp.Or(o.Database, "main") }
