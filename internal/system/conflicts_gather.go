package system

import (
	"cmp"
	"context"
	"slices"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/consensus"
	"tidemark/internal/history/watch"
	"tidemark/internal/storage"
	"tidemark/internal/txn"
)

// conflictsPatience is how long a listing waits for the counts of a node.
const conflictsPatience = 5 * time.Second

// conflictsRequest asks for the counts of some tables, with all commits up to a version.
type conflictsRequest struct {
	Version uint64
	Tables  map[catalog.ID]bool
}

// conflictsReply has the counts by tablet. Only the master has findings, which are by table.
type conflictsReply struct {
	Tablets  map[catalog.ID]storage.TabletConflicts
	Findings map[catalog.ID]watch.Finding
}

func (s *Server) serveConflicts(node *txn.Node) {
	s.conflicts = consensus.OnNodes(node.Log(), "system.conflicts", func(ctx context.Context, request conflictsRequest) (reply conflictsReply, _ error) {
		if err := node.Log().AwaitVersion(ctx, request.Version); err != nil {
			return reply, err
		}
		snapshot := node.Snapshot()
		defer snapshot.Release()
		reply = conflictsReply{Tablets: map[catalog.ID]storage.TabletConflicts{}, Findings: s.Watcher.Findings()}
		for _, database := range snapshot.Catalog.Databases {
			for _, table := range database.Tables {
				if !request.Tables[table.ID] {
					continue
				}
				for _, tablet := range table.AllTablets() {
					reply.Tablets[tablet] = snapshot.Conflicts(ctx, table, tablet)
				}
			}
		}
		return reply, nil
	})
}

// gatherConflicts fills in the counts and findings of some tables, from the nodes that answer.
func (r *Request) gatherConflicts(ctx context.Context, all []keyConflicts) []keyConflicts {
	ctx, cancel := context.WithTimeout(ctx, conflictsPatience)
	defer cancel()
	log := r.Node.Log()
	request := conflictsRequest{Version: log.Applied(), Tables: map[catalog.ID]bool{}}
	for _, row := range all {
		request.Tables[row.table.ID] = true
	}
	replies, _ := r.Server.conflicts.Each(ctx, log.Living(r.Catalog.Nodes()), request)
	for i := range all {
		row := &all[i]
		for _, reply := range replies {
			if finding := reply.Findings[row.table.ID]; finding.At.After(row.finding.At) {
				row.finding = finding
			}
		}
		for _, tablet := range row.table.AllTablets() {
			row.Include(conflictsOfTablet(replies, tablet))
		}
	}
	return all
}

// conflictsOfTablet goes by the replica that has seen the most. If none has answered, any row may have met another.
func conflictsOfTablet(replies map[catalog.NodeID]conflictsReply, tablet catalog.ID) (total storage.Conflicts) {
	var replicas []storage.Conflicts
	for _, reply := range replies {
		counted := reply.Tablets[tablet]
		if total.Include(counted.Unapplied); counted.Applied != nil {
			replicas = append(replicas, *counted.Applied)
		}
	}
	if total.Unmerged = replicas == nil; replicas != nil {
		total.Include(slices.MaxFunc(replicas, func(a, b storage.Conflicts) int {
			return cmp.Or(cmp.Compare(a.Written, b.Written), cmp.Compare(a.Replaced+a.Late, b.Replaced+b.Late))
		}))
	}
	return total
}
