package system

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/access"
	"tidemark/internal/catalog"
	"tidemark/internal/cluster/consensus"
	"tidemark/internal/cluster/rpc"
	"tidemark/internal/history/watch"
	"tidemark/internal/listing"
	"tidemark/internal/storage"
	"tidemark/internal/txn"
)

// Address is where clients reach a node.
type Address struct {
	Host                string
	QueryPort, HTTPPort int
}

// Server describes the running node.
type Server struct {
	Watcher *watch.Watcher
	Address
	Started time.Time
	History *History
	// FS and Dir are where its data is.
	FS  vfs.FS
	Dir string

	storedBytes consensus.NodeCall[rpc.Nothing, storage.Usage]
	conflicts   consensus.NodeCall[conflictsRequest, conflictsReply]
}

// ServeNodes has the node tell the others what their listings need of it.
func (s *Server) ServeNodes(node *txn.Node) {
	s.serveConflicts(node)
	s.storedBytes = consensus.OnNodes(node.Log(), "system.storedBytes", func(context.Context, rpc.Nothing) (storage.Usage, error) {
		snapshot := node.Snapshot()
		defer snapshot.Release()
		elsewhere := func(tablet catalog.ID) bool { return !snapshot.Catalog.Placement.Hosts(node.Log().Self(), tablet) }
		var usage storage.Usage
		for _, database := range snapshot.Catalog.Databases {
			for _, table := range database.Tables {
				usage.Add(snapshot.UsageOf(slices.DeleteFunc(slices.Clone(table.AllTablets()), elsewhere)...))
			}
		}
		return usage, nil
	})
}

const (
	// noPort stands for a service that the node does not offer.
	noPort = -1
	// sizePatience is how long SHOW BACKENDS waits for the size of a node's data.
	sizePatience = 2 * time.Second
)

// Node is a member, and how it is.
type Node struct {
	*catalog.Member
	consensus.Status
	Self bool
}

// TagText returns its tag as clients of Doris read it.
func (n Node) TagText() string { return fmt.Sprintf(`{"location" : %q}`, n.Tag) }

// nodeRow is a row of SHOW FRONTENDS or SHOW BACKENDS.
type nodeRow struct {
	Node
	master catalog.NodeID
}

// host is that of the cluster address, by which ALTER SYSTEM knows the node.
func (n nodeRow) host() string {
	host, _, _ := net.SplitHostPort(n.ClusterAddr)
	return cmp.Or(host, n.Host)
}

func (n nodeRow) trouble() string {
	switch {
	case !n.Alive() && n.master != 0:
		return "its heartbeats do not reach the master"
	case !n.Alive():
		return "it does not answer this node"
	case n.master == 0:
		return consensus.ErrNoMaster.Error()
	}
	return ""
}

func portIn(address string) int {
	_, text, _ := net.SplitHostPort(address)
	port, _ := strconv.Atoi(text)
	return cmp.Or(port, noPort)
}

func (r *Request) nodeRows(scan *listing.Scan, wanted func(*catalog.Member) bool) (rows []nodeRow) {
	log := r.Node.Log()
	census := log.TakeCensus(scan.Context())
	for _, member := range r.Catalog.Nodes() {
		if wanted(member) {
			rows = append(rows, nodeRow{Node{member, census.Statuses[member.ID], member.ID == log.Self()}, census.Master})
		}
	}
	return rows
}

func nodeFlag(name string, holds func(nodeRow) bool) listing.Column[nodeRow] {
	return listing.Flag(name, "true", "false", holds)
}

func (r *Request) nodeTime(name string, at func(nodeRow) time.Time) listing.Column[nodeRow] {
	return listing.Time(name, r.Zone, at).NullIf(func(n nodeRow) bool { return at(n).IsZero() })
}

var (
	nodeHost     = listing.Text("Host", nodeRow.host)
	nodeHTTPPort = listing.Int("HttpPort", func(n nodeRow) int { return n.HTTPPort })
	nodeRPCPort  = listing.Int("RpcPort", func(n nodeRow) int { return portIn(n.ClusterAddr) })
	nodeNoFlight = listing.FixedInt[nodeRow]("ArrowFlightSqlPort", noPort)
	nodeAlive    = nodeFlag("Alive", nodeRow.Alive)
	nodeTrouble  = listing.Text("ErrMsg", nodeRow.trouble)
	nodeRelease  = listing.Text("Version", func(n nodeRow) string { return n.Release })
)

func showFrontends(r *Request) (listing.Listing, error) {
	cluster, follows := r.Node.Log().ClusterID(), func(n nodeRow) bool { return n.Frontend == catalog.Follower }
	return listing.From([]listing.Column[nodeRow]{
		listing.Text("Name", func(n nodeRow) string {
			if cluster == 0 {
				return fmt.Sprintf("%s_%d", n.Host, n.QueryPort)
			}
			return fmt.Sprint("node_", n.ID)
		}),
		nodeHost,
		listing.Int("EditLogPort", func(n nodeRow) int { return portIn(n.MetaAddr) }),
		nodeHTTPPort,
		listing.Int("QueryPort", func(n nodeRow) int { return n.QueryPort }),
		nodeRPCPort,
		nodeNoFlight,
		listing.Flag("Role", "FOLLOWER", "OBSERVER", follows),
		nodeFlag("IsMaster", func(n nodeRow) bool { return n.ID == n.master }),
		listing.FixedInt[nodeRow]("ClusterId", int64(cluster)).NullIf(func(nodeRow) bool { return cluster == 0 }),
		listing.FixedText[nodeRow]("Join", "true"),
		nodeAlive,
		listing.Int("ReplayedJournalId", func(n nodeRow) uint64 { return n.Applied }),
		r.nodeTime("LastStartTime", func(n nodeRow) time.Time { return n.Started }),
		r.nodeTime("LastHeartbeat", func(n nodeRow) time.Time { return n.Heard }),
		nodeFlag("IsHelper", follows),
		nodeTrouble,
		nodeRelease,
		listing.Flag("CurrentConnected", "Yes", "No", func(n nodeRow) bool { return n.Self }),
	}, func(scan *listing.Scan) []nodeRow {
		return r.nodeRows(scan, func(m *catalog.Member) bool { return m.Frontend != catalog.NoFrontend })
	}), nil
}

