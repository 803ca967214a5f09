// Package paths times queries on single keys of a MAP and of a VARIANT, beside the same on plain columns
// and on ClickHouse's JSON type.
package paths

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"path/filepath"
	"strings"

	"tidemark/bench/internal/answer"
	"tidemark/bench/internal/engine"
	"tidemark/bench/internal/report"
)

// layout is one way to hold the keys.
type layout struct {
	name, table string
	// columns follow the id, and key spells the reading of one.
	columns, key string
}

var layouts = map[engine.Kind][]layout{
	engine.Tidemark: {
		{"plain", "plain", "k000 BIGINT, k001 BIGINT, k117 BIGINT", "%s"},
		{"MAP", "maps", "attrs MAP<STRING, BIGINT>", "attrs['%s']"},
		{"VARIANT or JSON", "documents", "attrs VARIANT", "CAST(attrs['%s'] AS BIGINT)"},
	},
	engine.ClickHouse: {
		{"plain", "plain", "k000 Nullable(Int64), k001 Nullable(Int64), k117 Nullable(Int64)", "%s"},
		{"MAP", "maps", "attrs Map(LowCardinality(String), Int64)", "attrs['%s']"},
		{"VARIANT or JSON", "documents", "attrs JSON", "attrs.%s.:Int64"},
	},
}

// Workload is the benchmark and its options.
type Workload struct {
	scale      float64
	keys, runs int

	file    string
	answers []answer.Rows
	// worst is Tidemark's greatest ratio of a time to that of the plain table.
	worst float64
}

// Engines lists the engines that the workload runs on.
func (*Workload) Engines() []engine.Kind { return []engine.Kind{engine.Tidemark, engine.ClickHouse} }

// Flags declares the workload's options.
func (w *Workload) Flags(flags *flag.FlagSet) {
	flags.Float64Var(&w.scale, "scale", 10, "`millions` of rows")
	flags.IntVar(&w.keys, "keys", 20, "the `count` of the 200 keys that a row has on average")
	flags.IntVar(&w.runs, "runs", 5, "the `count` of warm runs of a query, after its first")
}

func (w *Workload) rows() int { return int(w.scale * 1e6) }

// Title names the workload and its size.
func (w *Workload) Title() string {
	return fmt.Sprintf("paths: %d rows, each with about %d of %d keys", w.rows(), w.keys, allKeys)
}

// Prepare makes the rows and the answers, if the cache lacks them.
func (w *Workload) Prepare(_ context.Context, options engine.Options) error {
	const rowsFile, answersFile, fewestRows = "rows.json", "answers.json", 10_000
	if w.rows() < fewestRows || w.keys < 3 || w.keys > allKeys || w.runs < 1 {
		return fmt.Errorf("want at least %d rows, 3 to %d keys and one run", fewestRows, allKeys)
	}
	dir, err := options.Cache.Ensure(fmt.Sprintf("paths1-rows%d-keys%d", w.rows(), w.keys), func(dir string) error {
		answers, err := writeFile(filepath.Join(dir, rowsFile), w.rows(), w.keys)
		if err != nil {
			return err
		}
		text, err := json.Marshal(answers)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, answersFile), text, 0o600)
	})
	if err != nil {
		return err
	}
	w.file = filepath.Join(dir, rowsFile)
	text, err := os.ReadFile(filepath.Join(dir, answersFile))
	if err != nil {
		return err
	}
	return json.Unmarshal(text, &w.answers)
}

// Run loads a table of each layout, restarts the engine, and times the queries.
func (w *Workload) Run(e *engine.Engine) (report.Column, error) {
	column := report.Column{Engine: e.Kind}
	for _, l := range layouts[e.Kind] {
		figures, err := w.load(e, l)
		if err != nil {
			return column, err
		}
		column.Figures = append(column.Figures, figures...)
	}
	if err := e.Restart(engine.Threads); err != nil {
		return column, err
	}
	var firstRuns []report.Figure
	for i, q := range queries {
		var plain float64
		for _, l := range layouts[e.Kind] {
			first, warm, err := w.time(e, l.spell(q.text), w.answers[i])
			if err != nil {
				return column, err
			}
			if plain == 0 {
				plain = warm
			} else if e.Kind == engine.Tidemark {
				w.worst = max(w.worst, warm/plain)
			}
			column.Figures = append(column.Figures, report.Figure{Name: fmt.Sprintf("%s: %s, ms", q.name, l.name), Value: warm})
			if i == 0 {
				firstRuns = append(firstRuns, report.Figure{Name: fmt.Sprintf("the first query after a restart: %s, ms", l.name), Value: first})
			}
		}
	}
	column.Figures = append(column.Figures, firstRuns...)
	return column, nil
}

