// Package growth is the workload that times each kind of statement at one size and at ten times that.
package growth

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"tidemark/bench/internal/engine"
	"tidemark/bench/internal/report"
)

//go:embed script.txt
var script string

const factor = 10

// Workload is the growth workload and its options.
type Workload struct {
	rows     int
	prepared bool
	// The steps have the times of the two sizes.
	steps []step
}

type step struct {
	name, statements string
	times            [2]time.Duration
}

// Engines lists Tidemark as a server and embedded.
func (*Workload) Engines() []engine.Kind { return []engine.Kind{engine.Tidemark, engine.Embedded} }

// Flags declares the workload's options.
func (w *Workload) Flags(flags *flag.FlagSet) {
	flags.IntVar(&w.rows, "rows", 500_000, "the smaller size, a multiple of 1,000")
	flags.BoolVar(&w.prepared, "prepared", false, "send prepared statements")
}

// Prepare checks the options and reads the script.
func (w *Workload) Prepare(_ context.Context, options engine.Options) error {
	if w.rows < 1 || w.rows%1000 != 0 || options.Keep != "" {
		return errors.New("growth wants a multiple of 1,000 rows, and cannot use --keep")
	}
	for line := range strings.Lines(script) {
		if name, statements, ok := strings.Cut(strings.TrimSpace(line), ": "); ok && !strings.HasPrefix(name, "#") {
			w.steps = append(w.steps, step{name: name, statements: statements})
		}
	}
	return nil
}

// Title states the options.
func (w *Workload) Title() string {
	return fmt.Sprintf("growth: ms for %d rows, and for %d", w.rows, factor*w.rows)
}

// Run measures one way of reaching Tidemark.
func (w *Workload) Run(e *engine.Engine) (report.Column, error) {
	column := report.Column{Engine: e.Kind}
	for size, rows := range []int{w.rows, factor * w.rows} {
		database := fmt.Sprint("growth", size)
		if _, err := e.Run(engine.SQL("CREATE DATABASE "+database, "USE "+database)...); err != nil {
			return column, err
		}
		for i := range w.steps {
			var err error
			if w.steps[i].times[size], err = w.time(e, expand(w.steps[i].statements, rows)); err != nil {
				return column, err
			}
		}
	}
	for _, s := range w.steps {
		if s.name != "" {
			column.Figures = append(column.Figures,
				report.Figure{Name: s.name, Value: s.times[0].Seconds() * 1000},
				report.Figure{Name: s.name + ", tenfold", Value: s.times[1].Seconds() * 1000})
		}
	}
	return column, nil
}

func (w *Workload) time(e *engine.Engine, statements string) (total time.Duration, _ error) {
	for text := range strings.SplitSeq(statements, "; ") {
		result, err := e.Run(engine.Statement{SQL: text, Prepared: w.prepared})
		if err != nil {
			return 0, err
		}
		if strings.HasPrefix(text, "SELECT") && (len(result.Rows) != 1 || result.Rows[0][0] != "1" && result.Rows[0][0] != "true") {
			return 0, fmt.Errorf("%s gave %q, want 1", text, result.Rows)
		}
		total += result.Elapsed
	}
	return total, nil
}

var repetition = regexp.MustCompile(`\{(\d+): ([^}]*)\}`)

func expand(statements string, rows int) string {
	statements = repetition.ReplaceAllStringFunc(statements, func(written string) string {
		match := repetition.FindStringSubmatch(written)
		count, _ := strconv.Atoi(match[1]) // it is digits
		items := make([]string, count)
		for i := range items {
			items[i] = strings.ReplaceAll(match[2], "#", strconv.Itoa(i+1))
		}
		return strings.Join(items, ", ")
	})
	numbers := fmt.Sprintf(`(SELECT number AS n FROM numbers("number" = "%d")) r`, rows)
	return strings.NewReplacer("{n}", strconv.Itoa(rows), "{rows}", numbers).Replace(statements)
}
