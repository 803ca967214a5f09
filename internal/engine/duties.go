package engine

import (
	"context"
	"sync"

	"tidemark/internal/cluster/consensus"
	"tidemark/internal/sql"
	"tidemark/internal/system"
)

// startDuties starts the background work that one node does for all. It runs on whichever is the master.
func (e *Engine) startDuties() {
	log := e.node.Log()
	if _, err := log.MasterTerm(); err == nil { // so that the partitions of the present exist before any client writes
		e.partitions.Round(context.Background())
	}
	for _, run := range []func(context.Context){e.partitions.Run, e.upkeep.Run, e.refreshes.Run, e.jobs.Run, e.cold.Run, e.backups.Run} {
		e.duties = append(e.duties, log.WhileMaster(func(ctx context.Context, _ uint64) { run(ctx) }))
	}
}

func (e *Engine) stopDuties() {
	e.node.Log().BeginStop()
	var stopping sync.WaitGroup
	for _, stop := range e.duties {
		stopping.Go(stop)
	}
	stopping.Wait()
}

// describe returns what the node's heartbeats tell of it.
func (e *Engine) describe() consensus.Report {
	s := &e.server
	disk, _ := s.FS.GetDiskUsage(s.Dir) // which not every file system can tell
	return consensus.Report{
		Host: s.Host, QueryPort: s.QueryPort, HTTPPort: s.HTTPPort, Release: system.Release, Started: s.Started,
		DiskBytes: disk.TotalBytes, FreeBytes: disk.AvailBytes,
	}
}

// catchUp makes a statement see all that any node has acknowledged. Those by which one finds out what is wrong
// with a cluster, or gives work up, need no master.
func (s *Session) catchUp(ctx context.Context, statement sql.Statement) error {
	log := s.engine.node.Log()
	if !log.Clustered() {
		return nil
	}
	err := log.Confirm(ctx)
	if err != nil && ctx.Err() == nil && needsNoMaster(statement) {
		return nil
	}
	return err
}

func needsNoMaster(statement sql.Statement) bool {
	switch statement := statement.(type) {
	case *sql.Kill:
		return true
	case *sql.EndTransaction:
		return statement.Rollback
	case *sql.Show:
		subject := statement.Subject
		return statement.Where == nil && (subject == "FRONTENDS" || subject == "BACKENDS" || subject == "PROCESSLIST" || subject == sql.ShowWarnings)
	}
	return false
}
