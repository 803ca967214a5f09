package demo

import (
	"context"
	"fmt"
	"io"
	"time"
)

const (
	loads          = 10
	changesPerLoad = 100_000
	sampleOrder    = 9001
)

const (
	createOrders = `CREATE TABLE orders (
		order_id BIGINT, customer_id INT, update_time DATETIME, status VARCHAR(16), amount DECIMAL(12,2))
		UNIQUE KEY(order_id) DISTRIBUTED BY HASH(order_id) BUCKETS 4
		PROPERTIES ("function_column.sequence_col" = "update_time")`
	createCustomers = `CREATE TABLE customers (customer_id INT, region VARCHAR(16))
		UNIQUE KEY(customer_id) DISTRIBUTED BY HASH(customer_id) BUCKETS 1`
)

func createStreamTables(ctx context.Context, c *client) error {
	if err := c.execute(ctx, createOrders, createCustomers); err != nil {
		return err
	}
	return c.load(ctx, "customers", "customer_id,region", customersCSV())
}

func showChangeStream(ctx context.Context, out io.Writer, c *client, stream *changeStream) error {
	if err := createStreamTables(ctx, c); err != nil {
		return err
	}
	fmt.Fprintf(out, "\n2. The same with %d changes to %d orders, by Stream Load:\n\n", loads*changesPerLoad, orderCount)
	var loading time.Duration
	for range loads {
		csv := stream.next(changesPerLoad)
		start := time.Now()
		if err := c.load(ctx, "orders", changeColumns, csv); err != nil {
			return err
		}
		loading += time.Since(start)
	}
	fmt.Fprintf(out, "   %d loads of CSV took %s, each on disk before its reply: %.1f million changes a second.\n",
		loads, milliseconds(loading), float64(stream.sent)/loading.Seconds()/1e6)
	fmt.Fprintf(out, "   %d changes came after a newer one for their order, and %d were deletes.\n",
		stream.overtaken, stream.deletes)
	return showQueries(ctx, out, c, stream)
}

func showQueries(ctx context.Context, out io.Writer, c *client, stream *changeStream) error {
	queries := []struct {
		text string
		want []string
	}{
		{
			fmt.Sprint("SELECT update_time, status, amount FROM orders WHERE order_id = ", sampleOrder),
			stream.state(sampleOrder),
		},
		{
			"SELECT status, count(*), sum(amount) FROM orders GROUP BY status ORDER BY status",
			stream.totals(statuses, func(order int) int { return stream.newest[order].status }),
		},
		{
			"SELECT region, count(*), sum(amount) FROM orders JOIN customers USING (customer_id)\n" +
				"   GROUP BY region ORDER BY region",
			stream.totals(regions, func(order int) int { return regionOf(customerOf(order)) }),
		},
	}
	for _, query := range queries {
		got, err := c.query(ctx, query.text, query.want)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "\n   %s;  -- %s\n", query.text, milliseconds(got.took))
		if err := printRows(out, got.rows); err != nil {
			return err
		}
	}
	_, err := fmt.Fprintln(out, "\n   Every answer matches the demo's own count of the changes.")
	return err
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1e3) }
