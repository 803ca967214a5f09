package server

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"tidemark/internal/engine"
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

func TestRefusedLoadsHoldUpNothing(t *testing.T) {
	s, err := Start(Config{
		Engine:    engine.Config{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)},
		MySQLAddr: "127.0.0.1:0", HTTPAddr: "127.0.0.1:0", MaxConnections: 1,
	})
	if err != nil {
		t.Fatal(err)
	}
	var senders []net.Conn
	for range 3 {
		conn, err := net.Dial("tcp", s.HTTPAddr())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		_, _ = io.WriteString(conn, "PUT /api/d/t/_stream_load HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999999999\r\n\r\n")
		reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil || reply.StatusCode != http.StatusOK {
			t.Fatalf("got %v, %v", reply, err)
		}
		reply.Body.Close()
		for s.web[0].requests.Load() > 0 {
			time.Sleep(time.Millisecond)
		}
		senders = append(senders, conn)
	}
	for _, conn := range senders {
		if _, err := conn.Write(make([]byte, 8<<20)); err != nil {
			t.Errorf("the rest of a body was not taken: %v", err)
		}
	}
	if err := s.Stop(); err != nil {
		t.Fatal(err)
	}
	for _, conn := range senders {
		_ = conn.SetReadDeadline(time.Now().Add(3 * time.Second)) // less than a sender may rest
		if _, err := io.ReadAll(conn); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Error("a connection outlived the server")
		}
	}
}
