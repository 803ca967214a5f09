//go:build !cgo

// Command embedded is the worker process that embeds Tidemark, with its default options. Like the server, it is built without cgo.
package main

import (
	"context"
	"errors"
	"log"
	"os"

	"tidemark"
	"tidemark/bench/internal/worker"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: embedded FOLDER")
	}
	if err := serve(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func serve(ctx context.Context, dir string) error {
	db, err := tidemark.Open(dir)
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
		appender, err := db.Appender(ctx, table)
		if err != nil {
			return err
		}
		for n := int64(0); n < int64(rows) && err == nil; n++ {
			err = appender.Append(worker.Row(n))
		}
		return errors.Join(err, appender.Close())
	})
}
