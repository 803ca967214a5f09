package consensus

import (
	"errors"
	"log/slog"
	"strconv"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"tidemark/internal/catalog"
)

const (
	snapshotInterval = 2 * time.Second
	cachedEntries    = 256
	electionPatience = 30 * time.Second
)

// Raft knows a node by its ID, which is its address too. So a node moves without a change to raft's configuration.
func serverOf(id catalog.NodeID) (raft.ServerID, raft.ServerAddress) {
	name := strconv.FormatUint(uint64(id), 10)
	return raft.ServerID(name), raft.ServerAddress(name)
}

// nodeOf returns 0 for no server.
func nodeOf[Name raft.ServerID | raft.ServerAddress](name Name) catalog.NodeID {
	id, _ := strconv.ParseUint(string(name), 10, 32)
	return catalog.NodeID(id)
}

// raftLogger passes on raft's errors. In a cluster most are about nodes that are down, many times a second, which
// the heartbeats report once.
func (l *Log) raftLogger() hclog.Logger {
	level := slog.LevelError
	if l.host.Cluster != nil {
		level = slog.LevelDebug
	}
	return hclog.New(&hclog.LoggerOptions{
		Name: "raft", Level: hclog.Error, DisableTime: true, Output: slog.NewLogLogger(l.host.Logger.Handler(), level).Writer(),
	})
}

func (l *Log) startRaft(transport raft.Transport) (err error) {
	config := raft.DefaultConfig()
	config.LocalID, _ = serverOf(l.Self())
	config.BatchApplyCh, config.ShutdownOnRemove, config.Logger = true, false, l.raftLogger()
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = l.config.Timeout+time.Millisecond, l.config.Timeout+time.Millisecond, l.config.Timeout
	config.SnapshotThreshold, config.SnapshotInterval, config.TrailingLogs = l.config.SnapshotEntries, snapshotInterval, l.config.SnapshotEntries/32
	config.MaxAppendEntries = cachedEntries

	stable := logStore{l.host.DB}
	if l.applier.entries.LogStore, err = raft.NewLogCache(cachedEntries, stable); err != nil {
		return err
	}
	if l.Self() == catalog.FirstNode {
		if err := bootstrap(config, stable, l.applier.snapshots, transport); err != nil {
			return err
		}
	}
	if l.raft, err = raft.NewRaft(config, l.applier, &l.applier.entries, stable, l.applier.snapshots, transport); err != nil {
		return err
	}
	// A follower waits a second or two for a leader, unless its timeout is lowered meanwhile. If there
	// is one, the others refuse the pre-vote, and nothing changes.
	timeouts := l.raft.ReloadableConfig()
	timeouts.HeartbeatTimeout = l.config.Timeout
	return l.raft.ReloadConfig(timeouts)
}

// bootstrap makes a new log a cluster of this node. Raft takes two writes for that, and a crash
// between them must not leave a node that has a term but is no member.
func bootstrap(config *raft.Config, log logStore, snapshots *snapshotStore, transport raft.Transport) error {
	if used, err := logUsed(log.db); err != nil || used {
		return err
	}
	if err := log.db.DeleteRange([]byte{stablePrefix}, []byte{stablePrefix + 1}, pebble.NoSync); err != nil {
		return err
	}
	members := raft.Configuration{Servers: []raft.Server{{ID: config.LocalID, Address: transport.LocalAddr()}}}
	return raft.BootstrapCluster(config, log, log, snapshots, transport, members)
}

func logUsed(db *pebble.DB) (bool, error) {
	if last, err := (logStore{db}).LastIndex(); err != nil || last > 0 {
		return true, err
	}
	snapshot, err := Get(db, []byte(snapshotKey))
	return snapshot != nil, err
}

func (l *Log) openAlone() error {
	_, address := serverOf(l.Self())
	_, transport := raft.NewInmemTransport(address)
	if err := l.startRaft(transport); err != nil {
		return err
	}
	select {
	case <-l.raft.LeaderCh():
		return l.beginTenure()
	case <-time.After(electionPatience):
		return errors.New("the node did not become leader of its own log")
	}
}

func (l *Log) servers() []raft.Server { return l.raft.GetConfiguration().Configuration().Servers }

func (l *Log) voters() (voters []catalog.NodeID) {
	for _, server := range l.servers() {
		if server.Suffrage == raft.Voter {
			voters = append(voters, nodeOf(server.ID))
		}
	}
	return voters
}
