// Command duckdb is the worker process that embeds DuckDB.
package main

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"log"
	"os"

	"github.com/duckdb/duckdb-go/v2"

	"tidemark/bench/internal/worker"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: duckdb DATA_SOURCE_NAME")
	}
	if err := serve(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func serve(ctx context.Context, source string) error {
	db, err := sql.Open("duckdb", source)
	if err != nil {
		return err
	}
	defer db.Close()
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return worker.ServeSQL(ctx, conn, func(table string, rows int) error {
		return conn.Raw(func(raw any) error {
			appender, err := duckdb.NewAppenderFromConn(raw.(driver.Conn), "", table)
			if err != nil {
				return err
			}
			for n := int64(0); n < int64(rows) && err == nil; n++ {
				err = appender.AppendRow(worker.Row(n))
			}
			return errors.Join(err, appender.Close())
		})
	})
}
