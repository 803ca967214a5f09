package exec

import (
	"errors"
	"sync"
	"sync/atomic"

	"tidemark/internal/exec/slots"
	"tidemark/internal/sqlerr"
	"tidemark/internal/vector"
)

// operator is one worker's instance of a stage. It is never given a batch without live rows. Filters
// and projections hold no rows back, which clusters rely on.
type operator func(batch *vector.Batch) error

// stage is a step of a pipeline. Several pipelines may end in the same stages, as under a union.
type stage struct {
	create     func(w *worker) operator
	operators  []operator // by worker, made on first use
	takesNests bool       // see nestsOn
}

func (e *execution) newStage(create func(w *worker) operator) *stage {
	return &stage{create: create, operators: make([]operator, len(e.workers))}
}

func (s *stage) on(w *worker) operator {
	if s.operators[w.index] == nil {
		s.operators[w.index] = s.create(w)
	}
	return s.operators[w.index]
}

// reader is one worker's view of a source. Each call handles a morsel or the next part of one.
type reader func() (more bool, err error)

// source gives each worker a reader.
type source func(w *worker) reader

// runPipeline reads a source of about the given number of morsels to its end.
func (e *execution) runPipeline(morsels int, open source) error {
	if morsels <= inlineSteps {
		return e.runInline(open(e.caller()))
	}
	return e.runParallel(morsels, open)
}

func (e *execution) runParallel(morsels int, open source) error {
	p := &parallelRun{open: open, meter: e.meter, ended: make(chan struct{})}
	helpers := e.workers[1:max(min(morsels, len(e.workers)), 1)]
	p.helpers.Add(len(helpers))
	p.unfinished.Store(int32(len(helpers)))
	for i := range helpers {
		if w := &helpers[i]; w.errand.Swap(p) == nil {
			go w.help()
		}
	}
	p.work(e.caller())
	clock := &e.caller().stopwatch
	defer clock.switchTo(clock.switchTo(nil))
	for i := range helpers {
		if helpers[i].errand.CompareAndSwap(p, idle) {
			p.finish()
		}
	}
	e.linger(func() bool { return p.unfinished.Load() == 0 })
	p.helpers.Wait()
	return p.err
}

// linger spins briefly until done. A fragment does not, since its next pipeline mostly waits for the network.
func (e *execution) linger(done func() bool) {
	if e.Site == nil {
		e.Pool.Linger(done)
	}
}

// idle and busy are errands that only mark a state.
var idle, busy = new(parallelRun), new(parallelRun)

// help is the goroutine of a worker other than the caller. It lingers for the query's next pipeline,
// since many pipelines take less time than waking a thread.
func (w *worker) help() {
	for {
		w.linger(func() bool { return w.errand.Load() != idle || w.over.Load() })
		if w.errand.CompareAndSwap(idle, nil) {
			return
		}
		if p := w.errand.Load(); p != idle && w.errand.CompareAndSwap(p, busy) {
			p.work(w)
			w.errand.Store(idle)
			p.finish()
		}
	}
}

// runInline reads a small source on the caller's goroutine.
func (e *execution) runInline(read reader) error {
	w := e.caller()
	w.steps = -1 // the call that finds the source exhausted is no work
	for {
		if err := w.step(); err != nil {
			return err
		}
		if more, err := read(); err != nil || !more {
			return err
		}
	}
}

// occupy takes a slot for serial work on the given number of rows, unless they are few.
func (e *execution) occupy(rows int) error {
	if batchesIn(rows) <= inlineSteps {
		return nil
	}
	return e.caller().acquire(nil)
}

func batchesIn(rows int) int { return rows/vector.BatchRows + min(rows%vector.BatchRows, 1) }

// parallelRun is one pipeline on several workers.
type parallelRun struct {
	open  source
	meter *meter
	// ended is closed when the first worker stops, and dismisses those that have yet to begin. The
	// others may be in the middle of a morsel, and read on unless an error or a limit sets stopped.
	ended   chan struct{}
	end     sync.Once
	stopped atomic.Bool
	// Both count the workers, other than the caller, that have not finished.
	helpers    sync.WaitGroup
	unfinished atomic.Int32

	mu  sync.Mutex
	err error
}

func (p *parallelRun) finish() {
	p.helpers.Done()
	p.unfinished.Add(-1)
}

func (p *parallelRun) work(w *worker) {
	err := p.read(w)
	w.seat.Release()
	p.end.Do(func() { close(p.ended) })
	if err == nil || errors.Is(err, slots.ErrDismissed) {
		return
	}
	p.stopped.Store(true)
	p.mu.Lock()
	defer p.mu.Unlock()
	if !w.failed.Load() {
		p.err = err
		_, enough := errors.AsType[*limitError](err)
		w.failed.Store(!enough)
	}
}

func (p *parallelRun) read(w *worker) (err error) {
	defer sqlerr.Recover(&err)
	defer w.stopwatch.switchTo(w.stopwatch.switchTo(p.meter))
	if err := w.acquire(p.ended); err != nil {
		return err
	}
	w.steps = inlineSteps
	read := p.open(w)
	for more := true; more && err == nil && !p.stopped.Load(); {
		if err = w.step(); err == nil {
			more, err = read()
		}
	}
	return err
}

// numbered is a source whose morsels are the numbers below count.
func numbered(count int, open func(w *worker) func(task int) error) source {
	var taken atomic.Int64
	return func(w *worker) reader {
		run := open(w)
		return func() (bool, error) {
			task := int(taken.Add(1)) - 1
			if task >= count {
				return false, nil
			}
			return true, run(task)
		}
	}
}

// inParallel runs the tasks that are numbered below count, each of which is worth a worker.
func (e *execution) inParallel(count int, run func(w *worker, task int) error) error {
	switch count {
	case 0:
		return nil
	case 1:
		if err := e.caller().step(); err != nil {
			return err
		}
		return run(e.caller(), 0)
	}
	return e.runParallel(count, numbered(count, func(w *worker) func(int) error {
		return func(task int) error { return run(w, task) }
	}))
}

// runRanges is a pipeline whose morsels are the batches into which the given rows divide.
func (e *execution) runRanges(rows int, open func(w *worker) func(from, to int) error) error {
	batches := batchesIn(rows)
	return e.runPipeline(batches, numbered(batches, func(w *worker) func(int) error {
		run := open(w)
		return func(task int) error {
			from := task * vector.BatchRows
			return run(from, from+min(vector.BatchRows, rows-from))
		}
	}))
}

// eachRange handles the batches into which the given rows divide, in order, on one worker.
func (w *worker) eachRange(rows int, run func(from, to int) error) error {
	for from := 0; from < rows; from += vector.BatchRows {
		if from > 0 {
			if err := w.step(); err != nil {
				return err
			}
		}
		if err := run(from, min(from+vector.BatchRows, rows)); err != nil {
			return err
		}
	}
	return nil
}
