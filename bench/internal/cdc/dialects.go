package cdc

import (
	"fmt"

	"tidemark/bench/internal/cdc/dataset"
	"tidemark/bench/internal/engine"
)

// dialect is an engine's best way to keep the tables "orders" and "customers".
// The queries are the same text for all.
type dialect interface {
	create() []engine.Statement
	// load fills both tables and leaves them compacted.
	load(*dataset.Dataset) []engine.Statement
	// ingest applies a batch file durably.
	ingest(file string) []engine.Statement
}

func dialectOf(kind engine.Kind, s schema, shuffled bool) dialect {
	return map[engine.Kind]dialect{
		engine.Tidemark:   tidemark{s},
		engine.DuckDB:     duckDB{s, shuffled},
		engine.ClickHouse: clickHouse{s},
		engine.MariaDB:    mariaDB{s},
	}[kind]
}

type tidemark struct{ schema }

func (d tidemark) create() []engine.Statement {
	const table = `CREATE TABLE %s (%s) UNIQUE KEY(%s) DISTRIBUTED BY HASH(%[3]s) BUCKETS 2
		PROPERTIES ("replication_num" = "1", "enable_unique_key_merge_on_write" = "true"%s)`
	return engine.SQL(
		fmt.Sprintf(table, "customers", customerColumns.standardDefinitions(), "customer_id", ""),
		fmt.Sprintf(table, "orders", d.orders.standardDefinitions(), "order_id", `, "function_column.sequence_col" = "ver"`),
	)
}

func (d tidemark) load(data *dataset.Dataset) []engine.Statement {
	statements := []engine.Statement{streamLoad("customers", data.CustomerFile, customerColumns.names())}
	for _, file := range data.OrderFiles {
		statements = append(statements, streamLoad("orders", file, d.orders.names()))
	}
	return append(statements, engine.SQL("ADMIN COMPACT TABLE customers", "ADMIN COMPACT TABLE orders")...)
}

func (d tidemark) ingest(file string) []engine.Statement {
	return []engine.Statement{streamLoad("orders", file, d.orders.names()+", __DORIS_DELETE_SIGN__")}
}

func streamLoad(table, file, columnNames string) engine.Statement {
	headers := map[string]string{"column_separator": ",", "columns": columnNames}
	return engine.Statement{Load: &engine.StreamLoad{Table: table, File: file, Headers: headers}}
}

// duckDB has no primary key: with one, or with MERGE, a batch takes about twice as long.
type duckDB struct {
	schema
	shuffled bool
}

func (d duckDB) create() []engine.Statement {
	return engine.SQL(
		"CREATE TABLE customers ("+customerColumns.standardDefinitions()+")",
		"CREATE TABLE order_rows ("+d.events().standardDefinitions()+")",
		d.liveOrdersView(),
	)
}

func (d duckDB) load(data *dataset.Dataset) []engine.Statement {
	orders := "INSERT INTO order_rows SELECT *, 0 FROM " + readCSV(d.orders, data.OrderFiles...)
	if d.shuffled {
		// DuckDB has no sort key, and its zone maps are useless on random order.
		orders += " ORDER BY order_id"
	}
	return engine.SQL("INSERT INTO customers SELECT * FROM "+readCSV(customerColumns, data.CustomerFile), orders, "ANALYZE", "CHECKPOINT")
}

func (d duckDB) ingest(file string) []engine.Statement {
	return engine.SQL(
		"BEGIN",
		"CREATE OR REPLACE TEMPORARY TABLE newest AS SELECT * FROM "+readCSV(d.events(), file)+
			" QUALIFY row_number() OVER (PARTITION BY order_id ORDER BY ver DESC) = 1",
		"DELETE FROM order_rows o USING newest n WHERE o.order_id = n.order_id AND o.ver <= n.ver",
		"INSERT INTO order_rows SELECT * FROM newest ANTI JOIN order_rows USING (order_id)",
		"COMMIT",
	)
}

