package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"tidemark/internal/access"
	"tidemark/internal/catalog"
	"tidemark/internal/cluster/rpc"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/system"
)

const (
	// In a cluster the millions of a connection's ID name its node. All fit a signed 32-bit number.
	idsOfNode, nodesInIDs = 1_000_000, 2000
	// peerPatience is how long KILL and the process list wait for another node.
	peerPatience = 3 * time.Second
)

var errNoAnswer = fmt.Errorf("no answer within %s", peerPatience)

// processList holds the sessions that have a connection to this node, by its ID.
type processList struct {
	mu     sync.Mutex
	byID   map[int64]*process
	lastID uint32
}

// NewConnectionID returns one for Attach, which no connection to any node has.
func (e *Engine) NewConnectionID() uint32 {
	list, log := &e.processes, e.node.Log()
	list.mu.Lock()
	defer list.mu.Unlock()
	for {
		list.lastID++
		id := list.lastID
		if log.Clustered() {
			id = uint32(log.Self())%nodesInIDs*idsOfNode + id%idsOfNode
		}
		if id != 0 && list.byID[int64(id)] == nil {
			return id
		}
	}
}

// nodeOfConnection returns the member that could have given an ID, or else this node.
func (e *Engine) nodeOfConnection(id int64) catalog.NodeID {
	if e.processes.find(id) == nil {
		for _, member := range e.node.Catalog().Members {
			if int64(member.ID%nodesInIDs) == id/idsOfNode {
				return member.ID
			}
		}
	}
	return e.node.Log().Self()
}

func (l *processList) find(id int64) *process {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.byID[id]
}

// killing is a KILL on its way to the connection's node, which alone knows whose that is.
type killing struct {
	sql.Kill
	By       access.Principal
	OfAnyone bool
}

type killOutcome uint8

const (
	killed killOutcome = iota
	killFoundNone
	killDenied
)

// kill does not wait for the statement to end.
func (s *Session) kill(ctx context.Context, statement *sql.Kill) error {
	soon, cancel := context.WithTimeoutCause(ctx, peerPatience, errNoAnswer)
	defer cancel()
	notAdmin, node := s.rights.Check(access.Admin, access.Global), s.engine.nodeOfConnection(statement.ConnectionID)
	switch outcome, err := s.engine.peers.kill(soon, node, killing{Kill: *statement, By: s.principal, OfAnyone: notAdmin == nil}); {
	case err != nil:
		return fmt.Errorf("connection %d is on node %d: %w", statement.ConnectionID, node, err)
	case outcome == killFoundNone:
		return sqlerr.New(sqlerr.UnknownConnection, "Unknown thread id: %d", statement.ConnectionID)
	case outcome == killDenied:
		return notAdmin
	}
	return ctx.Err()
}

func (l *processList) kill(k killing) killOutcome {
	p := l.find(k.ConnectionID)
	switch {
	case p == nil:
		return killFoundNone
	case !k.OfAnyone && p.principal != k.By:
		return killDenied
	case !k.QueryOnly:
		p.hangUp()
	}
	p.interrupt()
	return killed
}

func (l *processList) describe() (all []system.Process) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for id, p := range l.byID {
		all = append(all, p.describe(id))
	}
	return all
}

// OwnProcesses returns the connections to this node.
func (s *Session) OwnProcesses() []system.Process { return s.engine.processes.describe() }

// ListProcesses returns the connections to all living nodes, in the order of their IDs. It warns of a node that does not answer.
func (s *Session) ListProcesses(ctx context.Context) []system.Process {
	ctx, cancel := context.WithTimeoutCause(ctx, peerPatience, errNoAnswer)
	defer cancel()
	e := s.engine
	lists, failures := e.peers.processes.Each(ctx, e.node.Log().Living(e.node.Catalog().Nodes()), rpc.Nothing{})
	s.process.mu.Lock() // a query may read the list on two workers
	for _, err := range failures {
		s.warnings = append(s.warnings, system.Warning{Code: sqlerr.CodeOf(err), Message: "some connections are not listed: " + err.Error()})
	}
	s.process.mu.Unlock()
	all := slices.Concat(slices.Collect(maps.Values(lists))...)
	slices.SortFunc(all, func(a, b system.Process) int { return cmp.Compare(a.ID, b.ID) })
	return all
}
