// Package suite runs a fixed list of queries over tables that are loaded once, and checks the
// answers against DuckDB's. The tpch, tpcds and events workloads are definitions for it.
package suite

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"strconv"
	"strings"

	"tidemark/bench/internal/answer"
	"tidemark/bench/internal/cache"
	"tidemark/bench/internal/engine"
	"tidemark/bench/internal/report"
)

// Definition is what tells one suite from another.
type Definition struct {
	Name    string
	Scale   float64 // the default
	Engines []engine.Kind
	// OnParquet makes each table a view of a Parquet file.
	OnParquet bool
	// Selective has queries that need few rows, for --cold.
	Selective []string
	// Open makes the files that the cache lacks.
	Open func(ctx context.Context, store cache.Dir, scale float64) (*Dataset, error)
}

// Workload is a suite and its options.
type Workload struct {
	definition Definition
	scale      float64
	list       string
	runs       uint
	timeout    uint
	explain    bool
	analyze    bool
	statements []string
	unique     bool
	oneCore    bool
	cold       bool
	clients    uint
	nodes      uint
	profiles   profiles

	data     *Dataset
	answers  []answer.Rows
	replaced string            // with unique, the folder of the rows that are written again
	parquet  map[string]string // with OnParquet, each table's file
	chosen   []int             // query numbers, from 1
	results  []timings
}

// New returns the workload of a definition.
func New(d Definition) *Workload { return &Workload{definition: d} }

// Engines lists the engines that the suite runs on.
func (w *Workload) Engines() []engine.Kind { return w.definition.Engines }

// ReadsFiles reports whether the engines read files in the cache.
func (w *Workload) ReadsFiles() bool { return w.definition.OnParquet }

// Flags declares the workload's options.
func (w *Workload) Flags(flags *flag.FlagSet) {
	flags.Float64Var(&w.scale, "scale", w.definition.Scale, "the scale `factor`")
	flags.StringVar(&w.list, "queries", "", "the queries to run, a `list` such as 1,4-7 (default: all, or none after --sql)")
	flags.UintVar(&w.runs, "runs", 3, "the `count` of warm runs of a query, after its first")
	flags.UintVar(&w.timeout, "timeout", 60, "the `seconds` that Tidemark may take for a query; 0: any")
	flags.BoolVar(&w.explain, "explain", false, "print each query's text and plan instead of timing it")
	flags.BoolVar(&w.analyze, "analyze", false, "as --explain, with EXPLAIN ANALYZE of a warm run")
	flags.Func("sql", "a `statement` to run and print before the queries; may be repeated", func(text string) error {
		w.statements = append(w.statements, text)
		return nil
	})
	flags.BoolVar(&w.unique, "unique", false, "also time Tidemark on merge-on-write tables with a tenth of the rows replaced")
	flags.BoolVar(&w.oneCore, "one-core", false, "also time Tidemark on one core")
	flags.BoolVar(&w.cold, "cold", false, "also time Tidemark once the tables have moved to a bucket in memory")
	flags.UintVar(&w.clients, "clients", 0, "also compare Tidemark's throughput under this `count` of clients with that under one")
	flags.UintVar(&w.nodes, "nodes", 0, "in place of timing Tidemark, compare a cluster of this `count` of nodes with a lone one")
	w.profiles.flags(flags)
}

// Prepare makes the data and the answers that the cache lacks.
func (w *Workload) Prepare(ctx context.Context, options engine.Options) (err error) {
	if !(w.scale > 0) {
		return fmt.Errorf("the scale is %g: want more than 0", w.scale)
	}
	if w.runs == 0 && (w.unique || w.oneCore || w.cold || w.clients > 0 || w.nodes > 0) {
		return errors.New("--unique, --one-core, --cold, --clients and --nodes compare warm runs, so --runs cannot be 0")
	}
	if w.cold && (options.Keep != "" || w.unique || w.definition.OnParquet) {
		return errors.New("--cold moves the usual tables to a bucket that ends with the run, so it goes without --keep, --unique and Parquet")
	}
	if w.data, err = w.definition.Open(ctx, options.Cache, w.scale); err != nil {
		return err
	}
	if w.answers, err = w.data.answers(ctx, options.Cache); err != nil {
		return err
	}
	if w.definition.OnParquet {
		if w.parquet, err = w.data.asParquet(ctx, options.Cache); err != nil {
			return err
		}
	}
	if w.unique {
		if w.replaced, err = w.data.sample(options.Cache); err != nil {
			return err
		}
	}
	switch {
	case w.list != "":
		w.chosen, err = parseList(w.list, len(w.data.Queries))
	case len(w.statements) == 0:
		for i := range w.data.Queries {
			w.chosen = append(w.chosen, i+1)
		}
	}
	return err
}

