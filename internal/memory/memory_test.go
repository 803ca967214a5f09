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
