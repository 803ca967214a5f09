package analytic

import (
	"tidemark/internal/function/aggregate"
	"tidemark/internal/vector"
)

// tailStep is the distance between the positions at which a tail may start.
const tailStep = vector.BatchRows

// tails holds the aggregates from each multiple of tailStep to the end of one partition.
type tails struct {
	// covered is the longest tail. It is group 1 of state, and the shorter ones follow it.
	covered span
	state   aggregate.State
	size    int

	reader cursor
	heads  []span
	uses   pairs
}

// cut returns the part of each frame that comes before its tail.
func (t *tails) cut(frames []span) []span {
	t.heads = vector.Resize(t.heads, len(frames))
	for i, frame := range frames {
		t.heads[i] = span{frame.start, min((frame.start/tailStep+1)*tailStep, frame.end)}
	}
	return t.heads
}

// addTails merges the tail of frame i, of those that were cut last, into group i+1 of dst.
func (s *stacks) addTails(dst aggregate.State, frames []span) error {
	t := s.tails
	t.uses.reset()
	for i, frame := range frames {
		tail := span{t.heads[i].end, frame.end}
		if tail.start == tail.end {
			continue
		}
		if tail.end != t.covered.end {
			t.uses.merge(dst, t.state)
			t.uses.reset()
			if err := s.buildTails(tail); err != nil {
				return err
			}
		}
		t.uses.add((tail.start-t.covered.start)/tailStep+1, i+1)
	}
	t.uses.merge(dst, t.state)
	return nil
}

func (s *stacks) buildTails(longest span) error {
	var pieces []span
	for start := longest.start; start < longest.end; start += tailStep {
		pieces = append(pieces, span{start, min(start+tailStep, longest.end)})
	}
	t := s.tails
	if err := s.hold(s.frontSize + len(pieces)*(s.call.Aggregate.GroupSize()+s.longest)); err != nil {
		return err
	}
	t.covered, t.state = longest, s.newState(len(pieces)+1)
	if err := s.add(t.state, &t.reader, pieces, false); err != nil {
		return err
	}
	var chain pairs
	for group := len(pieces); group > 1; group-- {
		chain.add(group, group-1)
	}
	chain.merge(t.state, t.state)
	t.size = t.state.Size()
	return nil
}
