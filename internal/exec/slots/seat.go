package slots

import (
	"context"
	"time"

	"tidemark/internal/memory"
)

// spendingStep is how much of its query's turn a worker uses before it says so.
const spendingStep = 250 * time.Microsecond

// Seat is one worker's hold on a slot. It belongs to that worker's goroutine.
type Seat struct {
	pool *Pool
	// turn and account are those of the query.
	turn    *Turn
	account *memory.Account
	// held tells that the worker has a slot. Since wantedSince, unless 0, others have waited for it.
	held        bool
	wantedSince time.Duration
	// pastShort is a value of the pool's lastShort that is known to be long ago.
	pastShort int64
}

// Seat returns a seat without a slot, for a worker of the query that has the turn and the account.
func (p *Pool) Seat(turn *Turn, account *memory.Account) Seat {
	return Seat{pool: p, turn: turn, account: account}
}

// Held reports whether the seat has a slot.
func (s *Seat) Held() bool { return s.held }

// Acquire waits for a slot, unless ctx ends or dismissed, which may be nil, is closed first.
func (s *Seat) Acquire(ctx context.Context, dismissed <-chan struct{}) error {
	if s.held {
		return nil
	}
	if waiting := s.pool.join(s.turn.place()); waiting != nil {
		if err := s.pool.await(ctx, waiting, dismissed); err != nil {
			return err
		}
	}
	s.held = true
	s.spend(0)
	return nil
}

// Release gives up the slot, and reports whether there was one.
func (s *Seat) Release() bool {
	held := s.held
	if held {
		s.spend(0)
		s.held, s.wantedSince = false, 0
		s.pool.release()
	}
	return held
}

// GiveWay comes between two batches of work in a slot. It releases the slot if another query should have it.
func (s *Seat) GiveWay() {
	s.offerProcessor()
	if s.spend(spendingStep) {
		s.Release()
	}
}

// spend counts against the query's turn the time for which others have waited, once that is at least so
// long. It reports whether one of them should have the slot.
func (s *Seat) spend(least time.Duration) (outranked bool) {
	if s.pool.waiting.Load() == 0 {
		s.wantedSince = 0
		return false
	}
	at := s.pool.now()
	if s.wantedSince == 0 {
		s.wantedSince = at
	} else if at-s.wantedSince >= least {
		s.turn.spend(at-s.wantedSince, s.account.Used(), s.pool)
		s.wantedSince = at
	}
	own := s.turn.place()
	return s.pool.first(own, at) != own
}
