package load

import (
	"context"
	"io"
	"strings"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/format"
	"tidemark/internal/memory"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/txn"
)

// Stream is the load of one body into one table.
type Stream struct {
	Env     *plan.Env
	Table   *catalog.Table
	Rules   Rules
	Format  format.Format
	Writer  *txn.Writer
	Account *memory.Account
	Workers int
}

// Counts says what became of a load's rows, and how long that took.
type Counts struct {
	Loaded, Unselected int64
	// PlanTime is the time spent binding the rules, and WriteTime adding rows to the transaction.
	PlanTime, WriteTime time.Duration
}

// Run writes every row of body, in order, or stops at the first bad one with a *LineError. It
// reads on the calling goroutine, and no other that it starts outlives it.
func (s *Stream) Run(ctx context.Context, body io.Reader) (Counts, error) {
	reader, err := s.Format.Open(ctx, &format.Input{Stream: body, Account: s.Account})
	if err != nil {
		return Counts{}, err
	}
	rules, shape := s.Rules, reader.Shape()
	if rules.Columns == nil {
		rules.Columns = matchNames(s.Table.Schema, shape.Fields)
	}
	p := &pipeline{Stream: s, reader: reader, lines: shape.Lines}
	start := time.Now()
	if p.mapping, p.fields, err = rules.bind(s.Env, s.Table); err != nil {
		return Counts{}, err
	}
	p.counts.PlanTime = time.Since(start)
	err = p.run(ctx)
	return p.counts, err
}

// matchNames returns a header line as a list of columns, or nil unless all its names are columns.
func matchNames(schema *catalog.Schema, fields []format.Field) []sql.ColumnMapping {
	var entries []sql.ColumnMapping
	for _, field := range fields {
		name := strings.TrimSpace(field.Name)
		if schema.Find(name) < 0 {
			return nil
		}
		entries = append(entries, sql.ColumnMapping{Name: name})
	}
	return entries
}
