package mysql

import (
	"testing"

	proto "github.com/go-mysql-org/go-mysql/mysql"
)

func TestTransactionEndsWithItsConnection(t *testing.T) {
	server := startTestServer(t, defaultLimits)
	leaving, staying := server.dial(), server.dial()
	must(staying.Execute("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, v INT) AUTO_INCREMENT = 7"))
	open := func(text string) bool { return must(leaving.Execute(text)).Status&proto.SERVER_STATUS_IN_TRANS != 0 }
	if open("SELECT 1") || !open("BEGIN") || !open("SELECT 1") || open("COMMIT") || !open("BEGIN WITH LABEL once") {
		t.Error("the status does not follow the transaction")
	}
	if id := must(leaving.Execute("INSERT INTO t (v) VALUES (1), (2)")).InsertId; id != 7 {
		t.Errorf("the insert id is %d", id)
	}
	send(leaving, proto.COM_RESET_CONNECTION, "")
	if must(leaving.ReadPacket()); open("SELECT 1") {
		t.Error("a reset left the transaction open")
	}

	must(leaving.Execute("BEGIN WITH LABEL once"))
	must(leaving.Execute("INSERT INTO t (v) VALUES (3)"))
	must(0, leaving.Conn.Conn.Close())
	eventually(t, "the label to be free", func() bool {
		_, err := staying.Execute("INSERT INTO t WITH LABEL once VALUES (50, 4)")
		return err == nil
	})
	wantRows(t, server.open("root", "d"), "SELECT v FROM t", "4")
}
