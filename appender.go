package tidemark

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"unicode"

	"tidemark/internal/client"
	"tidemark/internal/engine"
	"tidemark/internal/load"
	"tidemark/internal/sql"
)

const (
	// batchBytes is the size at which an appender sends what it has.
	batchBytes = 16 << 20
	// rowRoom is enough for most rows.
	rowRoom = 4 << 10
)

// Appender loads rows into one table, in order, far faster than INSERT. It serves one goroutine.
//
// It gathers rows into batches, and commits each wholly or not at all while the next is gathered. Once a batch
// has failed, nothing more is loaded and every call returns its error.
type Appender struct {
	ctx         context.Context
	destination destination
	table       client.Table
	options     map[string]string // of Stream Load

	// width is the number of values in a row, or 0 until the first shows it.
	width       int
	text, spare []byte
	rows        int64 // in text
	// outcome, unless nil, will have that of the batch that is being loaded from spare.
	outcome   chan error
	committed atomic.Int64
	err       error
}

// destination commits batches.
type destination interface {
	load(ctx context.Context, table client.Table, options map[string]string, text []byte) error
	close()
}

// Appender returns an appender to a table, which is named as "table" or "database.table". Each row has values for the
// columns, or if none is named for all of the table's. Once ctx ends, nothing more is loaded.
func (db *DB) Appender(ctx context.Context, table string, columns ...string) (*Appender, error) {
	c, err := db.folder.connect()
	if err != nil {
		return nil, err
	}
	if !strings.Contains(table, ".") {
		table = db.folder.database + "." + table
	}
	return newAppender(ctx, c, table, columns)
}

func (c *conn) load(ctx context.Context, table client.Table, options map[string]string, text []byte) error {
	request := &engine.LoadRequest{Database: table.Database, Table: table.Name, Options: load.NewOptions()}
	for name, value := range options {
		if _, err := request.Options.Set(name, value); err != nil {
			return err
		}
	}
	return c.use(ctx, func(ctx context.Context) error {
		_, err := c.session.Load(ctx, request, load.Source{Stream: bytes.NewReader(text)})
		return err
	})
}

func newAppender(ctx context.Context, to destination, table string, columns []string) (*Appender, error) {
	a := &Appender{ctx: ctx, destination: to, width: len(columns), options: rowOptions()}
	if err := a.aim(table, columns); err != nil {
		to.close()
		return nil, fmt.Errorf("tidemark: appending to %s: %w", table, err)
	}
	return a, nil
}

// aim checks the names by a load of no rows.
func (a *Appender) aim(table string, columns []string) error {
	if a.table.Database, a.table.Name, _ = strings.Cut(table, "."); a.table.Database == "" || a.table.Name == "" {
		return errors.New(`name the table as "database.table"`)
	}
	quoted := make([]string, len(columns))
	for i, name := range columns {
		if strings.ContainsFunc(name, unicode.IsControl) {
			return fmt.Errorf("the name %q has a control character", name)
		}
		quoted[i] = sql.QuoteName(name)
	}
	a.options["columns"], a.options["strict_columns"] = strings.Join(quoted, ","), "true"
	return a.destination.load(a.ctx, a.table, a.options, nil)
}

// Append adds a row, whose values may be of any type that a parameter may. If it refuses the row itself, the appender
// stays usable. A value that its column cannot take is found later, and fails its batch.
func (a *Appender) Append(values ...any) error {
	switch {
	case a.err != nil:
		return a.err
	case len(values) == 0:
		return errors.New("tidemark: a row needs at least one value")
	case a.width != 0 && len(values) != a.width:
		return fmt.Errorf("tidemark: the row has %d values, where %d are expected", len(values), a.width)
	}
	if cap(a.text)-len(a.text) < rowRoom { // append would grow by quarters, and copy a batch four times over
		a.text = slices.Grow(a.text, min(len(a.text), batchBytes-len(a.text))+2*rowRoom)
	}
	text, err := appendRow(a.text, values)
	if err != nil {
		return err
	}
	a.text, a.width = text, len(values)
	if a.rows++; len(text) >= batchBytes {
		a.send()
	}
	return a.err
}

// send starts to load the gathered rows, once those before them are committed.
func (a *Appender) send() {
	if a.await(); a.err != nil || a.rows == 0 {
		return
	}
	text, rows, outcome := a.text, a.rows, make(chan error, 1)
	a.text, a.spare, a.rows, a.outcome = a.spare[:0], text, 0, outcome
	go func() { outcome <- a.commit(text, rows) }()
}

func (a *Appender) commit(text []byte, rows int64) error {
	before := a.committed.Load()
	if err := a.destination.load(a.ctx, a.table, a.options, text); err != nil {
		return fmt.Errorf("tidemark: appending the batch of rows %d to %d to %s: %w", before+1, before+rows, a.table, err)
	}
	a.committed.Add(rows)
	return nil
}

func (a *Appender) await() {
	if a.outcome != nil {
		a.err, a.outcome = <-a.outcome, nil
	}
}

// Flush returns nil once all rows so far are on disk and visible.
func (a *Appender) Flush() error {
	a.send()
	a.await()
	return a.err
}

// Committed returns how many rows are known to be on disk. They are the first that were appended.
func (a *Appender) Committed() int64 { return a.committed.Load() }

// Close flushes, and frees what the appender holds. To drop the rows that are not yet sent, first cancel the context.
func (a *Appender) Close() error {
	if a.destination == nil {
		return nil
	}
	err := a.Flush()
	a.destination.close()
	a.destination, a.text, a.spare, a.err = nil, nil, nil, ErrClosed
	return err
}
