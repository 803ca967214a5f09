//go:build writers

package writers

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"tidemark/bench/internal/answer"
	"tidemark/bench/internal/cache"
	"tidemark/bench/internal/engine"
)

const rowCount = 20_000

// column has its type in each program.
type column struct {
	name, tidemark, duckDB, clickHouse, arrow string
	value                                     func(r *rand.Rand) string
}

// integers favour small values, with a few of any size, as run-length and delta encodings expect.
func integers(bits int, signed bool) func(*rand.Rand) string {
	return func(r *rand.Rand) string {
		shift := 64 - bits
		if r.IntN(30) != 0 {
			shift = 60
		}
		if signed {
			return fmt.Sprint(int64(r.Uint64()) >> shift)
		}
		return fmt.Sprint(r.Uint64() >> shift)
	}
}

func decimals(precision, scale int) func(*rand.Rand) string {
	return func(r *rand.Rand) string {
		digits := fmt.Sprintf("%019d%019d", r.Int64(), r.Int64())
		return "-"[:r.IntN(2)] + digits[:1+r.IntN(precision-scale)] + "." + digits[38-scale:]
	}
}

// times lie from 1906 to 2096.
func times(layout string) func(*rand.Rand) string {
	return func(r *rand.Rand) string { return time.Unix(r.Int64N(6e9)-2e9, r.Int64N(1e9)).UTC().Format(layout) }
}

var columns = []column{
	{"flag", "BOOLEAN", "BOOLEAN", "Bool", "bool", func(r *rand.Rand) string { return fmt.Sprint(r.IntN(2) == 0) }},
	{"i8", "TINYINT", "TINYINT", "Int8", "int8", integers(8, true)},
	{"i16", "SMALLINT", "SMALLINT", "Int16", "int16", integers(16, true)},
	{"i32", "INT", "INTEGER", "Int32", "int32", integers(32, true)},
	{"i64", "BIGINT", "BIGINT", "Int64", "int64", integers(64, true)},
	{"u8", "SMALLINT", "UTINYINT", "UInt8", "uint8", integers(8, false)},
	{"u16", "INT", "USMALLINT", "UInt16", "uint16", integers(16, false)},
	{"u32", "BIGINT", "UINTEGER", "UInt32", "uint32", integers(32, false)},
	{"u64", "LARGEINT", "UBIGINT", "UInt64", "uint64", integers(64, false)},
	{"f32", "FLOAT", "FLOAT", "Float32", "float32", func(r *rand.Rand) string { return fmt.Sprint(float64(r.IntN(1e5)-5e4) / 8) }},
	{"f64", "DOUBLE", "DOUBLE", "Float64", "float64", func(r *rand.Rand) string { return fmt.Sprintf("%.3f", float64(r.Int32())/8) }},
	{"d9", "DECIMAL(9,2)", "DECIMAL(9,2)", "Decimal(9,2)", "9,2", decimals(9, 2)},
	{"d18", "DECIMAL(18,4)", "DECIMAL(18,4)", "Decimal(18,4)", "18,4", decimals(18, 4)},
	{"d38", "DECIMAL(38,10)", "DECIMAL(38,10)", "Decimal(38,10)", "38,10", decimals(38, 10)},
	{"on_day", "DATE", "DATE", "Date32", "date32", times(time.DateOnly)},
	{"at_s", "DATETIME", "TIMESTAMP_S", "DateTime64(0,'UTC')", "timestamp[s]", times(time.DateTime)},
	{"at_ms", "DATETIME(3)", "TIMESTAMP_MS", "DateTime64(3,'UTC')", "timestamp[ms]", times(time.DateTime + ".000")},
	{"at_us", "DATETIME(6)", "TIMESTAMP", "DateTime64(6,'UTC')", "timestamp[us]", times(time.DateTime + ".000000")},
	{"at_ns", "DATETIME(6)", "TIMESTAMP_NS", "DateTime64(9,'UTC')", "timestamp[ns]", times(time.DateTime + ".000000000")},
	{"kind", "VARCHAR(20)", "VARCHAR", "String", "string", func(r *rand.Rand) string { return []string{"ebb", "flood", "大潮"}[r.IntN(3)] }},
	{"note", "STRING", "VARCHAR", "String", "string", func(r *rand.Rand) string { return fmt.Sprint(strings.Repeat("é-", r.IntN(50)), r.Int32()) }},
}

func list(separator string, item func(column) string) string {
	var items []string
	for _, c := range columns {
		items = append(items, item(c))
	}
	return strings.Join(items, separator)
}

func writeRows(file string) error {
	r := rand.New(rand.NewPCG(1, 2))
	var text strings.Builder
	for id := range rowCount {
		fmt.Fprintf(&text, "%d\t%s\n", id, list("\t", func(c column) string {
			if id/5000 == 1 && r.IntN(5) == 0 || id/100 == 150 { // some NULLs, and later nothing else
				return answer.Null
			}
			return c.value(r)
		}))
	}
	return os.WriteFile(file, []byte(text.String()), 0o600)
}

