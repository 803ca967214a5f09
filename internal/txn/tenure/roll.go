package tenure

import (
	"maps"
	"slices"
	"sync"
)

// Roll issues the tickets of one tenure, and remembers which are open. It is safe for concurrent use.
type Roll struct {
	number Number

	mu   sync.Mutex
	next Ticket
	open map[Ticket]bool
	// closed counts those that have been closed, and reported those of them that the log knows of.
	closed, reported int
}

// NewRoll returns that of a tenure which has just begun.
func NewRoll(number Number) *Roll {
	return &Roll{number: number, next: number.First(), open: map[Ticket]bool{}}
}

// Tenure returns the roll's.
func (r *Roll) Tenure() Number { return r.number }

// Issue opens a new ticket.
func (r *Roll) Issue() Ticket {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.next++
	r.open[r.next-1] = true
	return r.next - 1
}

// Close has the next report make a ticket void, unless it is not an open one of the roll.
func (r *Roll) Close(ticket Ticket) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open[ticket] {
		delete(r.open, ticket)
		r.closed++
	}
}

// Due returns a report, or nil if it would tell nothing new. Once it is in the log, call logged.
func (r *Roll) Due() (report *Report, logged func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	closed := r.closed
	if closed == r.reported {
		return nil, nil
	}
	r.next++ // so that of two reports the later has the greater Next
	return &Report{Next: r.next, Open: slices.Sorted(maps.Keys(r.open))}, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.reported = closed
	}
}
