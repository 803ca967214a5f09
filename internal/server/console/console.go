// Package console holds the web console's files. They are the same for everybody: all that the page shows, it asks of
// the HTTP API with its user's own login.
package console

import (
	"embed"
	"net/http"
	"path"
)

//go:embed assets
var assets embed.FS

// policy lets the page load only its own files, speak only to its own server, and turn no text into markup or code.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// mediaTypes does not depend on the system's table, which may call a script plain text.
var mediaTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// ServePage sends the console's one page.
func ServePage(w http.ResponseWriter, r *http.Request) { serve(w, r, "index.html") }

// ServeAsset sends the file that the route's wildcard "name" gives.
func ServeAsset(w http.ResponseWriter, r *http.Request) { serve(w, r, r.PathValue("name")) }

func serve(w http.ResponseWriter, r *http.Request, name string) {
	content, err := assets.ReadFile("assets/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	header := w.Header()
	header.Set("Content-Type", mediaTypes[path.Ext(name)])
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-cache")
	_, _ = w.Write(content) // it fails only if the browser has gone
}
