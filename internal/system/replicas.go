package system

import (
	"cmp"
	"fmt"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/repair"
	"tidemark/internal/listing"
	"tidemark/internal/plan/bind"
	"tidemark/internal/storage"
	"tidemark/internal/types"
)

// replica is a row of SHOW TABLETS and SHOW REPLICA STATUS. One that a tablet lacks is on node 0.
type replica struct {
	catalog.Replica
	tablet catalog.ID
	of     *catalog.Partition
}

// unknown stands for a version or an id that there is not.
const unknown = -1

func (t replica) backend() int64 { return cmp.Or(int64(t.Node), unknown) }

// id is the tablet's own on the first node.
func (t replica) id() int64 {
	if t.Node == 0 {
		return unknown
	}
	return int64(t.tablet) + int64(t.Node-catalog.FirstNode)*1e12
}

func (t replica) state() string {
	if t.State == catalog.Cloning {
		return "CLONE"
	}
	return "NORMAL"
}

var (
	replicaTablet  = listing.Int("TabletId", func(t replica) catalog.ID { return t.tablet })
	replicaID      = listing.Int("ReplicaId", replica.id)
	replicaBackend = listing.Int("BackendId", replica.backend)
	replicaState   = listing.Text("State", replica.state)
)

// replicaVersions returns the partition's version as the one that a complete replica has, and as the one that another lacks.
func (r *Request) replicaVersions() (has, lacks listing.Column[replica]) {
	versionIf := func(name string, complete bool) listing.Column[replica] {
		return listing.Int(name, func(t replica) int64 {
			if t.Node == 0 || (t.State == catalog.Complete) != complete {
				return unknown
			}
			return int64(r.visibleVersion(t.of))
		})
	}
	return versionIf("Version", true), versionIf("LastFailedVersion", false)
}

// targetPartitions returns the table that the request names, and those of its partitions.
func (r *Request) targetPartitions() (*catalog.Table, []*catalog.Partition, error) {
	_, table, err := r.targetTable()
	if err != nil {
		return nil, nil, err
	}
	partitions, err := bind.Partitions(table, r.Partitions)
	return table, table.Among(partitions), err
}

// listReplicas lists those of the target, by tablet and node, and if asked the ones that are missing.
func (r *Request) listReplicas(columns []listing.Column[replica], missingToo bool) (listing.Listing, error) {
	table, partitions, err := r.targetPartitions()
	if err != nil {
		return nil, err
	}
	return listing.New(columns, func(scan *listing.Scan, add func(replica)) error {
		for i := 0; i < len(partitions) && scan.Err() == nil; i++ {
			wanted := table.AllocationOf(partitions[i]).Total()
			for _, tablet := range partitions[i].Tablets {
				replicas := slices.SortedFunc(slices.Values(r.Catalog.Placement.ReplicasOf(tablet)),
					func(a, b catalog.Replica) int { return cmp.Compare(a.Node, b.Node) })
				for missingToo && len(replicas) < wanted {
					replicas = append(replicas, catalog.Replica{})
				}
				for _, one := range replicas {
					add(replica{Replica: one, tablet: tablet, of: partitions[i]})
				}
			}
		}
		return nil
	}), nil
}

func (r *Request) replicaUsage(t replica) storage.Usage { return r.Snapshot.UsageOn(t.Node, t.tablet) }

func showTablets(r *Request) (listing.Listing, error) {
	version, failed := r.replicaVersions()
	return r.listReplicas([]listing.Column[replica]{
		replicaTablet, replicaID, replicaBackend,
		listing.FixedInt[replica]("SchemaHash", 0),
		version, version.As("LstSuccessVersion"), failed.As("LstFailedVersion"),
		listing.Null[replica]("LstFailedTime", types.DateTime),
		listing.Int("LocalDataSize", func(t replica) int64 { return r.replicaUsage(t).Bytes }),
		listing.Int("RemoteDataSize", func(t replica) int64 { return r.replicaUsage(t).ColdBytes }),
		listing.Int("RowCount", func(t replica) int64 { return r.replicaUsage(t).Rows }),
		replicaState,
		listing.Null[replica]("LstConsistencyCheckTime", types.DateTime),
		listing.FixedInt[replica]("CheckVersion", unknown),
		listing.Int("VersionCount", func(t replica) int { return r.replicaUsage(t).Rowsets }),
		listing.Null[replica]("QueryHits", types.BigInt),
		listing.FixedInt[replica]("PathHash", unknown),
		listing.FixedText[replica]("MetaUrl", ""),
		listing.FixedText[replica]("CompactionStatus", ""),
		listing.FixedInt[replica]("CooldownReplicaId", unknown),
		listing.FixedText[replica]("CooldownMetaId", ""),
	}, false)
}

func showReplicaStatus(r *Request) (listing.Listing, error) {
	version, failed := r.replicaVersions()
	return r.listReplicas([]listing.Column[replica]{
		replicaTablet, replicaID, replicaBackend, version, failed, version.As("LastSuccessVersion"),
		listing.Int("CommittedVersion", func(t replica) uint64 { return r.visibleVersion(t.of) }),
		listing.FixedInt[replica]("SchemaHash", 0),
		listing.Int("VersionNum", func(t replica) int { return r.replicaUsage(t).Rowsets }),
		listing.Flag("IsBad", "true", "false", func(t replica) bool { return t.State == catalog.Damaged }),
		listing.FixedText[replica]("IsUserDrop", "false"),
		replicaState,
		listing.Text("Status", r.replicaStatus),
	}, true)
}

func (r *Request) replicaStatus(t replica) string {
	switch backend := r.Catalog.Placement.Backend(t.Node); {
	case t.Node == 0:
		return "MISSING"
	case t.State == catalog.Damaged, backend != nil && backend.Down:
		return "DEAD"
	case t.State != catalog.Complete:
		return "VERSION_ERROR"
	}
	return "OK"
}

// reading is a row of SHOW REPLICA CHECKSUMS.
type reading struct {
	repair.Reading
	version uint64
	// disputed says that the replicas of its tablet which could be read do not all agree.
	disputed bool
}

func (t reading) failed() bool { return t.Failure != "" }

func (t reading) status() string {
	switch {
	case t.failed():
		return "UNREADABLE"
	case t.disputed:
		return "DIFFERENT"
	}
	return "OK"
}

func showReplicaChecksums(r *Request) (listing.Listing, error) {
	table, partitions, err := r.targetPartitions()
	if err != nil {
		return nil, err
	}
	return listing.New([]listing.Column[reading]{
		listing.Int("TabletId", func(t reading) catalog.ID { return t.Tablet }),
		listing.Int("BackendId", func(t reading) catalog.NodeID { return t.Node }),
		listing.Int("JournalId", func(t reading) uint64 { return t.version }),
		listing.Int("RowCount", func(t reading) int64 { return t.Rows }).NullIf(reading.failed),
		listing.Text("Checksum", func(t reading) string { return fmt.Sprintf("%016x", t.Sum) }).NullIf(reading.failed),
		listing.Text("Status", reading.status),
		listing.Text("ErrMsg", func(t reading) string { return t.Failure }),
	}, func(scan *listing.Scan, add func(reading)) error {
		readings, version, err := r.Repairs.Compare(scan.Context(), table, catalog.TabletsOf(partitions))
		if err != nil {
			return err
		}
		disputed := repair.Disputed(readings)
		for _, one := range readings {
			add(reading{Reading: one, version: version, disputed: disputed[one.Tablet]})
		}
		return nil
	}), nil
}
