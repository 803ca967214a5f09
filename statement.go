package tidemark

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"

	"tidemark/internal/engine"
	"tidemark/internal/sql"
)

// request is SQL to run: a prepared statement, or else a text.
type request struct {
	text        string
	prepared    *engine.Prepared
	args        []driver.NamedValue
	mayBeScript bool
}

// run needs c.busy.
func (c *conn) run(ctx context.Context, r request, sink engine.Sink) (_ engine.Result, err error) {
	if r.prepared == nil && len(r.args) == 0 {
		return c.runText(ctx, r, sink)
	}
	if r.prepared == nil {
		if r.prepared, err = c.prepared.get(c.session, r.text); err != nil {
			return engine.Result{}, err
		}
	}
	if want := r.prepared.Parameters(); want != len(r.args) {
		return engine.Result{}, fmt.Errorf("tidemark: the statement has %d parameters, but %d values were given", want, len(r.args))
	}
	values := make([]sql.Literal, len(r.args))
	for i, arg := range r.args {
		values[i] = literalOf(arg.Value, c.session.Zone())
	}
	return c.session.ExecutePrepared(ctx, r.prepared, values, sink)
}

// runText stops at the first statement that fails, and else returns the outcome of the last.
func (c *conn) runText(ctx context.Context, r request, sink engine.Sink) (last engine.Result, _ error) {
	statements, err := c.session.Parse(r.text)
	if err != nil {
		return last, err
	}
	if len(statements) > 1 && !r.mayBeScript {
		return last, fmt.Errorf("tidemark: a query is one statement, but the text holds %d; Exec runs a script", len(statements))
	}
	for _, statement := range statements {
		if err := context.Cause(ctx); err != nil {
			return last, err
		}
		if last, err = c.session.Execute(ctx, statement, sink); err != nil {
			return last, err
		}
	}
	return last, nil
}

const (
	maxCachedStatements = 64
	maxCachedText       = 16 << 10
)

// preparedCache spares a text that comes again with other arguments its parsing and binding.
type preparedCache map[preparedKey]*engine.Prepared

// preparedKey is all that a prepared statement keeps of its session.
type preparedKey struct {
	text, database string
	mode           sql.Mode
}

func (cache *preparedCache) get(session *engine.Session, text string) (*engine.Prepared, error) {
	key := preparedKey{text: text, database: session.Database(), mode: session.Mode()}
	if prepared := (*cache)[key]; prepared != nil {
		return prepared, nil
	}
	prepared, err := session.Prepare(text)
	if err == nil && len(text) <= maxCachedText {
		if *cache == nil || len(*cache) == maxCachedStatements {
			*cache = preparedCache{}
		}
		(*cache)[key] = prepared
	}
	return prepared, err
}

type statement struct {
	conn     *conn
	prepared *engine.Prepared
}

func (c *conn) Prepare(text string) (driver.Stmt, error) {
	if c.rowsOpen {
		return nil, errRowsOpen
	}
	s := &statement{conn: c}
	err := c.use(context.Background(), func(context.Context) (err error) {
		s.prepared, err = c.session.Prepare(text)
		return err
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (*statement) Close() error { return nil }

// NumInput leaves the count to run, since a statement may be in use by open rows.
func (*statement) NumInput() int { return -1 }

func (s *statement) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return s.conn.exec(ctx, request{prepared: s.prepared, args: args})
}

func (s *statement) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return s.conn.query(ctx, request{prepared: s.prepared, args: args})
}

// Exec and Query are the old forms, which database/sql does not call.
func (*statement) Exec([]driver.Value) (driver.Result, error) { return nil, errors.ErrUnsupported }
func (*statement) Query([]driver.Value) (driver.Rows, error)  { return nil, errors.ErrUnsupported }
