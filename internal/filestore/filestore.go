// Package filestore gives one interface to the places outside the data folder that hold files:
// the server's file root, and buckets of S3.
package filestore

import (
	"context"
	"io"
	"iter"
	"time"
)

// A File is an entry of a listing.
type File struct {
	Name     string // from the top of the store, with slashes
	Size     int64
	Modified time.Time
}

// ToEnd is the length of a read that goes on to the end of the file.
const ToEnd = -1

// A Source has files to read. It is safe for concurrent use, and needs no closing.
// The error for a missing file matches fs.ErrNotExist. No error holds a credential.
type Source interface {
	// List yields, in no set order, the files at any depth whose names start with prefix. It fetches them a page at a time.
	List(ctx context.Context, prefix string) iter.Seq2[File, error]
	Stat(ctx context.Context, name string) (File, error)
	// Read streams length bytes from offset. If the file has fewer, the stream fails with io.ErrUnexpectedEOF.
	Read(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error)
	// URL is how messages and results name a file.
	URL(name string) string
}

// A Store is a Source that can be changed.
type Store interface {
	Source
	// Create starts a file, which appears whole at Commit, in place of any of that name, or not at all.
	Create(ctx context.Context, name string) (Writer, error)
	// Delete removes a file, if it exists.
	Delete(ctx context.Context, name string) error
}

// A Writer is a file in the making, for one goroutine.
type Writer interface {
	io.Writer
	// Commit makes the file durable and visible.
	Commit() error
	// Abort discards the file unless Commit succeeded. It suits a defer.
	Abort()
}

// ReadAt fills p with a file's bytes from offset.
func ReadAt(ctx context.Context, source Source, name string, p []byte, offset int64) error {
	body, err := source.Read(ctx, name, offset, int64(len(p)))
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.ReadFull(body, p)
	return err
}

// ReadFile returns all of a file.
func ReadFile(ctx context.Context, source Source, name string) ([]byte, error) {
	body, err := source.Read(ctx, name, 0, ToEnd)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}

// Put writes all of content as a file.
func Put(ctx context.Context, store Store, name string, content io.Reader) error {
	w, err := store.Create(ctx, name)
	if err != nil {
		return err
	}
	defer w.Abort()
	if _, err := io.Copy(w, content); err != nil {
		return err
	}
	return w.Commit()
}

// Range limits body, which stands at the start of a range, to its length, as Source.Read promises.
func Range(body io.ReadCloser, length int64) io.ReadCloser {
	if length == ToEnd {
		return body
	}
	return &exactRange{ReadCloser: body, left: length}
}

type exactRange struct {
	io.ReadCloser
	left int64
}

func (r *exactRange) Read(p []byte) (int, error) {
	if r.left == 0 {
		return 0, io.EOF
	}
	n, err := r.ReadCloser.Read(p[:min(int64(len(p)), r.left)])
	r.left -= int64(n)
	if err == io.EOF && r.left > 0 {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}
