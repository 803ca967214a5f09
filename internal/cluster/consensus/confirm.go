package consensus

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/rpc"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage/wire"
)

const (
	// Each has only a term in its request, and termMethod in its reply too.
	confirmMethod = rpc.Method[position, position]("log.confirm")
	termMethod    = rpc.Method[rpc.Nothing, position]("log.term")
)

func (p *position) MarshalBinary() ([]byte, error) {
	var w wire.Writer
	w.Uint(p.index)
	w.Uint(p.term)
	return w, nil
}

func (p *position) UnmarshalBinary(encoded []byte) error {
	r := wire.NewReader(encoded)
	*p = position{index: r.Uint(), term: r.Uint()}
	return r.Err()
}

// readQueue lets all who come during one round trip to the master share the next.
type readQueue struct {
	mu      sync.Mutex
	asking  bool
	forming *readRound
}

type readRound struct {
	done chan struct{}
	err  error
}

// Confirm returns once this node has applied all that any node had applied before the call.
func (l *Log) Confirm(ctx context.Context) error {
	if !l.Clustered() {
		return nil
	}
	q := &l.reads
	q.mu.Lock()
	if q.forming == nil {
		q.forming = &readRound{done: make(chan struct{})}
	}
	round := q.forming
	if !q.asking {
		q.asking = true
		go l.askForReaders()
	}
	q.mu.Unlock()
	select {
	case <-round.done:
		return round.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (l *Log) askForReaders() {
	ask := func(ctx context.Context, r *reign) (err error) {
		defer sqlerr.Recover(&err)
		_, err = l.confirmWith(ctx, r)
		return err
	}
	for q := &l.reads; ; {
		q.mu.Lock()
		round := q.forming
		q.forming, q.asking = nil, round != nil
		q.mu.Unlock()
		if round == nil {
			return
		}
		round.err = l.withMaster(context.Background(), ask)
		close(round.done)
	}
}

// AwaitVersion returns once this node has applied a version that another has.
func (l *Log) AwaitVersion(ctx context.Context, version uint64) error {
	if l.Applied() >= version {
		return nil
	}
	err := l.Confirm(ctx)
	if err == nil && l.Applied() < version {
		return fmt.Errorf("version %d is not in the log", version)
	}
	return err
}

func (l *Log) confirmWith(ctx context.Context, r *reign) (*position, error) {
	confirmed, err := confirmMethod.Call(ctx, l.transport, r.master, &position{term: l.raft.CurrentTerm()})
	if err != nil {
		return nil, err
	}
	return confirmed, l.applier.reach(ctx, *confirmed)
}

// confirm gives the last committed entry, once a majority of the voters have been seen in no later term since the
// read began. No other master can have committed before then. The asker is one of them, so that with three no more is
// asked. (Raft's VerifyLeader will not do: it counts nodes that have no vote, and answers to earlier heartbeats.)
func (l *Log) confirm(ctx context.Context, from catalog.NodeID, asker *position) (*position, error) {
	t, err := l.currentTenure()
	if err != nil {
		return nil, err
	}
	committed, voters := &position{index: l.raft.CommitIndex(), term: t.term}, l.voters()
	if l.raft.CurrentTerm() != t.term || asker.term > t.term {
		return nil, ErrNotMaster
	}
	others := slices.DeleteFunc(slices.Clone(voters), func(id catalog.NodeID) bool { return id == from || id == l.Self() })
	missing := len(voters)/2 + 1 - (len(voters) - len(others))
	if missing <= 0 {
		return committed, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	agreed := make(chan bool, len(others))
	for _, id := range others {
		go func() {
			theirs, err := termMethod.Call(ctx, l.transport, id, &rpc.Nothing{})
			agreed <- err == nil && theirs.term <= t.term
		}()
	}
	for range others {
		if <-agreed {
			if missing--; missing == 0 {
				return committed, nil
			}
		}
	}
	return nil, ErrNotMaster
}

func (l *Log) tellTerm(context.Context, catalog.NodeID, *rpc.Nothing) (*position, error) {
	return &position{term: l.raft.CurrentTerm()}, nil
}
