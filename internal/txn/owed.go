package txn

import (
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/storage"
)

// A node that has been away may be sent a snapshot in place of the entries that committed rows which it holds, and it may
// be their only holder. So the state keeps each node's commits until the node says that it has them on its own disk.

// mostOwed is how many commits a node lets gather before it saves them.
const mostOwed = 8192

func (s *machineState) owe(holders []catalog.NodeID, commit storage.Commit) {
	if s.Owed == nil {
		s.Owed = map[catalog.NodeID][]storage.Commit{}
	}
	for _, node := range holders {
		s.Owed[node] = append(s.Owed[node], commit)
	}
}

// forgive forgets a node's commits up to a version.
func (s *machineState) forgive(node catalog.NodeID, through uint64) {
	if owed := s.Owed[node]; len(owed) > 0 {
		s.Owed[node] = slices.DeleteFunc(owed, func(commit storage.Commit) bool { return commit.Version <= through })
	}
}

// jump takes the store from an earlier state to the machine's, past the entries between.
func (m *machine) jump(earlier *machineState) {
	s := &m.state
	// An erasure among the commits needs the old fence until it is queued, and later commits need the new ones.
	m.store.ShareFences(slices.Concat(earlier.fences(), s.fences()))
	m.store.Jump(s.Version, s.Catalog, s.Latest, s.Owed[m.store.Self])
	m.store.ShareFences(s.fences())
}

// saveOwed keeps this node's share of the state small.
func (f *frontEnd) saveOwed() error {
	op, owed := &operation{kind: forgiveCommits, node: f.node.log.Self()}, 0
	if f.inspect(func(s *machineState) { op.through, owed = s.Version, len(s.Owed[op.node]) }); owed < mostOwed {
		return nil
	}
	if err := f.node.store.SaveDecisions(); err != nil {
		return err
	}
	return f.ask(op)
}
