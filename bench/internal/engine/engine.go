// Package engine installs, starts and drives the engines under test. Each runs
// in its own process, on disk, with durable commits. The package holds the
// settings that suit every workload; tables and queries belong to the workloads.
package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"tidemark/bench/internal/answer"
	"tidemark/bench/internal/cache"
)

// Kind names an engine.
type Kind string

// The engines. Embedded is Tidemark inside its client, and all others but Tidemark are peers.
const (
	Tidemark   Kind = "Tidemark"
	Embedded   Kind = "Embedded"
	DuckDB     Kind = "DuckDB"
	ClickHouse Kind = "ClickHouse"
	MariaDB    Kind = "MariaDB"
)

// IsPeer reports whether the engine is another product.
func (k Kind) IsPeer() bool { return k != Tidemark && k != Embedded }

// Threads is what each engine may use for a statement.
const Threads = 2

// Options say where engines live and how Tidemark is started.
type Options struct {
	Cache          cache.Dir
	TidemarkBinary string   // empty: build it from the enclosing repository
	TidemarkArgs   []string // added to "tidemark serve"
	Keep           string   // a folder that keeps the databases between runs; empty: none
}

// Statement is SQL, or for Tidemark a Stream Load.
type Statement struct {
	SQL  string
	Load *StreamLoad
	// These are as in answer.Request. ClickHouse knows neither.
	Prepared, Sampled bool
	// These too, for DuckDB and Embedded.
	Repeats, Keys, Appends int
}

func (s Statement) request() answer.Request {
	return answer.Request{SQL: s.SQL, Prepared: s.Prepared, Sampled: s.Sampled, Repeats: s.Repeats, Keys: s.Keys, Appends: s.Appends}
}

// Result is what a statement returned and how long its caller waited.
type Result struct {
	Rows    answer.Rows
	Elapsed time.Duration
}

// session is one connection to a running engine.
type session interface {
	run(Statement) (Result, error)
	diskBytes() (int64, error)
	close() error
}

// launcher starts an installed engine as p and connects to it.
type launcher func(ctx context.Context, p *process) (session, error)

var installers = map[Kind]func(context.Context, Options) (launcher, error){
	Tidemark:   installTidemark,
	Embedded:   installEmbedded,
	DuckDB:     installDuckDB,
	ClickHouse: installClickHouse,
	MariaDB:    installMariaDB,
}

// Installed is an engine that is ready to start.
type Installed struct {
	Kind    Kind
	options Options
	launch  launcher
}

// Install downloads or builds what the engine needs and the cache lacks.
func Install(ctx context.Context, kind Kind, options Options) (Installed, error) {
	launch, err := installers[kind](ctx, options)
	if err != nil {
		return Installed{}, fmt.Errorf("installing %s: %w", kind, err)
	}
	return Installed{Kind: kind, options: options, launch: launch}, nil
}

// With starts the engine, calls use, and then stops the engine. The database
// starts empty and is removed, unless the options keep it. Cancelling ctx kills
// the engine, which in turn fails the statement in progress.
func (i Installed) With(ctx context.Context, use func(*Engine) error) error {
	dir, err := i.folder()
	if err != nil {
		return err
	}
	if i.options.Keep == "" {
		defer os.RemoveAll(dir)
	}
	p := &process{dir: dir, threads: Threads}
	defer p.kill()

	s, err := i.launch(ctx, p)
	if err == nil {
		e := &Engine{Kind: i.Kind, process: p, session: s}
		e.launch = func(p *process) (session, error) { return i.launch(ctx, p) }
		err = use(e)
		err = errors.Join(err, e.session.close())
	}
	if err != nil {
		return fmt.Errorf("%s: %w%s", i.Kind, err, p.logTail())
	}
	return nil
}

func (i Installed) folder() (string, error) {
	name := strings.ToLower(string(i.Kind))
	if i.options.Keep == "" {
		return i.options.Cache.Scratch(name)
	}
	dir := filepath.Join(i.options.Keep, name)
	return dir, os.MkdirAll(dir, 0o750)
}

// WithReference calls use with an empty DuckDB that supplies data or right
// answers, and is not measured.
func WithReference(ctx context.Context, store cache.Dir, use func(*Engine) error) error {
	installed, err := Install(ctx, DuckDB, Options{Cache: store})
	if err != nil {
		return err
	}
	return installed.With(ctx, use)
}

// Engine is a running engine with one connection.
type Engine struct {
	Kind    Kind
	process *process
	session session

	launch func(*process) (session, error)
}

// Run runs the statements in order. It returns the rows of the last and the
// time of all.
func (e *Engine) Run(statements ...Statement) (Result, error) {
	return runAll(e.session, statements)
}

// Query runs one statement. Its error is the engine's own, without the text.
func (e *Engine) Query(sql string) (Result, error) {
	return e.session.run(Statement{SQL: sql})
}

// Version asks the engine for its version.
func (e *Engine) Version() (string, error) {
	return queryCell(e.session, "SELECT version()")
}

// DiskBytes is the size of the stored data.
func (e *Engine) DiskBytes() (int64, error) {
	return e.session.diskBytes()
}

// PeakMemoryBytes is the largest resident size of the engine's process so far.
func (e *Engine) PeakMemoryBytes() (int64, error) {
	return e.process.peakMemoryBytes()
}

// ResetPeakMemory makes PeakMemoryBytes start again from the present size.
func (e *Engine) ResetPeakMemory() error {
	return e.process.resetPeakMemory()
}

// Quote makes a string literal in standard SQL.
func Quote(text string) string {
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}

// SQL makes a statement of each text.
func SQL(texts ...string) []Statement {
	statements := make([]Statement, len(texts))
	for i, text := range texts {
		statements[i].SQL = text
	}
	return statements
}

func runAll(s session, statements []Statement) (Result, error) {
	var total Result
	for _, statement := range statements {
		result, err := s.run(statement)
		if err != nil && statement.Load != nil {
			return total, fmt.Errorf("loading %s: %w", statement.Load.File, err)
		} else if err != nil {
			return total, fmt.Errorf("%s: %w", statement.SQL, err)
		}
		total = Result{Rows: result.Rows, Elapsed: total.Elapsed + result.Elapsed}
	}
	return total, nil
}

func queryCell(s session, sql string) (string, error) {
	result, err := runAll(s, SQL(sql))
	if err != nil {
		return "", err
	}
	if len(result.Rows) != 1 || len(result.Rows[0]) != 1 {
		return "", fmt.Errorf("%s: got %q, want one value", sql, result.Rows)
	}
	return result.Rows[0][0], nil
}
