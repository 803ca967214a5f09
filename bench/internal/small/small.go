// Package small is the workload of one-row statements: durable writes and lookups by key, from
// many held connections.
package small

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"log"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"tidemark/bench/internal/engine"
	"tidemark/bench/internal/report"
)

const (
	narrowColumns = 6
	wideColumns   = 40
	// wideShare is how many keys the narrow table has for each of the wide one.
	wideShare = 5
	// scanners is how many connections scan during a busy case.
	scanners = 2
)

// scenario is one case of the workload.
type scenario struct {
	name        string
	operation   func(engine.Kind, *table) operation
	wide, busy  bool
	connections int // 0: as many as the flag says
}

var scenarios = []scenario{
	{name: "upsert", operation: upsert},
	{name: "lookup", operation: lookup},
	{name: "partial", operation: partial},
	{name: "duplicate", operation: duplicate},
	{name: "update", operation: update},
	{name: "wide-upsert", operation: upsert, wide: true},
	{name: "wide-lookup", operation: lookup, wide: true},
	{name: "lone-upsert", operation: upsert, connections: 1},
	{name: "lone-lookup", operation: lookup, connections: 1},
	{name: "busy-lookup", operation: lookup, connections: 1, busy: true},
	{name: "busy-crowd", operation: lookup, busy: true},
}

// Workload is the small workload and its options.
type Workload struct {
	keys, connections        int
	duration, soak, interval time.Duration
	caseList, protocolList   string

	scenarios []scenario
	protocols []string
	options   engine.Options
}

// Engines lists the engines that are servers.
func (*Workload) Engines() []engine.Kind { return []engine.Kind{engine.Tidemark, engine.MariaDB} }

// Flags declares the workload's options.
func (w *Workload) Flags(flags *flag.FlagSet) {
	var names []string
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	flags.IntVar(&w.keys, "keys", 1_000_000, "rows of the narrow table")
	flags.IntVar(&w.connections, "connections", 32, "connections of a case that does not fix their number")
	flags.StringVar(&w.caseList, "cases", strings.Join(names, ","), "the cases to run, in order")
	flags.StringVar(&w.protocolList, "protocols", "text,prepared", "how statements are sent")
	flags.DurationVar(&w.duration, "duration", 5*time.Second, "the time of each case")
	flags.DurationVar(&w.soak, "soak", 0, "instead of the cases, upsert for so long and then crash Tidemark")
	flags.DurationVar(&w.interval, "interval", 30*time.Second, "how often a soak reports")
}

// Prepare checks the options.
func (w *Workload) Prepare(_ context.Context, options engine.Options) error {
	w.options, w.protocols = options, strings.Split(w.protocolList, ",")
	switch {
	case options.Keep != "":
		return errors.New("small changes its tables, so it cannot use --keep")
	case w.connections < 1 || w.keys < wideShare*w.connections:
		return fmt.Errorf("want at least one connection, and %d keys for each", wideShare)
	case w.duration <= 0 || w.interval <= 0:
		return errors.New("the duration and the interval must be positive")
	case slices.ContainsFunc(w.protocols, func(name string) bool { return name != "text" && name != "prepared" }):
		return fmt.Errorf("protocols is %q: want text, prepared or both", w.protocolList)
	}
	for name := range strings.SplitSeq(w.caseList, ",") {
		i := slices.IndexFunc(scenarios, func(s scenario) bool { return s.name == name })
		if i < 0 {
			return fmt.Errorf("there is no case %q", name)
		}
		w.scenarios = append(w.scenarios, scenarios[i])
	}
	return nil
}

// Title states the options.
func (w *Workload) Title() string {
	if w.soak > 0 {
		return fmt.Sprintf("small: %d keys, %d connections, a soak of %s", w.keys, w.connections, w.soak)
	}
	return fmt.Sprintf("small: %d keys, %d connections, %s a case", w.keys, w.connections, w.duration)
}

