package memory

import (
	"testing"

	"tidemark/internal/sqlerr"
)

func TestCachesShrinkBeforeAStatementFails(t *testing.T) {
	budget := NewBudget(1000)
	cached := budget.Limit()
	budget.Charge(cached)
	budget.OnPressure(func(bytes int64) {
		freed := min(bytes, cached)
		cached -= freed
		budget.Release(freed)
	})

	account := budget.NewAccount()
	if err := account.Grow(100); err != nil || cached != budget.Limit()-100 {
		t.Fatalf("growing gave %v and left %d cached", err, cached)
	}
	if err := account.Grow(budget.Limit()); sqlerr.CodeOf(err) != sqlerr.OutOfMemory {
		t.Fatalf("growing past the limit gave %v", err)
	}
	if account.Close(); budget.Used() != cached {
		t.Errorf("%d bytes are in use, and only %d cached", budget.Used(), cached)
	}
}
