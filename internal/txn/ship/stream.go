package ship

import (
	"bufio"
	"context"
	"sync"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/rpc"
	"tidemark/internal/storage"
	"tidemark/internal/storage/wire"
)

const messageBytes = 256 << 10

// outlet cuts bytes into messages.
type outlet struct{ stream *rpc.Stream }

func (o outlet) Write(data []byte) (int, error) {
	for sent := 0; sent < len(data); sent += messageBytes {
		if err := o.stream.Send(data[sent:min(sent+messageBytes, len(data))]); err != nil {
			return sent, err
		}
	}
	return len(data), nil
}

var spareBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, messageBytes) }}

func sendParcel(stream *rpc.Stream, parcel *storage.Parcel, tablets []catalog.ID) error {
	buffer := spareBuffers.Get().(*bufio.Writer)
	defer spareBuffers.Put(buffer)
	defer buffer.Reset(nil)
	buffer.Reset(outlet{stream})
	if err := parcel.Send(buffer, tablets); err != nil {
		return err
	}
	return buffer.Flush()
}

// inlet joins messages into bytes, until ctx ends.
type inlet struct {
	ctx    context.Context
	stream *rpc.Stream
	rest   []byte
}

func newInlet(ctx context.Context, stream *rpc.Stream) *inlet {
	return &inlet{ctx: ctx, stream: stream}
}

func (in *inlet) next() ([]byte, error) {
	if err := context.Cause(in.ctx); err != nil {
		return nil, err
	}
	return in.stream.Recv()
}

func (in *inlet) Read(into []byte) (n int, err error) {
	for len(in.rest) == 0 && err == nil {
		in.rest, err = in.next()
	}
	n = copy(into, in.rest)
	in.rest = in.rest[n:]
	return n, err
}

// AppendIDs adds a list of numbers to a message or a record.
func AppendIDs[T ~uint64 | ~uint32](w *wire.Writer, ids []T) {
	w.Count(len(ids))
	for _, id := range ids {
		w.Uint(uint64(id))
	}
}

// ReadIDs is the inverse of AppendIDs.
func ReadIDs[T ~uint64 | ~uint32](r *wire.Reader) []T {
	ids := make([]T, r.Items())
	for i := range ids {
		ids[i] = T(r.Uint())
	}
	return ids
}
