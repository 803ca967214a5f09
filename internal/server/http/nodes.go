package http

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"tidemark/internal/catalog"
	"tidemark/internal/engine"
	"tidemark/internal/system"
)

// health answers 503 on a node without a master, so that a load balancer passes it by.
func (h *handler) health(w http.ResponseWriter, _ *http.Request) {
	if h.engine.CheckMaster() != nil {
		http.Error(w, "this node reaches no master", http.StatusServiceUnavailable)
		return
	}
	var counts struct {
		Online int `json:"online_backend_num"`
		Total  int `json:"total_backend_num"`
	}
	for _, node := range h.engine.Nodes() {
		if !node.Backend {
			continue
		}
		if counts.Total++; node.Alive() {
			counts.Online++
		}
	}
	succeed(h, w, counts)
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

// nodes gives this one the address by which the client has reached it, and leaves out those whose address is not known yet.
func (h *handler) nodes(r *http.Request) []system.Node {
	nodes := slices.DeleteFunc(h.engine.Nodes(), func(node system.Node) bool { return !node.Self && node.Heard.IsZero() })
	for i := range nodes {
		if node := &nodes[i]; node.Self {
			node.Host, node.HTTPPort = ownAddress(r)
			node.QueryPort = h.queryPort
		}
	}
	return nodes
}

type backend struct {
	Host  string `json:"ip"`
	Port  int    `json:"http_port"`
	Alive bool   `json:"is_alive"`
}

func (h *handler) backends(_ *engine.Session, r *http.Request) (map[string][]backend, error) {
	all, onlyAlive := []backend{}, strings.EqualFold(r.URL.Query().Get("is_alive"), "true")
	for _, node := range h.nodes(r) {
		if node.Backend && (node.Alive() || !onlyAlive) {
			all = append(all, backend{Host: node.Host, Port: node.HTTPPort, Alive: node.Alive()})
		}
	}
	return map[string][]backend{"backends": all}, nil
}

type nodeTable struct {
	Columns []string   `json:"columnNames"`
	Rows    [][]string `json:"rows"`
}

func (h *handler) frontendTable(_ *engine.Session, r *http.Request) (nodeTable, error) {
	const noPort = "-1"
	table := nodeTable{Columns: []string{"Host", "HttpPort", "QueryPort", "ArrowFlightSqlPort", "Alive"}}
	for _, node := range h.nodes(r) {
		if node.Frontend != catalog.NoFrontend {
			table.Rows = append(table.Rows, []string{node.Host, strconv.Itoa(node.HTTPPort), strconv.Itoa(node.QueryPort), noPort, strconv.FormatBool(node.Alive())})
		}
	}
	return table, nil
}

func (h *handler) backendTable(_ *engine.Session, r *http.Request) (nodeTable, error) {
	table := nodeTable{Columns: []string{"Host", "HttpPort", "Alive", "Tag"}, Rows: [][]string{}}
	for _, node := range h.nodes(r) {
		if node.Backend {
			table.Rows = append(table.Rows, []string{node.Host, strconv.Itoa(node.HTTPPort), strconv.FormatBool(node.Alive()), node.TagText()})
		}
	}
	return table, nil
}
