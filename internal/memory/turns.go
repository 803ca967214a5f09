package memory

import (
	"context"
	"sync"
	"time"

	"tidemark/internal/sqlerr"
)

// A row that outgrows a worker's WorkingBytes cannot be divided or spilled, and its size is known only once it is
// computed. So it is not reserved. Instead, only a few statements at once may compute such rows.

// bytesPerTurn is how much of the budget stands for each of those statements.
const bytesPerTurn = 1 << 30

// turn is a ledger's leave to compute outsized rows.
type turn struct {
	mu   sync.Mutex
	held bool
}

// AwaitTurn lets the account's statement compute outsized rows, until Close.
func (a *Account) AwaitTurn(ctx context.Context) error {
	a.turn.mu.Lock()
	defer a.turn.mu.Unlock()
	if a.turn.held {
		return nil
	}
	select {
	case a.budget.turns <- struct{}{}:
		a.turn.held = true
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(patience):
		return sqlerr.New(sqlerr.OutOfMemory, "memory limit exceeded: other statements that compute rows of several MiB have not ended in %v, "+
			"and --memory-limit allows %d at once", patience, cap(a.budget.turns))
	}
}

func (a *Account) endTurn() {
	a.turn.mu.Lock()
	defer a.turn.mu.Unlock()
	if a.turn.held {
		<-a.budget.turns
		a.turn.held = false
	}
}
