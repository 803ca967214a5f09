// Package e2e tests the real binary, as a separate process, through its two protocols.
package e2e

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	// The binary is built from these, so a change to them must invalidate cached results.
	_ "tidemark/internal/demo"
	_ "tidemark/internal/shell"
)

var binary string

func TestMain(m *testing.M) {
	if err := buildAndRun(m); err != nil {
		log.Fatal(err)
	}
}

func buildAndRun(m *testing.M) error {
	dir, err := os.MkdirTemp("", "tidemark-e2e-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "tidemark")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", binary, "tidemark/cmd/tidemark").CombinedOutput(); err != nil {
		return fmt.Errorf("building the binary: %w\n%s", err, output)
	}
	if err := mysql.SetLogger(&mysql.NopLogger{}); err != nil { // tests break connections on purpose
		return err
	}
	m.Run()
	return nil
}

// node is a running `tidemark serve`.
type node struct {
	t                   *testing.T
	process             *exec.Cmd
	exited              chan struct{}
	logPath             string
	mysqlAddr, httpAddr string
	db                  *sql.DB
}

var readyLine = regexp.MustCompile(`msg=ready addr.mysql=(\S+) addr.http=(\S+) `)

// launch starts a server on free ports, unless flags say otherwise, and does not wait for it.
func launch(t *testing.T, dir string, flags ...string) *node {
	t.Helper()
	n := &node{t: t, exited: make(chan struct{}), logPath: filepath.Join(t.TempDir(), "log")}
	logFile, err := os.Create(n.logPath)
	check(t, err)
	defer logFile.Close()
	arguments := []string{"serve", "--data", dir, "--mysql-addr", "127.0.0.1:0", "--http-addr", "127.0.0.1:0", "--memory-limit", "512MiB"}
	n.process = exec.Command(binary, append(arguments, flags...)...)
	n.process.Stderr = logFile
	check(t, n.process.Start())
	go func() {
		_ = n.process.Wait() // tests read the outcome from ProcessState
		close(n.exited)
	}()
	t.Cleanup(func() {
		n.signal(os.Kill)
		if t.Failed() {
			t.Logf("the server's log:\n%s", n.log())
		}
	})
	return n
}

// start returns a server that is ready for clients.
func start(t *testing.T, dir string, flags ...string) *node {
	t.Helper()
	return launch(t, dir, flags...).awaitReady()
}

func (n *node) awaitReady() *node {
	t := n.t
	t.Helper()
	eventually(t, "the server to be ready", func() bool {
		select {
		case <-n.exited:
			t.Fatal("the server exited")
		default:
		}
		return readyLine.MatchString(n.log())
	})
	addresses := readyLine.FindStringSubmatch(n.log())
	n.mysqlAddr, n.httpAddr = addresses[1], addresses[2]
	var err error
	n.db, err = sql.Open("mysql", "root@tcp("+n.mysqlAddr+")/")
	check(t, err)
	n.db.SetMaxIdleConns(8)
	t.Cleanup(func() { n.db.Close() })
	return n
}

func (n *node) log() string {
	text, err := os.ReadFile(n.logPath)
	check(n.t, err)
	return string(text)
}

// signal sends a signal and returns the exit code that follows.
func (n *node) signal(signal os.Signal) int {
	_ = n.process.Process.Signal(signal) // it may have exited already
	return n.wait()
}

func (n *node) wait() int {
	select {
	case <-n.exited:
	case <-time.After(patience):
		n.t.Fatal("the server did not exit")
	}
	return n.process.ProcessState.ExitCode()
}

func (n *node) execute(statements ...string) {
	n.t.Helper()
	for _, statement := range statements {
		_, err := n.db.Exec(statement)
		check(n.t, err)
	}
}

// loadReply is the part of Stream Load's reply that tests read.
type loadReply struct {
	TxnID                              json.Number
	Status, ExistingJobStatus, Message string
	// Other endpoints reply with these.
	Msg, Data string
}

// load sends comma-separated rows to a table of the database d.
func (n *node) load(table, label string, body io.Reader) (loadReply, error) {
	return n.call(http.MethodPut, table+"/_stream_load", body, map[string]string{"label": label, "column_separator": ","})
}

// call sends a request about the database d.
func (n *node) call(method, path string, body io.Reader, headers map[string]string) (reply loadReply, err error) {
	request, err := http.NewRequest(method, "http://"+n.httpAddr+"/api/d/"+path, body)
	if err != nil {
		return reply, err
	}
	request.SetBasicAuth("root", "")
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&reply)
	return reply, err
}

// run returns what a command prints, and fails the test unless it succeeds.
func run(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	var complaints bytes.Buffer
	command.Stderr = &complaints
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", command, err, output, &complaints)
	}
	return string(output)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// patience only keeps a hang from stalling the tests.
const patience = 2 * time.Minute

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
