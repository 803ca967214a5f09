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
	// The sample order changes in so many of the first loads, to give it a history worth reading.
	liveSampleTurns = 8
)

// serveLive keeps changes and queries coming until ctx ends, so that the console has something to show.
func serveLive(ctx context.Context, out io.Writer, c *client, stream *changeStream, httpAddr string) error {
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
	if turn < liveSampleTurns {
		csv = stream.appendChange(csv, sampleOrder)
	}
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
