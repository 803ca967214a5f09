package format

import (
	"bytes"
	"errors"
	"io"

	"tidemark/internal/memory"
)

// Input is the bytes of one file or body, already decompressed.
type Input struct {
	Stream io.Reader
	// File, if not nil, is the same bytes, for formats that cannot be read from front to back.
	File *io.SectionReader
	// Scratch makes a file in which Whole keeps a large stream. Whoever sets it removes the file.
	Scratch func() (ScratchFile, error)
	// Account is charged for the memory that a reader holds apart from its chunks. Closing it frees that.
	Account *memory.Account
}

// ScratchFile is written once, and then read by any number of goroutines.
type ScratchFile interface {
	io.Writer
	io.ReaderAt
}

// heldBytes is the size of the largest stream that Whole keeps in memory.
const heldBytes = 4 << 20

// Whole returns all of the input, for reading in any order and concurrently.
func (in *Input) Whole() (*io.SectionReader, error) {
	if in.File != nil {
		return in.File, nil
	}
	head, err := io.ReadAll(io.LimitReader(in.Stream, heldBytes))
	if err != nil {
		return nil, err
	}
	if len(head) < heldBytes {
		in.File = io.NewSectionReader(bytes.NewReader(head), 0, int64(len(head)))
		return in.File, in.Account.Grow(int64(len(head)))
	}
	if in.Scratch == nil {
		return nil, errors.New("an input of this format and size must be a file")
	}
	file, err := in.Scratch()
	if err != nil {
		return nil, err
	}
	size, err := spool(file, in.Stream, head)
	if err != nil {
		return nil, err
	}
	in.File = io.NewSectionReader(file, 0, size)
	return in.File, nil
}

// spool writes head and then the rest of a stream, for which it reuses head's memory.
func spool(file io.Writer, rest io.Reader, head []byte) (int64, error) {
	if _, err := file.Write(head); err != nil {
		return 0, err
	}
	size, err := io.CopyBuffer(struct{ io.Writer }{file}, struct{ io.Reader }{rest}, head)
	return int64(len(head)) + size, err
}
