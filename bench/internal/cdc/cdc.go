// Package cdc is the change-data-capture workload: batches of late, repeated
// and deleting events on a large keyed table, each followed at once by queries.
package cdc

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"tidemark/bench/internal/answer"
	"tidemark/bench/internal/cdc/dataset"
	"tidemark/bench/internal/engine"
	"tidemark/bench/internal/report"
)

// Workload is the cdc workload and its options.
type Workload struct {
	config        dataset.Config
	mariaDBRounds int
	verbose, view bool
	history       bool
	data          *dataset.Dataset
}

// Engines lists Tidemark and all its peers.
func (*Workload) Engines() []engine.Kind {
	return []engine.Kind{engine.Tidemark, engine.DuckDB, engine.ClickHouse, engine.MariaDB}
}

// Flags declares the workload's options.
func (w *Workload) Flags(flags *flag.FlagSet) {
	w.config = dataset.Config{Keys: 10_000_000, Events: 100_000}
	flags.Var((*count)(&w.config.Keys), "keys", "orders in the base table, a `count` such as 200k or 100M")
	flags.Var((*count)(&w.config.Events), "events", "`count` of events in a batch")
	flags.IntVar(&w.config.Rounds, "rounds", 20, "rounds; from 40, the first 20 are also compared with the last 20")
	flags.IntVar(&w.mariaDBRounds, "mariadb-rounds", 2, "the most rounds that MariaDB runs")
	flags.Uint64Var(&w.config.Seed, "seed", 1, "seed of the generated data")
	flags.BoolVar(&w.config.Uniform, "uniform", false, "spread updates evenly over the keys")
	flags.BoolVar(&w.config.StringKeys, "string-keys", false, "use keys such as ORD-10000000017")
	flags.BoolVar(&w.config.Shuffled, "shuffled", false, "load the base table in random order")
	flags.BoolVar(&w.view, "view", false, "have Tidemark keep a view of the totals by status and day, and time a dashboard with and without it")
	flags.BoolVar(&w.history, "history", false, "have Tidemark keep a history of the orders, and reconcile it after the rounds")
	flags.BoolVar(&w.verbose, "verbose", false, "log the times of every round")
}

// Prepare checks the options and generates the data that the cache lacks.
func (w *Workload) Prepare(_ context.Context, options engine.Options) error {
	if options.Keep != "" {
		return errors.New("cdc changes its tables, so it cannot use --keep")
	}
	if err := w.config.Validate(); err != nil {
		return err
	}
	if w.mariaDBRounds < 1 {
		return fmt.Errorf("mariadb-rounds is %d: want at least 1", w.mariaDBRounds)
	}
	var err error
	w.data, err = dataset.Open(options.Cache, w.config)
	return err
}

// Title states the options that shape the data.
func (w *Workload) Title() string {
	c := w.config
	title := fmt.Sprintf("cdc: %s keys, %d rounds of %s events, seed %d", (*count)(&c.Keys), c.Rounds, (*count)(&c.Events), c.Seed)
	if c.Uniform {
		title += ", uniform updates"
	}
	if c.StringKeys {
		title += ", string keys"
	}
	if c.Shuffled {
		title += ", shuffled base"
	}
	if w.view {
		title += ", with a view"
	}
	if w.history {
		title += ", with a history"
	}
	return title
}

