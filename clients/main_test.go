// Package clients tests the real binary with other people's clients. The script named run installs
// them and runs the tests.
package clients

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"database/sql"
	"encoding/pem"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	_ "github.com/go-sql-driver/mysql"
)

// Every client logs in as this user, who has privileges on one database only.
const (
	user     = "ana"
	password = "tide-7 mark"
	database = "shop"
)

var (
	binary string
	// tools has the clients that come from conda-forge and npm.
	tools = os.Getenv("CLIENT_TOOLS")
)

func TestMain(m *testing.M) {
	if tools == "" {
		log.Fatal("CLIENT_TOOLS is not set: run these tests by clients/run, which installs the clients")
	}
	if err := buildAndRun(m); err != nil {
		log.Fatal(err)
	}
}

func buildAndRun(m *testing.M) error {
	dir, err := os.MkdirTemp("", "tidemark-clients-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "tidemark")
	if output, err := exec.Command("go", "build", "-C", "..", "-buildvcs=false", "-o", binary, "./cmd/tidemark").CombinedOutput(); err != nil {
		return fmt.Errorf("building the binary: %w\n%s", err, output)
	}
	m.Run()
	return nil
}

// server is a running `tidemark serve`.
type server struct {
	*testing.T
	mysqlAddr, httpAddr string
	host, port          string // of mysqlAddr
	// authority is the file of the certificate to trust, or empty if the server has no TLS.
	authority string
	root      *sql.DB
}

var readyLine = regexp.MustCompile(`msg=ready addr.mysql=(\S+) addr.http=(\S+) `)

func start(t *testing.T, secure bool) *server {
	s, dir := &server{T: t}, t.TempDir()
	process := exec.Command(binary, "serve", "--data", filepath.Join(dir, "data"), "--memory-limit", "512MiB",
		"--mysql-addr", "127.0.0.1:0", "--http-addr", "127.0.0.1:0")
	if secure {
		s.authority = s.writeCertificate(dir)
		process.Args = append(process.Args, "--tls-cert", filepath.Join(dir, "cert.pem"), "--tls-key", filepath.Join(dir, "key.pem"))
	}
	logFile, err := os.Create(filepath.Join(dir, "log"))
	s.check(err)
	defer logFile.Close()
	process.Env, process.Stderr = []string{}, logFile
	s.check(process.Start())
	t.Cleanup(func() {
		_ = process.Process.Kill() // it may have exited
		_ = process.Wait()
		if t.Failed() {
			t.Logf("the server's log:\n%s", s.read(logFile.Name()))
		}
	})
	var addresses []string
	for deadline := time.Now().Add(time.Minute); addresses == nil; time.Sleep(5 * time.Millisecond) {
		if addresses = readyLine.FindStringSubmatch(s.read(logFile.Name())); time.Now().After(deadline) {
			t.Fatal("the server did not start")
		}
	}
	s.mysqlAddr, s.httpAddr = addresses[1], addresses[2]
	s.host, s.port, err = net.SplitHostPort(s.mysqlAddr)
	s.check(err)
	s.root, err = sql.Open("mysql", "root@tcp("+s.mysqlAddr+")/")
	s.check(err)
	t.Cleanup(func() { s.root.Close() })
	for _, statement := range []string{
		"CREATE DATABASE " + database,
		"CREATE DATABASE unseen",
		fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s'", user, password),
		fmt.Sprintf("GRANT SELECT_PRIV, LOAD_PRIV, CREATE_PRIV, ALTER_PRIV, DROP_PRIV, SHOW_VIEW_PRIV ON %s.* TO %s", database, user),
	} {
		_, err := s.root.Exec(statement)
		s.check(err)
	}
	return s
}

// withAndWithoutTLS runs a test against a server of each kind. Where there is TLS, the client must verify it.
func withAndWithoutTLS(t *testing.T, test func(*server)) {
	t.Parallel()
	t.Run("plain", func(t *testing.T) { test(start(t, false)) })
	t.Run("TLS", func(t *testing.T) { test(start(t, true)) })
}

// writeCertificate makes cert.pem and key.pem for loopback, and returns the file of their issuer.
func (s *server) writeCertificate(dir string) (authority string) {
	write := func(name, kind string, content []byte, err error) string {
		s.check(err)
		return s.write(filepath.Join(dir, name), string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content})))
	}
	newKey := func() *ecdsa.PrivateKey {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		s.check(err)
		return key
	}
	issuerKey, key, now := newKey(), newKey(), time.Now()
	issuer := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test authority"}, NotBefore: now.Add(-time.Hour), NotAfter: now.Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign, SubjectKeyId: []byte{1},
	}
	leaf := &x509.Certificate{
		Subject: pkix.Name{CommonName: "127.0.0.1"}, NotBefore: issuer.NotBefore, NotAfter: issuer.NotAfter,
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, DNSNames: []string{"localhost"},
	}
	content, err := x509.MarshalPKCS8PrivateKey(key)
	write("key.pem", "PRIVATE KEY", content, err)
	content, err = x509.CreateCertificate(rand.Reader, leaf, issuer, key.Public(), issuerKey)
	write("cert.pem", "CERTIFICATE", content, err)
	content, err = x509.CreateCertificate(rand.Reader, issuer, issuer, issuerKey.Public(), issuerKey)
	return write("authority.pem", "CERTIFICATE", content, err)
}

func (s *server) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *server) read(name string) string {
	text, err := os.ReadFile(name)
	s.check(err)
	return string(text)
}

func (s *server) write(name, text string) string {
	s.check(os.WriteFile(name, []byte(text), 0o600))
	return name
}

// run returns what a command prints, and fails the test unless it succeeds.
func (s *server) run(command *exec.Cmd) string {
	s.Helper()
	var complaints bytes.Buffer
	command.Stderr = &complaints
	output, err := command.Output()
	if err != nil {
		s.Fatalf("%s: %v\n%s%s", command, err, output, &complaints)
	}
	return string(output)
}

func (s *server) expect(what, got, want string) {
	s.Helper()
	if got != want {
		s.Errorf("%s:\n got %q\nwant %q", what, got, want)
	}
}

// expectRows compares the result of a query with rows whose values are separated by bars.
func (s *server) expectRows(db *sql.DB, query string, want ...string) {
	s.Helper()
	rows, err := db.Query(query)
	if err != nil {
		s.Errorf("%s: %v", query, err)
		return
	}
	defer rows.Close()
	names, err := rows.Columns()
	s.check(err)
	var got []string
	for rows.Next() {
		values, targets, texts := make([]sql.NullString, len(names)), make([]any, len(names)), make([]string, len(names))
		for i := range values {
			targets[i] = &values[i]
		}
		s.check(rows.Scan(targets...))
		for i, value := range values {
			if texts[i] = value.String; !value.Valid {
				texts[i] = "NULL"
			}
		}
		got = append(got, strings.Join(texts, "|"))
	}
	s.check(rows.Err())
	s.expect(query, strings.Join(got, "\n"), strings.Join(want, "\n"))
}
