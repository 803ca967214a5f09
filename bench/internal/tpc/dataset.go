package tpc

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tidemark/bench/internal/cache"
	"tidemark/bench/internal/engine"
	"tidemark/bench/internal/suite"
)

func (b benchmark) open(ctx context.Context, store cache.Dir, scale float64) (*suite.Dataset, error) {
	d := &suite.Dataset{}
	var err error
	d.Dir, err = suite.Derive(ctx, store, fmt.Sprintf("%s1-scale%g", b.name, scale), d, func(duckDB *engine.Engine, dir string) error {
		return b.export(duckDB, scale, d, dir)
	})
	if err != nil {
		return nil, err
	}
	for _, t := range d.Tables {
		for i, c := range t.Columns {
			t.Columns[i].FewValues = slices.Contains(b.enumerations, c.Name)
		}
	}
	return d, adapt(d.Queries, b.rewrites(scale))
}

// export has DuckDB generate the tables, and writes each to a file in key order.
func (b benchmark) export(duckDB *engine.Engine, scale float64, d *suite.Dataset, dir string) error {
	texts, err := duckDB.Run(engine.SQL(fmt.Sprintf(b.generate, scale), "SELECT query FROM "+b.name+"_queries() ORDER BY query_nr")...)
	if err != nil {
		return err
	}
	for _, row := range texts.Rows {
		d.Queries = append(d.Queries, strings.TrimRight(row[0], "; \n"))
	}
	names, err := duckDB.Query("SELECT table_name FROM duckdb_tables() ORDER BY ALL")
	if err != nil {
		return err
	}
	for _, row := range names.Rows {
		t, err := describe(duckDB, row[0], b.keys[row[0]])
		if err != nil {
			return fmt.Errorf("describing %s: %w", row[0], err)
		}
		_, err = duckDB.Run(engine.SQL(fmt.Sprintf("COPY (SELECT %s FROM %s ORDER BY %s) TO %s (%s)",
			t.List(func(c suite.Column) string { return c.Name }), t.Name, strings.Join(t.Key, ", "), engine.Quote(t.File(dir)), suite.CSVOptions))...)
		if err != nil {
			return err
		}
		d.Tables = append(d.Tables, t)
	}
	return nil
}

// describe reads a table from DuckDB's catalog, and moves its key columns to the front.
func describe(duckDB *engine.Engine, name string, key []string) (suite.Table, error) {
	t := suite.Table{Name: name, Key: key}
	result, err := duckDB.Query(`SELECT name, type, "notnull", pk FROM pragma_table_info(` + engine.Quote(name) + ") ORDER BY cid")
	if err != nil {
		return t, err
	}
	var values []suite.Column
	for _, row := range result.Rows {
		c := suite.Column{Name: row[0], Type: row[1], NotNull: row[2] == "1"}
		if row[3] == "1" {
			t.Key = append(t.Key, c.Name)
		}
		if slices.Contains(t.Key, c.Name) {
			t.Columns = append(t.Columns, c)
		} else {
			values = append(values, c)
		}
	}
	t.Columns = append(t.Columns, values...)
	t.Rows, err = t.Count(duckDB)
	return t, err
}