// Summary compares Tidemark's keys with its plain columns.
func (w *Workload) Summary() string {
	if w.worst == 0 {
		return ""
	}
	return fmt.Sprintf("\nIn Tidemark a key takes at most %.2f times as long as a plain column.\n", w.worst)
}

func (l layout) spell(text string) string {
	for _, key := range queriedKeys {
		text = strings.ReplaceAll(text, "{"+keyName(key)+"}", fmt.Sprintf(l.key, keyName(key)))
	}
	return strings.ReplaceAll(text, "{table}", l.table)
}

// load fills a table, unless a kept database has it.
func (w *Workload) load(e *engine.Engine, l layout) ([]report.Figure, error) {
	if kept, err := e.Query("SELECT count(*) FROM " + l.table); err == nil && kept.Rows[0][0] == fmt.Sprint(w.rows()) {
		return nil, nil
	}
	options := `DUPLICATE KEY(id) DISTRIBUTED BY HASH(id) BUCKETS 2`
	fill := []engine.Statement{
		{Load: &engine.StreamLoad{Table: l.table, File: w.file, Headers: map[string]string{"format": "json"}}},
		{SQL: "ADMIN COMPACT TABLE " + l.table},
	}
	if e.Kind == engine.ClickHouse {
		// With files for each path in every small part, the load would run out of descriptors.
		options = fmt.Sprint("ENGINE = MergeTree ORDER BY id SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_for_wide_part = ", w.rows())
		source := fmt.Sprintf("file(%s, 'JSONEachRow', %s)", engine.Quote(w.file), engine.Quote("id Int64, "+l.columns))
		fill = engine.SQL("INSERT INTO "+l.table+" SELECT * FROM "+source, "OPTIMIZE TABLE "+l.table+" FINAL")
	}
	if _, err := e.Run(engine.SQL("DROP TABLE IF EXISTS "+l.table, fmt.Sprintf("CREATE TABLE %s (id BIGINT, %s) %s", l.table, l.columns, options))...); err != nil {
		return nil, err
	}
	before, err := e.DiskBytes()
	if err != nil {
		return nil, err
	}
	var figures []report.Figure
	for i, name := range []string{"load", "compaction"} {
		result, err := e.Run(fill[i])
		if err != nil {
			return nil, err
		}
		log.Printf("%s: %s of %s in %.1f s", e.Kind, name, l.table, result.Elapsed.Seconds())
		figures = append(figures, report.Figure{Name: fmt.Sprintf("%s: %s, s", name, l.name), Value: result.Elapsed.Seconds()})
	}
	if err := e.Restart(engine.Threads); err != nil { // so that the files which compaction replaced are gone
		return nil, err
	}
	after, err := e.DiskBytes()
	return append(figures, report.Figure{Name: fmt.Sprintf("on disk: %s, MiB", l.name), Value: float64(after-before) / (1 << 20)}), err
}

// time returns the milliseconds of a query's first run, and the least of the later ones.
func (w *Workload) time(e *engine.Engine, text string, want answer.Rows) (first, warm float64, err error) {
	warm = math.Inf(1)
	for run := range w.runs + 1 {
		result, err := e.Query(text)
		if err == nil {
			err = answer.Check(result.Rows, want)
		}
		if err != nil {
			return 0, 0, fmt.Errorf("%s: %w", text, err)
		}
		if ms := result.Elapsed.Seconds() * 1000; run == 0 {
			first = ms
		} else {
			warm = min(warm, ms)
		}
	}
	return first, warm, nil
}
