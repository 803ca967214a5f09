package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tidemark/internal/access"
)

func TestRootPassword(t *testing.T) {
	file := filepath.Join(t.TempDir(), "password")
	for content, want := range map[string]string{"tide \r\n": "tide ", "tide": "tide", "\n": "", "a\nb\n": ""} {
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := rootPassword(file); got != access.HashOf(want) || (err != nil) != (want == "") {
			t.Errorf("%q: got %x, %v", content, got, err)
		}
	}
	for _, password := range []string{"", "ebb"} {
		t.Setenv(rootPasswordVariable, password)
		if got, err := rootPassword(""); got != access.HashOf(password) || (err != nil) != (password == "") {
			t.Errorf("%q: got %x, %v", password, got, err)
		}
	}
	if _, err := rootPassword(file); err == nil {
		t.Error("a file and the variable were taken together")
	}
}

func TestAResetNeedsTheNewPassword(t *testing.T) {
	command := serveCommand()
	command.SetArgs([]string{"--reset-root-password", "--data", t.TempDir(), "--mysql-addr", ""})
	command.SilenceErrors, command.SilenceUsage = true, true
	if err := command.Execute(); err == nil || !strings.Contains(err.Error(), "needs the new one") {
		t.Errorf("got %v", err)
	}
}
