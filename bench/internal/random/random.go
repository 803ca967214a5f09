// Package random is the workload that compares Tidemark's answers to random queries with DuckDB's.
package random

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"tidemark/bench/internal/answer"
	"tidemark/bench/internal/cache"
	"tidemark/bench/internal/engine"
	"tidemark/bench/internal/report"
	"tidemark/internal/randsql"
)

// queriesPerDatabase is how many consecutive queries share their tables.
const queriesPerDatabase = 500

// Workload is the random workload and its options.
type Workload struct {
	first, queries, maxFailures uint64
	scale                       int
	settings                    []string

	store cache.Dir
	// withDuckDB calls its argument with a newly started DuckDB.
	withDuckDB func(func(*engine.Engine) error) error

	agreed, withRows, failed, unanswered uint64
}

// Engines lists only Tidemark: DuckDB is the reference here.
func (*Workload) Engines() []engine.Kind { return []engine.Kind{engine.Tidemark} }

// Flags declares the workload's options.
func (w *Workload) Flags(flags *flag.FlagSet) {
	flags.Uint64Var(&w.queries, "queries", 10_000, "the `count` of answers to compare")
	flags.Uint64Var(&w.first, "first", 0, "the `number` of the first query, which decides a query and its tables")
	flags.Uint64Var(&w.maxFailures, "max-failures", 5, "stop after this `count` of failures")
	flags.IntVar(&w.scale, "scale", 1, "a `factor` for the tables' rows, which are at most 200 without it")
	flags.Func("set", "a session variable for Tidemark, as `name=value`; may be repeated", func(setting string) error {
		w.settings = append(w.settings, "SET "+setting)
		return nil
	})
}

// Prepare builds DuckDB.
func (w *Workload) Prepare(ctx context.Context, options engine.Options) error {
	if w.scale < 1 || w.scale > randsql.MaxScale {
		return fmt.Errorf("the scale is %d: want 1 to %d", w.scale, randsql.MaxScale)
	}
	installed, err := engine.Install(ctx, engine.DuckDB, engine.Options{Cache: options.Cache})
	w.store = options.Cache
	w.withDuckDB = func(use func(*engine.Engine) error) error { return installed.With(ctx, use) }
	return err
}

// Title states where the queries start.
func (w *Workload) Title() string { return fmt.Sprint("random: queries from number ", w.first) }

// Run compares answers until it has enough. It prints each failure, reduced, and fails if there was one.
func (w *Workload) Run(tidemark *engine.Engine) (report.Column, error) {
	if _, err := tidemark.Run(engine.SQL(append([]string{"SET query_timeout = 10"}, w.settings...)...)...); err != nil {
		return report.Column{}, err
	}
	for next := w.first; w.agreed+w.failed < w.queries && w.failed < w.maxFailures; {
		count := min(queriesPerDatabase-next%queriesPerDatabase, w.queries-w.agreed-w.failed)
		var fault error
		// An internal error leaves DuckDB unusable, so each database gets a new one.
		err := w.withDuckDB(func(duckDB *engine.Engine) error {
			fault = w.compare(tidemark, duckDB, next, count)
			return nil
		})
		if err := errors.Join(err, fault); err != nil {
			return report.Column{}, err
		}
		if next += count; next%(20*queriesPerDatabase) == 0 {
			w.logCounts()
		}
		if w.unanswered > queriesPerDatabase+w.agreed {
			return report.Column{}, errors.New("DuckDB fails on most queries")
		}
	}
	if w.logCounts(); w.failed > 0 {
		return report.Column{}, fmt.Errorf("%d queries failed", w.failed)
	}
	return report.Column{Engine: tidemark.Kind, Figures: []report.Figure{
		{Name: "answers that agree with DuckDB's", Value: float64(w.agreed)},
		{Name: "of those, answers with rows", Value: float64(w.withRows)},
		{Name: "queries that DuckDB failed on", Value: float64(w.unanswered)},
	}}, nil
}

func (w *Workload) logCounts() {
	log.Printf("%d agreed (%d with rows), %d failed; DuckDB failed on %d more", w.agreed, w.withRows, w.failed, w.unanswered)
}

type outcome struct {
	rows answer.Rows
	err  error
}

func ask(e *engine.Engine, sql string) outcome {
	result, err := e.Query(sql)
	return outcome{result.Rows, err}
}

// fault is what is wrong with Tidemark's outcome, given DuckDB's rows.
func (o outcome) fault(q randsql.Query, want answer.Rows) error {
	if o.err != nil {
		return o.err
	}
	return q.Check(o.rows, want)
}

