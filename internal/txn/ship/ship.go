// Package ship carries staged rows from a front end to the replicas of their tablets, and brings it the stored and
// parked rows that it needs of them.
package ship

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/consensus"
	"tidemark/internal/cluster/rpc"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage"
	"tidemark/internal/storage/wire"
)

const deliverMethod = rpc.StreamMethod("writes.deliver")

// leastGrace is how long a replica may take after a quorum has answered, beyond the time that the quorum took. Missing
// a commit costs it a catch-up, so it is waited for, unless it overstayed the last time.
const leastGrace = time.Second

// ErrNoQuorum says that a write was not made, since too few replicas of some tablet could take it.
var ErrNoQuorum = errors.New("too few replicas can take the write")

func init() { rpc.Sentinels(storage.ErrTabletGone, storage.ErrBehind, catalog.ErrTableGone) }

// Carrier is one node's end of all shipping.
type Carrier struct {
	log   *consensus.Log
	store *storage.Store
	// slow has the nodes that overstayed their last grace.
	slow sync.Map
	// ctx ends, and work drains, when the carrier closes.
	ctx    context.Context
	cancel context.CancelFunc
	// work is shared by all that use the store in the background, and taken for good by Close.
	work sync.RWMutex
}

// Start serves other nodes until Close.
func Start(log *consensus.Log, store *storage.Store) *Carrier {
	c := &Carrier{log: log, store: store}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.Handle(deliverMethod, c.serveDelivery)
	c.Handle(fetchMethod, c.serveFetch)
	c.Handle(inquireMethod, c.serveInquiry)
	return c
}

// Close returns once the store is no longer in use.
func (c *Carrier) Close() error {
	c.cancel()
	c.work.Lock()
	return nil
}

var errStopping = fmt.Errorf("the node %w: it is stopping", rpc.ErrUnreachable)

// working runs a job that Close interrupts and waits for.
func (c *Carrier) working(ctx context.Context, job func(context.Context) error) (err error) {
	if !c.work.TryRLock() {
		return errStopping
	}
	defer c.work.RUnlock()
	defer sqlerr.Recover(&err)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.ctx, func() { cancel(errStopping) })()
	return job(ctx)
}

// Handle serves a method whose handler uses the store.
func (c *Carrier) Handle(method rpc.StreamMethod, serve func(context.Context, *rpc.Stream) error) {
	method.Handle(c.log.Transport(), func(ctx context.Context, stream *rpc.Stream) error {
		return c.working(ctx, func(ctx context.Context) error { return serve(ctx, stream) })
	})
}

// Holders has, for each tablet, the nodes that have its rows on disk.
type Holders map[catalog.ID][]catalog.NodeID

// HasQuorum reports whether enough complete replicas of a tablet are on the given nodes.
func HasQuorum(placement *catalog.Placement, tablet catalog.ID, nodes []catalog.NodeID) bool {
	placed, count := placement.Tablet(tablet), 0
	for _, node := range nodes {
		if placed.CompleteOn(node) {
			count++
		}
	}
	return count >= placed.Quorum()
}

// Order says what replicas are to do with rows.
type Order struct {
	// ID is that by which a commit or a pre-commit will name them.
	ID uint64
	// Park keeps them apart from any tablet, for Fetch.
	Park bool
	// version is one at which the tablets are placed as the sender thinks.
	version uint64
}

type receipt struct {
	node    catalog.NodeID
	tablets []catalog.ID
	err     error
}

// Send ships rows to every replica that is up, and returns once a quorum of each tablet's has them on disk. It leaves w
// to the caller.
func (c *Carrier) Send(ctx context.Context, order Order, w storage.Write) (Holders, error) {
	if len(w) == 0 {
		return nil, nil
	}
	snapshot := c.store.Snapshot()
	snapshot.Release()
	order.version = snapshot.Version()
	placement, parcel, began := snapshot.Catalog.Placement, storage.Pack(w), time.Now()
	shares, err := c.share(placement, parcel.Tablets)
	if err != nil {
		parcel.Close()
		return nil, err
	}

	sending, stop := context.WithCancel(c.ctx)
	receipts, awaited := make(chan receipt, len(shares)), map[catalog.NodeID]bool{}
	var senders sync.WaitGroup
	for node, tablets := range shares {
		if _, slow := c.slow.Load(node); !slow {
			awaited[node] = true
		}
		senders.Go(func() { receipts <- c.deliver(sending, node, order, parcel, tablets) })
	}
	go func() {
		senders.Wait()
		parcel.Close()
		stop()
	}()

	holders, short, cause := Holders{}, parcel.Tablets, error(nil)
	for pending := len(shares); pending > 0 && (len(short) > 0 || len(awaited) > 0); pending-- {
		var r receipt
		select {
		case r = <-receipts:
		case <-ctx.Done():
			stop()
			return nil, context.Cause(ctx)
		}
		delete(awaited, r.node)
		for _, id := range r.tablets {
			holders[id] = append(holders[id], r.node)
		}
		wasShort := len(short) > 0
		short = slices.DeleteFunc(slices.Clone(short), func(id catalog.ID) bool { return HasQuorum(placement, id, holders[id]) })
		if cause = cmp.Or(cause, r.err); wasShort && len(short) == 0 && pending > 1 {
			grace := time.AfterFunc(leastGrace+time.Since(began), stop)
			context.AfterFunc(sending, func() { grace.Stop() })
		}
	}
	if len(short) > 0 {
		return nil, shortfall(placement, short[0], holders[short[0]], cause)
	}
	return holders, nil
}

