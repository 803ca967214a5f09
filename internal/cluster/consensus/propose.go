package consensus

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"

	"github.com/hashicorp/raft"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/rpc"
	"tidemark/internal/storage/wire"
)

var (
	// ErrUnknownOutcome says that an entry may be in the log, or may yet get there.
	ErrUnknownOutcome = errors.New("the log did not confirm the change, which may or may not take effect")
	// ErrDeposed says that an entry was not applied, and never will be, since its term is over.
	ErrDeposed = errors.New("the master has changed meanwhile")
)

// Propose appends an entry to the log through the master, and returns its outcome on this node's machine. Unless term
// is 0, the entry counts only in that term. It is applied at most once, and after any error but ErrUnknownOutcome never.
//
// Each attempt names a term. A master takes it once, and the machine skips it in any other term. So it is sent in a
// later term only once this node has applied all of the earlier, and not found it there.
func (l *Log) Propose(entry []byte, term uint64) (outcome any, err error) {
	if !l.Clustered() {
		future := l.raft.Apply(entry, 0)
		if err := future.Error(); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrUnknownOutcome, err)
		}
		return future.Response(), nil
	}
	p := l.applier.proposals.begin()
	defer l.applier.proposals.end(p)
	err = l.withMaster(context.Background(), func(ctx context.Context, r *reign) error { return l.offer(ctx, r, p, entry, term) })
	switch {
	case !p.settled():
	case p.lost:
		return nil, fmt.Errorf("%w: this node fell too far behind to see it", ErrUnknownOutcome)
	default:
		return p.outcome, nil
	}
	if p.sentIn != 0 {
		return nil, fmt.Errorf("%w: %s", ErrUnknownOutcome, err.Error())
	}
	return nil, err
}

// offer makes one attempt. It returns nil only if the proposal is settled.
func (l *Log) offer(ctx context.Context, r *reign, p *proposal, entry []byte, term uint64) error {
	if p.sentIn != 0 && p.sentIn != r.term && !p.settled() {
		confirmed, err := l.confirmWith(ctx, r)
		if err != nil {
			return err
		}
		if confirmed.term <= p.sentIn {
			return ErrNotMaster
		}
		p.sentIn = 0
	}
	if p.settled() {
		return nil
	}
	if term != 0 && term != r.term {
		return ErrDeposed
	}
	earlier := p.sentIn
	p.sentIn = r.term
	request := &offer{stamp: stamp{proposer{l.Self(), l.Run()}, p.number, r.term}, oldest: l.applier.proposals.oldest(), entry: entry}
	logged, err := proposeMethod.Call(ctx, l.transport, r.master, request)
	if errors.Is(err, errNotTaken) || errors.Is(err, rpc.ErrRefused) {
		p.sentIn = earlier
	}
	if err == nil {
		err = l.applier.reach(ctx, *logged)
	}
	if err == nil && !p.settled() {
		return ErrNotMaster // it was logged in a later term, and skipped
	}
	return err
}

// proposer is one run of a node.
type proposer struct {
	node catalog.NodeID
	run  uint64
}

// stamp goes with an entry into the log. It is zero for those of a lone node.
type stamp struct {
	proposer
	number, term uint64
}

func (s stamp) encode() (w wire.Writer) {
	for _, field := range [...]uint64{uint64(s.node), s.run, s.number, s.term} {
		w.Uint(field)
	}
	return w
}

func readStamp(encoded []byte) stamp {
	if len(encoded) == 0 {
		return stamp{}
	}
	r := wire.NewReader(encoded)
	return stamp{proposer{catalog.NodeID(r.Uint()), r.Uint()}, r.Uint(), r.Uint()}
}

// proposal is one of this node's, while its caller waits.
type proposal struct {
	number uint64
	// sentIn is the term whose master may have logged it, or 0.
	sentIn uint64
	// done is closed once it has an outcome, or is lost among the entries that a snapshot has replaced.
	done    chan struct{}
	outcome any
	lost    bool
}

func (p *proposal) settled() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

type proposals struct {
	self proposer

	mu   sync.Mutex
	last uint64
	open map[uint64]*proposal
}

func (all *proposals) begin() *proposal {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.open == nil {
		all.open = make(map[uint64]*proposal)
	}
	all.last++
	p := &proposal{number: all.last, done: make(chan struct{})}
	all.open[p.number] = p
	return p
}

func (all *proposals) end(p *proposal) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.open, p.number)
}

// oldest returns a number below which none will be sent again.
func (all *proposals) oldest() uint64 {
	all.mu.Lock()
	defer all.mu.Unlock()
	oldest := all.last
	for number := range all.open {
		oldest = min(oldest, number)
	}
	return oldest
}

func (all *proposals) settle(mark stamp, outcome any) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if p := all.open[mark.number]; p != nil && mark.proposer == all.self && !p.settled() {
		p.outcome = outcome
		close(p.done)
	}
}

func (all *proposals) loseTrack() {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, p := range all.open {
		if !p.settled() {
			p.lost = true
			close(p.done)
		}
	}
}

const proposeMethod = rpc.Method[offer, position]("log.propose")

var errNotTaken = fmt.Errorf("%w of that term", ErrNotMaster)

func init() { rpc.Sentinels(errNotTaken) }

type offer struct {
	stamp
	oldest uint64
	entry  []byte
}

func (o *offer) MarshalBinary() ([]byte, error) {
	w := make(wire.Writer, 0, len(o.entry)+64)
	w.Bytes(o.encode())
	w.Uint(o.oldest)
	w.Bytes(o.entry)
	return w, nil
}

func (o *offer) UnmarshalBinary(encoded []byte) error {
	r := wire.NewReader(encoded)
	*o = offer{stamp: readStamp(r.Bytes()), oldest: r.Uint(), entry: r.Bytes()}
	return r.Err()
}

// takenProposals has those that a master has logged in its term, and that may be offered again.
type takenProposals struct {
	mu         sync.Mutex
	byProposer map[proposer]*takenFrom
}

type takenFrom struct {
	oldest   uint64
	byNumber map[uint64]func() (*position, error)
}

// once returns the function that logs an offer at its first call, and gives the same result at later ones.
func (all *takenProposals) once(o *offer, logIt func() (*position, error)) func() (*position, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byProposer == nil {
		all.byProposer = make(map[proposer]*takenFrom)
	}
	from := all.byProposer[o.proposer]
	if from == nil {
		from = &takenFrom{byNumber: make(map[uint64]func() (*position, error))}
		all.byProposer[o.proposer] = from
	}
	if o.oldest > from.oldest {
		from.oldest = o.oldest
		maps.DeleteFunc(from.byNumber, func(number uint64, _ func() (*position, error)) bool { return number < o.oldest })
	}
	if o.number < from.oldest { // a late copy, for which nobody waits
		return func() (*position, error) { return nil, ErrNotMaster }
	}
	if from.byNumber[o.number] == nil {
		from.byNumber[o.number] = sync.OnceValues(logIt)
	}
	return from.byNumber[o.number]
}

func (l *Log) take(_ context.Context, _ catalog.NodeID, o *offer) (*position, error) {
	t, err := l.currentTenure()
	if err != nil || t.term != o.term {
		return nil, errNotTaken
	}
	return t.taken.once(o, func() (*position, error) {
		future := l.raft.ApplyLog(raft.Log{Data: o.entry, Extensions: o.encode()}, 0)
		if err := l.await(future); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrNotMaster, err)
		}
		return &position{index: future.Index(), term: future.Response().(uint64)}, nil
	})()
}
