package exec

import (
	"math"

	"tidemark/internal/vector"
)

// firstTries is how many rows of its entry a probe row is paired with at first, where one match
// settles it. Each later round tries that many times more.
const firstTries = 4

// expand pairs each candidate with the rows of its entry.
func (p *prober) expand() error {
	p.candidateEntries = p.lookup.EntriesOf(p.candidateEntries, &p.selector, p.selector.Choose(p.candidates))
	p.candidateRows = append(p.candidateRows[:0], p.selector.Rows()...)
	if !p.settlesEarly() {
		return p.pairWith(0, math.MaxUint32)
	}
	starts := p.lookup.Starts()
	for from, to := 0, firstTries; len(p.candidateRows) > 0; from, to = to, to*firstTries {
		if err := p.pairWith(from, to); err != nil {
			return err
		}
		unsettled := 0
		for i, row := range p.candidateRows {
			if entry := p.candidateEntries[i]; !p.hits.Has(int(row)) && int(starts[entry+1]-starts[entry]) > to {
				p.candidateRows[unsettled], p.candidateEntries[unsettled] = row, entry
				unsettled++
			}
		}
		p.candidateRows = p.candidateRows[:unsettled]
	}
	return nil
}

// pairWith pairs each of candidateRows with the rows from..to of its entry, a batch at a time.
func (p *prober) pairWith(from, to int) error {
	// The loads of this loop wait for nothing, so their cache misses overlap.
	starts, total := p.lookup.Starts(), 0
	p.spans = vector.Resize(p.spans, len(p.candidateRows))
	for i, entry := range p.candidateEntries[:len(p.spans)] {
		first := int(starts[entry]) + from
		count := min(int(starts[entry+1])-first, to-from)
		p.spans[i], total = span{uint32(first), uint32(count)}, total+count
	}
	room := min(total, vector.BatchRows)
	p.rowBuffer, p.positionBuffer = vector.Resize(p.rowBuffer, room+pairGroup), vector.Resize(p.positionBuffer, room+pairGroup)
	for rows, spans := p.candidateRows, p.spans; total > 0; {
		pairs := min(total, room)
		done := listPairs(p.rowBuffer, p.positionBuffer, rows, spans, pairs)
		rows, spans, total = rows[done:], spans[done:], total-pairs
		if err := p.matchPairs(listed, pairs); err != nil || total == 0 {
			return err
		}
		if err := p.worker.step(); err != nil {
			return err
		}
	}
	return nil
}

// span is some positions in a table.
type span struct{ first, count uint32 }

// pairGroup is how many pairs are written at a time, even if fewer remain, so that most spans take no branch.
const pairGroup = 4

// listPairs lists the given number of pairs of rows[i] with spans[i], and takes them out of the spans.
// It returns how many spans that has used up.
func listPairs(pairRows, positions, rows []uint32, spans []span, pairs int) int {
	filled := 0
	for i, row := range rows[:len(spans)] {
		first, count := spans[i].first, min(int(spans[i].count), pairs-filled)
		for at := 0; at < count; at += pairGroup {
			position := first + uint32(at)
			group, others := (*[pairGroup]uint32)(positions[filled+at:]), (*[pairGroup]uint32)(pairRows[filled+at:])
			group[0], group[1], group[2], group[3] = position, position+1, position+2, position+3
			others[0], others[1], others[2], others[3] = row, row, row, row
		}
		if filled += count; count < int(spans[i].count) {
			spans[i] = span{first + uint32(count), spans[i].count - uint32(count)}
			return i
		}
	}
	return len(spans)
}
