package consensus

import (
	"context"

	"github.com/hashicorp/raft"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/rpc"
)

// Census is how the nodes are at one moment.
type Census struct {
	// Master is 0 if none answers.
	Master   catalog.NodeID
	Statuses map[catalog.NodeID]Status
}

// TakeCensus asks the master. Without one it asks each node, and those that answer are alive.
func (l *Log) TakeCensus(ctx context.Context) Census {
	if !l.Clustered() {
		return Census{Master: l.Self(), Statuses: map[catalog.NodeID]Status{l.Self(): l.ownStatus()}}
	}
	if r := l.currentReign(); r.master != 0 {
		soon, cancel := context.WithTimeout(ctx, l.config.Timeout)
		defer cancel()
		if l.sendHeartbeat(soon, r) == nil {
			latest := l.health.latest.Load()
			return Census{Master: latest.From, Statuses: latest.Statuses}
		}
	}
	var ids []catalog.NodeID
	for _, member := range l.members() {
		ids = append(ids, member.ID)
	}
	soon, cancel := context.WithTimeout(ctx, l.config.Timeout)
	defer cancel()
	statuses, _ := l.health.ask.Each(soon, ids, rpc.Nothing{})
	for _, id := range ids {
		if _, answered := statuses[id]; !answered {
			last := l.Status(id)
			last.Missed = max(last.Missed, deadAfter)
			statuses[id] = last
		}
	}
	return Census{Statuses: statuses}
}

// CheckMaster fails if none has answered this node for longer than an election takes. It does not wait.
func (l *Log) CheckMaster() error {
	if !l.Clustered() || !l.masterLost() {
		return nil
	}
	return l.noMaster()
}

// StepDown has a master that is about to stop hand over to another follower, which spares the cluster the
// wait for an election.
func (l *Log) StepDown() {
	if !l.Clustered() || l.raft.State() != raft.Leader {
		return
	}
	for _, id := range l.voters() {
		if id != l.Self() && l.Alive(id) && l.await(l.raft.LeadershipTransferToServer(serverOf(id))) == nil {
			return
		}
	}
}