// compare runs count queries of one database on both engines at once.
func (w *Workload) compare(tidemark, duckDB *engine.Engine, first, count uint64) error {
	database := randsql.NewDatabase(first/queriesPerDatabase, w.scale)
	if _, err := tidemark.Run(engine.SQL(database.Tidemark...)...); err != nil {
		return err
	}
	mode, _ := w.optimizerModes()
	if _, err := duckDB.Run(engine.SQL(append([]string{"SET threads = 1", mode}, database.DuckDB...)...)...); err != nil {
		return err
	}
	queries, got, want := make([]randsql.Query, count), make([]outcome, count), make([]outcome, count)
	for i := range count {
		queries[i] = database.Query(first + i)
	}
	var reference sync.WaitGroup
	reference.Go(func() {
		for i, q := range queries {
			want[i] = ask(duckDB, q.DuckDB)
		}
	})
	for i, q := range queries {
		got[i] = ask(tidemark, q.Tidemark)
	}
	reference.Wait()

	for i, q := range queries {
		number := first + uint64(i)
		fault := got[i].fault(q, want[i].rows)
		if want[i].err == nil && got[i].err == nil && fault != nil {
			want[i].err = w.contradiction(duckDB, q, got[i].rows)
		}
		if want[i].err != nil {
			w.unanswered++
			reason, _, _ := strings.Cut(want[i].err.Error(), "\n")
			log.Printf("DuckDB fails on query %d: %s", number, reason)
			continue
		}
		if fault == nil {
			w.agreed++
			w.withRows += uint64(min(len(want[i].rows), 1))
			continue
		}
		if ask(tidemark, "SELECT 1").err != nil {
			return fmt.Errorf("lost Tidemark, at query %d or after it: %w", number, fault)
		}
		q, fault = w.reduce(tidemark, duckDB, q, fault, got[i].err != nil)
		if err := w.printFailure(database, number, q, fault); err != nil {
			return err
		}
		if w.failed++; w.failed == w.maxFailures {
			break
		}
	}
	return nil
}

// optimizerModes returns the statement that gives DuckDB its usual mode, and the one for a second
// opinion. On small tables its optimizer costs more than it saves.
func (w *Workload) optimizerModes() (usual, other string) {
	const on, off = "PRAGMA enable_optimizer", "PRAGMA disable_optimizer"
	if w.scale == 1 {
		return off, on
	}
	return on, off
}

// contradiction is an error if DuckDB, which has just rejected Tidemark's rows, gives those very
// rows in its other mode.
func (w *Workload) contradiction(duckDB *engine.Engine, q randsql.Query, rows answer.Rows) error {
	usual, other := w.optimizerModes()
	second, secondErr := duckDB.Run(engine.SQL(other, q.DuckDB)...)
	if _, err := duckDB.Query(usual); err != nil {
		return err
	}
	if secondErr == nil && q.Check(rows, second.Rows) == nil {
		return errors.New("it gives Tidemark's answer only after " + other)
	}
	return nil
}

// reduce shortens a failing query. An error stays an error, and a wrong answer a wrong answer.
func (w *Workload) reduce(tidemark, duckDB *engine.Engine, q randsql.Query, fault error, isError bool) (randsql.Query, error) {
	q = q.Reduce(func(candidate randsql.Query) bool {
		got := ask(tidemark, candidate.Tidemark)
		if isError != (got.err != nil) {
			return false
		}
		want := ask(duckDB, candidate.DuckDB)
		candidateFault := got.fault(candidate, want.rows)
		if want.err != nil || candidateFault == nil || !isError && w.contradiction(duckDB, candidate, got.rows) != nil {
			return false
		}
		fault = candidateFault
		return true
	})
	return q, fault
}

func (w *Workload) printFailure(database *randsql.Database, number uint64, q randsql.Query, fault error) error {
	prefix := filepath.Join(string(w.store), fmt.Sprint("random-database", number/queriesPerDatabase))
	for suffix, statements := range map[string][]string{"-tidemark.sql": database.Tidemark, "-duckdb.sql": database.DuckDB} {
		if err := os.WriteFile(prefix+suffix, []byte(strings.Join(statements, ";\n")+";\n"), 0o600); err != nil {
			return err
		}
	}
	_, err := fmt.Printf("FAILED: %v\n  replay:   random --scale %d --first %d --queries 1\n  tables:   %s-*.sql\n  Tidemark: %s\n  DuckDB:   %s\n",
		fault, w.scale, number, prefix, q.Tidemark, q.DuckDB)
	return err
}
