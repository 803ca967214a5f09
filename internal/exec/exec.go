// Package exec runs plans as pipelines of vectorized operators.
//
// A pipeline has a source, which deals morsels to workers, and for each worker a chain of operators
// that push batches to one another. It ends in a sink, such as a hash table, whose per-worker parts
// are merged once. A query's pipelines run one after another, each on all the workers it can use.
package exec

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"tidemark/internal/exec/slots"
	"tidemark/internal/exec/spill"
	"tidemark/internal/expr"
	"tidemark/internal/memory"
	"tidemark/internal/plan"
	"tidemark/internal/sqlerr"
	"tidemark/internal/txn"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// Env is what a query runs on.
type Env struct {
	Pool *slots.Pool
	// Snapshot may be nil if the query reads no table.
	Snapshot *txn.Snapshot
	// Site is nil unless the plan is spread over a cluster.
	Site    *Site
	Account *memory.Account
	// Profile is nil unless the run is to be measured.
	Profile *Profile
	Spill   *spill.Directory
	// SpillRows, unless 0, makes operators spill once they hold more rows. Tests set it.
	SpillRows int
	// CachedRows, unless 0, is how many rows operators take the processor's cache to hold. Tests set it.
	CachedRows int
}

// execution is one run of a query. Under a profile each node has its own view of it.
type execution struct {
	Env
	*sharedState
	meter *meter // of the node, or nil
	// space holds spill files, which are deleted when the query, or the measured node, ends.
	space spill.Space
}

// sharedState is what all nodes of a query have in common.
type sharedState struct {
	ctx       context.Context
	openTable func(e *execution, node *plan.Scan, next *stage) (morsels int, blocks source, err error)
	// workers[0] is the caller's goroutine.
	workers []worker
	// failed tells all workers to give up, since one of them has an error.
	failed atomic.Bool
	// over tells the workers' goroutines that no pipeline will follow.
	over atomic.Bool
	turn slots.Turn
	// These hold the runtime filters, build sides, shared rows and requests to scans that are in scope.
	// They change only between pipelines.
	filters     map[int]runtimeFilter
	builtEarly  map[*plan.Join]*hashJoin
	shared      map[plan.SharedID]*rowBuffer
	cutoffs     map[plan.Node]cutoffUse
	clusterEnds map[*plan.Scan]clusterEnd
	// answered has, in a fragment, the nodes whose exchanges have all been read or declined.
	answered map[plan.Node]bool
}

// Output returns what one worker passes its share of a query's rows to, never in an empty batch. That
// runs beside the others, and leaves to inTurn what must be done by one goroutine at a time or may block.
// Rows that have an order all come from one worker.
type Output func(inTurn func(func() error) error) func(*vector.Batch) error

// Serial is the Output that calls emit in turn.
func Serial(emit func(*vector.Batch) error) Output {
	return func(inTurn func(func() error) error) func(*vector.Batch) error {
		var current *vector.Batch
		emitCurrent := func() error { return emit(current) }
		return func(batch *vector.Batch) error {
			current = batch
			return inTurn(emitCurrent)
		}
	}
}

// Run streams the rows of a query to an output.
func Run(ctx context.Context, env Env, query *plan.Query, output Output) error {
	return newExecution(ctx, env).run(query.Root, output)
}

func newExecution(ctx context.Context, env Env) *execution {
	e := &execution{Env: env, sharedState: &sharedState{ctx: ctx, openTable: openStored}}
	if env.Site != nil {
		e.answered = map[plan.Node]bool{}
	}
	return e
}

func (e *execution) run(root plan.Node, output Output) error {
	return e.perform(func() error { return e.produce(root, e.results(output)) })
}

// perform gives work the execution's workers and spill space.
func (e *execution) perform(work func() error) (err error) {
	defer sqlerr.Recover(&err)
	e.space.Directory = e.Spill
	defer e.space.Close()
	e.hire()
	defer e.over.Store(true)
	defer e.caller().seat.Release()
	return work()
}

// hire gives the query a worker for each slot, and its first turn.
func (e *execution) hire() {
	e.workers = make([]worker, e.Pool.Size())
	for i := range e.workers {
		w := &e.workers[i]
		w.execution, w.index, w.seat = e, i, e.Pool.Seat(&e.turn, e.Account)
	}
	e.turn.Begin(e.Pool)
}

func (e *execution) caller() *worker { return &e.workers[0] }

// produce runs the pipelines of node, pushing its rows into next.
func (e *execution) produce(node plan.Node, next *stage) error {
	if e.Site != nil {
		defer e.declineRest(node)
	}
	if e.Profile != nil {
		return e.produceMeasured(node, next)
	}
	return e.operate(node, next)
}

func (e *execution) operate(node plan.Node, next *stage) error {
	switch node := node.(type) {
	case *plan.Scan:
		return e.scan(node, next)
	case *plan.FileScan:
		return e.fileScan(&node.Scan, next)
	case *plan.Values:
		return e.values(node, next)
	case *plan.Listing:
		return e.listing(node, next)
	case *plan.Numbers:
		return e.numbers(node, next)
	case *plan.Filter:
		return e.filter(node, next)
	case *plan.Project:
		return e.project(node, next)
	case *plan.Aggregate:
		return e.aggregate(node, next)
	case *plan.Join:
		return e.join(node, next)
	case *plan.Expand:
		return e.expand(node, next)
	case *plan.Generate:
		return e.generate(node, next)
	case *plan.Window:
		return e.window(node, next)
	case *plan.Sort:
		return e.sort(node, next)
	case *plan.Limit:
		return e.limit(node, next)
	case *plan.UnionAll:
		return e.unionAll(node, next)
	case *plan.With:
		return e.with(node, next)
	case *plan.SharedScan:
		return e.sharedScan(node, next)
	case *plan.Recursive:
		return e.recursive(node, next)
	case *plan.Exchange:
		return e.exchange(node, next)
	default:
		return fmt.Errorf("internal error: no operator runs a %T", node)
	}
}

// results is the last stage of a query. A worker gives up its slot for its turn, so that a slow
// client holds up no other query.
func (e *execution) results(output Output) *stage {
	var turn sync.Mutex
	var failure error
	inTurn := func(work func() error) error {
		turn.Lock()
		defer turn.Unlock()
		if failure == nil {
			failure = work()
		}
		return failure
	}
	return e.newStage(func(w *worker) operator {
		return output(func(work func() error) error {
			return w.aside(func() error { return inTurn(work) })
		})
	})
}

func idsOf(columns []plan.Column) []expr.ColumnID {
	ids := make([]expr.ColumnID, len(columns))
	for i, column := range columns {
		ids[i] = column.ID
	}
	return ids
}

func typesOf(exprs []expr.Expr) []types.Type {
	all := make([]types.Type, len(exprs))
	for i, e := range exprs {
		all[i] = e.Type()
	}
	return all
}
