package consensus

import (
	"context"

	"github.com/hashicorp/raft"

	"tidemark/internal/catalog"
)

// keepServers makes raft's configuration follow the members, one step at a time. It is the master's work.
func (l *Log) keepServers(ctx context.Context, _ uint64) {
	for ctx.Err() == nil {
		t, err := l.currentTenure()
		if err != nil {
			return
		}
		changed := t.roll.changed.next()
		if step := l.nextStep(t); step == nil || l.await(step) != nil {
			pause(ctx, l.beat(), changed)
		}
	}
}

// nextStep begins one, or returns nil. Votes are taken away before they are given, so that a node which has lost
// its data and its successor never both count. A node gets its vote once it has caught up.
func (l *Log) nextStep(t *tenure) raft.Future {
	members := l.applier.members.Load()
	if len(members.Members) == 0 {
		return nil
	}
	suffrage := make(map[catalog.NodeID]raft.ServerSuffrage)
	voters := l.voters()
	for _, server := range l.servers() {
		member := members.Member(nodeOf(server.ID))
		switch last := server.Suffrage == raft.Voter && len(voters) == 1; {
		case last:
		case member == nil:
			return l.raft.RemoveServer(server.ID, 0, 0)
		case member.Frontend != catalog.Follower && server.Suffrage == raft.Voter:
			return l.raft.DemoteVoter(server.ID, 0, 0)
		}
		suffrage[nodeOf(server.ID)] = server.Suffrage
	}
	for _, member := range members.Members {
		id, address := serverOf(member.ID)
		switch has, listed := suffrage[member.ID]; {
		case !listed:
			l.transport.Learn(member.Contact)
			return l.raft.AddNonvoter(id, address, 0, 0)
		case member.Frontend == catalog.Follower && has != raft.Voter && t.roll.caughtUp(member.ID):
			return l.raft.AddVoter(id, address, 0, 0)
		}
	}
	return nil
}
