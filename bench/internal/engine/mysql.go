package engine

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"time"

	_ "github.com/go-sql-driver/mysql" // Registers the "mysql" driver.

	"tidemark/bench/internal/answer"
)

// database holds the workload's tables in the engines that are servers.
const database = "bench"

// mysqlSession is one held connection over the MySQL protocol.
type mysqlSession struct {
	db      *sql.DB
	conn    *sql.Conn
	address string
	dataDir string // what diskBytes measures
}

// connectMySQL waits for p to listen at address, and creates the database.
func connectMySQL(ctx context.Context, p *process, address, dataDir string) (*mysqlSession, error) {
	if err := awaitListener(ctx, p, address); err != nil {
		return nil, err
	}
	db, err := sql.Open("mysql", "root@tcp("+address+")/")
	if err != nil {
		return nil, err
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	s := &mysqlSession{db: db, conn: conn, address: address, dataDir: dataDir}
	if _, err := runAll(s, SQL("CREATE DATABASE IF NOT EXISTS "+database, "USE "+database)); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func (s *mysqlSession) run(statement Statement) (Result, error) {
	start := time.Now()
	// A context that can be cancelled would cost each query a goroutine.
	rows, err := answer.Query(context.Background(), s.conn, statement.request())
	return Result{Rows: rows, Elapsed: time.Since(start)}, err
}

func (s *mysqlSession) diskBytes() (int64, error) {
	return folderBytes(s.dataDir)
}

func (s *mysqlSession) close() error {
	return errors.Join(s.conn.Close(), s.db.Close())
}

// freeAddresses finds distinct loopback addresses that nothing listens on.
func freeAddresses(ctx context.Context, count int) ([]string, error) {
	var addresses []string
	for range count {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses, nil
}

func awaitListener(ctx context.Context, p *process, address string) error {
	deadline := time.After(time.Minute)
	for {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err == nil {
			return conn.Close()
		}
		select {
		case <-p.exited:
			return fmt.Errorf("the server ended before it listened: %s", p.cmd.ProcessState)
		case <-deadline:
			return fmt.Errorf("the server did not listen within a minute: %w", err)
		case <-time.After(20 * time.Millisecond):
		}
	}
}
