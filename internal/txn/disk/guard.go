// Package disk opens and locks a data folder, and stands between a node and its file system. It keeps a full disk from stopping
// the node, and damage to the key-value store's logs from passing for their end.
package disk

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Guard watches over one data folder, whose lock its caller holds.
type Guard struct {
	fs      vfs.FS
	dir     string
	logger  *slog.Logger
	halt    func(error)
	witness *witness
	closing atomic.Bool

	// full is set while the reserve is given up. It changes under mu.
	full    atomic.Bool
	mu      sync.Mutex
	reserve vfs.File
}

// Open fails if the store's logs have lost anything that was synced. Halt is called when the store cannot be written.
// It must end the process, since nothing more may be acknowledged. The end of ctx stands for StopWaiting while Open runs.
func Open(ctx context.Context, fs vfs.FS, dir string, logger *slog.Logger, halt func(error)) (*Guard, error) {
	if damage := CheckLogs(fs, dir); len(damage) > 0 {
		return nil, damage[0]
	}
	g := &Guard{fs: fs, dir: dir, logger: logger, halt: halt}
	defer context.AfterFunc(ctx, g.StopWaiting)()
	var err error
	if g.witness, err = openWitness(g); err != nil {
		return nil, err
	}
	if !g.takeReserveLocked() {
		g.becomeFullLocked()
	}
	return g, nil
}

// StoreFS returns the file system for the key-value store. No write to it fails.
func (g *Guard) StoreFS() vfs.FS {
	return witnessedFS{FS: prewritingFS{insistentFS{g.fs, g}}, witness: g.witness}
}

// FilesFS returns the file system for segments and indexes, which leaves the reserve to the store.
func (g *Guard) FilesFS() vfs.FS { return yieldingFS{g.fs, g} }

// StopWaiting has a write of the store halt the node, where it would wait for room.
func (g *Guard) StopWaiting() { g.closing.Store(true) }

// Close follows that of the store.
func (g *Guard) Close() error {
	err := g.witness.close()
	g.mu.Lock()
	defer g.mu.Unlock()
	return errors.Join(err, g.releaseReserveLocked())
}
