//go:build clients

// These tests need the mysql command-line client and curl: go test -tags clients ./e2e

package e2e

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// mysql runs a script in the stock client, and returns its tab-separated output.
func (n *node) mysql(script string, flags ...string) string {
	n.t.Helper()
	host, port, err := net.SplitHostPort(n.mysqlAddr)
	check(n.t, err)
	login := []string{"--no-defaults", "--protocol=tcp", "-h", host, "-P", port, "-u", "root"}
	command := exec.Command("mysql", append(login, flags...)...)
	command.Stdin = strings.NewReader(script)
	return run(n.t, command)
}

func TestNewUserLoadsLateChanges(t *testing.T) {
	n := start(t, t.TempDir())
	n.mysql(`
		CREATE DATABASE shop;
		USE shop;
		CREATE TABLE orders (id BIGINT, changed DATETIME, status VARCHAR(16), amount DECIMAL(12,2))
		UNIQUE KEY(id) DISTRIBUTED BY HASH(id) BUCKETS 2
		PROPERTIES ("function_column.sequence_col" = "changed");`)

	file := filepath.Join(t.TempDir(), "changes.csv")
	check(t, os.WriteFile(file, []byte(`1,2026-03-01 09:00:00,NEW,20,0
1,2026-03-01 09:30:00,PAID,20,0
2,2026-03-01 09:05:00,NEW,7.5,0
2,2026-03-01 09:40:00,GONE,0,1
3,2026-03-01 09:50:00,SHIPPED,12.25,0
1,2026-03-01 09:10:00,CANCELLED,0,0
2,2026-03-01 09:20:00,PAID,7.5,0
3,2026-03-01 09:15:00,GONE,0,1
`), 0o600))
	for _, want := range []string{`"Success"`, `"Label Already Exists"`} {
		reply := run(t, exec.Command("curl", "-q", "-sS", "--noproxy", "*", "-u", "root:", "-T", file,
			"-H", "label: march-1", "-H", "column_separator: ,",
			"-H", "columns: id,changed,status,amount,__DORIS_DELETE_SIGN__",
			"http://"+n.httpAddr+"/api/shop/orders/_stream_load"))
		if !strings.Contains(reply, want) {
			t.Fatalf("no %s in %s", want, reply)
		}
	}

	const want = "id\tchanged\tstatus\tamount\n" +
		"1\t2026-03-01 09:30:00\tPAID\t20.00\n" +
		"3\t2026-03-01 09:50:00\tSHIPPED\t12.25\n"
	if got := n.mysql("SELECT * FROM orders ORDER BY id;", "shop"); got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}

func TestClientStatus(t *testing.T) {
	got := start(t, t.TempDir()).mysql("status\nSELECT 'still in step';")
	for _, want := range []string{"5.7.99", "'root'@'127.0.0.1'", "Uptime:", "still in step"} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}

func TestClientWithAnotherLoginPlugin(t *testing.T) {
	got := start(t, t.TempDir()).mysql("SELECT 6 * 7;", "--default-auth=caching_sha2_password", "--skip-column-names")
	if got != "42\n" {
		t.Errorf("got %q", got)
	}
}