func duckDBStatements(dir, rows string) (statements []string) {
	source := fmt.Sprintf(`FROM read_csv(%s, delim = '\t', nullstr = '\N', header = false, columns = {id: 'BIGINT', %s})`,
		engine.Quote(rows), list(", ", func(c column) string { return c.name + ": " + engine.Quote(c.duckDB) }))
	for _, codec := range []string{"uncompressed", "snappy", "gzip", "zstd", "lz4_raw"} {
		for _, version := range []string{"v1", "v2"} {
			file := engine.Quote(filepath.Join(dir, "duckdb-"+codec+"-"+version+".parquet"))
			statements = append(statements, fmt.Sprintf("COPY (%s) TO %s (COMPRESSION %s, PARQUET_VERSION %s, ROW_GROUP_SIZE 12288)", source, file, codec, version))
		}
	}
	return statements
}

func clickHouseStatements(dir, rows string) (statements []string) {
	structure := "id Int64, " + list(", ", func(c column) string { return c.name + " Nullable(" + c.clickHouse + ")" })
	write := func(format, selection string, codecs ...string) {
		for _, codec := range codecs {
			suffix := strings.TrimSuffix(strings.ToLower(format), "stream")
			statements = append(statements, fmt.Sprintf("INSERT INTO FUNCTION file(%s, %s) SELECT %s FROM file(%s, TSV, %s) SETTINGS output_format_%s_compression_method = '%s'",
				engine.Quote(filepath.Join(dir, "clickhouse-"+codec+"."+suffix)), format, selection, engine.Quote(rows), engine.Quote(structure), suffix, codec))
		}
	}
	write("Parquet", "*", "none", "snappy", "gzip", "zstd", "lz4")
	write("ArrowStream", "*", "none", "lz4_frame", "zstd")
	const signed = "* REPLACE (toInt16(u8) AS u8, toInt32(u16) AS u16, toInt64(u32) AS u32, toDecimal128(u64, 0) AS u64)" // ORC has no others
	write("ORC", signed, "none", "zlib", "snappy", "zstd", "lz4")
	return statements
}

func with(t *testing.T, kind engine.Kind, use func(*engine.Engine) error) {
	t.Helper()
	store, err := cache.Open("")
	if err != nil {
		t.Fatal(err)
	}
	installed, err := engine.Install(t.Context(), kind, engine.Options{Cache: store})
	if err == nil {
		err = installed.With(t.Context(), use)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func loaded(e *engine.Engine, file, format, definitions string) (answer.Rows, error) {
	statements := engine.SQL("DROP TABLE IF EXISTS t", "CREATE TABLE t (id BIGINT, "+definitions+") DUPLICATE KEY(id)")
	load := &engine.StreamLoad{Table: "t", File: file, Headers: map[string]string{"format": format, "timezone": "+00:00"}}
	result, err := e.Run(append(statements, engine.Statement{Load: load}, engine.Statement{SQL: "SELECT * FROM t ORDER BY id"})...)
	return result.Rows, err
}

func TestFilesLoadAsTheirTextDoes(t *testing.T) {
	dir, rows := t.TempDir(), filepath.Join(t.TempDir(), "rows.tsv")
	if err := writeRows(rows); err != nil {
		t.Fatal(err)
	}
	arrowTypes := "id=int64 " + list(" ", func(c column) string { return c.name + "=" + c.arrow })
	python(t, "testdata/write.py", rows, dir, arrowTypes)
	writeWithPeers(t, map[engine.Kind][]string{engine.DuckDB: duckDBStatements(dir, rows), engine.ClickHouse: clickHouseStatements(dir, rows)})
	compareLoads(t, dir, rows, "csv", list(", ", func(c column) string { return c.name + " " + c.tidemark }))
}

func python(t *testing.T, args ...string) {
	if output, err := exec.CommandContext(t.Context(), cmp.Or(os.Getenv("PYTHON"), "python3"), args...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}

func writeWithPeers(t *testing.T, statementsOf map[engine.Kind][]string) {
	t.Chdir("../..") // the engines are built from the module's root
	for kind, statements := range statementsOf {
		with(t, kind, func(e *engine.Engine) error {
			_, err := e.Run(engine.SQL(statements...)...)
			return err
		})
	}
}

// compareLoads requires each file in a folder to load as the rows do.
func compareLoads(t *testing.T, dir, rows, format, definitions string) {
	with(t, engine.Tidemark, func(e *engine.Engine) error {
		want, err := loaded(e, rows, format, definitions)
		if err != nil {
			return err
		}
		files, err := os.ReadDir(dir)
		for _, file := range files {
			t.Run(file.Name(), func(t *testing.T) {
				got, err := loaded(e, filepath.Join(dir, file.Name()), filepath.Ext(file.Name())[1:], definitions)
				if err != nil || len(got) != rowCount {
					t.Fatalf("got %d rows: %v", len(got), err)
				}
				for i := range got {
					if !slices.Equal(got[i], want[i]) {
						t.Fatalf("got  %q\nwant %q", got[i], want[i])
					}
				}
			})
		}
		return err
	})
}
