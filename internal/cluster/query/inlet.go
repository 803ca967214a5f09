package query

import (
	"context"
	"errors"
	"io"
	"sync/atomic"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/rpc"
	"tidemark/internal/exec"
	"tidemark/internal/plan"
	"tidemark/internal/plan/ship"
	"tidemark/internal/sqlerr"
)

// inletParcels is how many parcels may wait for a receiver's workers.
const inletParcels = 4

// inlet is the receiving end of an exchange on one node. A sender that never hears from it would hold up the others, so
// its streams end only with the query, and it says that it has enough by closing its side.
type inlet struct {
	*part
	exchange *plan.Exchange
	filters  []byte
	parcels  chan exec.Parcel
	enough   <-chan struct{}
}

// Receive implements exec.Network.
func (p *part) Receive(exchange *plan.Exchange, filters []byte, enough <-chan struct{}) <-chan exec.Parcel {
	in := &inlet{part: p, exchange: exchange, filters: filters, parcels: make(chan exec.Parcel, inletParcels), enough: enough}
	senders := p.nodesIf(exchange.FromFront)
	var ended atomic.Int32
	for _, node := range senders {
		go func() {
			if err := in.receiveFrom(node); err != nil {
				in.offer(exec.Parcel{Err: err})
			} else if int(ended.Add(1)) == len(senders) {
				close(in.parcels)
			}
		}()
	}
	return in.parcels
}

func (in *inlet) offer(parcel exec.Parcel) {
	select {
	case in.parcels <- parcel:
	case <-in.enough:
	}
}

// receiveFrom returns nil only if a node has sent all its rows.
func (in *inlet) receiveFrom(node catalog.NodeID) (err error) {
	defer sqlerr.Recover(&err)
	var f *fault
	if node == in.log.Self() {
		f, err = in.receiveLocally()
	} else if f, err = in.receiveRemotely(node); err != nil {
		return in.broken(node, err)
	}
	if f != nil {
		return f.asError()
	}
	return err
}

func (in *inlet) receiveLocally() (*fault, error) {
	o := in.outlets[in.exchange.ID]
	in.attach(o, in.log.Self(), &exec.Receiver{Filters: in.filters, Local: true, Parcels: in.parcels, Enough: in.enough})
	select {
	case <-o.done:
		return o.fault, nil
	case <-in.ctx.Done():
		return nil, context.Cause(in.ctx)
	}
}

func (in *inlet) receiveRemotely(node catalog.NodeID) (*fault, error) {
	stream, err := in.request(node, &request{Query: in.ID, Exchange: in.exchange.ID, Filters: in.filters})
	if err != nil {
		return nil, err
	}
	go func() {
		<-in.enough
		_ = stream.CloseSend() // a broken stream shows in what it receives
	}()
	return readRows(stream, func(encoded []byte) { in.offer(exec.Parcel{Encoded: encoded}) })
}

func (p *part) request(node catalog.NodeID, r *request) (*rpc.Stream, error) {
	stream, err := rowsMethod.Open(p.ctx, p.log.Transport(), node)
	if err != nil {
		return nil, err
	}
	return stream, send(stream, r)
}

// readRows is the other end of serveRows.
func readRows(stream *rpc.Stream, take func(encoded []byte)) (*fault, error) {
	for {
		encoded, err := stream.Recv()
		if err != nil {
			return nil, err
		}
		if encoded[0] != endMark {
			take(encoded)
			continue
		}
		f, err := ship.Decode[*fault](encoded[1:], nil)
		if err != nil {
			return nil, err
		}
		return *f, nil
	}
}

// Decline implements exec.Network.
func (p *part) Decline(exchange *plan.Exchange) {
	for _, node := range p.nodesIf(exchange.FromFront) {
		if node == p.log.Self() {
			p.attach(p.outlets[exchange.ID], node, nil)
		} else if p.ctx.Err() == nil {
			go p.declineFrom(node, exchange)
		}
	}
}

func (p *part) declineFrom(node catalog.NodeID, exchange *plan.Exchange) {
	stream, err := p.request(node, &request{Query: p.ID, Exchange: exchange.ID, Declined: true})
	if err == nil {
		_, err = readRows(stream, func([]byte) {})
	}
	if err != nil {
		_ = p.broken(node, err) // which ends the part
	}
}

// broken ends the part after the failure of a stream, since the sender may not have heard from it, and returns the reason.
func (p *part) broken(node catalog.NodeID, err error) error {
	if errors.Is(err, io.EOF) {
		err = errEnded
	}
	if node == p.ID.Front { // a query cannot do without that, so it is to do without this one
		node = p.log.Self()
	}
	p.cancel(lost(node, err))
	return context.Cause(p.ctx)
}
