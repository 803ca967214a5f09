package functions

import (
	"strings"

	"tidemark/bench/internal/engine"
	"tidemark/bench/internal/suite"
)

// listsTable has nested columns, with a row for each of samples.
const listsTable = "lists"

// listColumns gives each column's type in Tidemark, and its values in Tidemark's SQL and then in DuckDB's.
var listColumns = []struct{ name, kind, ours, theirs string }{
	{"id", "BIGINT", "id", "id"},
	{"part", "INT", "part", "part"},
	{"tiny", "INT", "tiny", "tiny"},
	{"m", "INT", "m", "m"},
	{"ints", "ARRAY<INT>", "array_slice([n, m, tiny, part, n % 100, m % 1000, m % 7, n % 9999, part % 10], 1, m % 10)",
		"[n, m, tiny, part, n % 100, m % 1000, m % 7, n % 9999, part % 10][1 : m % 10]"},
	{"gaps", "ARRAY<INT>", "array_slice([gap, part, tiny, m % 7, gap % 10, part % 20, n % 100, m, n], 1, m % 10)",
		"[gap, part, tiny, m % 7, gap % 10, part % 20, n % 100, m, n][1 : m % 10]"},
	{"reals", "ARRAY<DOUBLE>", "[x, y, x * y, x - y, y * y, x / 7]", "[x, y, x * y, x - y, y * y, x / 7]"},
	{"point", "ARRAY<DOUBLE>", "[y, x, y / 3, x + y, x * x, y * 5]", "[y, x, y / 3, x + y, x * x, y * 5]"},
	{"words", "ARRAY<STRING>", "split_by_string(phrase, ' ')", "string_split(phrase, ' ')"},
	{"tokens", "ARRAY<STRING>", "array_slice([digits, stamp, concat(kind, m)], 1, tiny % 4)", "[digits, stamp, concat(kind, m)][1 : tiny % 4]"},
	{"grid", "ARRAY<ARRAY<INT>>", "[[n, m], [tiny], [part, m, n]]", "[[n, m], [tiny], [part, m, n]]"},
	{"attrs", "MAP<STRING,INT>", "map(kind, n, port, m, 'depth', tiny, 'berth', part)", "map([kind, port, 'depth', 'berth'], [n, m, tiny, part])"},
	{"ship", "STRUCT<name:STRING,tons:INT>", "struct(port, m)", "{'name': port, 'tons': m}"},
	{"raw", "STRING", documentText, documentText},
	{"doc", "JSON", documentText, documentText + "::JSON"},
	{"bag", "VARIANT", documentText, documentText + "::JSON"},
}

const documentText = `concat('{"id":', id, ',"kind":"', kind, '","ship":{"port":"', port, '","tons":', m, ',"price":', price, ',"crew":[',
	tiny, ',', part, ',', n, ']},"url":"', url, '","late":', CASE WHEN flag THEN 'true' ELSE 'false' END, ',"note":null}')`

func columnNames() (names []string) {
	for _, c := range columns {
		names = append(names, c.name)
	}
	for _, c := range listColumns {
		names = append(names, c.name)
	}
	return names
}

// loadLists fills the table from samples, unless a kept database already holds it.
func loadLists(e *engine.Engine, rows string) error {
	if have, err := (suite.Table{Name: listsTable}).Count(e); err == nil && have == rows {
		return nil
	}
	var definitions, ours, theirs []string
	for _, c := range listColumns {
		definitions, ours, theirs = append(definitions, c.name+" "+c.kind), append(ours, c.ours), append(theirs, c.theirs+" AS "+c.name)
	}
	statements := []string{"DROP TABLE IF EXISTS " + listsTable}
	if e.Kind == engine.DuckDB {
		statements = append(statements, "CREATE TABLE "+listsTable+" AS SELECT "+strings.Join(theirs, ", ")+" FROM samples", "CHECKPOINT")
	} else {
		statements = append(statements,
			"CREATE TABLE "+listsTable+" ("+strings.Join(definitions, ", ")+") DUPLICATE KEY(id) DISTRIBUTED BY HASH(id) BUCKETS 2",
			"INSERT INTO "+listsTable+" SELECT "+strings.Join(ours, ", ")+" FROM samples", "ADMIN COMPACT TABLE "+listsTable)
	}
	_, err := e.Run(engine.SQL(statements...)...)
	return err
}
