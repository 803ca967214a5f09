// Package slots shares the processors among queries, which take turns when they want more than there are.
package slots

import (
	"context"
	"errors"
	"math"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
	"time"
)

// Pool shares the processors among all queries. A worker runs only while it holds one of the pool's slots.
type Pool struct {
	slots int
	epoch time.Time
	// These change under mu and are read without it. fronts has the first place in each line, or nobody.
	free, waiting atomic.Int32
	fronts        [ages]atomic.Int64
	// lastShort is when a short statement last ended, in Unix milliseconds.
	lastShort atomic.Int64

	mu    sync.Mutex
	lines [ages][]*waiter // each by place
	// owed counts the slots that were lent and are still in use.
	owed int
}

const nobody = math.MaxInt64

type waiter struct {
	place   place
	granted chan struct{}
}

// NewPool returns a pool of the given number of slots.
func NewPool(slots int) *Pool {
	p := &Pool{slots: max(slots, 1), epoch: time.Now()}
	p.free.Store(int32(p.slots))
	for age := range p.fronts {
		p.fronts[age].Store(nobody)
	}
	return p
}

// Size returns the number of slots.
func (p *Pool) Size() int { return p.slots }

func (p *Pool) now() time.Duration { return time.Since(p.epoch) }

// join takes a free slot and returns nil, or else joins a line.
func (p *Pool) join(place place) *waiter {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.free.Load() > 0 {
		p.free.Add(-1)
		return nil
	}
	w, line := &waiter{place: place, granted: make(chan struct{})}, p.lines[place.age()]
	at := sort.Search(len(line), func(i int) bool { return line[i].place > place })
	p.setLine(place.age(), slices.Insert(line, at, w))
	return w
}

func (p *Pool) setLine(age int, line []*waiter) {
	p.waiting.Add(int32(len(line) - len(p.lines[age])))
	if p.lines[age] = line; len(line) == 0 {
		p.fronts[age].Store(nobody)
	} else {
		p.fronts[age].Store(int64(line[0].place))
	}
}

// first returns whichever goes first at a time: the given place, or one that waits.
func (p *Pool) first(own place, at time.Duration) place {
	favoured, best := favouredAge(at), own
	for age := range p.fronts {
		if front := place(p.fronts[age].Load()); front.precedes(best, favoured) {
			best = front
		}
	}
	return best
}

// ErrDismissed ends a worker that is no longer needed. It is never a pipeline's result.
var ErrDismissed = errors.New("the worker is no longer needed")

// await returns once the waiter has a slot, unless ctx ends or dismissed, which may be nil, is closed first.
func (p *Pool) await(ctx context.Context, w *waiter, dismissed <-chan struct{}) (err error) {
	select {
	case <-w.granted:
		return nil
	case <-dismissed:
		err = ErrDismissed
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	age := w.place.age()
	if at := slices.Index(p.lines[age], w); at >= 0 {
		p.setLine(age, slices.Delete(p.lines[age], at, at+1))
	} else {
		p.handOn()
	}
	return err
}

func (p *Pool) release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.handOn()
}

// Lend adds a slot while wait runs. It is for a long wait that may be a worker's, in code that cannot reach its seat.
func (p *Pool) Lend(wait func()) {
	p.release()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.free.Load() > 0 {
			p.free.Add(-1)
		} else {
			p.owed++
		}
	}()
	wait()
}

func (p *Pool) handOn() {
	if p.owed > 0 {
		p.owed--
		return
	}
	if p.waiting.Load() == 0 {
		p.free.Add(1)
		return
	}
	age := p.first(nobody, p.now()).age()
	close(p.lines[age][0].granted)
	p.setLine(age, slices.Delete(p.lines[age], 0, 1))
}

// lingerTime is a few times what it takes to wake a thread.
const lingerTime = 100 * time.Microsecond

// Linger spins until done, but only briefly and while some processor has nothing to do.
func (p *Pool) Linger(done func() bool) {
	end := p.now() + lingerTime
	for waiting := true; waiting; {
		waiting = !done() && p.free.Load() > 0 && p.now() < end
	}
}
