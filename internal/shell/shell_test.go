package shell

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"tidemark/internal/client"
	"tidemark/internal/engine"
	"tidemark/internal/server"
	"tidemark/internal/shell/output"
	"tidemark/internal/sql"
)

type fixture struct {
	*testing.T
	Config
}

func newFixture(t *testing.T) *fixture {
	const anyPort = "127.0.0.1:0"
	config := engine.Config{Dir: t.TempDir(), MemoryLimit: 1 << 30, Workers: 2, Logger: slog.New(slog.DiscardHandler)}
	node, err := server.Start(server.Config{Engine: config, MySQLAddr: anyPort, HTTPAddr: anyPort})
	f := &fixture{T: t}
	f.check(err)
	t.Cleanup(func() { f.check(node.Stop()) })
	f.Config = Config{Address: node.MySQLAddr(), Login: client.Login{User: "root"}, Output: output.Options{Format: output.CSV, NoHeader: true}}
	f.expect("CREATE DATABASE shop; CREATE TABLE shop.orders (id INT, `order` INT, owner STRING) DUPLICATE KEY(id)", "", "")
	f.Database = "shop"
	return f
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// run returns the results of a script, and its remarks followed by its error.
func (f *fixture) run(script io.Reader) (results, remarks string, err error) {
	var out, complaints bytes.Buffer
	config := f.Config
	config.Out, config.Err = &out, &complaints
	if err = RunScripts(f.Context(), config, []io.Reader{script}); err != nil {
		complaints.WriteString(err.Error())
	}
	return out.String(), complaints.String(), err
}

func (f *fixture) expect(script, results, remarks string) {
	f.Helper()
	out, complaints, _ := f.run(strings.NewReader(script))
	if out != results || !strings.Contains(complaints, remarks) || remarks == "" && complaints != "" {
		f.Errorf("%s\ngot  %q and %q\nwant %q and %q", script, out, complaints, results, remarks)
	}
}

func TestScripts(t *testing.T) {
	f := newFixture(t)
	f.expect("\uFEFFSELECT ';' -- ;\n; SELECT 2\\g SELECT 3\\c SELECT 4", ";\n2\n4\n", "")
	f.expect(`SET sql_mode = 'NO_BACKSLASH_ESCAPES'; SELECT 'a\'; SELECT 2`, "a\\\n2\n", "")
	f.expect("SELECT 1; exit; SELECT 2", "1\n", "")
	f.expect("SELECT 1;\n\n# why\nSELECT nothing;\nSELECT 2", "1\n", "line 4: error 1054: ")
	f.expect("SELECT 1;\nSELECT 2; SELECT (;", "1\n2\n", "line 2: error 1064: syntax error at line 2, column 19:")
	f.expect("\nSELECT 1,\n  'open; SELECT 2", "", "line 2: error 1064: syntax error at line 3, column 3:")
	f.expect(`SELECT 1\x`, "", `line 1: \x is no command`)
	f.expect("BEGIN; INSERT INTO orders (id) VALUES (1)", "", "ended inside a transaction")
	f.expect("SELECT count(*) FROM orders", "0\n", "")
	f.expect("SET autocommit = 0; INSERT INTO orders (id) VALUES (1);\nROLLBACK", "", "line 2: warning 1196: ")

	f.Force, f.Timing = true, true
	f.expect("SELECT a; SELECT 1; SELECT b", "1\n", "2 statements failed")
	f.expect("INSERT INTO orders (id) VALUES (2), (3)", "", "line 1: OK, 2 rows affected (")
}

func TestStatementCutOffByAFailedReadIsNotRun(t *testing.T) {
	f := newFixture(t)
	broken := errors.New("broken")
	if _, _, err := f.run(io.MultiReader(strings.NewReader("INSERT INTO orders (id) VALUES (1); DELETE FROM orders"), iotest.ErrReader(broken))); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
	f.expect("SELECT id FROM orders", "1\n", "")
	if _, remarks, _ := f.run(strings.NewReader("\nSELECT '" + strings.Repeat("x", maxStatement))); !strings.Contains(remarks, "line 2: the statement is longer") {
		t.Errorf("got %q", remarks)
	}
}

func TestJSONKeepsTypesAndDigits(t *testing.T) {
	f := newFixture(t)
	f.Output = output.Options{Format: output.JSONLines}
	f.expect(`SELECT CAST('170141183460469231731687303715884105727' AS LARGEINT) l, 12345678901234567890.1230 d, CAST(0.1 AS FLOAT) f,
		1 < 2 b, CAST(1 AS TINYINT) t, '12' s, 'null' w, NULL n, DATE '2031-02-03' day, CAST('nan' AS DOUBLE) nan`,
		`{"l":170141183460469231731687303715884105727,"d":12345678901234567890.1230,"f":0.1,"b":true,"t":1,"s":"12","w":"null","n":null,"day":"2031-02-03","nan":"NaN"}`+"\n", "")
	f.expect(`SELECT array('a", "b', '\n\\', NULL) a, map(1, true) m, array(CAST('inf' AS DOUBLE), 0.5) d, array(DATE '2031-02-03') days, '[1]' s`,
		`{"a":["a\", \"b","\n\\",null],"m":{"1":true},"d":["Infinity",0.5],"days":["2031-02-03"],"s":"[1]"}`+"\n", "")
	f.expect(`SELECT v, v['s'] s, named_struct('j', CAST('[1.50]' AS JSON), 'b', false) r FROM (SELECT CAST('{"s": "12"}' AS VARIANT) v) t`,
		`{"v":{"s":"12"},"s":"12","r":{"j":[1.50],"b":false}}`+"\n", "")
	f.expect("SELECT unhex('ff') raw", "", "row 1 of the column raw is not UTF-8")
	f.expect("SELECT array(unhex('ff')) raw", "", "row 1 of the column raw is not UTF-8")
}

func TestLoadDataSendsTheNamedFile(t *testing.T) {
	f := newFixture(t)
	dir := t.TempDir()
	f.check(os.WriteFile(filepath.Join(dir, "rows"), []byte(strings.Repeat("1\t2\tsomebody\n", 50_000)), 0o600))
	load := func(name string) string {
		return "LOAD DATA LOCAL INFILE " + sql.Mode{}.QuoteString(filepath.Join(dir, name)) + " INTO TABLE orders;"
	}
	f.expect(load("absent"), "", "no such file")
	f.expect(load("."), "", "nothing was loaded")
	f.expect(load("rows")+"SELECT count(*) FROM orders", "50000\n", "")
}

const endless = `SELECT number FROM numbers("number" = "1000000000000")`

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(data []byte) (int, error) { return w(data) }

func TestEndlessResultIsStreamedUntilItIsUnwanted(t *testing.T) {
	f := newFixture(t)
	full := errors.New("the disk is full")
	f.Out = writerFunc(func([]byte) (int, error) { return 0, full })
	if err := RunScripts(t.Context(), f.Config, []io.Reader{strings.NewReader(endless)}); !errors.Is(err, full) {
		t.Errorf("got %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	f.Out = writerFunc(func(data []byte) (int, error) {
		cancel()
		return len(data), nil
	})
	if err := RunScripts(ctx, f.Config, []io.Reader{strings.NewReader(endless + "; DROP TABLE orders")}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	f.expect("SHOW TABLES", "orders\n", "")
}

// dropRepliesToInserts relays connections to the server, but hangs up in place of the reply to an INSERT.
func (f *fixture) dropRepliesToInserts() (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.check(err)
	f.Cleanup(func() { listener.Close() })
	target := f.Address
	relay := func(near net.Conn) {
		defer near.Close()
		far, err := net.Dial("tcp", target)
		if err != nil {
			return
		}
		defer far.Close()
		var inserted atomic.Bool
		go io.Copy(writerFunc(func(data []byte) (int, error) { //nolint:errcheck // it ends with the connection
			inserted.Store(bytes.Contains(data, []byte("INSERT")))
			return far.Write(data)
		}), near)
		_, _ = io.Copy(writerFunc(func(data []byte) (int, error) {
			if inserted.Load() {
				return 0, io.ErrClosedPipe
			}
			return near.Write(data)
		}), far)
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go relay(near)
		}
	}()
	return listener.Addr().String()
}

func TestWriteWithALostReplyIsNotSentAgain(t *testing.T) {
	f := newFixture(t)
	f.Address, f.Force = f.dropRepliesToInserts(), true
	out, remarks, err := f.run(strings.NewReader("INSERT INTO orders (id) VALUES (1); SELECT 2"))
	if !errors.Is(err, client.ErrNoAnswer) || out != "" || !strings.Contains(remarks, "may or may not have taken effect") {
		t.Errorf("got %q and %q", out, remarks)
	}
	f.expect("SELECT id FROM orders", "1\n", "")
}

func TestCompletion(t *testing.T) {
	f := newFixture(t)
	f.expect("CREATE TABLE `odd one` (ox INT, Oxen INT); CREATE DATABASE other; CREATE TABLE other.things (owl INT)", "", "")
	s := &shell{Config: f.Config}
	var err error
	s.session, err = s.connect(t.Context())
	f.check(err)
	defer s.session.Close()
	for _, c := range []struct{ typed, head, choices string }{
		{"sel|", "", "select"},
		{"SELECT 1; SEL|", "SELECT 1; ", "SELECT"},
		{"use ot|", "use ", "other"},
		{"SELECT * FROM ORD|", "SELECT * FROM ", "orders"},
		{"SELECT * FROM od|", "SELECT * FROM ", "`odd one`"},
		{"SELECT * FROM `odd o|", "SELECT * FROM ", "`odd one`"},
		{"SELECT *\nFROM\nother.|", "other.", "things"},
		{"SELECT ow| FROM orders", "SELECT ", "owner"},
		{"SELECT ow| FROM orders, other.things", "SELECT ", "owl owner"},
		{"SELECT o.| FROM other.things t JOIN orders AS o", "SELECT o.", "`order` id owner"},
		{"SELECT 1 FROM other.things\nWHERE ow|", "WHERE ", "owl"},
		{"SELECT oxe|", "SELECT ", "Oxen"},
		{"SELECT ox| FROM `odd one`", "SELECT ", "ox"},
		{"SELECT ow| FROM absent", "SELECT ", ""},
		{"SELECT 'ow|", "SELECT 'ow", "\t"},
		{"SELECT\n|", "", "  "},
	} {
		before, after, _ := strings.Cut(c.typed, "|")
		line := strings.LastIndexByte(before, '\n') + 1
		if head, choices := s.complete(t.Context(), before[:line], before[line:], after); head != c.head || strings.Join(choices, " ") != c.choices {
			t.Errorf("%q: got %q and %q", c.typed, head, choices)
		}
	}
}

func TestHistoryIsPrivateBoundedAndWithoutSecrets(t *testing.T) {
	f := &fixture{T: t}
	path := filepath.Join(t.TempDir(), "history")
	var old strings.Builder
	for i := range 2500 {
		fmt.Fprintf(&old, "SELECT %d;\n", i)
	}
	f.check(os.WriteFile(path, []byte(old.String()), 0o644))
	var entries []string
	open := func() *history {
		entries = nil
		return openHistory(path, func(entry string) { entries = append(entries, entry) }, t.Errorf)
	}
	h := open()
	for _, typed := range []string{
		"SELECT 'a\nb' -- why\nFROM t\\G\n",
		"CREATE USER u IDENTIFED BY 'hush';\n",
		"alter /* x */\nuser u\nidentified by 'hush';\n",
		"SET PASSWORD = 'hush';\n",
		"SELECT 1; -- the secret is hush\n",
		"CREATE ROUTINE LOAD j ON t FROM KAFKA ('property.ssl.key.pem' = 'hush');\n",
	} {
		h.add(typed, sql.Mode{})
	}
	if len(entries) != 1006 {
		t.Errorf("%d entries are remembered", len(entries))
	}
	text, err := os.ReadFile(path)
	f.check(err)
	info, err := os.Stat(path)
	f.check(err)
	if bytes.Contains(text, []byte("hush")) || bytes.Count(text, []byte("\n")) != 1001 || info.Mode().Perm() != 0o600 {
		t.Errorf("the file has mode %s, and ends %q", info.Mode(), text[len(text)-200:])
	}
	if open(); !slices.Equal(entries[998:], []string{"SELECT 2499;", `SELECT "a\nb" FROM t\G`}) {
		t.Errorf("the last entries are %q", entries[998:])
	}
}
