// Package tidemarktest starts a throwaway Tidemark server inside a test, for code that speaks MySQL's protocol or
// Stream Load. It can stand in for a container of Apache Doris.
package tidemarktest

import (
	"context"
	"errors"
	"log/slog"
	"testing"

	"tidemark/internal/client"
	"tidemark/internal/engine"
	"tidemark/internal/server"
)

// Server listens on free ports of loopback. It has an empty database named test, and a user root without a password.
type Server struct {
	// MySQLAddr and HTTPAddr are each host:port.
	MySQLAddr, HTTPAddr string
	// DSN reaches the database test through github.com/go-sql-driver/mysql.
	DSN string

	node *server.Temporary
}

// Start returns a server that is removed when the test ends.
func Start(t testing.TB) *Server {
	t.Helper()
	s, err := New()
	if err != nil {
		t.Fatalf("starting Tidemark: %v", err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Errorf("stopping Tidemark: %v", err)
		}
	})
	return s
}

// New is Start for TestMain and for examples. The caller closes the server.
func New() (*Server, error) {
	node, err := server.StartTemporary(engine.Config{Logger: slog.New(slog.DiscardHandler)}, "tidemarktest-")
	if err != nil {
		return nil, err
	}
	s := &Server{MySQLAddr: node.MySQLAddr(), HTTPAddr: node.HTTPAddr(), DSN: "root@tcp(" + node.MySQLAddr() + ")/test", node: node}
	if err := s.createDatabase(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) createDatabase() error {
	root, err := client.New(s.HTTPAddr, client.Login{User: "root"})
	if err != nil {
		return err
	}
	defer root.Close()
	return root.Execute(context.Background(), "CREATE DATABASE test")
}

// Close stops the server and deletes its data. A second call does nothing.
func (s *Server) Close() error {
	node := s.node
	if s.node = nil; node == nil {
		return nil
	}
	return node.Stop()
}
