package query

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/rpc"
	"tidemark/internal/exec"
	"tidemark/internal/plan"
	"tidemark/internal/plan/ship"
)

// outlet is the sending end of an exchange on one node. Its fragment starts when the last receiver has answered.
type outlet struct {
	exchange *plan.Exchange
	// The part's mu guards these. A receiver that has declined is nil.
	receivers  []*exec.Receiver
	unanswered int

	// done is closed once the fragment has ended. The rest is set by then.
	done    chan struct{}
	fault   *fault
	profile *exec.Profile
}

func (p *part) newOutlet(exchange *plan.Exchange) *outlet {
	count := len(p.nodesIf(exchange.ToFront))
	return &outlet{exchange: exchange, receivers: make([]*exec.Receiver, count), unanswered: count, done: make(chan struct{})}
}

// attach takes a node's answer: its receiver, or nil.
func (p *part) attach(o *outlet, node catalog.NodeID, receiver *exec.Receiver) {
	p.mu.Lock()
	defer p.mu.Unlock()
	o.receivers[slices.Index(p.nodesIf(o.exchange.ToFront), node)] = receiver
	o.unanswered--
	if o.unanswered == 0 && !p.ended && slices.ContainsFunc(o.receivers, func(r *exec.Receiver) bool { return r != nil }) {
		p.work.Go(func() { p.runFragment(o) })
	}
}

var errEnough = errors.New("no node wants more rows")

func (p *part) runFragment(o *outlet) {
	defer close(o.done)
	ctx, cancel := context.WithCancelCause(p.ctx)
	defer cancel(errEnded)
	go func() {
		for _, receiver := range o.receivers {
			if receiver == nil {
				continue
			}
			select {
			case <-receiver.Enough:
			case <-ctx.Done():
			}
		}
		cancel(errEnough)
	}()
	env := p.env
	if env.Profile = nil; p.Measured {
		env.Profile = new(exec.Profile)
	}
	if err := exec.RunFragment(ctx, env, o.exchange, o.receivers); p.ctx.Err() != nil {
		o.fault = p.reasonToEnd()
	} else if err != nil {
		o.fault = faultOf(err, p.log.Self())
	}
	o.profile = env.Profile
}

// reasonToEnd returns why the part has ended. If it knows of no fault, this node is the one that the query has lost.
func (p *part) reasonToEnd() *fault {
	cause := context.Cause(p.ctx)
	if known, is := errors.AsType[*fault](cause); is {
		return known
	}
	return faultOf(lost(p.log.Self(), fmt.Errorf("node %d has left the query: %w", p.log.Self(), cause)), 0)
}

// serveRows sends another node its rows of an exchange, each parcel a message. The last is an endMark and then the
// fault, or nil. A stream that ends otherwise is broken.
func (s *Service) serveRows(_ context.Context, stream *rpc.Stream) error {
	r, err := receive[request](stream)
	if err != nil {
		return err
	}
	found, running := s.parts.Load(r.Query)
	if !running {
		return errEnded
	}
	p := found.(*part)
	o := p.outlets[r.Exchange]
	if r.Declined {
		p.attach(o, stream.Peer(), nil)
		return endRows(stream, nil)
	}
	parcels, enough := make(chan exec.Parcel, 1), make(chan struct{})
	go func() {
		defer close(enough)
		_, _ = stream.Recv() // which returns when the receiver has enough, or the stream ends
	}()
	p.attach(o, stream.Peer(), &exec.Receiver{Filters: r.Filters, Parcels: parcels, Enough: enough})
	for {
		select {
		case parcel := <-parcels:
			if err := stream.Send(parcel.Encoded); err != nil {
				return err
			}
		case <-o.done:
			if len(parcels) == 0 {
				return endRows(stream, o.fault)
			}
		case <-enough:
			return endRows(stream, faultOf(errEnough, 0))
		case <-p.ctx.Done():
			return endRows(stream, p.reasonToEnd())
		}
	}
}

// endMark begins no parcel, since those begin with their number of rows.
const endMark = 0

func endRows(stream *rpc.Stream, f *fault) error {
	encoded, err := ship.Encode(&f)
	if err != nil {
		return err
	}
	return stream.Send(append([]byte{endMark}, encoded...))
}
