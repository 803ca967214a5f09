package engine

import (
	"context"
	"fmt"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/consensus"
	"tidemark/internal/ddl"
	"tidemark/internal/sql"
	"tidemark/internal/system"
)

// Nodes returns the members as this node last heard of them. It asks no other.
func (e *Engine) Nodes() (nodes []system.Node) {
	log := e.node.Log()
	for _, member := range e.node.Catalog().Nodes() {
		nodes = append(nodes, system.Node{Member: member, Status: log.Status(member.ID), Self: member.ID == log.Self()})
	}
	return nodes
}

// CheckMaster fails while the node is without one, and so can run almost no statement.
func (e *Engine) CheckMaster() error { return e.node.Log().CheckMaster() }

// StepDown has another node take over, if this one is the master. Call it before Close.
func (e *Engine) StepDown() { e.node.Log().StepDown() }

func (e *Engine) alterSystem(ctx context.Context, alter *sql.AlterSystem) error {
	current := e.node.Catalog()
	change, err := ddl.AlterSystem(current, alter)
	if change == nil {
		return err
	}
	if alter.Kind == sql.FollowerNode {
		if err := checkMajorityStays(current, e.node.Log().TakeCensus(ctx), change.IDs); err != nil {
			return err
		}
	}
	return e.node.Alter(ctx, catalog.Change{Action: catalog.ChangeMember, Member: change})
}

// checkMajorityStays refuses to drop followers that the cluster needs, since it could then not even undo that.
func checkMajorityStays(current *catalog.Catalog, census consensus.Census, dropped []catalog.NodeID) error {
	if slices.Contains(dropped, census.Master) {
		return fmt.Errorf("node %d is the master: stop it, so that another takes over, and then drop it", census.Master)
	}
	staying, alive := 0, 0
	for _, member := range current.Members {
		if member.Frontend != catalog.Follower || slices.Contains(dropped, member.ID) {
			continue
		}
		if staying++; census.Statuses[member.ID].Alive() {
			alive++
		}
	}
	if alive <= staying/2 {
		return fmt.Errorf("only %d of the %d followers that would stay are alive, which is no majority: first drop those that are dead", alive, staying)
	}
	return nil
}
