package exec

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

// Queries that want more slots than there are take turns. These are the lengths of a turn, for each slot.
const (
	// firstTurn goes ahead of all later turns, so a short query does not wait for long ones.
	firstTurn = 5 * time.Millisecond
	// longTurn lets most queries end before the next begins, so that they do not all hold their memory
	// at once, nor push each other out of the processor's caches.
	longTurn  = 250 * time.Millisecond
	longTurns = 4
	// shortTurn is for a query that has outlasted its long turns, and must not hold up the others.
	shortTurn = 10 * time.Millisecond
	// headStart is how long first turns can keep the others waiting.
	headStart = 5 * time.Second
)

var epoch = time.Now()

func now() time.Duration { return time.Since(epoch) }

// turn is a query's place in the line for slots.
type turn struct {
	// place is when the query joined the line, by now. The least goes first.
	place atomic.Int64
	// left is the slot time until it joins again. Time passes only while others wait.
	left  atomic.Int64
	begun atomic.Int32
}

func (t *turn) start(slots int) {
	t.place.Store(int64(now() - headStart))
	t.left.Store(int64(firstTurn) * int64(slots))
}

// spend counts the use of a slot, and sends the query to the end of the line if its turn is over.
func (t *turn) spend(used time.Duration, slots int) {
	if left := t.left.Add(-int64(used)); left > 0 || left+int64(used) <= 0 {
		return
	}
	length := shortTurn
	if t.begun.Add(1) <= longTurns {
		length = longTurn
	}
	t.place.Store(int64(now()))
	t.left.Store(int64(length) * int64(slots))
}

// Pool shares the processors among all queries. A worker runs only while it holds one of the pool's slots.
type Pool struct {
	slots int
	// free and front, the place of the first in line or nobody, change under mu and are read without it.
	free  atomic.Int32
	front atomic.Int64
	// lastShort is when a short statement last ended, in Unix milliseconds.
	lastShort atomic.Int64

	mu   sync.Mutex
	line []*waiter // by place
}

const nobody = math.MaxInt64

type waiter struct {
	place   int64
	granted chan struct{}
}

// NewPool returns a pool of the given number of slots.
func NewPool(slots int) *Pool {
	p := &Pool{slots: max(slots, 1)}
	p.free.Store(int32(p.slots))
	p.front.Store(nobody)
	return p
}

func (p *Pool) size() int { return p.slots }

// join takes a free slot and returns nil, or else joins the line.
func (p *Pool) join(place int64) *waiter {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.free.Load() > 0 {
		p.free.Add(-1)
		return nil
	}
	w := &waiter{place: place, granted: make(chan struct{})}
	at := sort.Search(len(p.line), func(i int) bool { return p.line[i].place > place })
	p.setLine(slices.Insert(p.line, at, w))
	return w
}

func (p *Pool) setLine(line []*waiter) {
	if p.line = line; len(line) == 0 {
		p.front.Store(nobody)
	} else {
		p.front.Store(line[0].place)
	}
}

// errDismissed ends a worker that is no longer needed. It is never a pipeline's result.
var errDismissed = errors.New("the worker is no longer needed")

// await returns once the waiter has a slot, unless ctx ends or dismissed, which may be nil, is closed first.
func (p *Pool) await(ctx context.Context, w *waiter, dismissed <-chan struct{}) (err error) {
	select {
	case <-w.granted:
		return nil
	case <-dismissed:
		err = errDismissed
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if at := slices.Index(p.line, w); at >= 0 {
		p.setLine(slices.Delete(p.line, at, at+1))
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

func (p *Pool) handOn() {
	if len(p.line) == 0 {
		p.free.Add(1)
		return
	}
	close(p.line[0].granted)
	p.setLine(slices.Delete(p.line, 0, 1))
}

// lingerTime is a few times what it takes to wake a thread.
const lingerTime = 100 * time.Microsecond

// linger spins until done, but only briefly and while some processor has nothing to do.
func (p *Pool) linger(done func() bool) {
	end := now() + lingerTime
	for waiting := true; waiting; {
		waiting = !done() && p.free.Load() > 0 && now() < end
	}
}
