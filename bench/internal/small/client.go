package small

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// client is one held connection that repeats an operation. Of n clients, each draws from every
// nth key, so that the model needs no lock.
type client struct {
	table     *table
	op        operation
	first, of int

	conn      *sql.Conn
	statement *sql.Stmt // nil for the text protocol
	fragments []string  // the operation's text around its arguments
	text      []byte
	arguments []any
	reader    *lineReader

	index     int // of the latest key
	done      atomic.Int64
	latencies []time.Duration // recorded unless nil
	answers   []lookedUp
}

type lookedUp struct {
	index  int
	digest uint64
}

// crowd is the clients of one case.
type crowd []*client

// connect opens n connections. A context that can be cancelled would cost each statement a goroutine.
func connect(db *sql.DB, t *table, op operation, n int, prepared bool) (clients crowd, err error) {
	ctx := context.Background()
	for i := 0; i < n && err == nil; i++ {
		c := &client{table: t, op: op, first: i, of: n, fragments: strings.Split(op.text, "?"), reader: newLineReader(t)}
		if c.conn, err = db.Conn(ctx); err != nil {
			break
		}
		clients = append(clients, c)
		if op.setUp != "" {
			_, err = c.conn.ExecContext(ctx, op.setUp)
		}
		if err == nil && prepared {
			c.statement, err = c.conn.PrepareContext(ctx, op.text)
		}
	}
	if err != nil {
		clients.close()
	}
	return clients, err
}

func (clients crowd) close() {
	for _, c := range clients {
		_ = c.conn.Close() // A broken connection has failed its statement.
	}
}

// run repeats the operation on every client until stop is set or the client fails.
func (clients crowd) run(stop *atomic.Bool) error {
	errs := make([]error, len(clients))
	var running sync.WaitGroup
	for i, c := range clients {
		running.Go(func() {
			for errs[i] == nil && !stop.Load() {
				errs[i] = c.step()
			}
		})
	}
	running.Wait()
	for _, err := range errs {
		if err != nil {
			return fmt.Errorf("%s: %w", clients[0].op.text, err)
		}
	}
	return nil
}

func (clients crowd) done() (total int64) {
	for _, c := range clients {
		total += c.done.Load()
	}
	return total
}

func (c *client) step() (err error) {
	rows := c.table.rows
	c.index = c.first + c.of*rand.IntN((len(rows)-c.first+c.of-1)/c.of) //nolint:gosec // Keys need not be secret.
	if c.op.apply == nil {
		c.bind(row{})
	} else {
		c.bind(c.op.send(rows[c.index]))
	}
	start := time.Now()
	if c.op.apply == nil {
		err = c.read()
	} else if err = c.write(); err == nil {
		rows[c.index] = c.op.apply(rows[c.index])
	}
	if c.latencies != nil {
		c.latencies = append(c.latencies, time.Since(start))
	}
	c.done.Add(1)
	return err
}

// bind makes the arguments or the text that send r.
func (c *client) bind(r row) {
	var buffer [32]byte
	c.arguments, c.text = c.arguments[:0], append(c.text[:0], c.fragments[0]...)
	for i, column := range c.op.arguments {
		value := cellOf(buffer[:], c.index, r, column)
		switch {
		case c.statement != nil && value.text == nil:
			c.arguments = append(c.arguments, value.number)
		case c.statement != nil:
			c.arguments = append(c.arguments, string(value.text))
		case value.quoted:
			c.text = append(value.appendText(append(c.text, '\'')), '\'')
		default:
			c.text = value.appendText(c.text)
		}
		c.text = append(c.text, c.fragments[i+1]...)
	}
}

func (c *client) write() (err error) {
	if c.statement != nil {
		_, err = c.statement.ExecContext(context.Background(), c.arguments...)
	} else {
		_, err = c.conn.ExecContext(context.Background(), string(c.text))
	}
	return err
}

func (c *client) query() (*sql.Rows, error) {
	if c.statement != nil {
		return c.statement.QueryContext(context.Background(), c.arguments...)
	}
	return c.conn.QueryContext(context.Background(), string(c.text))
}

func (c *client) read() error {
	rows, err := c.query()
	if err != nil {
		return err
	}
	defer rows.Close()
	found := 0
	for ; rows.Next(); found++ {
		line, err := c.reader.read(rows)
		if err != nil {
			return err
		}
		c.answers = append(c.answers, lookedUp{index: c.index, digest: digest(line)})
	}
	if found != 1 {
		return errors.Join(rows.Err(), fmt.Errorf("key %d has %d rows", keyOf(c.index), found))
	}
	return rows.Err()
}

// checkAnswers compares what was looked up with the model, which no write has changed since.
func (clients crowd) checkAnswers() error {
	var want []byte
	for _, c := range clients {
		for _, answer := range c.answers {
			if want = c.table.appendLine(want[:0], answer.index, c.table.rows[answer.index]); digest(want) != answer.digest {
				return fmt.Errorf("a lookup did not return %q", want)
			}
		}
	}
	return nil
}
