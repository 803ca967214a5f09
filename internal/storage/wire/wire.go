// Package wire reads and writes the variable-length fields that stored records are made of.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// ErrCorrupt is in the chain of every error that stems from damaged stored data.
var ErrCorrupt = errors.New("data is damaged")

// Corrupt returns an ErrCorrupt that says what is wrong.
func Corrupt(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrCorrupt, fmt.Sprintf(format, args...))
}

// CheckVersion refuses a format that is newer than the one this build writes.
func CheckVersion(found, supported uint64) error {
	if found > supported {
		return fmt.Errorf("format version %d is newer than this Tidemark reads (%d); run a newer release", found, supported)
	}
	return nil
}

// Writer is a record being written.
type Writer []byte

// Uint appends an unsigned varint.
func (w *Writer) Uint(value uint64) { *w = binary.AppendUvarint(*w, value) }

// Int appends a zigzag varint.
func (w *Writer) Int(value int64) { *w = binary.AppendVarint(*w, value) }

// Count appends a length or another small number.
func (w *Writer) Count(value int) { w.Uint(uint64(value)) }

// Bool appends 0 or 1.
func (w *Writer) Bool(value bool) {
	if value {
		w.Uint(1)
	} else {
		w.Uint(0)
	}
}

// Bytes appends a length and that many bytes.
func (w *Writer) Bytes(value []byte) {
	w.Count(len(value))
	*w = append(*w, value...)
}

// Reader consumes a record. After its first failure every read gives zero, and Err reports it.
type Reader struct {
	rest []byte
	err  error
}

// NewReader returns a reader of data.
func NewReader(data []byte) *Reader { return &Reader{rest: data} }

// Err returns the first failure.
func (r *Reader) Err() error { return r.err }

// More reports whether there is anything left to read.
func (r *Reader) More() bool { return len(r.rest) > 0 }

// Fail records that the record makes no sense.
func (r *Reader) Fail(reason string) {
	if r.err == nil {
		r.rest, r.err = nil, Corrupt("%s", reason)
	}
}

// Uint reads an unsigned varint.
func (r *Reader) Uint() uint64 {
	value, size := binary.Uvarint(r.rest)
	if size <= 0 {
		r.Fail("a record ends early")
		return 0
	}
	r.rest = r.rest[size:]
	return value
}

// Int reads a zigzag varint.
func (r *Reader) Int() int64 {
	zigzag := r.Uint()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// Count reads a number that cannot be above limit.
func (r *Reader) Count(limit int) int {
	value := r.Uint()
	if value > uint64(limit) {
		r.Fail("a count is out of range")
		return 0
	}
	return int(value)
}

// Items reads the length of a list whose items take at least a byte each.
func (r *Reader) Items() int { return r.Count(max(len(r.rest)-1, 0)) }

// Bool reads 0 or 1.
func (r *Reader) Bool() bool { return r.Count(1) == 1 }

// Bytes reads a length and returns that many bytes of the record itself.
func (r *Reader) Bytes() []byte {
	size := r.Items()
	if size > len(r.rest) {
		r.Fail("a record ends early")
		return nil
	}
	value := r.rest[:size]
	r.rest = r.rest[size:]
	return value
}
