package catalog

import (
	"slices"
	"time"
)

// maxAlterations is how many of those that have ended are remembered.
const maxAlterations = 1000

// Alteration is a change to the columns or the indexes of a table, as it is listed.
type Alteration struct {
	ID, Table ID
	// Began is later in each one than in those before it. Ended is zero while a rewrite runs.
	Began, Ended time.Time
	// Failure says why it was cancelled, if it was.
	Failure string
}

// listAlteration adds one to an edited catalog.
func (c *Catalog) listAlteration(table ID, now time.Time) *Alteration {
	listed := &Alteration{ID: c.newID(), Table: table, Began: now.Truncate(time.Millisecond)}
	if n := len(c.Alterations); n > 0 && !listed.Began.After(c.Alterations[n-1].Began) {
		listed.Began = c.Alterations[n-1].Began.Add(time.Millisecond)
	}
	excess := len(c.Alterations) + 1 - maxAlterations
	c.Alterations = slices.DeleteFunc(append(slices.Clip(c.Alterations), listed), func(old *Alteration) bool {
		forgotten := excess > 0 && !old.Ended.IsZero()
		if forgotten {
			excess--
		}
		return forgotten
	})
	return listed
}
