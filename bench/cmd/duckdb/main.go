// Command duckdb is the worker process that embeds DuckDB.
package main

import (
	"context"
	"database/sql"
	"log"
	"os"

	_ "github.com/duckdb/duckdb-go/v2"

	"tidemark/bench/internal/answer"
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
	return worker.Serve(func(request answer.Request) (answer.Rows, error) {
		return answer.Query(ctx, conn, request)
	})
}
