package txn

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/storage"
	"tidemark/internal/txn/tenure"
)

// machine is the deterministic state machine under the log. It keeps the catalog and assigns
// versions. Tablets apply their commits outside it, so that a large load stalls no other table.
type machine struct {
	ledger      *ledger
	jobsChanged chan struct{}

	mu      sync.Mutex
	state   machineState
	changes changeReader
	// store is nil while the log is replayed at a start. The commits wait in replayed till then.
	store    *storage.Store
	replayed []storage.Commit
	// failure is set for good by an entry that cannot be applied. No later one is.
	failure error

	// holdsChanged, if someone waits, is closed when a hold may have ended.
	holdsChanged chan struct{}
	// fenced has an entry for each fence that this node has asked for, and there its snapshot once it is up.
	fenced map[tenure.Ticket]*Snapshot

	// interrupts has, by id, a context.CancelCauseFunc for each labelled load that this member of a cluster is receiving.
	interrupts sync.Map
	clockMu    sync.Mutex // guards state.Timeline, and is taken after all other locks
}

// machineState is what a raft snapshot holds.
type machineState struct {
	Version uint64
	Catalog *catalog.Catalog
	// Latest has, for every tablet, the version of its last commit.
	Latest map[catalog.ID]uint64
	// Owners has the partition of every tablet, and Writes an entry for every partition.
	Owners map[catalog.ID]catalog.ID
	Writes map[catalog.ID]*Writes
	// LeaseEnd is above every transaction id that was given out.
	LeaseEnd uint64
	Timeline timeline
	// Counters has, by table, the last AUTO_INCREMENT value that was reserved.
	Counters map[catalog.ID]int64
	// Given has the span that a table's counter is to leap over.
	Given map[catalog.ID]valueSpan
	Jobs  map[uint64]*catalog.Job
	// Book and Claims have what the front ends of a cluster hold. Labels has the id of each claim, by its label's key.
	Book   tenure.Book
	Claims map[uint64]*openClaim
	Labels map[string]uint64
	// Missed has, for each replica that is not complete, the last commit whose rows it may lack.
	Missed map[replicaKey]uint64
	// Owed has, for each back end, the commits of rows that it holds and may not have saved.
	Owed map[catalog.NodeID][]storage.Commit
	// fallen lists those that the entry being applied leaves behind.
	fallen []catalog.ReplicaStep
}

func newMachine(ledger *ledger) *machine {
	return &machine{
		ledger: ledger, state: machineState{Catalog: new(catalog.Catalog)}, jobsChanged: make(chan struct{}, 1), fenced: map[tenure.Ticket]*Snapshot{},
	}
}

// attach opens the tablets as of the replayed log, and feeds them every later commit.
func (m *machine) attach(config storage.Config, precommitted map[uint64]bool) (store *storage.Store, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.failure != nil {
		return nil, m.failure
	}
	m.store, err = storage.Open(config, m.history(config.Self, precommitted))
	m.replayed = nil
	return m.store, err
}

func (m *machine) history(self catalog.NodeID, precommitted map[uint64]bool) storage.History {
	return storage.History{
		Version: m.state.Version, Catalog: m.state.Catalog, Latest: m.state.Latest, Parked: precommitted,
		Commits: append(m.replayed, m.state.Owed[self]...), Fences: m.state.fences(),
	}
}

// Apply implements consensus.Machine. It returns an *outcome.
func (m *machine) Apply(version uint64, entry []byte) any {
	m.mu.Lock()
	defer m.mu.Unlock()
	result := &outcome{version: version}
	if m.failure == nil {
		if err := m.apply(entry, result); err != nil {
			m.failure = fmt.Errorf("log entry %d: %w", version, err)
		}
	}
	result.failure = m.failure
	return result
}

