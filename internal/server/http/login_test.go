package http

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func basic(credentials string) string {
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(credentials))
}

// asRemote hands the handler a request that claims to be from another machine, and returns the reply's body.
func (f *fixture) asRemote(route, body string, headers ...string) string {
	method, path, _ := strings.Cut(route, " ")
	request, reply := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	f.server.Config.Handler.ServeHTTP(reply, request)
	return reply.Body.String()
}

func TestEveryRouteIsChecked(t *testing.T) {
	const open, anyAccount = "needs no login", "needs no privilege"
	// The others have what they tell a user with no grants.
	rules := map[string]string{
		"GET /{$}": open, "GET /console/{name...}": open, "GET /api/health": open, "GET /api/bootstrap": open,
		"GET /metrics": anyAccount, "GET /api/backends": anyAccount,
		"GET /rest/v2/manager/node/frontends": anyAccount, "GET /rest/v2/manager/node/backends": anyAccount,

		"PUT /api/{db}/{table}/_stream_load":      "needs LOAD_PRIV",
		"PUT /api/{db}/_stream_load_2pc":          "needs LOAD_PRIV",
		"PUT /api/{db}/{table}/_stream_load_2pc":  "needs LOAD_PRIV",
		"GET /api/{db}/get_load_state":            "needs LOAD_PRIV",
		"GET /api/_load_error_log":                "no such error log",
		"GET /api/{db}/{table}/_schema":           "needs SELECT_PRIV",
		"GET /api/{catalog}/{db}/{table}/_schema": "needs SELECT_PRIV",
		"POST /api/query/{catalog}/{db}":          "needs SELECT_PRIV",
		"POST /api/script":                        "needs SELECT_PRIV",
		lightChangeRoute:                          "needs SELECT_PRIV or ALTER_PRIV",
	}
	f := newFixture(t, plainRows+"; CREATE USER nobody IDENTIFIED BY 'pw'")
	waiting := f.load("1,secret,1\nsecret\n", commas, "label: a", "two_phase_commit: true", "max_filter_ratio: 0.5")
	_, logQuery, _ := strings.Cut(waiting.ErrorURL, "?")
	fill := strings.NewReplacer("{$}", "", "{name...}", "mark.svg", "{catalog}", "internal", "{db}", "shop", "{table}", "t")
	for pattern := range (&handler{engine: f.engine}).routes() {
		ask := func(headers ...string) string {
			return f.asRemote(fill.Replace(pattern)+"?label=a&"+logQuery, `{"stmt": "SELECT * FROM t", "sql": "SELECT * FROM shop.t"}`, append(headers, "label: a", "txn_operation: commit")...)
		}
		rule, known := rules[pattern]
		if !known {
			t.Errorf("%s needs a check, and a rule in this test", pattern)
			continue
		}
		if got := ask(); strings.Contains(got, "no Basic authorization") == (rule == open) {
			t.Errorf("%s, with no login: got %s", pattern, got)
		}
		if got := ask(basic("nobody:wrong")); strings.Contains(got, "Access denied for user") == (rule == open) {
			t.Errorf("%s, with a wrong password: got %s", pattern, got)
		}
		got := ask(basic("nobody:pw"))
		if free := rule == open || rule == anyAccount; free && strings.Contains(got, "denied") || !free && !strings.Contains(got, rule) ||
			strings.Contains(got, "secret") {
			t.Errorf("%s, with no grants: got %s", pattern, got)
		}
	}
	f.expectDecision("abort", waiting.TxnID, "Success: transaction [N] abort successfully.")
}

func TestATransactionIsItsTablesLoaders(t *testing.T) {
	f := newFixture(t, plainRows+"; CREATE TABLE u (k INT); CREATE USER ann; GRANT LOAD_PRIV ON shop.u TO ann")
	id := fmt.Sprint("txn_id: ", f.load("1,a,1", commas, "label: a", "two_phase_commit: true").TxnID)
	const show = `{"stmt": "SHOW TRANSACTION WHERE LABEL = 'a'"}`
	for _, want := range []string{"needs LOAD_PRIV", "commit successfully"} {
		if got := f.call(runSQL, show, basic("ann:")); strings.Contains(got, "PRECOMMITTED") != (want == "commit successfully") {
			t.Errorf("got %s", got)
		}
		if got := f.call(secondPhase, "", basic("ann:"), id, "txn_operation: commit"); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
		f.run("GRANT LOAD_PRIV ON shop.t TO ann")
	}
}

func TestNoStrangerUsesAnAccountWithoutAPassword(t *testing.T) {
	f := newFixture(t, plainRows+"; CREATE USER ann IDENTIFIED BY 'pw'")
	for _, header := range []string{"Host: rebound.example", "Origin: https://page.example", "Origin: null", "Sec-Fetch-Site: cross-site", "X-Forwarded-For: 192.0.2.1"} {
		f.expectCode(http.StatusUnauthorized, "without a password", "GET /api/backends", "", header)
		f.expectCode(0, "backends", "GET /api/backends", "", header, basic("ann:pw"))
	}
	f.expectCode(http.StatusUnauthorized, "cross-origin", runSQL, `{"stmt": "SELECT 1"}`, "Origin: https://page.example", basic("ann:pw"))
	if got := f.asRemote("GET http://127.0.0.1/api/backends", "", basic("root:")); !strings.Contains(got, "loopback only") {
		t.Errorf("got %s", got)
	}
}

func TestMetrics(t *testing.T) {
	f := newFixture(t, plainRows+"; INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 2); SELECT 1")
	f.succeeds(f.load("3,c,3\nbad\n", commas, "max_filter_ratio: 0.5"))
	f.fails(f.load("bad\n", commas), ".")
	f.call(runSQL, `{"stmt": "SELECT absent"}`)
	response := f.request(http.MethodGet, "/metrics", "", []string{"Authorization: "})
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	for _, line := range []string{
		`statement_seconds_count{kind="query"} 2`, `statement_errors_total{kind="query"} 1`, "affected_rows_total 2", "load_seconds_count 2",
		"load_errors_total 1", `load_rows_total{outcome="loaded"} 1`, `load_rows_total{outcome="rejected"} 2`, "commits_total 2",
		"failed_tablets 0", `jobs{state="RUNNING"} 0`,
	} {
		if !strings.Contains(string(page), "\ntidemark_"+line+"\n") {
			t.Errorf("the page lacks %s", line)
		}
	}
}
