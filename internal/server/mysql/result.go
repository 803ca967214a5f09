package mysql

import (
	"context"
	"slices"
	"sync"

	"tidemark/internal/engine"
	"tidemark/internal/vector"
)

// resultWriter streams a statement's rows into a reply. The columns are held back until the first
// row, so that an early error is a plain error.
type resultWriter struct {
	reply      *reply
	binary     bool
	jsonValues bool
	hasColumns bool
	headerSent bool

	// These are of the latest result, whose columns the next one often shares.
	columns []engine.Column
	header  []byte
	format  rowFormat

	rows []uint32
}

var _ engine.ParallelSink = (*resultWriter)(nil)

func (w *resultWriter) begin(binary bool) {
	w.binary, w.hasColumns, w.headerSent = binary, false, false
}

// Columns implements engine.Sink.
func (w *resultWriter) Columns(columns []engine.Column) error {
	w.hasColumns = true
	if w.binary == w.format.binary && slices.Equal(columns, w.columns) {
		return nil
	}
	w.columns = append(w.columns[:0], columns...)
	if w.format.reset(columns, w.binary); w.jsonValues {
		columns = w.format.sendValuesAsJSON(columns)
	}
	w.header = appendHeader(w.header[:0], columns)
	return nil
}

func (w *resultWriter) sendHeader() {
	if !w.headerSent {
		w.headerSent = true
		w.reply.data = append(w.reply.data, w.header...)
		w.reply.endDefinitions()
	}
}

// Rows implements engine.Sink.
func (w *resultWriter) Rows(batch *vector.Batch) error {
	w.sendHeader()
	w.rows = batch.LiveRows(w.rows)
	for rows := w.rows; len(rows) > 0; {
		w.reply.data, rows = w.format.appendRows(w.reply.data, batch.Columns, rows)
		if err := w.unlessInterrupted(w.reply.flushIfFull()); err != nil {
			return err
		}
	}
	return nil
}

// rowBuffer is what a worker formats rows in.
type rowBuffer struct {
	rows    []uint32
	packets []byte
}

var rowBuffers = sync.Pool{New: func() any { return new(rowBuffer) }}

// Worker implements engine.ParallelSink.
func (w *resultWriter) Worker(inTurn func(func() error) error) func(*vector.Batch) error {
	var buffer *rowBuffer
	send := func() error { return w.sendPackets(buffer.packets) }
	return func(batch *vector.Batch) error {
		buffer, _ = rowBuffers.Get().(*rowBuffer)
		buffer.rows = batch.LiveRows(buffer.rows)
		for rows := buffer.rows; len(rows) > 0; {
			buffer.packets, rows = w.format.appendRows(buffer.packets[:0], batch.Columns, rows)
			if err := inTurn(send); err != nil {
				return err
			}
		}
		if cap(buffer.packets) <= 2*sendSize {
			rowBuffers.Put(buffer)
		}
		return nil
	}
}

// sendPackets writes many rows from where they are, and gathers few.
func (w *resultWriter) sendPackets(packets []byte) error {
	w.sendHeader()
	if len(w.reply.data)+len(packets) <= keptSize {
		w.reply.data = append(w.reply.data, packets...)
		return nil
	}
	if err := w.reply.flush(); err != nil {
		return err
	}
	return w.unlessInterrupted(w.reply.send(packets))
}

func (w *resultWriter) unlessInterrupted(err error) error {
	if err == nil && len(w.reply.socket.unsent) > 0 {
		return context.Canceled
	}
	return err
}

// finish adds the packet that ends a statement's answer.
func (w *resultWriter) finish(result engine.Result) {
	if !w.hasColumns {
		w.reply.ok(result)
		return
	}
	w.sendHeader()
	w.reply.eof()
}
