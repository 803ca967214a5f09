package demo

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	web "tidemark/internal/client"
)

const database = "demo"

// client speaks both of the server's protocols.
type client struct {
	pool *sql.DB
	conn *sql.Conn
	web  *web.Client
}

// connect logs in, and creates and selects the database.
func connect(ctx context.Context, mysqlAddr, httpAddr string) (*client, error) {
	config := mysql.NewConfig()
	config.User, config.Addr = "root", mysqlAddr
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	loader, err := web.New(httpAddr, web.Login{User: config.User})
	if err != nil {
		return nil, err
	}
	c := &client{pool: sql.OpenDB(connector), web: loader}
	if c.conn, err = c.pool.Conn(ctx); err == nil {
		err = c.execute(ctx, "CREATE DATABASE IF NOT EXISTS "+database, "USE "+database)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *client) close() {
	if c.conn != nil {
		c.conn.Close()
	}
	c.pool.Close()
	c.web.Close()
}

func (c *client) execute(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := c.conn.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return nil
}

// answer is a query's rows, each with tabs between its values, and the time until the last arrived.
type answer struct {
	rows []string
	took time.Duration
}

// query returns the server's answer, or an error unless it is want.
func (c *client) query(ctx context.Context, query string, want []string) (answer, error) {
	start := time.Now()
	rows, err := c.fetch(ctx, query)
	if err != nil {
		return answer{}, fmt.Errorf("%s: %w", query, err)
	}
	got := answer{rows: rows, took: time.Since(start)}
	if !slices.Equal(rows, want) {
		return answer{}, fmt.Errorf("%s: the server answered %q, but the right answer is %q", query, rows, want)
	}
	return got, nil
}

func (c *client) fetch(ctx context.Context, query string) ([]string, error) {
	rows, err := c.conn.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	values, targets := make([]string, len(columns)), make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	var lines []string
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		lines = append(lines, strings.Join(values, "\t"))
	}
	return lines, rows.Err()
}

// load sends comma-separated rows by Stream Load.
func (c *client) load(ctx context.Context, table, columns string, csv []byte) error {
	return c.loadWith(ctx, table, map[string]string{"columns": columns}, csv)
}

func (c *client) loadWith(ctx context.Context, table string, headers map[string]string, csv []byte) error {
	headers["column_separator"] = ","
	reply, err := c.web.Load(ctx, web.Table{Database: database, Name: table}, headers, bytes.NewReader(csv), int64(len(csv)))
	if err == nil && reply.Status != "Success" {
		return fmt.Errorf("loading %s: %s", table, reply.Message)
	}
	return err
}
