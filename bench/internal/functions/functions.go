// Package functions is the workload that times every function, operator and cast beside DuckDB's.
package functions

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"tidemark/bench/internal/answer"
	"tidemark/bench/internal/engine"
	"tidemark/bench/internal/report"
	"tidemark/bench/internal/suite"
)

// slowRatio is the speed, as a share of DuckDB's, below which a case counts as slow.
const slowRatio = 1 / 1.5

// Workload is the functions workload and its options.
type Workload struct {
	scale   float64
	runs    uint
	only    string
	profile string

	data   *suite.Dataset
	trials []trial
	// theirs holds DuckDB's outcomes by query. They are kept beside the data, for runs without DuckDB.
	theirs map[string]outcome
	lines  []line
}

type outcome struct {
	Answer  answer.Rows // the timed query's row, and then those of the check
	Elapsed time.Duration
}

// line is a case in the summary, in milliseconds. DuckDB's time is 0 if it has none.
type line struct {
	name         string
	ours, theirs float64
}

// Engines lists DuckDB first, since it gives the right answers.
func (*Workload) Engines() []engine.Kind { return []engine.Kind{engine.DuckDB, engine.Tidemark} }

// Flags declares the workload's options.
func (w *Workload) Flags(flags *flag.FlagSet) {
	flags.Float64Var(&w.scale, "scale", 10, "the `millions` of rows")
	flags.UintVar(&w.runs, "runs", 3, "the most `runs` of a case, of which the best counts")
	flags.StringVar(&w.only, "only", "", "a regular `expression` that chooses among texts such as \"samples scalar text: upper(url)\"")
	flags.StringVar(&w.profile, "profile", "", "a `file` for Tidemark's CPU profile of the first three seconds of cases")
}

// Prepare makes the table's file and chooses the cases.
func (w *Workload) Prepare(ctx context.Context, options engine.Options) error {
	only, err := regexp.Compile(w.only)
	if err != nil {
		return err
	}
	w.trials = slices.DeleteFunc(readTrials(), func(t trial) bool {
		return !only.MatchString(t.table + " " + t.form + " " + t.reduction + ": " + t.name())
	})
	rows := int(w.scale * 1e6)
	if rows < checkedRows || w.runs == 0 {
		return fmt.Errorf("want at least %d rows and one run", checkedRows)
	}
	if w.data, err = open(ctx, options.Cache, rows); err != nil {
		return err
	}
	w.theirs = make(map[string]outcome)
	kept, err := os.ReadFile(w.keptFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return errors.Join(err, json.Unmarshal(kept, &w.theirs))
}

func (w *Workload) keptFile() string { return filepath.Join(w.data.Dir, "duckdb.json") }

// Title states the size.
func (w *Workload) Title() string { return fmt.Sprintf("functions: %gM rows", w.scale) }

// Run times the cases. It fails, after the last, if any did or was wrong.
func (w *Workload) Run(e *engine.Engine) (report.Column, error) {
	column := report.Column{Engine: e.Kind}
	if err := w.data.Load(e); err != nil {
		return column, err
	}
	if slices.ContainsFunc(w.trials, func(t trial) bool { return t.table == listsTable }) {
		if err := loadLists(e, w.data.Tables[0].Rows); err != nil {
			return column, err
		}
	}
	saved := make(chan error, 1)
	if w.profile != "" && e.Kind == engine.Tidemark {
		go func() { saved <- e.SaveProfile(w.profile, 3) }()
	} else {
		saved <- nil
	}
	var faults []error
	var times []float64
	read := make(map[string]bool)
	for _, t := range w.trials {
		if t.expressions[e.Kind] == "" {
			continue
		}
		got, err := w.measure(e, t, t.readsAnew(e.Kind, read))
		if err == nil {
			err = w.record(e.Kind, t, got)
		}
		if err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", t.name(), err))
		} else if t.expressions[engine.DuckDB] != "" {
			times = append(times, milliseconds(got.Elapsed))
		}
	}
	if e.Kind == engine.DuckDB {
		kept, err := json.Marshal(w.theirs)
		faults = append(faults, err, os.WriteFile(w.keptFile(), kept, 0o600))
	}
	column.Figures = []report.Figure{{Name: "geometric mean of the cases that both have, ms", Value: geometricMean(times)}}
	err := errors.Join(append(faults, <-saved)...)
	if err != nil {
		log.Print(w.Summary())
	}
	return column, err
}

