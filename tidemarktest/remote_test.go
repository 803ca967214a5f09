package tidemarktest_test

import (
	"database/sql"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"tidemark"
	"tidemark/tidemarktest"
)

// fault is what a proxy does with one request.
type fault func(server http.Handler, w http.ResponseWriter, r *http.Request)

func pass(server http.Handler, w http.ResponseWriter, r *http.Request) { server.ServeHTTP(w, r) }

func loseRequest(http.Handler, http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func loseReply(server http.Handler, _ http.ResponseWriter, r *http.Request) {
	server.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

func cutBody(server http.Handler, w http.ResponseWriter, r *http.Request) {
	r.Body = io.NopCloser(io.LimitReader(r.Body, r.ContentLength/2))
	loseReply(server, w, r)
}

func unavailable(_ http.Handler, w http.ResponseWriter, _ *http.Request) {
	w.WriteHeader(http.StatusServiceUnavailable)
}

func wrongPassword(server http.Handler, w http.ResponseWriter, r *http.Request) {
	r.SetBasicAuth("loader", "changed")
	server.ServeHTTP(w, r)
}

// faultyProxy applies the faults to the requests that have rows, and then repeats the last.
func faultyProxy(t *testing.T, address string, faults []fault) string {
	server := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	server.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {}
	var mu sync.Mutex
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next := pass
		if mu.Lock(); r.ContentLength > 0 {
			next, faults = faults[0], faults[min(1, len(faults)-1):]
		}
		mu.Unlock()
		next(server, w, r)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

func TestRemoteAppenderLoadsOnce(t *testing.T) {
	server := tidemarktest.Start(t)
	db, err := sql.Open("mysql", server.DSN)
	check(err)
	defer db.Close()
	_, err = db.Exec("CREATE USER loader IDENTIFIED BY 'test-only'")
	check(err)
	_, err = db.Exec("GRANT LOAD_PRIV ON test.* TO loader")
	check(err)
	for name, c := range map[string]struct {
		faults   []fault
		patience time.Duration
		value    any
		stored   int
		fails    string
	}{
		"lost_requests":     {faults: []fault{loseRequest, unavailable, cutBody, pass}, stored: 1000},
		"lost_replies":      {faults: []fault{loseReply, loseReply, pass}, stored: 1000},
		"no_reply_ever":     {faults: []fault{loseReply}, patience: 2 * time.Second, stored: 1000, fails: "outcome is unknown"},
		"refused_meanwhile": {faults: []fault{loseReply, wrongPassword}, stored: 1000, fails: "outcome is unknown"},
		"bad_row":           {faults: []fault{loseReply, pass}, value: "many", fails: "'many' is not a valid INT"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := db.Exec("CREATE TABLE " + name + " (id INT, n INT) DUPLICATE KEY (id)")
			check(err)
			remote := tidemark.Remote{Address: faultyProxy(t, server.HTTPAddr, c.faults), User: "loader", Password: "test-only", Patience: c.patience}
			appender, err := remote.Appender(t.Context(), "test."+name)
			check(err)
			for id := range 1000 {
				check(appender.Append(id, c.value))
			}
			err = appender.Close()
			if (err == nil) != (c.fails == "") || err != nil && !strings.Contains(err.Error(), c.fails) ||
				errors.Is(err, tidemark.ErrUnknownOutcome) != (c.fails == "outcome is unknown") {
				t.Errorf("got %v, want %q", err, c.fails)
			}
			var stored int
			if check(db.QueryRow("SELECT count(*) FROM " + name).Scan(&stored)); stored != c.stored {
				t.Errorf("%d rows are stored, want %d", stored, c.stored)
			}
		})
	}
	for _, c := range []struct{ password, table, column, want string }{
		{"", "test.absent", "id", "absent"},
		{"", "test.bad_row", "typo", "Unknown column 'typo'"},
		{"", "bad_row", "id", "database.table"},
		{"wrong", "test.bad_row", "id", "Access denied"},
	} {
		_, err := tidemark.Remote{Address: server.HTTPAddr, Password: c.password}.Appender(t.Context(), c.table, c.column)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%v: got %v", c, err)
		}
	}
}
