package mysql

import (
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	proto "github.com/go-mysql-org/go-mysql/mysql"
	driver "github.com/go-sql-driver/mysql"
)

func TestPasswords(t *testing.T) {
	s := startTestServer(t, defaultLimits)
	root := s.open("root", "")
	must(root.Exec("CREATE USER ann IDENTIFIED BY 'pässword'"))
	wantRows(t, s.open("ann:pässword", ""), "SELECT current_user()", "'ann'@'%'")
	wantCode(t, s.open("ann:password", "").Ping(), 1045)
	wantCode(t, s.open("ann", "").Ping(), 1045)
	wantCode(t, s.open("ann:pässword", "d").Ping(), 1227)
	wantCode(t, s.open("ann:pässword", "absent").Ping(), 1227)
}

func TestOtherCommandsAreChecked(t *testing.T) {
	s := startTestServer(t, defaultLimits)
	root := s.open("root", "d?multiStatements=true")
	must(root.Exec("CREATE TABLE t (k INT); CREATE USER ann; GRANT SELECT_PRIV ON d.other TO ann"))
	conn := must(client.Connect(s.listener.Addr().String(), "ann", "", "d"))
	defer conn.Close()
	if _, err := conn.FieldList("t", ""); err == nil || !strings.Contains(err.Error(), "SELECT_PRIV") {
		t.Errorf("COM_FIELD_LIST: got %v", err)
	}
	if err := conn.UseDB("absent"); err == nil || !strings.Contains(err.Error(), "SELECT_PRIV") {
		t.Errorf("COM_INIT_DB: got %v", err)
	}
	must(root.Exec("DROP USER ann; CREATE USER ann; GRANT ALL ON *.* TO ann"))
	send(conn, proto.COM_RESET_CONNECTION, "")
	must(conn.ReadPacket())
	if _, err := conn.Execute("SELECT * FROM d.t"); err == nil || !strings.Contains(err.Error(), "dropped") {
		t.Errorf("after a reset the connection has another account: %v", err)
	}
}

func packet(sequence byte, payload string) string {
	return string(append(binary.LittleEndian.AppendUint32(nil, uint32(len(payload)))[:3], sequence)) + payload
}

// rootResponse logs in as root, naming a plugin.
func rootResponse(plugin string) string {
	head := binary.LittleEndian.AppendUint32(nil, neededCapabilities|proto.CLIENT_PLUGIN_AUTH|proto.CLIENT_LOCAL_FILES)
	return packet(1, string(append(head, make([]byte, responseHead-4)...))+"root\x00\x00"+plugin+"\x00")
}

// converse sends bytes, ends its input, and returns all that the server says before it hangs up.
func (s *testServer) converse(t *testing.T, sent string) string {
	conn := must(net.Dial("tcp", s.listener.Addr().String())).(*net.TCPConn)
	defer conn.Close()
	must(0, conn.SetDeadline(time.Now().Add(time.Minute)))
	_, _ = io.WriteString(conn, sent) // the server may have hung up already
	_ = conn.CloseWrite()
	heard, err := io.ReadAll(conn)
	if timed, ok := err.(net.Error); ok && timed.Timeout() { //nolint:errorlint // It is not wrapped.
		t.Fatalf("the server has not hung up after %q", heard)
	}
	return string(heard)
}

func TestAnotherPluginIsSwitched(t *testing.T) {
	heard := startTestServer(t, defaultLimits).converse(t, rootResponse(proto.AUTH_CACHING_SHA2_PASSWORD)+packet(3, ""))
	if !strings.Contains(heard, "\x02\xfe"+proto.AUTH_NATIVE_PASSWORD) || !strings.HasSuffix(heard, packet(4, "\x00\x00\x00\x02\x00\x00\x00")) {
		t.Errorf("got %q", heard)
	}
}

