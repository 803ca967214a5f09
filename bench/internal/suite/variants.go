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
	return figures, nil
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
	return w.compareWarm(e, "Unique", usual)
}

func (w *Workload) measureOneCore(e *engine.Engine, usual timings) (float64, error) {
	if err := w.restart(e, 1); err != nil {
		return 0, err
	}
	return w.compareWarm(e, "one core", usual)
}

// compareWarm returns the geometric mean of the warm times divided by the usual ones.
func (w *Workload) compareWarm(e *engine.Engine, label string, usual timings) (float64, error) {
	if _, err := w.runEach(e); err != nil {
		return 0, err
	}
	ratios := make([]float64, len(w.chosen))
	for i, number := range w.chosen {
		ms, err := w.best(e, number)
		if err != nil {
			return 0, err
		}
		ratios[i] = ms / usual.warm[i]
		log.Printf("%s, %s: Q%-2d %8.1f ms, %.2f times the usual", e.Kind, label, number, ms, ratios[i])
	}
	return geometricMean(ratios), nil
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
