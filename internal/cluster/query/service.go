// Package query runs the plans of a front end over the replicas of a cluster.
//
// The front end chooses a replica of each tablet, spreads the plan over their nodes, and has each pin the version that it
// reads. Each node then runs its fragments on the ordinary executor, as the exchanges above them ask for rows. Until a
// query has given its first row, the front end answers the loss of a node or a replica by choosing anew.
package query

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/consensus"
	"tidemark/internal/cluster/rpc"
	"tidemark/internal/exec"
	"tidemark/internal/memory"
	"tidemark/internal/storage"
)

const (
	// A front end has a stream of partMethod to each node of a query, and the node's part lasts as long as that.
	partMethod rpc.StreamMethod = "query.part"
	// A receiver opens a stream of rowsMethod to each sender of an exchange.
	rowsMethod rpc.StreamMethod = "query.rows"
	holdMethod rpc.StreamMethod = "query.hold"

	// holdPatience is how long a front end waits for a node to begin a hold.
	holdPatience = 2 * time.Second
)

// Service is one node's share in the queries of a cluster, its own and those of other front ends.
type Service struct {
	log    *consensus.Log
	store  *storage.Store
	budget *memory.Budget
	// env has all that the node's executions have in common.
	env exec.Env

	serial atomic.Uint64
	parts  sync.Map // of *part, by queryID
}

// queryID names one attempt at a query.
type queryID struct {
	Front       catalog.NodeID
	Run, Serial uint64
}

// Serve has a member of a cluster take part in queries, until its log closes.
func Serve(log *consensus.Log, store *storage.Store, budget *memory.Budget, env exec.Env) *Service {
	s := &Service{log: log, store: store, budget: budget, env: env}
	partMethod.Handle(log.Transport(), s.servePart)
	rowsMethod.Handle(log.Transport(), s.serveRows)
	holdMethod.Handle(log.Transport(), s.serveHold)
	return s
}

// Running counts the queries in which the node takes part with others.
func (s *Service) Running() (count int) {
	for range s.parts.Range {
		count++
	}
	return count
}

// PassedError says that some nodes no longer had the version of a query, which has given no row. A query of a snapshot
// that is taken during a Hold on them will find them with its version.
type PassedError struct{ Nodes []catalog.NodeID }

func (*PassedError) Error() string { return storage.ErrPassed.Error() }

func (*PassedError) Unwrap() error { return storage.ErrPassed }

// Hold has the nodes that answer keep every version from this node's present one on, until the release.
func (s *Service) Hold(ctx context.Context, nodes []catalog.NodeID) (release func(), err error) {
	holding, release := context.WithCancel(ctx)
	begun := make(chan uint64, len(nodes))
	for _, node := range nodes {
		go func() { begun <- s.holdOn(holding, node) }()
	}
	var latest uint64
	patience := time.After(holdPatience)
	for waiting := len(nodes); waiting > 0; waiting-- {
		select {
		case version := <-begun:
			latest = max(latest, version)
		case <-patience:
			waiting = 0
		}
	}
	if err := s.log.AwaitVersion(ctx, latest); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// holdOn returns the version from which a node holds, or 0 if it cannot be asked, which the query will find too.
func (s *Service) holdOn(ctx context.Context, node catalog.NodeID) uint64 {
	if node == s.log.Self() {
		return 0
	}
	stream, err := holdMethod.Open(ctx, s.log.Transport(), node)
	if err != nil {
		return 0
	}
	from, err := receive[uint64](stream)
	if err != nil {
		return 0
	}
	return *from
}

func (s *Service) serveHold(ctx context.Context, stream *rpc.Stream) error {
	from, release := s.store.Hold()
	defer release()
	if err := send(stream, &from); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

// ErrViewMissing says that a query, which has given no row, reads a rollup or a synchronous view that no replica of
// some tablet has ready. The table itself can be read.
var ErrViewMissing = errors.New("the rows of a materialized view are not ready on any replica")
