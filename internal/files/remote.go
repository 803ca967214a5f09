package files

import (
	"cmp"
	"context"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"tidemark/internal/filestore"
	"tidemark/internal/format/columnar"
	"tidemark/internal/memory"
)

const (
	// tailBytes of a file are fetched at once, which mostly covers its metadata.
	tailBytes = 64 << 10
	// A reader fetches at most aheadBytes of a row group before they are needed, unless that leaves a column less than leastWindow.
	aheadBytes, leastWindow = 32 << 20, 64 << 10
	// Fetching a gap of up to gapBytes costs less than another request.
	gapBytes        = 8 << 10
	fetchesInFlight = 8
)

type randomAccess interface {
	io.ReaderAt
	io.Closer
}

func openRandom(ctx context.Context, f *File) (randomAccess, error) {
	if local, isLocal := f.Source.(*filestore.Local); isLocal {
		return local.Open(f.Name)
	}
	remote := &remoteFile{ctx: ctx, File: f, tail: make([]byte, min(f.Size, tailBytes))}
	return remote, filestore.ReadAt(ctx, f.Source, f.Name, remote.tail, f.Size-int64(len(remote.tail)))
}

// remoteFile makes a request for each read, other than of its tail. Reads must lie within the file.
type remoteFile struct {
	*File
	ctx  context.Context
	tail []byte
}

func (f *remoteFile) ReadAt(p []byte, offset int64) (int, error) {
	tailStart := f.Size - int64(len(f.tail))
	before := min(max(tailStart-offset, 0), int64(len(p)))
	copy(p[before:], f.tail[max(offset-tailStart, 0):])
	if before > 0 {
		if err := filestore.ReadAt(f.ctx, f.Source, f.Name, p[:before], offset); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func (*remoteFile) Close() error { return nil }

// windows turns one reader's many small reads of a row group into a few large requests.
type windows struct {
	file    *remoteFile
	account *memory.Account
	wait    func(func() error) error

	// size is the most that a window holds.
	size    int64
	open    []window
	buffers []columnar.Buffer // one for each window
}

// window holds the bytes of an extent from at.
type window struct {
	columnar.Extent
	at   int64
	data []byte
}

// expect fetches the start of each of the extents, all at once.
func (w *windows) expect(extents []columnar.Extent) error {
	extents = slices.DeleteFunc(extents, func(e columnar.Extent) bool { return e.Start < 0 || e.Start >= e.End || e.End > w.file.Size })
	slices.SortFunc(extents, func(a, b columnar.Extent) int { return cmp.Compare(a.Start, b.Start) })
	w.size, w.open = max(aheadBytes/int64(max(len(extents), 1)), leastWindow), w.open[:0]
	for _, extent := range extents {
		if last := len(w.open) - 1; last >= 0 && extent.Start <= w.open[last].End+gapBytes && extent.End-w.open[last].Start <= w.size {
			w.open[last].End = max(w.open[last].End, extent.End)
		} else {
			w.open = append(w.open, window{Extent: extent})
		}
	}
	w.buffers = append(w.buffers, make([]columnar.Buffer, max(len(w.open)-len(w.buffers), 0))...)
	return w.wait(func() error {
		var fetches errgroup.Group
		fetches.SetLimit(fetchesInFlight)
		for i := range w.open {
			fetches.Go(func() error { return w.fetch(i, w.open[i].Start) })
		}
		return fetches.Wait()
	})
}

func (w *windows) fetch(i int, at int64) (err error) {
	moved := &w.open[i]
	moved.at = at
	if moved.data, err = w.buffers[i].Resize(w.account, int(min(moved.End-at, w.size))); err == nil {
		_, err = w.file.ReadAt(moved.data, at)
	}
	return err
}

func (w *windows) ReadAt(p []byte, offset int64) (done int, err error) {
	// Extents may overlap a little, and a read belongs to the last that it starts in.
	i, _ := slices.BinarySearchFunc(w.open, offset+1, func(o window, at int64) int { return cmp.Compare(o.Start, at) })
	if i--; i < 0 || offset+int64(len(p)) > w.open[i].End {
		err = w.wait(func() (err error) {
			done, err = w.file.ReadAt(p, offset)
			return err
		})
		return done, err
	}
	for held := &w.open[i]; done < len(p); {
		at := offset + int64(done)
		if at < held.at || at >= held.at+int64(len(held.data)) {
			if err := w.wait(func() error { return w.fetch(i, at) }); err != nil {
				return done, err
			}
		}
		done += copy(p[done:], held.data[at-held.at:])
	}
	return done, nil
}
