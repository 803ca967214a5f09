package cdc

import (
	"strings"

	"tidemark/bench/internal/cdc/dataset"

	"tidemark/bench/internal/engine"
)

// column is a NOT NULL column. Every engine takes the standard type but
// ClickHouse, which has its own.
type column struct {
	name       string
	standard   string
	clickHouse string
}

type columns []column

const lowCardinality = "LowCardinality(String)"

var customerColumns = columns{
	{"customer_id", "INT", "Int32"},
	{"name", "VARCHAR(32)", "String"},
	{"region", "VARCHAR(16)", lowCardinality},
	{"segment", "VARCHAR(16)", lowCardinality},
	{"signup_date", "DATE", "Date"},
}

// deletedColumn is the peers' tombstone flag. They must keep a deleted key, or
// a late event would revive it.
var deletedColumn = column{"deleted", "TINYINT", "UInt8"}

// schema is the orders table, and its queries.
type schema struct {
	orders     columns // the sequence column is last
	stringKeys bool
}

func newSchema(stringKeys bool) schema {
	key := column{"order_id", "BIGINT", "Int64"}
	if stringKeys {
		key = column{"order_id", "VARCHAR(20)", "String"}
	}
	return schema{stringKeys: stringKeys, orders: columns{
		key,
		{"customer_id", "INT", "Int32"},
		{"order_date", "DATE", "Date"},
		{"status", "VARCHAR(16)", lowCardinality},
		{"channel", "VARCHAR(16)", lowCardinality},
		{"quantity", "INT", "Int32"},
		{"amount", "DECIMAL(12,2)", "Decimal(12,2)"},
		{"discount", "DECIMAL(9,2)", "Decimal(9,2)"},
		{"note", "VARCHAR(128)", "String"},
		{"updated_at", "DATETIME", "DateTime('UTC')"},
		{"ver", "BIGINT", "UInt64"},
	}}
}

// events are the columns of a batch file.
func (s schema) events() columns {
	return append(s.orders[:len(s.orders):len(s.orders)], deletedColumn)
}

// liveOrdersView hides the tombstones of order_rows.
func (s schema) liveOrdersView() string {
	return "CREATE VIEW orders AS SELECT " + s.orders.names() + " FROM order_rows WHERE deleted = 0"
}

func (s schema) lookupQuery(key string) string {
	if s.stringKeys {
		key = engine.Quote(key)
	}
	return "SELECT " + s.orders.names() + " FROM orders WHERE order_id = " + key
}

func recentQuery(round dataset.Round) string {
	return "SELECT status, channel, COUNT(*), SUM(amount), AVG(quantity) FROM orders" +
		" WHERE order_date >= " + engine.Quote(round.RecentSince) +
		" GROUP BY status, channel ORDER BY status, channel"
}

const joinQuery = "SELECT c.region, COUNT(*), SUM(o.amount)" +
	" FROM orders o JOIN customers c ON o.customer_id = c.customer_id" +
	" GROUP BY c.region ORDER BY c.region"

// list joins what format makes of each column.
func (cs columns) list(format func(column) string) string {
	items := make([]string, len(cs))
	for i, c := range cs {
		items[i] = format(c)
	}
	return strings.Join(items, ", ")
}

func (cs columns) names() string {
	return cs.list(func(c column) string { return c.name })
}

func (cs columns) standardDefinitions() string {
	return cs.list(func(c column) string { return c.name + " " + c.standard + " NOT NULL" })
}

func (cs columns) clickHouseDefinitions() string {
	return cs.list(func(c column) string { return c.name + " " + c.clickHouse })
}

// quoteEscaped makes a string literal for engines in which a backslash escapes.
func quoteEscaped(text string) string {
	return engine.Quote(strings.ReplaceAll(text, `\`, `\\`))
}
