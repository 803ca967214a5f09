package consensus

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/rpc"
)

// Every node sends the master a heartbeat, and is told how all are.
const heartbeatMethod = rpc.Method[Status, news]("log.heartbeat")

// A node is dead once it has missed deadAfter beats. They are counted and not timed, so a master that was
// itself paused blames nobody. A new master gives its predecessor only formerMasterGrace more.
const (
	deadAfter         = 8
	formerMasterGrace = 3
)

func (l *Log) beat() time.Duration { return l.config.Timeout * 5 / 16 }

// Report is what a node tells of itself.
type Report struct {
	// Host and the ports are where clients reach it.
	Host                string
	QueryPort, HTTPPort int
	Release             string
	Started             time.Time
	// DiskBytes is 0 if the disk cannot be measured.
	DiskBytes, FreeBytes uint64
}

// Status is what the master knows of a node. Its Report is empty until the node has been heard.
type Status struct {
	Report
	Applied uint64
	// CaughtUp is set once the node has applied all that came before its start.
	CaughtUp bool
	Heard    time.Time
	// Missed counts the beats since then.
	Missed int
}

// Alive reports whether the node's heartbeats arrive.
func (s Status) Alive() bool { return s.Missed < deadAfter }

type news struct {
	Statuses map[catalog.NodeID]Status
	Contacts []catalog.Contact
	// From is the master, and Number orders the news of its Term.
	From         catalog.NodeID
	Term, Number uint64
}

type health struct {
	caughtUp atomic.Bool
	latest   atomic.Pointer[news]
	// ask gets a status without the master.
	ask NodeCall[rpc.Nothing, Status]

	mu sync.Mutex // orders news, and guards saved
	// saved is the contacts that are on disk.
	saved []catalog.Contact
}

// Status returns what this node last heard of another.
func (l *Log) Status(id catalog.NodeID) Status {
	if !l.Clustered() {
		return l.ownStatus()
	}
	if latest := l.health.latest.Load(); latest != nil {
		return latest.Statuses[id]
	}
	return Status{}
}

// Alive reports whether a node is a member whose heartbeats reach the master. It lags by about two seconds.
func (l *Log) Alive(id catalog.NodeID) bool {
	return id == l.Self() || l.Clustered() && l.admit(id) == nil && l.Status(id).Alive()
}

func (l *Log) ownStatus() Status {
	status := Status{Applied: l.Applied(), CaughtUp: l.health.caughtUp.Load(), Heard: time.Now()}
	if l.host.Describe != nil {
		status.Report = l.host.Describe()
	}
	return status
}

// Refresh sends a heartbeat now, so that Status gives the latest.
func (l *Log) Refresh(ctx context.Context) error {
	if !l.Clustered() {
		return nil
	}
	return l.withMaster(ctx, l.sendHeartbeat)
}

func (l *Log) sendHeartbeat(ctx context.Context, r *reign) error {
	latest, err := heartbeatMethod.Call(ctx, l.transport, r.master, new(l.ownStatus()))
	if err != nil {
		return err
	}
	l.reign.heardAt.Store(new(time.Now()))
	l.reign.refusal.Store(nil)
	l.transport.Learn(latest.Contacts...)
	l.health.mu.Lock()
	defer l.health.mu.Unlock()
	earlier := l.health.latest.Load()
	if earlier == nil {
		earlier = new(news)
	}
	if latest.Term < earlier.Term || latest.Term == earlier.Term && latest.Number < earlier.Number {
		return nil
	}
	l.health.latest.Store(latest)
	for id, was := range earlier.Statuses {
		switch now, member := latest.Statuses[id]; {
		case !member:
			l.transport.Disconnect(id)
		case was.Alive() && !now.Alive():
			l.host.Logger.Warn("a node is down", "node", id)
			l.transport.Disconnect(id)
		case !was.Alive() && now.Alive():
			l.host.Logger.Info("a node is back", "node", id)
		}
	}
	return nil
}

func (l *Log) sendHeartbeats() {
	for lost := false; l.ctx.Err() == nil; {
		r, wait := l.currentReign(), l.beat()
		if r.master != 0 {
			ctx, cancel := context.WithTimeout(r.ctx, deadAfter*l.beat())
			if err := l.sendHeartbeat(ctx, r); err != nil && ctx.Err() != nil {
				r.cancel() // whoever waits for this master starts again
				l.transport.Disconnect(r.master)
			} else if err != nil {
				wait /= 4
			}
			cancel()
		}
		if !lost && l.masterLost() {
			l.host.Logger.Warn("this node has no master")
			for _, member := range l.members() {
				l.transport.Disconnect(member.ID)
			}
		}
		lost = l.masterLost()
		if err := l.saveContacts(); err != nil {
			l.host.Logger.Warn("the nodes' addresses were not saved", "error", err)
		}
		pause(l.ctx, wait, r.ctx.Done())
	}
}

func (l *Log) saveContacts() error {
	l.health.mu.Lock()
	defer l.health.mu.Unlock()
	saved := l.identity
	if saved.Others = l.contacts(); !l.health.caughtUp.Load() || slices.Equal(saved.Others, l.health.saved) {
		return nil
	}
	err := l.saveIdentity(saved)
	if err == nil {
		l.health.saved = saved.Others
	}
	return err
}

// roll is the master's own account of the members.
type roll struct {
	// changed is raised when a node may be due a change in raft's configuration.
	changed signal

	mu       sync.Mutex
	statuses map[catalog.NodeID]Status
	given    uint64
}

// inherit starts from the last news. Those who were alive could not be heard during the election.
func (r *roll) inherit(l *Log) {
	r.statuses = make(map[catalog.NodeID]Status)
	latest := l.health.latest.Load()
	if latest == nil {
		return
	}
	for id, status := range latest.Statuses {
		if id == latest.From && id != l.Self() {
			status.Missed = deadAfter - formerMasterGrace
		} else if status.Alive() {
			status.Missed = 0
		}
		status.CaughtUp = false
		r.statuses[id] = status
	}
}

func (r *roll) caughtUp(id catalog.NodeID) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.statuses[id].CaughtUp && r.statuses[id].Alive()
}

func (l *Log) hear(_ context.Context, from catalog.NodeID, status *Status) (*news, error) {
	t, err := l.currentTenure()
	if err != nil {
		return nil, err
	}
	r, contacts := &t.roll, l.contacts()
	r.mu.Lock()
	defer r.mu.Unlock()
	if status.CaughtUp != r.statuses[from].CaughtUp {
		defer r.changed.raise()
	}
	status.Heard = time.Now()
	r.statuses[from] = *status
	r.given++
	return &news{Statuses: maps.Clone(r.statuses), Contacts: contacts, From: l.Self(), Term: t.term, Number: r.given}, nil
}

// callRoll counts the beats that each member misses. It is the master's work.
func (l *Log) callRoll(ctx context.Context, _ uint64) {
	t, err := l.currentTenure()
	for err == nil && pause(ctx, l.beat(), nil) {
		counted := make(map[catalog.NodeID]Status)
		t.roll.mu.Lock()
		for _, member := range l.members() {
			status := t.roll.statuses[member.ID]
			status.Missed++
			counted[member.ID] = status
		}
		t.roll.statuses = counted
		t.roll.mu.Unlock()
	}
}
