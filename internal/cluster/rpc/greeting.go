package rpc

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/sqlerr"
)

// Protocol is the version of all that nodes say to each other, the log's entries included.
const Protocol = 1

const (
	greetingTimeout = 3 * time.Second
	acceptPause     = 50 * time.Millisecond
)

// Identity is who a node is. Until it has joined, its Cluster and ID are zero.
type Identity struct {
	Cluster uint32
	catalog.Contact
}

// greeting is the first that each side of a connection says. It is JSON, so that any version can read it.
type greeting struct {
	Protocol int
	From     Identity
	// To is whom the caller wants, or 0 for any member, and Meta says at which of its addresses.
	To   catalog.NodeID
	Meta bool
	// Refusal is why the node that was called hangs up. Unless it is Final, a later call may fare better.
	Refusal string
	Final   bool
}

func (g *greeting) write(conn net.Conn) error {
	encoded, err := json.Marshal(g)
	if err == nil {
		_, err = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(encoded))), encoded...))
	}
	return err
}

func (g *greeting) read(conn net.Conn) error {
	var size uint16
	if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
		return err
	}
	encoded := make([]byte, size)
	if _, err := io.ReadFull(conn, encoded); err != nil {
		return err
	}
	return json.Unmarshal(encoded, g)
}

// dial returns an encrypted connection to a node that has the secret, and is the one wanted.
func (t *Transport) dial(ctx context.Context, address string, to catalog.NodeID, meta bool) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, greetingTimeout)
	defer cancel()
	plain, err := t.config.Dial(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = plain.Close() })()
	conn := tls.Client(plain, t.config.Key.tls)
	var answer greeting
	if err = (&greeting{Protocol: t.config.Protocol, From: t.Identity(), To: to, Meta: meta}).write(conn); err == nil {
		err = answer.read(conn)
	}
	_, otherSecret := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case otherSecret:
		err = fmt.Errorf("%w: the node at %s has another cluster secret", ErrRefused, address)
	case answer.Final:
		err = fmt.Errorf("%w by the node at %s: %s", ErrRefused, address, answer.Refusal)
	case answer.Refusal != "":
		err = errors.New(answer.Refusal)
	}
	if err != nil {
		_ = plain.Close()
		return nil, err
	}
	t.Learn(answer.From.Contact)
	return conn, nil
}

// answer decides whether to talk to a caller.
func (t *Transport) answer(call *greeting, meta bool) *greeting {
	self, from := t.Identity(), call.From
	answer := &greeting{Protocol: t.config.Protocol, From: self, Final: true}
	switch {
	case call.Protocol != t.config.Protocol:
		answer.Refusal = fmt.Sprintf("incompatible versions: it speaks protocol %d, and the caller %d", t.config.Protocol, call.Protocol)
	case self.ID == 0:
		answer.Refusal, answer.Final = "the node there has not joined a cluster yet", false
		if call.To != 0 {
			t.noteSought(from.ClusterAddr)
		}
	case from.Cluster != 0 && from.Cluster != self.Cluster:
		answer.Refusal = fmt.Sprintf("it belongs to cluster %d, and the caller to another cluster, %d", self.Cluster, from.Cluster)
	case call.To != 0 && call.To != self.ID:
		answer.Refusal, answer.Final = fmt.Sprintf("node %d has taken its address", self.ID), false
	case call.Meta != meta:
		answer.Refusal = "a --meta-addr was mistaken for a --cluster-addr, or the reverse"
	default:
		if err := t.admit(from.Contact); err != nil {
			answer.Refusal = err.Error()
		}
	}
	answer.Final = answer.Final && answer.Refusal != ""
	return answer
}

// caller is the remote address of an accepted connection.
type caller struct {
	net.Addr
	id catalog.NodeID
}

type greetedConn struct {
	net.Conn
	from caller
}

func (c greetedConn) RemoteAddr() net.Addr { return c.from }

// gate is a listener that yields only the connections of nodes which were greeted and admitted.
type gate struct {
	net.Listener
	transport *Transport
	meta      bool
	admitted  chan net.Conn
	ctx       context.Context
	cancel    context.CancelFunc
	work      sync.WaitGroup
}

func (t *Transport) newGate(listener net.Listener, meta bool) *gate {
	g := &gate{Listener: listener, transport: t, meta: meta, admitted: make(chan net.Conn)}
	g.ctx, g.cancel = context.WithCancel(context.Background())
	g.work.Go(func() {
		for g.ctx.Err() == nil {
			if conn, err := listener.Accept(); err == nil {
				g.work.Go(func() { g.pass(conn) })
			} else if g.ctx.Err() == nil {
				time.Sleep(acceptPause)
			}
		}
	})
	return g
}

func (g *gate) pass(plain net.Conn) {
	conn, err := g.greet(plain)
	if err != nil {
		g.transport.noteRefusal(plain.RemoteAddr(), err)
		_ = plain.Close()
		return
	}
	select {
	case g.admitted <- conn:
	case <-g.ctx.Done():
		_ = plain.Close()
	}
}

func (g *gate) greet(plain net.Conn) (_ net.Conn, err error) {
	defer sqlerr.Recover(&err)
	ctx, cancel := context.WithTimeout(g.ctx, greetingTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = plain.Close() })()
	conn := tls.Server(plain, g.transport.config.Key.tls)
	var call greeting
	if err := call.read(conn); err != nil {
		return nil, fmt.Errorf("it did not show the cluster's secret: %w", err)
	}
	answer := g.transport.answer(&call, g.meta)
	if err := answer.write(conn); err != nil {
		return nil, err
	}
	if answer.Refusal != "" {
		return nil, errors.New(answer.Refusal)
	}
	return greetedConn{conn, caller{plain.RemoteAddr(), call.From.ID}}, nil
}

func (g *gate) Accept() (net.Conn, error) {
	select {
	case conn := <-g.admitted:
		return conn, nil
	case <-g.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (g *gate) Close() error {
	g.cancel()
	err := g.Listener.Close()
	g.work.Wait()
	return err
}