func readCSV(cs columns, files ...string) string {
	var paths string
	for _, file := range files {
		paths += engine.Quote(file) + ","
	}
	types := cs.list(func(c column) string { return engine.Quote(c.name) + ": " + engine.Quote(c.standard) })
	// Without nullstr, an empty note would be read as NULL.
	return fmt.Sprintf(`read_csv([%s], columns = {%s}, auto_detect = false, header = false, nullstr = '\N')`, paths, types)
}

type clickHouse struct{ schema }

func (d clickHouse) create() []engine.Statement {
	const durable = " SETTINGS fsync_after_insert = 1, fsync_part_directory = 1"
	return engine.SQL(
		"CREATE TABLE customers ("+customerColumns.clickHouseDefinitions()+") ENGINE = MergeTree ORDER BY customer_id"+durable,
		"CREATE TABLE orders ("+d.events().clickHouseDefinitions()+", INDEX by_date order_date TYPE minmax GRANULARITY 1)"+
			" ENGINE = ReplacingMergeTree(ver, deleted) ORDER BY order_id"+durable+", index_granularity = 1024",
		// The inexact mode is safe because an order's date never changes.
		"SET final = 1, use_skip_indexes_if_final_exact_mode = 0",
	)
}

func (d clickHouse) load(data *dataset.Dataset) []engine.Statement {
	texts := []string{insertFromFile("customers", data.CustomerFile, customerColumns)}
	for _, file := range data.OrderFiles {
		texts = append(texts, insertFromFile("orders", file, d.orders))
	}
	return engine.SQL(append(texts, "OPTIMIZE TABLE customers FINAL", "OPTIMIZE TABLE orders FINAL")...)
}

func (d clickHouse) ingest(file string) []engine.Statement {
	return engine.SQL(insertFromFile("orders", file, d.events()))
}

func insertFromFile(table, file string, cs columns) string {
	return fmt.Sprintf("INSERT INTO %s (%s) SELECT * FROM file(%s, 'CSV', %s)",
		table, cs.names(), quoteEscaped(file), engine.Quote(cs.clickHouseDefinitions()))
}

type mariaDB struct{ schema }

func (d mariaDB) create() []engine.Statement {
	return engine.SQL(
		"CREATE TABLE customers ("+customerColumns.standardDefinitions()+", PRIMARY KEY (customer_id)) ENGINE = InnoDB",
		"CREATE TABLE order_rows ("+d.events().standardDefinitions()+", PRIMARY KEY (order_id)) ENGINE = InnoDB",
		"CREATE TABLE batch ("+d.events().standardDefinitions()+") ENGINE = MEMORY",
		d.liveOrdersView(),
	)
}

func (d mariaDB) load(data *dataset.Dataset) []engine.Statement {
	texts := []string{loadData("customers", data.CustomerFile, customerColumns)}
	for _, file := range data.OrderFiles {
		texts = append(texts, loadData("order_rows", file, d.orders)+" SET deleted = 0")
	}
	return engine.SQL(append(texts, "ANALYZE TABLE customers, order_rows")...)
}

func (d mariaDB) ingest(file string) []engine.Statement {
	// Assignments run left to right and see those before them, so the version comes last.
	updates := append(columns{deletedColumn}, d.orders[1:]...).list(func(c column) string {
		return fmt.Sprintf("%s = IF(VALUES(ver) >= order_rows.ver, VALUES(%[1]s), order_rows.%[1]s)", c.name)
	})
	return engine.SQL(
		"TRUNCATE TABLE batch",
		loadData("batch", file, d.events()),
		"INSERT INTO order_rows SELECT * FROM batch ON DUPLICATE KEY UPDATE "+updates,
	)
}

func loadData(table, file string, cs columns) string {
	return fmt.Sprintf("LOAD DATA INFILE %s INTO TABLE %s FIELDS TERMINATED BY ',' (%s)", quoteEscaped(file), table, cs.names())
}
