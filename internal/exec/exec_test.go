package exec

import (
	"context"
	"errors"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"tidemark/internal/exec/slots"
	"tidemark/internal/expr"
	"tidemark/internal/function/aggregate"
	"tidemark/internal/function/window"
	"tidemark/internal/memory"
	"tidemark/internal/plan"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

func (f *fixture) numbers(count int64) *plan.Numbers {
	return &plan.Numbers{Output: []plan.Column{f.newColumn(bigint)}, Count: count}
}

func (f *fixture) countOf(input plan.Node) *plan.Aggregate {
	node := f.groupBy(input)
	f.call(node, "count", false)
	return node
}

func integer(value int64) expr.Expr { return expr.NewConstant(bigint, types.IntValue(value)) }

func TestFiltersAndUnion(t *testing.T) {
	eachSeed(t, 20, func(f *fixture) {
		union := &plan.UnionAll{Output: []plan.Column{f.newColumn(small.of), f.newColumn(words.of)}}
		low, high := f.random.Int64N(20), f.random.Int64N(40)
		var want []row
		for range 3 {
			scan, rows := f.table(500, f.drawn(small, 40), f.drawn(words, 100))
			scan.Filters = []expr.Expr{f.less(integer(low), ref(scan.Read[0]))}
			union.Inputs = append(union.Inputs, scan)
			for _, r := range rows {
				if n, _ := r[0].Int.Int64(); !r[0].Null && low < n && n < high {
					want = append(want, r)
				}
			}
		}
		filter := &plan.Filter{Input: union, Conditions: []expr.Expr{f.less(ref(union.Output[0]), integer(high))}}
		f.requireUnordered(f.run(filter), want)
	})
}

func TestLimitStopsAnEndlessInput(t *testing.T) {
	f := newFixture(t, 1)
	for _, count := range []int64{1, 8192, 100_001} {
		inner := &plan.Limit{Input: f.numbers(math.MaxInt64), Offset: 9000, Count: count}
		twice := &plan.UnionAll{Inputs: []plan.Node{inner, f.numbers(math.MaxInt64)}, Output: inner.Columns()}
		f.requireUnordered(f.run(f.countOf(inner)), []row{{types.IntValue(count)}})
		f.requireUnordered(f.run(f.countOf(&plan.Limit{Input: twice, Count: 2 * count})), []row{{types.IntValue(2 * count)}})
	}
}

func TestCancelStopsAJoin(t *testing.T) {
	f := newFixture(t, 1)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	batches := 0
	err := f.stream(ctx, &plan.Join{Left: f.numbers(8000), Right: f.numbers(100_000)}, func(*vector.Batch) error {
		batches++
		cancel()
		return nil
	})
	if !errors.Is(err, context.Canceled) || batches != 1 {
		t.Errorf("got %v after %d batches", err, batches)
	}
}

func TestCancelAbandonsALargeAllocation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	w := worker{execution: &execution{sharedState: &sharedState{ctx: ctx}}}
	allocated, stepped := make(chan struct{}), make(chan error)
	err := w.abandonable(2*promptBytes, func(step func() error) error {
		cancel()
		<-allocated
		stepped <- step()
		return nil
	})
	close(allocated)
	if next := <-stepped; !errors.Is(err, context.Canceled) || next == nil {
		t.Errorf("the worker got %v, and the work %v", err, next)
	}
}

// One worker finds no morsel left while the other is still in the first block of its own.
func TestAWorkerFinishesItsMorselAfterAnotherHasRunOut(t *testing.T) {
	const blocks = 5
	e := &execution{Env: Env{Pool: slots.NewPool(2)}, sharedState: &sharedState{ctx: t.Context()}}
	e.hire()
	run := parallelRun{ended: make(chan struct{})}
	begun, read := make(chan struct{}), 0
	run.open = func(w *worker) reader {
		if w.index == 0 {
			return func() (bool, error) { <-begun; return false, nil }
		}
		return func() (bool, error) {
			if read++; read == 1 {
				close(begun)
				<-run.ended
			}
			return read < blocks, nil
		}
	}
	var workers sync.WaitGroup
	for i := range e.workers {
		workers.Go(func() { run.work(&e.workers[i]) })
	}
	if workers.Wait(); run.err != nil || read != blocks {
		t.Errorf("%d of %d blocks were read: %v", read, blocks, run.err)
	}
}

