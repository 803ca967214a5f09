package catalog

import (
	"cmp"
	"errors"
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

// Rewrite is a change to a table that takes effect once its rows have been converted.
type Rewrite struct {
	// Job is the ID of its Alteration.
	Job ID
	// Target has what the table's Schema, PartitionBy, HashBy and Properties are to be.
	Target *Table
}

// CancelledByUser is the Failure that CANCEL ALTER gives.
const CancelledByUser = "user cancelled"

// ErrRewriteEnded refuses to end a rewrite twice.
var ErrRewriteEnded = errors.New("the schema change has already ended")

// Alteration returns the one with an ID, or nil if it is forgotten.
func (c *Catalog) Alteration(id ID) *Alteration {
	if at, found := c.findAlteration(id); found {
		return c.Alterations[at]
	}
	return nil
}

func (c *Catalog) findAlteration(id ID) (at int, found bool) {
	return slices.BinarySearchFunc(c.Alterations, id, func(a *Alteration, id ID) int { return cmp.Compare(a.ID, id) })
}

// endAlteration is for an edited catalog.
func (c *Catalog) endAlteration(id ID, failure string, now time.Time) {
	at, _ := c.findAlteration(id)
	ended := *c.Alterations[at]
	if ended.Ended, ended.Failure = now, failure; now.Before(ended.Began) {
		ended.Ended = ended.Began
	}
	c.Alterations = slices.Clone(c.Alterations)
	c.Alterations[at] = &ended
}

// endRewrite applies a FinishRewrite or a CancelRewrite to an edited copy of a table.
func (c *Catalog) endRewrite(table *Table, change Change) error {
	if table.Rewrite == nil || table.Rewrite.Job != change.Job {
		return ErrRewriteEnded
	}
	if target := table.Rewrite.Target; change.Action == FinishRewrite {
		schema := *target.Schema
		schema.Rewrites, schema.Retired = table.Schema.Rewrites+1, nil
		*table = *table.Edited(table.ownPart(change.Partitions))
		table.Schema, table.PartitionBy, table.HashBy, table.Properties = &schema, target.PartitionBy, target.HashBy, target.Properties
	}
	table.Rewrite, table.Revision = nil, table.Revision+1
	c.endAlteration(change.Job, change.Failure, change.Time)
	return nil
}

// cancelOrphans ends, in an edited catalog, the rewrites of tables that are gone.
func (c *Catalog) cancelOrphans(now time.Time) {
	for _, alteration := range c.Alterations {
		if !alteration.Ended.IsZero() {
			continue
		}
		if _, table := c.TableByID(alteration.Table); table == nil {
			c.endAlteration(alteration.ID, "the table was dropped", now)
		}
	}
}