// share returns the tablets to send to each node, or fails if those that are up could not make a quorum.
func (c *Carrier) share(placement *catalog.Placement, tablets []catalog.ID) (map[catalog.NodeID][]catalog.ID, error) {
	shares := map[catalog.NodeID][]catalog.ID{}
	var up []catalog.NodeID
	for _, id := range tablets {
		placed := placement.Tablet(id)
		if placed.Rule == 0 {
			return nil, storage.ErrTabletGone
		}
		up = up[:0]
		for _, replica := range placed.Replicas {
			if c.takesRows(placement, replica.Node) {
				up, shares[replica.Node] = append(up, replica.Node), append(shares[replica.Node], id)
			}
		}
		if !HasQuorum(placement, id, up) {
			return nil, shortfall(placement, id, up, nil)
		}
	}
	return shares, nil
}

func (c *Carrier) takesRows(placement *catalog.Placement, node catalog.NodeID) bool {
	backend := placement.Backend(node)
	return backend != nil && !backend.NoLoad && c.log.Alive(node)
}

// Lacking reports whether Send would now reach a replica that is not among some holders.
func (c *Carrier) Lacking(placement *catalog.Placement, holders Holders) bool {
	for tablet, nodes := range holders {
		for _, replica := range placement.Tablet(tablet).Replicas {
			if !slices.Contains(nodes, replica.Node) && c.takesRows(placement, replica.Node) {
				return true
			}
		}
	}
	return false
}

func shortfall(placement *catalog.Placement, tablet catalog.ID, willing []catalog.NodeID, cause error) error {
	complete := slices.DeleteFunc(slices.Clone(placement.Readable(tablet)), func(node catalog.NodeID) bool { return !slices.Contains(willing, node) })
	err := fmt.Errorf("%w: tablet %d needs %d that are up and complete, and has %d", ErrNoQuorum, tablet, placement.Quorum(tablet), len(complete))
	if cause != nil {
		return fmt.Errorf("%w (%s)", err, cause.Error())
	}
	return err
}

func (c *Carrier) deliver(ctx context.Context, node catalog.NodeID, order Order, parcel *storage.Parcel, tablets []catalog.ID) receipt {
	var accepted []catalog.ID
	err := c.working(ctx, func(ctx context.Context) (err error) {
		if node == c.log.Self() {
			accepted, err = c.take(ctx, order, parcel.Rows(tablets))
		} else {
			accepted, err = c.deliverRemotely(ctx, node, order, parcel, tablets)
		}
		return err
	})
	if err == nil {
		c.slow.Delete(node)
		return receipt{node: node, tablets: accepted}
	}
	if ctx.Err() != nil {
		c.slow.Store(node, true)
	}
	return receipt{node: node, err: fmt.Errorf("back end %d: %w", node, err)}
}

func (c *Carrier) deliverRemotely(ctx context.Context, node catalog.NodeID, order Order, parcel *storage.Parcel, tablets []catalog.ID) ([]catalog.ID, error) {
	stream, err := deliverMethod.Open(ctx, c.log.Transport(), node)
	if err != nil {
		return nil, err
	}
	var head wire.Writer
	head.Uint(order.ID)
	head.Bool(order.Park)
	head.Uint(order.version)
	if err = stream.Send(head); err == nil {
		err = sendParcel(stream, parcel, tablets)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	reply, err := stream.Recv()
	if err != nil {
		return nil, err
	}
	r := wire.NewReader(reply)
	return ReadIDs[catalog.ID](r), r.Err()
}

func (c *Carrier) serveDelivery(ctx context.Context, stream *rpc.Stream) error {
	in := newInlet(ctx, stream)
	head, err := in.next()
	if err != nil {
		return err
	}
	r := wire.NewReader(head)
	order := Order{ID: r.Uint(), Park: r.Bool(), version: r.Uint()}
	if r.Err() != nil {
		return r.Err()
	}
	w, err := c.store.Unpack(in)
	if err != nil {
		return err
	}
	accepted, err := c.take(ctx, order, w)
	if err != nil {
		return err
	}
	var reply wire.Writer
	AppendIDs(&reply, accepted)
	return stream.Send(reply)
}

// take owns the rows, and returns the tablets whose rows are on disk.
func (c *Carrier) take(ctx context.Context, order Order, w storage.Write) (accepted []catalog.ID, err error) {
	if order.Park {
		defer w.Discard()
		for id := range w.Tablets() {
			accepted = append(accepted, id)
		}
		return accepted, c.store.ParkDurably(order.ID, w)
	}
	if c.store.CheckPresent(w) != nil { // this node may not have heard of them yet
		if err := c.log.AwaitVersion(ctx, order.version); err != nil {
			w.Discard()
			return nil, err
		}
	}
	return c.store.Accept(ctx, order.ID, w)
}
