package http

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/engine"
	"tidemark/internal/format/text"
	"tidemark/internal/server/lobby"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

const (
	commas    = "column_separator: ,"
	loadPath  = "/api/shop/t/_stream_load"
	plainRows = "CREATE TABLE t (id INT NOT NULL, name VARCHAR(8), fee DECIMAL(6,2) DEFAULT '9') DUPLICATE KEY(id)"
	versioned = `CREATE TABLE t (id INT, name VARCHAR(8), ver BIGINT) UNIQUE KEY(id) PROPERTIES ("function_column.sequence_col" = "ver")`
	hiddenSeq = `CREATE TABLE t (id INT, name VARCHAR(8)) UNIQUE KEY(id) PROPERTIES ("function_column.sequence_type" = "int")`
)

// fixture is a server whose database shop has one table, t.
type fixture struct {
	t       testing.TB
	server  *httptest.Server
	engine  *engine.Engine
	session *engine.Session
}

func newFixture(t testing.TB, create string) *fixture {
	t.Helper()
	logger := slog.New(slog.DiscardHandler)
	e, err := engine.Open(engine.Config{Dir: "data", FS: vfs.NewMem(), Workers: 3, Logger: logger})
	if err != nil {
		t.Fatal(err)
	}
	f := &fixture{t: t, engine: e, server: httptest.NewServer(NewHandler(e, logger, 9030, lobby.New(8))), session: e.NewSession("root", "127.0.0.1")}
	t.Cleanup(func() {
		f.server.Close()
		if err := e.Close(); err != nil {
			t.Error(err)
		}
	})
	f.run("CREATE DATABASE shop; USE shop; " + create)
	return f
}

// textSink joins values with "|" and rows with " ".
type textSink struct {
	columns []engine.Column
	text    []byte
}

func (s *textSink) Columns(columns []engine.Column) error {
	s.columns = columns
	return nil
}

func (s *textSink) Rows(batch *vector.Batch) error {
	for _, row := range batch.LiveRows(nil) {
		for i, column := range s.columns {
			s.text = append(types.AppendText(s.text, column.Type, batch.Columns[i].Value(int(row))), '|')
		}
		s.text[len(s.text)-1] = ' '
	}
	return nil
}

func (f *fixture) run(text string) string {
	f.t.Helper()
	statements, err := f.session.Parse(text)
	var sink textSink
	for i := 0; err == nil && i < len(statements); i++ {
		_, err = f.session.Execute(f.t.Context(), statements[i], &sink)
	}
	if err != nil {
		f.t.Fatalf("%s: %v", text, err)
	}
	return strings.TrimSuffix(string(sink.text), " ")
}

func (f *fixture) expect(query, want string) {
	f.t.Helper()
	if got := f.run(query); got != want {
		f.t.Errorf("%s:\n got %q\nwant %q", query, got, want)
	}
}

func (f *fixture) load(body string, headers ...string) loadReply {
	f.t.Helper()
	response := f.request(http.MethodPut, loadPath, body, headers)
	defer response.Body.Close()
	return f.decode(response)
}

func (f *fixture) request(method, path, body string, headers []string) *http.Response {
	f.t.Helper()
	request, err := http.NewRequestWithContext(f.t.Context(), method, f.server.URL+path, strings.NewReader(body))
	if err != nil {
		f.t.Fatal(err)
	}
	request.SetBasicAuth("root", "")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if request.Header.Set(name, value); name == "Host" {
			request.Host = value
		}
	}
	response, err := f.server.Client().Do(request)
	if err != nil {
		f.t.Fatal(err)
	}
	return response
}

func (f *fixture) decode(response *http.Response) (reply loadReply) {
	f.t.Helper()
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil || response.StatusCode != http.StatusOK {
		f.t.Fatalf("status %s, error %v", response.Status, err)
	}
	return reply
}

func (f *fixture) succeeds(reply loadReply) {
	f.t.Helper()
	if reply.Status != "Success" || reply.Message != "OK" {
		f.t.Fatalf("got %+v", reply)
	}
}

func (f *fixture) fails(reply loadReply, pattern string) {
	f.t.Helper()
	if reply.Status != "Fail" || !regexp.MustCompile(pattern).MatchString(reply.Message) {
		f.t.Errorf("got %s with %q, want a failure with %q", reply.Status, reply.Message, pattern)
	}
}

// rawLoad is a request whose bytes the test writes.
type rawLoad struct {
	*fixture
	*net.TCPConn
	replies *bufio.Reader
}

