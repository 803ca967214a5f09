package rpc

import (
	"bytes"
	"context"
	"encoding"
	"encoding/gob"
	"errors"
	"io"

	"tidemark/internal/catalog"
	"tidemark/internal/sqlerr"
)

// Method names a call with one request and one reply. Each is sent as gob, unless its type is an
// encoding.BinaryMarshaler and BinaryUnmarshaler, which is far quicker.
type Method[Request, Reply any] string

// Nothing is an empty request or reply.
type Nothing struct{}

// MarshalBinary implements encoding.BinaryMarshaler.
func (*Nothing) MarshalBinary() ([]byte, error) { return nil, nil }

// UnmarshalBinary implements encoding.BinaryUnmarshaler.
func (*Nothing) UnmarshalBinary([]byte) error { return nil }

// localSuffix marks the handlers that a node calls on itself.
const localSuffix = " here"

// Handle serves the method from now on. A nil reply stands for the zero value.
func (m Method[Request, Reply]) Handle(t *Transport, serve func(ctx context.Context, from catalog.NodeID, request *Request) (*Reply, error)) {
	answer := func(ctx context.Context, from catalog.NodeID, request *Request) (reply *Reply, err error) {
		defer sqlerr.Recover(&err)
		if reply, err = serve(ctx, from, request); reply == nil && err == nil {
			reply = new(Reply)
		}
		return reply, err
	}
	t.handlers.Store(string(m)+localSuffix, answer)
	StreamMethod(m).Handle(t, func(ctx context.Context, stream *Stream) error {
		request, err := RecvValue[Request](stream)
		if err != nil {
			return err
		}
		reply, err := answer(ctx, stream.Peer(), request)
		if err != nil {
			return err
		}
		return SendValue(stream, reply)
	})
}

// Call runs the method on a node, at most once. On this node the handler gets the request itself, and no copy.
func (m Method[Request, Reply]) Call(ctx context.Context, t *Transport, to catalog.NodeID, request *Request) (*Reply, error) {
	if to != t.Self() {
		return m.call(ctx, t, target{id: to}, request)
	}
	answer, known := t.handlers.Load(string(m) + localSuffix)
	if !known {
		return nil, unreachable(target{id: to}, errStarting)
	}
	return answer.(func(context.Context, catalog.NodeID, *Request) (*Reply, error))(ctx, to, request)
}

// CallAt is Call for whichever member is at an address.
func (m Method[Request, Reply]) CallAt(ctx context.Context, t *Transport, address string, request *Request) (*Reply, error) {
	return m.call(ctx, t, target{address: address}, request)
}

func (m Method[Request, Reply]) call(ctx context.Context, t *Transport, to target, request *Request) (*Reply, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := t.open(ctx, to, string(m))
	if err != nil {
		return nil, err
	}
	if err := SendValue(stream, request); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return RecvValue[Reply](stream)
}

// SendValue sends one message, encoded as a Method's.
func SendValue[T any](stream *Stream, value *T) error {
	encoded, err := encode(value)
	if err != nil {
		return err
	}
	return stream.Send(encoded)
}

// RecvValue receives what SendValue sent.
func RecvValue[T any](stream *Stream) (*T, error) {
	encoded, err := stream.Recv()
	if err != nil {
		return nil, err
	}
	return decode[T](encoded)
}

func encode[T any](value *T) ([]byte, error) {
	if quick, ok := any(value).(encoding.BinaryMarshaler); ok {
		return quick.MarshalBinary()
	}
	var encoded bytes.Buffer
	err := gob.NewEncoder(&encoded).Encode(value)
	return encoded.Bytes(), err
}

func decode[T any](encoded []byte) (*T, error) {
	value := new(T)
	if quick, ok := any(value).(encoding.BinaryUnmarshaler); ok {
		return value, quick.UnmarshalBinary(encoded)
	}
	return value, gob.NewDecoder(bytes.NewReader(encoded)).Decode(value)
}