// parseList reads numbers and ranges between 1 and most.
func parseList(list string, most int) ([]int, error) {
	var numbers []int
	for item := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.Atoi(from)
		last, lastErr := strconv.Atoi(to)
		if firstErr != nil || lastErr != nil || first < 1 || first > last || last > most {
			return nil, fmt.Errorf("no query %q: want a number or a range within 1-%d", item, most)
		}
		for n := first; n <= last; n++ {
			numbers = append(numbers, n)
		}
	}
	return numbers, nil
}

// Title names the suite and its scale.
func (w *Workload) Title() string { return fmt.Sprintf("%s: scale %g", w.definition.Name, w.scale) }

// Run loads one engine, restarts it, and runs the chosen queries. It fails, after the last, if any was wrong.
func (w *Workload) Run(e *engine.Engine) (report.Column, error) {
	column := report.Column{Engine: e.Kind}
	if w.nodes > 0 && e.Kind == engine.Tidemark {
		figures, err := w.compareWithCluster(e)
		return report.Column{Engine: e.Kind, Figures: figures}, err
	}
	loading, err := w.data.load(e, func(t Table) []engine.Statement {
		if w.definition.OnParquet {
			return t.view(e.Kind, w.parquet[t.Name])
		}
		return t.load(e.Kind, w.data.Dir)
	})
	if err != nil {
		return column, err
	}
	if err := w.restart(e, engine.Threads); err != nil {
		return column, err
	}
	for _, text := range w.statements {
		if err := show(e, text); err != nil {
			return column, err
		}
	}
	if w.explain || w.analyze || len(w.chosen) == 0 {
		return column, w.showPlans(e)
	}
	t, err := w.measure(e)
	if err != nil {
		return column, err
	}
	w.results = append(w.results, t)
	disk, err := e.DiskBytes()
	if err != nil {
		return column, err
	}
	column.Figures = append(t.figures(w.chosen), report.Figure{Name: "on disk, MiB", Value: float64(disk) / mebibyte})
	if loading > 0 {
		column.Figures = append(column.Figures, report.Figure{Name: "load and compaction, s", Value: loading.Seconds()})
	}
	if e.Kind == engine.Tidemark {
		variants, err := w.measureVariants(e, t)
		column.Figures = append(column.Figures, variants...)
		return column, err
	}
	return column, nil
}

func (w *Workload) restart(e *engine.Engine, threads int) error {
	if err := e.Restart(threads); err != nil {
		return err
	}
	var err error
	switch e.Kind {
	case engine.Tidemark:
		_, err = e.Run(engine.SQL(fmt.Sprint("SET query_timeout = ", w.timeout))...)
	case engine.DuckDB:
		_, err = e.Run(engine.SQL(nullsSmallest)...)
	}
	return err
}

func (w *Workload) showPlans(e *engine.Engine) error {
	for _, number := range w.chosen {
		text, prefix := w.data.query(e.Kind, number), "EXPLAIN "
		if w.analyze {
			prefix += "ANALYZE "
			for range min(w.runs, 1) {
				if _, err := e.Query(text); err != nil {
					return fmt.Errorf("query %d: %w", number, err)
				}
			}
		}
		if err := show(e, prefix+text); err != nil {
			return fmt.Errorf("query %d: %w", number, err)
		}
	}
	return nil
}

// show prints a statement and its rows.
func show(e *engine.Engine, text string) error {
	fmt.Printf("%s;\n", text)
	result, err := e.Query(text)
	if err != nil {
		return err
	}
	for _, row := range result.Rows {
		fmt.Println(strings.Join(row, " | "))
	}
	log.Printf("%s: %d rows in %s", e.Kind, len(result.Rows), result.Elapsed)
	return nil
}
