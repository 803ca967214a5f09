// Package output writes results as they arrive, in memory that does not grow with their rows.
package output

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"tidemark/internal/client"
)

// Format is the form of a result.
type Format string

// The formats.
const (
	Table     Format = "table"
	Vertical  Format = "vertical"
	CSV       Format = "csv"
	JSON      Format = "json"
	JSONLines Format = "jsonl"
)

// FormatNames lists the formats for people.
const FormatNames = "table, vertical, csv, json or jsonl"

// Options say how to write results.
type Options struct {
	Format Format
	// Terminal makes CSV escape control characters, as the other formats always do.
	Terminal bool
	// Null and NoHeader are for CSV.
	Null     string
	NoHeader bool
}

// Validate refuses options under which the output could not be read back.
func (o Options) Validate() error {
	switch {
	case o.encoder(nil) == nil:
		return fmt.Errorf("--format is %q: use %s", o.Format, FormatNames)
	case strings.ContainsAny(o.Null, csvSpecials):
		return errors.New("--null cannot hold a comma, a quote or a line end")
	}
	return nil
}

// encoder appends the parts of one result.
type encoder interface {
	begin(dst []byte) []byte
	row(dst []byte, values [][]byte) ([]byte, error)
	// end is told whether all the rows have come.
	end(dst []byte, whole bool) []byte
}

func (o Options) encoder(columns []client.Field) encoder {
	switch o.Format {
	case Table:
		return newTable(columns)
	case Vertical:
		return newVertical(columns)
	case CSV:
		return &csv{Options: o, columns: columns}
	case JSON, JSONLines:
		return newJSON(columns, o.Format == JSON)
	}
	return nil
}

const flushSize = 64 << 10

// Writer is the client.Sink of one statement.
type Writer struct {
	options Options
	out     io.Writer
	encoder encoder
	buffer  []byte
}

// NewWriter needs valid options.
func NewWriter(out io.Writer, options Options) *Writer { return &Writer{options: options, out: out} }

// Columns implements client.Sink.
func (w *Writer) Columns(columns []client.Field) error {
	w.encoder = w.options.encoder(columns)
	w.buffer = w.encoder.begin(w.buffer)
	return nil
}

// Row implements client.Sink.
func (w *Writer) Row(values [][]byte) error {
	extended, err := w.encoder.row(w.buffer, values)
	if err != nil {
		return err
	}
	if w.buffer = extended; len(w.buffer) < flushSize {
		return nil
	}
	return w.flush()
}

// Finish writes what is left. It is told whether the statement succeeded.
func (w *Writer) Finish(whole bool) error {
	if w.encoder == nil {
		return nil
	}
	w.buffer = w.encoder.end(w.buffer, whole)
	return w.flush()
}

func (w *Writer) flush() error {
	_, err := w.out.Write(w.buffer)
	w.buffer = w.buffer[:0]
	return err
}
