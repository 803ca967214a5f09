package txn

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/sqlerr"
	"tidemark/internal/txn/ship"
	"tidemark/internal/txn/tenure"
)

const (
	// tendInterval is how often a node reports its tickets, if any have closed, and deletes the rows of void ones.
	tendInterval = time.Second
	// watchInterval is how often the master looks for dead front ends and for loads that have timed out.
	watchInterval = 100 * time.Millisecond
)

// frontEnd is how a member of a cluster writes. A lone node has none.
type frontEnd struct {
	node    *Node
	carrier *ship.Carrier
	groups  shipGroups
	// urgent asks for a report at once.
	urgent  chan struct{}
	stop    context.CancelFunc
	tending sync.WaitGroup
	// installed maps the lock of each switch that this node has converted rows for to the new tablets.
	installed sync.Map
	// conversions has the *localConversion of each rewrite that this node takes part in, by its ID.
	conversions sync.Map

	// beginning is held while a tenure is being begun.
	beginning sync.Mutex
	// roll is nil until the first tenure.
	roll atomic.Pointer[tenure.Roll]

	mu sync.Mutex
	// building has the table of each of this node's holds of that kind.
	building map[tenure.Ticket]catalog.ID
}

// startFrontEnd is for a member whose store is attached.
func (n *Node) startFrontEnd() error {
	f := &frontEnd{node: n, carrier: ship.Start(n.log, n.store), urgent: make(chan struct{}, 1), building: map[tenure.Ticket]catalog.ID{}}
	var ctx context.Context
	ctx, f.stop = context.WithCancel(context.Background())
	n.front = f
	f.carrier.Handle(checkRowsMethod, f.serveRowsCheck)
	f.carrier.Handle(choreMethod, f.serveChore)
	f.carrier.Handle(lendMethod, f.serveLoan)
	f.carrier.Handle(convertMethod, f.serveConversion)
	// Nobody owes the node the commits that it made while it was alone.
	if err := errors.Join(n.store.SaveDecisions(), f.adoptLoneClaims()); err != nil {
		return err
	}
	f.tending.Go(func() { f.tend(ctx) })
	n.log.WhileMaster(f.watch)
	n.log.WhileMaster(f.keepParked)
	return nil
}

// stopFrontEnd follows the closing of the log, which fails all that waits for other nodes.
func (n *Node) stopFrontEnd() error {
	if n.front == nil {
		return nil
	}
	n.front.stop()
	n.front.tending.Wait()
	return n.front.carrier.Close()
}

// inspect lends out the state, which must not be kept.
func (f *frontEnd) inspect(look func(*machineState)) {
	m := f.node.machine
	m.mu.Lock()
	defer m.mu.Unlock()
	look(&m.state)
}

// ask logs an operation, and returns its refusal or the reason that it may not be logged.
func (f *frontEnd) ask(op *operation) error {
	_, err := f.askWith(&entry{operation: op})
	return err
}

func (f *frontEnd) askWith(e *entry) (*outcome, error) {
	e.kind = operationEntry
	result, err := f.node.propose(e)
	if err != nil {
		return nil, err
	}
	return result, result.refusals[0]
}

// currentRoll returns nil unless the node has a tenure that has not ended.
func (f *frontEnd) currentRoll() (roll *tenure.Roll) {
	roll = f.roll.Load()
	f.inspect(func(s *machineState) {
		if roll != nil && s.Book.Tenures[roll.Tenure()] == nil {
			roll = nil
		}
	})
	return roll
}

// ensureTenure begins one, unless the node has one.
func (f *frontEnd) ensureTenure() (*tenure.Roll, error) {
	if roll := f.currentRoll(); roll != nil {
		return roll, nil
	}
	if !f.beginning.TryLock() { // without a master, each would otherwise wait for the failures of all before it
		f.beginning.Lock()
		if err := f.node.log.Confirm(context.Background()); err != nil {
			f.beginning.Unlock()
			return nil, err
		}
	}
	defer f.beginning.Unlock()
	if roll := f.currentRoll(); roll != nil {
		return roll, nil
	}
	result, err := f.askWith(&entry{operation: &operation{kind: beginTenure, node: f.node.log.Self()}})
	if err != nil {
		return nil, harmless(err)
	}
	roll := tenure.NewRoll(result.tenure)
	f.roll.Store(roll)
	return roll, nil
}

