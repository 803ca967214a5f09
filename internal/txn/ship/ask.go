package ship

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/rpc"
	"tidemark/internal/storage"
	"tidemark/internal/storage/wire"
)

const (
	fetchMethod   = rpc.StreamMethod("writes.fetch")
	inquireMethod = rpc.StreamMethod("writes.inquire")
)

var errNoneUp = errors.New("none is up")

// Fetch returns a copy of parked rows, each tablet's from the first of its holders that answers.
func (c *Carrier) Fetch(ctx context.Context, id uint64, holders Holders) (w storage.Write, err error) {
	failed, cause := map[catalog.NodeID]bool{}, errNoneUp
	for lacking := slices.Sorted(maps.Keys(holders)); len(lacking) > 0; {
		nodes := slices.DeleteFunc(slices.Clone(holders[lacking[0]]), func(node catalog.NodeID) bool { return failed[node] || !c.log.Alive(node) })
		if len(nodes) == 0 {
			w.Discard()
			return nil, fmt.Errorf("no node that has the pre-committed rows of tablet %d can give them: %w", lacking[0], cause)
		}
		node := nodes[max(0, slices.Index(nodes, c.log.Self()))]
		holds := func(tablet catalog.ID) bool { return slices.Contains(holders[tablet], node) }
		rows, err := c.fetchFrom(ctx, node, id, slices.DeleteFunc(slices.Clone(lacking), func(id catalog.ID) bool { return !holds(id) }))
		if err != nil {
			failed[node], cause = true, err
			continue
		}
		w, lacking = append(w, rows...), slices.DeleteFunc(lacking, holds)
	}
	return w, nil
}

func (c *Carrier) fetchFrom(ctx context.Context, node catalog.NodeID, id uint64, tablets []catalog.ID) (storage.Write, error) {
	if node == c.log.Self() {
		return c.store.ParkedFor(id, tablets)
	}
	var request wire.Writer
	request.Uint(id)
	AppendIDs(&request, tablets)
	return c.Pull(ctx, fetchMethod, node, request)
}

// Pull returns the rows with which another node answers a request. The method is served by Give.
func (c *Carrier) Pull(ctx context.Context, method rpc.StreamMethod, node catalog.NodeID, request []byte) (storage.Write, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.request(ctx, method, node, request)
	if err != nil {
		return nil, err
	}
	return c.store.Unpack(newInlet(ctx, stream))
}

// Give serves a Pull. It discards the rows once they are sent.
func Give(stream *rpc.Stream, rows func(request *wire.Reader) (storage.Write, error)) error {
	request, err := stream.Recv()
	if err != nil {
		return err
	}
	r := wire.NewReader(request)
	w, err := rows(r)
	defer w.Discard()
	if err = errors.Join(r.Err(), err); err != nil {
		return err
	}
	parcel := storage.Pack(w)
	defer parcel.Close()
	return sendParcel(stream, parcel, parcel.Tablets)
}

// request opens a stream and sends its one message.
func (c *Carrier) request(ctx context.Context, method rpc.StreamMethod, node catalog.NodeID, message []byte) (*rpc.Stream, error) {
	stream, err := method.Open(ctx, c.log.Transport(), node)
	if err != nil {
		return nil, err
	}
	if err := stream.Send(message); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return stream, nil
}

func (c *Carrier) serveFetch(_ context.Context, stream *rpc.Stream) error {
	return Give(stream, func(r *wire.Reader) (storage.Write, error) {
		return c.store.ParkedFor(r.Uint(), ReadIDs[catalog.ID](r))
	})
}

// Replicas are those of every tablet, as they are placed in a snapshot. They implement storage.Replicas.
type Replicas struct {
	carrier  *Carrier
	snapshot *storage.Snapshot
}

// At returns the replicas in a snapshot.
func (c *Carrier) At(snapshot *storage.Snapshot) *Replicas {
	return &Replicas{carrier: c, snapshot: snapshot}
}

// Here reports whether this node has a complete replica of a tablet.
func (r *Replicas) Here(tablet catalog.ID) bool {
	return slices.Contains(r.snapshot.Catalog.Placement.Readable(tablet), r.carrier.log.Self())
}

// Ask implements storage.Replicas.
func (r *Replicas) Ask(ctx context.Context, tablet catalog.ID, inquiry []byte) ([]byte, error) {
	return r.Call(ctx, inquireMethod, tablet, inquiry)
}

// Call returns the first answer that another node with a complete replica gives. The method is served by Answer.
func (r *Replicas) Call(ctx context.Context, method rpc.StreamMethod, tablet catalog.ID, question []byte) (answer []byte, _ error) {
	c, cause, placement := r.carrier, errNoneUp, r.snapshot.Catalog.Placement
	if placement.Tablet(tablet).Rule == 0 {
		return nil, storage.ErrTabletGone
	}
	for _, node := range placement.Readable(tablet) {
		if node == c.log.Self() || !c.log.Alive(node) {
			continue
		}
		if answer, cause = r.CallOn(ctx, method, node, question); cause == nil || ctx.Err() != nil {
			return answer, cause
		}
	}
	return nil, fmt.Errorf("no complete replica of tablet %d can be read: %w", tablet, cause)
}

// CallOn returns the answer of another node.
func (r *Replicas) CallOn(ctx context.Context, method rpc.StreamMethod, node catalog.NodeID, question []byte) ([]byte, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var request wire.Writer
	request.Uint(r.snapshot.Version())
	request.Bytes(question)
	stream, err := r.carrier.request(ctx, method, node, request)
	if err != nil {
		return nil, err
	}
	return stream.Recv()
}

// Answer serves a Call, in a snapshot that is at least as new as the caller's.
func (c *Carrier) Answer(ctx context.Context, stream *rpc.Stream, answer func(*storage.Snapshot, []byte) ([]byte, error)) error {
	request, err := stream.Recv()
	if err != nil {
		return err
	}
	r := wire.NewReader(request)
	version, question := r.Uint(), r.Bytes()
	if err := errors.Join(r.Err(), c.log.AwaitVersion(ctx, version)); err != nil {
		return err
	}
	snapshot := c.store.Snapshot()
	defer snapshot.Release()
	reply, err := answer(snapshot, question)
	if err != nil {
		return err
	}
	return stream.Send(reply)
}

func (c *Carrier) serveInquiry(ctx context.Context, stream *rpc.Stream) error {
	return c.Answer(ctx, stream, func(snapshot *storage.Snapshot, inquiry []byte) ([]byte, error) { return snapshot.Answer(ctx, inquiry) })
}