func FuzzPackets(f *testing.F) {
	login := rootResponse(proto.AUTH_NATIVE_PASSWORD)
	for _, seed := range []string{
		"", "GET / HTTP/1.1\r\n\r\n", "\xff\xff\xff\x01", packet(1, ""), packet(1, strings.Repeat("\xff", responseHead)), login[:len(login)-5],
		packet(1, strings.Repeat("\xff", 50)), login + packet(0, "") + packet(0, "\x11root\x00") + packet(0, "\x04") + packet(7, "\x0e"),
		login + packet(0, "\x16SELECT ?") + packet(0, "\x18\x01\x00\x00\x00\x09\x00x") + packet(0, "\x17\x01\x00\x00\x00\x01") + packet(0, "\x1c\x01"),
	} {
		f.Add(seed)
	}
	s := startTestServer(f, defaultLimits)
	bystander := s.open("root", "d")
	f.Fuzz(func(t *testing.T, sent string) {
		if heard := s.converse(t, sent); strings.Contains(heard, "internal error") {
			t.Errorf("got %q", heard)
		}
		wantRows(t, bystander, "SELECT 1", "1")
	})
}

func TestSilentClientsKeepNobodyOut(t *testing.T) {
	limits := defaultLimits
	limits.connections, limits.waiting, limits.login = 1, 1, time.Hour
	s := startTestServer(t, limits)
	silent := must(net.Dial("tcp", s.listener.Addr().String()))
	defer silent.Close()
	must(silent.Read(make([]byte, 1)))
	wantRows(t, s.open("root", ""), "SELECT 1", "1")
	must(io.ReadAll(silent))
}

func testCertificate() *tls.Config {
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	return &tls.Config{Certificates: certified.TLS.Certificates}
}

// seemingRemote is a local connection that claims to be from another machine.
type seemingRemote struct{ *net.TCPConn }

func (seemingRemote) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 1} }

func TestOtherMachinesNeedTLSAndAPassword(t *testing.T) {
	s := startSecureServer(t, defaultLimits, testCertificate())
	must(s.open("root", "").Exec("CREATE USER ann IDENTIFIED BY 'a'"))
	afar := &testServer{Server: &Server{listener: must(net.Listen("tcp", "127.0.0.1:0"))}, t: t}
	defer afar.listener.Close()
	s.running.Go(func() {
		for conn, err := afar.listener.Accept(); err == nil; conn, err = afar.listener.Accept() {
			s.running.Go(func() { s.serve(seemingRemote{conn.(*net.TCPConn)}) })
		}
	})
	wantCode(t, afar.open("ann:a", "").Ping(), 3159)
	wantCode(t, afar.open("root", "?tls=skip-verify").Ping(), 1045)
	wantRows(t, afar.open("ann:a", "?tls=skip-verify"), "SELECT user()", "'ann'@'192.0.2.1'")
}

func TestTLS(t *testing.T) {
	s := startSecureServer(t, defaultLimits, testCertificate())
	root := s.open("root", "d?multiStatements=true")
	must(root.Exec("CREATE TABLE t (k INT); CREATE USER ann IDENTIFIED BY 'a'; GRANT ALL ON d.* TO ann"))
	db := s.open("ann:a", "d?tls=skip-verify")
	wantRows(t, db, "SELECT length('"+strings.Repeat("x", 1e6)+"')", "1000000")
	if rows := must(query(db, `SELECT repeat('x', 100) FROM numbers("number" = "50000")`)); len(rows) != 50000 {
		t.Errorf("got %d rows", len(rows))
	}

	// To answer a load that is killed as it waits for input, TLS must read on after a timeout.
	id := must(query(db, "SELECT connection_id()"))[0]
	file, feed := io.Pipe()
	driver.RegisterReaderHandler("secure", func() io.Reader { return file })
	failure := make(chan error)
	go func() {
		_, err := db.Exec("LOAD DATA LOCAL INFILE 'Reader::secure' INTO TABLE t")
		failure <- err
	}()
	must(io.WriteString(feed, "1\n"))
	must(root.Exec("KILL QUERY " + id))
	eventually(t, "the load to end", func() bool { return len(must(query(root, "SHOW PROCESSLIST WHERE Command = 'Query'"))) == 1 })
	feed.Close()
	wantCode(t, <-failure, 1317)

	conn := must(client.Connect(s.listener.Addr().String(), "root", "", "d", func(c *client.Conn) error {
		c.UseSSL(true)
		return nil
	}))
	send(conn, proto.COM_QUERY, endlessQuery)
	eventually(t, "the query to start", s.anyBusy)
	conn.Close()
	if runtime.GOOS == "linux" {
		eventually(t, "the query to be cancelled", func() bool { return !s.anyBusy() })
	}
}
