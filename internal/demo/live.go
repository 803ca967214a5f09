package demo

import (
	"context"
	"fmt"
	"io"
	"time"
)

const (
	livePause      = 500 * time.Millisecond
	liveChanges    = 500 // in a load, on average
	loadsPerBadRow = 20
)

// beginHistory gives the orders a history, and the sample order changes that win and lose in several ways.
func beginHistory(ctx context.Context, c *client, stream *changeStream) error {
	if err := c.execute(ctx, `ALTER TABLE orders SET ("history_table" = "order_changes", "reconcile_interval" = "10m")`); err != nil {
		return err
	}
	stored := stream.newest[sampleOrder]
	for _, next := range []struct {
		label, status       string
		minutes, deleteSign int
	}{
		{"warehouse", "SHIPPED", 40, 0},
		{"slow-queue", "CANCELLED", 3, 0},
		{"archiver", "SHIPPED", 90, 1},
		{"warehouse-resent", "SHIPPED", 40, 0},
		{"reopened", "CREATED", 120, 0},
	} {
		at := change{second: stored.second + 60*next.minutes}.time()
		csv := fmt.Appendf(nil, "%d,%d,%s,%s,%s,%d\n", sampleOrder, customerOf(sampleOrder), at, next.status, money(stored.cents), next.deleteSign)
		if err := c.loadWith(ctx, "orders", map[string]string{"columns": changeColumns, "label": next.label}, csv); err != nil {
			return err
		}
	}
	return nil
}

// serveLive keeps changes and queries coming until ctx ends, so that the console has something to show.
func serveLive(ctx context.Context, out io.Writer, c *client, stream *changeStream, httpAddr string) error {
	if err := beginHistory(ctx, c, stream); err != nil {
		return err
	}
	fmt.Fprintf(out, "\nChanges keep coming. The console is at  http://%s/  (user root, no password).\n", httpAddr)
	fmt.Fprintf(out, "Try the history of order %d. Ctrl-C stops the server, and removes its data.\n", sampleOrder)
	for turn := 0; ; turn++ {
		if err := liveTurn(ctx, c, stream, turn); err != nil && ctx.Err() == nil {
			// The user may have dropped or altered a table, which is no reason to take the server away.
			fmt.Fprintln(out, "The changes have stopped:", err)
			<-ctx.Done()
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(livePause):
		}
	}
}

func liveTurn(ctx context.Context, c *client, stream *changeStream, turn int) error {
	csv := stream.next(liveChanges/2 + stream.random.IntN(liveChanges))
	if turn%loadsPerBadRow == 0 {
		csv = fmt.Appendf(csv, "%d,%d,yesterday,PAID,12.50,0\n", turn, customerOf(turn))
	}
	if err := c.loadWith(ctx, "orders", map[string]string{"columns": changeColumns, "max_filter_ratio": "0.01"}, csv); err != nil {
		return err
	}
	for range 1 + stream.random.IntN(4) {
		if _, err := c.fetch(ctx, fmt.Sprint("SELECT * FROM orders WHERE order_id = ", stream.random.IntN(orderCount))); err != nil {
			return err
		}
	}
	_, err := c.fetch(ctx, "SELECT status, count(*), sum(amount) FROM orders GROUP BY status")
	return err
}
