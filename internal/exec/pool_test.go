package exec

import (
	"context"
	"errors"
	"testing"
)

func hasSlot(w *waiter) bool {
	select {
	case <-w.granted:
		return true
	default:
		return false
	}
}

func TestANewQueryGoesAheadOfOneThatHasHadItsFirstTurn(t *testing.T) {
	pool := NewPool(1)
	pool.join(0)
	var old, young turn
	old.start(1)
	old.spend(firstTurn, 1)
	young.start(1)
	first, second := pool.join(old.place.Load()), pool.join(young.place.Load())
	if pool.release(); hasSlot(first) || !hasSlot(second) {
		t.Error("the slot went to the old query")
	}
	if pool.release(); !hasSlot(first) || pool.front.Load() != nobody {
		t.Error("the old query still waits")
	}
}

func TestTurnsShortenAfterTheLongOnes(t *testing.T) {
	var query turn
	query.start(1)
	for range longTurns {
		if query.spend(longTurn, 1); query.left.Load() != int64(longTurn) {
			t.Fatalf("a turn of %d ns, want a long one", query.left.Load())
		}
	}
	if query.spend(longTurn, 1); query.left.Load() != int64(shortTurn) {
		t.Errorf("a turn of %d ns, want a short one", query.left.Load())
	}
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
		if pool.free.Load() != 1 || pool.front.Load() != nobody || err != nil && !errors.Is(err, context.Canceled) {
			t.Fatalf("round %d: %d slots are free after %v", round, pool.free.Load(), err)
		}
	}
}
