package client

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"tidemark/internal/sqlerr"
)

const (
	packetHeader = 4
	uploadSize   = 256 << 10
	// eofSize is that of the packet which ends columns or rows. A row that starts with its first byte is longer.
	eofSize = 5
)

// Kind says what the text of a column's values stands for.
type Kind uint8

// The kinds of values. A Number may also be an infinity or NaN, and a Boolean is 0 or 1. Nested values
// come as JSON.
const (
	Text Kind = iota
	Number
	Boolean
	JSON
)

// Field is a column of a result.
type Field struct {
	Name string
	Kind Kind
}

// Sink takes a result as it arrives.
type Sink interface {
	Columns(columns []Field) error
	// Row has nil for NULL. The values are valid only during the call.
	Row(values [][]byte) error
}

// Outcome is how a statement ended.
type Outcome struct {
	// Rows are those returned if IsQuery, and otherwise those affected.
	Rows     int64
	IsQuery  bool
	Warnings int
}

// uploadError is why a file was not sent whole.
type uploadError struct{ error }

// exchange sends a command and reads its whole reply. After any error but the server's own, the two
// sides are out of step, and the connection is closed.
func (s *Session) exchange(ctx context.Context, command byte, request Request) (Outcome, error) {
	outcome, err := s.converse(ctx, command, request)
	if _, refused := errors.AsType[*ServerError](err); err == nil || refused {
		return outcome, err
	}
	s.lost = true
	s.Abandon()
	if failure, ok := errors.AsType[uploadError](err); ok {
		return outcome, fmt.Errorf("nothing was loaded, and the connection is closed: %w", failure.error)
	}
	if errors.Is(err, proto.ErrBadConn) {
		err = errors.New("the connection was lost")
	}
	return outcome, noAnswer(s.address, err)
}

func (s *Session) converse(ctx context.Context, command byte, request Request) (_ Outcome, err error) {
	defer sqlerr.Recover(&err) // the library trusts the lengths in packets
	s.conn.ResetSequence()
	s.packet = append(append(append(s.packet[:0], make([]byte, packetHeader)...), command), request.Text...)
	if err := s.conn.WritePacket(s.packet); err != nil {
		return Outcome{}, err
	}
	if err = s.read(); err == nil && s.packet[0] == proto.LocalInFile_HEADER {
		if err = s.upload(ctx, request.File); err == nil {
			err = s.read()
		}
	}
	switch {
	case err != nil:
		return Outcome{}, err
	case s.packet[0] == proto.OK_HEADER:
		result := s.conn.HandleOKPacket(s.packet)
		s.status = result.Status
		return Outcome{Rows: int64(result.AffectedRows), Warnings: int(result.Warnings)}, nil
	}
	columns, err := s.readColumns()
	if err == nil {
		err = request.Sink.Columns(columns)
	}
	if err != nil {
		return Outcome{}, err
	}
	return s.readRows(len(columns), request.Sink)
}

// read gets the next packet, which is not empty, or the error that it holds.
func (s *Session) read() (err error) {
	switch s.packet, err = s.conn.ReadPacketReuseMem(s.packet[:0]); {
	case err != nil:
		return err
	case len(s.packet) == 0:
		return proto.ErrMalformPacket
	case s.packet[0] == proto.ERR_HEADER:
		refusal, _ := errors.AsType[*proto.MyError](s.conn.HandleErrorPacket(s.packet))
		return serverError(refusal)
	}
	return nil
}

func (s *Session) atEOF() bool { return len(s.packet) == eofSize && s.packet[0] == proto.EOF_HEADER }

// upload ends the file only if all of it is sent. The protocol has no way to withdraw a part but to hang up.
func (s *Session) upload(ctx context.Context, file io.Reader) error {
	if file == nil {
		return uploadError{errors.New("the server asked for a file that the statement does not name")}
	}
	buffer := make([]byte, packetHeader+uploadSize)
	for {
		n, err := file.Read(buffer[packetHeader:])
		switch {
		case ctx.Err() != nil:
			return uploadError{ctx.Err()}
		case err != nil && err != io.EOF:
			return uploadError{err}
		case n == 0 && err == nil:
			continue
		}
		if err := s.conn.WritePacket(buffer[:packetHeader+n]); err != nil || n == 0 {
			return err
		}
	}
}

func (s *Session) readColumns() (columns []Field, err error) {
	for {
		if err := s.read(); err != nil || s.atEOF() {
			return columns, err
		}
		var field proto.Field
		if err := field.Parse(s.packet); err != nil {
			return nil, err
		}
		columns = append(columns, Field{Name: string(field.Name), Kind: kindOf(&field)})
	}
}

func kindOf(field *proto.Field) Kind {
	switch field.Type {
	case proto.MYSQL_TYPE_TINY:
		if field.ColumnLength == 1 {
			return Boolean
		}
		return Number
	case proto.MYSQL_TYPE_SHORT, proto.MYSQL_TYPE_LONG, proto.MYSQL_TYPE_LONGLONG,
		proto.MYSQL_TYPE_FLOAT, proto.MYSQL_TYPE_DOUBLE, proto.MYSQL_TYPE_NEWDECIMAL:
		return Number
	case proto.MYSQL_TYPE_JSON:
		return JSON
	}
	return Text
}

func (s *Session) readRows(width int, sink Sink) (Outcome, error) {
	outcome, values := Outcome{IsQuery: true}, make([][]byte, width)
	for ; ; outcome.Rows++ {
		if err := s.read(); err != nil {
			return outcome, err
		}
		if s.atEOF() {
			outcome.Warnings, s.status = int(binary.LittleEndian.Uint16(s.packet[1:])), binary.LittleEndian.Uint16(s.packet[3:])
			return outcome, nil
		}
		rest := s.packet
		for i := range values {
			length, null, n := proto.LengthEncodedInt(rest)
			if n == 0 || length > uint64(len(rest)-n) {
				return outcome, proto.ErrMalformPacket
			}
			if values[i], rest = rest[n:n+int(length)], rest[n+int(length):]; null {
				values[i] = nil
			}
		}
		if err := sink.Row(values); err != nil {
			return outcome, err
		}
	}
}
