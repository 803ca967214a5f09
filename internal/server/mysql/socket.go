package mysql

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// readSize is how much of a command is taken in one read, unless it is known to be longer.
	readSize = 4 << 10
	// drainTime bounds how long refused input is read and dropped.
	drainTime = 2 * time.Second
	// writeSlice is how long a write waits for the client before it looks for an interruption.
	writeSlice = 20 * time.Millisecond
	// quitPacket is COM_QUIT, which many clients send as they leave.
	quitPacket = "\x01\x00\x00\x00\x01"
)

// socket is a client's connection.
type socket struct {
	net.Conn
	input  *bufio.Reader
	secure *secured // nil without TLS
	// These bound each wait for the client, unless they are 0. The server's sweeper enforces the first, so that a
	// read costs no timer: readDue is the time on its clock when the read under way is overdue, or else 0.
	readTimeout, writeTimeout time.Duration
	readDue                   atomic.Int64
	clock                     *atomic.Int64
	// interrupted, unless nil, tells that the running statement has to stop. What it sends then is
	// kept in unsent until it has ended, so that it waits for no client and yet breaks no packet.
	interrupted func() bool
	unsent      []byte

	// raw's callbacks are made once, and work on incoming and outgoing.
	raw                syscall.RawConn
	tryRead, tryWrite  func(descriptor uintptr) bool
	incoming, outgoing []byte
	readErr            error
	tried              bool
	eager              eagerness
}

func (s *socket) open(conn net.Conn, clock *atomic.Int64) (err error) {
	s.Conn, s.clock = conn, clock
	s.input = bufio.NewReaderSize(readerFunc(s.receive), readSize)
	s.tryRead = func(descriptor uintptr) bool {
		first := !s.tried
		s.tried = true
		return s.readReady(descriptor) || first && s.eager.poll(func() bool { return s.readReady(descriptor) })
	}
	s.tryWrite = func(descriptor uintptr) bool {
		if n, err := writeNow(descriptor, s.outgoing); err == nil {
			s.outgoing = s.outgoing[n:]
		}
		return true
	}
	described, ok := conn.(syscall.Conn)
	if !ok {
		return errors.New("the connection has no file descriptor")
	}
	s.raw, err = described.SyscallConn()
	return err
}

// readReady reports whether there was input, or an error, to be had without waiting.
func (s *socket) readReady(descriptor uintptr) bool {
	n, err := readNow(descriptor, s.incoming)
	if err == syscall.EAGAIN { //nolint:errorlint // It is never wrapped, and comes with every command.
		return false
	}
	s.incoming, s.readErr = s.incoming[:max(n, 0)], err
	return true
}

type readerFunc func([]byte) (int, error)

func (read readerFunc) Read(data []byte) (int, error) { return read(data) }

func (s *socket) receive(data []byte) (int, error) {
	if s.readTimeout > 0 {
		s.readDue.Store(s.clock.Load() + int64(s.readTimeout+sweepInterval))
		defer s.readDue.Store(0)
	}
	s.incoming, s.tried = data, false
	err := s.raw.Read(s.tryRead)
	n := len(s.incoming)
	switch s.incoming = nil; {
	case err != nil || s.readErr != nil:
		return 0, cmp.Or(err, s.readErr) // unwrapped, so that TLS knows a timeout and can read on
	case n == 0:
		return 0, io.EOF
	}
	return n, nil
}

// overdue reports whether a read has outlasted its timeout. Any goroutine may call it.
func (s *socket) overdue() bool {
	due := s.readDue.Load()
	return due != 0 && due < s.clock.Load()
}

func (s *socket) send(data []byte) (err error) {
	if s.secure != nil {
		if data, err = s.secure.seal(data); err != nil {
			return err
		}
	}
	return s.transmit(data)
}

// transmit writes data. What the socket takes at once, as it does a short reply, costs no timer.
func (s *socket) transmit(data []byte) error {
	if s.unsent != nil {
		data, s.unsent = slices.Concat(s.unsent, data), nil
	}
	if len(data) > 0 {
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
		_ = s.Close() // a packet is broken, so nothing may follow
		return err
	}
	return s.SetWriteDeadline(time.Time{})
}

func (s *socket) sendPatiently(data []byte) error {
	for lastTaken := time.Now(); s.interrupted == nil || !s.interrupted(); {
		if err := s.SetWriteDeadline(time.Now().Add(writeSlice)); err != nil {
			return err
		}
		n, err := s.Write(data)
		if data = data[n:]; n > 0 {
			lastTaken = time.Now()
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) || s.writeTimeout > 0 && time.Since(lastTaken) > s.writeTimeout {
			return err
		}
	}
	s.unsent = slices.Clone(data)
	return nil
}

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
	var gone bool
	err := s.raw.Control(func(fd uintptr) {
		if s.secure != nil { // COM_QUIT cannot be recognized, and hides the end behind it
			if gone = peerClosed(fd); gone {
				return
			}
		}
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
