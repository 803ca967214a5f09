package http

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"tidemark/internal/access"
)

// metrics names no table or user, so any account may read it. So may a local client that gives none.
func (h *handler) metrics() http.HandlerFunc {
	page := promhttp.HandlerFor(h.engine.Metrics(), promhttp.HandlerOpts{})
	return func(w http.ResponseWriter, r *http.Request) {
		if _, _, named := r.BasicAuth(); !named && access.IsLoopback(remoteHost(r)) && checkDirect(r) == nil {
			public(page.ServeHTTP)(w, r)
			return
		}
		session, err := h.login(w, r)
		if err != nil {
			challenge(w, err)
			return
		}
		defer session.Detach()
		page.ServeHTTP(w, r)
	}
}
