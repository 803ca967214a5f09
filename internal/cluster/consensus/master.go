package consensus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/rpc"
	"tidemark/internal/sqlerr"
)

var (
	// ErrNoMaster says that nothing was done, since no master could be reached.
	ErrNoMaster = errors.New("the cluster has no master that this node can reach; a majority of its followers must be up and connected")
	// ErrNotMaster is a node's answer to what only the master may do.
	ErrNotMaster = errors.New("the node is not the master")
	errClosed    = errors.New("the node is stopping")
)

func init() { rpc.Sentinels(ErrNoMaster, ErrNotMaster, ErrDeposed, ErrUnknownOutcome) }

// Passing reports whether an error came of a change of master or of a node that was just lost, so that it says
// nothing of the work that met it.
func Passing(err error) bool {
	kinds := []error{ErrNoMaster, ErrNotMaster, ErrDeposed, ErrUnknownOutcome, rpc.ErrUnreachable}
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}

// tenure is one term of this node as the master.
type tenure struct {
	term   uint64
	ctx    context.Context
	cancel context.CancelFunc
	taken  takenProposals
	roll   roll
}

func (l *Log) beginTenure() error {
	t := &tenure{term: l.raft.CurrentTerm()}
	if err := l.await(l.raft.Barrier(0)); err != nil {
		return err
	}
	if l.raft.CurrentTerm() != t.term {
		return ErrNotMaster
	}
	t.ctx, t.cancel = context.WithCancel(l.ctx)
	t.roll.inherit(l)
	l.tenure.Store(t)
	l.tenureChanged.raise()
	return nil
}

// await waits for a future. In a cluster raft may stop under one, and then never completes it.
func (l *Log) await(future raft.Future) error {
	if !l.Clustered() {
		return future.Error()
	}
	done := make(chan error, 1)
	go func() { done <- future.Error() }()
	select {
	case err := <-done:
		return err
	case <-l.ctx.Done():
		return errClosed
	}
}

// followElections begins and ends this node's tenures.
func (l *Log) followElections() {
	for {
		select {
		case <-l.ctx.Done():
			return
		case leads := <-l.raft.LeaderCh():
			if ended := l.tenure.Swap(nil); ended != nil {
				ended.cancel()
				l.host.Logger.Warn("this node is no longer the master", "term", ended.term)
			}
			if leads && l.beginTenure() == nil {
				l.host.Logger.Info("this node is the master", "term", l.raft.CurrentTerm())
			}
		}
	}
}

func (l *Log) currentTenure() (*tenure, error) {
	if t := l.tenure.Load(); t != nil && t.term == l.raft.CurrentTerm() && l.raft.State() == raft.Leader {
		return t, nil
	}
	return nil, ErrNotMaster
}

// MasterTerm fails with ErrNotMaster unless this node is the master as far as it knows, and has applied all
// earlier terms. Only a proposal that names the term can be sure of it.
func (l *Log) MasterTerm() (uint64, error) {
	t, err := l.currentTenure()
	if err != nil {
		return 0, err
	}
	return t.term, nil
}

