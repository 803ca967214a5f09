// Package idle is the workload that measures what held connections cost a server.
package idle

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"time"

	"tidemark/bench/internal/engine"
	"tidemark/bench/internal/report"
)

// work is what each connection does before it rests, so that it holds what a used one would.
var work = []string{"SELECT name FROM t WHERE id = 7", "SELECT count(*), max(name) FROM t WHERE id > 1", "SELECT * FROM t"}

// Workload is the idle workload and its options.
type Workload struct {
	connections int
}

// Engines lists those that have connections.
func (*Workload) Engines() []engine.Kind { return []engine.Kind{engine.Tidemark} }

// Flags declares the workload's options.
func (w *Workload) Flags(flags *flag.FlagSet) {
	flags.IntVar(&w.connections, "connections", 1000, "how many to hold")
}

// Prepare checks the options.
func (w *Workload) Prepare(_ context.Context, options engine.Options) error {
	if w.connections < 1 || options.Keep != "" {
		return errors.New("idle wants at least one connection, and cannot use --keep")
	}
	return nil
}

// Title states the options.
func (w *Workload) Title() string { return fmt.Sprintf("idle: %d connections", w.connections) }

// Run reports the growth of the server's peak memory, which includes the garbage of the connections' work.
func (w *Workload) Run(e *engine.Engine) (report.Column, error) {
	column := report.Column{Engine: e.Kind}
	_, err := e.Run(engine.SQL("CREATE TABLE t (id BIGINT, name VARCHAR(20)) UNIQUE KEY (id)",
		`INSERT INTO t SELECT number, concat('name-', number) FROM numbers("number" = "500")`)...)
	db, openErr := e.Clients()
	if err := errors.Join(err, openErr, e.ResetPeakMemory()); err != nil {
		return column, err
	}
	defer db.Close()
	before, beforeErr := e.PeakMemoryBytes()
	ctx := context.Background()
	for range w.connections {
		conn, err := db.Conn(ctx)
		if err != nil {
			return column, err
		}
		defer conn.Close()
		for _, statement := range work {
			if _, err := conn.ExecContext(ctx, statement); err != nil {
				return column, err
			}
		}
	}
	after, afterErr := e.PeakMemoryBytes()
	const rest = 2 * time.Second
	cpuBefore, cpuBeforeErr := e.CPUTime()
	time.Sleep(rest)
	cpuAfter, cpuAfterErr := e.CPUTime()
	column.Figures = []report.Figure{
		{Name: "memory added, MiB", Value: float64(after-before) / (1 << 20)},
		{Name: "server CPU at rest, % of a core", Value: 100 * (cpuAfter - cpuBefore).Seconds() / rest.Seconds()},
	}
	return column, errors.Join(beforeErr, afterErr, cpuBeforeErr, cpuAfterErr)
}
