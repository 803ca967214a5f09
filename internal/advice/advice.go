// Package advice finds the definitions under which every statement succeeds and the rows are still likely to be wrong,
// and writes the DDL that would mend them.
package advice

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/sql"
	"tidemark/internal/storage"
	"tidemark/internal/types"
)

// Advice is one objection to a table.
type Advice struct {
	// Rule is a short name that stays the same.
	Rule, Problem string
	// Evidence is empty without any.
	Evidence string
	// Remedy is one or more statements.
	Remedy string
}

// manyRows is how many must have been written before it means something that none met another.
const manyRows = 10_000

// OnDefinition returns what follows from a table's definition alone. Remedies are to be read under mode.
func OnDefinition(database *catalog.Database, table *catalog.Table, mode sql.Mode) (all []Advice) {
	a := adviser{database: database, table: table, schema: table.Schema, mode: mode}
	for _, rule := range []func() *Advice{a.mixedAggregates, a.noSequence, a.coarseSequence} {
		if advice := rule(); advice != nil {
			all = append(all, *advice)
		}
	}
	return all
}

// OnUse is OnDefinition with the evidence of what was written, and what follows from that.
func OnUse(database *catalog.Database, table *catalog.Table, conflicts storage.Conflicts, mode sql.Mode) []Advice {
	all := OnDefinition(database, table, mode)
	if table.Schema.Model != catalog.Unique || conflicts.Written == 0 {
		return all
	}
	a := adviser{database: database, table: table, schema: table.Schema, mode: mode}
	for _, rule := range []func(storage.Conflicts) *Advice{a.neverUpdated, a.expiringDeletes, a.untracedLosers} {
		if advice := rule(conflicts); advice != nil {
			all = append(all, *advice)
		}
	}
	for i := range all {
		all[i].Evidence = fmt.Sprintf("rows written: %d; replaced: %d, of them on a tie: %d; dropped as late: %d, of them after a delete: %d; counted since %s",
			conflicts.Written, conflicts.Replaced, conflicts.Ties, conflicts.Late, conflicts.Stopped, conflicts.Since.Format(time.DateTime))
	}
	return all
}

// NeverUpdated reports whether rows were written, and none has met another of its key.
func NeverUpdated(c storage.Conflicts) bool {
	return c.Written > 0 && c.Replaced+c.Late == 0 && !c.Unmerged
}

type adviser struct {
	database *catalog.Database
	table    *catalog.Table
	schema   *catalog.Schema
	mode     sql.Mode
}

// find returns the position of the first declared value column that passes a test, or -1.
func (a adviser) find(test func(*catalog.Column) bool) int {
	for position := range a.schema.Columns {
		if column := &a.schema.Columns[position]; column.Role == catalog.Declared && !slices.Contains(a.schema.Key, position) && test(column) {
			return position
		}
	}
	return -1
}

func merges(kinds ...catalog.Merge) func(*catalog.Column) bool {
	return func(column *catalog.Column) bool { return slices.Contains(kinds, column.Merge) }
}

func (a adviser) mixedAggregates() *Advice {
	replaced, extreme := a.find(merges(catalog.MergeReplace, catalog.MergeReplaceIfNotNull)), a.find(merges(catalog.MergeMax, catalog.MergeMin))
	if replaced < 0 || extreme < 0 {
		return nil
	}
	mended, sequence := a.draft(), a.likelySequence(func(c *catalog.Column) bool { return c.Merge == catalog.MergeMax })
	if sequence >= 0 && a.find(merges(catalog.MergeSum, catalog.MergeBitmapUnion, catalog.MergeHLLUnion)) < 0 {
		mended.setModel(catalog.Unique)
		mended.setSequence(sequence)
	} else {
		mended.replaceExtremes()
	}
	return &Advice{Rule: "mixed-aggregates", Remedy: mended.rebuild(), Problem: fmt.Sprintf(
		"column '%s' takes the value that arrived last and column '%s' the greatest or least, so an event that arrives late makes a row that never existed",
		a.schema.Columns[replaced].Name, a.schema.Columns[extreme].Name)}
}

var (
	wordStart   = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	versionName = regexp.MustCompile(`(?i)(^|_)(version|ver|revision|rev|seq|sequence|lsn|scn|ts|timestamp)$`)
	changeName  = regexp.MustCompile(`(?i)(^|_)(updat|modif|chang|event_?time|mtime|last)`)
	timeName    = regexp.MustCompile(`(?i)(time|_at|_ms)$`)
)

