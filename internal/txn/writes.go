package txn

import (
	"cmp"
	"slices"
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

// WritesTo returns the zero value for a partition that has been dropped for good.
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
func (s *machineState) follow(difference catalog.Difference, change *catalog.Change) {
	if s.Latest == nil {
		s.Latest, s.Owners, s.Writes = map[catalog.ID]uint64{}, map[catalog.ID]catalog.ID{}, map[catalog.ID]*Writes{}
	}
	// A partition that is converted or recovered counts as changed.
	for _, partition := range slices.Concat(difference.Added, difference.Unbinned) {
		s.Writes[partition.ID] = &Writes{Count: cmp.Or(s.Writes[partition.ID], new(Writes)).Count, Version: change.Version, Time: change.Time}
	}
	added := make(map[catalog.ID]bool, len(difference.Added))
	for _, partition := range difference.Added {
		added[partition.ID] = true
		for _, tablet := range partition.Tablets {
			s.Latest[tablet], s.Owners[tablet] = change.ConvertedAt, partition.ID
		}
	}
	for _, partition := range difference.Dropped {
		if !added[partition.ID] {
			delete(s.Writes, partition.ID)
		}
		for _, tablet := range partition.Tablets {
			delete(s.Latest, tablet)
			delete(s.Owners, tablet)
		}
	}
}
