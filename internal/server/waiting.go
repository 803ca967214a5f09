package server

import (
	"bufio"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"tidemark/internal/server/mysql"
)

const (
	// A client waits for a node that is joining for at most joinPatience from the start, and is then told why.
	joinPatience   = 10 * time.Second
	refusalTimeout = time.Second
	notJoined      = "the node is waiting to join its cluster; its log says for what"
)

// turnAwayWhileJoining refuses clients, one at a time, until stop is called. The listeners then serve as before.
func (s *Server) turnAwayWhileJoining(secure *tls.Config) (stop func()) {
	var refusing sync.WaitGroup
	stopped := make(chan struct{})
	refusals := map[*net.TCPListener]func(net.Conn){
		s.mysqlListener.(*net.TCPListener): func(conn net.Conn) { mysql.TurnAway(conn, notJoined) },
		s.httpListener.(*net.TCPListener):  func(conn net.Conn) { refuseRequest(conn, secure) },
	}
	for listener, refuse := range refusals {
		refusing.Go(func() {
			select {
			case <-time.After(joinPatience):
			case <-stopped:
				return
			}
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				if conn.SetDeadline(time.Now().Add(refusalTimeout)) == nil {
					refuse(conn)
				}
				_ = conn.Close() // the client may have gone
			}
		})
	}
	setDeadlines := func(at time.Time) {
		for listener := range refusals {
			_ = listener.SetDeadline(at) // it fails only on a closed listener
		}
	}
	return func() {
		close(stopped)
		setDeadlines(time.Now())
		refusing.Wait()
		setDeadlines(time.Time{})
	}
}

func refuseRequest(conn net.Conn, secure *tls.Config) {
	if secure != nil {
		conn = tls.Server(conn, secure)
	}
	if _, err := http.ReadRequest(bufio.NewReader(io.LimitReader(conn, maxHeaderBytes))); err != nil {
		return
	}
	const text = notJoined + "\n"
	reply := http.Response{
		StatusCode: http.StatusServiceUnavailable, ProtoMajor: 1, ProtoMinor: 1, Close: true,
		Body: io.NopCloser(strings.NewReader(text)), ContentLength: int64(len(text)),
	}
	_ = reply.Write(conn) // the client may have gone
}
