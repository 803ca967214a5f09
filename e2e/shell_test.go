package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/term"
)

const slowQuery = `SELECT count(*) FROM numbers("number" = "10000000000000") WHERE number % 7 = 9`

func (n *node) shell(arguments ...string) *exec.Cmd {
	command := exec.Command(binary, append([]string{"sql", "--mysql-addr", n.mysqlAddr}, arguments...)...)
	command.Env = []string{"TERM=xterm", "HOME=" + n.t.TempDir()}
	return command
}

// slowConnection waits until a connection runs slowQuery, and returns its ID.
func (n *node) slowConnection() (id string) {
	eventually(n.t, "the statement to run", func() bool {
		listing := run(n.t, n.shell("--format", "jsonl", "-e", "SHOW FULL PROCESSLIST"))
		for line := range strings.Lines(listing) {
			var process struct {
				ID   json.Number
				Info string
			}
			if check(n.t, json.Unmarshal([]byte(line), &process)); process.Info == slowQuery {
				id = process.ID.String()
			}
		}
		return id != ""
	})
	return id
}

// terminal is a command on a pseudo-terminal.
type terminal struct {
	t       *testing.T
	command *exec.Cmd
	device  *os.File
	initial term.State

	mu    sync.Mutex
	shown []byte
	seen  int
}

func onTerminal(t *testing.T, command *exec.Cmd) *terminal {
	device, far, err := pty.Open()
	check(t, err)
	check(t, pty.Setsize(device, &pty.Winsize{Rows: 40, Cols: 200}))
	state, err := term.GetState(int(device.Fd()))
	check(t, err)
	command.Stdin, command.Stdout, command.Stderr = far, far, far
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	check(t, command.Start())
	screen := &terminal{t: t, command: command, device: device, initial: *state}
	go func() { _, _ = device.WriteTo(screen) }() // until it is closed
	t.Cleanup(func() {
		_ = command.Process.Kill() // it may have exited
		far.Close()
		device.Close()
		if t.Failed() {
			t.Logf("the terminal showed: %q", screen.text())
		}
	})
	return screen
}

func (s *terminal) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shown = append(s.shown, data...)
	return len(data), nil
}

func (s *terminal) text() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return string(s.shown)
}

// press types keys, and waits for texts to appear in order.
func (s *terminal) press(keys string, wanted ...string) {
	s.t.Helper()
	_, err := s.device.WriteString(keys)
	check(s.t, err)
	for _, text := range wanted {
		eventually(s.t, fmt.Sprintf("%q after %q", text, keys), func() bool { return strings.Contains(s.text()[s.seen:], text) })
		s.seen += strings.Index(s.text()[s.seen:], text) + len(text)
	}
}

func (s *terminal) isAsItWas() bool {
	state, err := term.GetState(int(s.device.Fd()))
	check(s.t, err)
	return *state == s.initial
}

func (s *terminal) expectExit(status int) {
	s.t.Helper()
	_ = s.command.Wait() // the status tells
	if got := s.command.ProcessState.ExitCode(); got != status || !s.isAsItWas() {
		s.t.Errorf("exit status %d, and the terminal is restored: %t", got, s.isAsItWas())
	}
}

const ctrlA, ctrlC, ctrlD, up = "\x01", "\x03", "\x04", "\x1b[A"

func TestShellEditsCompletesAndRemembers(t *testing.T) {
	t.Parallel()
	n := start(t, t.TempDir())
	n.execute("CREATE DATABASE d", "CREATE TABLE d.visits (city STRING, people INT)")
	history := filepath.Join(t.TempDir(), "history")
	screen := onTerminal(t, n.shell("--history", history))
	screen.press("", "tidemark> ")
	screen.press("se d;"+ctrlA+"u\r", "OK (", "d> ")
	screen.press("insert into vis\t values\r", "-> ")
	screen.press("('東京', 7), (concat(char(27), ']0;x'), 12);\r", "OK, 2 rows affected")
	screen.press("select 'never\r", "'> ")
	screen.press("fin", "fin")
	screen.press(ctrlC, "d> ")
	screen.press("sel\t * from visits order by peo\t;\r", "| 東京     |      7 |\r\n| \\x1b]0;x |     12 |", "2 rows (")
	screen.press("select 6 * 7 as answer\\G\r", "answer: 42", "1 row (")
	screen.press("select nothing; drop table visits;\r", "error 1054", "The rest of the line was not run.")
	screen.press("select 'my password is hush';\r", "1 row (", "d> ")
	screen.press(ctrlD)
	screen.expectExit(0)

	saved, err := os.ReadFile(history)
	check(t, err)
	if !bytes.HasPrefix(saved, []byte("use d;\ninsert into visits values ('東京', 7)")) || bytes.Contains(saved, []byte("hush")) {
		t.Errorf("the history is %q", saved)
	}
	screen = onTerminal(t, n.shell("--history", history, "d"))
	screen.press("", "d> ")
	screen.press(up+up+up+"\r", "東京", "2 rows (", "d> ")
	check(t, screen.command.Process.Signal(syscall.SIGTERM))
	screen.expectExit(3)
}

