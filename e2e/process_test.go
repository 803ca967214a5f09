package e2e

import (
	"bufio"
	"cmp"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

func TestSignalStopsCleanly(t *testing.T) {
	dir := t.TempDir()
	n := start(t, dir)
	w := &writer{table: "t", rows: 3}
	n.execute("CREATE DATABASE d")
	w.create(n)
	for i, signal := range []os.Signal{syscall.SIGTERM, os.Interrupt} {
		check(t, w.commit(n, int64(i)))
		if code := n.signal(signal); code != 0 || !strings.Contains(n.log(), "msg=stopped") {
			t.Fatalf("exit code %d after %s", code, signal)
		}
		n = start(t, dir)
		if stored := w.stored(n); stored != int64(i+1) {
			t.Fatalf("%d batches are stored after %s", stored, signal)
		}
	}
}

func TestStopAbortsAnUnfinishedLoad(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	n := start(t, dir)
	w := &writer{table: "t"}
	n.execute("CREATE DATABASE d")
	w.create(n)

	body, sender := io.Pipe()
	defer sender.Close()
	go func() { _, _ = n.load("t", "unfinished", body) }() // it can only fail
	// More than sockets can buffer, so the server has begun the load when this returns.
	_, err := io.WriteString(sender, strings.Repeat("1,0,"+padding+"\n", 600_000))
	check(t, err)
	if code := n.signal(syscall.SIGTERM); code != 0 {
		t.Fatalf("exit code %d", code)
	}
	if stored := w.stored(start(t, dir)); stored != 0 {
		t.Error("the unfinished load is visible")
	}
}

func TestRefusalsToStart(t *testing.T) {
	dir, unused := t.TempDir(), filepath.Join(t.TempDir(), "unused")
	first := start(t, dir)
	refuses := func(status int, want string, dir string, flags ...string) {
		t.Helper()
		n := launch(t, dir, flags...)
		if code := n.wait(); code != status || !strings.Contains(n.log(), want) {
			t.Errorf("%v: exit code %d and %q; want %d and %q", flags, code, n.log(), status, want)
		}
	}
	refuses(1, dir+" is in use", dir)
	refuses(1, "MySQL address "+first.mysqlAddr+" is in use", unused, "--mysql-addr", first.mysqlAddr)
	refuses(1, "HTTP address "+first.httpAddr+" is in use", unused, "--http-addr", first.httpAddr)
	refuses(2, "a size such as 512MiB", unused, "--memory-limit", "plenty")
	if _, err := os.Stat(unused); err == nil {
		t.Error("a server that did not start created its folder")
	}
	first.execute("CREATE DATABASE still_serving")
}

func TestProfilesOnlyOnRequest(t *testing.T) {
	n := start(t, t.TempDir(), "--debug-addr", "127.0.0.1:0")
	debugAddr := regexp.MustCompile(`addr.debug=(\S+)`).FindStringSubmatch(n.log())[1]
	for address, want := range map[string]int{debugAddr: http.StatusOK, n.httpAddr: http.StatusNotFound} {
		response, err := http.Get("http://" + address + "/debug/pprof/heap")
		check(t, err)
		response.Body.Close()
		if response.StatusCode != want {
			t.Errorf("%s answers %s", address, response.Status)
		}
	}
}

// The demo checks each answer itself, and fails on a wrong one.
func TestDemo(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	demo := exec.Command(binary, "demo")
	demo.Dir, demo.Env = dir, append(os.Environ(), "TMPDIR="+dir)
	output := run(t, demo)
	for _, want := range []string{"the right row", "1000000 changes", "Every answer matches"} {
		if !strings.Contains(output, want) {
			t.Errorf("no %q in:\n%s", want, output)
		}
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestServedDemoHasAHistory(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	demo := exec.CommandContext(t.Context(), binary, "demo", "--serve")
	demo.Dir, demo.Env = dir, append(os.Environ(), "TMPDIR="+dir)
	output, err := demo.StdoutPipe()
	if err = cmp.Or(err, demo.Start()); err != nil {
		t.Fatal(err)
	}
	address, addressPattern := "", regexp.MustCompile(`http://\S+`)
	for lines := bufio.NewScanner(output); address == "" && lines.Scan(); {
		address = addressPattern.FindString(lines.Text())
	}
	script := strings.NewReader(`{"sql": "EXPLAIN KEY demo.orders (?)", "values": ["9001"]}`)
	reply, err := http.Post(strings.Replace(address, "//", "//root:@", 1)+"api/script", "application/json", script)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	changes, err := io.ReadAll(reply.Body)
	if err != nil || !regexp.MustCompile(`(?s)"first".*"newer sequence".*"late".*"delete".*"deleted"`).Match(changes) {
		t.Errorf("the history is %s, %v", changes, err)
	}
	if err := cmp.Or(demo.Process.Signal(syscall.SIGINT), demo.Wait()); err != nil {
		t.Error(err)
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}
