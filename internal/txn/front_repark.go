package txn

import (
	"context"
	"maps"
	"slices"
	"time"

	"tidemark/internal/storage"
	"tidemark/internal/txn/ship"
)

// reparkPause is how long a load's rows are left alone after an attempt to park them again, beside reparkRatio times as
// long as that took. A replica that cannot take them would otherwise have them shipped without end.
const reparkPause, reparkRatio = 2 * time.Second, 10

// keepParked runs on the master. It gives the rows of pre-committed loads to the replicas that lack them, so that they
// outlast as many losses as committed rows do.
func (f *frontEnd) keepParked(ctx context.Context, _ uint64) {
	ticker := time.NewTicker(tendInterval)
	defer ticker.Stop()
	pausedUntil := map[uint64]time.Time{}
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-ticker.C:
			maps.DeleteFunc(pausedUntil, func(_ uint64, until time.Time) bool { return until.Before(now) })
		}
		placement := f.node.Catalog().Placement
		for _, c := range f.claims(func(c *openClaim) bool { return len(c.Holders) > 0 && pausedUntil[c.Record.ID].IsZero() }) {
			if ctx.Err() == nil && f.carrier.Lacking(placement, c.Holders) {
				began := time.Now()
				f.attempt(func() error { return f.repark(ctx, c) })
				pausedUntil[c.Record.ID] = time.Now().Add(reparkPause + reparkRatio*time.Since(began))
			}
		}
	}
}

// repark ships a load's rows anew, under another ticket. The old one is void, so its rows go once no claim names it.
func (f *frontEnd) repark(ctx context.Context, c *openClaim) error {
	rows, err := f.carrier.Fetch(ctx, uint64(c.Ticket), c.Holders)
	if err != nil {
		return err
	}
	defer rows.Discard()
	op := &operation{kind: reparkRows, record: &Record{ID: c.Record.ID, Status: Precommitted}}
	op.writes = []tableWrite{{table: c.Record.Table, tablets: slices.Sorted(maps.Keys(c.Holders))}}
	if op.ticket, err = f.issue(); err != nil {
		return err
	}
	defer f.close(op.ticket)
	if op.holders, err = f.carrier.Send(ctx, ship.Order{ID: uint64(op.ticket), Park: true}, rows); err != nil {
		return err
	}
	return f.ask(op)
}

// fetchParked follows the rows of a pre-committed load if they are parked again meanwhile.
func (f *frontEnd) fetchParked(ctx context.Context, c *openClaim) (storage.Write, error) {
	for {
		rows, err := f.carrier.Fetch(ctx, uint64(c.Ticket), c.Holders)
		if err == nil || f.node.log.Confirm(ctx) != nil {
			return rows, err
		}
		earlier := c.Ticket
		if c = f.claimByID(c.Record.ID); c == nil || c.Ticket == earlier {
			return nil, err
		}
	}
}
