package consensus

import (
	"bytes"
	"cmp"
	"fmt"
	"io"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hashicorp/raft"

	"tidemark/internal/catalog"
)

// Replay gives a machine all that a stopped node has logged, writes nothing, and returns the node's ID. In a cluster
// the last entries may never have been committed.
func Replay(db *pebble.DB, machine Machine) (catalog.NodeID, error) {
	self, err := readIdentity(db)
	if err != nil {
		return 0, err
	}
	a, entries := newApplier(Host{DB: db, Machine: machine}), logStore{db}
	snapshot, err := a.snapshots.load()
	if snapshot != nil && err == nil {
		err = a.Restore(io.NopCloser(bytes.NewReader(snapshot.Data)))
	}
	last, lastErr := entries.LastIndex()
	if err = cmp.Or(err, lastErr); err != nil {
		return 0, err
	}
	for index := a.applied.Load() + 1; index <= last; index++ {
		var entry raft.Log
		if err := entries.GetLog(index, &entry); err != nil {
			return 0, fmt.Errorf("log entry %d: %w", index, err)
		}
		a.Apply(&entry)
	}
	return cmp.Or(self.ID, catalog.FirstNode), nil
}
