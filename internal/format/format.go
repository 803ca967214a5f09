// Package format is what the readers of all file formats have in common. Each format has a package
// below this one, which every way of loading shares.
//
// A Reader cuts an input into Chunks on one goroutine. Any number of Decoders turn those into
// Batches at the same time, and the caller puts the results back in order.
package format

import (
	"context"
	"fmt"

	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// Format is a way of writing rows, with its options.
type Format interface {
	// Open reads what precedes the rows. The context covers all later use of the reader.
	Open(ctx context.Context, input *Input) (Reader, error)
}

// Reader cuts one input into chunks. Only NewDecoder may be called concurrently.
type Reader interface {
	Shape() Shape
	// Discover returns the fields that the input seems to have, from its first rows if it does not
	// declare them. It consumes no row. Text that does not show its type is a STRING.
	Discover() ([]Field, error)
	// Next returns the next chunk, or io.EOF. A *LineError counts from where that chunk would start.
	Next() (Chunk, error)
	// Drained reports whether Next is known to have nothing more. It does not read.
	Drained() bool
	// NewDecoder returns a decoder of this reader's chunks, which the caller must close.
	NewDecoder(request *Request) (Decoder, error)
}

// Access is how a format's fields are asked for.
type Access uint8

const (
	// ByPosition fields are text, in the order of Request.Fields, and convert to any type.
	ByPosition Access = iota
	// ByName fields are text, found in each row by the names in Request.Fields, and convert to any type.
	ByName
	// Typed fields are those of Shape.Fields, and come only in the types that it gives.
	Typed
)

// Shape is what is known of an input before its first row.
type Shape struct {
	Access Access
	// Fields are those that the input declares: a Typed file's columns, or the names in a header line.
	Fields []Field
	// Hidden names the hidden columns, such as the delete sign, that a ByName format gives of itself.
	Hidden []string
	// Lines is the number of lines before the first chunk.
	Lines int
	// Unit is what a line is called in messages, if not "line": "row" or "message", say.
	Unit string
}

// Field is a column of an input.
type Field struct {
	Name string
	Type types.Type
	// Unreadable, if not nil, says why a Typed field cannot be decoded. It matters only if the field is used.
	Unreadable error
}

// Chunk is a run of whole rows that can be decoded apart from the others.
type Chunk interface {
	// Size returns about the bytes that the chunk's rows occupy, uncompressed. The caller reserves a
	// small multiple of it until they are written, so it should be near a megabyte.
	Size() int
	// Release gives up the chunk's memory.
	Release()
}

// Request says what a decoder delivers.
type Request struct {
	// Fields names all the fields of a row, wanted or not.
	Fields []string
	// Columns are the vectors of each batch. A field may be wanted several times, in different types.
	Columns []Column
	// Keys and Sequences list the fields from which a row's key and its sequence come.
	Keys, Sequences []int
	Options         types.ParseOptions
	// Lenient makes NULL of a value that does not convert, in place of rejecting its row. A string
	// that is too long for its type is rejected all the same.
	Lenient bool
	// PadsShort gives NULL for the fields that a row of delimited text lacks, and CutsLong ignores those beyond Fields.
	PadsShort, CutsLong bool
}

// Column is one field in one type, which is not a sketch.
type Column struct {
	// Field is an index in Request.Fields.
	Field int
	Type  types.Type
}

// Decoder converts chunks to vectors. It serves one goroutine.
type Decoder interface {
	// Reset starts on a chunk, which must not be released while its rows are read.
	Reset(chunk Chunk)
	// Next returns the chunk's next batch, or nil at its end. The batch, which may hold nothing but
	// rejects, is valid until the next call. An error ends the input; a *LineError counts within the chunk.
	Next() (*Batch, error)
	// Locate returns the line within the chunk, counting from 1, on which a row of the current batch
	// starts, and the row as it is written, or nil if it is not text.
	Locate(row int) (line int, source []byte)
	// Lines returns the number of lines in the chunk, once Next has returned nil.
	Lines() int
	Close()
}

// Batch is up to vector.BatchRows rows, with a vector for each of Request.Columns.
type Batch struct {
	// Rows that are not Live hold NULLs or other valid values.
	vector.Batch
	// Absent marks, for each column, the rows that lack its field. They are NULL in the vector. A
	// mask is nil if no row does, and so may the list be.
	Absent []vector.Mask
	// Rejects has one entry, in any order, for each row that is not Live or was left out as malformed.
	Rejects []Reject
}

// NoColumn is the Column of a Reject that concerns a whole row.
const NoColumn = -1

// Reject is a row that cannot be read.
type Reject struct {
	// Line and Source are as Decoder.Locate gives them.
	Line   int
	Source []byte
	// Column is an index in Request.Columns, or NoColumn.
	Column int
	// Reason quotes the value at fault, as types.InvalidText does, and names neither line nor column.
	Reason error

	rowAfter int // 0 unless Batch.Reject made it
}

// Row returns where the row is in its batch, if it is there.
func (r *Reject) Row() (row int, inBatch bool) { return r.rowAfter - 1, r.rowAfter > 0 }

// Reject takes a live row out of the batch. Of several faults in a row, the first is kept.
func (b *Batch) Reject(decoder Decoder, row, column int, reason error) {
	if !b.IsLive(row) {
		return
	}
	if b.Live == nil {
		b.Live = b.Live.Filled(b.Len)
	}
	b.Live.Unset(row)
	line, source := decoder.Locate(row)
	b.Rejects = append(b.Rejects, Reject{Line: line, Source: source, Column: column, Reason: reason, rowAfter: row + 1})
}

// LineError is a fault at a known place, past which an input cannot be read.
type LineError struct {
	// Line counts from 1.
	Line int
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }

func (e *LineError) Unwrap() error { return e.Err }