func TestProfile(t *testing.T) {
	f := newFixture(t, 1)
	f.profile, f.spillRows = new(Profile), 1000
	left, right, unused := f.numbers(50_000), f.numbers(20_000), f.numbers(1)
	join := &plan.Join{Left: left, Right: right, Keys: []plan.JoinKey{{Left: ref(left.Output[0]), Right: ref(right.Output[0])}}}
	count := f.countOf(join)
	f.run(&plan.UnionAll{Inputs: []plan.Node{count, &plan.Limit{Input: unused}}, Output: count.Output})
	for node, rows := range map[plan.Node]int64{left: 50_000, right: 20_000, join: 20_000, count: 1} {
		m, ran := f.profile.Of(node)
		if !ran || m.Rows != rows || m.SpilledBytes > 0 != (node == join) || m.PeakMemory > 0 != (node == join || node == count) {
			t.Errorf("a %T of %d rows has %+v", node, rows, m)
		}
	}
	if _, ran := f.profile.Of(unused); ran {
		t.Error("the input of LIMIT 0 ran")
	}
}

func TestFailuresEndTheQueryAndFreeItsSlots(t *testing.T) {
	f := newFixture(t, 1)
	refused := errors.New("refused")
	if err := f.stream(t.Context(), f.numbers(math.MaxInt64), func(*vector.Batch) error { return refused }); !errors.Is(err, refused) {
		t.Errorf("got %v", err)
	}
	err := f.stream(t.Context(), f.numbers(math.MaxInt64), func(*vector.Batch) error { panic(sqlerr.New(sqlerr.General, "broken")) })
	if err == nil || !strings.Contains(err.Error(), "broken") {
		t.Errorf("got %v", err)
	}
	f.takeAllSlots()
}

// takeAllSlots fails unless all are free.
func (f *fixture) takeAllSlots() {
	noWaiting := make(chan struct{})
	close(noWaiting)
	for taken := range f.pool.Size() {
		seat := f.pool.Seat(new(slots.Turn), nil)
		if seat.Acquire(f.Context(), noWaiting) != nil {
			f.Fatalf("only %d slots are free", taken)
		}
	}
}

func TestMemoryLimit(t *testing.T) {
	f := newFixture(t, 1)
	f.budget = memory.NewBudget(8 << 20)
	input := f.numbers(1_000_000)
	last := []row{{types.IntValue(input.Count - 1)}}
	ascending := []plan.SortKey{{Column: input.Output[0].ID}}
	distinct := f.groupBy(input)
	f.call(distinct, "count", true, input.Output...)
	f.requireUnordered(f.run(distinct), []row{{types.IntValue(input.Count)}})
	f.requireUnordered(f.run(f.countOf(f.groupBy(input, input.Output...))), []row{{types.IntValue(input.Count)}})
	f.requireUnordered(f.run(&plan.Sort{Input: input, Keys: []plan.SortKey{{Column: input.Output[0].ID, Descending: true}}, Limit: 1}), last)
	sorted := &plan.Sort{Input: input, Keys: ascending, Limit: input.Count}
	f.requireUnordered(f.run(&plan.Limit{Input: sorted, Offset: input.Count - 1, Count: 1}), last)

	// One partition exceeds memory. Only a frame whose ends both move needs memory for its rows.
	greatest := func(frame window.Frame) plan.Node {
		node := &plan.Window{Input: input, OrderBy: ascending, Output: []plan.Column{f.newColumn(bigint)}}
		function, _ := aggregate.Resolve("max", []types.Type{bigint}, false)
		node.Calls = []plan.WindowCall{{Aggregate: function, Args: []expr.Expr{ref(input.Output[0])}, Frame: frame}}
		return f.countOf(f.groupBy(node, node.Output...))
	}
	f.requireUnordered(f.run(greatest(window.WholePartition)), []row{{types.IntValue(1)}})
	f.requireUnordered(f.run(greatest(window.Frame{Start: -window.Unbounded, End: 1})), last)
	f.requireUnordered(f.run(greatest(window.Frame{End: window.Unbounded})), []row{{types.IntValue(1)}})
	if _, err := f.try(greatest(window.Frame{End: input.Count - 2})); sqlerr.CodeOf(err) != sqlerr.OutOfMemory {
		t.Errorf("a frame larger than memory gave %v", err)
	}
}

