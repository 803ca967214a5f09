package slots

import "time"

// Short statements need no slot, but their threads need a processor, which the kernel takes from a
// busy worker only every few milliseconds. So while they keep arriving, workers offer theirs at each step.
const (
	shortStatement = 2 * time.Millisecond
	// courtesyTime is for how long after a short statement the workers expect another.
	courtesyTime = 10 * time.Millisecond
)

// NoteStatement tells the pool that a statement has ended.
func (p *Pool) NoteStatement(began, ended time.Time) {
	// The value changes seldom, so that the statements of all processors can share it.
	if now := ended.UnixMilli(); p.lastShort.Load() != now && ended.Sub(began) < shortStatement {
		p.lastShort.Store(now)
	}
}

// offerProcessor lets any waiting thread run, if a short statement has ended lately.
func (s *Seat) offerProcessor() {
	switch last := s.pool.lastShort.Load(); {
	case last == s.pastShort:
	case time.Since(time.UnixMilli(last)).Abs() < courtesyTime:
		yieldThread()
	default:
		s.pastShort = last
	}
}
