package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func memberFlags(t *testing.T, secret string, more ...string) []string {
	path := filepath.Join(t.TempDir(), "secret")
	check(t, os.WriteFile(path, []byte(secret), 0o600))
	return append([]string{"--cluster-addr", "127.0.0.1:0", "--meta-addr", "127.0.0.1:0", "--cluster-secret-file", path}, more...)
}

func TestJoining(t *testing.T) {
	t.Parallel()
	first := start(t, t.TempDir(), memberFlags(t, "high water\n")...)
	join := "--join=" + regexp.MustCompile(`addr.cluster=(\S+)`).FindStringSubmatch(first.log())[1]
	for reason, flags := range map[string][]string{
		"needs all of --cluster-addr": {join},
		"has another cluster secret":  memberFlags(t, "low water", join),
		"is empty":                    memberFlags(t, "\n", join),
		"names no host":               memberFlags(t, "high water", join, "--cluster-addr=:0"),
		"use all, frontend":           memberFlags(t, "high water", join, "--role=leader"),
		"--role backend needs --join": memberFlags(t, "high water", "--role=backend"),
	} {
		if refused := launch(t, t.TempDir(), flags...); refused.wait() == 0 || !strings.Contains(refused.log(), reason) {
			t.Errorf("%v: want %q in:\n%s", flags, reason, refused.log())
		}
	}

	// The same secret, as an editor on Windows saves it.
	observer := start(t, t.TempDir(), memberFlags(t, "\uFEFFhigh water\r\n", join, "--role=observer")...)
	first.execute("CREATE DATABASE d", "CREATE TABLE d.t (k INT)")
	if reply, err := observer.load("t", "rows", strings.NewReader("1\n2\n")); err != nil || reply.Status != "Success" {
		t.Fatalf("%+v: %v", reply, err)
	}
	var rows, frontends int
	check(t, first.db.QueryRow("SELECT count(*), (SELECT count(*) FROM frontends()) FROM d.t").Scan(&rows, &frontends))
	if rows != 2 || frontends != 2 {
		t.Errorf("got %d rows and %d front ends, want two of each", rows, frontends)
	}
}

func TestClusterDemo(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	demo := exec.Command(binary, "demo", "--nodes", "3")
	demo.Dir, demo.Env = dir, append(os.Environ(), "TMPDIR="+dir)
	if output := run(t, demo); strings.Count(output, "Every answer matches") != 3 || !strings.Contains(output, "after the kill") {
		t.Errorf("got:\n%s", output)
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}
