// Package files reads files where they lie, as tables: those of local() and s3(), and those that a Hive metastore describes.
package files

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/filestore"
	"tidemark/internal/format"
	"tidemark/internal/format/columnar"
	"tidemark/internal/memory"
	"tidemark/internal/plan"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// Env is what a statement reads files with.
type Env struct {
	Root   *filestore.Local
	Budget *memory.Budget
	// Now is when the statement began, in the session's zone.
	Now time.Time
	// Resource returns the properties of a named resource.
	Resource func(name string) (map[string]string, error)
}

// Layout is how a file's bytes are read.
type Layout struct {
	Format format.Format
	// Codec is nil if a text file's suffix names it.
	Codec *format.Codec
	// IgnoresHeader takes the fields of text as the table's columns in order, whatever a header calls them.
	IgnoresHeader bool
	// Tolerant reads as Hive does: a value that does not convert is NULL, and surplus fields are ignored.
	Tolerant bool
}

// File is one of a table's.
type File struct {
	filestore.File
	Source filestore.Source
	Layout *Layout
	// Keys has its value in each of the table's Keys.
	Keys []types.Value
}

func (f *File) url() string { return f.Source.URL(f.Name) }

// Pruner reports which of some values of a table's Keys a scan may want.
type Pruner func(keys [][]types.Value) (wanted []bool, err error)

// Table implements plan.FileTable.
type Table struct {
	Env
	Title string
	// Columns are in the files, and the Keys, which follow them, are the same throughout a file.
	Columns, Keys []format.Field
	EstimatedRows int64
	// Find lists the files of the partitions that prune wants. What it opens must end with ctx.
	Find func(ctx context.Context, prune Pruner) ([]File, error)

	// sample is the metadata of the file from which the columns were taken, if it has any. sampled is its name.
	sample      columnar.File
	sampled     string
	onlySampled bool
}

func (t *Table) String() string { return t.Title }

// Outputs implements plan.FileTable.
func (t *Table) Outputs() (outputs []plan.Output) {
	for _, field := range slices.Concat(t.Columns, t.Keys) {
		outputs = append(outputs, plan.Output{Name: field.Name, Type: field.Type, Nullable: true})
	}
	return outputs
}

// Rows implements plan.FileTable.
func (t *Table) Rows() int64 { return t.EstimatedRows }

// Stats implements plan.FileTable. An integer with known ends is taken to have every value between them.
func (t *Table) Stats(position int) catalog.ColumnStats {
	const usualValues = 100
	rows := float64(max(t.EstimatedRows, 1))
	stats := catalog.ColumnStats{Distinct: min(rows, max(math.Sqrt(rows), usualValues)), HasNull: true}
	stats.Range = catalog.Range{Low: types.NullValue(), High: types.NullValue()}
	if position >= len(t.Columns) {
		return stats
	}
	if !t.onlySampled || t.sample == nil || t.sample.Groups() == 0 || t.Columns[position].Type.Class() != types.Integral {
		return stats
	}
	all := zoneOf(t.sample.Bounds(0, position, nil))
	for group := range t.sample.Groups() {
		all = all.Union(types.Integral, zoneOf(t.sample.Bounds(group, position, nil)))
	}
	low, lowFits := all.Low.Int.Int64()
	high, highFits := all.High.Int.Int64()
	if stats.HasNull = all.HasNull; !all.Low.Null && !all.High.Null && lowFits && highFits {
		stats.Range, stats.Distinct = all.Range, max(min(rows, float64(high)-float64(low)+1), 1)
	}
	return stats
}

// Open implements plan.FileTable.
func (t *Table) Open(ctx context.Context, scan *plan.Scan, constraints []catalog.Constraint) (plan.FileReading, error) {
	for _, position := range scan.Positions {
		if position < len(t.Columns) && t.Columns[position].Unreadable != nil {
			return nil, fmt.Errorf("column '%s' cannot be read: %w", t.Columns[position].Name, t.Columns[position].Unreadable)
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	found, err := t.Find(ctx, t.pruner(scan, constraints))
	if err != nil {
		cancel()
		return nil, err
	}
	found = slices.DeleteFunc(found, func(f File) bool { return f.Size == 0 })
	return &reading{Table: t, ctx: ctx, cancel: cancel, scan: scan, constraints: constraints, waiting: found}, nil
}

// pruner tests the constraints on keys, and the filters that use nothing else and cannot fail.
func (t *Table) pruner(scan *plan.Scan, constraints []catalog.Constraint) Pruner {
	var layout []expr.ColumnID
	var keyOf []int
	for i, position := range scan.Positions {
		if position >= len(t.Columns) {
			layout, keyOf = append(layout, scan.Read[i].ID), append(keyOf, position-len(t.Columns))
		}
	}
	conditions := slices.DeleteFunc(slices.Clone(scan.Filters), func(e expr.Expr) bool {
		return !expr.Movable(e) || slices.ContainsFunc(expr.Columns(e), func(id expr.ColumnID) bool { return !slices.Contains(layout, id) })
	})
	return func(all [][]types.Value) (wanted []bool, err error) {
		for keys := range slices.Chunk(all, vector.BatchRows) {
			batch := vector.Batch{Len: len(keys)}
			for _, key := range keyOf {
				var builder vector.Builder
				builder.Reset(t.Keys[key].Type.Class())
				for _, values := range keys {
					builder.AppendValue(values[key])
				}
				batch.Columns = append(batch.Columns, builder.View())
			}
			if len(conditions) > 0 {
				if batch.Live, err = expr.CompileFilter(expr.NewAnd(conditions...), layout).Apply(&batch); err != nil {
					return nil, err
				}
			}
			for row, values := range keys {
				wanted = append(wanted, batch.IsLive(row) && t.admits(constraints, values))
			}
		}
		return wanted, nil
	}
}

func (t *Table) admits(constraints []catalog.Constraint, keys []types.Value) bool {
	return !slices.ContainsFunc(constraints, func(c catalog.Constraint) bool {
		key := c.Column - len(t.Columns)
		return key >= 0 && !c.Admits(t.Keys[key].Type.Class(), keys[key])
	})
}
