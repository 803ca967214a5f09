// Package partitions is the workload that shows what a table of thousands of partitions costs.
package partitions

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"time"

	"tidemark/bench/internal/engine"
	"tidemark/bench/internal/report"
)

const (
	columns = "(day DATE NOT NULL, id BIGINT NOT NULL, amount INT) UNIQUE KEY(day, id) "
	buckets = " DISTRIBUTED BY HASH(id) BUCKETS 2"
	// samples is how many statements of each kind are timed, each on another partition.
	samples = 300
)

// Workload is the partitions workload and its options.
type Workload struct {
	count, rows int

	engine *engine.Engine
	column report.Column
}

// Engines lists Tidemark alone.
func (*Workload) Engines() []engine.Kind { return []engine.Kind{engine.Tidemark} }

// Flags declares the workload's options.
func (w *Workload) Flags(flags *flag.FlagSet) {
	flags.IntVar(&w.count, "partitions", 5000, "partitions of the table, one for each day")
	flags.IntVar(&w.rows, "rows", 200, "rows in each partition")
}

// Prepare checks the options.
func (w *Workload) Prepare(_ context.Context, options engine.Options) error {
	if w.count < 10 || w.rows < 1 || options.Keep != "" {
		return errors.New("partitions wants at least ten partitions and one row, and cannot use --keep")
	}
	return nil
}

// Title states the options.
func (w *Workload) Title() string {
	return fmt.Sprintf("partitions: %d of 2 buckets and %d rows each", w.count, w.rows)
}

// Run measures Tidemark.
func (w *Workload) Run(e *engine.Engine) (report.Column, error) {
	w.engine, w.column = e, report.Column{Engine: e.Kind}
	for _, step := range []func() error{w.add, w.fill, w.startFromLog, w.startFromFiles, w.statements, w.makeAutomatically} {
		if err := step(); err != nil {
			return w.column, err
		}
	}
	return w.column, nil
}

func (w *Workload) note(name string, value float64) {
	w.column.Figures = append(w.column.Figures, report.Figure{Name: name, Value: value})
}

func (w *Workload) noteTime(name string, elapsed time.Duration) {
	w.note(name+", ms", elapsed.Seconds()*1000)
}

func day(n int) string {
	return time.Date(2000, 1, 1+n, 0, 0, 0, 0, time.UTC).Format("'" + time.DateOnly + "'")
}

// median times the statements of the numbers from..to. Those that give a row must give the wanted value.
func (w *Workload) median(name string, from, to int, statement func(n int) string, want string) error {
	var times []time.Duration
	for n := from; n < to; n++ {
		result, err := w.engine.Run(engine.SQL(statement(n))...)
		if err != nil {
			return err
		}
		if want != "" && (len(result.Rows) != 1 || result.Rows[0][0] != want) {
			return fmt.Errorf("%s gave %q, want %s", statement(n), result.Rows, want)
		}
		times = append(times, result.Elapsed)
	}
	slices.Sort(times)
	w.noteTime(name, times[len(times)/2])
	return nil
}

func (w *Workload) once(name, statement, want string) error {
	return w.median(name, 0, 1, func(int) string { return statement }, want)
}

func (w *Workload) add() error {
	_, err := w.engine.Run(engine.SQL("CREATE TABLE t " + columns + "PARTITION BY RANGE(day) ()" + buckets)...)
	add := func(n int) string {
		return fmt.Sprintf("ALTER TABLE t ADD PARTITION p%d VALUES [(%s), (%s))", n, day(n), day(n+1))
	}
	tenth := w.count / 10
	return errors.Join(err,
		w.median("ADD PARTITION, first tenth", 0, tenth, add, ""),
		w.median("ADD PARTITION, middle", tenth, w.count-tenth, add, ""),
		w.median("ADD PARTITION, last tenth", w.count-tenth, w.count, add, ""))
}

func (w *Workload) insertAll(table string) string {
	return fmt.Sprintf(`INSERT INTO %s SELECT days_add(DATE %s, CAST(number %% %d AS INT)), number DIV %[3]d, 1 FROM numbers("number" = "%d")`,
		table, day(0), w.count, w.count*w.rows)
}

func (w *Workload) fill() error { return w.once("one INSERT into all", w.insertAll("t"), "") }

func (w *Workload) start(name string) error {
	elapsed, err := w.engine.Crash()
	w.noteTime(name, elapsed)
	return err
}

func (w *Workload) startFromLog() error { return w.start("start after kill -9, rows in the log") }

func (w *Workload) startFromFiles() error {
	if err := errors.Join(w.once("flush of all", "ADMIN COMPACT TABLE t", ""), w.start("start after kill -9, rows in files")); err != nil {
		return err
	}
	const settling = time.Second
	time.Sleep(settling)
	err := w.engine.ResetPeakMemory()
	memory, memoryErr := w.engine.PeakMemoryBytes()
	goroutines, countErr := w.engine.Goroutines()
	w.note("idle memory, MiB", float64(memory)/(1<<20))
	w.note("idle goroutines", float64(goroutines))
	return errors.Join(err, memoryErr, countErr)
}

func (w *Workload) statements() error {
	each := func(name, format, want string) error {
		const stride = 7919 // a prime, so that the days are scattered
		return w.median(name, 0, samples, func(n int) string { return fmt.Sprintf(format, day(n*stride%w.count), w.rows+n) }, want)
	}
	const sum = "SELECT sum(amount) FROM t WHERE day = %s AND id < %d"
	rows := strconv.Itoa(w.rows)
	if err := each("query on one, first read", sum, rows); err != nil {
		return err
	}
	_, err := w.engine.Run(engine.SQL("CREATE TABLE whole "+columns+buckets, "CREATE TABLE ids (id BIGINT)", "INSERT INTO ids VALUES (0)",
		"CREATE TABLE days AS SELECT day, CAST(day AS STRING) AS name FROM t WHERE id = 0")...)
	return errors.Join(err,
		each("query on one", sum, rows),
		each("join on one", "SELECT sum(amount) FROM t JOIN ids USING (id) WHERE day = %s AND amount < %d", "1"),
		each("join that finds one by a runtime filter", "SELECT sum(amount) FROM t JOIN days USING (day) WHERE name = %s AND id < %d", rows),
		w.once("query on all", "SELECT sum(amount) FROM t", strconv.Itoa(w.count*w.rows)),
		each("one-row INSERT", "INSERT INTO t VALUES (%s, %d, 1)", ""),
		each("one-row INSERT, table without partitions", "INSERT INTO whole VALUES (%s, %d, 1)", ""),
		w.median("DROP PARTITION", 0, w.count/10, func(n int) string { return fmt.Sprint("ALTER TABLE t DROP PARTITION p", n) }, ""))
}

func (w *Workload) makeAutomatically() error {
	_, err := w.engine.Run(engine.SQL("DROP TABLE t FORCE", "CREATE TABLE grown "+columns+"AUTO PARTITION BY RANGE(date_trunc(day, 'day')) ()"+buckets)...)
	insert := func(n int) string { return fmt.Sprintf("INSERT INTO grown VALUES (%s, 0, 1)", day(n)) }
	return errors.Join(err,
		w.median("INSERT that makes a partition, empty table", -w.count/50-1, 0, insert, ""),
		w.once("one INSERT that makes all", w.insertAll("grown"), ""),
		w.median("INSERT that makes a partition, full table", w.count, w.count+w.count/50+1, insert, ""))
}
