package engine

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"tidemark/internal/access"
	"tidemark/internal/catalog"
	"tidemark/internal/exec"
	"tidemark/internal/memory"
	"tidemark/internal/plan"
	"tidemark/internal/plan/distribute"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/system"
	"tidemark/internal/txn"
	"tidemark/internal/vector"
)

// Column describes one column of a result.
type Column = plan.Output

// Sink receives the result of a statement that has one: first Columns, then any number of Rows.
// The statement may still fail after either. An error from the sink stops it.
type Sink interface {
	Columns(columns []Column) error
	// Rows borrows the batch, and is called by one goroutine at a time.
	Rows(batch *vector.Batch) error
}

// ParallelSink is a Sink that has work to do on each batch, which a query's workers can share.
type ParallelSink interface {
	Sink
	// Worker is an exec.Output, which stands in for Rows.
	Worker(inTurn func(func() error) error) func(*vector.Batch) error
}

// Result is the outcome of a statement, apart from its rows.
type Result struct {
	AffectedRows int64
	// InsertID is the first value that AUTO_INCREMENT generated, or else the last that its column was given.
	InsertID int64
}

// Session is the state of one client. It runs one statement at a time.
type Session struct {
	engine       *Engine
	user, host   string
	principal    access.Principal
	rights       *access.Rights // as of the start of the running statement
	connectionID uint32
	database     string
	// leftDatabases has, for each catalog that the session has left, the database that was current there.
	leftDatabases map[string]string
	settings      settings
	process       process
	transaction   *transaction // nil outside BEGIN
	templates     []*template  // the latest first
	shape         *shape       // of the latest statement that had one

	text    string          // the start of the query that was parsed last
	now     time.Time       // when the running statement began
	running context.Context // of the running statement, for what waits while it is planned
	profile *exec.Profile   // set while EXPLAIN ANALYZE runs its query
	// profiled is the plan that this ran over the cluster, or nil.
	profiled *distribute.Plan
	// heldVersions, unless nil, lets other nodes stop holding versions for the running statement.
	heldVersions func()
	warnings     []system.Warning // of the last statement
	// wroteSinceEnd records a write since COMMIT or ROLLBACK that the client may think is pending.
	wroteSinceEnd bool
	lastInsertID  int64
	// syntaxBytes is what the text that was parsed last takes in memory, in whole mebibytes.
	syntaxBytes int64
	constants   heldConstants
	variables   *memory.Account
	// laterTexts are those of the statements that came in one text with the running one, and follow it.
	laterTexts    []string
	returnedRows  atomic.Int64 // by the running statement
	historyWriter uint32
	foundRows     bool
}

// incompleteRollback has MySQL's number for a rollback that meets non-transactional tables.
var incompleteRollback = system.Warning{Code: 1196, Message: "ROLLBACK did not undo all: outside BEGIN each statement commits when it ends, whatever autocommit says"}

// NewSession returns a session of the account that a user's name and IP address match. It asks for no password.
func (e *Engine) NewSession(user, host string) *Session {
	return e.sessionOf(e.node.Catalog().Accounts().Match(user, host), host)
}

func (e *Engine) sessionOf(principal access.Principal, host string) *Session {
	user := principal.Name
	now := time.Now()
	return &Session{
		engine: e, user: user, host: host, settings: *e.globals(), historyWriter: e.sessions.Add(1), now: now, running: context.Background(),
		principal: principal, rights: e.node.Catalog().Accounts().RightsOf(principal),
		process: process{principal: principal, host: host, since: now}, variables: e.budget.NewAccount(),
	}
}

// Database returns the current database, or "".
func (s *Session) Database() string { return s.database }

// Zone returns the session's time_zone.
func (s *Session) Zone() *time.Location { return s.settings.zone }

// Warnings returns how many warnings the last statement raised.
func (s *Session) Warnings() int { return len(s.warnings) }

// NoBackslashEscapes reports whether sql_mode has NO_BACKSLASH_ESCAPES, which clients must know in
// order to quote strings.
func (s *Session) NoBackslashEscapes() bool { return s.settings.mode.NoBackslashEscapes }

// Use makes a database, which may be qualified by the catalog, the current one.
func (s *Session) Use(name string) error {
	if err := s.engine.node.Log().Confirm(context.Background()); err != nil {
		return err
	}
	catalog, database, qualified := strings.Cut(name, ".")
	if !qualified {
		catalog, database = "", name
	}
	if name != "" {
		name = s.settings.mode.Qualify(catalog, database)
	}
	return s.use(context.Background(), name)
}

func (s *Session) use(ctx context.Context, name string) error {
	if err := s.authorize(&sql.Use{Database: name}); err != nil {
		return err
	}
	if access.IsExternalDatabase(name) {
		return s.useExternal(ctx, name)
	}
	database, err := s.resolveDatabase(s.engine.node.Catalog(), name)
	if err != nil {
		return err
	}
	s.enterCatalog(sql.InternalCatalog, database.Name)
	return nil
}

func (s *Session) setDatabase(name string) {
	s.database = name
	s.process.mu.Lock()
	defer s.process.mu.Unlock()
	s.process.database = name
}

