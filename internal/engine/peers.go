package engine

import (
	"context"

	"tidemark/internal/cluster/consensus"
	"tidemark/internal/cluster/rpc"
	"tidemark/internal/system"
)

// peers is what an engine asks of those on other nodes, and of itself.
type peers struct {
	processes   consensus.NodeCall[rpc.Nothing, []system.Process]
	kill        consensus.NodeCall[killing, killOutcome]
	buildIndex  consensus.MasterCall[indexBuild, rpc.Nothing]
	indexBuilds consensus.MasterCall[rpc.Nothing, []system.IndexJob]
}

func (e *Engine) servePeers() {
	log := e.node.Log()
	e.peers = peers{
		processes: consensus.OnNodes(log, "engine.processes", func(context.Context, rpc.Nothing) ([]system.Process, error) {
			return e.processes.describe(), nil
		}),
		kill: consensus.OnNodes(log, "engine.kill", func(_ context.Context, k killing) (killOutcome, error) {
			return e.processes.kill(k), nil
		}),
		indexBuilds: consensus.OnMaster(log, "engine.indexBuilds", func(context.Context, rpc.Nothing) ([]system.IndexJob, error) {
			return e.indexJobs.List(), nil
		}),
		buildIndex: consensus.OnMaster(log, "engine.buildIndex", e.runIndexBuild),
	}
	e.server.ServeNodes(e.node)
}
