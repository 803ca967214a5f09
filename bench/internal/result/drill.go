package result

import (
	"fmt"
	"strings"

	"tidemark/bench/internal/answer"
	"tidemark/bench/internal/engine"
	"tidemark/bench/internal/report"
)

const (
	keys    = 1_000_000
	lookups = 20_000
	writes  = 2_000
)

// drill times the other things that a program does with a database in its own process.
func (w *Workload) drill(e *engine.Engine, column *report.Column) error {
	keyed, upsert := "CREATE TABLE k (id BIGINT PRIMARY KEY, n BIGINT)", "INSERT OR REPLACE INTO k VALUES (?, 0)"
	if e.Kind == engine.Embedded {
		keyed, upsert = "CREATE TABLE k (id BIGINT, n BIGINT) UNIQUE KEY (id) DISTRIBUTED BY HASH (id) BUCKETS 2", "INSERT INTO k VALUES (?, 0)"
	}
	// The appenders have no form of decimals in common.
	plain := strings.Replace(createTable(e.Kind, "a"), "DECIMAL(12,2)", "BIGINT", 1)
	if _, err := e.Run(engine.SQL(keyed, "INSERT INTO k SELECT n, n * 3 FROM "+numbers(e.Kind, keys), plain)...); err != nil {
		return err
	}
	for _, step := range []struct {
		name  string
		scale float64 // from seconds
		timed engine.Statement
		check string
	}{
		{"a lookup (embedded), µs", 1e6 / lookups, engine.Statement{SQL: "SELECT n FROM k WHERE id = ?", Repeats: lookups, Keys: keys}, ""},
		{"a one-row upsert (embedded), µs", 1e6 / writes, engine.Statement{SQL: upsert, Repeats: writes, Keys: keys}, "SELECT count(*), sum(n) FROM k"},
		{"appending the rows (embedded), ms", 1e3, engine.Statement{SQL: "a", Appends: w.rows},
			"SELECT count(*), sum(quantity), sum(price), max(ratio), max(day), max(moment), max(name) FROM a"},
	} {
		result, err := e.Run(step.timed)
		column.Figures = append(column.Figures, report.Figure{Name: step.name, Value: result.Elapsed.Seconds() * step.scale})
		if err == nil && step.check != "" {
			result, err = e.Query(step.check)
		}
		if err != nil {
			return err
		}
		if w.samples[step.name] == nil {
			w.samples[step.name] = result.Rows
		}
		if err := answer.Check(result.Rows, w.samples[step.name]); err != nil {
			return fmt.Errorf("%s differs between the engines: %w", step.name, err)
		}
	}
	return nil
}
