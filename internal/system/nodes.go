package system

import (
	"fmt"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/access"
	"tidemark/internal/catalog"
	"tidemark/internal/history/watch"
	"tidemark/internal/listing"
	"tidemark/internal/types"
)

// Release is the product's name and the version that it was built from.
var Release = func() string {
	if build, known := debug.ReadBuildInfo(); known && build.Main.Version != "" {
		return "Tidemark " + build.Main.Version
	}
	return "Tidemark"
}()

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
}

const (
	// noPort stands for a service that the node does not offer.
	noPort = -1
	// backendID is that of a lone node.
	backendID = 1
)

func showFrontends(r *Request) (listing.Listing, error) {
	text, number := listing.FixedText[*Server], listing.FixedInt[*Server]
	return listing.Of([]listing.Column[*Server]{
		listing.Text("Name", func(s *Server) string { return fmt.Sprintf("%s_%d", s.Host, s.QueryPort) }),
		text("Host", r.Server.Host),
		number("EditLogPort", noPort),
		number("HttpPort", int64(r.Server.HTTPPort)),
		number("QueryPort", int64(r.Server.QueryPort)),
		number("RpcPort", noPort),
		number("ArrowFlightSqlPort", noPort),
		text("Role", "FOLLOWER"),
		text("IsMaster", "true"),
		listing.Null[*Server]("ClusterId", types.BigInt),
		text("Join", "true"),
		text("Alive", "true"),
		listing.Int("ReplayedJournalId", func(*Server) uint64 { return r.Snapshot.Version() }),
		listing.Time("LastStartTime", r.Zone, func(s *Server) time.Time { return s.Started }),
		listing.Time("LastHeartbeat", r.Zone, func(*Server) time.Time { return r.Now }),
		text("IsHelper", "true"),
		text("ErrMsg", ""),
		text("Version", Release),
		text("CurrentConnected", "Yes"),
	}, r.Server), nil
}

// backend has the node's disk, which is empty if the file system cannot measure it or the user may not know.
type backend struct{ disk vfs.DiskUsage }

func (b backend) unmeasured() bool { return b.disk.TotalBytes == 0 }

func showBackends(r *Request) (listing.Listing, error) {
	text, number := listing.FixedText[backend], listing.FixedInt[backend]
	// Any user may find the nodes, as connectors do. What they hold tells of other users' tables.
	mayMeasure := r.Rights.On(access.Global)&access.GlobalOnly != 0
	withheld := func(backend) bool { return !mayMeasure }
	usedShare := listing.Text("UsedPct", func(b backend) string {
		return fmt.Sprintf("%.2f %%", 100-100*float64(b.disk.AvailBytes)/float64(b.disk.TotalBytes))
	}).NullIf(backend.unmeasured)
	return listing.From([]listing.Column[backend]{
		number("BackendId", backendID),
		text("Host", r.Server.Host),
		number("HeartbeatPort", noPort),
		number("BePort", noPort),
		number("HttpPort", int64(r.Server.HTTPPort)),
		number("BrpcPort", noPort),
		number("ArrowFlightSqlPort", noPort),
		listing.Time("LastStartTime", r.Zone, func(backend) time.Time { return r.Server.Started }),
		listing.Time("LastHeartbeat", r.Zone, func(backend) time.Time { return r.Now }),
		text("Alive", "true"),
		text("SystemDecommissioned", "false"),
		listing.Int("TabletNum", func(backend) int { return r.Catalog.TabletCount() }).NullIf(withheld),
		listing.Text("DataUsedCapacity", func(backend) string { return sizeText(r.storedBytes()) }).NullIf(withheld),
		text("TrashUsedCapacity", sizeText(0)),
		listing.Text("AvailCapacity", func(b backend) string { return sizeText(int64(b.disk.AvailBytes)) }).NullIf(backend.unmeasured),
		listing.Text("TotalCapacity", func(b backend) string { return sizeText(int64(b.disk.TotalBytes)) }).NullIf(backend.unmeasured),
		usedShare,
		usedShare.As("MaxDiskUsedPct"),
		text("RemoteUsedCapacity", sizeText(0)),
		text("Tag", `{"location" : "default"}`),
		text("ErrMsg", ""),
		text("Version", Release),
		text("Status", `{"isQueryDisabled":false,"isLoadDisabled":false}`),
		number("HeartbeatFailureCounter", 0),
		text("NodeRole", "mix"),
	}, func(*listing.Scan) []backend {
		if !mayMeasure {
			return []backend{{}}
		}
		disk, _ := r.Server.FS.GetDiskUsage(r.Server.Dir)
		return []backend{{disk}}
	}), nil
}

func (r *Request) storedBytes() (bytes int64) {
	for _, database := range r.Catalog.Databases {
		for _, table := range database.Tables {
			bytes += r.sizeOf(table).bytes
		}
	}
	return bytes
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
