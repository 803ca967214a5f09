// Package tpc is the TPC-H and TPC-DS workloads. DuckDB supplies their data, their query texts and
// the right answers.
package tpc

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math"
	"strconv"
	"strings"

	"tidemark/bench/internal/answer"
	"tidemark/bench/internal/engine"
	"tidemark/bench/internal/report"
)

const mebibyte = 1 << 20

// Workload is one of the two suites, and its options.
type Workload struct {
	suite      suite
	scale      float64
	list       string
	timeout    uint
	explain    bool
	analyze    bool
	statements []string

	data   *dataset
	chosen []int // query numbers, from 1
}

// Engines lists the engines that have a loader here.
func (*Workload) Engines() []engine.Kind { return []engine.Kind{engine.Tidemark, engine.DuckDB} }

// Flags declares the workload's options.
func (w *Workload) Flags(flags *flag.FlagSet) {
	flags.Float64Var(&w.scale, "scale", 1, "the scale `factor`")
	flags.StringVar(&w.list, "queries", "", "the queries to run, a `list` such as 1,4-7 (default: all, or none after --sql)")
	flags.UintVar(&w.timeout, "timeout", 60, "the `seconds` that Tidemark may take for a query; 0: any")
	flags.BoolVar(&w.explain, "explain", false, "print each query's text and plan instead of running it")
	flags.BoolVar(&w.analyze, "analyze", false, "as --explain, with EXPLAIN ANALYZE")
	flags.Func("sql", "a `statement` to run and print before the queries; may be repeated", func(text string) error {
		w.statements = append(w.statements, text)
		return nil
	})
}

// Prepare has DuckDB make the data and the answers that the cache lacks.
func (w *Workload) Prepare(ctx context.Context, options engine.Options) (err error) {
	if !(w.scale > 0) {
		return fmt.Errorf("the scale is %g: want more than 0", w.scale)
	}
	if w.data, err = openDataset(ctx, options.Cache, w.suite, w.scale); err != nil {
		return err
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
func (w *Workload) Title() string { return fmt.Sprintf("%s: scale %g", w.suite.name, w.scale) }

// Run loads one engine and runs the chosen queries. It fails, after the last, if any was wrong.
func (w *Workload) Run(e *engine.Engine) (report.Column, error) {
	column := report.Column{Engine: e.Kind}
	loading, err := w.data.load(e)
	if err != nil {
		return column, err
	}
	setUp := fmt.Sprint("SET query_timeout = ", w.timeout)
	if e.Kind == engine.DuckDB {
		setUp = nullsSmallest
	}
	if _, err := e.Run(engine.SQL(setUp)...); err != nil {
		return column, err
	}
	for _, text := range w.statements {
		if err := show(e, text); err != nil {
			return column, err
		}
	}
	if w.explain || w.analyze {
		return column, w.showPlans(e)
	}
	if column.Figures, err = w.runQueries(e); loading > 0 {
		column.Figures = append(column.Figures, report.Figure{Name: "load and compaction, s", Value: loading.Seconds()})
	}
	return column, err
}

func (w *Workload) runQueries(e *engine.Engine) ([]report.Figure, error) {
	peak, err := e.PeakMemoryBytes()
	if err != nil || len(w.chosen) == 0 {
		return nil, err
	}
	log.Printf("%s: peak memory before the queries: %d MiB", e.Kind, peak/mebibyte)
	var figures []report.Figure
	var failed []int
	var total, logarithms float64
	for _, number := range w.chosen {
		if err := e.ResetPeakMemory(); err != nil {
			return nil, err
		}
		result, fault := e.Query(w.data.Queries[number-1])
		if fault == nil {
			fault = answer.Check(result.Rows, w.data.answers[number-1])
		}
		verdict := "right"
		if fault != nil {
			verdict, failed = "FAILED: "+fault.Error(), append(failed, number)
		}
		memory, err := e.PeakMemoryBytes()
		if err != nil {
			return nil, fmt.Errorf("query %d: %s: %w", number, verdict, err)
		}
		ms := result.Elapsed.Seconds() * 1000
		log.Printf("%s: Q%-2d %8.1f ms %5d MiB  %s", e.Kind, number, ms, memory/mebibyte, verdict)
		figures = append(figures, report.Figure{Name: fmt.Sprintf("Q%d, ms", number), Value: ms})
		peak, total, logarithms = max(peak, memory), total+ms, logarithms+math.Log(ms)
	}
	log.Printf("%s: %d of %d answers right, peak memory %d MiB", e.Kind, len(w.chosen)-len(failed), len(w.chosen), peak/mebibyte)
	if len(failed) > 0 {
		return nil, fmt.Errorf("these queries failed: %v", failed)
	}
	return append(figures,
		report.Figure{Name: "geometric mean, ms", Value: math.Exp(logarithms / float64(len(w.chosen)))},
		report.Figure{Name: "total, ms", Value: total},
		report.Figure{Name: "peak memory, MiB", Value: float64(peak) / mebibyte},
	), nil
}

func (w *Workload) showPlans(e *engine.Engine) error {
	prefix := "EXPLAIN "
	if w.analyze {
		prefix += "ANALYZE "
	}
	for _, number := range w.chosen {
		if err := show(e, prefix+w.data.Queries[number-1]); err != nil {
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
