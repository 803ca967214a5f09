// Package engine runs statements and loads on behalf of sessions, whatever protocol they use.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/access"
	"tidemark/internal/backup"
	"tidemark/internal/catalog"
	"tidemark/internal/cluster/consensus"
	"tidemark/internal/cluster/query"
	"tidemark/internal/cluster/repair"
	"tidemark/internal/cold"
	"tidemark/internal/ddl/schedule"
	"tidemark/internal/ddl/upkeep"
	"tidemark/internal/exec/slots"
	"tidemark/internal/exec/spill"
	"tidemark/internal/filestore"
	"tidemark/internal/load/routine"
	"tidemark/internal/memory"
	"tidemark/internal/plan/bind"
	"tidemark/internal/refresh"
	"tidemark/internal/storage"
	"tidemark/internal/system"
	"tidemark/internal/txn"
)

const (
	// Version is the MySQL version that the server announces. Drivers choose their SQL by it.
	Version = "5.7.99"
	// MaxPacket is the most bytes in one request of a MySQL client.
	MaxPacket = 64 << 20

	// DefaultMemoryLimit is that of Config.MemoryLimit.
	DefaultMemoryLimit = 1 << 30
	// LeastMemoryLimit is what an idle engine may occupy.
	LeastMemoryLimit = 64 << 20

	spillFolder = "spill"
)

// Config says where an engine keeps its data and what it may use. Only Dir is required.
type Config struct {
	Dir string
	// FileRoot is the folder whose files statements may name; "": the working directory.
	FileRoot string
	// SecretFiles may not be named by statements, even under FileRoot.
	SecretFiles []string
	FS          vfs.FS // nil: the disk
	MemoryLimit int64  // bytes for the whole process; 0: 1 GiB
	Workers     int    // 0: one for each processor
	Logger      *slog.Logger
	Tuning      storage.Tuning
	SpillRows   int  // for tests: queries spill beyond this many rows; 0: when memory is short
	CachedRows  int  // for tests: stands for the rows that fit the processor's cache
	SpreadsAll  bool // for tests: a cluster spreads even the smallest queries
	// Halt, for tests, stands for the end of the process when the log cannot be written.
	Halt func(error)
	// LoadIdleTime is how long a load's input may pause before it gives up its working memory; 0: five seconds.
	LoadIdleTime time.Duration
	// Clock gives the time by which partitions are made and dropped, and views refreshed; nil: the system's.
	Clock func() time.Time
	// RefreshPoll is how often asynchronous views are asked if they are due; 0: ten times a second.
	RefreshPoll time.Duration
	// ColdPoll is how often storage policies are looked at, and the unit of their other delays; 0: a second.
	ColdPoll time.Duration
	// HTTPOrigin, such as http://host:8030, is put before the paths that SHOW gives.
	HTTPOrigin string
	// RootPassword is given to root at the start, if it has none or ResetRootPassword is set.
	RootPassword      access.Hash
	ResetRootPassword bool
	// Address is what SHOW FRONTENDS and SHOW BACKENDS give.
	Address system.Address
	// Cluster is nil on a lone node. Starting, unless nil, ends a start's wait for its cluster, or for room on the disk.
	Cluster  *consensus.Config
	Starting context.Context
}

// Engine is an open database. It is safe for concurrent use.
type Engine struct {
	node                  *txn.Node
	files                 *filestore.Local
	budget                *memory.Budget
	pool                  *slots.Pool
	spill                 *spill.Directory
	spillRows, cachedRows int
	queries               *query.Service // nil on a lone node
	spreadsAll            bool
	workers               int
	logger                *slog.Logger
	jobs                  *routine.Scheduler
	refreshes             *refresh.Scheduler
	server                system.Server
	latestGlobals         atomic.Pointer[globalSettings]
	sessions              atomic.Uint32 // counts those that were started
	indexJobs             system.IndexJobs
	partitions            *schedule.Scheduler
	upkeep                *upkeep.Runner
	repairs               *repair.Service
	cold                  *cold.Keeper
	backups               *backup.Runner
	processes             processList
	errorLogs             errorLogs
	loadIdleTime          time.Duration
	logins                access.Throttle
	metrics               *metrics
	peers                 peers
	duties                []func() // each stops one
}

