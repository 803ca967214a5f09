package exec

import (
	"context"
	"errors"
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
	// quantum is how long a worker keeps its slot while others wait.
	quantum = 500 * time.Microsecond
	// promptBytes is the most fresh memory that can be allocated and touched between two steps.
	promptBytes = 32 << 20
)

// Pool shares the processors among all queries. A worker runs only while it holds one of the pool's
// slots, which are handed on first come, first served.
type Pool struct {
	// taken holds a token for each slot in use. A channel serves its waiters in order.
	taken   chan struct{}
	waiting atomic.Int32
	// lastShort is when a short statement last ended, in Unix milliseconds.
	lastShort atomic.Int64
}

// NewPool returns a pool of the given number of slots.
func NewPool(slots int) *Pool { return &Pool{taken: make(chan struct{}, max(slots, 1))} }

func (p *Pool) size() int { return cap(p.taken) }

// errDismissed ends a worker that is no longer needed. It is never a pipeline's result.
var errDismissed = errors.New("the worker is no longer needed")

// worker is one goroutine's part in a query.
type worker struct {
	*execution
	index int
	steps int
	// holds tells that the worker has a slot, and wantedSince when it first saw another wait for it.
	holds       bool
	wantedSince time.Time
	stopwatch   stopwatch
	// pastShort is a value of the pool's lastShort that is known to be long ago.
	pastShort int64
}

// acquire waits for a slot, unless dismissed, which may be nil, is closed first.
func (w *worker) acquire(dismissed <-chan struct{}) error {
	if w.holds {
		return nil
	}
	select {
	case w.Pool.taken <- struct{}{}:
	default:
		w.Pool.waiting.Add(1)
		defer w.Pool.waiting.Add(-1)
		defer w.stopwatch.switchTo(w.stopwatch.switchTo(nil))
		select {
		case w.Pool.taken <- struct{}{}:
		case <-dismissed:
			return errDismissed
		case <-w.ctx.Done():
			return context.Cause(w.ctx)
		}
	}
	w.holds, w.wantedSince = true, time.Time{}
	return nil
}

// release gives up the worker's slot, and reports whether it had one.
func (w *worker) release() bool {
	held := w.holds
	if held {
		w.holds = false
		<-w.Pool.taken
	}
	return held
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
	case w.Pool.waiting.Load() == 0:
	case w.wantedSince.IsZero():
		w.wantedSince = time.Now()
	case time.Since(w.wantedSince) >= quantum:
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
