package tidemark_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"tidemark"
)

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func Example() {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	db, err := tidemark.Open(dir)
	check(err)
	defer db.Close()

	_, err = db.Exec(`CREATE TABLE orders (id BIGINT, updated DATETIME, status VARCHAR(16), tags ARRAY<STRING>)
		UNIQUE KEY (id) PROPERTIES ("function_column.sequence_col" = "updated")`)
	check(err)
	paid := time.Date(2026, 8, 27, 10, 5, 0, 0, time.UTC)
	_, err = db.Exec("INSERT INTO orders VALUES (?, ?, ?, ?)", 1, paid, "PAID", []string{"gift", "express"})
	check(err)
	// This change arrives later, but it is older, and so it loses.
	_, err = db.Exec("INSERT INTO orders VALUES (?, ?, ?, ?)", 1, paid.Add(-time.Minute), "CREATED", nil)
	check(err)

	var status string
	var tags []string
	check(db.QueryRow("SELECT status, tags FROM orders WHERE id = ?", 1).Scan(&status, tidemark.JSON(&tags)))
	fmt.Println(status, tags)
	// Output: PAID [gift express]
}

func ExampleDB_Appender() {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	db, err := tidemark.Open(dir)
	check(err)
	defer db.Close()
	_, err = db.Exec("CREATE TABLE views (page INT, hits BIGINT SUM) AGGREGATE KEY (page)")
	check(err)

	views, err := db.Appender(context.Background(), "views")
	check(err)
	for i := range 100_000 {
		check(views.Append(i%4, 1))
	}
	check(views.Close())

	var hits int
	check(db.QueryRow("SELECT hits FROM views WHERE page = 3").Scan(&hits))
	fmt.Println(hits)
	// Output: 25000
}