func words(column *catalog.Column) string { return wordStart.ReplaceAllString(column.Name, "${1}_$2") }

func isVersion(c *catalog.Column) bool {
	return (c.Type.Kind.IsInteger() || c.Type.Kind.IsDate()) && versionName.MatchString(words(c))
}

func isTimeOfChange(c *catalog.Column) bool {
	return changeName.MatchString(words(c)) && (c.Type.Kind.IsDate() || c.Type.Kind == types.BigInt && timeName.MatchString(words(c)))
}

// isSomeTime passes over the server's own clock, which tells only what arrived last.
func isSomeTime(c *catalog.Column) bool {
	return c.Type.Kind == types.DateTime && c.Default != catalog.ClockDefault
}

// likelySequence returns the position of the column, among some, that most looks as if it said which row is newer, or -1.
func (a adviser) likelySequence(among func(*catalog.Column) bool) int {
	for _, likely := range []func(*catalog.Column) bool{isVersion, isTimeOfChange, isSomeTime} {
		if position := a.find(func(c *catalog.Column) bool { return among(c) && likely(c) }); position >= 0 {
			return position
		}
	}
	return -1
}

func (a adviser) noSequence() *Advice {
	if a.schema.Model != catalog.Unique || len(a.schema.Sequence)+len(a.schema.Groups) > 0 {
		return nil
	}
	sequence := a.likelySequence(func(c *catalog.Column) bool {
		return c.Generation == nil && (!c.Nullable || a.table.Dialect != sql.ClickHouse)
	})
	if sequence < 0 {
		return nil
	}
	mended := a.draft()
	mended.setSequence(sequence)
	return &Advice{Rule: "no-sequence", Remedy: mended.rebuild(), Problem: fmt.Sprintf(
		"the table has no sequence, so the row that arrives last wins even if its '%s' is older", a.schema.Columns[sequence].Name)}
}

// coarseSequence passes a sequence of several columns, where the later ones break ties.
func (a adviser) coarseSequence() *Advice {
	var sequences []int
	if len(a.schema.Sequence) == 1 {
		sequences = append(sequences, a.schema.Sequence[0])
	}
	for _, group := range a.schema.Groups {
		sequences = append(sequences, group.Sequence)
	}
	sequences = slices.DeleteFunc(sequences, func(position int) bool { return !isCoarse(a.schema, position) })
	if len(sequences) == 0 {
		return nil
	}
	mended, column, unit := a.draft(), &a.schema.Columns[sequences[0]], "second"
	for _, position := range sequences {
		mended.refine(position)
	}
	if column.Type.Kind == types.Date {
		unit = "day"
	}
	return &Advice{Rule: "coarse-sequence", Remedy: mended.rebuild(), Problem: fmt.Sprintf(
		"the sequence '%s' has only whole %ss, so of two changes within one %[2]s the one that arrives last wins", column.Name, unit)}
}

func isCoarse(schema *catalog.Schema, position int) bool {
	column := &schema.Columns[position]
	return column.Type.Kind.IsDate() && column.Type.Scale == 0 && !schema.DecidesKey(position)
}

func (a adviser) neverUpdated(conflicts storage.Conflicts) *Advice {
	if !NeverUpdated(conflicts) || conflicts.Written < manyRows || a.table.Dialect != sql.Doris {
		return nil
	}
	mended := a.draft()
	mended.setModel(catalog.Duplicate)
	return &Advice{
		Rule: "never-updated", Remedy: mended.rebuild(),
		Problem: "no key has been written twice since the counts began; if none ever is, not even by a load that is sent again, " +
			"a Duplicate table gives the same rows for less work",
	}
}

func (a adviser) expiringDeletes(conflicts storage.Conflicts) *Advice {
	if conflicts.Stopped == 0 || a.schema.TombstoneRetention == 0 {
		return nil
	}
	return &Advice{
		Rule: "expiring-deletes", Remedy: a.set("tombstone_retention", ""),
		Problem: "rows arrive after the deletes that follow them, and one that comes later than tombstone_retention brings its key back",
	}
}

func (a adviser) untracedLosers(conflicts storage.Conflicts) *Advice {
	if conflicts.Late == 0 || a.table.History != nil {
		return nil
	}
	return &Advice{
		Rule: "untraced-losers", Remedy: a.set(catalog.HistoryProperty, a.unused(a.table.Name+"_history")),
		Problem: "late rows are dropped and leave no trace; with a history, EXPLAIN KEY shows them",
	}
}
