package engine

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Stream Load answers 200 whatever happened, so only the reply's status may decide.
func TestStreamLoadSucceedsOnlyOnSuccess(t *testing.T) {
	file := filepath.Join(t.TempDir(), "rows.csv")
	if err := os.WriteFile(file, []byte("1,a\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	load := func(reply string) error {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(r.Body)
			user, _, _ := r.BasicAuth()
			got := fmt.Sprintf("%s %s %s %s %d %q", r.Method, r.URL, user, r.Header.Get("columns"), r.ContentLength, body)
			if want := `PUT /api/bench/t/_stream_load root k,v 4 "1,a\n"`; got != want || err != nil {
				t.Errorf("got %s (%v), want %s", got, err, want)
			}
			fmt.Fprint(w, reply)
		}))
		defer server.Close()
		s := tidemarkSession{httpAddress: server.Listener.Addr().String()}
		return s.streamLoad(&StreamLoad{Table: "t", File: file, Headers: map[string]string{"columns": "k,v"}})
	}

	if err := load(`{"Status": "Success"}`); err != nil {
		t.Error(err)
	}
	for _, reply := range []string{`{"Status": "Fail", "Message": "bad row"}`, "not JSON"} {
		if err := load(reply); err == nil || !strings.Contains(err.Error(), reply) {
			t.Errorf("the reply %s gave the error %v", reply, err)
		}
	}
}
