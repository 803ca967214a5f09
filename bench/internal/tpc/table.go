package tpc

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"tidemark/bench/internal/engine"
)

// table is a table as DuckDB's catalog describes it, with the key columns moved to the front.
type table struct {
	Name    string
	Key     []string
	Columns []column
	Rows    string
}

type column struct {
	Name, Type string
	NotNull    bool
}

// describeTables reads the catalog of a DuckDB that has generated the tables.
func describeTables(duckDB *engine.Engine, keys map[string][]string) ([]table, error) {
	result, err := duckDB.Query("SELECT table_name FROM duckdb_tables() ORDER BY ALL")
	if err != nil {
		return nil, err
	}
	tables := make([]table, len(result.Rows))
	for i, row := range result.Rows {
		tables[i] = table{Name: row[0], Key: keys[row[0]]}
		if err := tables[i].describe(duckDB); err != nil {
			return nil, fmt.Errorf("describing %s: %w", row[0], err)
		}
	}
	return tables, nil
}

func (t *table) describe(duckDB *engine.Engine) error {
	result, err := duckDB.Query(`SELECT name, type, "notnull", pk FROM pragma_table_info(` + engine.Quote(t.Name) + ") ORDER BY cid")
	if err != nil {
		return err
	}
	var values []column
	for _, row := range result.Rows {
		c := column{Name: row[0], Type: row[1], NotNull: row[2] == "1"}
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
	t.Rows, err = t.count(duckDB)
	return err
}

func (t table) count(e *engine.Engine) (string, error) {
	result, err := e.Query("SELECT count(*) FROM " + t.Name)
	if err != nil {
		return "", err
	}
	return result.Rows[0][0], nil
}

func (t table) file(dir string) string { return filepath.Join(dir, t.Name+".csv") }

func (t table) list(text func(column) string) string {
	texts := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		texts[i] = text(c)
	}
	return strings.Join(texts, ", ")
}

// csvOptions describes Stream Load's default format to DuckDB. No generated text holds a tab or a
// line end, so nothing needs quoting.
const csvOptions = `FORMAT csv, HEADER false, DELIMITER '\t', QUOTE '', ESCAPE '', NULLSTR '\N'`

func (t table) export(dir string) string {
	return fmt.Sprintf("COPY (SELECT %s FROM %s ORDER BY %s) TO %s (%s)", t.list(func(c column) string { return c.Name }),
		t.Name, strings.Join(t.Key, ", "), engine.Quote(t.file(dir)), csvOptions)
}

// load makes the table anew from its file, and leaves it compacted.
func (t table) load(kind engine.Kind, dir string) []engine.Statement {
	drop := "DROP TABLE IF EXISTS " + t.Name
	create := fmt.Sprintf("CREATE TABLE %s (%s)", t.Name, t.list(func(c column) string {
		if c.NotNull {
			return c.Name + " " + c.Type + " NOT NULL"
		}
		return c.Name + " " + c.Type
	}))
	if kind == engine.DuckDB {
		fill := fmt.Sprintf("COPY %s FROM %s (%s, AUTO_DETECT false)", t.Name, engine.Quote(t.file(dir)), csvOptions)
		return engine.SQL(drop, create, fill, "ANALYZE "+t.Name, "CHECKPOINT")
	}
	create += fmt.Sprintf(` DUPLICATE KEY(%s) DISTRIBUTED BY HASH(%s) BUCKETS 2 PROPERTIES ("replication_num" = "1")`,
		strings.Join(t.Key, ", "), t.Key[0])
	return []engine.Statement{
		{SQL: drop},
		{SQL: create},
		{Load: &engine.StreamLoad{Table: t.Name, File: t.file(dir)}},
		{SQL: "ADMIN COMPACT TABLE " + t.Name},
	}
}
