// Package metadata is the workload that creates many tables and lists them, as BI tools do.
package metadata

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"strings"
	"time"

	"tidemark/bench/internal/engine"
	"tidemark/bench/internal/report"
)

const (
	columnsPerTable = 20
	runs            = 5
	// steps is how many equal parts the tables are created in, of which the first and the last are reported.
	steps = 10
)

var columnTypes = []string{"INT", "VARCHAR(40)", "DECIMAL(12,2)", "DATETIME", "DOUBLE"}

// Workload is the metadata workload and its options.
type Workload struct{ tables int }

// Engines lists Tidemark alone.
func (*Workload) Engines() []engine.Kind { return []engine.Kind{engine.Tidemark} }

// Flags declares the workload's options.
func (w *Workload) Flags(flags *flag.FlagSet) {
	flags.IntVar(&w.tables, "tables", 5000, "tables to create, a multiple of 10")
}

// Prepare checks the options.
func (w *Workload) Prepare(_ context.Context, options engine.Options) error {
	if w.tables < steps || w.tables%steps != 0 || options.Keep != "" {
		return errors.New("metadata wants a multiple of 10 tables, and cannot use --keep")
	}
	return nil
}

// Title states the options.
func (w *Workload) Title() string {
	return fmt.Sprintf("metadata: %d tables of %d columns, best of %d", w.tables, columnsPerTable, runs)
}

// Run measures one engine.
func (w *Workload) Run(e *engine.Engine) (report.Column, error) {
	column := report.Column{Engine: e.Kind}
	record := func(name string, took time.Duration) {
		column.Figures = append(column.Figures, report.Figure{Name: name + ", ms", Value: took.Seconds() * 1000})
	}
	perStep := w.tables / steps
	for step := range steps {
		result, err := e.Run(definitions(step*perStep, perStep)...)
		if err != nil {
			return column, err
		}
		if step == 0 || step == steps-1 {
			record(fmt.Sprintf("create a table, after %d", step*perStep), result.Elapsed/time.Duration(perStep))
		}
	}
	const columns, here = "information_schema.columns", " WHERE table_schema = database()"
	for _, query := range []struct {
		name, sql string
		rows      int
	}{
		{"all columns, in full", "SELECT * FROM " + columns + here, w.tables * columnsPerTable},
		{"all columns, names and types in order", "SELECT table_name, column_name, data_type FROM " + columns + here +
			" ORDER BY table_name, ordinal_position", w.tables * columnsPerTable},
		{"one table's columns", "SELECT * FROM " + columns + here + " AND table_name = 't7'", columnsPerTable},
		{"one table's columns, by LIKE", "SELECT * FROM " + columns + here + " AND table_name LIKE '_7'", columnsPerTable},
		{"all tables, in full", "SELECT * FROM information_schema.tables" + here, w.tables},
		{"SHOW FULL TABLES", "SHOW FULL TABLES", w.tables},
	} {
		took, err := best(e, query.sql, query.rows)
		if err != nil {
			return column, err
		}
		record(query.name, took)
	}
	return column, nil
}

func definitions(first, count int) []engine.Statement {
	var columns, texts []string
	for i := 1; i < columnsPerTable; i++ {
		columns = append(columns, fmt.Sprintf("c%d %s", i, columnTypes[i%len(columnTypes)]))
	}
	for i := range count {
		texts = append(texts, fmt.Sprintf("CREATE TABLE t%d (id BIGINT, %s) UNIQUE KEY (id)", first+i, strings.Join(columns, ", ")))
	}
	return engine.SQL(texts...)
}

func best(e *engine.Engine, query string, rows int) (time.Duration, error) {
	took := time.Duration(math.MaxInt64)
	for range runs {
		result, err := e.Query(query)
		if err != nil {
			return 0, err
		}
		if len(result.Rows) != rows {
			return 0, fmt.Errorf("%s gave %d rows, want %d", query, len(result.Rows), rows)
		}
		took = min(took, result.Elapsed)
	}
	return took, nil
}
