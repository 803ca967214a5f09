package tidemarktest_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	_ "github.com/go-sql-driver/mysql"

	"tidemark"
	"tidemark/tidemarktest"
)

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// A test would call tidemarktest.Start(t), and need not close the server.
func Example() {
	server, err := tidemarktest.New()
	check(err)
	defer server.Close()
	db, err := sql.Open("mysql", server.DSN)
	check(err)
	defer db.Close()
	_, err = db.Exec("CREATE TABLE events (id BIGINT, kind VARCHAR(16)) DUPLICATE KEY (id)")
	check(err)

	events, err := tidemark.Remote{Address: server.HTTPAddr}.Appender(context.Background(), "test.events")
	check(err)
	check(events.Append(1, "click"))
	check(events.Append(2, "view"))
	check(events.Close())

	var count int
	check(db.QueryRow("SELECT count(*) FROM events").Scan(&count))
	fmt.Println(count)
	// Output: 2
}
