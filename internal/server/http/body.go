package http

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"tidemark/internal/server/lobby"
	"tidemark/internal/sqlerr"
)

// meteredBody counts what is read of a request's body.
type meteredBody struct {
	source   io.Reader
	control  *http.ResponseController
	start    time.Time
	bytes    int64
	waited   time.Duration
	lastRead time.Duration // since start
	ended    bool
	failure  error
	// interrupted says that the connection is spoiled for another request.
	interrupted atomic.Bool
}

func (b *meteredBody) Read(buffer []byte) (int, error) {
	if b.ended {
		return 0, io.EOF
	}
	before := time.Since(b.start)
	n, err := b.source.Read(buffer)
	b.lastRead = time.Since(b.start)
	b.bytes, b.waited = b.bytes+int64(n), b.waited+b.lastRead-before
	if b.ended = errors.Is(err, io.EOF); err != nil && !b.ended {
		// The cause is not wrapped, lest a reader take it for the end of its input.
		b.failure = fmt.Errorf("the body was cut off after %d bytes: %s", b.bytes, err.Error())
		return n, b.failure
	}
	return n, err
}

func (b *meteredBody) interrupt() {
	b.interrupted.Store(true)
	_ = b.control.SetReadDeadline(time.Now()) // without deadlines, the read ends with the connection
}

// patience is how long the rest of a body is discarded after an early failure: many clients read no
// reply until they have sent everything, and closing would reset the connection under them.
type patience struct{ idle, total time.Duration }

var (
	briefly = patience{idle: 5 * time.Second, total: time.Minute}
	// untilCheckpoint is for a load that was under way. A stream may rest that long before it is closed.
	untilCheckpoint = patience{idle: 10 * time.Minute, total: time.Hour}
)

// drain sends the reply that has been written, and leaves a goroutine to discard all that comes until the client
// hangs up. So the request ends, and only the lobby bounds such connections.
func (b *meteredBody) drain(wait patience, draining *lobby.Lobby) {
	if b.control.Flush() != nil {
		return
	}
	conn, _, err := b.control.Hijack()
	if err != nil {
		return
	}
	bare := lobby.Bare(conn)
	draining.Enter(bare)
	go func() {
		var logged error
		defer sqlerr.Recover(&logged)
		defer draining.Leave(bare)
		defer conn.Close()
		wait.discard(bare)
	}()
}

func (p patience) discard(conn net.Conn) {
	buffer := make([]byte, 8<<10)
	for start := time.Now(); time.Since(start) < p.total && conn.SetReadDeadline(time.Now().Add(p.idle)) == nil; {
		if _, err := conn.Read(buffer); err != nil {
			return
		}
	}
}
