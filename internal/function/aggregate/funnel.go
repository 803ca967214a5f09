package aggregate

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// The arguments of window_funnel.
const (
	funnelWindow = iota
	funnelMode
	funnelTime
	funnelFirstStep
	maxFunnelSteps = 64
)

// chaining says which events continue a chain of steps, and which end it.
type chaining int

const (
	ignoreOthers chaining = iota
	stopAtRepeat
	stopAtOthers
	needLaterTime
)

var chainings = map[string]chaining{
	"default": ignoreOthers, "deduplication": stopAtRepeat, "fixed": stopAtOthers, "increase": needLaterTime,
}

func resolveFunnel(args []types.Type, distinct bool) *Function {
	steps := len(args) - funnelFirstStep
	if steps < 1 || steps > maxFunnelSteps || slices.ContainsFunc(args, isSketch) {
		return nil
	}
	moment := types.DateTimeOf(types.MaxTimeScale)
	f := &Function{
		Params: append([]types.Type{bigintType, stringType, moment}, slices.Repeat([]types.Type{booleanType}, steps)...),
		Result: types.Of(types.Int), Distinct: distinct,
	}
	rule := funnel{steps: steps}
	f.configure = func(constants []*types.Value) error {
		const allTime = (types.MaxDate - types.MinDate + 1) * types.SecondsPerDay
		window, mode := constants[funnelWindow], constants[funnelMode]
		if window == nil || window.Int.Sign() < 0 {
			return f.needsConstant("number of seconds that is not negative")
		}
		rule.window = min(int64(window.Int.Lo), allTime) * types.Pow10(int(moment.Scale))
		known := false
		if mode != nil {
			rule.chaining, known = chainings[strings.ToLower(mode.Bytes)]
		}
		if !known {
			return f.needsConstant("mode: default, deduplication, fixed or increase")
		}
		return nil
	}
	f.newState = func() State { return &funnels{funnel: rule} }
	return f
}

// event is a row's time, and a bit for each step whose condition it meets.
type event struct {
	time  int64
	steps uint64
}

type funnel struct {
	steps    int
	window   int64
	chaining chaining
}

// longestChain passes once over events in order. Of the chains of one length it follows only the
// one that started last, since that can go wherever the others can. One event is one step.
func (f funnel) longestChain(events []event) (longest int) {
	const none = math.MinInt64
	var starts, earlier [maxFunnelSteps]int64 // by last step; earlier is as of the time before
	for step := range f.steps {
		starts[step] = none
	}
	for i, e := range events {
		sources := &starts
		if f.chaining == needLaterTime {
			if sources = &earlier; i == 0 || e.time > events[i-1].time {
				copy(earlier[:], starts[:f.steps])
			}
		}
		for step := f.steps - 1; step >= 0; step-- {
			// Under stopAtRepeat a chain ends at one of its own steps, and has to take its next.
			if f.chaining == stopAtOthers || (f.chaining == stopAtRepeat && e.steps&(4<<step-1) != 0) {
				starts[step] = none
			}
			start := e.time
			if step > 0 {
				start = sources[step-1]
			}
			if e.steps>>step&1 != 0 && start >= e.time-f.window {
				starts[step], longest = max(starts[step], start), max(longest, step+1)
			}
		}
	}
	return longest
}

type funnels struct {
	lists[event]
	funnel
	met     []uint64
	scratch []int64
}

func (f *funnels) Add(args []*vector.Vector, groups []uint32) error {
	f.met = vector.Resize(f.met, len(groups))
	clear(f.met)
	for step, condition := range args[funnelFirstStep:] {
		for row, holds := range condition.Int64s(&f.scratch) {
			f.met[row] |= uint64(holds) << step
		}
	}
	for row, time := range args[funnelTime].Int64s(&f.scratch) {
		if f.met[row] != 0 || f.chaining == stopAtOthers {
			f.push(groups[row], event{time, f.met[row]})
		}
	}
	return nil
}

func (f *funnels) Merge(other State, from, into []uint32) {
	f.merge(&other.(*funnels).lists, from, into)
}

func (f *funnels) Finish(dst *vector.Builder, from, to int) error {
	var sorted []event
	for _, events := range f.of[from:to] {
		// Events of one time are taken in the order of their steps, whatever order they came in.
		sorted = append(sorted[:0], events...)
		slices.SortFunc(sorted, func(a, b event) int { return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.steps, b.steps)) })
		dst.AppendWide(types.Int128From(int64(f.longestChain(sorted))))
	}
	return nil
}
