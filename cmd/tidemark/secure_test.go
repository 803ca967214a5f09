package main

import (
	"os"
	"path/filepath"
	"testing"

	"tidemark/internal/access"
)

func TestFirstRootPassword(t *testing.T) {
	file := filepath.Join(t.TempDir(), "password")
	for content, want := range map[string]string{"tide \r\n": "tide ", "tide": "tide", "\n": "", "a\nb\n": ""} {
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := firstRootPassword(file); got != access.HashOf(want) || (err != nil) != (want == "") {
			t.Errorf("%q: got %x, %v", content, got, err)
		}
	}
	for _, password := range []string{"", "ebb"} {
		t.Setenv(rootPasswordVariable, password)
		if got, err := firstRootPassword(""); got != access.HashOf(password) || (err != nil) != (password == "") {
			t.Errorf("%q: got %x, %v", password, got, err)
		}
	}
	if _, err := firstRootPassword(file); err == nil {
		t.Error("a file and the variable were taken together")
	}
}
