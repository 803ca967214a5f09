package load

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/format/csv"
	"tidemark/internal/memory"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/txn"
)

// Format describes a body of CSV.
type Format struct {
	Dialect csv.Dialect
	// HeaderRows is 1 if the body starts with names, and 2 if types follow them.
	HeaderRows int
	// SkipLines are dropped from the start of a body that has no HeaderRows.
	SkipLines int
}

// Stream is the load of one body into one table.
type Stream struct {
	Env     *plan.Env
	Table   *catalog.Table
	Rules   Rules
	Format  Format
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

// LineError is a bad row of a load.
type LineError struct {
	// Line is where the row starts in the body, counting from 1.
	Line int
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }

func (e *LineError) Unwrap() error { return e.Err }

// Run writes every row of body, in order, or stops at the first bad one with a *LineError. It
// reads on the calling goroutine, and no other that it starts outlives it.
func (s *Stream) Run(ctx context.Context, body io.Reader) (Counts, error) {
	reader := csv.NewReader(body, s.Format.Dialect)
	rules := s.Rules
	names, err := s.readPreamble(reader)
	if err != nil {
		return Counts{}, err
	}
	if rules.Columns == nil {
		rules.Columns = matchNames(s.Table.Schema, names)
	}
	p := &pipeline{Stream: s, reader: reader, lines: reader.Lines()}
	start := time.Now()
	if p.mapping, p.fields, err = rules.bind(s.Env, s.Table); err != nil {
		return Counts{}, err
	}
	p.counts.PlanTime = time.Since(start)
	err = p.run(ctx)
	return p.counts, err
}

// readPreamble moves past what precedes the rows, and returns the names in it.
func (s *Stream) readPreamble(reader *csv.Reader) (names []string, err error) {
	if s.Format.HeaderRows == 0 {
		err = reader.SkipLines(s.Format.SkipLines)
	} else if names, err = reader.ReadHeader(); err == nil && s.Format.HeaderRows > 1 {
		_, err = reader.ReadHeader()
	}
	if err != nil {
		return nil, fmt.Errorf("line %d: %w", reader.Lines()+1, err)
	}
	if slices.ContainsFunc(names, func(name string) bool { return strings.ContainsAny(name, "\r\n") }) {
		return nil, errors.New(`line 1: a name holds a line end, so the rows would be taken for names too; ` +
			`if lines end with CR alone, send the header "line_delimiter: \r"`)
	}
	return names, nil
}

// matchNames returns a header line as a list of columns, or nil unless all its names are columns.
func matchNames(schema *catalog.Schema, names []string) []sql.ColumnMapping {
	var entries []sql.ColumnMapping
	for _, name := range names {
		if name = strings.TrimSpace(name); schema.Find(name) < 0 {
			return nil
		}
		entries = append(entries, sql.ColumnMapping{Name: name})
	}
	return entries
}
