package txn

import (
	"maps"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/storage"
)

// A replica that is not complete is still sent the rows of new commits, and keeps them. The machine remembers the
// last commit that it was not sent. Once it has copied a state at least that new, it has everything, and says so.
// So it joins the stream of commits without a gap, and writers never wait for it.

// replicaKey names a tablet's replica on a node.
type replicaKey struct {
	Tablet catalog.ID
	Node   catalog.NodeID
}

// noteMissed records that the replicas of a tablet on all other nodes lack a commit. settleMissed must follow,
// before the catalog is shown.
func (s *machineState) noteMissed(tablet catalog.ID, holders []catalog.NodeID, version uint64) {
	for _, replica := range s.Catalog.Placement.Tablet(tablet).Replicas {
		if slices.Contains(holders, replica.Node) {
			continue
		}
		if s.miss(replicaKey{tablet, replica.Node}, version); replica.State == catalog.Complete {
			s.fallen = append(s.fallen, catalog.ReplicaStep{Kind: catalog.MarkBehind, Tablet: tablet, Node: replica.Node})
		}
	}
}

func (s *machineState) miss(replica replicaKey, version uint64) {
	if s.Missed == nil {
		s.Missed = map[replicaKey]uint64{}
	}
	s.Missed[replica] = version
}

// settleMissed marks, in one change to the catalog, the replicas that an entry has left behind.
func (s *machineState) settleMissed() {
	if len(s.fallen) > 0 {
		s.Catalog, s.fallen = s.Catalog.ChangePlacement(&catalog.PlacementChange{Steps: s.fallen}), nil
	}
}

// screenSteps takes out of a change the replicas that have missed another commit since they caught up.
func (s *machineState) screenSteps(change *catalog.PlacementChange) {
	if change != nil {
		change.Steps = slices.DeleteFunc(change.Steps, func(step catalog.ReplicaStep) bool {
			return step.Kind == catalog.MarkComplete && step.Through < s.Missed[replicaKey{step.Tablet, step.Node}]
		})
	}
}

// followPlacement keeps Missed for just the replicas that are not complete, after a change to the catalog.
func (s *machineState) followPlacement(earlier *catalog.Placement) {
	placement := s.Catalog.Placement
	if placement == earlier {
		return
	}
	maps.DeleteFunc(s.Missed, func(key replicaKey, _ uint64) bool {
		replica, exists := placement.Tablet(key.Tablet).On(key.Node)
		return !exists || replica.State == catalog.Complete
	})
	maps.DeleteFunc(s.Owed, func(node catalog.NodeID, _ []storage.Commit) bool { return placement.Backend(node) == nil })
	for tablet := range placement.ChangedSince(earlier) {
		for _, replica := range placement.Tablet(tablet).Replicas {
			key := replicaKey{tablet, replica.Node}
			if _, known := s.Missed[key]; !known && replica.State != catalog.Complete {
				s.miss(key, s.Latest[tablet])
			}
		}
	}
}

func (m *machine) lastCommitLocked(tablet catalog.ID) uint64 { return m.state.Latest[tablet] }

// Store returns the node's tablets.
func (n *Node) Store() *storage.Store { return n.store }

// ChangePlacement logs a change. Unlike others it does not wait for the commits that are under way, since each of
// those is checked against the placement at its own place in the log.
func (n *Node) ChangePlacement(change *catalog.PlacementChange) error {
	result, err := n.propose(&entry{kind: changeEntry, change: catalog.Change{Action: catalog.ChangePlacement, Placement: change}})
	if err != nil {
		return err
	}
	return result.refusals[0]
}

// HeldTablets returns those whose replicas must stay where they are, since they have rows that wait for a commit or
// are being rewritten.
func (n *Node) HeldTablets() map[catalog.ID]bool {
	held := map[catalog.ID]bool{}
	for _, tablets := range n.allParked() {
		maps.Copy(held, tablets)
	}
	for _, table := range n.Catalog().StoredTables() {
		if table.Rewrite != nil {
			for _, id := range table.AllTablets() {
				held[id] = true
			}
		}
	}
	return held
}

// HoldsParked reports whether a node has rows of a pre-committed load, which stay there wherever their tablets go.
func (n *Node) HoldsParked(node catalog.NodeID) bool {
	n.machine.mu.Lock()
	defer n.machine.mu.Unlock()
	for _, c := range n.machine.state.Claims {
		for _, holders := range c.Holders {
			if slices.Contains(holders, node) {
				return true
			}
		}
	}
	return false
}