// Were a slot kept by either of the endless queries, the last query would never end.
func TestSlotsAreShared(t *testing.T) {
	stalled, busy, last := newFixture(t, 1), newFixture(t, 2), newFixture(t, 3)
	pool := slots.NewPool(1)
	stalled.pool, busy.pool, last.pool = pool, pool, pool
	ctx, cancel := context.WithCancel(t.Context())
	var queries, running sync.WaitGroup
	running.Add(2)
	endless := func(f *fixture, root plan.Node, onRows func()) {
		if err := f.stream(ctx, root, func(*vector.Batch) error { onRows(); return nil }); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	}
	queries.Go(func() { endless(stalled, stalled.numbers(math.MaxInt64), func() { running.Done(); <-ctx.Done() }) })
	first := busy.numbers(1)
	counting := &plan.UnionAll{Inputs: []plan.Node{first, busy.countOf(busy.numbers(math.MaxInt64))}, Output: first.Output}
	queries.Go(func() { endless(busy, counting, running.Done) })
	running.Wait()
	last.requireUnordered(last.run(last.countOf(last.numbers(1_000_000))), []row{{types.IntValue(1_000_000)}})
	cancel()
	queries.Wait()
}

func TestSmallQueryNeedsNoSlot(t *testing.T) {
	f := newFixture(t, 1)
	f.takeAllSlots()
	f.requireUnordered(f.run(f.countOf(f.numbers(2*vector.BatchRows))), []row{{types.IntValue(2 * vector.BatchRows)}})
}

// The fixture checks that each way out leaves no memory reserved and no file behind.
func TestSpillingStopsCleanly(t *testing.T) {
	eachSeed(t, 60, func(f *fixture) {
		f.spillRows = 5
		scan, _ := f.table(600, f.drawn(small, 300), f.drawn(words, 300))
		keys := []plan.SortKey{{Column: scan.Read[1].ID}}
		grouped := f.groupBy(scan, scan.Read[0])
		f.call(grouped, pick(f, "count", "ndv"), pick(f, true, false), scan.Read[1])
		call, _ := f.randomCall([]plan.Column{scan.Read[0], scan.Read[0]}, 0, true)
		windowed := &plan.Window{Input: scan, OrderBy: keys, Calls: []plan.WindowCall{call}, Output: []plan.Column{f.newColumn(bigint)}}
		root := pick[plan.Node](f, grouped, windowed, &plan.Sort{Input: scan, Keys: keys, Limit: plan.NoLimit})

		ctx, cancel := context.WithCancelCause(f.Context())
		defer cancel(nil)
		var calls atomic.Int64
		kind, failing, cancels := pick(f, errorfs.OpFileWriteAt, errorfs.OpFileReadAt), 1+f.random.Int64N(10), pick(f, true, false)
		f.disk = errorfs.Wrap(f.disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
			switch {
			case op.Kind != kind || calls.Add(1) != failing:
				return nil
			case cancels:
				cancel(errorfs.ErrInjected)
				return nil
			}
			return errorfs.ErrInjected
		}))
		err := f.stream(ctx, root, func(*vector.Batch) error { return nil })
		if errors.Is(err, errorfs.ErrInjected) != (calls.Load() >= failing) {
			f.Errorf("a %T gave %v after %d calls, of which call %d was to stop it", root, err, calls.Load(), failing)
		}
	})
}
