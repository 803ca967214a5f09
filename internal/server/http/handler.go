// Package http serves Tidemark's HTTP endpoints: Stream Load, and the others that its clients use.
// It holds the protocol only.
package http

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"strconv"

	"tidemark/internal/engine"
	"tidemark/internal/server/console"
	"tidemark/internal/server/lobby"
)

type handler struct {
	engine    *engine.Engine
	logger    *slog.Logger
	origins   http.CrossOriginProtection
	queryPort int
	draining  *lobby.Lobby
}

// NewHandler returns the handler of every endpoint, for a node whose MySQL clients connect to queryPort.
// Its server must set no timeout on reading a body or writing a reply, since a load may stay open for days.
// The connections of failed loads that are still sending outlast their requests, in draining.
func NewHandler(e *engine.Engine, logger *slog.Logger, queryPort int, draining *lobby.Lobby) http.Handler {
	h := &handler{engine: e, logger: logger, queryPort: queryPort, draining: draining}
	// One mux refuses lightChangeRoute beside that of _schema, since a path could match both.
	first, rest := http.NewServeMux(), http.NewServeMux()
	for pattern, serve := range h.routes() {
		if pattern == lightChangeRoute {
			first.Handle(pattern, serve)
		} else {
			rest.Handle(pattern, serve)
		}
	}
	first.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if _, pattern := rest.Handler(r); pattern == "" {
			hurry(w)
		}
		rest.ServeHTTP(w, r)
	})
	return first
}

const lightChangeRoute = "GET /api/enable_light_schema_change/{db}/{table}"

// routes has every endpoint. Those that are not public log in, and the engine then checks what their session asks.
func (h *handler) routes() map[string]http.HandlerFunc {
	return map[string]http.HandlerFunc{
		"GET /{$}":               public(console.ServePage),
		"GET /console/{name...}": public(console.ServeAsset),
		"POST /api/script":       enveloped(h, h.script),

		"GET /api/health":    public(h.health),
		"GET /api/bootstrap": public(h.bootstrap),
		"GET /metrics":       h.metrics(),

		"PUT /api/{db}/{table}/_stream_load":     h.streamLoad,
		"PUT /api/{db}/_stream_load_2pc":         h.secondPhase,
		"PUT /api/{db}/{table}/_stream_load_2pc": h.secondPhase,
		"GET /api/_load_error_log":               h.errorLog,
		"GET /api/{db}/get_load_state":           enveloped(h, loadState),

		"GET /api/backends":                   enveloped(h, h.backends),
		"GET /rest/v2/manager/node/frontends": enveloped(h, h.frontendTable),
		"GET /rest/v2/manager/node/backends":  enveloped(h, h.backendTable),

		"GET /api/{db}/{table}/_schema":           enveloped(h, describeTable),
		"GET /api/{catalog}/{db}/{table}/_schema": enveloped(h, describeTable),
		"POST /api/query/{catalog}/{db}":          enveloped(h, h.query),
		lightChangeRoute:                          enveloped(h, checkLightChange),
	}
}

func (h *handler) send(w http.ResponseWriter, reply any) {
	body, err := json.MarshalIndent(reply, "", "    ")
	h.write(w, body, err)
}

// write sends what encoding a reply gave. It states the length, so that a client which is still sending
// knows when it has all of it.
func (h *handler) write(w http.ResponseWriter, body []byte, err error) {
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	body = append(body, '\n')
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	if _, err := w.Write(body); err != nil {
		h.logger.Debug("cannot send an HTTP reply", "error", err)
	}
}
