// Command program is built by .ci/shipping as a module of its own, which embeds Tidemark.
package main

import (
	"database/sql"
	"fmt"
	"log"

	_ "tidemark"
)

func main() {
	db, err := sql.Open("tidemark", "data")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	_, err = db.Exec(`
		CREATE TABLE orders (id BIGINT, updated INT, status VARCHAR(16))
		UNIQUE KEY (id) PROPERTIES ("function_column.sequence_col" = "updated");
		INSERT INTO orders VALUES (1, 5, 'PAID');
		INSERT INTO orders VALUES (1, 3, 'CANCELLED')`)
	if err != nil {
		log.Fatal(err)
	}
	var status string
	if err := db.QueryRow("SELECT status FROM orders WHERE id = ?", 1).Scan(&status); err != nil {
		log.Fatal(err)
	}
	fmt.Println(status)
}
