package load

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"time"

	"tidemark/bench/internal/answer"
	"tidemark/bench/internal/engine"
	"tidemark/bench/internal/report"
	"tidemark/bench/internal/suite"
)

// Nested is the workload that loads ARRAY, MAP, STRUCT and JSON columns, and its options.
type Nested struct {
	rows, runs int
	profile    string

	dir  string
	want answer.Rows
}

// nestedColumns gives each column's type in Tidemark and in DuckDB, and its values in DuckDB's SQL, where h is a hash of the row.
var nestedColumns = []struct{ name, ours, theirs, value string }{
	{"id", "BIGINT", "BIGINT", "id"},
	{"sizes", "ARRAY<INT>", "INT[]", "[(h % (i * 9973))::INT FOR i IN range(1, 1 + h % 12)]"},
	{"tags", "ARRAY<STRING>", "VARCHAR[]", "['tag ' || (h // i % 500) FOR i IN range(1, 1 + h % 5)]"},
	{"counts", "MAP<STRING,INT>", "MAP(VARCHAR,INT)", "map_from_entries([('key' || (i + h % 7), (h // i % 1000)::INT) FOR i IN range(1, 1 + h % 13)])"},
	{"stops", "ARRAY<STRUCT<port:STRING,hours:DOUBLE>>", "STRUCT(port VARCHAR, hours DOUBLE)[]",
		"[{port: 'port ' || (h // i % 90), hours: h // i % 96 / 4} FOR i IN range(1, 1 + h % 4)]"},
	{"doc", "JSON", "JSON", "to_json({user: h % 1000003, device: {os: ['ios', 'android'][1 + h % 2], version: h % 19}, path: '/item/' || h % 99991})"},
}

var nestedChecks = map[engine.Kind]string{
	engine.Tidemark: "SELECT count(*), sum(sizes[2]), sum(length(tags[1])), sum(counts['key7']), sum(stops[1].hours), " +
		"sum(json_extract_int(doc, '$.device.version')) FROM voyages",
	engine.DuckDB: "SELECT count(*), sum(sizes[2]), sum(length(tags[1])), sum(counts['key7']), sum(stops[1].hours), " +
		"sum((doc->'$.device.version')::INT) FROM voyages",
}

// Engines lists DuckDB first, since it gives the right answers.
func (*Nested) Engines() []engine.Kind { return []engine.Kind{engine.DuckDB, engine.Tidemark} }

// Flags declares the workload's options.
func (w *Nested) Flags(flags *flag.FlagSet) {
	flags.IntVar(&w.rows, "rows", 2_000_000, "rows in a file")
	flags.IntVar(&w.runs, "runs", 3, "runs of each case, of which the best counts")
	flags.StringVar(&w.profile, "profile", "", "a `file` for Tidemark's CPU profile of the first five seconds")
}

// Prepare makes the files that the cache lacks.
func (w *Nested) Prepare(ctx context.Context, options engine.Options) (err error) {
	if w.rows < 1 || w.runs < 1 {
		return errors.New("want at least one row and one run")
	}
	var values string
	for _, c := range nestedColumns {
		values += c.value + " AS " + c.name + ", "
	}
	rows := fmt.Sprintf("SELECT %s FROM (SELECT id, (hash(id) >> 1)::BIGINT AS h FROM range(%d) r(id))", values, w.rows)
	w.dir, err = options.Cache.Ensure(fmt.Sprint("nestedload1-rows", w.rows), func(dir string) error {
		return engine.WithReference(ctx, options.Cache, func(e *engine.Engine) error {
			copyTo := func(to encoding) string {
				return fmt.Sprintf("COPY (%s) TO %s (%s)", rows, engine.Quote(filepath.Join(dir, to.name)), to.write)
			}
			_, err := e.Run(engine.SQL(copyTo(lines), copyTo(parquet))...)
			return err
		})
	})
	return err
}

// Title states the options.
func (w *Nested) Title() string {
	return fmt.Sprintf("nestedload: %d rows, best of %d", w.rows, w.runs)
}

// Run times each format.
func (w *Nested) Run(e *engine.Engine) (report.Column, error) {
	column := report.Column{Engine: e.Kind}
	saved := make(chan error, 1)
	if w.profile != "" && e.Kind == engine.Tidemark {
		go func() { saved <- e.SaveProfile(w.profile, 5) }()
	} else {
		saved <- nil
	}
	for _, c := range []loadCase{{name: "json", encoding: lines}, {name: "parquet", encoding: parquet}} {
		best, err := w.measure(e, c)
		if err != nil {
			return column, fmt.Errorf("%s: %w", c.name, err)
		}
		column.Figures = append(column.Figures, report.Figure{Name: c.name + ": thousand rows" + report.Rate, Value: float64(w.rows) / best.Seconds() / 1000})
	}
	return column, <-saved
}

func (w *Nested) measure(e *engine.Engine, c loadCase) (time.Duration, error) {
	var definitions []string
	for _, column := range nestedColumns {
		definitions = append(definitions, column.name+" "+map[engine.Kind]string{engine.Tidemark: column.ours, engine.DuckDB: column.theirs}[e.Kind])
	}
	create := "CREATE TABLE voyages (" + strings.Join(definitions, ", ") + ")"
	if e.Kind == engine.Tidemark {
		create += " DUPLICATE KEY(id) DISTRIBUTED BY HASH(id) BUCKETS 2"
	}
	best := time.Duration(math.MaxInt64)
	for range w.runs {
		if _, err := e.Run(engine.SQL("DROP TABLE IF EXISTS voyages", create)...); err != nil {
			return 0, err
		}
		result, err := c.fill(e, suite.Table{Name: "voyages"}, filepath.Join(w.dir, c.encoding.name))
		if err != nil {
			return 0, err
		}
		best = min(best, result.Elapsed)
	}
	got, err := e.Query(nestedChecks[e.Kind])
	if err != nil {
		return 0, err
	}
	if w.want == nil {
		w.want = got.Rows
	}
	return best, answer.Check(got.Rows, w.want)
}
