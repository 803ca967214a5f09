package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"sync"
	"sync/atomic"
	"time"

	"tidemark/internal/server/lobby"
)

// A load's body may idle for minutes, so only headers and unused connections are timed.
const (
	headerTimeout = 10 * time.Second
	idleTimeout   = 10 * time.Minute

	maxHeaderBytes = 256 << 10
	// maxWaiting bounds the connections that are between requests, or have not sent all of their headers.
	maxWaiting = 4096
)

// webServer is an HTTP server whose shutdown waits for its handlers, cancelled ones included.
type webServer struct {
	server   http.Server
	handler  http.Handler
	cancel   context.CancelFunc
	handlers sync.RWMutex // shared by running handlers, and taken for good by shutdown

	lobby       *lobby.Lobby
	requests    atomic.Int64
	maxRequests int64
}

func startWeb(listener net.Listener, handler http.Handler, logger *slog.Logger, maxRequests int, waiting *lobby.Lobby) *webServer {
	ctx, cancel := context.WithCancel(context.Background())
	w := &webServer{handler: handler, cancel: cancel, lobby: waiting, maxRequests: int64(maxRequests)}
	w.server = http.Server{
		Handler:           w,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ConnState:         w.track,
		ErrorLog:          slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
		BaseContext:       func(net.Listener) context.Context { return ctx },
	}
	go func() {
		if err := w.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			logger.Error("stopped serving HTTP", "address", listener.Addr(), "error", err)
		}
	}()
	return w
}

func (w *webServer) track(conn net.Conn, state http.ConnState) {
	conn = lobby.Bare(conn)
	if w.lobby.Leave(conn); state == http.StateNew || state == http.StateIdle {
		w.lobby.Enter(conn)
	}
}

// turnAway does not wait for the request's body.
func turnAway(reply http.ResponseWriter, reason string) {
	reply.Header().Set("Connection", "close")
	_ = http.NewResponseController(reply).SetReadDeadline(time.Now()) // it fails only on a closed connection
	http.Error(reply, reason, http.StatusServiceUnavailable)
}

func (w *webServer) ServeHTTP(reply http.ResponseWriter, request *http.Request) {
	if !w.handlers.TryRLock() {
		turnAway(reply, "the server is stopping")
		return
	}
	defer w.handlers.RUnlock()
	defer w.requests.Add(-1)
	if w.requests.Add(1) > w.maxRequests {
		turnAway(reply, "too many requests are under way")
		return
	}
	w.handler.ServeHTTP(reply, request)
}

// shutdown lets requests finish until ctx ends, and then cancels them.
func (w *webServer) shutdown(ctx context.Context) {
	_ = w.server.Shutdown(ctx) // running out of time is dealt with next
	w.cancel()
	_ = w.server.Close()
	w.handlers.Lock()
}

func profiles() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return mux
}
