package suite

import (
	"fmt"
	"log"
	"math"
	"slices"
	"strings"

	"tidemark/bench/internal/answer"
	"tidemark/bench/internal/engine"
	"tidemark/bench/internal/report"
)

const mebibyte = 1 << 20

// timings is what one engine took for the chosen queries, in milliseconds.
type timings struct {
	engine      engine.Kind
	first, warm []float64 // warm is empty if there were no warm runs
	peakBytes   int64
}

// run returns the milliseconds of one run of a query, and fails if its answer is wrong.
func (w *Workload) run(e *engine.Engine, number int) (float64, error) {
	result, err := e.Query(w.data.query(e.Kind, number))
	if err == nil {
		err = answer.Check(result.Rows, w.answers[number-1])
	}
	if err != nil {
		return 0, fmt.Errorf("query %d: %w", number, err)
	}
	return result.Elapsed.Seconds() * 1000, nil
}

// runEach runs every chosen query once. It goes on after a failure, so that all of them are logged.
func (w *Workload) runEach(e *engine.Engine) ([]float64, error) {
	var failed []int
	times := make([]float64, len(w.chosen))
	for i, number := range w.chosen {
		var err error
		if times[i], err = w.run(e, number); err != nil {
			log.Printf("%s: FAILED: %v", e.Kind, err)
			failed = append(failed, number)
		}
	}
	if len(failed) > 0 {
		return nil, fmt.Errorf("these queries failed: %v", failed)
	}
	return times, nil
}

// best returns the least time of the warm runs of a query.
func (w *Workload) best(e *engine.Engine, number int) (float64, error) {
	best := math.Inf(1)
	for range w.runs {
		ms, err := w.run(e, number)
		if err != nil {
			return 0, err
		}
		best = min(best, ms)
	}
	return best, nil
}

// measure times an engine that has just started.
func (w *Workload) measure(e *engine.Engine) (timings, error) {
	t := timings{engine: e.Kind}
	err := w.profiles.around(e, w.profiles.first, false, func() (err error) {
		t.first, err = w.runEach(e)
		return err
	})
	if err != nil {
		return t, err
	}
	if t.peakBytes, err = e.PeakMemoryBytes(); err != nil || w.runs == 0 {
		return t, err
	}
	for i, number := range w.chosen {
		if err := e.ResetPeakMemory(); err != nil {
			return t, err
		}
		ms, err := w.best(e, number)
		if err != nil {
			return t, err
		}
		memory, err := e.PeakMemoryBytes()
		if err != nil {
			return t, err
		}
		log.Printf("%s: Q%-2d %8.1f ms, first %8.1f ms, %5d MiB", e.Kind, number, ms, t.first[i], memory/mebibyte)
		t.warm, t.peakBytes = append(t.warm, ms), max(t.peakBytes, memory)
	}
	return t, w.profiles.around(e, w.profiles.warm, true, func() error {
		_, err := w.runEach(e)
		return err
	})
}

func (t timings) figures(numbers []int) []report.Figure {
	figures := perQuery(numbers, t.warm)
	if len(t.warm) > 0 {
		figures = append(figures,
			report.Figure{Name: "**geometric mean, ms**", Value: geometricMean(t.warm)},
			report.Figure{Name: "total, ms", Value: sum(t.warm)})
	}
	return append(figures,
		report.Figure{Name: "first runs: geometric mean, ms", Value: geometricMean(t.first)},
		report.Figure{Name: "first runs: total, ms", Value: sum(t.first)},
		report.Figure{Name: "peak memory, MiB", Value: float64(t.peakBytes) / mebibyte})
}

func perQuery(numbers []int, times []float64) []report.Figure {
	figures := make([]report.Figure, len(times))
	for i, ms := range times {
		figures[i] = report.Figure{Name: fmt.Sprintf("Q%d, ms", numbers[i]), Value: ms}
	}
	return figures
}

// Summary gives the first runs query by query, and compares Tidemark with the fastest peer of each query.
func (w *Workload) Summary() string {
	if len(w.results) == 0 {
		return ""
	}
	var columns []report.Column
	var own []float64
	var peers [][]float64
	for _, t := range w.results {
		columns = append(columns, report.Column{Engine: t.engine, Figures: perQuery(w.chosen, t.first)})
		if t.engine == engine.Tidemark {
			own = t.warm
		} else {
			peers = append(peers, t.warm)
		}
	}
	var text strings.Builder
	fmt.Fprintf(&text, "\nFirst runs after a restart:\n\n%s", report.Markdown(columns))
	if len(own) > 0 && len(peers) > 0 {
		ratios := againstFastest(own, peers)
		worst := slices.Index(ratios, slices.Min(ratios))
		fmt.Fprintf(&text, "\nThe fastest peer of each query / Tidemark, warm: geometric mean %.2fx, worst %.2fx (Q%d)\n",
			geometricMean(ratios), ratios[worst], w.chosen[worst])
	}
	return text.String()
}

// againstFastest divides, for each query, the least of the peers' times by the own one.
func againstFastest(own []float64, peers [][]float64) []float64 {
	ratios := make([]float64, len(own))
	for i := range own {
		ratios[i] = math.Inf(1)
		for _, peer := range peers {
			ratios[i] = min(ratios[i], peer[i]/own[i])
		}
	}
	return ratios
}

func geometricMean(values []float64) float64 {
	var logarithms float64
	for _, value := range values {
		logarithms += math.Log(value)
	}
	return math.Exp(logarithms / float64(len(values)))
}

func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}
