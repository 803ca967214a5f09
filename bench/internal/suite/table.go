package suite

import (
	"fmt"
	"path/filepath"
	"strings"

	"tidemark/bench/internal/engine"
)

// Table is a table of a suite. Its key columns come first.
type Table struct {
	Name     string
	Key      []string // tells the rows apart
	SortKey  []string // a prefix of Key; empty: all of it
	Unsorted bool     // whether its file is in another order than the key's
	Columns  []Column
	Rows     string
}

// Column has a type that DuckDB and Tidemark spell alike.
type Column struct {
	Name, Type string
	NotNull    bool
	FewValues  bool // a short enumeration, which ClickHouse has to be told
}

// CSVOptions describes Stream Load's default format to DuckDB. No generated text holds a tab or a
// line end, so nothing needs quoting.
const CSVOptions = `FORMAT csv, HEADER false, DELIMITER '\t', QUOTE '', ESCAPE '', NULLSTR '\N'`

// Count returns the number of rows that an engine has in the table.
func (t Table) Count(e *engine.Engine) (string, error) {
	result, err := e.Query("SELECT count(*) FROM " + t.Name)
	if err != nil {
		return "", err
	}
	return result.Rows[0][0], nil
}

// File is the path of the table's rows in a folder.
func (t Table) File(dir string) string { return filepath.Join(dir, t.Name+".csv") }

// List joins a text for each column with commas.
func (t Table) List(text func(Column) string) string {
	texts := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		texts[i] = text(c)
	}
	return strings.Join(texts, ", ")
}

func (t Table) order() string {
	if len(t.SortKey) > 0 {
		return strings.Join(t.SortKey, ", ")
	}
	return strings.Join(t.Key, ", ")
}

func (c Column) standard() string {
	if c.NotNull {
		return c.Name + " " + c.Type + " NOT NULL"
	}
	return c.Name + " " + c.Type
}

func (c Column) clickHouse() string {
	name := c.Type
	if !c.NotNull {
		name = "Nullable(" + name + ")"
	}
	if c.FewValues {
		name = "LowCardinality(" + name + ")"
	}
	return c.Name + " " + name
}

// create replaces the table. Tidemark would keep the old one in its recycle bin, where it counts as bytes on disk.
func (t Table) create(kind engine.Kind, options string) []engine.Statement {
	drop, column := "DROP TABLE IF EXISTS "+t.Name, Column.standard
	switch kind {
	case engine.Tidemark:
		drop += " FORCE"
	case engine.ClickHouse:
		column = Column.clickHouse
	}
	return engine.SQL(drop, fmt.Sprintf("CREATE TABLE %s (%s) %s", t.Name, t.List(column), options))
}

// Create makes the table anew, and empty.
func (t Table) Create(kind engine.Kind) []engine.Statement {
	switch kind {
	case engine.DuckDB:
		return t.create(engine.DuckDB, "")
	case engine.ClickHouse:
		return t.create(engine.ClickHouse, "ENGINE = MergeTree ORDER BY ("+t.order()+") SETTINGS fsync_after_insert = 1, fsync_part_directory = 1")
	default:
		return t.CreateTidemark("DUPLICATE KEY("+t.order()+")", "")
	}
}

// CreateTidemark is Create with a key model, and properties that each follow a comma.
func (t Table) CreateTidemark(model, properties string) []engine.Statement {
	return t.create(engine.Tidemark,
		fmt.Sprintf(`%s DISTRIBUTED BY HASH(%s) BUCKETS 2 PROPERTIES ("replication_num" = "1"%s)`, model, t.Key[0], properties))
}

// ReadCSV is the DuckDB table function that reads the table's file.
func (t Table) ReadCSV(dir string) string {
	columns := t.List(func(c Column) string { return engine.Quote(c.Name) + ": " + engine.Quote(c.Type) })
	return fmt.Sprintf(`read_csv(%s, columns = {%s}, auto_detect = false, header = false, delim = '\t', quote = '', escape = '', nullstr = '\N')`,
		engine.Quote(t.File(dir)), columns)
}

// InsertFile has ClickHouse read a file in one of its formats.
func (t Table) InsertFile(file, format string) string {
	return fmt.Sprintf("INSERT INTO %s SELECT * FROM file(%s, '%s', %s)", t.Name, engine.Quote(file), format, engine.Quote(t.List(Column.clickHouse)))
}

// load makes the table anew from its file, and leaves it sorted and compacted.
func (t Table) load(kind engine.Kind, dir string) []engine.Statement {
	switch kind {
	case engine.DuckDB:
		text := fmt.Sprintf("COPY %s FROM %s (%s, AUTO_DETECT false)", t.Name, engine.Quote(t.File(dir)), CSVOptions)
		if t.Unsorted {
			text = fmt.Sprintf("INSERT INTO %s FROM %s ORDER BY %s", t.Name, t.ReadCSV(dir), t.order())
		}
		return append(t.Create(kind), engine.SQL(text, "ANALYZE "+t.Name, "CHECKPOINT")...)
	case engine.ClickHouse:
		return append(t.Create(kind), engine.SQL(t.InsertFile(t.File(dir), "TabSeparatedRaw"), "OPTIMIZE TABLE "+t.Name+" FINAL")...)
	default:
		return append(t.Create(kind), t.loadTidemark(dir)...)
	}
}

// loadUnique makes a merge-on-write table, and then writes some of its rows again.
func (t Table) loadUnique(dir, replaced string) []engine.Statement {
	statements := append(t.CreateUnique(), t.loadTidemark(dir)...)
	statements = append(statements, engine.Statement{Load: &engine.StreamLoad{Table: t.Name, File: t.File(replaced)}})
	for _, s := range statements {
		if s.Load != nil {
			s.Load.Database = uniqueDatabase
		}
	}
	return statements
}

// CreateUnique is Create for a merge-on-write table in Tidemark.
func (t Table) CreateUnique() []engine.Statement {
	return t.CreateTidemark("UNIQUE KEY("+strings.Join(t.Key, ", ")+")", `, "enable_unique_key_merge_on_write" = "true"`)
}

func (t Table) loadTidemark(dir string) []engine.Statement {
	return []engine.Statement{{Load: &engine.StreamLoad{Table: t.Name, File: t.File(dir)}}, {SQL: "ADMIN COMPACT TABLE " + t.Name}}
}
