package storage

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/sqlerr"
)

// crowdedRowsets is the number of rowsets from which commits are delayed, a little more for each.
const crowdedRowsets = 96

func (s *Store) relieveIfOverfull() {
	if s.resident.Load() > s.Tuning.ResidentBytes && s.relieving.CompareAndSwap(false, true) {
		s.work.Go(s.relieve)
	}
}

// relieve keeps starting checkpoints until the tablets hold no more in memory than they may.
func (s *Store) relieve() {
	const poll = 5 * time.Millisecond
	defer s.relieving.Store(false)
	for s.resident.Load() > s.Tuning.ResidentBytes && s.relieveLargest() {
		if sleep(s.ctx, poll) != nil {
			return
		}
	}
}

// relieveLargest has the tablets with the most in memory flush, until half of what is allowed would
// remain. It waits for none, since one may be applying a large load, and reports whether any can.
func (s *Store) relieveLargest() bool {
	type holder struct {
		tablet *tablet
		bytes  int64
	}
	var holders []holder
	for _, t := range s.allTablets() {
		t.mu.Lock()
		if t.resident > 0 && t.failure == nil {
			holders = append(holders, holder{tablet: t, bytes: t.resident})
		}
		t.mu.Unlock()
	}
	slices.SortFunc(holders, func(a, b holder) int { return cmp.Compare(b.bytes, a.bytes) })
	excess := s.resident.Load() - s.Tuning.ResidentBytes/2
	for i := 0; i < len(holders) && excess > 0; i++ {
		excess -= holders[i].bytes
		_ = s.using(holders[i].tablet.id, (*tablet).startRelief) // a dropped tablet frees its memory itself
	}
	return len(holders) > 0
}

func (t *tablet) startRelief() error {
	if t.relieving.CompareAndSwap(false, true) {
		t.background(t.ctx, func() error { return t.checkpoint(t.ctx) }, func() { t.relieving.Store(false) })
	}
	return nil
}

// shortage is a checkpoint that found no room on the disk.
type shortage struct {
	checkpoint int64
	cause      error
}

// admit slows a writer down while upkeep lags behind the tablet's commits. It fails only if the
// tablet could not apply the write, or could never flush it. Room is one matter for all tablets, and
// may have been made since the last attempt, so any checkpoint that begins later speaks for it.
func (t *tablet) admit(ctx context.Context, adds bool) error {
	s := t.store
	arrived := s.checkpoints.Load()
	for {
		t.mu.Lock()
		backlog, resident, failure, checkpointErr := t.backlog, t.resident, t.failure, cmp.Or(t.checkpointErr, t.stalled)
		rowsets := len(t.headLocked().Rowsets) - len(t.fences)
		t.mu.Unlock()
		overfull := backlog > 4*s.Tuning.CheckpointBytes || resident > 0 && s.resident.Load() > 2*s.Tuning.ResidentBytes
		switch schema := t.schema.Load(); {
		case failure != nil || !adds:
			return failure
		case overfull && checkpointErr != nil && sqlerr.CodeOf(checkpointErr) != sqlerr.DiskFull:
			return fmt.Errorf("tablet %d takes no writes while it cannot flush: %w", t.id, checkpointErr)
		case overfull:
			if last := s.shortage.Load(); last != nil && last.checkpoint > arrived {
				return last.cause
			}
			if err := sleep(ctx, time.Millisecond); err != nil {
				return err
			}
		case rowsets > crowdedRowsets && !schema.ManualCompaction && schema.Model != catalog.Duplicate:
			return sleep(ctx, time.Duration(rowsets-crowdedRowsets)*time.Millisecond)
		default:
			return nil
		}
	}
}
