package mixed

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"tidemark/bench/internal/answer"
	"tidemark/bench/internal/engine"
)

var createTables = []string{
	`CREATE TABLE orders (owner INT, id INT, version BIGINT, amount INT, note VARCHAR(40), INDEX by_amount (amount) USING INVERTED)
	UNIQUE KEY (owner, id) DISTRIBUTED BY HASH (id) BUCKETS 4 PROPERTIES ("function_column.sequence_col" = "version")`,
	"CREATE MATERIALIZED VIEW by_owner AS SELECT owner AS v_owner, count(*) AS n, sum(amount) AS total FROM orders GROUP BY owner",
	"CREATE TABLE hits (owner INT, page INT, n BIGINT SUM) AGGREGATE KEY (owner, page) DISTRIBUTED BY HASH (page) BUCKETS 2",
}

const keysOfClient, loadRows, stepsOfConnection = 2000, 500, 100

// order has version 0 until it is first written.
type order struct {
	version, amount int
	live            bool
}

// client shares the tables with the others. It alone writes the rows that it owns, and so knows what they must be.
type client struct {
	*engine.Engine
	*rand.Rand
	owner, clock, hits int
	orders             [keysOfClient]order
	file               string
}

// work draws steps until ctx ends, and changes its connection now and then.
func (w *Workload) work(ctx context.Context, e *engine.Engine, number int) (err error) {
	file, err := os.CreateTemp(w.scratch, "mixed-*.csv")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close(), os.Remove(file.Name())) }()
	c := &client{Rand: rand.New(rand.NewPCG(1, uint64(number))), owner: number, file: file.Name()}
	for err == nil && ctx.Err() == nil {
		err = e.WithClient(func(connected *engine.Engine) (err error) {
			c.Engine = connected
			for left := stepsOfConnection; left > 0 && err == nil && ctx.Err() == nil; left-- {
				time.Sleep(time.Duration(c.Float64() * 2 * float64(w.pause)))
				err = c.step()
				w.steps.Add(1)
			}
			return err
		})
	}
	return err
}

func (c *client) step() error {
	switch percent := c.IntN(100); {
	case percent < 40:
		return c.lookUp()
	case percent < 60:
		return c.upsert()
	case percent < 70:
		return c.update()
	case percent < 80:
		c.hits++
		return c.run("INSERT INTO hits VALUES (%d, %d, 1)", c.owner, c.IntN(100))
	case percent < 88:
		return c.load()
	case percent < 99:
		return c.scan()
	case c.owner == 0:
		return c.alterOrders()
	default:
		return c.copyAndAlter()
	}
}

func (c *client) run(format string, args ...any) error {
	_, err := c.Run(engine.SQL(fmt.Sprintf(format, args...))...)
	return err
}

// expect runs a query of one row, in which %[1]d is the owner.
func (c *client) expect(query string, want ...int) error {
	query = fmt.Sprintf(query, c.owner)
	result, err := c.Query(query)
	if err == nil {
		row := make([]string, len(want))
		for i, value := range want {
			row[i] = fmt.Sprint(value)
		}
		err = answer.Check(result.Rows, answer.Rows{row})
	}
	if err != nil {
		return fmt.Errorf("%s: %w", query, err)
	}
	return nil
}

// change draws one, which may be late or a delete, and returns its fields.
func (c *client) change() string {
	c.clock++
	id, next := c.IntN(keysOfClient), order{version: c.clock, amount: c.IntN(1000), live: c.IntN(20) > 0}
	if c.IntN(10) == 0 {
		next.version = 1 + c.IntN(c.clock)
	}
	if next.version >= c.orders[id].version {
		c.orders[id] = next
	}
	sign := 1
	if next.live {
		sign = 0
	}
	return fmt.Sprintf("%d,%d,%d,%d,%d,%d", c.owner, id, next.version, next.amount, c.Uint64(), sign)
}

const changeColumns = "owner, id, version, amount, note, __DORIS_DELETE_SIGN__"

func (c *client) upsert() error {
	return c.run("INSERT INTO orders (%s) VALUES (%s)", changeColumns, c.change())
}

func (c *client) load() error {
	var body []byte
	for range loadRows {
		body = fmt.Appendln(body, c.change())
	}
	if err := os.WriteFile(c.file, body, 0o600); err != nil {
		return err
	}
	headers := map[string]string{"column_separator": ",", "columns": changeColumns}
	_, err := c.Run(engine.Statement{Load: &engine.StreamLoad{Table: "orders", File: c.file, Headers: headers}})
	return err
}

func (c *client) update() error {
	id := c.IntN(keysOfClient)
	c.orders[id].amount++
	return c.run("UPDATE orders SET amount = amount + 1 WHERE owner = %d AND id = %d", c.owner, id)
}

func totals(orders []order) (count, amount int) {
	for _, o := range orders {
		if o.live {
			count, amount = count+1, amount+o.amount
		}
	}
	return count, amount
}

func (c *client) lookUp() error {
	id := c.IntN(keysOfClient)
	result, err := c.Query(fmt.Sprintf("SELECT version, amount FROM orders WHERE owner = %d AND id = %d", c.owner, id))
	if err != nil {
		return err
	}
	var want answer.Rows
	if o := c.orders[id]; o.live {
		want = answer.Rows{{fmt.Sprint(o.version), fmt.Sprint(o.amount)}}
	}
	return answer.Check(result.Rows, want)
}

func (c *client) scan() error {
	count, amount := totals(c.orders[:])
	switch c.IntN(4) {
	case 0:
		return c.expect("SELECT count(*), ifnull(sum(amount), 0) FROM orders WHERE owner = %d", count, amount)
	case 1:
		return c.expect("SELECT count(*), ifnull(sum(amount), 0) FROM orders WHERE owner + length(note) * 0 = %d", count, amount)
	case 2:
		return c.expect("SELECT count(DISTINCT a.id) FROM orders a JOIN orders b ON a.note = b.note WHERE a.owner = %d", count)
	default:
		return c.expect("SELECT ifnull(sum(n), 0) FROM hits WHERE owner = %d", c.hits)
	}
}

func (c *client) alterOrders() error {
	_, err := c.Run(engine.SQL(
		"ALTER TABLE orders ADD COLUMN extra INT DEFAULT '7'", "CREATE INDEX by_note ON orders (note) USING INVERTED",
		"ALTER TABLE orders DROP COLUMN extra", "DROP INDEX by_note ON orders")...)
	return err
}

func (c *client) copyAndAlter() error {
	count, amount := totals(c.orders[:])
	return errors.Join(
		c.run("CREATE TABLE copy%[1]d DISTRIBUTED BY HASH (id) BUCKETS 2 AS SELECT id, version, note, amount FROM orders WHERE owner = %[1]d", c.owner),
		c.run("ALTER TABLE copy%d MODIFY COLUMN amount DOUBLE", c.owner),
		c.expect("SELECT count(*), CAST(ifnull(sum(amount), 0) AS BIGINT) FROM copy%d", count, amount),
		c.run("DROP TABLE copy%d FORCE", c.owner),
	)
}