func (m *machine) apply(encoded []byte, result *outcome) error {
	e, err := decodeEntry(encoded, &m.changes)
	if err != nil {
		return err
	}
	var commits []storage.Commit
	placement := m.state.Catalog.Placement
	switch e.kind {
	case commitEntry:
		if err := m.advanceJobs(e.advances); err != nil {
			return err
		}
		commits = m.commit(e, result)
	case changeEntry:
		result.refusals = []error{m.change(e, result)}
		m.followTargets(e.change, e.time)
	case jobEntry:
		result.refusals = []error{m.putJob(e.job, result.version, e.time)}
	case operationEntry:
		commits = m.operate(e, result)
	case leaseEntry:
		m.state.LeaseEnd += leasedIDs
		result.leaseEnd = m.state.LeaseEnd
	case counterEntry:
		result.granted = m.state.lease(e.counter)
	case givenEntry:
		m.state.give(e.given)
	}
	m.state.settleMissed()
	m.state.followPlacement(placement)
	m.state.Version = result.version
	if m.store == nil {
		m.replayed = append(m.replayed, commits...)
	} else {
		m.store.Advance(result.version, m.state.Catalog, commits)
		if e.kind == operationEntry {
			m.followFences(e.operation, result)
		}
	}
	if errors.Join(result.refusals...) != nil {
		return nil
	}
	return m.ledger.save(e.time, e.states...) // last, so that whoever reads VISIBLE can read the rows
}

var errTableDropped = errors.New("the table was dropped before the write committed")

func (m *machine) commit(e *entry, result *outcome) []storage.Commit {
	var commits []storage.Commit
	at := make(map[catalog.ID]int)
	result.refusals = make([]error, len(e.commits))
	for i, record := range e.commits {
		if !m.state.allExist(record.tablets) {
			result.refusals[i] = errTableDropped
			continue
		}
		for _, tablet := range record.tablets {
			if previous := m.state.Latest[tablet]; previous != result.version {
				at[tablet], m.state.Latest[tablet] = len(commits), result.version
				commits = append(commits, storage.Commit{Tablet: tablet, Version: result.version, Previous: previous})
				m.state.countWrite(tablet, result.version, e.time)
			}
			commits[at[tablet]].Txns = append(commits[at[tablet]].Txns, record.txn)
		}
	}
	m.publishPartitions(commits)
	m.clockMu.Lock()
	defer m.clockMu.Unlock()
	m.state.Timeline = m.state.Timeline.with(result.version, e.time)
	return commits
}

// publishPartitions shows the reserved partitions that commits are the first to write to.
func (m *machine) publishPartitions(commits []storage.Commit) {
	var first map[catalog.ID]bool
	for _, commit := range commits {
		if commit.Previous != 0 {
			continue
		}
		if first == nil {
			first = make(map[catalog.ID]bool)
		}
		first[commit.Tablet] = true
	}
	if first != nil {
		m.state.Catalog = m.state.Catalog.Publish(first)
	}
}

func (s *machineState) allExist(tablets []catalog.ID) bool {
	for _, tablet := range tablets {
		if _, exists := s.Latest[tablet]; !exists {
			return false
		}
	}
	return true
}

func (m *machine) change(e *entry, result *outcome) error {
	if result.table = e.change.Table; result.table != nil && result.table.ID == 0 {
		result.table.Created = e.time
	}
	e.change.Version, e.change.Time = result.version, e.time
	m.state.screenSteps(e.change.Placement)
	next, err := m.state.Catalog.Apply(e.change)
	if err != nil || next == m.state.Catalog {
		return err
	}
	difference := next.Since(m.state.Catalog)
	m.state.Catalog, result.lastID = next, next.LastID
	m.state.follow(difference, &e.change)
	if result.dropped = len(difference.Dropped)+len(difference.Binned) > 0 || e.change.DropsTables(); e.change.DropsTables() {
		m.state.forgetCounters()
	}
	return nil
}

func (m *machine) versionAt(at time.Time) uint64 {
	m.clockMu.Lock()
	defer m.clockMu.Unlock()
	return m.state.Timeline.versionAt(at)
}