// measure stops repeating a case that takes long. A cold one first runs untimed.
func (w *Workload) measure(e *engine.Engine, t trial, cold bool) (outcome, error) {
	const enough = 500 * time.Millisecond
	best := outcome{Elapsed: math.MaxInt64}
	if cold {
		if _, err := e.Query(t.query(e.Kind)); err != nil {
			return best, err
		}
	}
	for run := uint(0); run < w.runs && (run == 0 || best.Elapsed < enough); run++ {
		result, err := e.Query(t.query(e.Kind))
		if err != nil {
			return best, err
		}
		best = outcome{result.Rows, min(best.Elapsed, result.Elapsed)}
	}
	values, err := e.Query(t.check(e.Kind))
	best.Answer = append(best.Answer, values.Rows...)
	return best, err
}

func (w *Workload) record(kind engine.Kind, t trial, got outcome) error {
	if kind == engine.DuckDB {
		w.theirs[t.query(kind)] = got
		return nil
	}
	want, known := w.theirs[t.query(engine.DuckDB)]
	w.lines = append(w.lines, line{t.name(), milliseconds(got.Elapsed), milliseconds(want.Elapsed)})
	if !known || t.inexact {
		return nil
	}
	for i := range min(len(got.Answer), len(want.Answer)) {
		if alike(got.Answer[i][0], want.Answer[i][0], t.reduction) {
			got.Answer[i] = want.Answer[i]
		}
	}
	return answer.Check(got.Answer, want.Answer)
}

// alike allows for floats that were added in another order, and for the fractions of a second that
// DuckDB's answers leave out.
func alike(got, want, reduction string) bool {
	if reduction == "time" {
		return strings.HasPrefix(got, want+".")
	}
	a, gotErr := strconv.ParseFloat(got, 64)
	b, wantErr := strconv.ParseFloat(want, 64)
	return gotErr == nil && wantErr == nil && strings.Contains(want, ".") && math.Abs(a-b) <= 1e-9*math.Abs(b)
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1e3 }

func geometricMean(values []float64) float64 {
	var sum float64
	for _, v := range values {
		sum += math.Log(v)
	}
	return math.Exp(sum / float64(len(values)))
}

// Summary lists the cases from the worst ratio up, and then those without one.
func (w *Workload) Summary() string {
	ratio := func(l line) float64 { return cmp.Or(l.theirs/l.ours, math.Inf(1)) }
	slices.SortStableFunc(w.lines, func(a, b line) int { return cmp.Compare(ratio(a), ratio(b)) })
	var ratios []float64
	slow, table := 0, "\n| case | Tidemark, ms | DuckDB, ms | DuckDB / Tidemark |\n| --- | ---: | ---: | ---: |\n"
	for _, l := range w.lines {
		table += fmt.Sprintf("| `%s` | %.1f | ", strings.ReplaceAll(l.name, "|", `\|`), l.ours)
		if l.theirs == 0 {
			table += "| |\n"
			continue
		}
		table += fmt.Sprintf("%.1f | %.2fx |\n", l.theirs, ratio(l))
		if ratios = append(ratios, ratio(l)); ratio(l) < slowRatio {
			slow++
		}
	}
	return table + fmt.Sprintf("\n%d cases, %d beside DuckDB: geometric mean %.2fx; %d take more than 1.5 times its time\n",
		len(w.lines), len(ratios), geometricMean(ratios), slow)
}
