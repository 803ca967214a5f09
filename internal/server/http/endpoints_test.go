package http

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"
)

// call returns the reply to a request, which is written as "METHOD path", without white space outside its strings.
func (f *fixture) call(request, body string, headers ...string) string {
	f.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	response := f.request(method, path, body, headers)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err == nil {
		text, err = json.Marshal(json.RawMessage(text))
	}
	if err != nil || response.StatusCode != http.StatusOK {
		f.t.Fatalf("%s: status %s, error %v", request, response.Status, err)
	}
	return string(text)
}

func (f *fixture) expectData(request, body, want string) {
	f.t.Helper()
	if got := f.call(request, body); got != `{"msg":"success","code":0,"data":`+want+`,"count":0}` {
		f.t.Errorf("%s %s:\n got %s\nwant %s", request, body, got, want)
	}
}

func (f *fixture) expectCode(code int, reason, request, body string, headers ...string) {
	f.t.Helper()
	if got := f.call(request, body, headers...); !strings.Contains(got, fmt.Sprintf(`"code":%d,`, code)) || !strings.Contains(got, reason) {
		f.t.Errorf("%s %.80s %v: got %.200s, want code %d for %q", request, body, headers, got, code, reason)
	}
}

const (
	secondPhase = "PUT /api/shop/_stream_load_2pc"
	runSQL      = "POST /api/query/default_cluster/shop"
)