func showBackends(r *Request) (listing.Listing, error) {
	// Any user may find the nodes, as connectors do. What they hold tells of other users' tables.
	mayMeasure := r.Rights.On(access.Global)&access.GlobalOnly != 0
	unmeasured := func(n nodeRow) bool { return !mayMeasure || n.DiskBytes == 0 }
	usedShare := listing.Text("UsedPct", func(n nodeRow) string {
		return fmt.Sprintf("%.2f %%", 100-100*float64(n.FreeBytes)/float64(n.DiskBytes))
	}).NullIf(unmeasured)
	stored := sync.OnceValue(r.storedBytes)
	size := func(name string, bytes func(storage.Usage) int64) listing.Column[nodeRow] {
		return listing.TextOrNull(name, func(n nodeRow) string {
			if !mayMeasure {
				return ""
			}
			if usage, answered := stored()[n.ID]; answered {
				return sizeText(bytes(usage))
			}
			return ""
		})
	}
	return listing.From([]listing.Column[nodeRow]{
		listing.Int("BackendId", func(n nodeRow) catalog.NodeID { return n.ID }),
		nodeHost,
		nodeRPCPort.As("HeartbeatPort"),
		nodeRPCPort.As("BePort"),
		nodeHTTPPort,
		nodeRPCPort.As("BrpcPort"),
		nodeNoFlight,
		r.nodeTime("LastStartTime", func(n nodeRow) time.Time { return n.Started }),
		r.nodeTime("LastHeartbeat", func(n nodeRow) time.Time { return n.Heard }),
		nodeAlive,
		nodeFlag("SystemDecommissioned", func(n nodeRow) bool { return n.Decommissioned }),
		listing.Int("TabletNum", r.replicasOn).NullIf(func(nodeRow) bool { return !mayMeasure }),
		size("DataUsedCapacity", func(usage storage.Usage) int64 { return usage.Bytes }),
		listing.FixedText[nodeRow]("TrashUsedCapacity", sizeText(0)),
		listing.Text("AvailCapacity", func(n nodeRow) string { return sizeText(int64(n.FreeBytes)) }).NullIf(unmeasured),
		listing.Text("TotalCapacity", func(n nodeRow) string { return sizeText(int64(n.DiskBytes)) }).NullIf(unmeasured),
		usedShare,
		usedShare.As("MaxDiskUsedPct"),
		size("RemoteUsedCapacity", func(usage storage.Usage) int64 { return usage.ColdBytes }),
		listing.Text("Tag", nodeRow.TagText),
		nodeTrouble,
		nodeRelease,
		listing.Text("Status", func(n nodeRow) string {
			return fmt.Sprintf(`{"isQueryDisabled":%t,"isLoadDisabled":%t}`, n.QueryDisabled, n.LoadDisabled)
		}),
		// A beat is counted as missed until the next arrives.
		listing.Int("HeartbeatFailureCounter", func(n nodeRow) int { return max(n.Missed-1, 0) }),
		listing.FixedText[nodeRow]("NodeRole", "mix"),
	}, func(scan *listing.Scan) []nodeRow {
		return r.nodeRows(scan, func(m *catalog.Member) bool { return m.Backend })
	}), nil
}

func (r *Request) replicasOn(n nodeRow) int {
	if r.Catalog.Placement == nil {
		return r.Catalog.TabletCount()
	}
	return r.Catalog.Placement.Backend(n.ID).Replicas
}

// storedBytes has the size of the data on each back end that answers.
func (r *Request) storedBytes() map[catalog.NodeID]storage.Usage {
	ctx, cancel := context.WithTimeout(context.Background(), sizePatience)
	defer cancel()
	sizes, _ := r.Server.storedBytes.Each(ctx, r.Node.Log().Living(r.Catalog.Backends()), rpc.Nothing{})
	return sizes
}

func showConfig(r *Request) (listing.Listing, error) {
	return listing.Of([]listing.Column[catalog.ConfigKey]{
		listing.Text("Key", func(key catalog.ConfigKey) string { return key.Name }),
		listing.Text("Value", func(key catalog.ConfigKey) string { return strconv.FormatInt(r.Catalog.Setting(key), 10) }),
		listing.FixedText[catalog.ConfigKey]("Type", "long"),
		listing.FixedText[catalog.ConfigKey]("IsMutable", "true"),
		listing.FixedText[catalog.ConfigKey]("MasterOnly", "false"),
		listing.Text("Comment", func(key catalog.ConfigKey) string { return key.Comment }),
	}, catalog.ConfigKeys...), nil
}

// sizeText returns a size as in "1.500 KB".
func sizeText(bytes int64) string {
	size, units := float64(bytes), []string{"B", "KB", "MB", "GB", "TB", "PB"}
	for ; size >= 1024 && len(units) > 1; units = units[1:] {
		size /= 1024
	}
	return fmt.Sprintf("%.3f %s", size, units[0])
}
