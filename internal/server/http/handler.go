// Package http serves Tidemark's HTTP endpoints: Stream Load, and the probes that its clients use.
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
	engine  *engine.Engine
	logger  *slog.Logger
	origins http.CrossOriginProtection
}

// NewHandler returns the handler of every endpoint. Its server must set no timeout on reading a
// body or writing a reply, since a load may stay open for days.
func NewHandler(e *engine.Engine, logger *slog.Logger) http.Handler {
	h := &handler{engine: e, logger: logger}
	mux := http.NewServeMux()
	mux.HandleFunc("PUT /api/{db}/{table}/_stream_load", h.streamLoad)
	mux.HandleFunc("GET /api/_load_error_log", h.errorLog)
	mux.HandleFunc("GET /{$}", h.health)
	mux.HandleFunc("GET /api/health", h.health)
	return mux
}

// healthReply is in the envelope that clients of Doris expect.
type healthReply struct {
	Message string `json:"msg"`
	Code    int    `json:"code"`
	Data    struct {
		Online int `json:"online_backend_num"`
		Total  int `json:"total_backend_num"`
	} `json:"data"`
	Count int `json:"count"`
}

func (h *handler) health(w http.ResponseWriter, _ *http.Request) {
	reply := healthReply{Message: "success"}
	reply.Data.Online, reply.Data.Total = 1, 1
	h.send(w, reply)
}

// send states the reply's length, so that a client which is still sending knows when it has all of it.
func (h *handler) send(w http.ResponseWriter, reply any) {
	body, err := json.MarshalIndent(reply, "", "    ")
	if err == nil {
		body = append(body, '\n')
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		_, err = w.Write(body)
	}
	if err != nil {
		h.logger.Debug("cannot send an HTTP reply", "error", err)
	}
}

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
