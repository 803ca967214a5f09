package analytic

import (
	"tidemark/internal/exec/hashtable"
	"tidemark/internal/function/aggregate"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// aggregation computes an aggregate once for each frame, however many rows share it.
type aggregation struct {
	*Evaluator
	call Call
	// fold appends to results the aggregate of each frame, and is told of every frame in turn.
	fold func(frames []span) error
	// last is the frame of the row before the current ones, and lastValue its aggregate.
	last      span
	lastValue types.Value
	// held is the call's part of the evaluator's bytes.
	held int

	reader  cursor
	adder   aggregate.Adder
	args    []*vector.Vector
	fresh   []span
	results vector.Builder
	picks   []uint32
}

func (e *Evaluator) newAggregation(call Call) *aggregation {
	a := &aggregation{Evaluator: e, call: call, last: span{nowhere, nowhere}, reader: cursor{evaluator: e}, args: newVectors(len(call.Args))}
	if f := call.Aggregate; f.Compact && !f.Distinct {
		a.fold = (&stacks{aggregation: a}).fold
	} else {
		a.fold = (&accumulator{aggregation: a, distinctArgs: newVectors(len(call.Args))}).fold
	}
	return a
}

func newVectors(n int) []*vector.Vector {
	vectors := make([]*vector.Vector, n)
	for i := range vectors {
		vectors[i] = new(vector.Vector)
	}
	return vectors
}

func (a *aggregation) compute() (vector.Selection, error) {
	frames := a.framesOf(a.call.Frame)
	a.results.Reset(a.call.Aggregate.Result.Class())
	if frames[0] == a.last {
		a.results.AppendValue(a.lastValue)
	}
	a.picks = vector.Resize(a.picks, len(frames))
	fresh, last, carried := a.fresh[:0], a.last, a.results.Len()
	for i, frame := range frames {
		if frame != last {
			fresh, last = append(fresh, frame), frame
		}
		a.picks[i] = uint32(carried + len(fresh) - 1)
	}
	a.fresh, a.last = fresh, last
	if len(fresh) > 0 {
		if err := a.fold(fresh); err != nil {
			return vector.Selection{}, err
		}
	}
	results := a.results.View()
	a.lastValue = results.Value(results.Len - 1)
	if results.Len == len(frames) {
		return vector.Selection{Vector: results}, nil
	}
	return vector.Selection{Vector: results, Rows: a.picks}, nil
}

// hold comes before each step of work, with the bytes that the states will occupy.
func (a *aggregation) hold(bytes int) error {
	bytes += a.results.Size()
	a.bytes += bytes - a.held
	a.held = bytes
	return a.source.Continue(a.bytes)
}

// accumulator serves any aggregate. It adds rows to one state for as long as the frames start at the
// same row, and else begins again.
type accumulator struct {
	*aggregation
	state aggregate.State // nil before the first frame
	added span
	zeros []uint32

	// These serve DISTINCT.
	seen          hashtable.KeySet
	numbers, rows []uint32
	distinctArgs  []*vector.Vector
}

func (a *accumulator) fold(frames []span) error {
	function := a.call.Aggregate
	for _, frame := range frames {
		if a.state == nil || frame.start != a.added.start {
			a.state, a.added = function.NewState(), span{frame.start, frame.start}
			a.state.Grow(1)
			if function.Distinct {
				a.seen.Reset(function.Params)
			}
		}
		for a.added.end < frame.end {
			if err := a.addPiece(span{a.added.end, frame.end}); err != nil {
				return err
			}
		}
		if err := a.state.Finish(&a.results, 0, 1); err != nil {
			return err
		}
	}
	return nil
}

// addPiece adds as many leading rows of a span as lie in one block.
func (a *accumulator) addPiece(rows span) error {
	b, err := a.reader.seek(rows.start)
	if err != nil {
		return err
	}
	a.added.end = min(rows.end, b.end)
	args, count := a.args, a.added.end-rows.start
	for i, column := range a.call.Args {
		args[i].Slice(b.columns[column], rows.start-b.start, a.added.end-b.start)
	}
	if a.call.Aggregate.Distinct {
		args, count = a.unseen(args, count)
	}
	a.zeros = vector.Resize(a.zeros, count)
	if err := a.adder.Add(a.state, args, a.zeros); err != nil {
		return err
	}
	return a.hold(a.state.Size() + a.seen.Size() + a.seen.Growth(count))
}

// unseen returns the first of each combination of arguments that the state has not had.
func (a *accumulator) unseen(args []*vector.Vector, count int) ([]*vector.Vector, int) {
	known := uint32(a.seen.Len())
	a.numbers = vector.Resize(a.numbers, count)
	a.seen.Add(a.numbers, args)
	a.rows = a.rows[:0]
	taken := vector.NewMask(a.seen.Len() - int(known))
	for row, number := range a.numbers {
		if number >= known && !taken.Has(int(number-known)) {
			taken.Set(int(number - known))
			a.rows = append(a.rows, uint32(row))
		}
	}
	for i, arg := range args {
		a.distinctArgs[i].Gather(arg, a.rows)
	}
	return a.distinctArgs, len(a.rows)
}
