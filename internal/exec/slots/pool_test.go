package slots

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"tidemark/internal/memory"
)

// occupyFor is a query of one worker that needs so much time. It returns how long it took.
func occupyFor(ctx context.Context, pool *Pool, work time.Duration) time.Duration {
	const morsel = 500 * time.Microsecond
	var turn Turn
	turn.Begin(pool)
	seat, start := pool.Seat(&turn, memory.NewBudget(0).NewAccount()), time.Now()
	defer seat.Release()
	for ; work > 0 && ctx.Err() == nil && seat.Acquire(ctx, nil) == nil; work -= morsel {
		time.Sleep(morsel)
		seat.GiveWay()
	}
	return time.Since(start)
}

// The clock is simulated, so these times do not depend on the machine.
func TestAQueryEndsSoonUnderASteadyStreamOfOthers(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct {
		clients           int
		others, own, most time.Duration
	}{
		{clients: 16, others: 200 * ms, own: 2 * ms, most: 15 * ms},
		{clients: 16, others: 200 * ms, own: 20 * ms, most: 100 * ms},
		{clients: 4, others: time.Hour, own: 200 * ms, most: 400 * ms},
		{clients: 4, others: 2 * ms, own: 20 * ms, most: 150 * ms},
		{clients: 4, others: 2 * ms, own: 2000 * ms, most: 13000 * ms},
		{clients: 4, others: 20 * ms, own: 2000 * ms, most: 13000 * ms},
		{clients: 4, others: 200 * ms, own: 2000 * ms, most: 13000 * ms},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			var clients sync.WaitGroup
			defer clients.Wait()
			defer cancel()
			pool := NewPool(1)
			for range c.clients {
				clients.Go(func() {
					for ctx.Err() == nil {
						occupyFor(ctx, pool, c.others)
					}
				})
			}
			time.Sleep(5 * time.Second)
			if took := occupyFor(ctx, pool, c.own); took > c.most {
				t.Errorf("a query of %v took %v beside %d clients with queries of %v, want at most %v", c.own, took, c.clients, c.others, c.most)
			}
		})
	}
}

func TestQueriesOfOneAgeEndOneAfterAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const work = 200 * time.Millisecond
		pool, took := NewPool(1), make([]time.Duration, 4)
		var queries sync.WaitGroup
		for i := range took {
			queries.Go(func() { took[i] = occupyFor(t.Context(), pool, work) })
		}
		queries.Wait()
		if slices.Min(took) > 2*work {
			t.Errorf("the queries took %v, so they all ran at once", took)
		}
	})
}

func TestACancelledWaiterLosesNoSlot(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	pool := NewPool(1)
	for round := range 100 {
		pool.join(0)
		waiting, early := pool.join(0), round%2 == 0
		if early {
			pool.release()
		}
		err := pool.await(ctx, waiting, nil)
		if err == nil || !early {
			pool.release()
		}
		if pool.free.Load() != 1 || pool.waiting.Load() != 0 || err != nil && !errors.Is(err, context.Canceled) {
			t.Fatalf("round %d: %d slots are free after %v", round, pool.free.Load(), err)
		}
	}
}

func TestALentSlotIsTakenBack(t *testing.T) {
	pool := NewPool(1)
	pool.join(0)
	second, third := pool.join(0), pool.join(0)
	pool.Lend(func() { <-second.granted })
	if pool.release(); pool.waiting.Load() != 1 {
		t.Fatal("two workers go on in one slot")
	}
	pool.release()
	<-third.granted
	pool.release()
	if pool.Lend(func() {}); pool.free.Load() != 1 {
		t.Errorf("%d slots are free", pool.free.Load())
	}
}

func TestAQueryThatHoldsMuchMemoryKeepsToLongTurns(t *testing.T) {
	pool := NewPool(1)
	var light, heavy Turn
	light.Begin(pool)
	heavy.Begin(pool)
	for range firstLongTurn {
		light.spend(time.Millisecond, heavyBytes-1, pool)
		heavy.spend(time.Millisecond, heavyBytes, pool)
	}
	if light.ended.Load() != 0 || heavy.ended.Load() != firstLongTurn {
		t.Errorf("the light query has ended %d turns and the heavy one %d", light.ended.Load(), heavy.ended.Load())
	}
	if heavy.spend(2*longTurn, heavyBytes, pool); heavy.ended.Load() != firstLongTurn {
		t.Error("the heavy query's long turn ended as soon as a light one's")
	}
}
