// Package result is the workload that hands a large result to a Go client.
package result

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"tidemark/bench/internal/answer"
	"tidemark/bench/internal/engine"
	"tidemark/bench/internal/report"
)

const tableColumns = "(id BIGINT NOT NULL, quantity INT NOT NULL, price DECIMAL(12,2) NOT NULL, ratio DOUBLE NOT NULL, " +
	"day DATE NOT NULL, moment DATETIME NOT NULL, name VARCHAR(40) NOT NULL)"

// values makes the row of the number n, in words that both engines read alike.
const values = "n, n * 7919 % 1000, CAST(n * 104729 % 10000000 AS DECIMAL(12,0)) * 0.01, CAST(n AS DOUBLE) / 7, " +
	"DATE '2020-01-01' + INTERVAL (n * 31 % 2000) DAY, TIMESTAMP '2020-01-01 00:00:00' + INTERVAL (n * 13) SECOND, " +
	"concat('customer-', n * 15485863 % 1000000007)"

// Each query starts with id, by which rows are sampled.
var queries = []struct{ name, columns string }{
	{"all types", "*"}, {"integers", "id, quantity"}, {"decimals", "id, price"}, {"doubles", "id, ratio"},
	{"dates", "id, day, moment"}, {"strings", "id, name"},
}

// Workload is the result workload and its options.
type Workload struct {
	rows, runs int
	samples    map[string]answer.Rows // of the first engine, by query
	// withEmbedded runs Tidemark inside a client.
	withEmbedded func(use func(*engine.Engine) error) error
}

// Engines lists Tidemark and the peer that has a Go client of its own.
func (*Workload) Engines() []engine.Kind { return []engine.Kind{engine.Tidemark, engine.DuckDB} }

// Flags declares the workload's options.
func (w *Workload) Flags(flags *flag.FlagSet) {
	flags.IntVar(&w.rows, "rows", 5_000_000, "rows in the result")
	flags.IntVar(&w.runs, "runs", 3, "runs of each query, of which the best counts")
}

// Prepare checks the options.
func (w *Workload) Prepare(ctx context.Context, options engine.Options) error {
	if w.rows < 1 || w.runs < 1 || options.Keep != "" {
		return errors.New("result wants at least one row and one run, and cannot use --keep")
	}
	w.samples = map[string]answer.Rows{}
	w.withEmbedded = func(use func(*engine.Engine) error) error {
		embedded, err := engine.Install(ctx, engine.Embedded, options)
		if err != nil {
			return err
		}
		return embedded.With(ctx, use)
	}
	return nil
}

// Title states the options.
func (w *Workload) Title() string { return fmt.Sprintf("result: %d rows, best of %d", w.rows, w.runs) }

// Run measures one engine. DuckDB has one way to hand rows over, which stands against all three of Tidemark's.
func (w *Workload) Run(e *engine.Engine) (report.Column, error) {
	column := report.Column{Engine: e.Kind}
	if e.Kind == engine.DuckDB {
		err := w.read(e, &column, "text", "binary", "embedded")
		if err == nil {
			err = w.drill(e, &column)
		}
		return column, err
	}
	if err := w.read(e, &column, "text", "binary"); err != nil {
		return column, err
	}
	err := w.withEmbedded(func(e *engine.Engine) error {
		if err := w.read(e, &column, "embedded"); err != nil {
			return err
		}
		return w.drill(e, &column)
	})
	return column, err
}

func createTable(kind engine.Kind, name string) string {
	if kind == engine.DuckDB {
		return "CREATE TABLE " + name + " " + tableColumns
	}
	return "CREATE TABLE " + name + " " + tableColumns + " DUPLICATE KEY (id) DISTRIBUTED BY HASH (id) BUCKETS 2"
}

// numbers is a table with the column n, from 0.
func numbers(kind engine.Kind, count int) string {
	if kind == engine.DuckDB {
		return fmt.Sprintf("range(%d) r(n)", count)
	}
	return fmt.Sprintf(`(SELECT number AS n FROM numbers("number" = "%d")) r`, count)
}

func (w *Workload) read(e *engine.Engine, column *report.Column, ways ...string) error {
	settle := "ADMIN COMPACT TABLE t"
	if e.Kind == engine.DuckDB {
		settle = "CHECKPOINT"
	}
	if _, err := e.Run(engine.SQL(createTable(e.Kind, "t"), "INSERT INTO t SELECT "+values+" FROM "+numbers(e.Kind, w.rows), settle)...); err != nil {
		return err
	}
	for _, query := range queries {
		var best, cpu time.Duration
		for i, way := range ways {
			if e.Kind != engine.DuckDB || i == 0 {
				statement := engine.Statement{SQL: "SELECT " + query.columns + " FROM t", Sampled: true, Prepared: way == "binary"}
				var err error
				if best, cpu, err = w.measure(e, statement); err != nil {
					return err
				}
			}
			name := query.name + " (" + way + ")"
			column.Figures = append(column.Figures, report.Figure{Name: name + ", ms", Value: best.Seconds() * 1000})
			if e.Kind == engine.Tidemark {
				column.Figures = append(column.Figures, report.Figure{Name: name + ", server CPU ms", Value: cpu.Seconds() * 1000})
			}
		}
	}
	return nil
}

// measure returns the best time of a statement, and the engine's mean processor time.
func (w *Workload) measure(e *engine.Engine, statement engine.Statement) (best, cpu time.Duration, err error) {
	before, err := e.CPUTime()
	best = math.MaxInt64
	for run := 0; run < w.runs && err == nil; run++ {
		var result engine.Result
		if result, err = e.Run(statement); err == nil {
			best, err = min(best, result.Elapsed), w.check(statement.SQL, result.Rows)
		}
	}
	after, cpuErr := e.CPUTime()
	return best, (after - before) / time.Duration(w.runs), errors.Join(err, cpuErr)
}

// check compares a sample with the first that the query gave.
func (w *Workload) check(query string, sample answer.Rows) error {
	if count := sample[len(sample)-1][0]; count != strconv.Itoa(w.rows) {
		return fmt.Errorf("%s gave %s rows, want %d", query, count, w.rows)
	}
	slices.SortFunc(sample, slices.Compare)
	if w.samples[query] == nil {
		w.samples[query] = sample
	}
	if err := answer.Check(sample, w.samples[query]); err != nil {
		return fmt.Errorf("%s differs from the first run: %w", query, err)
	}
	return nil
}
