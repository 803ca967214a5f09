package mysql

import (
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/client"
	proto "github.com/go-mysql-org/go-mysql/mysql"
	driver "github.com/go-sql-driver/mysql"
)

const stockTable = "CREATE TABLE t (id INT NOT NULL, name VARCHAR(8), cents INT DEFAULT '1') DUPLICATE KEY(id)"

func TestLoadData(t *testing.T) {
	db := startTestServer(t, defaultLimits).open("root", "d?multiStatements=true")
	must(db.Exec(stockTable))
	many := strings.Repeat("7\tseven\t7\n", 400_000)
	for _, c := range []struct{ file, clauses, want, failure string }{
		{file: "1\ta\t\\N\n", want: "1|a|NULL"},
		{file: ""},
		{file: "x\n'a;b';2;3|", clauses: `FIELDS TERMINATED BY ';' ENCLOSED BY "'" LINES TERMINATED BY '|' (name, id, n) SET cents = n * 100, name = upper(name)`, failure: "line 1"},
		{file: "x|'a;b';2;3|", clauses: `FIELDS TERMINATED BY ';' ENCLOSED BY "'" LINES TERMINATED BY '|' IGNORE 1 ROWS (name, id, n) SET cents = n * 100, name = upper(name)`, want: "2|A;B|300"},
		{file: "3\x01c\x014\n", clauses: `COLUMNS TERMINATED BY '\\x01' SET (cents = cents + 1)`, want: "3|c|5"},
		{file: "4\nfour\n", clauses: `(id) PROPERTIES ("max_filter_ratio" = "0.5"); SELECT 1`, want: "4|NULL|1"},
		{file: "x\t\t\n" + many, failure: "line 1: column 'id'"},
		{file: many + "x\t\t\n", failure: "line 400001: column 'id'"},
		{file: many, clauses: "(id, nme = 1)", failure: "'nme'"},
		{file: many, clauses: "PARTITION (north)", failure: "north"},
		{clauses: `PROPERTIES ("format" = "json")`, failure: "'format' is not supported"},
		{clauses: `PROPERTIES ("timeout" = "1", "TIMEOUT" = "2")`, failure: "twice"},
		{clauses: `COLUMNS TERMINATED BY ''`, failure: "at least one byte"},
		{clauses: `COLUMNS TERMINATED BY ',' ESCAPED BY '\\'`, failure: "ESCAPED BY"},
	} {
		driver.RegisterReaderHandler("stock", func() io.Reader { return strings.NewReader(c.file) })
		_, err := db.Exec("LOAD DATA LOCAL INFILE 'Reader::stock' INTO TABLE t " + c.clauses)
		if (err != nil) != (c.failure != "") || err != nil && !strings.Contains(err.Error(), c.failure) {
			t.Errorf("%s: got error %v, want %q", c.clauses, err, c.failure)
		}
		if got := readRows(must(db.Query("SELECT * FROM t"))); !slices.Equal(got, strings.Fields(c.want)) {
			t.Errorf("%s: got %q, want %s", c.clauses, got, c.want)
		}
		must(db.Exec("TRUNCATE TABLE t"))
	}
	driver.RegisterReaderHandler("stock", func() io.Reader { return strings.NewReader(many) })
	if rows := must(must(db.Exec("LOAD DATA LOCAL INFILE 'Reader::stock' INTO TABLE d.t")).RowsAffected()); rows != 400_000 {
		t.Errorf("%d rows were affected", rows)
	}
}

// startFile runs LOAD DATA up to the request for its file.
func startFile(t *testing.T, s *testServer) *client.Conn {
	t.Helper()
	conn := must(client.Connect(s.listener.Addr().String(), "root", "", "d", func(c *client.Conn) error {
		return c.SetCapability(proto.CLIENT_LOCAL_FILES)
	}))
	t.Cleanup(func() { conn.Close() })
	send(conn, proto.COM_QUERY, "LOAD DATA LOCAL INFILE 'f' INTO TABLE t (id)")
	if request := must(conn.ReadPacket()); string(request) != "\xfbf" {
		t.Fatalf("got %q", request)
	}
	return conn
}

func sendFilePacket(conn *client.Conn, data string) {
	must(0, conn.WritePacket(append(make([]byte, packetHeader), data...)))
}

func TestLoadDataPackets(t *testing.T) {
	s := startTestServer(t, defaultLimits)
	db := s.open("root", "d")
	must(db.Exec(stockTable))

	_, err := s.dial().Execute("LOAD DATA LOCAL INFILE 'f' INTO TABLE t")
	if err == nil || !strings.Contains(err.Error(), "1148") {
		t.Errorf("a client that allows no files got %v", err)
	}

	// The empty packet that follows one of the greatest length does not end the file.
	conn := startFile(t, s)
	sendFilePacket(conn, strings.Repeat("\n", proto.MaxPayloadLen-1)+"1")
	sendFilePacket(conn, "2")
	sendFilePacket(conn, "")
	if reply := must(conn.ReadPacket()); reply[0] != proto.OK_HEADER {
		t.Errorf("got %q", reply)
	}

	conn = startFile(t, s)
	sendFilePacket(conn, "3\n")
	conn.Close()
	eventually(t, "the load that was cut off to end", func() bool { return s.connectionCount() == 3 })

	if got := readRows(must(db.Query("SELECT id FROM t"))); !slices.Equal(got, []string{"12"}) {
		t.Errorf("got %q", got)
	}
}

// This needs a bare client: go-sql-driver hangs up of itself after any error that follows a file.
func TestTheRestOfABadFileIsSkipped(t *testing.T) {
	s := startTestServer(t, defaultLimits)
	must(s.dial().Execute(stockTable))
	conn := startFile(t, s)
	sendFilePacket(conn, "x\n")
	for range 300 {
		sendFilePacket(conn, strings.Repeat("1\n", 20_000))
	}
	sendFilePacket(conn, "")
	if reply := string(must(conn.ReadPacket())); !strings.Contains(reply, "line 1: column 'id'") {
		t.Errorf("got %q", reply)
	}
	if warning := must(must(conn.Execute("SHOW WARNINGS")).GetString(0, 2)); !strings.Contains(warning, "_load_error_log") {
		t.Errorf("got %s", warning)
	}
}

func TestAKilledLoadDataLeavesTheConnectionUsable(t *testing.T) {
	s := startTestServer(t, defaultLimits)
	admin := s.dial()
	must(admin.Execute(stockTable))
	conn := startFile(t, s)
	sendFilePacket(conn, "1\n")
	must(admin.Execute("KILL QUERY " + strconv.Itoa(int(conn.GetConnectionID()))))
	sendFilePacket(conn, "2\n")
	sendFilePacket(conn, "")
	if reply := must(conn.ReadPacket()); reply[0] != proto.ERR_HEADER {
		t.Errorf("got %q", reply)
	}
	if rows := must(must(conn.Execute("SELECT count(*) FROM t")).GetInt(0, 0)); rows != 0 {
		t.Errorf("%d rows were loaded", rows)
	}
}
