// Package watch reconciles, each at its interval, the tables that ask for it.
package watch

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/sqlerr"
)

const (
	poll = 250 * time.Millisecond
	// firstRetry is the pause after a failure. It doubles with each further one, up to the interval.
	firstRetry = time.Second
)

// Finding is what is known of a table.
type Finding struct {
	// At is when the last run that succeeded ended, or zero, and Mismatches how many keys differed then.
	At         time.Time
	Mismatches int64
	Failures   int64

	// tried is when the last run ended, and retry the pause after it if it failed.
	tried time.Time
	retry time.Duration
}

func (f Finding) due(interval time.Duration) bool {
	return time.Since(f.tried) >= min(interval, cmp.Or(f.retry, interval))
}

// Watcher runs one reconciliation at a time. The fields must be set before Run.
type Watcher struct {
	Catalog func() *catalog.Catalog
	// Reconcile counts the keys of a table that differ from its history.
	Reconcile func(ctx context.Context, table catalog.ID) (int64, error)
	Logger    *slog.Logger

	mu       sync.Mutex
	findings map[catalog.ID]Finding
}

// Findings has an entry for each table that has been tried, for as long as Run runs.
func (w *Watcher) Findings() map[catalog.ID]Finding {
	w.mu.Lock()
	defer w.mu.Unlock()
	return maps.Clone(w.findings)
}

func (w *Watcher) publish(findings map[catalog.ID]Finding) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.findings = maps.Clone(findings)
}

// Run returns once ctx has ended. An interval counts from the end of a run, so that a slow one leaves time for other work.
func (w *Watcher) Run(ctx context.Context) {
	defer w.publish(nil)
	findings := map[catalog.ID]Finding{}
	var seen *catalog.Catalog
	var watched map[catalog.ID]*catalog.Table
	for ctx.Err() == nil {
		if current := w.Catalog(); current != seen {
			seen, watched = current, watchedIn(current)
			maps.DeleteFunc(findings, func(id catalog.ID, _ Finding) bool { return watched[id] == nil })
			w.publish(findings)
		}
		for id, table := range watched {
			if findings[id].due(table.Schema.ReconcileInterval) {
				findings[id] = w.run(ctx, table, findings[id])
				w.publish(findings)
			}
		}
		select {
		case <-time.After(poll):
		case <-ctx.Done():
		}
	}
}

func watchedIn(current *catalog.Catalog) map[catalog.ID]*catalog.Table {
	watched := map[catalog.ID]*catalog.Table{}
	for _, database := range current.Databases {
		for _, table := range database.Tables {
			if table.Schema.ReconcileInterval > 0 && table.KeepsHistory() {
				watched[table.ID] = table
			}
		}
	}
	return watched
}

func (w *Watcher) run(ctx context.Context, table *catalog.Table, finding Finding) Finding {
	mismatches, err := func() (_ int64, err error) {
		defer sqlerr.Recover(&err)
		return w.Reconcile(ctx, table.ID)
	}()
	switch finding.tried = time.Now(); {
	case ctx.Err() != nil:
	case err != nil:
		finding.Failures++
		finding.retry = min(max(2*finding.retry, firstRetry), table.Schema.ReconcileInterval)
		w.Logger.Warn("a table could not be reconciled", "table", table.Name, "error", err)
	default:
		if mismatches > 0 && mismatches != finding.Mismatches {
			w.Logger.Warn("a table differs from its history", "table", table.Name, "keys", mismatches)
		}
		finding.At, finding.Mismatches, finding.retry = finding.tried, mismatches, 0
	}
	return finding
}
