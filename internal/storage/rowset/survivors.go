package rowset

import (
	"slices"
	"sync/atomic"
)

// Survivors counts the rows of a write that hold their keys once its commit is applied, under merge-on-write.
type Survivors struct {
	rows, awaited atomic.Int64
}

// NewSurvivors returns the count for a write of so many rowsets.
func NewSurvivors(rowsets int) *Survivors {
	s := new(Survivors)
	s.awaited.Store(int64(rowsets))
	return s
}

// Rows has no count until all the rows are applied.
func (s *Survivors) Rows() (rows int64, counted bool) { return s.rows.Load(), s.awaited.Load() == 0 }

// CountSurvivors takes the rowsets of a commit, and those of the state that it leaves.
func CountSurvivors(incoming, rowsets []*Rowset) {
	for _, rs := range incoming {
		if rs.Survivors == nil {
			continue
		}
		if at := slices.IndexFunc(rowsets, func(now *Rowset) bool { return now.ID == rs.ID }); at >= 0 {
			rs.Survivors.rows.Add(int64(rowsets[at].LiveRows()))
		}
		rs.Survivors.awaited.Add(-1)
	}
}
