// Package memory shares one limit between caches, in-memory rowsets, loads and queries.
//
// The cache holds whatever nobody has reserved, and gives it back on demand. Only when that is not
// enough does a reservation, and with it one statement, fail.
package memory

import (
	"context"
	"sync/atomic"
	"time"

	"tidemark/internal/sqlerr"
)

// Budget counts the bulk memory in use against a limit.
type Budget struct {
	limit int64
	// The two are kept apart so that whether a reservation fits never depends on the cache.
	reserved, cached atomic.Int64
	evict            func(bytes int64)
	// turns has an element for each account that may compute outsized rows.
	turns chan struct{}
}

// patience is how long a statement waits for others to give up memory.
const patience = 30 * time.Second

// NewBudget returns a budget for a process that may occupy processLimit bytes. Two fifths are left
// for what is not counted: the runtime, fixed-size buffers and garbage awaiting collection.
func NewBudget(processLimit int64) *Budget {
	limit := processLimit / 5 * 3
	return &Budget{limit: limit, evict: func(int64) {}, turns: make(chan struct{}, max(limit/bytesPerTurn, 1))}
}

// Limit returns the bytes that may be in use.
func (b *Budget) Limit() int64 { return b.limit }

// Used returns the bytes that are reserved or cached.
func (b *Budget) Used() int64 { return b.reserved.Load() + b.cached.Load() }

// Reserved returns what is in use apart from the cache.
func (b *Budget) Reserved() int64 { return b.reserved.Load() }

// Tight reports whether half of the budget is reserved.
func (b *Budget) Tight() bool { return b.reserved.Load() > b.limit/2 }

// SetCache names, before the budget is shared, the function that evicts about the given bytes.
func (b *Budget) SetCache(evict func(bytes int64)) { b.evict = evict }

// Cached counts bytes that the cache has gained, or lost if negative.
func (b *Budget) Cached(bytes int64) { b.cached.Add(bytes) }

// Fit shrinks the cache to what the reservations leave.
func (b *Budget) Fit() {
	if excess := b.Used() - b.limit; excess > 0 {
		b.evict(excess)
	}
}

// Charge reserves memory that is needed whatever the limit says.
func (b *Budget) Charge(bytes int64) {
	b.reserved.Add(bytes)
	b.Fit()
}

// Release gives back bytes that were reserved.
func (b *Budget) Release(bytes int64) { b.reserved.Add(-bytes) }

// reserve fails if the reservations would pass ceiling.
func (b *Budget) reserve(bytes, ceiling int64) bool {
	for {
		reserved := b.reserved.Load()
		if reserved+bytes > ceiling {
			return false
		}
		if b.reserved.CompareAndSwap(reserved, reserved+bytes) {
			b.Fit()
			return true
		}
	}
}

// Account is the memory of one statement or load. It is safe for concurrent use.
type Account struct {
	*ledger
	// held and peak count what was reserved through this view of the ledger.
	held, peak atomic.Int64
}

// ledger is what an account and its parts share.
type ledger struct {
	budget *Budget
	used   atomic.Int64
	turn   turn
}

// NewAccount returns an empty account, which the caller must close.
func (b *Budget) NewAccount() *Account { return &Account{ledger: &ledger{budget: b}} }

// Part returns the same account, but with a Peak of its own. It need not be closed.
func (a *Account) Part() *Account { return &Account{ledger: a.ledger} }

// Used returns the bytes that are reserved, also through parts.
func (a *Account) Used() int64 { return a.used.Load() }

// Peak returns the most bytes that were reserved at once, other than through parts.
func (a *Account) Peak() int64 { return a.peak.Load() }

// Grow reserves bytes, or fails and reserves nothing.
func (a *Account) Grow(bytes int64) error {
	if !a.budget.reserve(bytes, a.budget.limit) {
		const mebibyte = 1 << 20
		return sqlerr.New(sqlerr.OutOfMemory,
			"memory limit exceeded: the statement needs more than %d MiB, and all statements share %d MiB; raise --memory-limit",
			(a.used.Load()+bytes)/mebibyte, a.budget.limit/mebibyte)
	}
	a.count(bytes)
	return nil
}

// Charge reserves bytes whatever the limit says, for memory that is in use already.
func (a *Account) Charge(bytes int64) {
	a.budget.Charge(bytes)
	a.count(bytes)
}

// Await is Grow for work that can pause. While the budget is tight it waits for others to finish,
// and only after a long time takes what is left or fails.
func (a *Account) Await(ctx context.Context, bytes int64) error {
	ceiling := a.budget.limit / 4 * 3
	for start := time.Now(); bytes <= ceiling && time.Since(start) < patience; {
		if a.budget.reserve(bytes, ceiling) {
			a.count(bytes)
			return nil
		}
		select {
		case <-time.After(time.Millisecond):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return a.Grow(bytes)
}

// Hold is Grow for memory that is kept while its owner goes on to Await more. Call it on a Part.
func (a *Account) Hold(bytes int64) error {
	if err := a.CanHold(a.held.Load() + bytes); err != nil {
		return err
	}
	return a.Grow(bytes)
}

// CanHold refuses so much memory that its owner's every Await would run out of patience.
func (a *Account) CanHold(bytes int64) error {
	if most := a.budget.limit / 8 * 5; bytes > most {
		return sqlerr.New(sqlerr.OutOfMemory, "it needs %d MiB of memory at once, and --memory-limit allows it %d MiB", bytes>>20, most>>20)
	}
	return nil
}

// count records bytes that have been reserved.
func (a *Account) count(bytes int64) {
	a.used.Add(bytes)
	held := a.held.Add(bytes)
	for peak := a.peak.Load(); held > peak && !a.peak.CompareAndSwap(peak, held); {
		peak = a.peak.Load()
	}
}

// TryGrow reserves more bytes for a structure that has held bytes already and can spill, or reports
// that it must. Such structures stop at three quarters of the budget, which leaves room for those
// that cannot spill. Each also leaves free a quarter of what it takes, so that the largest stop
// first and a latecomer gets a share. One that is still small may use the whole budget.
func (a *Account) TryGrow(held, bytes int64) bool {
	ceiling := a.budget.limit
	if size := held + bytes; size > a.Allowance() {
		ceiling = ceiling/4*3 - size/4
	}
	if !a.budget.reserve(bytes, ceiling) {
		return false
	}
	a.count(bytes)
	return true
}

// Allowance returns the bytes that a structure may take however short memory is, so that a statement
// that spills still makes headway.
func (a *Account) Allowance() int64 { return a.budget.limit / 64 }

// WorkingBytes returns how much each of a statement's workers should handle at once.
func (a *Account) WorkingBytes(workers int) int {
	const (
		allowances = 4        // for all workers together
		most       = 16 << 20 // stays mostly in the cache, and is done too soon to delay a cancellation
	)
	return int(min(a.Allowance()*allowances/int64(max(workers, allowances)), most))
}

// Shrink gives back bytes that were reserved.
func (a *Account) Shrink(bytes int64) {
	a.used.Add(-bytes)
	a.held.Add(-bytes)
	a.budget.Release(bytes)
}

// Close gives back everything.
func (a *Account) Close() {
	a.budget.Release(a.used.Swap(0))
	a.endTurn()
}
