package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLoadExitStatuses(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password == "from file" {
			_, _ = w.Write([]byte(`{"code": 1, "data": "no such table"}`))
		} else {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "password")
	if err := os.WriteFile(file, []byte("from file\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv(passwordVariable, "another")
	for _, c := range []struct {
		args   []string
		status int
		says   string
	}{
		{[]string{"shop.t", "-", "--password-file", file}, 1, "no such table"},
		{[]string{"t", "-"}, 2, "with its database"},
		{[]string{"shop.t", "-", "--key", "id"}, 2, "need --create"},
		{[]string{"shop.t", "-", "--date-order", "day"}, 2, "dmy or mdy or ymd"},
		{[]string{"shop.t", "-", "--set", "enclose='"}, 2, "--set"},
		{[]string{"shop.t", "-", "--colour"}, 2, "unknown flag"},
		{[]string{"shop.t", "-"}, 3, "no answer"},
	} {
		command := rootCommand()
		command.SetArgs(append([]string{"load", "--http-addr", server.URL}, c.args...))
		if err := command.ExecuteContext(t.Context()); err == nil || exitStatus(err) != c.status || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%q: got %v, want status %d and %q", c.args, err, c.status, c.says)
		}
	}
}