// Run measures one engine. A wrong answer or a wrong stored row is an error.
func (w *Workload) Run(e *engine.Engine) (column report.Column, err error) {
	column.Engine = e.Kind
	if w.soak > 0 {
		column.Figures, err = w.runSoak(e)
		return column, err
	}
	db, err := e.Clients()
	if err != nil {
		return column, err
	}
	defer db.Close()
	db.SetMaxIdleConns(0) // No case inherits another's settings.

	tables := map[bool]*table{}
	for _, s := range w.scenarios {
		if tables[s.wide] == nil {
			tables[s.wide] = w.newTable(s.wide)
			if err := tables[s.wide].load(e, w.options); err != nil {
				return column, err
			}
		}
		for _, protocol := range w.protocols {
			figures, err := w.measure(e, db, tables[s.wide], s, protocol)
			if err != nil {
				return column, err
			}
			column.Figures = append(column.Figures, figures...)
		}
	}
	for _, t := range tables {
		if err := t.check(db, nil); err != nil {
			return column, err
		}
	}
	return column, nil
}

func (w *Workload) newTable(wide bool) *table {
	if wide {
		return newTable("wide", wideColumns, w.keys/wideShare)
	}
	return newTable("narrow", narrowColumns, w.keys)
}

func (w *Workload) measure(e *engine.Engine, db *sql.DB, t *table, s scenario, protocol string) ([]report.Figure, error) {
	clients, err := connect(db, t, s.operation(e.Kind, t), cmp.Or(s.connections, w.connections), protocol == "prepared")
	if err != nil {
		return nil, err
	}
	defer clients.close()
	for _, c := range clients {
		c.latencies = []time.Duration{}
	}
	var stop atomic.Bool
	scans := make(chan error, scanners)
	if s.busy {
		for range scanners {
			go func() { scans <- scan(db, t, &stop) }()
		}
	}
	cpuBefore, errBefore := e.CPUTime()
	start := time.Now()
	time.AfterFunc(w.duration, func() { stop.Store(true) })
	err = clients.run(&stop)
	elapsed := time.Since(start)
	cpuAfter, errAfter := e.CPUTime()
	for i := 0; s.busy && i < scanners; i++ {
		err = errors.Join(err, <-scans)
	}
	if err := errors.Join(err, errBefore, errAfter, clients.checkAnswers()); err != nil {
		return nil, err
	}

	var latencies []time.Duration
	for _, c := range clients {
		latencies = append(latencies, c.latencies...)
	}
	slices.Sort(latencies)
	name, count := s.name+" ("+protocol+")", len(latencies)
	if count == 0 {
		return nil, fmt.Errorf("%s: no statement began within %s", name, w.duration)
	}
	figures := []report.Figure{
		{Name: name + report.Rate, Value: float64(count) / elapsed.Seconds()},
		{Name: name + ", median µs", Value: microseconds(latencies[count/2])},
		{Name: name + ", 99% µs", Value: microseconds(latencies[count*99/100])},
	}
	if !s.busy {
		figures = append(figures, report.Figure{Name: name + ", server CPU µs", Value: microseconds(cpuAfter-cpuBefore) / float64(count)})
	}
	log.Printf("%s: %s: %.0f a second", e.Kind, name, figures[0].Value)
	return figures, nil
}

// scan repeats a query that computes on every row, until stop is set.
func scan(db *sql.DB, t *table, stop *atomic.Bool) error {
	for !stop.Load() {
		var length int
		err := db.QueryRowContext(context.Background(), "SELECT sum(length(md5(concat(id, c4)))) FROM "+t.name).Scan(&length)
		if err != nil {
			return err
		} else if want := 32 * len(t.rows); length != want {
			return fmt.Errorf("the scan returned %d, want %d", length, want)
		}
	}
	return nil
}

func microseconds(d time.Duration) float64 { return d.Seconds() * 1e6 }
