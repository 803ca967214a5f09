package query

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/rpc"
	"tidemark/internal/exec"
	"tidemark/internal/plan"
	"tidemark/internal/plan/ship"
)

// A node that is silent for so many beats is lost: the fewer if the master does not hear from it either.
const fewSilentBeats, manySilentBeats = 4, 20

// delegate is the front end's stream to another node of a query.
type delegate struct {
	node   catalog.NodeID
	stream *rpc.Stream // set before the first notice
	// notices gets those that are not beats.
	notices chan *notice
	silent  atomic.Int32
}

// runOver runs the spread plan on some nodes, and its top fragment here.
func (r *run) runOver(ctx context.Context, nodes []catalog.NodeID) error {
	all, shares := &fragments{Exchanges: r.spread.Exchanges}, map[*plan.Scan]exec.Share{}
	for _, reading := range r.readings {
		all.Scans = append(all.Scans, reading.scan)
		if slices.Contains(nodes, r.self) {
			shares[reading.scan] = exec.Share{Snapshot: reading.snapshot, Tablets: reading.shareOf(r.self, r.spread)}
		}
	}
	encoded, err := ship.Encode(all)
	if err != nil {
		return err
	}
	c := &commission{ID: queryID{Front: r.self, Run: r.log.Run(), Serial: r.serial.Add(1)}, Nodes: nodes, Measured: r.Env.Profile != nil}
	if c.Outdated, err = r.outdatedTables(); err != nil {
		return err
	}
	p := r.newPart(ctx, c, all.Exchanges, shares, r.Env)
	defer p.end()
	var delegates []*delegate
	for _, node := range nodes {
		if node != r.self {
			d := &delegate{node: node, notices: make(chan *notice, 2)}
			delegates = append(delegates, d)
			go p.commissionTo(d, r.commissionFor(*c, node), encoded)
		}
	}
	go p.watch(delegates)
	if err := r.awaitReadiness(p, prepare(ctx, shares), delegates); err != nil {
		return err
	}
	r.Pinned()
	if err := exec.Run(p.ctx, p.env, &plan.Query{Root: r.spread.Root, Outputs: r.Query.Outputs}, r.output); err != nil || !c.Measured {
		return err
	}
	return r.collectMeasures(p, delegates)
}

func (r *run) outdatedTables() (tables [][]byte, err error) {
	for _, reading := range r.readings {
		planned := reading.scan.Stored()
		if _, table := reading.snapshot.Catalog.TableByID(planned.ID); table == nil || table.Schema == planned.Schema {
			continue
		}
		var encoded bytes.Buffer
		if err := gob.NewEncoder(&encoded).Encode(planned); err != nil {
			return nil, err
		}
		tables = append(tables, encoded.Bytes())
	}
	return tables, nil
}

func (r *run) commissionFor(c commission, node catalog.NodeID) *commission {
	for _, reading := range r.readings {
		c.Reads = append(c.Reads, read{Table: reading.scan.Table.ID, Version: reading.snapshot.Version(), Tablets: reading.shareOf(node, r.spread)})
	}
	return &c
}

// commissionTo follows a node's part to its end, and ends the query if that comes too soon.
func (p *part) commissionTo(d *delegate, c *commission, fragments []byte) {
	err := d.follow(p, c, fragments)
	if errors.Is(err, rpc.ErrUnreachable) || errors.Is(err, rpc.ErrRefused) || errors.Is(err, io.EOF) {
		err = lost(d.node, err)
	}
	if err != nil {
		p.cancel(err)
	}
}

func (d *delegate) follow(p *part, c *commission, fragments []byte) (err error) {
	if d.stream, err = partMethod.Open(p.ctx, p.log.Transport(), d.node); err != nil {
		return err
	}
	if err = send(d.stream, c); err == nil {
		err = d.stream.Send(fragments)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	for {
		n, err := receive[notice](d.stream)
		if err != nil {
			return err
		}
		if n.Fault != nil {
			return n.Fault.asError()
		}
		if d.silent.Store(0); n.Readiness != nil || n.Last {
			d.notices <- n
		}
		if n.Last || n.Readiness != nil && !n.Readiness.ready() {
			return nil
		}
	}
}

// watch ends the query if a node has hung, or is cut off without a word.
func (p *part) watch(delegates []*delegate) {
	beats := time.NewTicker(beatInterval)
	defer beats.Stop()
	for {
		select {
		case <-p.ctx.Done():
			return
		case <-beats.C:
		}
		for _, d := range delegates {
			if silent := d.silent.Add(1); silent > manySilentBeats || silent > fewSilentBeats && !p.log.Alive(d.node) {
				p.cancel(lost(d.node, fmt.Errorf("node %d has stopped answering", d.node)))
			}
		}
	}
}

func (p *part) next(d *delegate) (*notice, error) {
	select {
	case n := <-d.notices:
		return n, nil
	case <-p.ctx.Done():
		return nil, context.Cause(p.ctx)
	}
}

func (r *run) awaitReadiness(p *part, own *readiness, delegates []*delegate) error {
	r.heed(r.self, own)
	ready, passed := own.ready(), false
	for _, d := range delegates {
		n, err := p.next(d)
		if err != nil {
			return err
		}
		r.heed(d.node, n.Readiness)
		ready, passed = ready && n.Readiness.ready(), passed || n.Readiness.Passed
	}
	switch {
	case passed:
		return &PassedError{Nodes: r.allCandidates()}
	case !ready:
		return errUnready
	}
	return nil
}

// allCandidates returns the nodes that another attempt might choose.
func (r *run) allCandidates() (nodes []catalog.NodeID) {
	for _, reading := range r.readings {
		for _, id := range reading.tablets {
			nodes = append(nodes, r.candidates(reading.placement(), id)...)
		}
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

// collectMeasures adds what the fragments did on every node to the job's profile.
func (r *run) collectMeasures(p *part, delegates []*delegate) error {
	var all []measured
	for _, d := range delegates {
		if err := d.stream.CloseSend(); err != nil {
			return err
		}
		n, err := p.next(d)
		if err != nil {
			return err
		}
		all = append(all, n.Measures...)
	}
	p.end()
	for _, m := range append(all, p.measures()...) {
		r.Env.Profile.Add(nodesOf(r.spread.Exchanges[m.Exchange])[m.Position], m.Measures)
	}
	return nil
}
