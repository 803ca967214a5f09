package engine

import (
	"context"

	"tidemark/internal/ddl"
	"tidemark/internal/plan/bind"
	"tidemark/internal/sql"
	"tidemark/internal/system"
)

// IndexJobs implements system.Session.
func (s *Session) IndexJobs() *system.IndexJobs { return &s.engine.indexJobs }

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
	end := s.engine.indexJobs.Begin(job)
	err = s.engine.node.BuildIndexes(ctx, table.TabletsFor(partitions, nil))
	end(err)
	return err
}
