package merge

import (
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/vector"
)

// Supersedes is the Unique rule. Given the sequence columns of two rows of one key, it reports
// whether the one that arrived later replaces the earlier. A tie goes to the later, NULL is least,
// and without a sequence all rows tie.
func Supersedes(later []*vector.Vector, laterRow int, earlier []*vector.Vector, earlierRow int) bool {
	return vector.CompareRows(later, laterRow, earlier, earlierRow) >= 0
}

// GroupOf returns the index of the sequence group whose own sequence decides a column, or -1.
func GroupOf(schema *catalog.Schema, position int) int {
	return slices.IndexFunc(schema.Groups, func(g catalog.SequenceGroup) bool {
		return g.Sequence == position || slices.Contains(g.Members, position)
	})
}

// winners returns the row of each key that the Unique rule leaves, in buf's memory if it has room.
func (m *Merger) winners(buf []uint32, sequencePositions []int) ([]uint32, error) {
	sequence := make([]*vector.Vector, len(sequencePositions))
	for i, position := range sequencePositions {
		var err error
		if sequence[i], err = m.input(position); err != nil {
			return nil, err
		}
	}
	if inherit, err := Inherit(m.schema, m.pieces); err != nil {
		return nil, err
	} else if inherit {
		for i, position := range m.schema.Inherited {
			inherited, err := m.input(position)
			if err != nil {
				return nil, err
			}
			sequence[i] = Effective(sequence[i], inherited)
		}
	}
	winners := vector.Resize(buf, m.groups())
	for g := range winners {
		rows := m.group(g)
		if len(sequence) == 0 { // all tie, so the last wins
			rows = rows[len(rows)-1:]
		}
		winner := rows[0]
		for _, row := range rows[1:] {
			if Supersedes(sequence, int(row), sequence, int(winner)) {
				winner = row
			}
		}
		winners[g] = winner
	}
	return winners, nil
}

// DropTombstones removes from the result the tombstones that were committed up to the version.
func (m *Merger) DropTombstones(through uint64) error {
	// A table with sequence groups takes no deletes, so picked serves all columns here.
	sign, err := m.input(m.schema.WithRole(catalog.DeleteSign))
	if err != nil || sign.Min == 0 && sign.Max == 0 {
		return err
	}
	version, err := m.input(m.schema.WithRole(catalog.CommitVersion))
	if err != nil {
		return err
	}
	m.picked = slices.DeleteFunc(m.picked, func(row uint32) bool {
		return sign.Int(int(row)) != 0 && uint64(version.Int(int(row))) <= through
	})
	return nil
}
