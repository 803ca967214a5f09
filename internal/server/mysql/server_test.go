package mysql

import (
	"context"
	"crypto/tls"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	proto "github.com/go-mysql-org/go-mysql/mysql"
	driver "github.com/go-sql-driver/mysql"

	"tidemark/internal/engine"
)

// endlessQuery runs for far longer than any test, and sends nothing meanwhile.
const endlessQuery = `SELECT sum(number % 7) FROM numbers("number" = "1000000000000000")`

type testServer struct {
	*Server
	t    testing.TB
	stop func()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// startTestServer serves a new engine that has the empty database d.
func startTestServer(t testing.TB, limits limits) *testServer {
	t.Helper()
	return startSecureServer(t, limits, nil)
}

func startSecureServer(t testing.TB, limits limits, secure *tls.Config) *testServer {
	t.Helper()
	logger := slog.New(slog.DiscardHandler)
	e := must(engine.Open(engine.Config{Dir: t.TempDir(), MemoryLimit: 1 << 30, Workers: 2, Logger: logger}))
	s := &testServer{Server: start(e, must(net.Listen("tcp", "127.0.0.1:0")), logger, secure, limits), t: t}
	s.stop = sync.OnceFunc(func() {
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		s.Shutdown(ctx)
		if err := e.Close(); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(s.stop)
	setup := s.open("root", "")
	must(setup.Exec("CREATE DATABASE d"))
	setup.Close()
	eventually(t, "the first connection to end", func() bool { return s.connectionCount() == 0 })
	return s
}

// open returns go-sql-driver's pool, of one connection.
func (s *testServer) open(credentials, path string) *sql.DB {
	db := must(sql.Open("mysql", fmt.Sprintf("%s@tcp(%s)/%s", credentials, s.listener.Addr(), path)))
	db.SetMaxOpenConns(1)
	s.t.Cleanup(func() { db.Close() })
	return db
}

// dial returns a connection on which any command can be sent.
func (s *testServer) dial() *client.Conn {
	conn := must(client.Connect(s.listener.Addr().String(), "root", "", "d"))
	s.t.Cleanup(func() { conn.Close() })
	return conn
}

func (s *testServer) anyBusy() (busy bool) {
	s.forEach(func(c *connection) { busy = busy || c.busy.Load() })
	return busy
}

func send(conn *client.Conn, command byte, argument string) {
	conn.ResetSequence()
	must(0, conn.WritePacket(append([]byte{0, 0, 0, 0, command}, argument...)))
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func wantCode(t *testing.T, err error, code uint16) {
	t.Helper()
	if numbered, ok := errors.AsType[*driver.MySQLError](err); !ok || numbered.Number != code {
		t.Errorf("got %v, want error %d", err, code)
	}
}

// readRows returns the rows of the current result, as values joined by |.
func readRows(rows *sql.Rows) (lines []string) {
	values := make([]any, len(must(rows.Columns())))
	for i := range values {
		values[i] = new(sql.NullString)
	}
	for rows.Next() {
		must(0, rows.Scan(values...))
		texts := make([]string, len(values))
		for i, value := range values {
			texts[i] = "NULL"
			if text := value.(*sql.NullString); text.Valid {
				texts[i] = text.String
			}
		}
		lines = append(lines, strings.Join(texts, "|"))
	}
	return lines
}

// query returns the rows of every result, and the error that ended them.
func query(db *sql.DB, text string, args ...any) (lines []string, err error) {
	rows, err := db.Query(text, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for more := true; more; more = rows.NextResultSet() {
		lines = append(lines, readRows(rows)...)
	}
	return lines, rows.Err()
}

func wantRows(t *testing.T, db *sql.DB, text string, want ...string) {
	t.Helper()
	if got, err := query(db, text); err != nil || !slices.Equal(got, want) {
		t.Errorf("%.100s: got %.200q, %v; want %.200q", text, got, err, want)
	}
}

func TestLogin(t *testing.T) {
	s := startTestServer(t, defaultLimits)
	wantRows(t, s.open("root", "d"), "SELECT database(), version()", "d|5.7.99")
	wantCode(t, s.open("root:secret", "").Ping(), 1045)
	wantCode(t, s.open("nobody", "").Ping(), 1045)
	wantCode(t, s.open("root", "absent").Ping(), 1049)
	wantCode(t, s.open("nobody", "absent").Ping(), 1045)
}

func TestLimits(t *testing.T) {
	limits := defaultLimits
	limits.connections, limits.packet = 1, 1<<20
	s := startTestServer(t, limits)
	db := s.open("root", "")
	wantRows(t, db, "SELECT length('"+strings.Repeat("x", 1e6)+"')", "1000000")
	wantCode(t, s.open("root", "").Ping(), 1040)
	_, err := db.Exec("SELECT '" + strings.Repeat("x", 8<<20) + "'")
	wantCode(t, err, 1153)
}

func TestSilentClientIsDropped(t *testing.T) {
	limits := defaultLimits
	limits.login = 500 * time.Millisecond
	s := startTestServer(t, limits)
	db := s.open("root", "")
	id := must(query(db, "SELECT connection_id()"))
	silent := must(net.Dial("tcp", s.listener.Addr().String()))
	defer silent.Close()
	if greeting := must(io.ReadAll(silent)); !strings.Contains(string(greeting), engine.Version) {
		t.Errorf("got the greeting %q", greeting)
	}
	wantRows(t, db, "SELECT connection_id()", id...) // having logged in, it may idle
}

func TestColumnTypes(t *testing.T) {
	db := startTestServer(t, defaultLimits).open("root", "d")
	must(db.Exec(`CREATE TABLE t (k INT NOT NULL, b BOOLEAN, s SMALLINT, g BIGINT, l LARGEINT, m DECIMAL(30,4), d DATE,
		dt DATETIME(3), f FLOAT, e DOUBLE, c CHAR(3), v VARCHAR(9), x STRING) DUPLICATE KEY(k) DISTRIBUTED BY HASH(k) BUCKETS 1`))
	result := must(db.Exec(`INSERT INTO t VALUES (-1, true, 2, 3, 170141183460469231731687303715884105727,
		-12345678901234567890123.5, '2026-01-02', '2026-01-02 03:04:05.6', 0.1, 1e300, 'c', '', 'žluť'),
		(2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)`))
	if count := must(result.RowsAffected()); count != 2 {
		t.Errorf("%d rows affected", count)
	}
	wantRows(t, db, "SELECT * FROM t ORDER BY k",
		"-1|1|2|3|170141183460469231731687303715884105727|-12345678901234567890123.5000|2026-01-02|2026-01-02 03:04:05.600|0.1|1e+300|c||žluť",
		"2"+strings.Repeat("|NULL", 12))
	wantRows(t, db, "SELECT NULL, to_bitmap(k), hll_hash(v) FROM t WHERE k = -1", "NULL|NULL|NULL")

	rows := must(db.Query("SELECT * FROM t WHERE k = 0"))
	defer rows.Close()
	var got []string
	for _, column := range must(rows.ColumnTypes()) {
		name := column.DatabaseTypeName()
		if precision, scale, ok := column.DecimalSize(); ok && scale <= 38 {
			name += fmt.Sprintf("(%d,%d)", precision, scale)
		}
		if nullable, _ := column.Nullable(); !nullable {
			name += "!"
		}
		got = append(got, name)
	}
	const want = "INT! TINYINT SMALLINT BIGINT CHAR DECIMAL(30,4) DATE DATETIME(3,3) FLOAT DOUBLE CHAR CHAR TEXT"
	if strings.Join(got, " ") != want || rows.Err() != nil {
		t.Errorf("got %v, %v; want %s", got, rows.Err(), want)
	}
}

func TestSeveralStatements(t *testing.T) {
	s := startTestServer(t, defaultLimits)
	db := s.open("root", "?multiStatements=true")
	wantRows(t, db, "SELECT 1; USE d; SELECT 'a', 2; SELECT 3;", "1", "a|2", "3")
	wantRows(t, db, "/* nothing */")

	lines, err := query(db, "SELECT 1; SELECT * FROM absent; CREATE DATABASE late")
	wantCode(t, err, 1146)
	if !slices.Equal(lines, []string{"1"}) {
		t.Errorf("got %q before the error", lines)
	}
	_, err = query(s.open("root", ""), "CREATE DATABASE late; SELECT 2")
	wantCode(t, err, 1064)
	wantCode(t, s.open("root", "late").Ping(), 1049)
}

func TestLargeResults(t *testing.T) {
	db := startTestServer(t, defaultLimits).open("root", "")
	lines := must(query(db, `SELECT number FROM numbers("number" = "60000") WHERE number % 2 = 1 ORDER BY number`))
	if len(lines) != 30000 || lines[29999] != "59999" {
		t.Errorf("got %d rows", len(lines))
	}
	// One row that needs two packets.
	value := strings.Repeat("v", 1e6)
	wantRows(t, db, "SELECT "+strings.Repeat("'"+value+"' AS v, ", 17)+"1", strings.Repeat(value+"|", 17)+"1")
}

func TestErrorAmongRows(t *testing.T) {
	db := startTestServer(t, defaultLimits).open("root", "")
	id := must(query(db, "SELECT connection_id()"))
	lines, err := query(db, `SELECT 9223372036854775807 - 400000 + number FROM numbers("number" = "400002")`)
	wantCode(t, err, 1690)
	if len(lines) == 0 {
		t.Error("no row was streamed before the error")
	}
	wantRows(t, db, "SELECT connection_id()", id...)
}

func TestArguments(t *testing.T) {
	s := startTestServer(t, defaultLimits)
	db := s.open("root", "?interpolateParams=true")
	const tricky = `a\', 'b`
	for _, mode := range []string{"NO_BACKSLASH_ESCAPES", ""} {
		must(db.Exec("SET sql_mode = ?", mode))
		if got, err := query(db, "SELECT ?", tricky); err != nil || !slices.Equal(got, []string{tricky}) {
			t.Errorf("in mode %q: got %q, %v", mode, got, err)
		}
	}
}

func TestOtherCommands(t *testing.T) {
	conn := startTestServer(t, defaultLimits).dial()
	reply := func(command byte, argument string) string {
		send(conn, command, argument)
		return string(must(conn.ReadPacket()))
	}
	scalar := func(text string) string { return must(must(conn.Execute(text)).GetString(0, 0)) }

	if got := reply(proto.COM_STATISTICS, ""); !strings.HasPrefix(got, "Uptime: ") {
		t.Errorf("statistics: %q", got)
	}
	if got := reply(0x7f, ""); got[0] != proto.ERR_HEADER {
		t.Errorf("an unknown command: %q", got)
	}
	if conn.UseDB("absent") == nil {
		t.Error("an absent database was selected")
	}

	zone := scalar("SELECT @@time_zone")
	must(conn.Execute("SET time_zone = '+05:45'"))
	if got := reply(proto.COM_RESET_CONNECTION, ""); got[0] != proto.OK_HEADER {
		t.Errorf("reset: %q", got)
	}
	if got := scalar("SELECT concat(database(), @@time_zone)"); got != "d"+zone {
		t.Errorf("after a reset: %q", got)
	}

	must(conn.Execute("CREATE TABLE t (k INT, v DATE) DUPLICATE KEY(k) DISTRIBUTED BY HASH(k) BUCKETS 1"))
	fields := must(conn.FieldList("t", ""))
	if len(fields) != 2 || string(fields[1].Name) != "v" || fields[1].Type != proto.MYSQL_TYPE_DATE {
		t.Errorf("field list: %+v", fields)
	}
	if _, err := conn.FieldList("t` WHERE true -- ", ""); err == nil {
		t.Error("a table's name was read as SQL")
	}
}

func TestLeavingCancelsTheQuery(t *testing.T) {
	s := startTestServer(t, defaultLimits)
	conn := s.dial()
	send(conn, proto.COM_QUERY, endlessQuery)
	eventually(t, "the query to start", s.anyBusy)
	s.forEach(func(c *connection) {
		if c.socket.abandoned() {
			t.Error("a waiting client was taken for gone")
		}
	})
	conn.Close()
	eventually(t, "the query to be cancelled", func() bool { return s.connectionCount() == 0 })
}

func TestQuittingCancelsTheQuery(t *testing.T) {
	s := startTestServer(t, defaultLimits)
	conn := s.dial()
	send(conn, proto.COM_QUERY, endlessQuery)
	eventually(t, "the query to start", s.anyBusy)
	send(conn, proto.COM_QUIT, "")
	eventually(t, "the query to be cancelled", func() bool { return s.connectionCount() == 0 })
}

// awaitProcesses waits until so many connections are running a query that starts with SELECT.
func awaitProcesses(t *testing.T, db *sql.DB, count int) (lines []string) {
	t.Helper()
	eventually(t, "the process list", func() bool {
		lines = must(query(db, "SHOW PROCESSLIST WHERE Info LIKE 'SELECT%'"))
		return len(lines) == count
	})
	return lines
}

func TestKill(t *testing.T) {
	s := startTestServer(t, defaultLimits)
	admin, conn := s.open("root", ""), s.dial()
	id := fmt.Sprint(conn.GetConnectionID())
	send(conn, proto.COM_QUERY, endlessQuery)
	line := awaitProcesses(t, admin, 1)[0]
	if !strings.HasPrefix(line, id+"|root|127.0.0.1|d|Query|") || !strings.HasSuffix(line, "|"+endlessQuery) {
		t.Errorf("the process list has %q", line)
	}
	must(admin.Exec("KILL QUERY " + id))
	if reply := must(conn.ReadPacket()); !strings.Contains(string(reply), "interrupted by KILL") {
		t.Errorf("got %q", reply)
	}
	must(admin.Exec("KILL QUERY " + id)) // there is none, and the next one is not affected
	must(conn.Execute("SELECT 1"))

	send(conn, proto.COM_QUERY, endlessQuery)
	awaitProcesses(t, admin, 1)
	must(admin.Exec("KILL " + id))
	eventually(t, "the connection to end", func() bool { return s.connectionCount() == 1 })
	_, err := admin.Exec("KILL CONNECTION " + id)
	wantCode(t, err, 1094)
}

func TestKillStopsAQueryWhoseClientIsNotReading(t *testing.T) {
	s := startTestServer(t, defaultLimits)
	admin, db := s.open("root", ""), s.open("root", "")
	id := must(query(db, "SELECT connection_id()"))
	// The first batch alone is more than a socket's buffers hold.
	value := strings.Repeat("v", 20_000)
	rows := must(db.Query(`SELECT '` + value + `' AS v FROM numbers("number" = "1000000000000000")`))
	defer rows.Close()
	must(admin.Exec("KILL QUERY " + id[0]))
	awaitProcesses(t, admin, 0)
	if lines := slices.Compact(readRows(rows)); len(lines) != 1 || lines[0] != value {
		t.Errorf("got %d different rows", len(lines))
	}
	wantCode(t, rows.Err(), 1317)
	wantRows(t, db, "SELECT connection_id()", id...)
}

func TestClientThatStallsIsDropped(t *testing.T) {
	for name, stall := range map[string]struct{ variable, statement, bytes string }{
		"in a result":  {variable: "net_write_timeout", statement: `SELECT number FROM numbers("number" = "1000000000000000")`},
		"in a command": {variable: "net_read_timeout", bytes: "\x09\x00\x00\x00\x03SEL"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startTestServer(t, defaultLimits)
			idle, stalled := s.dial(), s.dial()
			must(idle.Execute("SET " + stall.variable + " = 1"))
			must(stalled.Execute("SET " + stall.variable + " = 1"))
			if stall.statement != "" {
				send(stalled, proto.COM_QUERY, stall.statement)
			}
			must(stalled.Write([]byte(stall.bytes)))
			eventually(t, "the client to be dropped", func() bool { return s.connectionCount() == 1 })
			must(0, idle.Ping())
		})
	}
}

func TestShutdownEndsEveryConnection(t *testing.T) {
	s := startTestServer(t, defaultLimits)
	idle, busy := s.dial(), s.dial()
	send(busy, proto.COM_QUERY, endlessQuery)
	eventually(t, "the query to start", s.anyBusy)
	s.stop()
	if s.connectionCount() != 0 || idle.Ping() == nil {
		t.Error("a connection outlived the server")
	}
}

// BenchmarkRoundTrip times the protocol, the client included, around a statement that does no work.
func BenchmarkRoundTrip(b *testing.B) {
	conn := startTestServer(b, defaultLimits).dial()
	b.ReportAllocs()
	for b.Loop() {
		must(conn.Execute("SELECT 1, 'a', 2.50")).Close()
	}
}

func BenchmarkMillionRows(b *testing.B) {
	conn := startTestServer(b, defaultLimits).dial()
	b.ReportAllocs()
	for b.Loop() {
		var result proto.Result
		must(0, conn.ExecuteSelectStreaming(`SELECT number, 'text', number * 0.01 FROM numbers("number" = "1000000")`,
			&result, func([]proto.FieldValue) error { return nil }, nil))
	}
}
