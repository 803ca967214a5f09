package http

import (
	"net/http"
	"net/url"
	"strconv"

	"tidemark/internal/engine"
)

func (h *handler) health(w http.ResponseWriter, _ *http.Request) {
	succeed(h, w, struct {
		Online int `json:"online_backend_num"`
		Total  int `json:"total_backend_num"`
	}{1, 1})
}

func (h *handler) bootstrap(w http.ResponseWriter, _ *http.Request) { succeed(h, w, struct{}{}) }

// ownAddress returns the one by which a client has reached this node, which holds behind a port mapping too.
func ownAddress(r *http.Request) (host string, port int) {
	address := url.URL{Host: r.Host}
	port, err := strconv.Atoi(address.Port())
	switch {
	case err == nil:
	case r.TLS != nil:
		port = 443
	default:
		port = 80
	}
	return address.Hostname(), port
}

type backend struct {
	Host  string `json:"ip"`
	Port  int    `json:"http_port"`
	Alive bool   `json:"is_alive"`
}

func backends(_ *engine.Session, r *http.Request) (map[string][]backend, error) {
	host, port := ownAddress(r)
	return map[string][]backend{"backends": {{Host: host, Port: port, Alive: true}}}, nil
}

type nodeTable struct {
	Columns []string   `json:"columnNames"`
	Rows    [][]string `json:"rows"`
}

func (h *handler) frontendTable(_ *engine.Session, r *http.Request) (nodeTable, error) {
	const noPort = "-1"
	host, port := ownAddress(r)
	return nodeTable{
		Columns: []string{"Host", "HttpPort", "QueryPort", "ArrowFlightSqlPort", "Alive"},
		Rows:    [][]string{{host, strconv.Itoa(port), strconv.Itoa(h.queryPort), noPort, "true"}},
	}, nil
}

func backendTable(_ *engine.Session, r *http.Request) (nodeTable, error) {
	host, port := ownAddress(r)
	return nodeTable{
		Columns: []string{"Host", "HttpPort", "Alive", "Tag"},
		Rows:    [][]string{{host, strconv.Itoa(port), "true", `{"location" : "default"}`}},
	}, nil
}
