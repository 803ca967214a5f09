package segment

import (
	"errors"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sync/errgroup"

	"tidemark/internal/sqlerr"
)

// maxSyncs is how far a Syncer's writers may get ahead of the disk, in files.
const maxSyncs = 8

// Syncer makes the files of many writers durable in the background, so that no processor waits for the disk.
type Syncer struct {
	dir   *Directory
	group errgroup.Group
	used  atomic.Bool
}

// NewSyncer returns a syncer, on which the caller must Wait.
func (d *Directory) NewSyncer() *Syncer {
	y := &Syncer{dir: d}
	y.group.SetLimit(maxSyncs)
	return y
}

func (y *Syncer) start(s *Segment, file vfs.File) {
	y.used.Store(true)
	y.group.Go(func() (err error) {
		defer sqlerr.Recover(&err)
		return s.syncAndClose(file)
	})
}

// Wait returns once all that its writers have flushed is durable. None of them may be at work.
func (y *Syncer) Wait() error {
	if err := y.group.Wait(); err != nil || !y.used.Swap(false) {
		return err
	}
	return y.dir.handle.Sync()
}

func (s *Segment) syncAndClose(file vfs.File) error {
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return s.named(err)
	}
	return nil
}
