package mysql

import (
	"database/sql"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/client"
	proto "github.com/go-mysql-org/go-mysql/mysql"
)

func wantPrepared(t *testing.T, statement *sql.Stmt, want string, args ...any) {
	t.Helper()
	rows, err := statement.Query(args...)
	if err != nil {
		t.Errorf("with %v: %v", args, err)
		return
	}
	defer rows.Close()
	if got := strings.Join(readRows(rows), " "); got != want || rows.Err() != nil {
		t.Errorf("with %v: got %q, %v; want %q", args, got, rows.Err(), want)
	}
}

func TestBinaryRowsEqualTextRows(t *testing.T) {
	db := startTestServer(t, defaultLimits).open("root", "d")
	must(db.Exec(`CREATE TABLE t (k INT NOT NULL, b BOOLEAN, y TINYINT, s SMALLINT, g BIGINT, l LARGEINT, m DECIMAL(30,4), d DATE,
		dt DATETIME, du DATETIME(3), f FLOAT, e DOUBLE, v VARCHAR(9), x STRING) UNIQUE KEY(k) DISTRIBUTED BY HASH(k) BUCKETS 1`))
	insert := must(db.Prepare("INSERT INTO t VALUES (?" + strings.Repeat(", ?", 13) + ")"))
	defer insert.Close()
	must(insert.Exec(-1, true, -128, -32768, math.MinInt64, uint64(math.MaxUint64), "-1.5", "0001-02-03", "1969-12-31 23:59:59",
		"1960-01-02 03:04:05.6", 0.25, 1e300, []byte("a'\\\x00?"), strings.Repeat("long", 20_000)))
	must(insert.Exec(append([]any{2}, make([]any, 13)...)...))
	must(insert.Exec(3, false, 0, 0, 0, 0, 0.1, "9999-12-31", "2026-01-02", "2026-01-02", 0, 0, "", ""))
	const text = "SELECT *, NULL, to_bitmap(1), [k], timediff(du, '1960-01-05 00:00:00') FROM t WHERE k <= %s ORDER BY k"
	want := must(query(db, fmt.Sprintf(text, "3")))
	if got := must(query(db, fmt.Sprintf(text, "?"), 3)); !slices.Equal(got, want) || len(got) != 3 {
		t.Errorf("got %.300q, want %.300q", got, want)
	}
	if start := "-1|1|-128|-32768|-9223372036854775808|18446744073709551615|-1.5000|0001-02-03|1969-12-31 23:59:59|" +
		"1960-01-02 03:04:05.600|0.25|1e+300|a'\\\x00?|longlong"; !strings.HasPrefix(want[0], start) {
		t.Errorf("stored %.300q", want[0])
	}
}

func TestParametersAreValues(t *testing.T) {
	db := startTestServer(t, defaultLimits).open("root", "d")
	const numbers = ` FROM numbers("number" = "5") `
	for _, c := range []struct {
		text, want string
		args       []any
	}{
		{"SELECT ?, '?' -- ?", "1; DROP DATABASE d|?", []any{"1; DROP DATABASE d"}},
		{"SELECT 1 -?", "3", []any{-2}},
		{"SELECT number" + numbers + "ORDER BY ?, number DESC LIMIT ?, ?", "3 2", []any{1, 1, "2"}},
		{"SELECT number" + numbers + "ORDER BY 1 LIMIT ? OFFSET ?", "4", []any{3.0, 4}},
		{"SELECT sum(number) OVER (ORDER BY number ROWS ? PRECEDING)" + numbers + "ORDER BY number", "0 1 3 5 7", []any{1}},
		{"SELECT number % ?, count(*)" + numbers + "GROUP BY number % ? ORDER BY 1", "0|3 1|2", []any{2, 2}},
		{"SELECT date_trunc(? + INTERVAL ? DAY, ?)", "2026-02-01 00:00:00", []any{"2026-01-31 10:00:00", 1, "month"}},
		{"SELECT /*+ SET_VAR(time_zone = '+01:00') */ from_unixtime(?)", "1970-01-01 01:00:00", []any{0}},
		{"SHOW DATABASES LIKE ?", "d", []any{"_"}},
		{"SET @a = ?", "", []any{"x"}},
		{"SELECT @a", "x", nil},
	} {
		statement, err := db.Prepare(c.text)
		if err != nil {
			t.Fatalf("%s: %v", c.text, err)
		}
		wantPrepared(t, statement, c.want, c.args...)
		wantPrepared(t, statement, c.want, c.args...)
		statement.Close()
	}
	limited := must(db.Prepare("SELECT number + ?" + numbers + "ORDER BY 1 LIMIT ?"))
	defer limited.Close()
	for _, bad := range []any{-1, nil, 1.5, "1 OFFSET 1"} {
		wantPrepared(t, limited, "10 11", 10, 2)
		_, err := limited.Exec(0, bad)
		wantCode(t, err, 1210)
		wantPrepared(t, limited, "20", 20, 1)
	}
}