// WhileMaster runs work on a goroutine of its own whenever this node becomes the master, with a context that ends
// when it no longer is. No two runs overlap. stop ends the last, and waits for it.
func (l *Log) WhileMaster(work func(ctx context.Context, term uint64)) (stop func()) {
	ctx, cancel := context.WithCancel(l.ctx)
	done := make(chan struct{})
	serve := func(t *tenure) {
		defer sqlerr.Recover(new(error)) // which logs the panic
		during, end := context.WithCancel(ctx)
		defer end()
		defer context.AfterFunc(t.ctx, end)()
		work(during, t.term)
		<-during.Done()
	}
	l.spawn(func() {
		defer close(done)
		for served := (*tenure)(nil); ctx.Err() == nil; {
			changed := l.tenureChanged.next()
			if t := l.tenure.Load(); t != nil && t != served {
				served = t
				serve(t)
			}
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	})
	return func() {
		cancel()
		<-done
	}
}

// reign is whom this node takes for the master. Its context ends when it stops doing so, or doubts it.
type reign struct {
	master catalog.NodeID // 0: none
	term   uint64
	ctx    context.Context
	cancel context.CancelFunc
}

type reignWatch struct {
	mu      sync.Mutex
	current *reign
	// heardAt is when a master last answered, and refusal why other nodes last would not.
	heardAt atomic.Pointer[time.Time]
	refusal atomic.Pointer[error]
}

// Master returns the one that this node knows of, or 0, and the term.
func (l *Log) Master() (id catalog.NodeID, term uint64) {
	_, server := l.raft.LeaderWithID()
	return nodeOf(server), l.raft.CurrentTerm()
}

func (l *Log) currentReign() *reign {
	w := &l.reign
	w.mu.Lock()
	defer w.mu.Unlock()
	master, term := l.Master()
	if r := w.current; r == nil || r.master != master || r.term != term || r.ctx.Err() != nil {
		if r != nil {
			r.cancel()
		}
		w.current = &reign{master: master, term: term}
		w.current.ctx, w.current.cancel = context.WithCancel(l.ctx)
	}
	return w.current
}

// followReigns ends each as soon as raft does.
func (l *Log) followReigns() {
	changes := make(chan raft.Observation, 1)
	l.raft.RegisterObserver(raft.NewObserver(changes, false, func(o *raft.Observation) bool {
		_, ofLeader := o.Data.(raft.LeaderObservation)
		return ofLeader
	}))
	for l.ctx.Err() == nil {
		l.currentReign()
		select {
		case <-changes:
		case <-l.ctx.Done():
		}
	}
}

// patience is how long a node waits for a master, which outlasts an election or two.
func (l *Log) patience() time.Duration { return 6 * l.config.Timeout }

func (l *Log) masterLost() bool { return time.Since(*l.reign.heardAt.Load()) > l.patience() }

// withMaster repeats an attempt while it fails for want of a master. It gives up once none has answered for
// too long, which is soon on a node that has long been without one.
func (l *Log) withMaster(ctx context.Context, attempt func(context.Context, *reign) error) error {
	began := time.Now()
	for {
		r := l.currentReign()
		if r.master != 0 {
			during, end := context.WithCancel(ctx)
			unwatch := context.AfterFunc(r.ctx, end)
			err := attempt(during, r)
			cut := during.Err() != nil
			unwatch()
			end()
			if err == nil || !cut && !errors.Is(err, rpc.ErrUnreachable) && !errors.Is(err, ErrNotMaster) {
				return err
			}
		}
		switch {
		case l.ctx.Err() != nil || l.stopping.Load():
			return fmt.Errorf("%w: %w", ErrNoMaster, errClosed)
		case !pause(ctx, l.beat()/25, r.ctx.Done()):
			return context.Cause(ctx)
		case l.masterLost() && time.Since(began) >= l.beat():
			return l.noMaster()
		}
	}
}

func (l *Log) noMaster() error {
	if refusal := l.reign.refusal.Load(); refusal != nil {
		return shunned{*refusal}
	}
	return ErrNoMaster
}

// shunned is ErrNoMaster on a node that the others refuse, whatever majority they have.
type shunned struct{ error }

func (s shunned) Unwrap() []error { return []error{ErrNoMaster, s.error} }

// BeginStop has all that waits for a master give up, now and from now on. One that answers is still used.
func (l *Log) BeginStop() { l.stopping.Store(true) }

// CallMaster runs a method on the master, and again on the next if that one is lost. The handler should
// begin with MasterTerm. It is not for a lone node.
func CallMaster[Request, Reply any](ctx context.Context, l *Log, method rpc.Method[Request, Reply], request *Request) (reply *Reply, err error) {
	err = l.withMaster(ctx, func(ctx context.Context, r *reign) (err error) {
		reply, err = method.Call(ctx, l.transport, r.master, request)
		return err
	})
	return reply, err
}
