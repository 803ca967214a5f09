package mysql

import (
	"errors"
	"io"
	"net"
	"syscall"
	"time"
)

// drainTime bounds how long refused input is read and dropped.
const drainTime = 2 * time.Second

// socket is a client's connection as the protocol library sees it.
type socket struct {
	net.Conn
	writeTimeout time.Duration
	// muted drops the next write: the OK that the library adds to a reply that has none.
	muted bool
}

func (s *socket) Write(data []byte) (int, error) {
	if s.muted {
		s.muted = false
		return len(data), nil
	}
	if err := s.SetWriteDeadline(time.Now().Add(s.writeTimeout)); err != nil {
		return 0, err
	}
	return s.Conn.Write(data)
}

// Close does nothing: the server closes Conn itself, after it has had the chance to drain it.
func (s *socket) Close() error { return nil }

// interruptRead makes the current and later reads fail.
func (s *socket) interruptRead() {
	_ = s.SetReadDeadline(time.Now()) // a closed socket's reads fail already
}

// drain drops what the client is still sending. Closing with input unread would reset the
// connection, and the client would never see why it was refused.
func (s *socket) drain() {
	if s.SetReadDeadline(time.Now().Add(drainTime)) == nil {
		_, _ = io.Copy(io.Discard, s.Conn) // however it ends, the socket is closed next
	}
}

// abandoned reports whether the client has closed its end. It neither blocks nor consumes input.
func (s *socket) abandoned() bool {
	conn, ok := s.Conn.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		return true
	}
	var gone bool
	err = raw.Control(func(fd uintptr) {
		var first [1]byte
		n, _, err := syscall.Recvfrom(int(fd), first[:], syscall.MSG_PEEK|syscall.MSG_DONTWAIT)
		if err == nil {
			gone = n == 0
		} else {
			gone = !errors.Is(err, syscall.EAGAIN) && !errors.Is(err, syscall.EINTR)
		}
	})
	return gone || err != nil
}
