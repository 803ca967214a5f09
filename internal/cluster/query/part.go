package query

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/rpc"
	"tidemark/internal/exec"
	"tidemark/internal/plan"
	"tidemark/internal/plan/ship"
	"tidemark/internal/storage"
	"tidemark/internal/storage/derive"
)

// beatInterval is how often a node tells the front end of a query that it lives.
const beatInterval = 500 * time.Millisecond

// part is what one node does for a query. It is the exec.Network of its fragments.
type part struct {
	*Service
	*commission
	ctx    context.Context
	cancel context.CancelCauseFunc
	env    exec.Env
	// outlets has one for each exchange.
	outlets []*outlet

	mu sync.Mutex
	// work counts the fragments, of which none starts once the part has ended.
	work  sync.WaitGroup
	ended bool
}

var errEnded = errors.New("the query has ended")

// newPart lets other nodes ask for rows, until end.
func (s *Service) newPart(ctx context.Context, c *commission, exchanges []*plan.Exchange, shares map[*plan.Scan]exec.Share, env exec.Env) *part {
	p := &part{Service: s, commission: c, env: env}
	p.ctx, p.cancel = context.WithCancelCause(ctx)
	p.env.Site = &exec.Site{Network: p, Shares: shares}
	for _, exchange := range exchanges {
		p.outlets = append(p.outlets, p.newOutlet(exchange))
	}
	s.parts.Store(c.ID, p)
	return p
}

// end stops the fragments, and waits for them.
func (p *part) end() {
	p.parts.Delete(p.ID)
	p.cancel(errEnded)
	p.mu.Lock()
	again := p.ended
	p.ended = true
	p.mu.Unlock()
	if p.work.Wait(); !again {
		p.env.Site.Close()
	}
}

// nodesIf returns the front end alone, or else the nodes that run fragments.
func (p *part) nodesIf(front bool) []catalog.NodeID {
	if front {
		return []catalog.NodeID{p.ID.Front}
	}
	return p.Nodes
}

// measures follows end.
func (p *part) measures() (all []measured) {
	for _, o := range p.outlets {
		if o.profile == nil {
			continue
		}
		for position, node := range nodesOf(o.exchange) {
			if m, ran := o.profile.Of(node); ran {
				all = append(all, measured{Exchange: o.exchange.ID, Position: position, Measures: m})
			}
		}
	}
	return all
}

func nodesOf(exchange *plan.Exchange) (nodes []plan.Node) {
	plan.WalkFragment(exchange.Input, func(node plan.Node) { nodes = append(nodes, node) })
	return nodes
}

// notifier sends a node's notices, and a beat between them.
type notifier struct {
	mu     sync.Mutex
	stream *rpc.Stream // nil once the handler has ended
	beat   *time.Timer
}

func newNotifier(stream *rpc.Stream) *notifier {
	n := &notifier{stream: stream}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.beat = time.AfterFunc(beatInterval, func() { _ = n.tell(&notice{}) }) // the handler sees a broken stream itself
	return n
}

func (n *notifier) tell(message *notice) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.stream == nil {
		return nil
	}
	n.beat.Reset(beatInterval)
	return send(n.stream, message)
}

func (n *notifier) close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.beat.Stop()
	n.stream = nil
}

