package mysql

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"unsafe"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"tidemark/internal/engine"
	"tidemark/internal/sqlerr"
)

const (
	packetHeader = 4
	// sendSize is how much of a long reply is gathered for one write.
	sendSize = 256 << 10
	// keptSize is the largest buffer that an idle connection keeps.
	keptSize = 16 << 10
)

var errPacketTooLarge = proto.NewDefaultError(proto.ER_NET_PACKET_TOO_LARGE)

// readPackets returns the payload of a message whose first packet has a number, and the number after its last.
func readPackets(in *bufio.Reader, sequence uint8, limit int) (string, uint8, error) {
	var payload []byte
	for length := proto.MaxPayloadLen; length == proto.MaxPayloadLen; sequence++ {
		header, err := in.Peek(packetHeader)
		if err != nil {
			return "", sequence, err
		}
		switch length = int(binary.LittleEndian.Uint32(header)) & proto.MaxPayloadLen; {
		case header[3] != sequence:
			return "", sequence, fmt.Errorf("packet %d came in place of %d", header[3], sequence)
		case len(payload)+length > limit:
			return "", sequence + 1, errPacketTooLarge
		}
		_, _ = in.Discard(packetHeader) // it is buffered
		// Memory follows the bytes that arrive, and not the length that is claimed.
		for end := len(payload) + length; len(payload) < end; {
			start, step := len(payload), min(end-len(payload), max(sendSize, 3*len(payload)))
			payload = slices.Grow(payload, step)[:start+step]
			if _, err := io.ReadFull(in, payload[start:]); err != nil {
				return "", sequence, err
			}
		}
	}
	return unsafe.String(unsafe.SliceData(payload), len(payload)), sequence, nil // nothing writes to it again
}

// beginPacket appends room for a header. The caller notes len(dst) first, and gives it to endPacket.
func beginPacket(dst []byte) []byte { return append(dst, 0, 0, 0, 0) }

// endPacket frames all that follows the header at start. Packets get their numbers as they are sent.
func endPacket(dst []byte, start int) []byte {
	for len(dst)-start-packetHeader >= proto.MaxPayloadLen {
		binary.LittleEndian.PutUint32(dst[start:], uint32(proto.MaxPayloadLen))
		start += packetHeader + proto.MaxPayloadLen
		dst = slices.Insert(dst, start, 0, 0, 0, 0)
	}
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-packetHeader))
	return dst
}

func appendCount(dst []byte, n int) []byte {
	if n < nullValue {
		return append(dst, byte(n))
	}
	return proto.AppendLengthEncodedInteger(dst, uint64(n))
}

func appendCounted[T string | []byte](dst []byte, text T) []byte {
	return append(appendCount(dst, len(text)), text...)
}

// reply gathers the packets that answer one command, so that a short answer is one write.
type reply struct {
	socket   *socket
	data     []byte
	sequence uint8
	// omitsEOF is CLIENT_DEPRECATE_EOF.
	omitsEOF bool
	// status and warnings are what the packets that end a result say.
	status, warnings uint16
}

func (r *reply) begin() (start int) {
	start, r.data = len(r.data), beginPacket(r.data)
	return start
}

func (r *reply) end(start int) { r.data = endPacket(r.data, start) }

func (r *reply) ok(result engine.Result) { r.outcome(proto.OK_HEADER, result) }

func (r *reply) outcome(header byte, result engine.Result) {
	start := r.begin()
	r.data = proto.AppendLengthEncodedInteger(append(r.data, header), uint64(result.AffectedRows))
	r.data = proto.AppendLengthEncodedInteger(r.data, uint64(result.InsertID))
	r.data = binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint16(r.data, r.status), r.warnings)
	r.end(start)
}

// eof ends rows.
func (r *reply) eof() {
	if r.omitsEOF {
		r.outcome(proto.EOF_HEADER, engine.Result{})
		return
	}
	start := r.begin()
	r.data = binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint16(append(r.data, proto.EOF_HEADER), r.warnings), r.status)
	r.end(start)
}

// endDefinitions follows the definitions of columns or parameters.
func (r *reply) endDefinitions() {
	if !r.omitsEOF {
		r.eof()
	}
}

func (r *reply) fail(err error) {
	coded := clientError(err)
	start := r.begin()
	r.data = binary.LittleEndian.AppendUint16(append(r.data, proto.ERR_HEADER), coded.Code)
	r.data = append(append(append(r.data, '#'), coded.State...), coded.Message...)
	r.end(start)
}

// clientError gives err the number and SQLSTATE that its packet carries.
func clientError(err error) *proto.MyError {
	if coded, ok := errors.AsType[*proto.MyError](err); ok {
		return coded
	}
	return proto.NewError(uint16(sqlerr.CodeOf(err)), err.Error())
}

// flush sends what has been gathered.
func (r *reply) flush() error {
	err := r.send(r.data)
	r.data = r.data[:0]
	return err
}

// flushIfFull sends what has been gathered once that is worth a write.
func (r *reply) flushIfFull() error {
	if len(r.data) < sendSize {
		return nil
	}
	return r.flush()
}

// send numbers whole packets and writes them.
func (r *reply) send(packets []byte) error {
	sequence := r.sequence
	for at := 0; at < len(packets); sequence++ {
		length := binary.LittleEndian.Uint32(packets[at:]) & uint32(proto.MaxPayloadLen)
		packets[at+3] = sequence
		at += packetHeader + int(length)
	}
	r.sequence = sequence
	return r.socket.send(packets)
}

// finish sends the end of the reply.
func (r *reply) finish() error {
	err := r.flush()
	if cap(r.data) > keptSize {
		r.data = nil
	}
	if secure := r.socket.secure; secure != nil && cap(secure.sealed) > keptSize {
		secure.sealed = nil
	}
	return err
}
