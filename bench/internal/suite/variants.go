package suite

import (
	"errors"
	"fmt"
	"log"
	"sync"
	"sync/atomic"
	"time"

	"tidemark/bench/internal/engine"
	"tidemark/bench/internal/report"
)

// uniqueDatabase holds the merge-on-write copies of the tables.
const uniqueDatabase = "bench_unique"

// measureVariants compares Tidemark with itself under the conditions that the flags ask for.
func (w *Workload) measureVariants(e *engine.Engine, usual timings) ([]report.Figure, error) {
	var figures []report.Figure
	for _, variant := range []struct {
		wanted  bool
		name    string
		measure func(*engine.Engine, timings) (float64, error)
	}{
		{w.clients > 0, fmt.Sprintf("throughput of %d clients / of one", w.clients), w.measureClients},
		{w.unique, "time on Unique tables / on Duplicate ones", w.measureUnique},
		{w.oneCore, "time on one core / on two", w.measureOneCore},
	} {
		if !variant.wanted {
			continue
		}
		ratio, err := variant.measure(e, usual)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", variant.name, err)
		}
		figures = append(figures, report.Figure{Name: variant.name, Value: ratio})
	}
	if !w.cold {
		return figures, nil
	}
	cold, err := w.measureCold(e, usual)
	return append(figures, cold...), err
}

func (w *Workload) measureUnique(e *engine.Engine, usual timings) (float64, error) {
	if _, err := e.Run(engine.SQL("CREATE DATABASE IF NOT EXISTS "+uniqueDatabase, "USE "+uniqueDatabase)...); err != nil {
		return 0, err
	}
	if _, err := w.data.load(e, func(t Table) []engine.Statement { return t.loadUnique(w.data.Dir, w.replaced) }); err != nil {
		return 0, err
	}
	// The usual times were taken after a restart too.
	if err := w.restart(e, engine.Threads); err != nil {
		return 0, err
	}
	if _, err := e.Query("USE " + uniqueDatabase); err != nil {
		return 0, err
	}
	times, err := w.warmTimes(e)
	if err != nil {
		return 0, err
	}
	return w.compare("Unique", times, usual.warm), nil
}

// measureOneCore goes back and forth between one core and two, since the machine's speed drifts.
func (w *Workload) measureOneCore(e *engine.Engine, _ timings) (float64, error) {
	const rounds = 3
	best := make(map[int][]float64)
	for range rounds {
		for _, cores := range []int{1, engine.Threads} {
			if err := w.restart(e, cores); err != nil {
				return 0, err
			}
			times, err := w.warmTimes(e)
			if err != nil {
				return 0, err
			}
			for i, earlier := range best[cores] {
				times[i] = min(times[i], earlier)
			}
			best[cores] = times
		}
	}
	return w.compare("one core", best[1], best[engine.Threads]), nil
}

// warmTimes runs every query once, and then returns the best time of each.
func (w *Workload) warmTimes(e *engine.Engine) ([]float64, error) {
	times, err := w.runEach(e)
	for i := 0; i < len(w.chosen) && err == nil; i++ {
		times[i], err = w.best(e, w.chosen[i])
	}
	return times, err
}

// compare returns the geometric mean of some times divided by the usual ones.
func (w *Workload) compare(label string, times, usual []float64) float64 {
	ratios := make([]float64, len(times))
	for i, ms := range times {
		ratios[i] = ms / usual[i]
		log.Printf("%s: Q%-2d %8.1f ms, %.2f times the usual", label, w.chosen[i], ms, ratios[i])
	}
	return geometricMean(ratios)
}

// measureClients has one client, and then many, work off the same list of queries.
func (w *Workload) measureClients(e *engine.Engine, _ timings) (float64, error) {
	const queriesPerClient = 3
	passes := (int(w.clients)*queriesPerClient + len(w.chosen) - 1) / len(w.chosen)
	alone, err := w.workOff(e, 1, passes)
	if err != nil {
		return 0, err
	}
	together, err := w.workOff(e, int(w.clients), passes)
	if err != nil {
		return 0, err
	}
	return alone.Seconds() / together.Seconds(), nil
}

func (w *Workload) workOff(e *engine.Engine, clients, passes int) (time.Duration, error) {
	var taken atomic.Int64
	var group sync.WaitGroup
	faults := make([]error, clients)
	before, err := e.CPUTime()
	if err != nil {
		return 0, err
	}
	start := time.Now()
	for i := range clients {
		group.Go(func() {
			faults[i] = e.WithClient(func(client *engine.Engine) error {
				for {
					next := int(taken.Add(1)) - 1
					if next >= passes*len(w.chosen) {
						return nil
					}
					if _, err := w.run(client, w.chosen[next%len(w.chosen)]); err != nil {
						return err
					}
				}
			})
		})
	}
	group.Wait()
	elapsed := time.Since(start)
	after, err := e.CPUTime()
	log.Printf("%s: %d queries took %d at a time %.2f s, and %s of processor time", e.Kind, passes*len(w.chosen), clients, elapsed.Seconds(), after-before)
	return elapsed, errors.Join(append(faults, err)...)
}
