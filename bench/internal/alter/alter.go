// Package alter is the workload that changes a large table while loads go on.
package alter

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"tidemark/bench/internal/engine"
	"tidemark/bench/internal/report"
)

const (
	million = 1_000_000
	// stride is a prime, so that the keys which loads update are scattered and do not repeat.
	stride = 7_368_787
)

// Workload is the alter workload and its options.
type Workload struct {
	millions, batch int
	change          string

	engine *engine.Engine
	column report.Column
	// updated and added count the keys that loads have written, and inserted those of one-row statements.
	updated, added, inserted int
}

// Engines lists Tidemark alone.
func (*Workload) Engines() []engine.Kind { return []engine.Kind{engine.Tidemark} }

// Flags declares the workload's options.
func (w *Workload) Flags(flags *flag.FlagSet) {
	flags.IntVar(&w.millions, "millions", 100, "rows in the table, in millions")
	flags.IntVar(&w.batch, "batch", 10_000, "rows in each Stream Load")
	flags.StringVar(&w.change, "change", "MODIFY COLUMN amount DOUBLE", "the `clauses` that rewrite the table")
}

// Prepare checks the options.
func (w *Workload) Prepare(_ context.Context, options engine.Options) error {
	if w.millions < 1 || w.batch < 2 || options.Keep != "" {
		return errors.New("alter wants at least a million rows and two in a batch, and cannot use --keep")
	}
	return nil
}

// Title states the options.
func (w *Workload) Title() string {
	return fmt.Sprintf("alter: %s on %dM rows, under loads of %d", w.change, w.millions, w.batch)
}

// Run measures Tidemark.
func (w *Workload) Run(e *engine.Engine) (report.Column, error) {
	w.engine, w.column = e, report.Column{Engine: e.Kind}
	err := w.fill()
	if err == nil {
		err = errors.Join(e.ResetPeakMemory(), w.underLoad("beside ADD COLUMN", w.addColumns), w.underLoad("beside the rewrite", w.rewrite))
	}
	if err != nil {
		return w.column, err
	}
	memory, err := e.PeakMemoryBytes()
	w.note("peak memory, MiB", float64(memory)/(1<<20))
	return w.column, errors.Join(err, w.check())
}

func (w *Workload) note(name string, value float64) {
	w.column.Figures = append(w.column.Figures, report.Figure{Name: name, Value: value})
}

func (w *Workload) noteTimes(name string, times []time.Duration) {
	slices.Sort(times)
	w.note(name+", median ms", times[len(times)/2].Seconds()*1000)
	w.note(name+", longest ms", times[len(times)-1].Seconds()*1000)
}

func (w *Workload) fill() error {
	statements := []string{"CREATE TABLE t (id BIGINT, amount INT, touched TINYINT) UNIQUE KEY(id) DISTRIBUTED BY HASH(id) BUCKETS 8"}
	for first := 0; first < w.millions; first += 10 {
		statements = append(statements, fmt.Sprintf(`INSERT INTO t SELECT number + %d, number * 7919 %% 1000, 0 FROM numbers("number" = "%d")`,
			first*million, min(10, w.millions-first)*million))
	}
	_, err := w.engine.Run(engine.SQL(append(statements, "ADMIN COMPACT TABLE t")...)...)
	return err
}

// underLoad does some work while one client sends Stream Loads and another one-row statements. None may fail.
func (w *Workload) underLoad(name string, work func() error) error {
	folder, err := os.MkdirTemp("", "tidemark-alter-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	var done atomic.Bool
	var loads, inserts []time.Duration
	var clients errgroup.Group
	repeat := func(times *[]time.Duration, next func() (engine.Statement, error)) {
		clients.Go(func() error {
			return w.engine.WithClient(func(client *engine.Engine) error {
				for len(*times) == 0 || !done.Load() {
					statement, err := next()
					if err != nil {
						return err
					}
					result, err := client.Run(statement)
					if err != nil {
						return err
					}
					*times = append(*times, result.Elapsed)
				}
				return nil
			})
		})
	}
	repeat(&loads, func() (engine.Statement, error) { return w.nextLoad(filepath.Join(folder, "batch.csv")) })
	repeat(&inserts, func() (engine.Statement, error) {
		w.inserted++
		return engine.SQL(fmt.Sprintf("INSERT INTO t (id, amount, touched) VALUES (%d, 0, 1)", -w.inserted))[0], nil
	})
	start := time.Now()
	err = work()
	done.Store(true)
	if err = errors.Join(err, clients.Wait()); err != nil {
		return err
	}
	w.noteTimes("Stream Load "+name, loads)
	w.note("loaded "+name+", rows/s", float64(len(loads)*w.batch)/time.Since(start).Seconds())
	w.noteTimes("one-row INSERT "+name, inserts)
	return nil
}

// nextLoad marks as touched half a batch of stored keys, which keep their amounts, and half a batch of new ones.
func (w *Workload) nextLoad(file string) (engine.Statement, error) {
	var text []byte
	for range w.batch / 2 {
		stored := w.updated * stride % (w.millions * million)
		text = fmt.Appendf(text, "%d,%d,1\n%d,0,1\n", stored, stored*7919%1000, w.millions*million+w.added)
		w.updated, w.added = w.updated+1, w.added+1
	}
	load := &engine.StreamLoad{Table: "t", File: file, Headers: map[string]string{"column_separator": ",", "columns": "id,amount,touched"}}
	return engine.Statement{Load: load}, os.WriteFile(file, text, 0o600)
}

func (w *Workload) addColumns() error {
	const samples, pause = 20, 100 * time.Millisecond
	var times []time.Duration
	for range samples {
		time.Sleep(pause)
		result, err := w.engine.Run(engine.SQL(`ALTER TABLE t ADD COLUMN extra INT DEFAULT "1"`)...)
		if err == nil {
			_, err = w.engine.Run(engine.SQL("ALTER TABLE t DROP COLUMN extra")...)
		}
		if times = append(times, result.Elapsed); err != nil {
			return err
		}
	}
	w.noteTimes("ADD COLUMN", times)
	return nil
}

func (w *Workload) rewrite() error {
	const poll = 50 * time.Millisecond
	start := time.Now()
	_, err := w.engine.Run(engine.SQL("ALTER TABLE t " + w.change)...)
	for err == nil {
		var result engine.Result
		if result, err = w.engine.Query("SHOW ALTER TABLE COLUMN ORDER BY CreateTime DESC LIMIT 1"); err != nil {
			break
		}
		if job := result.Rows[0]; slices.Contains(job, "CANCELLED") {
			return errors.New(strings.Join(job, " "))
		} else if slices.Contains(job, "FINISHED") {
			w.note("rewrite, s", time.Since(start).Seconds())
			break
		}
		time.Sleep(poll)
	}
	return err
}

func (w *Workload) check() error {
	const amountsPerThousand = 999 * 1000 / 2
	rows, newRows := w.millions*million, w.added+w.inserted
	want := fmt.Sprint(rows+newRows, rows/1000*amountsPerThousand, min(w.updated, rows)+newRows)
	result, err := w.engine.Query("SELECT count(*), sum(CAST(amount AS BIGINT)), sum(CAST(touched AS INT)) FROM t")
	if err == nil && strings.Join(result.Rows[0], " ") != want {
		err = fmt.Errorf("the table's count and sums are %v, want %s", result.Rows[0], want)
	}
	return err
}
