package storage

import (
	"tidemark/internal/storage/merge"
	"tidemark/internal/vector"
)

// A rule that Reduces gets only the winner among the staged rows of a key. A history wants the others too. So for its
// table they stay apart, and the rule is applied to each on top of the same stored row. Only the winner is written.

// KeepsRepeats reports whether the rows for every rule are staged with KeepEveryRow.
func (shape *Shape) KeepsRepeats() bool {
	return shape.History != nil && len(shape.Table.Schema.Groups) == 0
}

// reducesEarly reports whether the staged rows are merged before the rule sees them.
func (r *resolver) reducesEarly() bool {
	return r.Rule.Reduces() && (!r.Shape.KeepsRepeats() || r.OnlyCounts)
}

// markDisplaced marks those of the sorted rows that reducing would have dropped.
func (r *resolver) markDisplaced(total int) {
	if r.reducesLate = r.Rule.Reduces() && !r.reducesEarly(); !r.reducesLate {
		return
	}
	r.displaced = r.displaced.Cleared(total)
	var sequence []*vector.Vector
	for _, position := range r.schema.Sequence {
		column := new(vector.Vector)
		column.Gather(r.sorted[position].Vector, r.sorted[position].Rows)
		sequence = append(sequence, column)
	}
	for at, winner := 1, 0; at < total; at++ {
		switch {
		case !r.repeatsKey(at):
			winner = at
		case merge.Supersedes(sequence, at, sequence, winner):
			r.displaced.Set(winner)
			winner = at
		default:
			r.displaced.Set(at)
		}
	}
}
