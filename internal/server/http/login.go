package http

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"tidemark/internal/access"
	"tidemark/internal/engine"
)

// strangerTime is how long a request without a login may take to send its body and to read the reply.
const strangerTime = 10 * time.Second

// hurry limits the time of a request that has not logged in.
func hurry(w http.ResponseWriter) {
	control, deadline := http.NewResponseController(w), time.Now().Add(strangerTime)
	_ = errors.Join(control.SetReadDeadline(deadline), control.SetWriteDeadline(deadline)) // they fail only on a closed connection
}

// public makes an endpoint that needs no login.
func public(serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		hurry(w)
		serve(w, r)
	}
}

// login returns a session of the user whom the request is from. The caller must detach it.
func (h *handler) login(w http.ResponseWriter, r *http.Request) (_ *engine.Session, err error) {
	defer func() {
		if err != nil {
			hurry(w)
		}
	}()
	user, password, ok := r.BasicAuth()
	if !ok {
		return nil, errors.New("the request has no Basic authorization; with curl, add -u root: for that user")
	}
	if err := h.origins.Check(r); err != nil {
		return nil, err
	}
	if password == "" {
		if err := checkDirect(r); err != nil {
			return nil, fmt.Errorf("a login without a password %w", err)
		}
	}
	return h.engine.Login(r.Context(), user, remoteHost(r), access.PasswordProof(password))
}

// challenge refuses a request in the way that makes a browser ask for a password.
func challenge(w http.ResponseWriter, reason error) {
	w.Header().Set("WWW-Authenticate", `Basic realm="Tidemark"`)
	http.Error(w, reason.Error(), http.StatusUnauthorized)
}

func remoteHost(r *http.Request) string {
	remote, _ := netip.ParseAddrPort(r.RemoteAddr)
	return remote.Addr().Unmap().WithZone("").String()
}

// checkDirect fails if the peer may be acting for a stranger, so that its being local proves nothing. A proxy does,
// and so does a browser for a web page. Such a page either has another origin, or has pointed its own host name at
// this address.
func checkDirect(r *http.Request) error {
	origin, site := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
	_, originHost, _ := strings.Cut(origin, "://")
	switch {
	case !isFixedHost(r.Host):
		return fmt.Errorf("must address the server as localhost or by an IP address, not as %q", r.Host)
	case origin != "" && originHost != r.Host, site == "cross-site", site == "same-site":
		return errors.New("cannot come from a web page of another origin")
	case r.Header.Get("Forwarded") != "", r.Header.Get("X-Forwarded-For") != "", r.Header.Get("X-Real-Ip") != "":
		return errors.New("cannot come through a proxy")
	}
	return nil
}

// isFixedHost reports whether no DNS server has a say in where host leads.
func isFixedHost(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	_, err := netip.ParseAddr(name)
	return err == nil || strings.EqualFold(name, "localhost")
}
