package exec

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"tidemark/internal/function"
	"tidemark/internal/sqlerr"
)

const (
	// inlineSteps is how many morsels or batches a query may handle before it needs a slot. A
	// lookup ends sooner, and so never queues behind scans.
	inlineSteps = 2
	// spendingStep is how much of its query's turn a worker uses before it says so.
	spendingStep = 250 * time.Microsecond
	// promptBytes is the most fresh memory that can be allocated and touched between two steps.
	promptBytes = 32 << 20
)

// worker is one goroutine's part in a query.
type worker struct {
	*execution
	index int
	steps int
	// holds tells that the worker has a slot. Since wantedSince, unless 0, others have waited for it.
	holds       bool
	wantedSince time.Duration
	stopwatch   stopwatch
	// pastShort is a value of the pool's lastShort that is known to be long ago.
	pastShort int64
	// errand is nil if the worker has no goroutine, and else idle, busy or the pipeline to run next.
	errand atomic.Pointer[parallelRun]
}

// acquire waits for a slot, unless dismissed, which may be nil, is closed first.
func (w *worker) acquire(dismissed <-chan struct{}) error {
	if w.holds {
		return nil
	}
	if waiting := w.Pool.join(w.turn.place()); waiting != nil {
		defer w.stopwatch.switchTo(w.stopwatch.switchTo(nil))
		if err := w.Pool.await(w.ctx, waiting, dismissed); err != nil {
			return err
		}
	}
	w.holds = true
	w.spend(0)
	return nil
}

// release gives up the worker's slot, and reports whether it had one.
func (w *worker) release() bool {
	held := w.holds
	if held {
		w.spend(0)
		w.holds, w.wantedSince = false, 0
		w.Pool.release()
	}
	return held
}

// spend counts against the query's turn the time for which others have waited, once that is at least so
// long. It reports whether one of them should have the slot.
func (w *worker) spend(least time.Duration) (outranked bool) {
	if w.Pool.waiting.Load() == 0 {
		w.wantedSince = 0
		return false
	}
	at := w.Pool.now()
	if w.wantedSince == 0 {
		w.wantedSince = at
	} else if at-w.wantedSince >= least {
		w.turn.spend(at-w.wantedSince, w.Account.Used(), w.Pool)
		w.wantedSince = at
	}
	own := w.turn.place()
	return w.Pool.first(own, at) != own
}

// step comes before each batch of work. It is where a query is cancelled and slots change hands.
func (w *worker) step() error {
	if w.holds {
		w.offerProcessor()
	}
	switch {
	case w.ctx.Err() != nil:
		return context.Cause(w.ctx)
	case w.failed.Load():
		return errDismissed
	case !w.holds:
		if w.steps++; w.steps <= inlineSteps {
			return nil
		}
	case w.spend(spendingStep):
		w.release()
	}
	return w.acquire(nil)
}

// newGuard returns a guard for the expressions of one of the worker's operators.
func (w *worker) newGuard() *function.Guard {
	return function.NewGuard(w.Account.WorkingBytes(len(w.workers)), w.step)
}

// abandonable runs work that allocates the given bytes. Nothing can interrupt the clearing and first
// touch of so much memory, so if it is large, a cancelled query goes on without the work, which ends
// at its next call of step. After an error the caller must not use anything that work may write.
func (w *worker) abandonable(bytes int, work func(step func() error) error) error {
	if bytes <= promptBytes {
		return work(w.step)
	}
	var mu sync.Mutex
	abandoned := false
	step := func() error {
		mu.Lock()
		defer mu.Unlock()
		if abandoned {
			return errDismissed
		}
		return w.step()
	}
	done := make(chan error, 1)
	go func() {
		var err error
		defer func() { done <- err }()
		defer sqlerr.Recover(&err)
		err = work(step)
	}()
	select {
	case err := <-done:
		return err
	case <-w.ctx.Done():
		mu.Lock()
		defer mu.Unlock()
		abandoned = true
		return context.Cause(w.ctx)
	}
}
