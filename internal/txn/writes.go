package txn

import (
	"time"

	"tidemark/internal/catalog"
)

// Writes tells of the commits to a partition. Those that share an entry of the log count as one.
type Writes struct {
	Count uint64
	// Version and Time are those of the last, or of the partition's creation.
	Version uint64
	Time    time.Time
}

// WritesTo returns the zero value for a partition that has been dropped.
func (n *Node) WritesTo(partition *catalog.Partition) Writes {
	n.machine.mu.Lock()
	defer n.machine.mu.Unlock()
	if writes := n.machine.state.Writes[partition.ID]; writes != nil {
		return *writes
	}
	return Writes{}
}

// countWrite notes a commit to a tablet.
func (s *machineState) countWrite(tablet catalog.ID, version uint64, at time.Time) {
	if writes := s.Writes[s.Owners[tablet]]; writes.Version != version {
		*writes = Writes{Count: writes.Count + 1, Version: version, Time: at}
	}
}

// follow keeps the state of tablets and partitions in step with the catalog.
func (s *machineState) follow(difference catalog.Difference, version uint64, at time.Time) {
	if s.Latest == nil {
		s.Latest, s.Owners, s.Writes = map[catalog.ID]uint64{}, map[catalog.ID]catalog.ID{}, map[catalog.ID]*Writes{}
	}
	for _, partition := range difference.Added {
		s.Writes[partition.ID] = &Writes{Version: version, Time: at}
		for _, tablet := range partition.Tablets {
			s.Latest[tablet], s.Owners[tablet] = 0, partition.ID
		}
	}
	for _, partition := range difference.Dropped {
		delete(s.Writes, partition.ID)
		for _, tablet := range partition.Tablets {
			delete(s.Latest, tablet)
			delete(s.Owners, tablet)
		}
	}
}
