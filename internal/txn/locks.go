package txn

import (
	"context"
	"math"
	"sync"

	"golang.org/x/sync/semaphore"

	"tidemark/internal/catalog"
)

// The ways to hold a table's lock. Writes that ignore the stored rows share it, and only while they
// commit. A write that is computed from stored rows holds it alone, from reading to committing.
const (
	shared    = 1
	exclusive = math.MaxInt32
)

// tableLocks has a fair lock for each Unique table that is being written.
type tableLocks struct {
	mu    sync.Mutex
	locks map[catalog.ID]*tableLock
}

type tableLock struct {
	*semaphore.Weighted
	users int
}

func (l *tableLocks) lock(ctx context.Context, table catalog.ID, weight int64) (unlock func(), err error) {
	l.mu.Lock()
	if l.locks == nil {
		l.locks = make(map[catalog.ID]*tableLock)
	}
	lock := l.locks[table]
	if lock == nil {
		lock = &tableLock{Weighted: semaphore.NewWeighted(exclusive)}
		l.locks[table] = lock
	}
	lock.users++
	l.mu.Unlock()

	leave := func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if lock.users--; lock.users == 0 {
			delete(l.locks, table)
		}
	}
	if err := lock.Acquire(ctx, weight); err != nil {
		leave()
		return nil, err
	}
	return func() {
		lock.Release(weight)
		leave()
	}, nil
}
