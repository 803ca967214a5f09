package mysql

import (
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"syscall"
	"time"
)

const (
	// drainTime bounds how long refused input is read and dropped.
	drainTime = 2 * time.Second
	// writeSlice is how long a write waits for the client before it looks for an interruption.
	writeSlice = 20 * time.Millisecond
	// quitPacket is COM_QUIT, which many clients send as they leave.
	quitPacket = "\x01\x00\x00\x00\x01"
)

// socket is a client's connection as the protocol library sees it.
type socket struct {
	net.Conn
	writeTimeout time.Duration
	// muted drops the next write: the OK that the library adds to a reply that has none.
	muted bool
	// interrupted, unless nil, tells that the running statement has to stop. What it writes then is
	// kept in unsent until it has ended, so that it waits for no client and yet breaks no packet.
	interrupted func() bool
	unsent      []byte
}

func (s *socket) Write(data []byte) (int, error) {
	if s.muted {
		s.muted = false
		return len(data), nil
	}
	rest := data
	if s.unsent != nil {
		rest, s.unsent = slices.Concat(s.unsent, data), nil
	}
	now := time.Now()
	for giveUp := now.Add(s.writeTimeout); s.interrupted == nil || !s.interrupted(); now = time.Now() {
		if err := s.SetWriteDeadline(now.Add(writeSlice)); err != nil {
			return 0, err
		}
		n, err := s.Conn.Write(rest)
		if err == nil {
			return len(data), nil
		}
		if rest = rest[n:]; !errors.Is(err, os.ErrDeadlineExceeded) || now.After(giveUp) {
			return 0, err
		}
	}
	s.unsent = slices.Clone(rest)
	return len(data), nil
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

// abandoned reports whether the client has quit or closed its end. It neither blocks nor consumes input.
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
		var first [len(quitPacket)]byte
		n, _, err := syscall.Recvfrom(int(fd), first[:], syscall.MSG_PEEK|syscall.MSG_DONTWAIT)
		if err == nil {
			gone = n == 0 || string(first[:n]) == quitPacket
		} else {
			gone = !errors.Is(err, syscall.EAGAIN) && !errors.Is(err, syscall.EINTR)
		}
	})
	return gone || err != nil
}
