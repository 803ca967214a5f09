// Package mixed is the workload in which many clients load, look up, scan and alter for a long time, while the
// server's resources are watched.
package mixed

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tidemark/bench/internal/engine"
	"tidemark/bench/internal/report"
)

// Workload is the mixed workload and its options.
type Workload struct {
	clients         int
	duration, pause time.Duration
	scratch         string
	steps           atomic.Int64
}

// Engines lists Tidemark alone.
func (*Workload) Engines() []engine.Kind { return []engine.Kind{engine.Tidemark} }

// Flags declares the workload's options.
func (w *Workload) Flags(flags *flag.FlagSet) {
	flags.IntVar(&w.clients, "clients", 64, "how many work at once")
	flags.DurationVar(&w.duration, "duration", 30*time.Minute, "how long they work")
	flags.DurationVar(&w.pause, "pause", 200*time.Millisecond, "how long each rests after a step")
}

// Prepare checks the options.
func (w *Workload) Prepare(_ context.Context, options engine.Options) error {
	if w.clients < 1 || w.duration < time.Second || options.Keep != "" {
		return errors.New("mixed wants at least one client and one second, and cannot use --keep")
	}
	w.scratch = string(options.Cache)
	return nil
}

// Title states the options.
func (w *Workload) Title() string {
	return fmt.Sprintf("mixed: %d clients for %s", w.clients, w.duration)
}

// Run fails at the first error or wrong answer of any client.
func (w *Workload) Run(e *engine.Engine) (column report.Column, err error) {
	column.Engine = e.Kind
	if _, err := e.Run(engine.SQL(createTables...)...); err != nil {
		return column, err
	}
	ctx, fail := context.WithCancelCause(context.Background())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer fail(nil)
	for number := range w.clients {
		clients.Go(func() {
			if err := w.work(ctx, e, number); err != nil {
				fail(fmt.Errorf("client %d: %w", number, err))
			}
		})
	}
	column.Figures, err = w.watch(ctx, e)
	return column, err
}

var resources = [...]string{"memory, MiB", "goroutines", "open files", "on disk, MiB"}

// watch gives the most of each resource in each third of the run.
func (w *Workload) watch(ctx context.Context, e *engine.Engine) (figures []report.Figure, _ error) {
	const thirds, samplesInThird = 3, 10
	var samples [len(resources)][]float64
	for range thirds * samplesInThird {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(w.duration / thirds / samplesInThird):
		}
		memory, memoryErr := e.PeakMemoryBytes()
		goroutines, goroutinesErr := e.Goroutines()
		files, filesErr := e.OpenFiles()
		disk, diskErr := e.DiskBytes()
		if err := errors.Join(memoryErr, goroutinesErr, filesErr, diskErr, e.ResetPeakMemory()); err != nil {
			return nil, err
		}
		log.Printf("%d steps: %d MiB of memory, %d goroutines, %d open files, %d MiB on disk", w.steps.Load(), memory>>20, goroutines, files, disk>>20)
		for i, value := range [...]int{int(memory >> 20), goroutines, files, int(disk >> 20)} {
			samples[i] = append(samples[i], float64(value))
		}
	}
	for i, name := range resources {
		for third := range thirds {
			most := slices.Max(samples[i][third*samplesInThird:][:samplesInThird])
			figures = append(figures, report.Figure{Name: fmt.Sprintf("third %d: %s", third+1, name), Value: most})
		}
	}
	return append(figures, report.Figure{Name: "steps", Value: float64(w.steps.Load())}), nil
}
