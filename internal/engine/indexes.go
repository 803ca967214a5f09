package engine

import (
	"context"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/rpc"
	"tidemark/internal/ddl"
	"tidemark/internal/plan/bind"
	"tidemark/internal/sql"
	"tidemark/internal/system"
)

// IndexJobs implements system.Session.
func (s *Session) IndexJobs() ([]system.IndexJob, error) {
	return s.engine.peers.indexBuilds(s.running, rpc.Nothing{})
}

// buildIndex waits for what upkeep would do anyway: it gives the partitions all the indexes that they lack.
func (s *Session) buildIndex(ctx context.Context, build *sql.BuildIndex) error {
	_, table, err := s.resolveTable(s.engine.node.Catalog(), build.Table)
	if err != nil {
		return err
	}
	if table.Schema.FindIndex(build.Name) < 0 {
		if build.IfExists {
			return nil
		}
		return ddl.UnknownIndex(table, build.Name)
	}
	partitions, err := bind.Partitions(table, build.Partitions)
	if err != nil {
		return err
	}
	job := system.IndexJob{Table: table.ID, Built: build.Name}
	for _, partition := range table.Among(partitions) {
		job.Partitions = append(job.Partitions, partition.Name)
	}
	_, err = s.engine.peers.buildIndex(ctx, indexBuild{Job: job, Tablets: table.TabletsFor(partitions, nil)})
	return err
}

// indexBuild is run by the master, so that one node has the list of them.
type indexBuild struct {
	Job     system.IndexJob
	Tablets []catalog.ID
}

func (e *Engine) runIndexBuild(ctx context.Context, build indexBuild) (rpc.Nothing, error) {
	end := e.indexJobs.Begin(build.Job)
	err := e.node.BuildIndexes(ctx, build.Tablets)
	end(err)
	return rpc.Nothing{}, err
}
