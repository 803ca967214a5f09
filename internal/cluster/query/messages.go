package query

import (
	"errors"
	"io/fs"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/rpc"
	"tidemark/internal/exec"
	"tidemark/internal/plan"
	"tidemark/internal/plan/ship"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage"
	"tidemark/internal/storage/scan"
	"tidemark/internal/storage/wire"
)

// commission is the first message to a node of a query. The second is the fragments.
type commission struct {
	ID queryID
	// Nodes are those that run the fragments, in the order of the plan's numbers.
	Nodes []catalog.NodeID
	// Reads has one for each of the fragments' Scans.
	Reads []read
	// Outdated has, in gob, the tables that were altered between the planning and the snapshot, as the plan knows them.
	// There are some only where a COMMIT runs a statement again.
	Outdated [][]byte
	Measured bool
}

// read is one node's share of a scan.
type read struct {
	Table   catalog.ID
	Version uint64
	Tablets scan.Portion
}

// fragments is the same for all nodes of a query.
type fragments struct {
	Exchanges []*plan.Exchange
	Scans     []*plan.Scan
}

// notice is what a node tells the front end. An empty one only shows that it lives.
type notice struct {
	// Readiness is sent once, first. Measures is sent last, after the front end has closed its side.
	Readiness *readiness
	Measures  []measured
	Last      bool
	// Fault says that the node's part has ended too soon.
	Fault *fault
}

// readiness is all the reasons why a node cannot take part.
type readiness struct {
	Passed bool
	// Unreadable lists tablets, and Underived those whose views are not ready.
	Unreadable, Underived []catalog.ID
}

func (r *readiness) ready() bool { return !r.Passed && r.Unreadable == nil && r.Underived == nil }

// measured is what an operator did. Position counts the nodes of its fragment as plan.WalkFragment meets them.
type measured struct {
	Exchange, Position int
	Measures           exec.Measures
}

// request opens a stream of rows. The receiver closes its side once it has enough.
type request struct {
	Query    queryID
	Exchange int
	Declined bool
	Filters  []byte
}

func send[T any](stream *rpc.Stream, message *T) error {
	encoded, err := ship.Encode(message)
	if err != nil {
		return err
	}
	return stream.Send(encoded)
}

func receive[T any](stream *rpc.Stream) (*T, error) {
	encoded, err := stream.Recv()
	if err != nil {
		return nil, err
	}
	return ship.Decode[T](encoded, nil)
}

// fault is a failure as it travels up the exchanges.
type fault struct {
	Code sqlerr.Code
	Text string
	// Node, unless it is 0, is one without which the query might succeed. Lost says that it cannot be reached, and not
	// that one of its replicas has failed.
	Node catalog.NodeID
	Lost bool
}

func (f *fault) Error() string { return f.Text }

func (f *fault) asError() error { return sqlerr.New(f.Code, "%w", f) }

// faultOf describes a failure that a node has met.
func faultOf(err error, on catalog.NodeID) *fault {
	if known, is := errors.AsType[*fault](err); is {
		return known
	}
	f := &fault{Code: sqlerr.CodeOf(err), Text: err.Error()}
	if _, ofFile := errors.AsType[*fs.PathError](err); ofFile || errors.Is(err, storage.ErrBehind) || errors.Is(err, wire.ErrCorrupt) {
		f.Node = on
	}
	return f
}

// lost describes the failure of a stream to a node.
func lost(node catalog.NodeID, err error) error {
	return (&fault{Code: sqlerr.General, Text: err.Error(), Node: node, Lost: true}).asError()
}
