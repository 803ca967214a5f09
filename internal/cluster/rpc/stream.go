package rpc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"tidemark/internal/catalog"
	"tidemark/internal/sqlerr"
)

const (
	methodPrefix   = "/tidemark/"
	failureTrailer = "failure-bin"
)

// StreamMethod names an exchange of any number of messages, both ways.
type StreamMethod string

type handler func(context.Context, *Stream) error

// Handle serves the method from now on. The stream ends when serve returns, and the caller receives its error.
func (m StreamMethod) Handle(t *Transport, serve func(context.Context, *Stream) error) {
	t.handlers.Store(string(m), handler(serve))
}

// Open starts a stream. The caller must end ctx, or receive until an error.
func (m StreamMethod) Open(ctx context.Context, t *Transport, to catalog.NodeID) (*Stream, error) {
	return t.open(ctx, target{id: to}, string(m))
}

// Stream is one end of an exchange. One goroutine may send while another receives.
type Stream struct {
	ctx      context.Context
	peer     target
	messages interface {
		SendMsg(any) error
		RecvMsg(any) error
	}
	client grpc.ClientStream // nil at the handler's end
}

// Peer returns the node at the other end, or 0 if that has not joined.
func (s *Stream) Peer() catalog.NodeID { return s.peer.id }

// Send copies the message, and waits while the receiver is far behind. It returns io.EOF if the handler has
// ended, and Recv then tells how.
func (s *Stream) Send(message []byte) error { return s.explain(s.messages.SendMsg(&message)) }

// Recv returns a message that the caller may keep, or io.EOF after the last.
func (s *Stream) Recv() (message []byte, err error) {
	err = s.messages.RecvMsg(&message)
	if s.client != nil && status.Code(err) == codes.Aborted {
		if encoded := s.client.Trailer().Get(failureTrailer); len(encoded) == 1 {
			if f, err := decode[failure]([]byte(encoded[0])); err == nil {
				return nil, sqlerr.New(f.Code, "%w", f)
			}
		}
	}
	return message, s.explain(err)
}

// CloseSend tells the handler that no more messages follow. It is for the end that opened the stream.
func (s *Stream) CloseSend() error { return s.explain(s.client.CloseSend()) }

func (s *Stream) explain(err error) error {
	switch {
	case err == nil || errors.Is(err, io.EOF):
		return err
	case status.Code(err) == codes.DeadlineExceeded: // the other end may notice first
		<-s.ctx.Done()
		fallthrough
	case s.ctx.Err() != nil:
		return context.Cause(s.ctx)
	}
	return unreachable(s.peer, errors.New(status.Convert(err).Message()))
}

var errStarting = errors.New("it is starting")

func (t *Transport) serve(_ any, stream grpc.ServerStream) error {
	err := t.dispatch(stream)
	if err == nil {
		return nil
	}
	encoded, err := encode(failureOf(err))
	if err != nil {
		return err
	}
	stream.SetTrailer(metadata.Pairs(failureTrailer, string(encoded)))
	return status.Error(codes.Aborted, "")
}

func (t *Transport) dispatch(stream grpc.ServerStream) (err error) {
	defer sqlerr.Recover(&err)
	ctx := stream.Context()
	method, _ := grpc.MethodFromServerStream(stream)
	serve, known := t.handlers.Load(strings.TrimPrefix(method, methodPrefix))
	if !known {
		return unreachable(target{id: t.Self()}, errStarting)
	}
	remote, _ := peer.FromContext(ctx)
	from := remote.Addr.(caller).id
	if from != 0 && t.config.Admit != nil {
		if err := t.config.Admit(from); err != nil {
			return fmt.Errorf("%w: %w", ErrRefused, err)
		}
	}
	return serve.(handler)(ctx, &Stream{ctx: ctx, peer: target{id: from}, messages: stream})
}

// sendBuffers has finer sizes than gRPC's own pool, which clears a megabyte for any message over 32 KiB.
var sendBuffers = mem.NewTieredBufferPool(1<<12, 1<<14, 1<<15, 1<<16, 1<<17, 1<<18, 1<<19, 1<<20)

// rawCodec has gRPC carry a *[]byte as it is.
type rawCodec struct{}

func (rawCodec) Name() string { return "raw" }

func (rawCodec) Marshal(message any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.Copy(*message.(*[]byte), sendBuffers)}, nil
}

func (rawCodec) Unmarshal(data mem.BufferSlice, message any) error {
	*message.(*[]byte) = data.Materialize()
	return nil
}
