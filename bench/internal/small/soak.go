package small

import (
	"errors"
	"fmt"
	"log"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"

	"tidemark/bench/internal/engine"
	"tidemark/bench/internal/report"
)

// runSoak upserts at full speed, crashes the server while the clients are still writing, and checks
// what is there after the restart.
func (w *Workload) runSoak(e *engine.Engine) ([]report.Figure, error) {
	if e.Kind != engine.Tidemark {
		return nil, errors.New("a soak runs on Tidemark alone: pass --engines tidemark")
	}
	// The driver would log every connection that the crash breaks.
	if err := mysql.SetLogger(&mysql.NopLogger{}); err != nil {
		return nil, err
	}
	t := w.newTable(false)
	if err := t.load(e, w.options); err != nil {
		return nil, err
	}
	db, err := e.Clients()
	if err != nil {
		return nil, err
	}
	defer db.Close()
	clients, err := connect(db, t, upsert(e.Kind, t), w.connections, w.protocols[0] == "prepared")
	if err != nil {
		return nil, err
	}
	defer clients.close()

	var stop atomic.Bool
	defer stop.Store(true)
	failed := make(chan error, len(clients))
	for _, c := range clients {
		go func() { failed <- crowd{c}.run(&stop) }()
	}
	figures, err := w.watch(e, clients, failed)
	if err != nil {
		return nil, err
	}
	restart, err := e.Crash()
	if err != nil {
		return nil, err
	}
	for range clients {
		<-failed // The crash fails every client.
	}
	unanswered := map[int]row{}
	for _, c := range clients {
		unanswered[c.index] = c.op.apply(t.rows[c.index])
	}
	restarted, err := e.Clients()
	if err != nil {
		return nil, err
	}
	defer restarted.Close()
	start := time.Now()
	if _, err := e.Query("SELECT count(*) FROM " + t.name); err != nil {
		return nil, err
	}
	figures = append(figures, report.Figure{Name: "from restart to the first answer, s", Value: (restart + time.Since(start)).Seconds()})
	return figures, t.check(restarted, unanswered)
}

// watch logs each interval of the soak, and returns the extremes.
func (w *Workload) watch(e *engine.Engine, clients crowd, failed <-chan error) ([]report.Figure, error) {
	var rates, memories, files, sizes []float64
	start := time.Now()
	last, lastDone := start, int64(0)
	for len(rates) == 0 || time.Since(start) < w.soak {
		select {
		case err := <-failed:
			return nil, fmt.Errorf("after %s: %w", time.Since(start).Round(time.Second), err)
		case <-time.After(min(w.interval, w.soak)):
		}
		now, done := time.Now(), clients.done()
		rate := float64(done-lastDone) / now.Sub(last).Seconds()
		last, lastDone = now, done
		memory, memoryErr := e.PeakMemoryBytes()
		count, countErr := e.Files()
		size, sizeErr := e.DiskBytes()
		if err := errors.Join(memoryErr, countErr, sizeErr, e.ResetPeakMemory()); err != nil {
			return nil, err
		}
		log.Printf("%4.0f s: %.0f upserts a second, %d MiB of memory, %d files of %d MiB",
			now.Sub(start).Seconds(), rate, memory>>20, count, size>>20)
		rates, memories = append(rates, rate), append(memories, float64(memory>>20))
		files, sizes = append(files, float64(count)), append(sizes, float64(size>>20))
	}
	return []report.Figure{
		{Name: "upserts" + report.Rate, Value: float64(lastDone) / last.Sub(start).Seconds()},
		{Name: "slowest interval" + report.Rate, Value: slices.Min(rates)},
		{Name: "fastest interval" + report.Rate, Value: slices.Max(rates)},
		{Name: "peak memory, MiB", Value: slices.Max(memories)},
		{Name: "most files", Value: slices.Max(files)},
		{Name: "most on disk, MiB", Value: slices.Max(sizes)},
	}, nil
}
