package slots

import (
	"sync/atomic"
	"time"
)

// Queries that want more slots than there are take turns. The turns that a query has had give it an
// age, and each age has a line of its own. Younger lines go first, so a query waits little for longer ones.
// But each line also has beats of the clock in which it goes first, so none starves.

const ages = 4

// turns lists the length, for each slot, and the age of a query's turns. The last repeats.
var turns = [...]struct {
	length time.Duration
	age    int
}{
	{5 * time.Millisecond, 0},
	{25 * time.Millisecond, 1},
	{longTurn, 2}, {longTurn, 2}, {longTurn, 2}, {longTurn, 2},
	{longTurn, 3},
}

const (
	// longTurn lets most queries end before the next of their age goes on, so that they do not all hold
	// their memory at once, nor push each other out of the processor's caches.
	longTurn      = 250 * time.Millisecond
	firstLongTurn = 2
	// A query that holds heavyBytes gives up its short turns, and its long ones last heavyPatience times as
	// long. So few such queries are under way at once, and each reuses the memory of the one before.
	heavyBytes, heavyPatience = 8 << 20, 4
	beat                      = 4 * time.Millisecond
)

// rhythm gives the age that goes first in each beat.
var rhythm = [...]int{0, 1, 0, 2, 0, 3}

func favouredAge(at time.Duration) int { return rhythm[int(at/beat)%len(rhythm)] }

// place is an age, above the time at which a query joined the line of that age.
type place int64

const placeTimeBits = 60

func (p place) age() int { return int(p >> placeTimeBits) }

func (p place) precedes(other place, favoured int) bool {
	if ours, theirs := p.age() == favoured, other.age() == favoured; ours != theirs {
		return ours
	}
	return p < other
}

// Turn is a query's claim on the slots.
type Turn struct {
	joined atomic.Int64 // a place
	// left is the slot time until it joins a line again. Time passes only while others wait.
	left  atomic.Int64
	ended atomic.Int64
}

func (t *Turn) place() place { return place(t.joined.Load()) }

// Begin sends the query to the end of the line for its next turn.
func (t *Turn) Begin(pool *Pool) {
	next := turns[min(int(t.ended.Load()), len(turns)-1)]
	t.joined.Store(int64(next.age)<<placeTimeBits | int64(pool.now()))
	t.left.Store(int64(next.length) * int64(pool.Size()))
}

// spend counts the use of a slot. The one worker that uses the turn up begins the next.
func (t *Turn) spend(used time.Duration, heldBytes int64, pool *Pool) {
	switch {
	case heldBytes < heavyBytes:
	case t.ended.Load() < firstLongTurn:
		used = max(used, time.Duration(t.left.Load()))
	default:
		used /= heavyPatience
	}
	if left := t.left.Add(-int64(used)); left <= 0 && left+int64(used) > 0 {
		t.ended.Add(1)
		t.Begin(pool)
	}
}
