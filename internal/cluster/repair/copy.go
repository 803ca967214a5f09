package repair

import (
	"context"
	"errors"
	"io"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/rpc"
	"tidemark/internal/storage"
)

// A copy is one stream: an imageRequest and the image, then the number and the bytes of each file that is wanted. The
// source keeps the image's files until the stream ends.
const copyMethod = rpc.StreamMethod("repair.copy")

const chunkBytes = 256 << 10

type imageRequest struct {
	Tablet  catalog.ID
	Through uint64
}

func (s *Service) serveCopy(ctx context.Context, stream *rpc.Stream) error {
	request, err := rpc.RecvValue[imageRequest](stream)
	if err != nil {
		return err
	}
	if err := s.log.AwaitVersion(ctx, request.Through); err != nil {
		return err
	}
	offer, err := s.store.Offer(ctx, request.Tablet)
	if err != nil {
		return err
	}
	defer offer.Release()
	if err := rpc.SendValue(stream, &offer.Image); err != nil {
		return err
	}
	for {
		id, err := rpc.RecvValue[uint64](stream)
		if err != nil {
			return err
		}
		file, err := offer.File(*id)
		if err != nil {
			return err
		}
		if _, err := io.CopyBuffer(chunkWriter{stream}, file, make([]byte, chunkBytes)); err != nil {
			return err
		}
	}
}

type chunkWriter struct{ stream *rpc.Stream }

func (w chunkWriter) Write(chunk []byte) (int, error) { return len(chunk), w.stream.Send(chunk) }

// source implements storage.Source.
type source struct {
	tablet catalog.ID
	stream *rpc.Stream
	// unread is what is left of the last chunk, and fetched counts the bytes of all.
	unread  []byte
	fetched int64
}

func (s *source) Image(through uint64) (*storage.Image, error) {
	if err := send(s.stream, &imageRequest{Tablet: s.tablet, Through: through}); err != nil {
		return nil, err
	}
	return rpc.RecvValue[storage.Image](s.stream)
}

func (s *source) File(file *storage.FileImage) (io.Reader, error) {
	return io.LimitReader(s, file.Size), send(s.stream, &file.ID)
}

func (s *source) Read(into []byte) (n int, err error) {
	if len(s.unread) == 0 {
		s.unread, err = s.stream.Recv()
		s.fetched += int64(len(s.unread))
	}
	n = copy(into, s.unread)
	s.unread = s.unread[n:]
	return n, err
}

// send leaves it to the next receive to tell why a handler has ended.
func send[T any](stream *rpc.Stream, value *T) error {
	if err := rpc.SendValue(stream, value); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// copyFrom mends this node's replica of a tablet, and returns how many bytes that moved.
func (s *Service) copyFrom(ctx context.Context, node catalog.NodeID, tablet catalog.ID) (int64, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := copyMethod.Open(ctx, s.log.Transport(), node)
	if err != nil {
		return 0, err
	}
	from := &source{tablet: tablet, stream: stream}
	err = s.store.Mend(tablet, from, func(version uint64) error { return s.log.AwaitVersion(ctx, version) })
	return from.fetched, err
}
