// Package listing makes relations of Go values. A listing declares typed columns, each a function of a row,
// and a function that produces the rows. A query computes only the columns that it uses.
package listing

import (
	"context"
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// Listing is what SHOW, a system table or a table function reads.
type Listing = plan.Lister

const batchRows = 1024

type listing[R any] struct {
	columns []Column[R]
	produce func(*Scan, func(R)) error
}

// New returns a listing whose rows are those that produce adds, in that order, each time that it is read. Add
// has finished with a row when it returns.
func New[R any](columns []Column[R], produce func(scan *Scan, add func(R)) error) Listing {
	return &listing[R]{columns: columns, produce: produce}
}

// Of returns a listing of rows that are at hand.
func Of[R any](columns []Column[R], rows ...R) Listing {
	return From(columns, func(*Scan) []R { return rows })
}

// From returns a listing of the rows that a function gathers each time that it is read.
func From[R any](columns []Column[R], gather func(*Scan) []R) Listing {
	return New(columns, func(scan *Scan, add func(R)) error {
		for _, row := range gather(scan) {
			add(row)
		}
		return nil
	})
}

// Texts returns a listing with columns of text, and a string in each row for each of them.
func Texts(names []string, rows ...[]string) Listing {
	columns := make([]Column[[]string], len(names))
	for i, name := range names {
		columns[i] = Text(name, func(row []string) string { return row[i] })
	}
	return Of(columns, rows...)
}

func (l *listing[R]) Outputs() []plan.Output {
	outputs := make([]plan.Output, len(l.columns))
	for i, column := range l.columns {
		outputs[i] = column.Output
	}
	return outputs
}

func (l *listing[R]) List(ctx context.Context, node *plan.Listing, emit func(*vector.Batch) error) error {
	scan := &Scan{ctx: ctx, node: node}
	builders := make([]vector.Builder, len(node.Output))
	batch := vector.Batch{Columns: make([]*vector.Vector, len(builders))}
	rows := 0
	flush := func() {
		for i := range builders {
			batch.Columns[i] = builders[i].View()
		}
		batch.Len, rows = rows, 0
		scan.err = emit(&batch)
	}
	err := l.produce(scan, func(row R) {
		if scan.err != nil {
			return
		}
		for i, position := range node.Positions {
			column := &l.columns[position]
			if rows == 0 {
				builders[i].Reset(column.Type.Class())
			}
			builders[i].AppendValue(column.value(row))
		}
		if rows++; rows == batchRows {
			flush()
		}
	})
	if err != nil {
		return err
	}
	if rows > 0 && scan.Err() == nil {
		flush()
	}
	return scan.Err()
}

// Scan is one reading of a listing.
type Scan struct {
	ctx  context.Context
	node *plan.Listing
	err  error
}

// Context returns the statement's.
func (s *Scan) Context() context.Context { return s.ctx }

// Err is not nil once no more rows are wanted. Rows that are added then are dropped, so only a
// producer of very many need ask.
func (s *Scan) Err() error {
	if s.err != nil {
		return s.err
	}
	return s.ctx.Err()
}

// Narrow drops, in place, the values that the query's conditions rule out for a column of text, so that the
// rows that have them need not be produced.
func (s *Scan) Narrow(column string, values []string) []string {
	id, conditions := s.conditionsOn(column)
	if len(conditions) == 0 {
		return values
	}
	filter := expr.CompileFilter(expr.NewAnd(conditions...), []expr.ColumnID{id})
	var builder vector.Builder
	kept := values[:0]
	for chunk := range slices.Chunk(values, batchRows) {
		builder.Reset(types.Of(types.Varchar).Class())
		builder.ShunDictionary()
		for _, value := range chunk {
			builder.AppendValue(types.Value{Bytes: value})
		}
		batch := vector.Batch{Len: len(chunk), Columns: []*vector.Vector{builder.View()}}
		var err error
		if batch.Live, err = filter.Apply(&batch); err != nil {
			s.err = err
			return nil
		}
		for i, value := range chunk {
			if batch.IsLive(i) {
				kept = append(kept, value)
			}
		}
	}
	return kept
}

// conditionsOn returns the hints that use the named column and no other.
func (s *Scan) conditionsOn(column string) (id expr.ColumnID, conditions []expr.Expr) {
	if len(s.node.Hints) == 0 {
		return id, nil
	}
	position := slices.IndexFunc(s.node.Source.Outputs(), func(output plan.Output) bool { return output.Name == column })
	i := slices.Index(s.node.Positions, position)
	if i < 0 {
		return id, nil
	}
	id = s.node.Output[i].ID
	for _, hint := range s.node.Hints {
		if !slices.ContainsFunc(expr.Columns(hint), func(used expr.ColumnID) bool { return used != id }) {
			conditions = append(conditions, hint)
		}
	}
	return id, conditions
}