func TestPreparedStatementFollowsItsSurroundings(t *testing.T) {
	db := startTestServer(t, defaultLimits).open("root", "d")
	_, err := db.Prepare("SELECT * FROM t WHERE k = ?")
	wantCode(t, err, 1146)
	must(db.Exec("CREATE TABLE t (k INT, v INT) UNIQUE KEY(k) DISTRIBUTED BY HASH(k) BUCKETS 2"))
	must(db.Exec("INSERT INTO t VALUES (?, ?)", 1, 2))
	_, err = db.Prepare("SELECT absent FROM t WHERE k = ?")
	wantCode(t, err, 1054)
	lookup, use := must(db.Prepare("SELECT * FROM t WHERE k = ?")), must(db.Prepare("USE d"))
	defer lookup.Close()
	defer use.Close()
	wantPrepared(t, lookup, "1|2", 1)

	must(db.Exec("USE mysql"))
	wantPrepared(t, lookup, "1|2", "1")
	wantRows(t, db, "SELECT database()", "mysql")
	must(use.Exec())
	must(db.Exec("SET sql_select_limit = 0"))
	wantPrepared(t, lookup, "", 1)
	must(db.Exec("SET sql_select_limit = DEFAULT"))

	must(db.Exec("DROP TABLE t"))
	_, err = lookup.Exec(1)
	wantCode(t, err, 1146)
	must(db.Exec("CREATE TABLE t (k VARCHAR(5), a DATE, b DOUBLE) UNIQUE KEY(k) DISTRIBUTED BY HASH(k) BUCKETS 1"))
	must(db.Exec("INSERT INTO t VALUES ('1', '2026-01-02', 0.5)"))
	wantPrepared(t, lookup, "1|2026-01-02|0.5", "1")
}

// rawStatement is a prepared statement to which any bytes can be sent.
type rawStatement struct {
	conn    *client.Conn
	id      string
	columns []*proto.Field
}

func prepareRaw(conn *client.Conn, text string) *rawStatement {
	statement := must(conn.Prepare(text))
	s := &rawStatement{conn: conn, id: string(binary.LittleEndian.AppendUint32(nil, statement.ID))}
	for _, raw := range statement.RawColumnFields {
		s.columns = append(s.columns, must(proto.FieldData(raw).Parse()))
	}
	return s
}

// command sends a command on the statement. It describes the reply as its rows, its status if that
// speaks of a cursor, or its error's number.
func (s *rawStatement) command(command byte, argument string) string {
	send(s.conn, command, s.id+argument)
	var parts []string
	for first := command != proto.COM_STMT_FETCH; ; first = false {
		switch data := must(s.conn.ReadPacket()); {
		case data[0] == proto.ERR_HEADER:
			return fmt.Sprint("error ", binary.LittleEndian.Uint16(data[1:]))
		case first && data[0] == proto.OK_HEADER:
			return "ok"
		case first:
			s.columns = s.columns[:0]
			for range data[0] {
				s.columns = append(s.columns, must(proto.FieldData(must(s.conn.ReadPacket())).Parse()))
			}
		case data[0] == proto.EOF_HEADER:
			status := binary.LittleEndian.Uint16(data[3:])
			if status&proto.SERVER_STATUS_CURSOR_EXISTS != 0 {
				return strings.Join(append(parts, "more"), " ")
			} else if parts != nil || status&proto.SERVER_STATUS_LAST_ROW_SEND != 0 || len(data) > 5 {
				return strings.Join(parts, " ")
			}
		default:
			for _, value := range must(proto.RowData(data).ParseBinary(s.columns, nil)) {
				parts = append(parts, strings.Trim(value.String(), "'"))
			}
		}
	}
}

