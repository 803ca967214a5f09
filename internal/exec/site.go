package exec

import (
	"sync"

	"tidemark/internal/plan"
	"tidemark/internal/storage/scan"
	"tidemark/internal/txn"
	"tidemark/internal/vector"
)

// A plan that is spread over a cluster runs as fragments, each an execution of its own on every node that it needs. A
// fragment starts once each of its receivers has either asked for its rows or declined them. All receivers of an exchange run the
// same operators in the same order, so none waits for ever, and the builds of joins precede their probes as on one node.

// Site is what the fragments of a query have in common on one node.
type Site struct {
	Network Network
	// Shares has what each scan reads here.
	Shares map[*plan.Scan]Share

	mu   sync.Mutex
	kept map[plan.SharedID]*rowBuffer
}

// Share is one node's part of a scan.
type Share struct {
	Snapshot *txn.Snapshot
	Tablets  scan.Portion
}

// Network brings a node the rows of exchanges. It gets one call for each exchange of a fragment that has started.
type Network interface {
	// Receive asks the senders for their rows. The channel is closed once they have all ended. The caller closes enough
	// when it reads no more.
	Receive(exchange *plan.Exchange, filters []byte, enough <-chan struct{}) <-chan Parcel
	Decline(exchange *plan.Exchange)
}

// Parcel is some rows of an exchange, from this node or another, or else the failure of a sender.
type Parcel struct {
	Chunk   *vector.Batch
	Encoded []byte
	Err     error
}

// Receiver is where a fragment puts the rows for one node.
type Receiver struct {
	// Filters is what that node has passed to Receive.
	Filters []byte
	// Local says that it is this node, which takes chunks.
	Local   bool
	Parcels chan<- Parcel
	Enough  <-chan struct{}
}

func (s *Site) keep(id plan.SharedID, rows *rowBuffer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.kept == nil {
		s.kept = map[plan.SharedID]*rowBuffer{}
	}
	s.kept[id] = rows
}

func (s *Site) keptRows(id plan.SharedID) *rowBuffer {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.kept[id]
}

// Close follows the end of all fragments.
func (s *Site) Close() {
	for _, rows := range s.kept {
		rows.free()
		rows.space.Close()
	}
}

// shareOf returns what a scan reads.
func (e *execution) shareOf(node *plan.Scan) Share {
	if e.Site == nil {
		return Share{Snapshot: e.Snapshot}
	}
	return e.Site.Shares[node]
}

// declineRest follows the end of a node, and tells the senders below it that it has not read that it never will.
func (e *execution) declineRest(node plan.Node) {
	if e.answered[node] {
		return
	}
	e.answered[node] = true
	if exchange, ok := node.(*plan.Exchange); ok {
		e.Site.Network.Decline(exchange)
		return
	}
	for _, input := range node.Children() {
		e.declineRest(*input)
	}
}
