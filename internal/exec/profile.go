package exec

import (
	"sync/atomic"
	"time"

	"tidemark/internal/plan"
	"tidemark/internal/storage/scan"
	"tidemark/internal/vector"
)

// Profile measures each node of one run of a plan. The zero value is ready. Read it after the run.
type Profile struct {
	meters map[plan.Node]*meter
}

// Measures is what one node did, without its inputs, summed over all the times that it ran.
type Measures struct {
	// Rows counts the rows that the node produced.
	Rows int64
	// Time is summed over the workers, and leaves out their waits for a slot or for the client.
	Time time.Duration
	// PeakMemory is the most bytes that the node had reserved at once.
	PeakMemory   int64
	SpilledBytes int64
	// SkippedBlocks and SkippedRows count what the indexes of a scan ruled out.
	SkippedBlocks, SkippedRows int64
	// MovedBytes counts what an exchange has brought from other nodes.
	MovedBytes int64
}

// Of returns the measures of a node, and whether it ran at all.
func (p *Profile) Of(node plan.Node) (Measures, bool) {
	m := p.meters[node]
	if m == nil {
		return Measures{}, false
	}
	return Measures{
		Rows: m.rows.Load(), Time: time.Duration(m.nanoseconds.Load()), PeakMemory: m.peakMemory, SpilledBytes: m.spilledBytes,
		SkippedBlocks: m.skipped.Blocks.Load(), SkippedRows: m.skipped.Rows.Load(), MovedBytes: m.movedBytes.Load(),
	}, true
}

// Add takes in what a node of the plan did in a fragment. Its memory is the most that it had in any.
func (p *Profile) Add(node plan.Node, more Measures) {
	m := p.meterOf(node)
	m.rows.Add(more.Rows)
	m.nanoseconds.Add(int64(more.Time))
	m.movedBytes.Add(more.MovedBytes)
	m.skipped.Blocks.Add(more.SkippedBlocks)
	m.skipped.Rows.Add(more.SkippedRows)
	m.peakMemory, m.spilledBytes = max(m.peakMemory, more.PeakMemory), m.spilledBytes+more.SpilledBytes
}

// meter collects the measures of a node.
type meter struct {
	rows, nanoseconds        atomic.Int64
	movedBytes               atomic.Int64
	peakMemory, spilledBytes int64
	skipped                  scan.Skipped
}

func (p *Profile) meterOf(node plan.Node) *meter {
	if p.meters == nil {
		p.meters = map[plan.Node]*meter{}
	}
	if p.meters[node] == nil {
		p.meters[node] = new(meter)
	}
	return p.meters[node]
}

// stopwatch tells whose work a worker is doing, and since when.
type stopwatch struct {
	running *meter // nil if the time is nobody's
	since   time.Time
}

// switchTo counts the time from now on for m, which may be nil, and returns the meter before it.
func (s *stopwatch) switchTo(m *meter) *meter {
	before := s.running
	if m == before {
		return before
	}
	now := time.Now()
	if before != nil {
		before.nanoseconds.Add(int64(now.Sub(s.since)))
	}
	s.running, s.since = m, now
	return before
}

// produceMeasured runs node in an execution of its own, so that no operator need know of profiles.
func (e *execution) produceMeasured(node plan.Node, next *stage) error {
	own := &execution{Env: e.Env, sharedState: e.sharedState, meter: e.Profile.meterOf(node)}
	own.Account = e.Account.Part()
	own.space.Directory = e.Spill
	defer func() {
		own.space.Close()
		own.meter.peakMemory = max(own.meter.peakMemory, own.Account.Peak())
		own.meter.spilledBytes += own.space.Written()
	}()
	clock := &e.caller().stopwatch
	defer clock.switchTo(clock.switchTo(own.meter))
	metered := e.newStage(func(w *worker) operator {
		return func(batch *vector.Batch) error {
			own.meter.rows.Add(int64(batch.Count()))
			defer w.stopwatch.switchTo(w.stopwatch.switchTo(e.meter))
			return next.on(w)(batch)
		}
	})
	metered.takesNests = next.takesNests
	return own.operate(node, metered)
}