// expectDecision compares the reply with "Success: " or "Fail: " and a text, in which N stands for the id.
func (f *fixture) expectDecision(operation string, id int64, want string) {
	f.t.Helper()
	status, text, _ := strings.Cut(strings.Replace(want, "[N]", fmt.Sprintf("[%d]", id), 1), ": ")
	if status == "Fail" {
		text = "errCode = 2, detailMessage = " + text
	}
	want = fmt.Sprintf(`{"status":%q,"msg":%q}`, status, text)
	if got := f.call(secondPhase, "", "txn_operation: "+operation, fmt.Sprint("txn_id: ", id)); got != want {
		f.t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestSecondPhases(t *testing.T) {
	f := newFixture(t, plainRows+"; CREATE DATABASE other")
	kept, undone := f.load("1\ta\t1", "two_phase_commit: TRUE", "label: kept"), f.load("2\tb\t2", "two_phase_commit: true")
	if clash := f.load("", "label: kept"); clash.ExistingJobStatus != "PRECOMMITTED" || !strings.HasSuffix(clash.Message, "status [PRECOMMITTED].") {
		t.Errorf("got %+v", clash)
	}
	for want, got := range map[string]string{
		"not found":       f.call("PUT /api/other/_stream_load_2pc", "", "txn_operation: commit", fmt.Sprint("txn_id: ", kept.TxnID)),
		"has the label":   f.call(secondPhase, "", "txn_operation: commit", "label: none"),
		"txn_id or label": f.call(secondPhase, "", "txn_operation: commit"),
		"header txn_id":   f.call(secondPhase, "", "txn_operation: commit", "txn_id: one"),
		"txn_operation":   f.call(secondPhase, "", "label: kept"),
		"Access denied":   f.call(secondPhase, "", "txn_operation: abort", "label: kept", "Authorization: Basic cm9vdDp4"),
	} {
		if !strings.HasPrefix(got, `{"status":"Fail"`) || !strings.Contains(got, want) {
			t.Errorf("got %s, want a failure with %q", got, want)
		}
	}
	f.expect("SELECT count(*) FROM t", "0")
	f.expectDecision("commit", kept.TxnID, "Success: transaction [N] commit successfully.")
	f.expectDecision("commit", kept.TxnID, "Fail: transaction [N] is already visible, not pre-committed.")
	f.expectDecision("abort", kept.TxnID, "Fail: transaction [N] is already VISIBLE, could not abort.")
	f.expectDecision("abort", undone.TxnID, "Success: transaction [N] abort successfully.")
	f.expectDecision("abort", undone.TxnID, "Fail: transaction [N] is already aborted, abort reason: User Abort")
	f.expectDecision("commit", undone.TxnID, "Fail: transaction [N] is already aborted. abort reason: User Abort")
	f.expectDecision("commit", 1<<40, "Fail: transaction [N] not found")
	f.expect("SELECT id FROM t", "1")
}

func TestAbortingALoadThatIsStillReceiving(t *testing.T) {
	const state = "GET /api/shop/get_load_state?label=slow"
	f := newFixture(t, plainRows)
	f.expectData(state, "", `"UNKNOWN"`)
	slow := f.open("label: slow", "Transfer-Encoding: chunked", "Expect: 100-continue")
	slow.reply()
	slow.send("6\r\n1\ta\t1\n\r\n")
	f.expectData(state, "", `"PREPARE"`)
	var id int64
	if _, err := fmt.Sscanf(f.run("SHOW TRANSACTION WHERE LABEL = 'slow'"), "%d|slow|127.0.0.1|PREPARE", &id); err != nil {
		t.Fatal(err)
	}
	f.expectDecision("commit", id, "Fail: transaction [N] is prepare, not pre-committed.")
	f.expectDecision("abort", id, "Success: transaction [N] abort successfully.")
	f.expectData(state, "", `"ABORTED"`)
	f.succeeds(f.load("2\tb\t2", "label: slow"))
	f.fails(slow.reply(), "aborted: User Abort")
	f.expectData(state, "", `"VISIBLE"`)
	f.expect("SELECT id FROM t", "2")
}

func TestWhatConnectorsAsk(t *testing.T) {
	f := newFixture(t, `CREATE TABLE t (day DATE COMMENT 'a "day"', fee DECIMAL(10,0) SUM) AGGREGATE KEY(day)`)
	_, port, _ := strings.Cut(f.server.Listener.Addr().String(), ":")
	const schema = `{"status":200,"keysType":"AGG_KEYS","properties":[{"name":"day","type":"DATEV2","comment":"a \"day\"","aggregation_type":""},` +
		`{"name":"fee","type":"DECIMAL64","comment":"","aggregation_type":"SUM","precision":"10","scale":"0"}],"generation":"4.0"}`
	f.expectData("GET /api/shop/t/_schema", "", schema)
	f.expectData("GET /api/internal/shop/t/_schema", "", schema)
	f.expectCode(1, "no catalog", "GET /api/hive/shop/t/_schema", "")
	f.expectCode(0, "success", "GET /api/bootstrap", "", "Authorization: ")
	f.expectCode(0, `[{"ip":"::1","http_port":80,"is_alive":true}]`, "GET /api/backends?is_alive=true", "", "Host: [::1]")
	f.expectCode(0, `[["127.0.0.1","`+port+`","9030","-1","true"]]`, "GET /rest/v2/manager/node/frontends", "")
	f.expectCode(0, `[["127.0.0.1","`+port+`","true",`, "GET /rest/v2/manager/node/backends", "")
	const light = "GET /api/enable_light_schema_change/shop/t"
	f.expectData(light, `{"isDropColumn":true,"columnName":"fee"}`, "{}")
	f.expectCode(1, "part of the key", light, `{"isDropColumn":true,"columnName":"DAY"}`)
	f.expectCode(403, "the body", light, "")
	f.expectCode(403, "label", "GET /api/shop/get_load_state", "")
	for _, request := range []string{
		"GET /api/shop/t/_schema", "GET /api/backends", "GET /rest/v2/manager/node/frontends", "GET /rest/v2/manager/node/backends",
		"GET /api/shop/get_load_state?label=a", light, runSQL,
	} {
		f.expectCode(401, "Basic", request, "", "Authorization: ")
		f.expectCode(401, "localhost or by an IP address", request, "", "Host: page.example")
	}
}

func TestQueries(t *testing.T) {
	f := newFixture(t, plainRows)
	f.expectData(runSQL, `{"stmt": "SELECT id FROM t"}`, `{"type":"result_set","meta":[{"name":"id","type":"INT"}],"data":[]}`)
	f.expectData(runSQL, `{"stmt": "INSERT INTO t VALUES (1, 'a\"', 0.5), (2, NULL, -1);"}`, `{"type":"exec_status"}`)
	f.expectCode(0, `"data":[[1,"a\"",0.50,true,"2020-01-02",1.5,"Infinity",null],[2,null,-1.00,false,`, runSQL,
		`{"stmt": "SELECT *, id = 1, DATE '2020-01-02', 1.5e0, CAST('inf' AS DOUBLE), to_bitmap(id) FROM t ORDER BY id"}`)
	f.expectCode(0, `"data":[[2]],"truncated":true}`, runSQL, `{"stmt": "SELECT id FROM t ORDER BY id DESC", "limit": 1}`)
	f.expectCode(0, `"data":[[2]]}`, runSQL, `{"stmt": "SELECT max(id) FROM t", "limit": 1}`)
	if got := f.call(runSQL, `{"stmt": "SELECT 7 FROM numbers('number' = '1000000000000')"}`); strings.Count(got, "[7]") != defaultResultRows {
		t.Errorf("got %.200s", got)
	}
	f.expectCode(1, "larger than the limit", runSQL, `{"stmt": "SELECT repeat('x', 100000) FROM numbers('number' = '200')"}`)
	f.expectCode(1, "outlast its request", runSQL, `{"stmt": "BEGIN"}`)
	f.expectCode(1, "nowhere", "POST /api/query/internal/nowhere", `{"stmt": "SELECT 1"}`)
	const drop = `{"stmt": "DROP TABLE t"`
	for body, reason := range map[string]string{
		`{"stmt": "DROP TABLE t; SELECT 1"}`: "one statement",
		`{}`:                                 "no stmt",
		drop + `, "limit": 100001}`:          "limit must be",
		drop + `, "is_sync": false}`:         "is_sync",
		drop + "}" + strings.Repeat(" ", maxRequestBytes): "longer than the limit",
	} {
		f.expectCode(403, reason, runSQL, body)
	}
	for _, page := range []string{"Origin: http://page.example", "Origin: null", "Origin: http://127.0.0.1:1", "Sec-Fetch-Site: same-site"} {
		f.expectCode(401, "cross-origin", runSQL, drop+"}", page)
	}
	f.expect("SELECT count(*) FROM t", "2")
}

func TestAQueryCanBeListedAndKilled(t *testing.T) {
	f := newFixture(t, plainRows)
	var asking sync.WaitGroup
	defer asking.Wait()
	asking.Go(func() {
		f.expectCode(1, `"Error"`, runSQL, `{"stmt": "SELECT sum(number) FROM numbers('number' = '1000000000000000')"}`)
	})
	id := ""
	for ; id == ""; time.Sleep(time.Millisecond) {
		id = f.run("SELECT id FROM information_schema.processlist WHERE info LIKE 'SELECT sum%'")
	}
	f.run("KILL " + id)
}
