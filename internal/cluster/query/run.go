package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"tidemark/internal/catalog"
	"tidemark/internal/exec"
	"tidemark/internal/plan"
	"tidemark/internal/plan/distribute"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/vector"
)

// maxAttempts bounds the choices of replicas that one query tries.
const maxAttempts = 8

// Job is a query of this front end.
type Job struct {
	Query *plan.Query
	// Planning gives the estimates, and Env the snapshot, the account and perhaps a profile.
	Planning *plan.Env
	Env      exec.Env
	Output   exec.Output
	// LeastSpreadRows is the fewest rows for which a query without a hint leaves a node that has all its tablets.
	LeastSpreadRows int64
	// Pinned is called once no node needs to hold versions for the query any more.
	Pinned func()
}

// run is a Job on its way.
type run struct {
	*Service
	*Job
	chooser
	readings []*reading
	hinted   bool
	// spread is the plan of the latest attempt, or nil if that ran here alone.
	spread    *distribute.Plan
	wholeSums bool
	// answered is set with the first row, after which there is no other attempt.
	answered atomic.Bool
}

func (s *Service) newRun(job *Job) *run {
	r := &run{Service: s, Job: job, chooser: chooser{
		self: s.log.Self(), alive: s.log.Alive, lost: map[catalog.NodeID]bool{}, suspect: map[catalog.NodeID]bool{},
		unusable: map[replica]bool{}, underived: map[replica]bool{},
	}}
	plan.Walk(job.Query.Root, func(node plan.Node) {
		switch node := node.(type) {
		case *plan.Scan:
			r.readings = append(r.readings, newReading(node, job.Env.Snapshot))
		case *plan.Join:
			r.hinted = r.hinted || node.Hint == sql.BroadcastHint || node.Hint == sql.ShuffleHint
		}
	})
	return r
}

// Run returns the plan that it ran, or nil if that was the job's own, on this node alone.
func (s *Service) Run(ctx context.Context, job *Job) (*distribute.Plan, error) {
	r := s.newRun(job)
	var earlier error
	for attempt := 1; ; attempt++ {
		err := r.attempt(ctx)
		switch {
		case err == nil:
			return r.spread, nil
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case errors.Is(err, errNoReplica) && earlier != nil:
			return nil, fmt.Errorf("%w (%s)", err, earlier.Error())
		case r.answered.Load() || attempt == maxAttempts || !r.learnFrom(err):
			return nil, err
		}
		if earlier = err; job.Env.Profile != nil {
			*job.Env.Profile = exec.Profile{}
		}
	}
}

// Spread returns the plan that a job would have if it left this node, or nil if it cannot.
func (s *Service) Spread(job *Job) *distribute.Plan {
	r := s.newRun(job)
	nodes, cluster, err := r.assign(r.readings)
	if err != nil || len(nodes) < 2 {
		return nil
	}
	return distribute.Over(job.Planning, job.Query.Root, cluster)
}

var errUnready = errors.New("a replica that was chosen is behind or being repaired")

// learnFrom reports whether another attempt might do better.
func (r *run) learnFrom(err error) bool {
	switch f := faultOf(err, r.self); {
	case errors.Is(err, errUnready):
	case f.Lost && f.Node != r.self:
		r.lost[f.Node] = true
	case f.Node != 0 && !r.suspect[f.Node]:
		r.suspect[f.Node] = true
	case f.Code == sqlerr.Overflow && r.spread != nil && r.spread.MayOverflow:
		r.wholeSums = true
	default:
		return false
	}
	return true
}

// heed takes note of why a node cannot take part.
func (r *run) heed(node catalog.NodeID, reasons *readiness) {
	for _, id := range reasons.Unreadable {
		r.unusable[replica{id, node}] = true
	}
	for _, id := range reasons.Underived {
		r.unusable[replica{id, node}], r.underived[replica{id, node}] = true, true
	}
}

func (r *run) attempt(ctx context.Context) error {
	r.spread = nil
	if r.allHere(r.readings) && !r.worthSpreading() {
		return r.runHere(ctx)
	}
	nodes, cluster, err := r.assign(r.readings)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(nodes, func(node catalog.NodeID) bool { return node != r.self }) {
		return r.runHere(ctx)
	}
	cluster.WholeSums = r.wholeSums
	r.spread = distribute.Over(r.Planning, r.Query.Root, cluster)
	return r.runOver(ctx, nodes)
}

// worthSpreading estimates the rows to be read from the shares of the tablets that the scans do not rule out.
func (r *run) worthSpreading() bool {
	var rows float64
	for _, reading := range r.readings {
		if reading.snapshot != r.Env.Snapshot { // which other nodes have most likely passed
			return false
		}
		if table, all := reading.scan.Table, 0; len(reading.tablets) > 0 && !exec.ListsKeys(reading.scan) {
			for _, partition := range table.Partitions {
				all += len(partition.Tablets)
			}
			rows += float64(r.Planning.RowCount(table)) * float64(len(reading.tablets)) / float64(max(all, 1))
		}
	}
	return r.hinted || rows >= float64(r.LeastSpreadRows)
}

func (r *run) runHere(ctx context.Context) error {
	shares := map[*plan.Scan]exec.Share{}
	for _, reading := range r.readings {
		shares[reading.scan] = exec.Share{Snapshot: reading.snapshot, Tablets: reading.tablets}
	}
	if reasons := prepare(ctx, shares); !reasons.ready() {
		r.heed(r.self, reasons)
		return errUnready
	}
	r.Pinned()
	return exec.Run(ctx, r.Env, r.Query, r.output)
}

// output is the job's, which learns of a worker only with its first rows.
func (r *run) output(inTurn func(func() error) error) func(*vector.Batch) error {
	var emit func(*vector.Batch) error
	return func(batch *vector.Batch) error {
		if emit == nil {
			r.answered.Store(true)
			emit = r.Output(inTurn)
		}
		return emit(batch)
	}
}