// Open opens the database in a folder, creating or recovering it as needed.
func Open(config Config) (*Engine, error) {
	if config.FS == nil {
		config.FS = vfs.Default
	}
	e := &Engine{
		spillRows: config.SpillRows, cachedRows: config.CachedRows, spreadsAll: config.SpreadsAll,
		loadIdleTime: cmp.Or(config.LoadIdleTime, defaultLoadIdleTime),
		budget:       memory.NewBudget(cmp.Or(config.MemoryLimit, DefaultMemoryLimit)),
		workers:      cmp.Or(config.Workers, runtime.GOMAXPROCS(0)),
		metrics:      newMetrics(),
		logger:       cmp.Or(config.Logger, slog.Default()),
	}
	e.pool = slots.NewPool(e.workers)
	e.server = system.Server{Address: config.Address, Started: time.Now(), History: system.NewHistory(e.workers), FS: config.FS, Dir: config.Dir}
	var err error
	if e.files, err = filestore.NewLocal(config.FileRoot, config.Dir, config.SecretFiles...); err != nil {
		return nil, err
	}
	e.node, err = txn.Open(txn.Config{
		Dir: config.Dir, FS: config.FS, Budget: e.budget, Workers: e.workers, Logger: e.logger, Tuning: config.Tuning,
		DefineView: bind.DefineSyncView, Cluster: config.Cluster, Describe: e.describe, Starting: config.Starting, Aside: e.pool.Lend,
		Halt: config.Halt,
	})
	if err != nil {
		return nil, err
	}
	if err := errors.Join(e.createSystemDatabases(), e.setRootPassword(config.RootPassword, config.ResetRootPassword)); err != nil {
		return nil, errors.Join(err, e.node.Close())
	}
	// The node's lock on the folder shows that no other server is using these files.
	if e.spill, err = spill.Open(config.FS, config.FS.PathJoin(config.Dir, spillFolder), e.logger); err != nil {
		return nil, errors.Join(err, e.node.Close())
	}
	e.serveQueries()
	e.registerReadings()
	e.setUpScheduler(config.Clock)
	e.upkeep = upkeep.New(e.node, e.logger)
	e.repairs = repair.Start(e.node, e.logger)
	e.duties = append(e.duties, e.repairs.Stop)
	e.setUpRefreshes(config)
	e.setUpJobs(config.HTTPOrigin)
	e.setUpWatcher()
	e.setUpRemote(config)
	e.servePeers()
	e.startDuties()
	return e, nil
}

// Check verifies the data folder of a stopped engine, and changes nothing.
func Check(ctx context.Context, config Config) (*storage.Report, error) {
	return txn.Check(ctx, txn.Config{
		Dir: config.Dir, FS: config.FS, Budget: memory.NewBudget(DefaultMemoryLimit), Workers: max(config.Workers, 1), DefineView: bind.DefineSyncView,
	})
}

func (e *Engine) createSystemDatabases() error {
	for _, name := range []string{access.InformationSchema, access.MySQLDatabase} {
		if _, exists := e.node.Catalog().Databases[name]; exists {
			continue
		}
		change := catalog.Change{Action: catalog.CreateDatabase, Database: name, Lenient: true}
		if err := e.node.Alter(context.Background(), change); err != nil {
			return fmt.Errorf("creating database '%s': %w", name, err)
		}
	}
	return nil
}

// Close stops the engine. Call it once no statement or load is running.
func (e *Engine) Close() error {
	e.stopDuties()
	return e.node.Close()
}

// NewAccount returns an account for memory that a client holds between statements.
func (e *Engine) NewAccount() *memory.Account { return e.budget.NewAccount() }