// issue returns a ticket that the caller must close.
func (f *frontEnd) issue() (tenure.Ticket, error) {
	roll, err := f.ensureTenure()
	if err != nil {
		return 0, err
	}
	return roll.Issue(), nil
}

// close has tickets made void within a while.
func (f *frontEnd) close(tickets ...tenure.Ticket) {
	for _, ticket := range tickets {
		f.roll.Load().Close(ticket)
	}
}

// release is close for tickets that others may be waiting for.
func (f *frontEnd) release(tickets ...tenure.Ticket) {
	if len(tickets) == 0 {
		return
	}
	f.close(tickets...)
	select {
	case f.urgent <- struct{}{}:
	default:
	}
}

// tend runs on every member.
func (f *frontEnd) tend(ctx context.Context) {
	ticker := time.NewTicker(tendInterval)
	defer ticker.Stop()
	for job := f.tendAll; ; {
		f.attempt(job)
		select {
		case <-ctx.Done():
			return
		case <-f.urgent:
			job = f.report
		case <-ticker.C:
			job = f.tendAll
		}
	}
}

// attempt runs a job that will be run again.
func (f *frontEnd) attempt(job func() error) {
	err := func() (err error) {
		defer sqlerr.Recover(&err)
		return job()
	}()
	if err != nil {
		f.node.store.Logger.Debug("the upkeep of writes will be tried again", slog.Any("error", err))
	}
}

func (f *frontEnd) tendAll() error {
	f.releaseBuilt()
	return errors.Join(f.dropVoidRows(), f.dropUnswitched(), f.saveOwed(), f.endEarlierTenure(), f.report())
}

// endEarlierTenure frees what the node held before it restarted, or before it founded the cluster.
func (f *frontEnd) endEarlierTenure() (err error) {
	var earlier bool
	f.inspect(func(s *machineState) {
		earlier = s.Book.Last == 0 && f.node.log.Self() == catalog.FirstNode
		for _, t := range s.Book.Tenures {
			earlier = earlier || t.Node == f.node.log.Self()
		}
	})
	if earlier {
		_, err = f.ensureTenure()
	}
	return err
}

func (f *frontEnd) report() error {
	roll := f.currentRoll()
	if roll == nil {
		return nil
	}
	report, logged := roll.Due()
	if report == nil {
		return nil
	}
	if err := f.ask(&operation{kind: reportTickets, report: *report}); err != nil {
		return err
	}
	logged()
	return nil
}

// dropVoidRows deletes the shipped rows that no commit can name any more.
func (f *frontEnd) dropVoidRows() error {
	ids := f.node.store.Shipments()
	if len(ids) == 0 {
		return nil
	}
	f.inspect(func(s *machineState) {
		maps.DeleteFunc(ids, func(id uint64, _ bool) bool { return !s.Book.Void(tenure.Ticket(id)) })
		for _, c := range s.Claims {
			delete(ids, uint64(c.Ticket))
		}
	})
	return f.node.store.DropShipments(ids)
}

// watch runs on the master.
func (f *frontEnd) watch(ctx context.Context, _ uint64) {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for round := 0; ; round++ {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if f.attempt(f.endDeadTenures); round%int(tendInterval/watchInterval) == 0 {
			f.attempt(f.abortLate)
		}
	}
}

func (f *frontEnd) endDeadTenures() error {
	nodes := map[tenure.Number]catalog.NodeID{}
	f.inspect(func(s *machineState) {
		for number, t := range s.Book.Tenures {
			nodes[number] = t.Node
		}
	})
	for _, number := range slices.Sorted(maps.Keys(nodes)) {
		if f.node.log.Alive(nodes[number]) {
			continue
		}
		if err := f.ask(&operation{kind: endTenure, ticket: number.First()}); err != nil {
			return err
		}
	}
	return nil
}
