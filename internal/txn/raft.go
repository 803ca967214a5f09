package txn

import (
	"errors"
	"log/slog"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

const (
	loneNode = "lone"
	// The log is cut once it has snapshotEntries entries, which bounds the replay at a start.
	snapshotEntries  = 8192
	snapshotInterval = 2 * time.Second
	cachedEntries    = 256
	electionPatience = 30 * time.Second
)

// startRaft returns once this node leads and the machine has applied the whole log.
func startRaft(db *pebble.DB, fsm raft.FSM, logger *slog.Logger) (*raft.Raft, error) {
	config := raft.DefaultConfig()
	config.LocalID = loneNode
	config.BatchApplyCh = true
	config.SnapshotThreshold, config.SnapshotInterval, config.TrailingLogs = snapshotEntries, snapshotInterval, cachedEntries
	config.Logger = hclog.New(&hclog.LoggerOptions{
		Name: "raft", Level: hclog.Error, DisableTime: true,
		Output: slog.NewLogLogger(logger.Handler(), slog.LevelError).Writer(),
	})

	stable, snapshots := logStore{db}, snapshotStore{db}
	log, err := raft.NewLogCache(cachedEntries, stable)
	if err != nil {
		return nil, err
	}
	address, transport := raft.NewInmemTransport(loneNode)
	if err := bootstrap(config, stable, snapshots, transport, address); err != nil {
		return nil, err
	}
	node, err := raft.NewRaft(config, fsm, log, stable, snapshots, transport)
	if err != nil {
		return nil, err
	}
	if err := lead(node); err != nil {
		return nil, errors.Join(err, node.Shutdown().Error())
	}
	return node, nil
}

// bootstrap makes a new log a cluster of this node. Raft takes two writes for that, and a crash
// between them must not leave a node that has a term but is no member.
func bootstrap(config *raft.Config, log logStore, snapshots snapshotStore, transport raft.Transport, address raft.ServerAddress) error {
	if last, err := log.LastIndex(); err != nil || last > 0 {
		return err
	}
	if err := log.db.DeleteRange([]byte{stablePrefix}, []byte{stablePrefix + 1}, pebble.NoSync); err != nil {
		return err
	}
	members := raft.Configuration{Servers: []raft.Server{{ID: config.LocalID, Address: address}}}
	return raft.BootstrapCluster(config, log, log, snapshots, transport, members)
}

func lead(node *raft.Raft) error {
	// A follower waits a second or two for a leader, unless its timeout is lowered meanwhile.
	timeouts := node.ReloadableConfig()
	timeouts.HeartbeatTimeout -= time.Millisecond
	if err := node.ReloadConfig(timeouts); err != nil {
		return err
	}
	select {
	case <-node.LeaderCh():
		return node.Barrier(0).Error()
	case <-time.After(electionPatience):
		return errors.New("the node did not become leader of its own log")
	}
}