// Run measures one engine. A wrong answer is an error.
func (w *Workload) Run(e *engine.Engine) (report.Column, error) {
	column := report.Column{Engine: e.Kind}
	if w.view && e.Kind != engine.Tidemark {
		return column, errors.New("only Tidemark can keep the view; add --engines tidemark")
	}
	if w.history && e.Kind != engine.Tidemark {
		return column, errors.New("only Tidemark can keep the history; add --engines tidemark")
	}
	rounds := w.data.Rounds
	if e.Kind == engine.MariaDB && w.mariaDBRounds < len(rounds) {
		rounds = rounds[:w.mariaDBRounds]
		column.Detail = fmt.Sprintf("(%d rounds)", len(rounds))
	}
	s := newSchema(w.config.StringKeys)
	d := dialectOf(e.Kind, s, w.config.Shuffled)

	m := measurements{events: w.config.Events}
	var err error
	if m.load, err = w.load(e, d); err != nil {
		return column, err
	}
	log.Printf("%s: loaded in %.1f s", e.Kind, m.load.Seconds())
	if m.loadMemoryBytes, err = e.PeakMemoryBytes(); err != nil {
		return column, err
	}
	var view *viewTimes
	if w.view {
		if view, err = newView(e, rounds[0]); err != nil {
			return column, err
		}
	}
	if m.rounds, err = runRounds(e, d, s, rounds, view); err != nil {
		return column, err
	}
	log.Printf("%s: %d rounds, every answer right", e.Kind, len(rounds))
	if w.verbose {
		for i, times := range m.rounds {
			log.Printf("%s: round %d: %s", e.Kind, i+1, times)
		}
	}
	if m.memoryBytes, err = e.PeakMemoryBytes(); err != nil {
		return column, err
	}
	if m.diskBytes, err = e.DiskBytes(); err != nil {
		return column, err
	}
	if w.history {
		if err := reconcile(e); err != nil {
			return column, err
		}
	}
	if column.Figures = m.figures(); view != nil {
		column.Figures = append(column.Figures, view.figures()...)
	}
	return column, nil
}

// reconcile fails unless the orders are what their history comes to.
func reconcile(e *engine.Engine) error {
	result, err := e.Query("ADMIN RECONCILE TABLE orders")
	if err == nil && len(result.Rows) > 0 {
		err = fmt.Errorf("%d orders differ from their history", len(result.Rows))
	}
	log.Printf("%s: reconciled in %.1f s", e.Kind, result.Elapsed.Seconds())
	return err
}

func (w *Workload) load(e *engine.Engine, d dialect) (time.Duration, error) {
	if _, err := e.Run(d.create()...); err != nil {
		return 0, err
	}
	if w.history {
		if _, err := e.Run(engine.SQL(`ALTER TABLE orders SET ("history_table" = "order_changes")`, "ADMIN COMPACT TABLE order_changes")...); err != nil {
			return 0, err
		}
	}
	for _, file := range append([]string{w.data.CustomerFile}, w.data.OrderFiles...) {
		if err := warm(file); err != nil {
			return 0, err
		}
	}
	result, err := e.Run(d.load(w.data)...)
	return result.Elapsed, err
}

// action is one timed part of a round, with its right answer if it is a query.
type action struct {
	round      int
	step       step
	statements []engine.Statement
	want       answer.Rows
}

// runRounds builds every statement first and checks the answers last, so that
// the engine gets no pause in which to catch up on background work. The view may be nil.
func runRounds(e *engine.Engine, d dialect, s schema, rounds []dataset.Round, view *viewTimes) ([]roundTimes, error) {
	var actions []action
	for i, round := range rounds {
		if err := warm(round.BatchFile); err != nil {
			return nil, err
		}
		actions = append(actions, action{i, ingestStep, d.ingest(round.BatchFile), nil})
		for _, lookup := range round.Lookups {
			actions = append(actions, action{i, lookupStep, engine.SQL(s.lookupQuery(lookup.Key)), lookup.Row})
		}
		actions = append(actions,
			action{i, groupByStep, engine.SQL(recentQuery(round)), round.Recent},
			action{i, joinStep, engine.SQL(joinQuery), round.Joined})
	}

	times := make([]roundTimes, len(rounds))
	answers := make([]answer.Rows, len(actions))
	for i, a := range actions {
		result, err := e.Run(a.statements...)
		if err == nil && a.step == ingestStep && view != nil {
			err = view.ask(e, rounds[a.round])
		}
		if err != nil {
			return nil, fmt.Errorf("round %d: %w", a.round+1, err)
		}
		times[a.round][a.step] += result.Elapsed
		answers[i] = result.Rows
	}

	for i, a := range actions {
		if a.step == ingestStep {
			continue
		}
		if err := answer.Check(answers[i], a.want); err != nil {
			return nil, fmt.Errorf("wrong answer in round %d to %s: %w", a.round+1, a.statements[0].SQL, err)
		}
	}
	return times, nil
}

// warm reads a file into the page cache, so that the first engine does not pay
// for the disk reads that the others would be spared.
func warm(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(io.Discard, file)
	return err
}