func (f *fixture) open(headers ...string) *rawLoad {
	f.t.Helper()
	address, _ := f.server.Listener.Addr().(*net.TCPAddr)
	conn, err := net.DialTCP("tcp", nil, address)
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(func() { conn.Close() })
	raw := &rawLoad{fixture: f, TCPConn: conn, replies: bufio.NewReader(conn)}
	raw.send("PUT " + loadPath + " HTTP/1.1\r\nHost: localhost\r\nAuthorization: Basic cm9vdDo=\r\n" + strings.Join(headers, "\r\n") + "\r\n\r\n")
	return raw
}

func (r *rawLoad) send(text string) {
	r.t.Helper()
	if _, err := io.WriteString(r, text); err != nil {
		r.t.Fatal(err)
	}
}

// reply reads the next response. That of "100 Continue" is empty.
func (r *rawLoad) reply() loadReply {
	r.t.Helper()
	if err := r.SetReadDeadline(time.Now().Add(time.Minute)); err != nil {
		r.t.Fatal(err)
	}
	response, err := http.ReadResponse(r.replies, nil)
	if err != nil {
		r.t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusContinue {
		return loadReply{}
	}
	return r.decode(response)
}

func TestLoadedRows(t *testing.T) {
	const names = "format: csv_with_names"
	cases := []struct {
		name, create, body string
		headers            []string
		want               string
	}{
		{"defaults", plainRows, "1\tab\t2.555\r\n\n2\t\t\n3.0\t\\N\t\\N", nil, "1|ab|2.56 2||NULL 3|NULL|NULL"},
		{"nothing", plainRows, "", []string{names}, ""},
		{"escapes", plainRows, "title\x02\r1\x01|a\n\x01|2\x02\r", []string{`column_separator: \x01|`, `line_delimiter: \x02\r`, "skip_lines: 1"}, "1|a\n|2.00"},
		{"quotes", plainRows, `"1","a,\"""",""` + "\n" + `2,"\N",3`, []string{commas, `enclose: "`, `escape: \`}, `1|a,""|NULL 2|\N|3.00`},
		{"by name", plainRows, "\ufeffNAME , id\nx,4\n", []string{commas, names}, "4|x|9.00"},
		{"by position", plainRows, "fee,name,key\nt,t,t\n4,x,5\n", []string{commas, names + "_and_types"}, "4|x|5.00"},
		{"computed", plainRows, "a,7,junk\n", []string{commas, "columns: name, id, x, twice = id * 2, fee = twice + 1, name = upper(name)"}, "7|A|15.00"},
		{"where", plainRows, "1,4\n2,5\n3,\\N\n", []string{commas, "columns: id, fee, fee = fee * 2", "where: fee > 8"}, "2|NULL|10.00"},
		{"late rows", versioned, "1,new,2\n1,old,1\n2,a,1\n2,b,1\n", []string{commas}, "1|new|2 2|b|1"},
		{"sign", versioned, "1,a,2,1\n1,b,1,0\n2,c,1,0\n", []string{commas, "hidden_columns: __DORIS_DELETE_SIGN__"}, "2|c|1"},
		{"no sign", plainRows, "1,a,2\n", []string{commas, "hidden_columns: __DORIS_DELETE_SIGN__"}, "1|a|2.00"},
		{"merge", versioned, "u,1,1\nu,2,1\nd,1,2\n\\N,3,1\n", []string{commas, "columns: op, id, ver", "merge_type: merge", "delete: op = 'd'"}, "2|NULL|1 3|NULL|1"},
		{"delete", versioned, "1,a,1\n", []string{commas, "merge_type: DELETE"}, ""},
		{"sequence field", hiddenSeq, "1,ten,10\n1,nine,9\n", []string{commas, "columns: id, name, at", "function_column.sequence_col: at"}, "1|ten"},
		{"sequence column", hiddenSeq, "1,10\n1,9\n", []string{commas, "function_column.sequence_col: name"}, "1|10"},
		{"zone", "CREATE TABLE t (id DATETIME)", "2026-05-01 23:00:00Z", []string{"timezone: +02:00"}, "2026-05-02 01:00:00"},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			f := newFixture(t, c.create)
			f.succeeds(f.load(c.body, c.headers...))
			f.expect("SELECT * FROM t ORDER BY id", c.want)
		})
	}
}

func TestRefusedLoadsWriteNothingAndFreeTheLabel(t *testing.T) {
	f := newFixture(t, plainRows)
	cases := []struct{ body, header, want string }{
		{"1,a,1\n\n2,b,lots\nx,c,1\n1\n", "", `^line 3: column 'fee': .*lots.* DECIMAL`},
		{"1,a,1\n,b,1\n3,far too long,1\n", "", `^line 2: Column 'id' cannot be null`},
		{"1,\"a\nb\",1\n2,ninebytes,1\n", `enclose: "`, `^line 3: column 'name': .*ninebytes.* too long`},
		{"1,a,1\n2,\"b,1\n", `enclose: "`, `^line 2: .*never closed`},
		{"1,\xff,1\n", "", `^line 1: .*UTF-8`},
		{"title\n1,a\n", "skip_lines: 1", `^line 2: expected 3 fields but found 2`},
		{"1;a;1\n", "", `column_separator: ;`},
		{"1,\"a,b\",1\n", "", `found 4.*enclose`},
		{"id,name,fee\n1,a,1\n", "", `^line 1: column 'id'.*csv_with_names`},
		{"id,ID\n1,1\n", "format: csv_with_names", `'ID' is given to two fields`},
		{"id,name,fee\r1,a,1\r", "format: csv_with_names", `^line 1: .*line_delimiter`},
		{"1,a,1\n" + strings.Repeat("x", text.MaxRowBytes+1), "", `^line 2: .*16 MiB`},
		{"1,2\n2,20000\n", "columns: id, n, fee = n * 1", `^line 2: column 'fee': .*20000`},
		{"1,a,1\n", "Merge-Type: DELETE", `header merge-type: .*did you mean merge_type`},
		{"1,a,1\n", "partial_column: true", `did you mean partial_columns`},
		{"1,a,1\n", "lable: a", `did you mean label`},
		{"1\n", "columns: id, fees = 1", `Unknown column 'fees'`},
		{"1\n", "columns: id, fee = cost", `Unknown column 'cost'`},
		{"a\n", "columns: name", `'id' is NOT NULL`},
		{"", "columns: id,,", `^header columns`},
		{"", "partitions: north", `north`},
		{"", "merge_type: DELETE", `Unique Key`},
		{"", "merge_type: MERGE", `"delete"`},
		{"", "function_column.sequence_col: id", `has no sequence`},
		{"", "label: two words", `two words`},
		{"", `line_delimiter: \x0`, `^header line_delimiter`},
		{"", "enclose: ,", `enclose must not`},
		{"", "timeout: soon", `^header timeout`},
		{"", "format: yaml", `^header format: .*yaml`},
		{"", "Content-Encoding: br", `^header content-encoding`},
		{"1,a,1\n2,b,2\n", "compress_type: gz", `cannot be read as gz`},
		{"", "group_commit: now", `^header group_commit`},
		{"", "partial_columns: true", `merge-on-write`},
		{"", "two_phase_commit: maybe", `^header two_phase_commit`},
		{"", "strict_mode: no", `^header strict_mode`},
		{"", "max_filter_ratio: 1.1", `^header max_filter_ratio`},
		{"", "Authorization: ", `Basic`},
		{"", "Authorization: Basic cm9vdDp4", `Access denied`},
		{"", "Origin: http://page.example", `cross-origin`},
		{"", "Host: page.example", `localhost or by an IP address`},
	}
	for _, c := range cases {
		headers := []string{commas, "label: again"}
		if c.header != "" {
			headers = append(headers, c.header)
		}
		f.fails(f.load(c.body, headers...), c.want)
	}
	f.succeeds(f.load("1,a,1", commas, "label: again", "strict_mode: TRUE", "max_filter_ratio: 0.0", "exec_mem_limit: 1"))
	f.expect("SELECT * FROM t", "1|a|1.00")
}

func TestReplyAndLabelClashes(t *testing.T) {
	f := newFixture(t, plainRows)
	running := f.open("label: L", commas, "comment: nightly", "where: id > 1", "Expect: 100-continue", "Transfer-Encoding: chunked")
	if reply := running.reply(); reply != (loadReply{}) {
		t.Fatalf("got %+v before the body", reply)
	}
	whileRunning := f.load("", "label: L")
	running.send("8\r\n1,a,1\n2,\r\n3\r\nb,2\r\n0\r\n\r\n")
	got := running.reply()
	if got.Status != "Success" || got.TxnID <= 0 || got.Label != "L" || got.Comment != "nightly" || got.TwoPhaseCommit != "false" ||
		got.NumberTotalRows != 2 || got.NumberLoadedRows != 1 || got.NumberUnselectedRows != 1 || got.LoadBytes != 11 {
		t.Errorf("got %+v", got)
	}
	for states, clash := range map[[2]string]loadReply{
		{"RUNNING", "PREPARE"}: whileRunning, {"FINISHED", "VISIBLE"}: f.load("3,c,3", commas, "label: L"),
	} {
		message := fmt.Sprintf("errCode = 2, detailMessage = Label [L] has already been used, relate to txn [%d], status [%s].", got.TxnID, states[1])
		if clash.Status != "Label Already Exists" || clash.ExistingJobStatus != states[0] || clash.TxnID != -1 || clash.Message != message {
			t.Errorf("got %+v", clash)
		}
	}
	f.expect("SELECT id FROM t", "2")
}

// manyChunks returns rows in which each of 1000 keys comes again and again, with the row's number.
func manyChunks(rows int) []string {
	lines := make([]string, rows)
	for i := range lines {
		lines[i] = fmt.Sprintf("%d,%d,7\n", i%1000, i)
	}
	return lines
}

func TestChunksApplyInOrder(t *testing.T) {
	f := newFixture(t, versioned)
	lines := manyChunks(300_000)
	reply := f.load(strings.Join(lines, ""), commas)
	if f.succeeds(reply); reply.NumberLoadedRows != 300_000 {
		t.Errorf("got %+v", reply)
	}
	f.expect("SELECT count(*), min(name), max(name) FROM t", "1000|299000|299999")

	random := rand.New(rand.NewPCG(1, 2))
	for first := len(lines) - 1; first > 0; first = random.IntN(first) / 2 * 2 {
		lines[first] = []string{"1,2\n", "x,2,3\n", "1,2,x\n"}[random.IntN(3)]
		f.fails(f.load(strings.Join(lines, ""), commas), fmt.Sprintf("^line %d: ", first+1))
	}
}

func TestLongComputedStringsLoadInPieces(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (id INT, name STRING) UNIQUE KEY(id)")
	const columns = "columns: id, n, pad, name = concat(n, repeat('x', if(n % 50000 < 500, 50000, 0)))"
	lines := manyChunks(150_500)
	reply := f.load(strings.Join(lines, ""), commas, columns, "where: id != 7")
	if f.succeeds(reply); reply.NumberLoadedRows != 150_349 {
		t.Errorf("got %+v", reply)
	}
	f.expect("SELECT count(*), min(left(name, 6)), sum(length(name) > 50000) FROM t", "999|149500|499")

	lines[100_400] = "x,1,7\n"
	f.fails(f.load(strings.Join(lines, ""), commas, columns), "^line 100401: ")
}

func TestABodyThatEndsEarlyAborts(t *testing.T) {
	f := newFixture(t, versioned)
	for _, rows := range []int{1, 100_000} {
		body := strings.Join(manyChunks(rows), "")
		for framing, prefix := range map[string]string{
			fmt.Sprint("Content-Length: ", len(body)+1): "", "Transfer-Encoding: chunked": fmt.Sprintf("%x\r\n", len(body)),
		} {
			load := f.open(commas, "label: cut", framing)
			load.send(prefix + body)
			if err := load.CloseWrite(); err != nil {
				t.Fatal(err)
			}
			f.fails(load.reply(), "cut off")
		}
	}
	f.expect("SELECT count(*) FROM t", "0")
}

func TestAnIdleLoadTimesOut(t *testing.T) {
	f := newFixture(t, plainRows)
	f.fails(f.open("label: idle", "timeout: 1", "Content-Length: 5").reply(), "timeout of 1s")
	f.succeeds(f.load("", "label: idle"))
}

func TestAClientThatSendsAllBeforeReadingGetsTheFailure(t *testing.T) {
	f := newFixture(t, plainRows)
	body := strings.Repeat("bad\n", 8<<20)
	for header, want := range map[string]string{commas: "^line 1", "format: yaml": "^header format"} {
		load := f.open(header, fmt.Sprint("Content-Length: ", len(body)))
		load.send(body)
		f.fails(load.reply(), want)
	}
}

func TestHealth(t *testing.T) {
	f := newFixture(t, plainRows)
	response := httptest.NewRecorder()
	f.server.Config.Handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/api/health", nil))
	const want = `{"msg":"success","code":0,"data":{"online_backend_num":1,"total_backend_num":1},"count":0}`
	if got := strings.Join(strings.Fields(response.Body.String()), ""); got != want {
		t.Errorf("got %s", got)
	}
}