// The starts of COM_STMT_EXECUTE, after the ID.
const (
	plainRun  = "\x00\x01\x00\x00\x00"
	cursorRun = "\x01\x01\x00\x00\x00"
)

func TestParameterEncodings(t *testing.T) {
	s := prepareRaw(startTestServer(t, defaultLimits).dial(), "SELECT cast(? AS STRING)")
	// Each has the bitmap of NULLs, then 1 and a type or else 0, and then the value. Their order counts.
	for _, c := range [][2]string{
		{"\x00\x00\x05", "error 1210"},
		{"\x01\x00", "NULL"},
		{"\x00\x01\x01\x00\xff", "-1"},
		{"\x00\x01\x01\x80\xff", "255"},
		{"\x00\x00\xfe", "254"},
		{"\x00\x01\x02\x00\x00\x80", "-32768"},
		{"\x00\x01\x0d\x80\xea\x07", "2026"},
		{"\x00\x01\x03\x00\xff\xff\xff\xff", "-1"},
		{"\x00\x01\x09\x80\xff\xff\xff\xff", "4294967295"},
		{"\x00\x01\x04\x00\x00\x00\xc0\x3f", "1.5"},
		{"\x00\x01\x05\x00\x00\x00\x00\x00\x00\x00\xf0\xff", "-Infinity"},
		{"\x00\x01\xf6\x00\x05-1.50", "-1.50"},
		{"\x00\x00\x061.5E-7", "0.00000015"},
		{"\x00\x00\x041E+3", "1000"},
		{"\x00\x00\x031+1", "error 1210"},
		{"\x00\x01\x0a\x00\x04\xea\x07\x02\x03", "2026-02-03"},
		{"\x00\x00\x04\xea\x07\x02\x1e", "error 1366"},
		{"\x00\x00\x03\xea\x07\x02", "error 1210"},
		{"\x00\x01\x0c\x00\x04\xea\x07\x02\x03", "2026-02-03 00:00:00"},
		{"\x00\x00\x0b\xea\x07\x02\x03\x04\x05\x06\x07\x00\x00\x00", "2026-02-03 04:05:06.000007"},
		{"\x00\x00\x0b\xea\x07\x02\x03\x04\x05\x06\x07\x00\x00\x07", "error 1366"},
		{"\x00\x01\x0b\x00\x08\x01\x02\x00\x00\x00\x03\x04\x05", "-51:04:05"},
		{"\x00\x01\xfd\x00\xfc\x02\x00hi", "hi"},
		{"\x00\x00\xfe\xff\xff\xff\xff\xff\xff\xff\xff", "error 1835"},
		{"\x00\x01\x08\x00\x01", "error 1835"},
		{"\x00\x01\x63\x00\x01", "error 1210"},
		{"", "error 1835"},
	} {
		if got := s.command(proto.COM_STMT_EXECUTE, plainRun+c[0]); got != c[1] {
			t.Errorf("%q: got %s, want %s", c[0], got, c[1])
		}
	}
}

