// Package memory shares one limit between caches, in-memory rowsets, loads and queries.
//
// Caches hold whatever nobody else has reserved, and give it back on demand. Only when that is not
// enough does a reservation, and with it one statement, fail.
package memory

import (
	"sync"
	"sync/atomic"

	"tidemark/internal/sqlerr"
)

// Budget counts the bulk memory in use against a limit.
type Budget struct {
	limit int64
	used  atomic.Int64

	mu         sync.Mutex
	reclaimers []func(bytes int64)
}

// NewBudget returns a budget for a process that may occupy processLimit bytes. Two fifths are left
// for what is not counted: the runtime, fixed-size buffers and garbage awaiting collection.
func NewBudget(processLimit int64) *Budget {
	return &Budget{limit: processLimit / 5 * 3}
}

// Limit returns the bytes that may be reserved.
func (b *Budget) Limit() int64 { return b.limit }

// Used returns the bytes reserved.
func (b *Budget) Used() int64 { return b.used.Load() }

// OnPressure registers a function that releases about the given bytes if it can. They are asked in
// the order registered. It must not reserve memory.
func (b *Budget) OnPressure(reclaim func(bytes int64)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.reclaimers = append(b.reclaimers, reclaim)
}

// Charge counts memory that is needed whatever the limit says, and makes room for it if it can.
// It reports whether the budget holds.
func (b *Budget) Charge(bytes int64) bool {
	if b.used.Add(bytes) <= b.limit {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, reclaim := range b.reclaimers {
		if excess := b.used.Load() - b.limit; excess > 0 {
			reclaim(excess)
		}
	}
	return b.used.Load() <= b.limit
}

// Release gives back bytes that were charged.
func (b *Budget) Release(bytes int64) { b.used.Add(-bytes) }

// Account is the memory of one statement or load. It is safe for concurrent use.
type Account struct {
	budget *Budget
	used   atomic.Int64
}

// NewAccount returns an empty account, which the caller must close.
func (b *Budget) NewAccount() *Account { return &Account{budget: b} }

// Grow reserves bytes, or fails and reserves nothing.
func (a *Account) Grow(bytes int64) error {
	if !a.budget.Charge(bytes) {
		a.budget.Release(bytes)
		const mebibyte = 1 << 20
		return sqlerr.New(sqlerr.OutOfMemory,
			"memory limit exceeded: the statement needs more than %d MiB, and all statements share %d MiB; raise --memory-limit",
			(a.used.Load()+bytes)/mebibyte, a.budget.limit/mebibyte)
	}
	a.used.Add(bytes)
	return nil
}

// Shrink gives back bytes that were reserved.
func (a *Account) Shrink(bytes int64) {
	a.used.Add(-bytes)
	a.budget.Release(bytes)
}

// Close gives back everything.
func (a *Account) Close() { a.budget.Release(a.used.Swap(0)) }