// Execute runs one statement. Only a statement that returns rows calls the sink.
func (s *Session) Execute(ctx context.Context, statement sql.Statement, sink Sink) (result Result, err error) {
	defer sqlerr.Recover(&err)
	var refusal error
	if hinted, ok := statement.(*sql.Hinted); ok { // its variables include query_timeout
		defer s.keepSettings()()
		statement, refusal = hinted.Statement, s.enterHints(hinted)
	}
	if s.syntaxBytes > 0 {
		account := s.engine.budget.NewAccount()
		defer account.Close()
		refusal = cmp.Or(refusal, account.Grow(s.syntaxBytes))
	}
	s.constants.begin(s.engine.budget)
	defer s.constants.end()
	s.now = time.Now()
	if len(s.laterTexts) > 0 {
		s.text, s.laterTexts = leading(s.laterTexts[0], fullQueryText), s.laterTexts[1:]
	}
	if show, isShow := statement.(*sql.Show); !isShow || show.Subject != sql.ShowWarnings {
		s.warnings = nil
	}
	err = s.interruptible(ctx, func(ctx context.Context) (err error) {
		s.running = ctx
		defer func() { s.running = context.Background() }()
		if err = cmp.Or(refusal, s.catchUp(ctx, statement), s.authorize(statement)); err == nil {
			result, err = s.executeAnywhere(ctx, statement, sink)
		}
		return err
	})
	s.engine.metrics.countStatement(statement, s.process.since.Sub(s.now), result, err)
	err = s.withoutHint(err)
	s.recordStatement(result, err)
	return result, err
}

// executeAnywhere is execute on a lone node and in a cluster.
func (s *Session) executeAnywhere(ctx context.Context, statement sql.Statement, sink Sink) (result Result, err error) {
	if s.engine.queries == nil {
		return s.execute(ctx, statement, sink)
	}
	err = s.rereading(ctx, func() (err error) {
		result, err = s.execute(ctx, statement, sink)
		return err
	})
	return result, err
}

func (s *Session) execute(ctx context.Context, statement sql.Statement, sink Sink) (Result, error) {
	switch statement := statement.(type) {
	case *sql.Kill:
		return Result{}, s.kill(ctx, statement)
	case *sql.Sync: // every statement first catches up
		return Result{}, nil
	case *sql.Select:
		return Result{}, s.query(ctx, statement, sink)
	case *sql.Explain:
		return Result{}, s.explain(ctx, statement, sink)
	case *sql.ExplainKey, *sql.Reconcile:
		return Result{}, s.replay(ctx, statement, sink)
	case *sql.Advise:
		return Result{}, s.advise(ctx, statement, sink)
	case *sql.Show:
		return Result{}, s.show(ctx, statement, sink)
	case *sql.AnalyzeTable: // writes keep the statistics current
		_, _, err := s.resolveTable(s.engine.node.Catalog(), statement.Table)
		return Result{}, err
	case *sql.Use:
		return Result{}, s.use(ctx, statement.Database)
	case *sql.Switch:
		return Result{}, s.switchCatalog(statement.Catalog)
	case *sql.RefreshExternal:
		return Result{}, s.refreshExternal(statement)
	case *sql.Outfile:
		return Result{}, s.outfile(ctx, statement, sink)
	case *sql.Set:
		return Result{}, s.set(ctx, statement)
	case *sql.SetConfig:
		return Result{}, s.setConfig(ctx, statement)
	case *sql.BeginTransaction:
		s.begin(statement)
		return Result{}, nil
	case *sql.EndTransaction:
		return Result{}, s.end(ctx, statement)
	}
	for {
		before := s.engine.node.Catalog()
		result, err := s.change(ctx, statement, sink)
		// A statement that a schema change has overtaken has changed nothing, and is bound anew. A file cannot be sent twice.
		if _, reads := statement.(*sql.LoadData); reads || !errors.Is(err, txn.ErrAltered) || s.engine.node.Catalog() == before {
			return result, err
		}
	}
}

// change runs a statement that changes rows or definitions.
func (s *Session) change(ctx context.Context, statement sql.Statement, sink Sink) (result Result, err error) {
	if s.settings.readOnly {
		return result, sqlerr.New(sqlerr.ReadOnlyTransaction, "the session cannot make changes while transaction_read_only is set")
	}
	if s.transaction != nil {
		if err := s.transaction.admit(statement); err != nil {
			return result, err
		}
	}
	switch statement := statement.(type) {
	case *sql.Insert:
		result, err = s.insert(ctx, statement)
	case *sql.Delete:
		result, err = s.delete(ctx, statement)
	case *sql.Update:
		result, err = s.update(ctx, statement)
	case *sql.Merge:
		result, err = s.merge(ctx, statement)
	case *sql.LoadData:
		result, err = s.loadData(ctx, statement, sink)
	case *sql.CreateTableAs:
		return s.createTableAs(ctx, statement)
	case *sql.Truncate:
		return result, s.truncate(ctx, statement)
	default:
		return result, s.define(ctx, statement)
	}
	if err == nil && !s.settings.autocommit && s.transaction == nil {
		s.wroteSinceEnd = true
	}
	return result, err
}

// databaseName returns the database that a name means, where "" is the current one.
func (s *Session) databaseName(name string) (string, error) {
	switch {
	case name != "":
		return sql.FoldDatabase(name), nil
	case s.database == "":
		return "", sqlerr.New(sqlerr.NoDatabase, "No database selected")
	}
	return s.database, nil
}

func (s *Session) resolveDatabase(from *catalog.Catalog, name string) (*catalog.Database, error) {
	name, err := s.databaseName(name)
	if err != nil {
		return nil, err
	}
	return from.Database(name)
}

func (s *Session) resolveTable(from *catalog.Catalog, name sql.TableName) (*catalog.Database, *catalog.Table, error) {
	env := plan.Env{Catalog: from, Database: s.database}
	return env.Table(name)
}

// resolveTarget is resolveTable for a statement that changes the table or its rows.
func (s *Session) resolveTarget(name sql.TableName) (*catalog.Database, *catalog.Table, error) {
	database, table, err := s.resolveTable(s.engine.node.Catalog(), name)
	if err == nil {
		err = table.CheckOrdinary()
	}
	return database, table, err
}
