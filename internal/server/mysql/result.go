package mysql

import (
	"context"
	"slices"

	proto "github.com/go-mysql-org/go-mysql/mysql"
	wire "github.com/go-mysql-org/go-mysql/server"

	"tidemark/internal/engine"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

const (
	packetHeader = 4
	nullValue    = 0xfb
	// maxKeptRow is the largest row buffer that an idle connection keeps.
	maxKeptRow = 64 << 10
)

// resultWriter streams a statement's rows in the text protocol, into the connection's buffer.
// The columns are held back until the first row, so that an early error is a plain error.
type resultWriter struct {
	conn       *wire.Conn
	socket     *socket
	hasColumns bool
	headerSent bool

	// The columns of the latest result, whose encoded definitions the next one often shares.
	columns []engine.Column
	header  proto.Resultset

	rows []uint32
	row  []byte
}

func (w *resultWriter) begin(conn *wire.Conn) {
	w.conn, w.hasColumns, w.headerSent = conn, false, false
}

// Columns implements engine.Sink.
func (w *resultWriter) Columns(columns []engine.Column) error {
	w.hasColumns = true
	if slices.Equal(columns, w.columns) {
		return nil
	}
	w.columns = append(w.columns[:0], columns...)
	w.header.Fields = w.header.Fields[:0]
	for _, column := range columns {
		field := describe(column)
		field.Data = field.Dump()
		w.header.Fields = append(w.header.Fields, field)
	}
	return nil
}

func (w *resultWriter) sendHeader() error {
	if w.headerSent {
		return nil
	}
	w.headerSent = true
	w.header.Streaming, w.header.StreamingDone = proto.StreamingSelect, false
	return w.conn.WriteValue(&proto.Result{Resultset: &w.header})
}

// Rows implements engine.Sink.
func (w *resultWriter) Rows(batch *vector.Batch) error {
	if err := w.sendHeader(); err != nil {
		return err
	}
	w.rows = batch.LiveRows(w.rows)
	row := vector.Resize(w.row, packetHeader)
	for _, position := range w.rows {
		row = row[:packetHeader]
		for i := range w.columns {
			row = appendValue(row, w.columns[i].Type, batch.Columns[i], int(position))
		}
		if err := w.conn.WritePacket(row); err != nil {
			return err
		}
		if len(w.socket.unsent) > 0 {
			return context.Canceled
		}
	}
	if cap(row) <= maxKeptRow {
		w.row = row
	}
	return nil
}

// finish returns what makes the library end the rows, or nil if the statement has no result.
func (w *resultWriter) finish() (*proto.Resultset, error) {
	if !w.hasColumns {
		return nil, nil
	}
	err := w.sendHeader()
	w.header.StreamingDone = true
	return &w.header, err
}

// appendValue appends row i of v as a length and its text.
func appendValue(dst []byte, t types.Type, v *vector.Vector, i int) []byte {
	if v.IsNull(i) || alwaysNull(t) {
		return append(dst, nullValue)
	}
	if v.Layout >= vector.Strings {
		text := v.Bytes(i)
		if t.Kind.IsNested() {
			text = types.AppendNested(nil, t, text)
		}
		return append(proto.AppendLengthEncodedInteger(dst, uint64(len(text))), text...)
	}
	// No number or date is longer than the 250 bytes that a one-byte length can say.
	start := len(dst)
	dst = append(dst, 0)
	if v.Layout == vector.Floats {
		dst = types.AppendFloat(dst, v.Float(i), t.Kind)
	} else {
		dst = types.AppendIntegral(dst, t, v.Wide(i))
	}
	dst[start] = byte(len(dst) - start - 1)
	return dst
}
