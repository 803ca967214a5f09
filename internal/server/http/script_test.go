package http

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
)

const runScript = "POST /api/script"

func (f *fixture) script(request scriptRequest) scriptReply {
	f.t.Helper()
	body, _ := json.Marshal(request)
	var reply envelope[scriptReply]
	if text := f.call(runScript, string(body)); json.Unmarshal([]byte(text), &reply) != nil {
		f.t.Fatalf("%s: got %.200s", body, text)
	}
	return reply.Data
}

func TestScripts(t *testing.T) {
	f := newFixture(t, plainRows)
	const three = `SELECT number FROM numbers("number" = "3") ORDER BY 1`
	for _, c := range []struct {
		text   string
		values []string
		limit  int
		// want has the rows of each result, with a + after those that are cut.
		want, failure string
	}{
		{text: "SELECT 9223372036854775807, 1.50, true, NULL, [1, 2], ''", limit: 1, want: `[["9223372036854775807","1.50","1",null,"[1, 2]",""]]`},
		{text: three, limit: 3, want: `[["0"],["1"],["2"]]`},
		{text: three + "; SELECT 5", limit: 2, want: `[["0"],["1"]]+[["5"]]`},
		{text: "SET @a = 4; USE shop; SELECT @a, database(); SELECT absent; SELECT 1", limit: 1, want: `[["4","shop"]]`, failure: "absent"},
		{text: "SELECT ?", values: []string{`'; DROP TABLE t; -- \`}, limit: 1, want: `[["'; DROP TABLE t; -- \\"]]`},
		{text: "SELECT ?", values: []string{}, limit: 1, failure: "there are 0 values"},
		{text: "SELECT 1; DROP TABLE shop.t", values: []string{}, limit: 1, failure: "must be one statement"},
		{text: "BEGIN; INSERT INTO shop.t VALUES (1, 'a', 1)", limit: 1, failure: "rolled back"},
		{text: "SELECT count(*) FROM shop.t", limit: 1, want: `[["0"]]`},
		{text: strings.Repeat("SELECT 1;", maxScriptStatements+1), limit: 1, failure: "the limit is 100"},
	} {
		reply, got := f.script(scriptRequest{Text: c.text, Values: c.values, Limit: c.limit}), ""
		for _, result := range reply.Results {
			if got += string(result.Rows); result.Truncated {
				got += "+"
			}
		}
		if got != c.want || (reply.Error == "") != (c.failure == "") || !strings.Contains(reply.Error, c.failure) {
			t.Errorf("%.80s: got %s and the error %q, want %s and %q", c.text, got, reply.Error, c.want, c.failure)
		}
	}
	f.expectCode(http.StatusUnauthorized, "cross-origin", runScript, `{"sql": "SELECT 1"}`, "Sec-Fetch-Site: same-site")
	f.expectCode(http.StatusUnauthorized, "without a password", runScript, `{"sql": "SELECT 1"}`, "Host: rebound.example")
}

func TestAScriptsResultsShareOneLimitOfBytes(t *testing.T) {
	const tenMegabytes = `SELECT number, repeat('x', 1000000) FROM numbers("number" = "10");`
	results := newFixture(t, plainRows).script(scriptRequest{Text: strings.Repeat(tenMegabytes, 3), Limit: 100}).Results
	for i, want := range []int{10, 6, 0} {
		var rows [][]string
		if err := json.Unmarshal(results[i].Rows, &rows); err != nil || len(rows) != want || results[i].Truncated != (want < 10) {
			t.Errorf("result %d has %d rows, want %d; truncated %t, error %v", i, len(rows), want, results[i].Truncated, err)
		}
	}
}

func TestTheConsolesFiles(t *testing.T) {
	f := newFixture(t, plainRows)
	for path, mediaType := range map[string]string{"/": "text/html", "/console/pages/query.js": "text/javascript", "/console/base.css": "text/css"} {
		response := f.request(http.MethodGet, path, "", []string{"Authorization: "})
		response.Body.Close()
		policy := response.Header.Get("Content-Security-Policy")
		if !strings.HasPrefix(response.Header.Get("Content-Type"), mediaType) || !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s: got %s with %v", path, response.Status, response.Header)
		}
	}
	for _, path := range []string{"/console/", "/console/pages", "/console/..%2Fconsole.go"} {
		response := f.request(http.MethodGet, path, "", nil)
		if response.Body.Close(); response.StatusCode != http.StatusNotFound {
			t.Errorf("%s: got %s", path, response.Status)
		}
	}
}
