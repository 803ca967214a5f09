// Package lobby bounds the connections that a server is waiting to hear from.
package lobby

import (
	"container/list"
	"crypto/tls"
	"io"
	"net"
	"sync"
)

// Lobby closes the connection that has waited longest when there are too many, so that those which say nothing
// cannot keep others out. It is safe for concurrent use.
type Lobby struct {
	room int

	mu      sync.Mutex
	waiting list.List // of io.Closer, the oldest first
	places  map[io.Closer]*list.Element
}

// New returns a lobby with room for so many connections.
func New(room int) *Lobby { return &Lobby{room: room, places: map[io.Closer]*list.Element{}} }

// Bare returns a connection without its TLS, whose Close may wait for the client.
func Bare(conn net.Conn) net.Conn {
	if secure, ok := conn.(*tls.Conn); ok {
		return secure.NetConn()
	}
	return conn
}

// Enter adds a connection that is not in the lobby. Closing it must not block.
func (l *Lobby) Enter(conn io.Closer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.places[conn] = l.waiting.PushBack(conn); len(l.places) > l.room {
		oldest := l.waiting.Remove(l.waiting.Front()).(io.Closer)
		delete(l.places, oldest)
		_ = oldest.Close() // its owner finds out as it reads
	}
}

// Leave takes a connection out, if it is in.
func (l *Lobby) Leave(conn io.Closer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if place := l.places[conn]; place != nil {
		l.waiting.Remove(place)
		delete(l.places, conn)
	}
}

// Clear closes every connection that is in.
func (l *Lobby) Clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for conn := range l.places {
		_ = conn.Close() // its owner finds out as it reads
	}
}
