package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"sync"
	"time"
)

// A load's body may idle for minutes, so only headers and unused connections are timed.
const (
	headerTimeout = 10 * time.Second
	idleTimeout   = 10 * time.Minute
)

// webServer is an HTTP server whose shutdown waits for its handlers, cancelled ones included.
type webServer struct {
	server   http.Server
	handler  http.Handler
	cancel   context.CancelFunc
	handlers sync.RWMutex // shared by running handlers, and taken for good by shutdown
}

func startWeb(listener net.Listener, handler http.Handler, logger *slog.Logger) *webServer {
	ctx, cancel := context.WithCancel(context.Background())
	w := &webServer{handler: handler, cancel: cancel}
	w.server = http.Server{
		Handler:           w,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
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

func (w *webServer) ServeHTTP(reply http.ResponseWriter, request *http.Request) {
	if !w.handlers.TryRLock() {
		http.Error(reply, "the server is stopping", http.StatusServiceUnavailable)
		return
	}
	defer w.handlers.RUnlock()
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
