package tidemark

import (
	"context"
	"database/sql/driver"
	"io"
	"sync"

	"tidemark/internal/engine"
	"tidemark/internal/vector"
)

// maxPiecesAhead is how far a query may run ahead of its reader.
const maxPiecesAhead = 8

// stream carries the rows of a connection's queries, which the engine pushes and database/sql pulls. The queries
// run on one goroutine that lasts as long as the connection, so that its stack grows only once.
type stream struct {
	conn     *conn
	queries  chan query
	messages chan message
	// These are set before a query's first message.
	columns []engine.Column
	reader  columnReader
}

type query struct {
	ctx context.Context
	request
}

// message has some rows, or else ends its query with an error or io.EOF.
type message struct {
	piece *piece
	end   error
}

// piece is whole rows, value after value.
type piece struct{ values []driver.Value }

var sparePieces = sync.Pool{New: func() any { return new(piece) }}

func (p *piece) recycle() {
	if p != nil {
		clear(p.values)
		sparePieces.Put(p)
	}
}

func startStream(c *conn) *stream {
	s := &stream{conn: c, queries: make(chan query, 1), messages: make(chan message, maxPiecesAhead)}
	go func() {
		for {
			select {
			case q := <-s.queries:
				s.run(q)
			case <-c.life.Done():
				return
			}
		}
	}()
	return s
}

func (s *stream) begin(ctx context.Context, r request) {
	select {
	case s.queries <- query{ctx, r}:
	case <-s.conn.life.Done():
	}
}

func (s *stream) run(q query) {
	s.columns = nil
	end := s.conn.use(q.ctx, func(ctx context.Context) error {
		_, err := s.conn.run(ctx, q.request, s)
		return err
	})
	if end == nil {
		end = io.EOF
	}
	select {
	case s.messages <- message{end: end}:
	case <-s.conn.life.Done():
	}
}

// next returns a piece, or why there is none.
func (s *stream) next() (*piece, error) {
	if s.conn.life.Err() != nil {
		return nil, ErrClosed
	}
	select {
	case m := <-s.messages:
		return m.piece, m.end
	case <-s.conn.life.Done():
		return nil, ErrClosed
	}
}

// Columns implements engine.Sink.
func (s *stream) Columns(columns []engine.Column) error {
	s.columns, s.reader = columns, columnReader{columns: columns, zone: s.conn.session.Zone()}
	return nil
}

// Rows implements engine.Sink.
func (s *stream) Rows(batch *vector.Batch) error {
	return s.Worker(func(send func() error) error { return send() })(batch)
}

// Worker implements engine.ParallelSink.
func (s *stream) Worker(inTurn func(func() error) error) func(*vector.Batch) error {
	var live []uint32
	return func(batch *vector.Batch) error {
		live = batch.LiveRows(live)
		for rows := live; len(rows) > 0; {
			p, _ := sparePieces.Get().(*piece)
			p.values, rows = s.reader.read(p.values, batch.Columns, rows)
			if err := inTurn(func() error { return s.send(p) }); err != nil {
				return err
			}
		}
		return nil
	}
}

func (s *stream) send(p *piece) error {
	if s.conn.session.Interrupted() {
		return context.Canceled // the engine knows the cause
	}
	select {
	case s.messages <- message{piece: p}:
		return nil
	case <-s.conn.session.Interruption():
		return context.Canceled
	}
}
