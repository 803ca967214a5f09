package demo

import (
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// The events of one order.
const (
	created   = "9001\t2026-08-27 10:00:00\tCREATED\t100.00"
	paid      = "9001\t2026-08-27 10:05:00\tPAID\t100.00"
	cancelled = "9001\t2026-08-27 10:03:00\tCANCELLED\t0.00"
)

const plainColumns = "order_id BIGINT, update_time DATETIME, status VARCHAR(16), amount DECIMAL(12,2)"

// keyModels are four tables for those events, each with the rows that it must keep.
var keyModels = []struct {
	table, columns, key, properties string
	explanation                     string
	want                            []string
}{
	{
		table: "events", columns: plainColumns, key: "DUPLICATE KEY(order_id, update_time)",
		explanation: "the key only sorts, so every event stays",
		want:        []string{created, cancelled, paid},
	},
	{
		table: "merged", key: "AGGREGATE KEY(order_id)",
		columns:     "order_id BIGINT, update_time DATETIME MAX, status VARCHAR(16) REPLACE, amount DECIMAL(12,2) REPLACE",
		explanation: "each column merges alone (MAX, REPLACE), into a row that no event carried",
		want:        []string{"9001\t2026-08-27 10:05:00\tCANCELLED\t0.00"},
	},
	{
		table: "by_arrival", columns: plainColumns, key: "UNIQUE KEY(order_id)",
		explanation: "the last to arrive wins, though it is stale",
		want:        []string{cancelled},
	},
	{
		table: "by_time", columns: plainColumns, key: "UNIQUE KEY(order_id)",
		properties:  `PROPERTIES ("function_column.sequence_col" = "update_time")`,
		explanation: "with update_time as its sequence, the newest event wins: the right row",
		want:        []string{paid},
	},
}

func showLateOrder(ctx context.Context, out io.Writer, c *client) error {
	arrivals := []string{created, paid, cancelled}
	fmt.Fprint(out, "1. An order is paid at 10:05. Its cancellation from 10:03 arrives last:\n\n")
	if err := printRows(out, arrivals); err != nil {
		return err
	}
	for _, model := range keyModels {
		statements := []string{fmt.Sprintf("CREATE TABLE %s (%s) %s DISTRIBUTED BY HASH(order_id) BUCKETS 1 %s",
			model.table, model.columns, model.key, model.properties)}
		for _, event := range arrivals {
			values := strings.ReplaceAll(event, "\t", "', '")
			statements = append(statements, fmt.Sprintf("INSERT INTO %s VALUES ('%s')", model.table, values))
		}
		if err := c.execute(ctx, statements...); err != nil {
			return err
		}
		got, err := c.query(ctx, "SELECT * FROM "+model.table+" ORDER BY update_time", model.want)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "\n   %s: %s.\n", model.key, model.explanation)
		if err := printRows(out, got.rows); err != nil {
			return err
		}
	}
	return nil
}

// printRows aligns rows that have tabs between their values.
func printRows(out io.Writer, rows []string) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, "      ", row)
	}
	return table.Flush()
}