func TestShellCancelsAndSurvivesALostConnection(t *testing.T) {
	t.Parallel()
	n := start(t, t.TempDir())
	n.execute("CREATE DATABASE d", "CREATE TABLE d.t (id INT)")
	screen := onTerminal(t, n.shell("d"))
	screen.press("", "d> ")
	screen.press("set @kept = 41;\r"+slowQuery+";\r", "OK (")
	id := n.slowConnection()
	screen.press(ctrlC, "Cancelled.", "d> ")
	screen.press("select @kept + 1 as n;\r", "| 42 |", "d> ")

	screen.press("begin; insert into t values (1);\r", "1 row affected", "d*> ")
	n.execute("KILL " + id)
	screen.press("insert into t values (2);\r", "its transaction rolled back")
	screen.press("insert into t values (3);\r", "its transaction rolled back")
	screen.press("commit;\r", "its transaction rolled back", "d> ")
	screen.press("select count(*) as n from t;\r", "Connected again", "| 0 |", "d> ")

	screen.press(slowQuery + ";\r")
	n.execute("KILL " + n.slowConnection())
	screen.press("", "the connection was lost", "d> ")
	screen.press("exit\r")
	screen.expectExit(0)
}

func TestShellExitStatuses(t *testing.T) {
	t.Parallel()
	n := start(t, t.TempDir())
	expect := func(command *exec.Cmd, status int, want string) {
		t.Helper()
		output, _ := command.CombinedOutput()
		if got := command.ProcessState.ExitCode(); got != status || !strings.Contains(string(output), want) {
			t.Errorf("%s: exit status %d and %q; want %d and %q", command, got, output, status, want)
		}
	}
	script := n.shell("--format", "json")
	script.Stdin = strings.NewReader("SELECT 1.50 AS price;")
	expect(script, 0, "[\n{\"price\":1.50}\n]\n")
	expect(n.shell("-e", "SET @a = 3", "-e", "SELECT @a", "--format", "csv"), 0, "@a\n3\n")
	expect(n.shell("-e", "SELECT 1;\nSELECT * FROM d.t"), 1, "line 2: error 1")
	expect(n.shell("-e", "SELECT 1", "-u", "nobody"), 1, "error 1045")
	expect(n.shell("-e", "SELECT 1", "absent"), 1, "error 1049")
	expect(n.shell("-e", "SELECT 1", "--tls"), 1, "does not offer TLS")
	expect(n.shell("-e", "SELECT 1", "--tls-ca", ""), 2, "--tls-ca")
	expect(n.shell("--format", "xml"), 2, "use table, vertical")
	expect(n.shell("-psecret"), 2, "tidemark: -p asks for the password, and takes no value")
	expect(n.shell("--no-header"), 2, "need --format csv")

	interrupted := n.shell("-e", slowQuery)
	check(t, interrupted.Start())
	n.slowConnection()
	check(t, interrupted.Process.Signal(os.Interrupt))
	if err := interrupted.Wait(); interrupted.ProcessState.ExitCode() != 3 {
		t.Errorf("after an interrupt: %v", err)
	}
	abandoned := n.shell("-e", slowQuery)
	check(t, abandoned.Start())
	n.slowConnection()
	n.signal(os.Kill)
	if err := abandoned.Wait(); abandoned.ProcessState.ExitCode() != 3 {
		t.Errorf("after the server was killed: %v", err)
	}
}

func TestShellAsksForThePassword(t *testing.T) {
	t.Parallel()
	n := start(t, t.TempDir())
	n.execute("CREATE USER ana IDENTIFIED BY 'hush'")
	ask := func() *terminal {
		screen := onTerminal(t, n.shell("-u", "ana", "-p"))
		screen.press("", "Password for ana: ")
		eventually(t, "the echo to stop", func() bool { return !screen.isAsItWas() })
		return screen
	}
	screen := ask()
	screen.press(ctrlC)
	screen.expectExit(3)

	screen = ask()
	screen.press("hush\r", "tidemark> ")
	screen.press(slowQuery + ";\r")
	n.slowConnection()
	screen.press(ctrlC, "Cancelled.", "tidemark> ")
	screen.press(ctrlD)
	if screen.expectExit(0); strings.Contains(screen.text(), "hush") {
		t.Error("the password was shown")
	}

	script := n.shell("-u", "ana", "--format", "csv", "--no-header", "-e", "SELECT current_user()")
	script.Env = append(script.Env, "TIDEMARK_PASSWORD=hush")
	if got := run(t, script); got != "'ana'@'%'\n" {
		t.Errorf("got %q", got)
	}
}
