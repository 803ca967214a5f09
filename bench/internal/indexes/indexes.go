// Package indexes is the workload that looks for rare values, words and pieces of text, with and without indexes.
package indexes

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"time"

	"tidemark/bench/internal/answer"
	"tidemark/bench/internal/engine"
	"tidemark/bench/internal/report"
)

// Workload is the indexes workload and its options.
type Workload struct {
	scale   float64
	runs    int
	loading bool
	answers map[string]answer.Rows // the first that each search gave, which is by a scan
}

// Engines lists Tidemark and the peer that has such indexes.
func (*Workload) Engines() []engine.Kind { return []engine.Kind{engine.Tidemark, engine.ClickHouse} }

// Flags declares the workload's options.
func (w *Workload) Flags(flags *flag.FlagSet) {
	flags.Float64Var(&w.scale, "scale", 10, "the `millions` of rows")
	flags.IntVar(&w.runs, "runs", 3, "runs of each query, of which the best counts")
	flags.BoolVar(&w.loading, "loading", true, "also load a table that has the indexes from the start")
}

func (w *Workload) rows() int { return int(w.scale * 1e6) }

// Prepare checks the options.
func (w *Workload) Prepare(_ context.Context, options engine.Options) error {
	if w.rows() < 1000 || w.runs < 1 || options.Keep != "" {
		return errors.New("indexes wants at least 1000 rows and one run, and cannot use --keep")
	}
	w.answers = map[string]answer.Rows{}
	return nil
}

// Title states the options.
func (w *Workload) Title() string {
	return fmt.Sprintf("indexes: %gM rows, best of %d", w.scale, w.runs)
}

// trial is the run of one engine. After its first failure it does nothing.
type trial struct {
	*Workload
	engine  *engine.Engine
	dialect *dialect
	figures []report.Figure
	err     error
}

// Run measures one engine.
func (w *Workload) Run(e *engine.Engine) (report.Column, error) {
	t := &trial{Workload: w, engine: e, dialect: dialects[e.Kind]}
	d := t.dialect
	t.run(fmt.Sprintf(d.create, "logs", ""))
	t.note("load without indexes, s", t.run(d.insert("logs", w.rows())).Seconds())
	t.run(fmt.Sprintf(d.settle, "logs"))
	t.note("table, MB", t.megabytes())
	for _, s := range searches {
		t.note(s.name+" by a scan, ms", t.search(s))
	}
	declared := ""
	for _, index := range indexes {
		before, definition := t.megabytes(), "INDEX "+index.name+" "+index.definitions[e.Kind]
		t.note(index.name+": build, s", t.run("ALTER TABLE logs ADD "+definition, fmt.Sprintf(d.build, index.name, "logs")).Seconds())
		t.note(index.name+": size, MB", t.megabytes()-before)
		declared += ", " + definition
	}
	for _, s := range searches {
		t.note(s.name+", ms", t.search(s))
	}
	if w.loading {
		t.run(fmt.Sprintf(d.create, "indexed", declared))
		loaded := t.run(d.insert("indexed", w.rows()))
		if e.Kind == engine.Tidemark { // which leaves small segments to the background
			loaded += t.run(fmt.Sprintf(d.build, indexes[0].name, "indexed"))
		}
		t.note("load with all four, s", loaded.Seconds())
	}
	return report.Column{Engine: e.Kind, Figures: t.figures}, t.err
}

func (t *trial) note(name string, value float64) {
	t.figures = append(t.figures, report.Figure{Name: name, Value: value})
}

func (t *trial) run(statements ...string) time.Duration {
	var result engine.Result
	if t.err == nil {
		result, t.err = t.engine.Run(engine.SQL(statements...)...)
	}
	return result.Elapsed
}

func (t *trial) megabytes() float64 {
	var bytes int64
	if t.err == nil {
		bytes, t.err = t.engine.DiskBytes()
	}
	return float64(bytes) / 1e6
}

// search returns the mean milliseconds over several needles, each at the best of its runs.
func (t *trial) search(s search) float64 {
	const needles = 4
	var total time.Duration
	for needle := range needles {
		row, best := t.rows()/needles*needle+77, time.Duration(math.MaxInt64)
		query := "SELECT count(*), sum(id) FROM logs WHERE " + fmt.Sprintf(s.conditions[t.engine.Kind], s.needle(row))
		for run := 0; run < t.runs && t.err == nil; run++ {
			var result engine.Result
			if result, t.err = t.engine.Run(engine.SQL(query)...); t.err == nil {
				best, t.err = min(best, result.Elapsed), t.check(fmt.Sprint(s.name, " of row ", row), result.Rows)
			}
		}
		total += best
	}
	return total.Seconds() * 1000 / needles
}

func (t *trial) check(name string, got answer.Rows) error {
	if got[0][0] == "0" {
		return fmt.Errorf("the %s is not found", name)
	}
	if t.answers[name] == nil {
		t.answers[name] = got
	}
	if err := answer.Check(got, t.answers[name]); err != nil {
		return fmt.Errorf("the %s differs from the first scan's: %w", name, err)
	}
	return nil
}
