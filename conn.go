package tidemark

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync"

	"tidemark/internal/engine"
	"tidemark/internal/vector"
)

var errRowsOpen = errors.New("tidemark: the connection's previous rows are still open; close them first")

// conn is one session. database/sql calls it from one goroutine at a time, but the folder may close it from another.
type conn struct {
	folder *folder
	// life ends when the connection is closed or killed.
	life context.Context
	end  context.CancelCauseFunc

	// busy is held by whoever is in the session.
	busy     sync.Mutex
	session  *engine.Session
	prepared preparedCache
	detached bool

	stream   *stream // nil until the first query
	rowsOpen bool
}

var (
	_ driver.ExecerContext     = (*conn)(nil)
	_ driver.QueryerContext    = (*conn)(nil)
	_ driver.ConnBeginTx       = (*conn)(nil)
	_ driver.NamedValueChecker = (*conn)(nil)
	_ driver.SessionResetter   = (*conn)(nil)
	_ driver.Validator         = (*conn)(nil)
)

func (c *conn) hangUp() { c.end(ErrClosed) }

func (c *conn) Close() error {
	c.close()
	return nil
}

// close stops the running statement, and rolls the transaction back.
func (c *conn) close() {
	c.hangUp()
	c.busy.Lock()
	defer c.busy.Unlock()
	if !c.detached {
		c.detached = true
		c.session.Detach()
		c.folder.forget(c)
	}
}

// use runs work in the session, under a context that also ends with the connection.
func (c *conn) use(ctx context.Context, work func(context.Context) error) error {
	c.busy.Lock()
	defer c.busy.Unlock()
	switch {
	case c.life.Err() != nil:
		return ErrClosed
	case ctx.Done() == nil:
		return work(c.life)
	case ctx.Err() != nil:
		return ctx.Err()
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.life, func() { cancel(ErrClosed) })()
	return work(ctx)
}

// IsValid keeps out of the pool a connection on which BEGIN was run as text. Other callers' writes would join it.
func (c *conn) IsValid() bool {
	c.busy.Lock()
	defer c.busy.Unlock()
	return c.life.Err() == nil && !c.session.InTransaction()
}

func (c *conn) ResetSession(context.Context) error {
	if c.life.Err() != nil {
		return driver.ErrBadConn
	}
	return nil
}

func (c *conn) ExecContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Result, error) {
	return c.exec(ctx, request{text: text, args: args})
}

func (c *conn) QueryContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Rows, error) {
	return c.query(ctx, request{text: text, args: args})
}

func (c *conn) exec(ctx context.Context, r request) (driver.Result, error) {
	if c.rowsOpen {
		return nil, errRowsOpen
	}
	var outcome engine.Result
	r.mayBeScript = true
	err := c.use(ctx, func(ctx context.Context) (err error) {
		outcome, err = c.run(ctx, r, discard{})
		return err
	})
	if err != nil {
		return nil, err
	}
	return result(outcome), nil
}

type result engine.Result

func (r result) LastInsertId() (int64, error) { return r.InsertID, nil }
func (r result) RowsAffected() (int64, error) { return r.AffectedRows, nil }

// discard is the sink of a statement whose rows nobody wants.
type discard struct{}

func (discard) Columns([]engine.Column) error { return nil }
func (discard) Rows(*vector.Batch) error      { return nil }

func (c *conn) Begin() (driver.Tx, error) { return c.BeginTx(context.Background(), driver.TxOptions{}) }

func (c *conn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	if level := sql.IsolationLevel(options.Isolation); level > sql.LevelReadCommitted {
		return nil, fmt.Errorf("tidemark: the isolation level %s is not supported; each statement reads what is committed when it begins", level)
	}
	text := "START TRANSACTION"
	if options.ReadOnly {
		text += " READ ONLY"
	}
	if _, err := c.exec(ctx, request{text: text}); err != nil {
		return nil, err
	}
	return transaction{c}, nil
}

type transaction struct{ conn *conn }

func (t transaction) Commit() error   { return t.endWith("COMMIT") }
func (t transaction) Rollback() error { return t.endWith("ROLLBACK") }

func (t transaction) endWith(text string) error {
	_, err := t.conn.exec(context.Background(), request{text: text})
	return err
}
