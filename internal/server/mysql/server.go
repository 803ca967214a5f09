// Package mysql serves the engine over the MySQL client protocol. It holds no SQL logic.
package mysql

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"tidemark/internal/engine"
	"tidemark/internal/server/lobby"
	"tidemark/internal/sqlerr"
)

// limits bound what one client can hold of the server.
type limits struct {
	// connections have logged in, and waiting ones have not yet.
	connections, waiting int
	login                time.Duration // from connecting to being logged in
	packet               int
	// statements and cursors are how many a connection may hold.
	statements, cursors int
}

var defaultLimits = limits{
	connections: DefaultConnections, waiting: 4096,
	login: 10 * time.Second, packet: engine.MaxPacket, statements: 16384, cursors: 32,
}

const (
	// DefaultConnections is how many clients may be logged in, unless a server is told otherwise.
	DefaultConnections = 4096
	// maxLoginPacket is the most that a client may send before it has logged in.
	maxLoginPacket = 128 << 10
	// sweepInterval is how often the clients of running statements are checked for having left.
	sweepInterval = 25 * time.Millisecond
	acceptBackoff = 100 * time.Millisecond
)

// Server answers the clients of one listener.
type Server struct {
	engine   *engine.Engine
	logger   *slog.Logger
	listener net.Listener
	tls      *tls.Config
	lobby    *lobby.Lobby // of those that have not logged in
	limits   limits
	started  time.Time

	loggedIn atomic.Int64
	// clock is the time from the start to the last sweep.
	clock        atomic.Int64
	latestReader atomic.Pointer[eagerness]

	stopping atomic.Bool
	stopped  chan struct{}
	running  sync.WaitGroup // the accepting loop and every connection

	mu          sync.Mutex
	connections map[*connection]struct{}
}

// Start serves listener in the background, until Shutdown. It offers TLS unless secure is nil.
func Start(e *engine.Engine, listener net.Listener, logger *slog.Logger, secure *tls.Config, connections int) *Server {
	limits := defaultLimits
	limits.connections = connections
	return start(e, listener, logger, secure, limits)
}

func start(e *engine.Engine, listener net.Listener, logger *slog.Logger, secure *tls.Config, limits limits) *Server {
	s := &Server{
		engine:      e,
		logger:      logger,
		listener:    listener,
		tls:         secure,
		lobby:       lobby.New(limits.waiting),
		limits:      limits,
		started:     time.Now(),
		stopped:     make(chan struct{}),
		connections: map[*connection]struct{}{},
	}
	s.running.Go(s.accept)
	go s.sweep()
	return s
}

// Connections returns how many clients are logged in.
func (s *Server) Connections() int64 { return s.loggedIn.Load() }

// Shutdown stops accepting, lets running statements finish until ctx ends, and then cancels them.
// It returns once no connection uses the engine.
func (s *Server) Shutdown(ctx context.Context) {
	s.stopping.Store(true)
	_ = s.listener.Close() // it fails only if closed already
	s.forEach(func(c *connection) { c.socket.interruptRead() })
	stop := context.AfterFunc(ctx, func() { s.forEach((*connection).abort) })
	defer stop()
	s.running.Wait()
	close(s.stopped)
}

func (s *Server) accept() {
	for {
		conn, err := s.listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // such as too many open files, which passes
			s.logger.Warn("cannot accept a MySQL connection", "error", err)
			time.Sleep(acceptBackoff)
		default:
			s.running.Go(func() { s.serve(conn) })
		}
	}
}

func (s *Server) serve(conn net.Conn) {
	c, err := newConnection(s, conn)
	if err != nil {
		s.logger.Warn("cannot serve a MySQL connection", "error", err)
		return
	}
	s.mu.Lock()
	s.connections[c] = struct{}{}
	s.mu.Unlock()

	if err := c.run(); err != nil {
		s.logger.Debug("MySQL connection ended", "client", conn.RemoteAddr(), "error", err)
	}

	if c.counted {
		s.loggedIn.Add(-1)
	}
	s.mu.Lock()
	delete(s.connections, c)
	s.mu.Unlock()
	c.abort()
}

// sweep ends the connections of clients that have left, or idle too long. One sweeper for all leaves a
// short statement nothing to pay but a flag.
func (s *Server) sweep() {
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	for {
		select {
		case <-s.stopped:
			return
		case <-ticker.C:
			s.clock.Store(int64(time.Since(s.started)))
			s.forEach((*connection).cancelIfAbandoned)
		}
	}
}

func (s *Server) forEach(visit func(*connection)) {
	var logged error
	defer sqlerr.Recover(&logged)
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.connections {
		visit(c)
	}
}

func (s *Server) connectionCount() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.connections)
}
