//go:build writers

package writers

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tidemark/bench/internal/engine"
)

// writeNestedRows leaves only scalars NULL, as ClickHouse must.
func writeNestedRows(file string) error {
	r := rand.New(rand.NewPCG(3, 4))
	some := func(frame string, item func(i int) string) string {
		items := make([]string, r.IntN(4)+r.IntN(3000)/2999*200)
		for i := range items {
			items[i] = item(i)
		}
		return frame[:1] + strings.Join(items, ",") + frame[1:]
	}
	orNull := func(text string) string { return []string{"null", text, text, text}[r.IntN(4)] }
	number := func(int) string { return orNull(fmt.Sprint(r.Int32() >> r.IntN(32))) }
	var text strings.Builder
	for id := range rowCount {
		grid := some("[]", func(int) string { return some("[]", number) })
		counts := some("{}", func(i int) string { return fmt.Sprintf(`"k%d":%s`, i, number(i)) })
		stops := some("[]", func(int) string {
			return fmt.Sprintf(`{"port":%s,"hours":%s}`, orNull(fmt.Sprintf(`"港 %d"`, r.IntN(30))), some("[]", number))
		})
		fmt.Fprintf(&text, `{"id":%d,"grid":%s,"counts":%s,"stops":%s}`+"\n", id, grid, counts, stops)
	}
	return os.WriteFile(file, []byte(text.String()), 0o600)
}

func TestNestedFilesLoadAsTheirJSONDoes(t *testing.T) {
	dir, rows := t.TempDir(), filepath.Join(t.TempDir(), "rows.json")
	if err := writeNestedRows(rows); err != nil {
		t.Fatal(err)
	}
	python(t, "testdata/nested.py", rows, dir)
	statements := map[engine.Kind][]string{}
	for _, version := range []string{"v1", "v2"} {
		statements[engine.DuckDB] = append(statements[engine.DuckDB], fmt.Sprintf(
			`COPY (FROM read_json(%s, columns = {id: 'BIGINT', grid: 'INT[][]', counts: 'MAP(VARCHAR, BIGINT)', stops: 'STRUCT(port VARCHAR, hours DOUBLE[])[]'}))
			TO %s (PARQUET_VERSION %s, ROW_GROUP_SIZE 12288)`, engine.Quote(rows), engine.Quote(filepath.Join(dir, "duckdb-"+version+".parquet")), version))
	}
	const structure = "id Int64, grid Array(Array(Nullable(Int32))), counts Map(String, Nullable(Int64)), " +
		"stops Array(Tuple(port Nullable(String), hours Array(Nullable(Float64))))"
	for suffix, format := range map[string]string{"parquet": "Parquet", "orc": "ORC", "arrow": "ArrowStream"} {
		statements[engine.ClickHouse] = append(statements[engine.ClickHouse], fmt.Sprintf("INSERT INTO FUNCTION file(%s, %s) SELECT * FROM file(%s, JSONEachRow, %s)",
			engine.Quote(filepath.Join(dir, "clickhouse."+suffix)), format, engine.Quote(rows), engine.Quote(structure)))
	}
	writeWithPeers(t, statements)
	compareLoads(t, dir, rows, "json", "grid ARRAY<ARRAY<INT>>, counts MAP<STRING,BIGINT>, stops ARRAY<STRUCT<port:STRING,hours:ARRAY<DOUBLE>>>")
	compareLoads(t, dir, rows, "json", "grid JSON, counts VARIANT, stops JSON")
}