// servePart is a node's part in the query of another.
func (s *Service) servePart(ctx context.Context, stream *rpc.Stream) error {
	front := newNotifier(stream)
	defer front.close()
	c, err := receive[commission](stream)
	if err != nil {
		return err
	}
	encoded, err := stream.Recv()
	if err != nil {
		return err
	}
	pinned := pins{}
	defer pinned.release()
	if err := s.pin(ctx, c.Reads, pinned); errors.Is(err, storage.ErrPassed) {
		return front.tell(&notice{Readiness: &readiness{Passed: true}})
	} else if err != nil {
		return fmt.Errorf("node %d %w: %w", s.log.Self(), rpc.ErrUnreachable, err)
	}
	f, err := ship.Decode[fragments](encoded, pinned.tables(c))
	if err != nil {
		return err
	}
	shares := map[*plan.Scan]exec.Share{}
	for i, scan := range f.Scans {
		shares[scan] = exec.Share{Snapshot: pinned[c.Reads[i].Version], Tablets: c.Reads[i].Tablets}
	}
	r := prepare(ctx, shares)
	if !r.ready() {
		return front.tell(&notice{Readiness: r})
	}
	env := s.env
	env.Account = s.budget.NewAccount()
	defer env.Account.Close()
	p := s.newPart(ctx, c, f.Exchanges, shares, env)
	defer p.end()
	if err := front.tell(&notice{Readiness: r}); err != nil {
		return err
	}
	stop := context.AfterFunc(p.ctx, func() { _ = front.tell(&notice{Fault: p.reasonToEnd()}) }) // unless the stream has ended
	defer stop()
	if _, err := stream.Recv(); !errors.Is(err, io.EOF) || !stop() {
		return err
	}
	p.end()
	return front.tell(&notice{Measures: p.measures(), Last: true})
}

// pins has a node's snapshots for a query, by version. There are several only where a COMMIT runs a statement again.
type pins map[uint64]*storage.Snapshot

func (s *Service) pin(ctx context.Context, reads []read, into pins) error {
	tablets := map[uint64][]catalog.ID{}
	for _, r := range reads {
		tablets[r.Version] = append(tablets[r.Version], r.Tablets...)
	}
	for version, ids := range tablets {
		if err := s.log.AwaitVersion(ctx, version); err != nil {
			return err
		}
		snapshot, err := s.store.SnapshotAt(version, ids)
		if err != nil {
			return err
		}
		into[version] = snapshot
	}
	return nil
}

func (p pins) release() {
	for _, snapshot := range p {
		snapshot.Release()
	}
}

// planned returns a stored table as the query's plan knows it.
func (c *commission) planned(snapshot *storage.Snapshot, id catalog.ID) (*catalog.Table, error) {
	for _, encoded := range c.Outdated {
		table := new(catalog.Table)
		if err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(table); err != nil || table.ID == id {
			return table, err
		}
	}
	if _, table := snapshot.Catalog.TableByID(id); table != nil {
		return table, nil
	}
	return nil, catalog.ErrTableGone
}

func (p pins) tables(c *commission) ship.Tables {
	return func(id catalog.ID, signature uint64) (*catalog.Table, error) {
		snapshot := p[c.Reads[slices.IndexFunc(c.Reads, func(r read) bool { return r.Table == id })].Version]
		table, err := c.planned(snapshot, id)
		if err != nil {
			return nil, err
		}
		if signature == 0 {
			return table, nil
		}
		if view := viewOf(snapshot, table, signature); view != nil {
			return view.Table(table), nil
		}
		return nil, ErrViewMissing
	}
}

func viewOf(snapshot *storage.Snapshot, table *catalog.Table, signature uint64) *derive.View {
	for _, view := range snapshot.Views(table.Schema) {
		if view.Signature == signature {
			return view
		}
	}
	return nil
}

// prepare checks that a node can read its shares, and holds the rows of the views among them.
func prepare(ctx context.Context, shares map[*plan.Scan]exec.Share) *readiness {
	r := new(readiness)
	for scan, share := range shares {
		var view *derive.View
		if scan.ViewOf != nil {
			view = viewOf(share.Snapshot, scan.ViewOf, scan.Table.Derived)
		}
		for i, id := range share.Tablets {
			switch {
			case !share.Snapshot.CanRead(id):
				r.Unreadable = append(r.Unreadable, id)
			case view != nil && share.Snapshot.HoldView(ctx, scan.ViewOf, view, share.Tablets[i:i+1]) != nil:
				r.Underived = append(r.Underived, id)
			}
		}
	}
	return r
}
