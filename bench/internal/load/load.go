// Package load is the workload that fills an empty table from one large file, in each of several ways.
package load

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math"
	"slices"
	"strings"
	"time"

	"tidemark/bench/internal/engine"
	"tidemark/bench/internal/events"
	"tidemark/bench/internal/report"
	"tidemark/bench/internal/suite"
)

const mebibyte = 1 << 20

// Workload is the load workload and its options.
type Workload struct {
	rows, runs int
	names      string
	compact    bool

	table  suite.Table
	chosen []loadCase
	inputs []input
	// rates has the best of each engine, by the name of the case.
	rates map[engine.Kind]map[string]float64
}

// Engines lists Tidemark and the analytical peers.
func (*Workload) Engines() []engine.Kind { return events.Suite().Engines }

// Flags declares the workload's options.
func (w *Workload) Flags(flags *flag.FlagSet) {
	var names []string
	for _, c := range cases {
		names = append(names, c.name)
	}
	flags.IntVar(&w.rows, "rows", 4_000_000, "rows in a file")
	flags.IntVar(&w.runs, "runs", 3, "runs of each case, of which the best counts")
	flags.StringVar(&w.names, "cases", strings.Join(names, ","), "the `list` of cases")
	flags.BoolVar(&w.compact, "compact", false, "also time Tidemark's compaction after each case's last run")
}

// Prepare makes the files and the answers that the cache lacks.
func (w *Workload) Prepare(ctx context.Context, options engine.Options) error {
	if w.rows < 1 || w.runs < 1 || options.Keep != "" {
		return errors.New("load wants at least one row and one run, and cannot use --keep")
	}
	data, err := events.Suite().Open(ctx, options.Cache, float64(w.rows)/1e6)
	if err != nil {
		return err
	}
	w.table, w.rates = data.Tables[0], map[engine.Kind]map[string]float64{}
	for name := range strings.SplitSeq(w.names, ",") {
		i := slices.IndexFunc(cases, func(c loadCase) bool { return c.name == name })
		if i < 0 {
			return fmt.Errorf("there is no case %q", name)
		}
		in, err := prepare(ctx, options.Cache, data, cases[i])
		if err != nil {
			return err
		}
		w.chosen, w.inputs = append(w.chosen, cases[i]), append(w.inputs, in)
	}
	return nil
}

// Title states the options.
func (w *Workload) Title() string { return fmt.Sprintf("load: %d rows, best of %d", w.rows, w.runs) }

// Run measures one engine, which it starts anew for each load.
func (w *Workload) Run(e *engine.Engine) (report.Column, error) {
	column := report.Column{Engine: e.Kind}
	w.rates[e.Kind] = map[string]float64{}
	for i, c := range w.chosen {
		if !c.runsOn(e.Kind) {
			continue
		}
		figures, err := w.measure(e, c, w.inputs[i])
		if err != nil {
			return column, fmt.Errorf("%s: %w", c.name, err)
		}
		for _, figure := range figures {
			column.Figures = append(column.Figures, report.Figure{Name: c.name + ": " + figure.Name, Value: figure.Value})
		}
	}
	return column, nil
}

func (w *Workload) measure(e *engine.Engine, c loadCase, in input) ([]report.Figure, error) {
	best, leastCPU, peak := time.Duration(math.MaxInt64), time.Duration(math.MaxInt64), int64(0)
	for range w.runs {
		if err := errors.Join(w.empty(e, c), in.warm()); err != nil {
			return nil, err
		}
		elapsed, cpu, err := timed(e, func() (engine.Result, error) { return c.fill(e, w.table, in.file) })
		if err != nil {
			return nil, err
		}
		log.Printf("%s: %s in %.2f s, and %.2f s of CPU", e.Kind, c.name, elapsed.Seconds(), cpu.Seconds())
		memory, err := e.PeakMemoryBytes()
		if err != nil {
			return nil, err
		}
		best, leastCPU, peak = min(best, elapsed), min(leastCPU, cpu), max(peak, memory)
	}
	disk, err := e.DiskBytes()
	if err != nil {
		return nil, err
	}
	rate := float64(w.rows) / best.Seconds()
	w.rates[e.Kind][c.name] = rate
	figures := []report.Figure{
		{Name: "thousand rows" + report.Rate, Value: rate / 1000},
		{Name: "CPU µs a row", Value: leastCPU.Seconds() * 1e6 / float64(w.rows)},
		{Name: "peak memory, MiB", Value: float64(peak) / mebibyte},
		{Name: "on disk, MiB", Value: float64(disk) / mebibyte},
	}
	if w.compact && e.Kind == engine.Tidemark {
		_, cpu, err := timed(e, func() (engine.Result, error) { return e.Query("ADMIN COMPACT TABLE " + w.table.Name) })
		if err != nil {
			return nil, err
		}
		figures = append(figures, report.Figure{Name: "compaction, CPU µs a row", Value: cpu.Seconds() * 1e6 / float64(w.rows)})
	}
	// The rows must outlive a SIGKILL.
	if _, err := e.Crash(); err != nil {
		return nil, err
	}
	return figures, in.check(e, w.table)
}

// empty leaves a newly started engine with an empty table.
func (w *Workload) empty(e *engine.Engine, c loadCase) error {
	statements := w.table.Create(e.Kind)
	if c.create != nil {
		statements = c.create(w.table)
	}
	if e.Kind == engine.DuckDB {
		statements = append(statements, engine.SQL("CHECKPOINT")...) // frees the blocks of the old table
	}
	if _, err := e.Run(statements...); err != nil {
		return err
	}
	_, err := e.Crash()
	return err
}

func timed(e *engine.Engine, work func() (engine.Result, error)) (elapsed, cpu time.Duration, err error) {
	before, err := e.CPUTime()
	if err != nil {
		return 0, 0, err
	}
	result, err := work()
	after, cpuErr := e.CPUTime()
	return result.Elapsed, after - before, errors.Join(err, cpuErr)
}

// Summary compares Tidemark with the faster peer of each of the three formats, if all were run.
func (w *Workload) Summary() string {
	product := 1.0
	for _, c := range cases[:headline] {
		ours, best := w.rates[engine.Tidemark][c.name], max(w.rates[engine.DuckDB][c.name], w.rates[engine.ClickHouse][c.name])
		if ours == 0 || best == 0 {
			return ""
		}
		product *= ours / best
	}
	return fmt.Sprintf("\nGeometric mean over CSV, JSON and Parquet, against the faster peer of each: %.2fx\n", math.Pow(product, 1.0/headline))
}
