package analytic

import (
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

	// entrants reads the rows at the end of frames, and leavers those at the start.
	entrants, leavers cursor
	adder             aggregate.Adder
	args              []*vector.Vector
	fresh             []span
	results           vector.Builder
	picks             []uint32
}

func (e *Evaluator) newAggregation(call Call) *aggregation {
	a := &aggregation{Evaluator: e, call: call, last: span{nowhere, nowhere}, args: vector.NewVectors(len(call.Args))}
	a.entrants.evaluator, a.leavers.evaluator = e, e
	if f := call.Aggregate; f.Compact && !f.Distinct {
		a.fold = newStacks(a).fold
	} else {
		a.fold = newAccumulator(a).fold
	}
	return a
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
	const copies = 4 // of strings, while the builder grows or gives up its dictionary
	bytes += copies * a.results.Size()
	a.bytes += bytes - a.held
	a.held = bytes
	return a.source.Continue(a.bytes)
}
