package consensus

import (
	"bytes"
	"context"
	"io"
	"net"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

// streams gives raft the transport's connections, which are encrypted and lead to the very node that was meant.
type streams struct {
	net.Listener
	log *Log
}

func (s streams) Addr() net.Addr { return nodeAddr{s.log} }

func (s streams) Dial(address raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(s.log.ctx, timeout)
	defer cancel()
	conn, err := s.log.transport.DialMeta(ctx, nodeOf(address))
	return s.untilClose(conn, err)
}

func (s streams) Accept() (net.Conn, error) { return s.untilClose(s.Listener.Accept()) }

// untilClose has the connection end with the log. Raft would wait for its next message or its timeout.
func (s streams) untilClose(conn net.Conn, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	return ownedConn{conn, context.AfterFunc(s.log.ctx, func() { _ = conn.Close() })}, nil
}

type ownedConn struct {
	net.Conn
	disown func() bool
}

func (c ownedConn) Close() error {
	c.disown()
	return c.Conn.Close()
}

type nodeAddr struct{ log *Log }

func (nodeAddr) Network() string { return "node" }

func (a nodeAddr) String() string {
	_, address := serverOf(a.log.Self())
	return string(address)
}

// network is raft's transport, with two changes.
type network struct {
	*raft.NetworkTransport
	log *Log
	// started is closed once the log has its raft.
	started chan struct{}
}

func (l *Log) startNetworkedRaft() error {
	n := &network{log: l, started: make(chan struct{}), NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: streams{l.transport.MetaListener(), l}, Logger: l.raftLogger(), MaxPool: 3, MaxRPCsInFlight: 1, Timeout: 4 * l.config.Timeout,
	})}
	l.closeNetwork = n.Close
	defer close(n.started)
	return l.startRaft(n)
}

// AppendEntries keeps trying a node that is down. Raft's own pauses grow to ten seconds, for which a node that
// is back would stay behind, and count toward no majority.
func (n *network) AppendEntries(id raft.ServerID, to raft.ServerAddress, request *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse) error {
	heartbeat := request.PrevLogEntry == 0 && len(request.Entries) == 0
	for {
		err := n.NetworkTransport.AppendEntries(id, to, request, reply)
		if err == nil || heartbeat || !pause(n.log.ctx, n.log.beat()/4, nil) {
			return err
		}
		<-n.started
		wanted := slices.ContainsFunc(n.log.servers(), func(server raft.Server) bool { return server.ID == id })
		if !wanted || n.log.raft.State() != raft.Leader || n.log.raft.CurrentTerm() != request.Term {
			return err
		}
	}
}

// InstallSnapshot adds what the machine keeps outside its state. That is large, and so is not in every snapshot.
func (n *network) InstallSnapshot(id raft.ServerID, to raft.ServerAddress,
	request *raft.InstallSnapshotRequest, reply *raft.InstallSnapshotResponse, data io.Reader,
) error {
	stored, err := readImage(data)
	if err != nil {
		return err
	}
	var whole bytes.Buffer
	if err := stored.writeTo(&whole); err != nil {
		return err
	}
	if err := n.log.host.Machine.Export(&whole); err != nil {
		return err
	}
	request.Size = int64(whole.Len())
	return n.NetworkTransport.InstallSnapshot(id, to, request, reply, &whole)
}
