package memory

import (
	"testing"

	"tidemark/internal/sqlerr"
)

func TestCachesShrinkBeforeAStatementFails(t *testing.T) {
	budget := NewBudget(1000)
	cached := budget.Limit()
	budget.Cached(cached)
	budget.SetCache(func(bytes int64) {
		freed := min(bytes, cached)
		cached -= freed
		budget.Cached(-freed)
	})

	account := budget.NewAccount()
	if err := account.Grow(100); err != nil || cached != budget.Limit()-100 {
		t.Fatalf("growing gave %v and left %d cached", err, cached)
	}
	if err := account.Grow(budget.Limit()); sqlerr.CodeOf(err) != sqlerr.OutOfMemory || cached == 0 {
		t.Fatalf("growing past the limit gave %v and left %d cached", err, cached)
	}
	if account.Close(); budget.Used() != cached {
		t.Errorf("%d bytes are in use, and only %d cached", budget.Used(), cached)
	}
}

func TestABusyCacheFailsNoReservation(t *testing.T) {
	budget := NewBudget(1000)
	budget.Cached(budget.Limit())
	budget.SetCache(func(int64) {}) // as when other readers refill whatever is evicted
	if err := budget.NewAccount().Grow(1); err != nil {
		t.Error(err)
	}
}

func TestStructuresThatCanSpillLeaveRoom(t *testing.T) {
	budget := NewBudget(10_000)
	fill := func() (held int64) {
		for account := budget.NewAccount(); account.TryGrow(held, 10); {
			held += 10
		}
		return held
	}
	first, second := fill(), fill()
	if limit := budget.Limit(); first < limit/2 || second < limit/10 || first+second > limit/4*3 {
		t.Errorf("two structures took %d and %d of %d", first, second, limit)
	}
	fill()
	fill()
	if last, allowance := fill(), budget.NewAccount().Allowance(); last <= allowance-10 || last > allowance {
		t.Errorf("the fifth took %d, and is allowed %d", last, allowance)
	}
}
