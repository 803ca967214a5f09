package http

import (
	"io"
	"net/http"

	"tidemark/internal/engine"
)

// errorURL returns the address of an error log, as the client of r can reach it.
func errorURL(r *http.Request, id string) string {
	switch {
	case id == "":
		return ""
	case r.TLS != nil:
		return "https://" + r.Host + engine.ErrorLogPath + id
	default:
		return "http://" + r.Host + engine.ErrorLogPath + id
	}
}

// errorLog shows a load's rejected rows. They are the user's text, which no browser may take for a page.
func (h *handler) errorLog(w http.ResponseWriter, r *http.Request) {
	session, err := h.login(w, r)
	if err != nil {
		challenge(w, err)
		return
	}
	defer session.Detach()
	text, found := session.ErrorLog(r.URL.Query().Get("file"))
	if !found {
		http.Error(w, "this user has no such error log; it may have expired, or be another user's, which needs ADMIN_PRIV", http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	if _, err := io.WriteString(w, text); err != nil {
		h.logger.Debug("cannot send an error log", "error", err)
	}
}