func TestLongData(t *testing.T) {
	limits := defaultLimits
	limits.packet = 1000
	s := prepareRaw(startTestServer(t, limits).dial(), "SELECT concat(?, ?)")
	ahead := func(argument string) { send(s.conn, proto.COM_STMT_SEND_LONG_DATA, s.id+argument) }
	run := func(values, want string) {
		t.Helper()
		if got := s.command(proto.COM_STMT_EXECUTE, plainRun+"\x00\x01\xfc\x00\xfc\x00"+values); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	ahead("\x00\x00ab")
	ahead("\x00\x00cd")
	run("\x01e", "abcde")
	run("\x01f\x01g", "fg")
	ahead("\x01\x00")
	run("\x01h", "h")
	ahead("\x01\x00dropped")
	if got := s.command(proto.COM_STMT_RESET, ""); got != "ok" {
		t.Errorf("reset: %s", got)
	}
	run("\x01i\x01j", "ij")
	ahead("\x02\x00")
	run("\x01i\x01j", "error 1210")
	ahead("\x00\x00" + strings.Repeat("x", 600))
	ahead("\x01\x00" + strings.Repeat("x", 600))
	run("", "error 1153")
	ahead("\x00\x00" + strings.Repeat("x", 600))
	run("\x00", strings.Repeat("x", 600))
}

func TestCursors(t *testing.T) {
	limits := defaultLimits
	limits.cursors = 1
	conn := startTestServer(t, limits).dial()
	s := prepareRaw(conn, `SELECT number FROM numbers("number" = "20000") WHERE number % 5000 = 0 ORDER BY 1`)
	other := prepareRaw(conn, "SET @a = 1")
	for _, c := range []struct {
		on             *rawStatement
		command        byte
		argument, want string
	}{
		{s, proto.COM_STMT_FETCH, "\x01\x00\x00\x00", "error 1421"},
		{other, proto.COM_STMT_EXECUTE, cursorRun, "ok"},
		{s, proto.COM_STMT_EXECUTE, cursorRun, "more"},
		{s, proto.COM_STMT_FETCH, "\x01\x00\x00\x00", "0 more"},
		{other, proto.COM_STMT_EXECUTE, cursorRun, "error 1105"},
		{other, proto.COM_STMT_EXECUTE, plainRun, "ok"},
		{s, proto.COM_STMT_FETCH, "\x02\x00\x00\x00", "5000 10000 more"},
		{s, proto.COM_STMT_EXECUTE, cursorRun, "more"},
		{s, proto.COM_STMT_FETCH, "\xff\xff\xff\xff", "0 5000 10000 15000"},
		{s, proto.COM_STMT_FETCH, "\x01\x00\x00\x00", "error 1421"},
		{s, proto.COM_STMT_EXECUTE, "\x04\x01\x00\x00\x00", "error 1235"},
	} {
		if got := c.on.command(c.command, c.argument); got != c.want {
			t.Errorf("%#x %q: got %s, want %s", c.command, c.argument, got, c.want)
		}
	}
}

func TestStatementLifetime(t *testing.T) {
	limits := defaultLimits
	limits.statements = 2
	conn := startTestServer(t, limits).dial()
	first, second := prepareRaw(conn, "SELECT 1.5 AS a, ?"), prepareRaw(conn, "SHOW DATABASES")
	if a, b := first.columns[0], first.columns[1]; string(a.Name) != "a" || a.Type != proto.MYSQL_TYPE_NEWDECIMAL || a.Decimal != 1 ||
		string(b.Name) != "?" || b.Type != proto.MYSQL_TYPE_STRING || len(second.columns) != 1 {
		t.Errorf("got the columns %+v and %+v", a, b)
	}
	if _, err := conn.Prepare("SELECT 3"); err == nil || !strings.Contains(err.Error(), "1461") {
		t.Errorf("a third statement: %v", err)
	}
	send(conn, proto.COM_STMT_CLOSE, first.id)
	third := prepareRaw(conn, "SELECT 3")
	send(conn, proto.COM_RESET_CONNECTION, "")
	must(conn.ReadPacket())
	prepareRaw(conn, "SELECT 4")
	for _, gone := range []*rawStatement{first, second, third} {
		if got := gone.command(proto.COM_STMT_EXECUTE, plainRun); got != "error 1243" {
			t.Errorf("a closed statement gave %s", got)
		}
	}
	if _, err := conn.Prepare("SELECT 1 IN (?" + strings.Repeat(",?", 1<<16) + ")"); err == nil || !strings.Contains(err.Error(), "1390") {
		t.Errorf("too many parameters: %v", err)
	}
}

func TestRandomBytesGetAnAnswer(t *testing.T) {
	s := prepareRaw(startTestServer(t, defaultLimits).dial(), "SELECT cast(? AS STRING), cast(? AS STRING)")
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		argument := []byte(plainRun + "\x00\x01")
		for range random.IntN(24) {
			argument = append(argument, byte(random.IntN(18)-5))
		}
		argument = argument[:len(argument)-random.IntN(8)]
		send(s.conn, proto.COM_STMT_SEND_LONG_DATA, s.id[:random.IntN(4)])
		if got := s.command(proto.COM_STMT_EXECUTE, string(argument)); got == "error 1105" {
			t.Fatalf("%q: got %s", argument, got)
		}
	}
}
