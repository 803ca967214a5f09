package analytic

import (
	"tidemark/internal/exec/hashtable"
	"tidemark/internal/function/aggregate"
	"tidemark/internal/function/window"
	"tidemark/internal/vector"
)

// accumulator serves any aggregate, with one running value that rows enter. When the start of the
// frame moves, rows leave it again if the function has a slider, and else it begins anew.
type accumulator struct {
	*aggregation
	// The running value is that of the rows in added. It is in slider if slides, and else in state.
	added  span
	slides bool
	slider aggregate.Slider
	state  aggregate.State
	zeros  []uint32

	// For DISTINCT, repeats counts the added rows that have each combination of arguments in seen.
	seen          hashtable.KeySet
	repeats       []int
	numbers, rows []uint32
	distinctArgs  []*vector.Vector
}

func newAccumulator(a *aggregation) *accumulator {
	return &accumulator{
		aggregation: a, added: span{nowhere, nowhere}, distinctArgs: vector.NewVectors(len(a.args)),
		slides: a.call.Frame != window.WholePartition && a.call.Aggregate.NewSlider() != nil,
	}
}

func (a *accumulator) fold(frames []span) error {
	for _, frame := range frames {
		if frame.start != a.added.start && !a.canSlideTo(frame) {
			a.restart(frame.start)
		}
		if err := a.pass(&a.leavers, &a.added.start, frame.start, -1); err != nil {
			return err
		}
		if err := a.pass(&a.entrants, &a.added.end, frame.end, 1); err != nil {
			return err
		}
		if err := a.finish(); err != nil {
			return err
		}
	}
	return nil
}

// canSlideTo also refuses once most of seen has left, so that its size follows the frame's.
func (a *accumulator) canSlideTo(frame span) bool {
	return a.slides && frame.start < a.added.end && a.seen.Len() < 2*(frame.end-frame.start)+vector.BatchRows
}

func (a *accumulator) restart(position int) {
	function := a.call.Aggregate
	a.added = span{position, position}
	if a.slides {
		a.slider = function.NewSlider()
	} else {
		a.state = function.NewState()
		a.state.Grow(1)
	}
	if function.Distinct {
		a.seen.Reset(function.Params)
		a.repeats = a.repeats[:0]
	}
}

func (a *accumulator) finish() error {
	if a.slides {
		return a.slider.Finish(&a.results)
	}
	return a.state.Finish(&a.results, 0, 1)
}

// pass moves one end of added up to a position. The rows enter if change is 1, and leave if it is -1.
func (a *accumulator) pass(rows *cursor, end *int, position, change int) error {
	for *end < position {
		b, err := rows.seek(*end)
		if err != nil {
			return err
		}
		from, to := *end-b.start, min(position, b.end)-b.start
		for i, column := range a.call.Args {
			a.args[i].Slice(b.columns[column], from, to)
		}
		*end += to - from
		args, count := a.adder.WithoutNulls(a.args, to-from)
		if a.call.Aggregate.Distinct {
			args, count = a.distinct(args, count, change)
		}
		if err := a.apply(args, count, change); err != nil {
			return err
		}
	}
	return nil
}

func (a *accumulator) apply(args []*vector.Vector, count, change int) error {
	size := a.seen.Size() + a.seen.Growth(count) + 8*cap(a.repeats)
	switch {
	case !a.slides:
		a.zeros = vector.Resize(a.zeros, count)
		if err := a.state.Add(args, a.zeros); err != nil {
			return err
		}
		return a.hold(size + a.state.Size())
	case change > 0:
		a.slider.Enter(args, count)
	default:
		a.slider.Leave(args, count)
	}
	return a.hold(size + a.slider.Size())
}

// distinct returns the rows that are the first of their kind to enter, or the last to leave.
func (a *accumulator) distinct(args []*vector.Vector, count, change int) ([]*vector.Vector, int) {
	if count == 0 {
		return args, 0
	}
	a.numbers = vector.Resize(a.numbers, count)
	a.seen.Add(a.numbers, args)
	a.repeats = append(a.repeats, make([]int, a.seen.Len()-len(a.repeats))...)
	a.rows = a.rows[:0]
	for row, number := range a.numbers {
		before := a.repeats[number]
		if a.repeats[number] += change; before == 0 || a.repeats[number] == 0 {
			a.rows = append(a.rows, uint32(row))
		}
	}
	for i, arg := range args {
		a.distinctArgs[i].Gather(arg, a.rows)
	}
	return a.distinctArgs, len(a.rows)
}
