package server

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"

	"tidemark/internal/server/lobby"
)

func TestHTTPLimits(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	entered := make(chan struct{})
	web := startWeb(listener, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		close(entered)
		<-r.Context().Done()
	}), slog.New(slog.DiscardHandler), 1, lobby.New(1))
	stopped, stop := context.WithCancel(t.Context())
	stop()
	defer web.shutdown(stopped)
	send := func(text string) net.Conn {
		conn, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		_, _ = io.WriteString(conn, text) // the reply shows whether it arrived
		return conn
	}
	silent := send("")
	send("GET / HTTP/1.1\r\nHost: h\r\n\r\n")
	<-entered
	if _, err := silent.Read(make([]byte, 1)); err == nil {
		t.Error("the silent connection has not made room")
	}
	for request, status := range map[string]string{
		"PUT / HTTP/1.1\r\nHost: h\r\nContent-Length: 9\r\n\r\n":                      " 503 ",
		"GET / HTTP/1.1\r\nHost: h\r\nLong: " + strings.Repeat("x", 2*maxHeaderBytes): " 431 ",
	} {
		if reply, _ := io.ReadAll(send(request)); !strings.Contains(string(reply), status) {
			t.Errorf("%.30q: got %q, want%s", request, reply, status)
		}
	}
}
