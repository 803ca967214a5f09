package merge

import (
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/vector"
)

// Verdict says how a row's sequence stands to that of the row which holds its key.
type Verdict int8

// The verdicts.
const (
	Late Verdict = iota - 1
	Tie
	Newer
)

// Judge compares the sequence columns of two rows of one key. NULL is least, and without a sequence all rows tie.
func Judge(later []*vector.Vector, laterRow int, earlier []*vector.Vector, earlierRow int) Verdict {
	return Verdict(max(-1, min(1, vector.CompareRows(later, laterRow, earlier, earlierRow))))
}

// Wins is the Unique rule: the row that arrived later replaces the earlier unless it is late.
func (v Verdict) Wins() bool { return v != Late }

// Supersedes reports whether the row that arrived later wins.
func Supersedes(later []*vector.Vector, laterRow int, earlier []*vector.Vector, earlierRow int) bool {
	return Judge(later, laterRow, earlier, earlierRow).Wins()
}

// Tally counts the meetings of two rows of one key. Ties are among Replaced, and the rows that a tombstone has
// Stopped among Late.
type Tally struct {
	Replaced, Ties, Late, Stopped int64
}

// Count adds a meeting, in which the earlier row may be a tombstone.
func (t *Tally) Count(verdict Verdict, tombstone bool) {
	switch verdict {
	case Newer:
		t.Replaced++
	case Tie:
		t.Replaced, t.Ties = t.Replaced+1, t.Ties+1
	case Late:
		if t.Late++; tombstone {
			t.Stopped++
		}
	}
}

// Add adds another tally.
func (t *Tally) Add(other Tally) {
	*t = Tally{Replaced: t.Replaced + other.Replaced, Ties: t.Ties + other.Ties, Late: t.Late + other.Late, Stopped: t.Stopped + other.Stopped}
}

// GroupOf returns the index of the sequence group whose own sequence decides a column, or -1.
func GroupOf(schema *catalog.Schema, position int) int {
	return slices.IndexFunc(schema.Groups, func(g catalog.SequenceGroup) bool {
		return g.Sequence == position || slices.Contains(g.Members, position)
	})
}

// winners returns the row of each key that the Unique rule leaves, in buf's memory if it has room.
// It counts their meetings in tally, unless that is nil.
func (m *Merger) winners(buf []uint32, sequencePositions []int, tally *Tally) ([]uint32, error) {
	var signs *vector.Vector
	if position := m.schema.WithRole(catalog.DeleteSign); tally != nil && position >= 0 {
		var err error
		if signs, err = m.input(position); err != nil {
			return nil, err
		}
	}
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
	if signs != nil && len(sequence) == 0 {
		tally.Replaced += int64(len(m.sorter.Rows) - m.groups())
	}
	winners := vector.Resize(buf, m.groups())
	for g := range winners {
		rows := m.group(g)
		if len(sequence) == 0 { // all tie, so the last wins
			rows = rows[len(rows)-1:]
		}
		winner := rows[0]
		for _, row := range rows[1:] {
			verdict := Judge(sequence, int(row), sequence, int(winner))
			if signs != nil {
				tally.Count(verdict, signs.Int(int(winner)) != 0)
			}
			if verdict.Wins() {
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
