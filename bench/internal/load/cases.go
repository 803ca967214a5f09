package load

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"tidemark/bench/internal/engine"
	"tidemark/bench/internal/suite"
)

// encoding is one way of writing the rows to a file, and how each engine is told of it.
type encoding struct {
	// name is that of the file. The generator's own has none, and DuckDB writes the others.
	name string
	// write and read are the options of DuckDB's COPY.
	write, read string
	clickHouse  string
	headers     map[string]string
}

const noSniffing = ", AUTO_DETECT false"

var (
	plain   = encoding{read: suite.CSVOptions + noSniffing, clickHouse: "TabSeparatedRaw"}
	lines   = encoding{"events.json", "FORMAT json", "FORMAT json", "JSONEachRow", map[string]string{"format": "json"}}
	parquet = encoding{"events.parquet", "FORMAT parquet", "FORMAT parquet", "Parquet", map[string]string{"format": "parquet"}}
	gzipped = encoding{"events.csv.gz", suite.CSVOptions + ", COMPRESSION gzip", plain.read, plain.clickHouse, map[string]string{"compress_type": "gz"}}
	quoted  = encoding{
		name:       "quoted.csv",
		write:      "FORMAT csv, HEADER false, FORCE_QUOTE *",
		read:       `FORMAT csv, HEADER false, DELIMITER ',', QUOTE '"', ESCAPE '"', NULLSTR '\N'` + noSniffing,
		clickHouse: "CSV",
		headers:    map[string]string{"column_separator": ",", "enclose": `"`},
	}
)

// loadCase is one timed way of filling the table.
type loadCase struct {
	name     string
	encoding encoding
	// create and send, if not nil, replace the usual table and Stream Load. Only Tidemark runs such a case.
	create func(t suite.Table) []engine.Statement
	send   func(e *engine.Engine, t suite.Table, file string) (engine.Result, error)
	// groups is set if the table keeps one row for each value of the sort key.
	groups bool
}

// headline is how many of the first cases make up the mean.
const headline = 3

var cases = []loadCase{
	{name: "csv", encoding: plain},
	{name: "json", encoding: lines},
	{name: "parquet", encoding: parquet},
	{name: "quoted", encoding: quoted},
	{name: "gzip", encoding: gzipped},
	{name: "unique", encoding: plain, create: suite.Table.CreateUnique},
	{name: "aggregate", encoding: plain, create: createAggregate, groups: true},
	{name: "infile", encoding: plain, send: sendInfile},
	{name: "kafka", encoding: plain, send: sendByKafka},
}

func (c loadCase) runsOn(kind engine.Kind) bool {
	return kind == engine.Tidemark || (c.create == nil && c.send == nil)
}

// fill returns once the file's rows are durable.
func (c loadCase) fill(e *engine.Engine, t suite.Table, file string) (engine.Result, error) {
	switch {
	case c.send != nil:
		return c.send(e, t, file)
	case e.Kind == engine.DuckDB:
		return e.Run(engine.SQL(fmt.Sprintf("COPY %s FROM %s (%s)", t.Name, engine.Quote(file), c.encoding.read))...)
	case e.Kind == engine.ClickHouse:
		return e.Run(engine.SQL(t.InsertFile(file, c.encoding.clickHouse))...)
	default:
		return e.Run(engine.Statement{Load: &engine.StreamLoad{Table: t.Name, File: file, Headers: c.encoding.headers}})
	}
}

// aggregation is how an Aggregate table combines a column, or empty for a key.
func aggregation(t suite.Table, c suite.Column) string {
	switch {
	case slices.Contains(t.SortKey, c.Name):
		return ""
	case strings.HasPrefix(c.Type, "DECIMAL"):
		return "SUM"
	default:
		return "MAX"
	}
}

func createAggregate(t suite.Table) []engine.Statement {
	t.Columns = slices.Clone(t.Columns)
	for i, c := range t.Columns {
		t.Columns[i].Type += " " + aggregation(t, c)
	}
	return t.CreateTidemark("AGGREGATE KEY("+strings.Join(t.SortKey, ", ")+")", "")
}

func sendInfile(e *engine.Engine, t suite.Table, file string) (engine.Result, error) {
	mysql.RegisterLocalFile(file)
	defer mysql.DeregisterLocalFile(file)
	return e.Run(engine.SQL(fmt.Sprintf("LOAD DATA LOCAL INFILE %s INTO TABLE %s", engine.Quote(file), t.Name))...)
}
