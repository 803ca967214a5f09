// Package http serves Tidemark's HTTP endpoints: Stream Load, and the others that its clients use.
// It holds the protocol only.
package http

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"tidemark/internal/engine"
)

type handler struct {
	engine    *engine.Engine
	logger    *slog.Logger
	origins   http.CrossOriginProtection
	queryPort int
}

// NewHandler returns the handler of every endpoint, for a node whose MySQL clients connect to queryPort.
// Its server must set no timeout on reading a body or writing a reply, since a load may stay open for days.
func NewHandler(e *engine.Engine, logger *slog.Logger, queryPort int) http.Handler {
	h := &handler{engine: e, logger: logger, queryPort: queryPort}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", h.health)
	mux.HandleFunc("GET /api/health", h.health)
	mux.HandleFunc("GET /api/bootstrap", h.bootstrap)

	mux.HandleFunc("PUT /api/{db}/{table}/_stream_load", h.streamLoad)
	mux.HandleFunc("PUT /api/{db}/_stream_load_2pc", h.secondPhase)
	mux.HandleFunc("PUT /api/{db}/{table}/_stream_load_2pc", h.secondPhase)
	mux.HandleFunc("GET /api/_load_error_log", h.errorLog)
	mux.HandleFunc("GET /api/{db}/get_load_state", enveloped(h, loadState))
	mux.HandleFunc("GET /api/backends", enveloped(h, backends))
	mux.HandleFunc("GET /rest/v2/manager/node/frontends", enveloped(h, h.frontendTable))
	mux.HandleFunc("GET /rest/v2/manager/node/backends", enveloped(h, backendTable))
	mux.HandleFunc("GET /api/{db}/{table}/_schema", enveloped(h, describeTable))
	mux.HandleFunc("GET /api/{catalog}/{db}/{table}/_schema", enveloped(h, describeTable))
	mux.HandleFunc("POST /api/query/{catalog}/{db}", enveloped(h, h.query))

	// One mux refuses this pattern beside that of _schema, since a path could match both.
	first := http.NewServeMux()
	first.HandleFunc("GET /api/enable_light_schema_change/{db}/{table}", enveloped(h, checkLightChange))
	first.Handle("/", mux)
	return first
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

// login returns a session of the user whom the request is from. The caller must detach it.
func (h *handler) login(r *http.Request) (*engine.Session, error) {
	user, err := h.authenticate(r)
	if err != nil {
		return nil, err
	}
	return h.engine.NewSession(user, remoteHost(r)), nil
}

func remoteHost(r *http.Request) string { return (&url.URL{Host: r.RemoteAddr}).Hostname() }

// authenticate returns the user whom the request is from.
//
// A login without a password rests on the client being local, and so is a web page in a local
// browser. Such a page either has another origin, or has pointed its own host name at this address.
func (h *handler) authenticate(r *http.Request) (string, error) {
	user, password, ok := r.BasicAuth()
	if !ok {
		return "", errors.New("the request has no Basic authorization; with curl, add -u root: for that user")
	}
	if err := h.engine.Authenticate(user, password != "", r.RemoteAddr); err != nil {
		return "", err
	}
	if err := h.origins.Check(r); err != nil {
		return "", err
	}
	if password == "" && !isFixedHost(r.Host) {
		return "", fmt.Errorf("a login without a password must address the server as localhost or by an IP address, not as %q", r.Host)
	}
	return user, nil
}

// isFixedHost reports whether no DNS server has a say in where host leads.
func isFixedHost(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	_, err := netip.ParseAddr(name)
	return err == nil || strings.EqualFold(name, "localhost")
}
