package mysql

import (
	"bufio"
	"crypto/tls"
	"net"
)

// secured lies between TLS and the socket. TLS cannot go on after a write has timed out, so it writes a reply to
// memory, and the socket sends that as it would plain text.
type secured struct {
	net.Conn
	socket *socket
	tls    *tls.Conn
	input  *bufio.Reader

	sealing bool
	sealed  []byte
}

func (s *socket) startTLS(config *tls.Config) error {
	under := &secured{Conn: s.Conn, socket: s, input: s.input}
	under.tls = tls.Server(under, config)
	s.secure, s.input = under, bufio.NewReaderSize(under.tls, readSize)
	return under.tls.Handshake()
}

func (s *secured) Read(data []byte) (int, error) { return s.input.Read(data) }

func (s *secured) Write(data []byte) (int, error) {
	if !s.sealing { // TLS speaks for itself, as in its handshake
		return len(data), s.socket.transmit(data)
	}
	s.sealed = append(s.sealed, data...)
	return len(data), nil
}

// seal returns the encrypted form of data, which is valid until the next call.
func (s *secured) seal(data []byte) ([]byte, error) {
	s.sealing, s.sealed = true, s.sealed[:0]
	_, err := s.tls.Write(data)
	s.sealing = false
	return s.sealed, err
}
