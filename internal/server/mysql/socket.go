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

// socket is a client's connection. The protocol library reads from it, and writes the login's packets.
type socket struct {
	net.Conn
	writeTimeout time.Duration
	// interrupted, unless nil, tells that the running statement has to stop. What it sends then is
	// kept in unsent until it has ended, so that it waits for no client and yet breaks no packet.
	interrupted func() bool
	unsent      []byte

	// raw is nil unless Conn has a descriptor. Its callback is made once, and works on outgoing.
	raw      syscall.RawConn
	tryWrite func(descriptor uintptr) bool
	outgoing []byte
}

func (s *socket) open(conn net.Conn, writeTimeout time.Duration) {
	s.Conn, s.writeTimeout = conn, writeTimeout
	if described, ok := conn.(syscall.Conn); ok {
		s.raw, _ = described.SyscallConn() // it fails only if conn is closed, and then so does all else
	}
	s.tryWrite = func(descriptor uintptr) bool {
		if n, err := syscall.Write(int(descriptor), s.outgoing); err == nil {
			s.outgoing = s.outgoing[n:]
		}
		return true
	}
}

// send writes data. What the socket takes at once, as it does a short reply, costs no timer.
func (s *socket) send(data []byte) error {
	if s.unsent != nil {
		data, s.unsent = slices.Concat(s.unsent, data), nil
	}
	if s.raw != nil && len(data) > 0 {
		s.outgoing = data
		if err := s.raw.Write(s.tryWrite); err != nil {
			return err
		}
		data, s.outgoing = s.outgoing, nil
	}
	if len(data) == 0 {
		return nil
	}
	err := s.sendPatiently(data)
	if err != nil {
		_ = s.Conn.Close() // a packet is broken, so nothing may follow
		return err
	}
	return s.SetWriteDeadline(time.Time{})
}

func (s *socket) sendPatiently(data []byte) error {
	now := time.Now()
	for giveUp := now.Add(s.writeTimeout); s.interrupted == nil || !s.interrupted(); now = time.Now() {
		if err := s.SetWriteDeadline(now.Add(writeSlice)); err != nil {
			return err
		}
		n, err := s.Write(data)
		if data = data[n:]; !errors.Is(err, os.ErrDeadlineExceeded) || now.After(giveUp) {
			return err
		}
	}
	s.unsent = slices.Clone(data)
	return nil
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
	if s.raw == nil {
		return false
	}
	var gone bool
	err := s.raw.Control(func(fd uintptr) {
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
