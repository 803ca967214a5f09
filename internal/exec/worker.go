package exec

import (
	"context"
	"sync"
	"sync/atomic"

	"tidemark/internal/exec/slots"
	"tidemark/internal/function"
	"tidemark/internal/sqlerr"
)

const (
	// inlineSteps is how many morsels or batches a query may handle before it needs a slot. A
	// lookup ends sooner, and so never queues behind scans.
	inlineSteps = 2
	// promptBytes is the most fresh memory that can be allocated and touched between two steps.
	promptBytes = 32 << 20
)

// worker is one goroutine's part in a query.
type worker struct {
	*execution
	index     int
	steps     int
	seat      slots.Seat
	stopwatch stopwatch
	// errand is nil if the worker has no goroutine, and else idle, busy or the pipeline to run next.
	errand atomic.Pointer[parallelRun]
}

// acquire waits for a slot, unless dismissed, which may be nil, is closed first.
func (w *worker) acquire(dismissed <-chan struct{}) error {
	if w.seat.Held() {
		return nil
	}
	defer w.stopwatch.switchTo(w.stopwatch.switchTo(nil))
	return w.seat.Acquire(w.ctx, dismissed)
}

// step comes before each batch of work. It is where a query is cancelled and slots change hands.
func (w *worker) step() error {
	switch {
	case w.ctx.Err() != nil:
		return context.Cause(w.ctx)
	case w.failed.Load():
		return slots.ErrDismissed
	case w.seat.Held():
		w.seat.GiveWay()
	default:
		if w.steps++; w.steps <= inlineSteps {
			return nil
		}
	}
	return w.acquire(nil)
}

// newGuard returns a guard for the expressions of one of the worker's operators.
func (w *worker) newGuard() *function.Guard {
	return function.NewGuard(w.Account.WorkingBytes(len(w.workers)), w.step).AdmittedBy(w.awaitTurn)
}

func (w *worker) awaitTurn() error {
	return w.aside(func() error { return w.Account.AwaitTurn(w.ctx) })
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
			return slots.ErrDismissed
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
