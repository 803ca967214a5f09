package analytic

import (
	"math"
	"slices"

	"tidemark/internal/function/aggregate"
	"tidemark/internal/function/window"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// stepBytes bounds the strings that are copied between two reservations.
const stepBytes = 1 << 20

// stacks serves the aggregates whose states are compact, at a constant cost for each row whatever
// the frame, and without subtracting, which floats and extremes do not allow.
//
// A frame is split at a pivot. Its back, from the pivot on, is that of the frame before and the rows
// that have entered since. Its front is a suffix of the rows before the pivot, and all those suffixes
// are computed when the pivot moves. That happens once a frame starts beyond it, so a frame whose
// start is fixed has no front and needs no memory.
//
// A frame that shrinks towards the end of its partition would need a suffix for every row. Its stacks
// see only its head, and tails supplies the rest.
//
// Each back and each suffix is a group of a state, so a batch of frames takes a few calls of it.
type stacks struct {
	*aggregation
	// end is that of the last frame, and carry's one group is its back.
	pivot, end int
	carry      aggregate.State
	// front holds the suffixes before the pivot. That which starts at a position is in the group
	// of that number plus shift.
	front aggregate.State
	shift int
	// longest is the length of the longest string among the arguments before the position measured.
	longest, measured int
	// tails is nil unless frames shrink towards the end of their partition.
	tails *tails

	// entering holds the rows that enter each back, and leaving those of each new front.
	entering, leaving []span
	// The backs of chained continue the one before. The others list pairs of a suffix and a back.
	chained, oldFronts, newFronts pairs
	steps                         pairs
	rows, groups                  []uint32
	frontSize                     int
}

// pairs lists the groups of a merge.
type pairs struct{ from, into []uint32 }

func (p *pairs) reset() { p.from, p.into = p.from[:0], p.into[:0] }

func (p *pairs) add(from, into int) {
	p.from, p.into = append(p.from, uint32(from)), append(p.into, uint32(into))
}

func (p *pairs) merge(dst, src aggregate.State) {
	if len(p.from) > 0 {
		dst.Merge(src, p.from, p.into)
	}
}

func newStacks(a *aggregation) *stacks {
	s := &stacks{aggregation: a}
	if frame := a.call.Frame; frame.End == window.Unbounded && frame.Start != -window.Unbounded {
		s.tails = &tails{reader: cursor{evaluator: a.Evaluator}}
	}
	return s
}

func (s *stacks) newState(groups int) aggregate.State {
	state := s.call.Aggregate.NewState()
	state.Grow(groups)
	return state
}

func (s *stacks) fold(frames []span) error {
	if err := s.measure(span{max(s.measured, frames[0].start), frames[len(frames)-1].end}); err != nil {
		return err
	}
	s.measured = frames[len(frames)-1].end
	for some := range slices.Chunk(frames, s.stride()) {
		if err := s.foldAtOnce(some); err != nil {
			return err
		}
	}
	return nil
}

// stride returns how many groups a step may merge, each of which may copy the longest string.
func (s *stacks) stride() int { return min(stepBytes/(s.longest+1)+1, vector.BatchRows) }

// measure takes the strings of some rows into longest.
func (s *stacks) measure(rows span) error {
	for i, param := range s.call.Aggregate.Params {
		for position := rows.start; position < rows.end && param.Class() == types.Bytes; position++ {
			b, err := s.entrants.seek(position)
			if err != nil {
				return err
			}
			s.longest = max(s.longest, len(b.columns[s.call.Args[i]].Bytes(position-b.start)))
		}
	}
	return nil
}

// foldAtOnce keeps the back of frame i in group i+1, and that of the frame before them all in group 0.
func (s *stacks) foldAtOnce(frames []span) error {
	heads := frames
	if s.tails != nil {
		heads = s.tails.cut(frames)
	}
	suffixes := s.split(heads)
	backs := s.newState(len(frames) + 1)
	if s.carry != nil {
		backs.Merge(s.carry, []uint32{0}, []uint32{0})
	}
	if err := s.add(backs, &s.entrants, s.entering, false); err != nil {
		return err
	}
	s.chained.merge(backs, backs)
	s.carry = s.newState(1)
	s.carry.Merge(backs, []uint32{uint32(len(frames))}, []uint32{0})

	s.oldFronts.merge(backs, s.front)
	if suffixes > 0 {
		if err := s.buildFronts(suffixes); err != nil {
			return err
		}
		s.newFronts.merge(backs, s.front)
	}
	held := s.frontSize
	if s.tails != nil {
		if err := s.addTails(backs, frames); err != nil {
			return err
		}
		held += s.tails.size
	}
	if err := s.hold(backs.Size() + held); err != nil {
		return err
	}
	return backs.Finish(&s.results, 1, len(frames)+1)
}

// split moves the pivot through the frames, lists the work that they need, and counts the new suffixes.
func (s *stacks) split(frames []span) (suffixes int) {
	s.entering, s.leaving = vector.Resize(s.entering, len(frames)), s.leaving[:0]
	s.chained.reset()
	s.oldFronts.reset()
	s.newFronts.reset()
	fronts := &s.oldFronts
	for i, frame := range frames {
		switch {
		case frame.start >= s.end:
			s.pivot, s.end = frame.start, frame.start
		case frame.start > s.pivot:
			s.leaving = append(s.leaving, span{frame.start, s.end})
			s.pivot, s.shift, fronts = s.end, suffixes-frame.start, &s.newFronts
			suffixes += s.end - frame.start
		default:
			s.chained.add(i, i+1)
		}
		if frame.start < s.pivot {
			fronts.add(frame.start+s.shift, i+1)
		}
		s.entering[i], s.end = span{s.end, frame.end}, frame.end
	}
	return suffixes
}

// buildFronts replaces front by the suffixes of the leaving spans, end to end.
func (s *stacks) buildFronts(suffixes int) error {
	s.front = nil
	if suffixes > math.MaxUint32 {
		return sqlerr.New(sqlerr.OutOfMemory, "a moving window frame exceeds the limit of %d rows", math.MaxUint32)
	}
	if err := s.hold(suffixes * s.call.Aggregate.GroupSize()); err != nil {
		return err
	}
	s.front = s.newState(suffixes)
	if err := s.add(s.front, &s.leavers, s.leaving, true); err != nil {
		return err
	}
	s.steps.reset()
	stride := s.stride()
	for i, group := len(s.leaving)-1, suffixes-1; i >= 0; i, group = i-1, group-1 {
		for range s.leaving[i].end - s.leaving[i].start - 1 {
			s.steps.add(group, group-1)
			if group--; len(s.steps.from) < stride {
				continue
			}
			s.steps.merge(s.front, s.front)
			s.steps.reset()
			if err := s.hold(s.front.Size()); err != nil {
				return err
			}
		}
	}
	s.steps.merge(s.front, s.front)
	s.frontSize = s.front.Size()
	return nil
}

// add gives state the rows of ascending spans, a block at a time. Those of span i go to group i+1,
// unless each is to have a group of its own.
func (s *stacks) add(state aggregate.State, from *cursor, spans []span, ownGroups bool) error {
	b, added := new(heldBlock), 0
	rows, groups := s.rows[:0], s.groups[:0]
	flush := func() error {
		if len(rows) == 0 {
			return nil
		}
		for i, column := range s.call.Args {
			s.args[i].Gather(b.columns[column], rows)
		}
		s.rows, s.groups, rows, groups = rows, groups, rows[:0], groups[:0]
		if err := s.adder.Add(state, s.args, s.groups); err != nil {
			return err
		}
		return s.hold(max(s.frontSize, state.Size()))
	}
	for i, rest := range spans {
		for position := rest.start; position < rest.end; position, added = position+1, added+1 {
			if position >= b.end {
				err := flush()
				if err != nil {
					return err
				}
				if b, err = s.blockAt(from, position); err != nil {
					return err
				}
			}
			group := i + 1
			if ownGroups {
				group = added
			}
			rows, groups = append(rows, uint32(position-b.start)), append(groups, uint32(group))
		}
	}
	return flush()
}

// blockAt reads nothing for a function that has no arguments.
func (s *stacks) blockAt(from *cursor, position int) (*heldBlock, error) {
	if len(s.args) == 0 {
		return &heldBlock{span: span{position, position + vector.BatchRows}}, nil
	}
	return from.seek(position)
}
