package exec

import (
	"context"
	"slices"
	"sync"

	"tidemark/internal/catalog"
	"tidemark/internal/plan"
	"tidemark/internal/storage/page"
	"tidemark/internal/storage/wire"
	"tidemark/internal/vector"
)

// A worker sends the rows for a node once they are a batch, or take so many bytes as the budget allows between these.
const leastParcelBytes, mostParcelBytes = 4 << 10, 256 << 10

// RunFragment runs the input of an exchange, and sends its rows to the receivers. Those are by node, or just the front
// end, and nil where one has declined. At least one has not.
func RunFragment(ctx context.Context, env Env, exchange *plan.Exchange, receivers []*Receiver) error {
	e := newExecution(ctx, env)
	return e.perform(func() error {
		defer e.declineRest(exchange.Input)
		memory := reservation{account: e.Account}
		defer memory.free()
		if err := e.adoptFilters(exchange.Filters, receivers, &memory); err != nil {
			return err
		}
		if exchange.Route == plan.Keep {
			return e.keep(exchange)
		}
		return e.send(exchange, receivers, &memory)
	})
}

// keep leaves the rows for the query's SharedScans on this node, in files of their own if they spill.
func (e *execution) keep(exchange *plan.Exchange) error {
	keeper := &execution{Env: e.Env, sharedState: e.sharedState}
	keeper.space.Directory = e.Spill
	rows := keeper.newRowBuffer(nil, 0)
	e.Site.keep(exchange.Shared, rows)
	if err := e.produce(exchange.Input, rows.stage()); err != nil {
		return err
	}
	return rows.finish()
}

// outflow is the way of a fragment's rows to its receivers.
type outflow struct {
	*plan.Exchange
	// audiences has the receivers that get the same rows: one for each node under a shuffle, and else all together.
	audiences   [][]*Receiver
	parcelBytes int
	senders     []*sender // by worker
}

func (e *execution) send(exchange *plan.Exchange, receivers []*Receiver, memory *reservation) error {
	out := &outflow{Exchange: exchange, audiences: make([][]*Receiver, 1), senders: make([]*sender, len(e.workers))}
	if exchange.Route == plan.Shuffle {
		out.audiences = make([][]*Receiver, len(receivers))
	}
	for node, receiver := range receivers {
		if at := min(node, len(out.audiences)-1); receiver != nil {
			out.audiences[at] = append(out.audiences[at], receiver)
		}
	}
	buffers := 2 * len(out.audiences) * len(e.workers) // builders double
	out.parcelBytes = min(max(int(e.Account.Allowance())/buffers, leastParcelBytes), mostParcelBytes)
	if err := memory.add(buffers * out.parcelBytes); err != nil {
		return err
	}
	sink := e.newStage(func(w *worker) operator {
		out.senders[w.index] = &sender{outflow: out, worker: w, pending: make([]*copier, len(out.audiences)), ends: make([]int, len(out.audiences))}
		return out.senders[w.index].push
	})
	var err error
	if len(exchange.Keys) == 0 {
		err = e.produce(exchange.Input, sink)
	} else {
		err = e.evaluate(exchange.Input, slices.Concat(plan.Refs(exchange.Output), exchange.Keys), sink)
	}
	if err != nil {
		return err
	}
	return out.flushAll(e.caller())
}

// flushAll follows the last pipeline.
func (out *outflow) flushAll(w *worker) error {
	for _, s := range out.senders {
		if s == nil {
			continue
		}
		s.worker = w
		for audience := range s.pending {
			if err := s.flush(audience); err != nil {
				return err
			}
		}
	}
	return nil
}

// sender is one worker's part of an outflow.
type sender struct {
	*outflow
	worker *worker
	// pending has the rows that wait for each audience, or nil.
	pending []*copier
	// sorted has the live rows of the batch at hand by node, each node's up to its end.
	live, sorted []uint32
	ends         []int
	buckets      []uint64
	packed       vector.Vector
}

// push takes the exchange's columns, followed by its keys.
func (s *sender) push(batch *vector.Batch) error {
	columns := batch.Columns[:len(s.Output)]
	s.live = batch.LiveRows(s.live)
	switch {
	case s.Route != plan.Shuffle:
		return s.add(0, columns, s.live, batch.Len)
	case len(s.Keys) == 0:
		return s.add(s.Homes[0], columns, s.live, batch.Len)
	}
	s.buckets = catalog.BucketsOf(s.buckets, batch.Columns[len(columns):], len(s.Homes))
	room := len(s.live)
	s.sorted = vector.Resize(s.sorted, room*len(s.ends))
	for node := range s.ends {
		s.ends[node] = node * room
	}
	deal(s.sorted, s.ends, s.live, s.buckets, s.Homes)
	for node, end := range s.ends {
		if err := s.add(node, columns, s.sorted[node*room:end], batch.Len); err != nil {
			return err
		}
	}
	return nil
}

// deal puts each row at the end of its node's part of sorted.
func deal(sorted []uint32, ends []int, rows []uint32, buckets []uint64, homes []int) {
	for _, row := range rows {
		end := &ends[homes[buckets[row]]]
		sorted[*end] = row
		*end++
	}
}

// add takes some ascending rows out of all those of the columns.
func (s *sender) add(audience int, columns []*vector.Vector, rows []uint32, all int) error {
	if len(rows) == 0 || len(s.audiences[audience]) == 0 {
		return nil
	}
	if c := s.pending[audience]; c != nil && c.rows+len(rows) > vector.BatchRows {
		if err := s.flush(audience); err != nil {
			return err
		}
	}
	c, bytes := s.pending[audience], 0
	if c == nil {
		c = copiers.Get().(*copier)
		c.reset(columns)
		s.pending[audience] = c
	}
	for i, column := range columns {
		if len(rows) == all {
			c.builders[i].Append(column)
		} else {
			c.builders[i].AppendRows(column, rows)
		}
		bytes += c.builders[i].Size()
	}
	if c.rows += len(rows); bytes < s.parcelBytes && s.worker.SpillRows == 0 {
		return nil
	}
	return s.flush(audience)
}

func (s *sender) flush(audience int) error {
	c, receivers := s.pending[audience], s.audiences[audience]
	if c == nil {
		return nil
	}
	s.pending[audience] = nil
	var here, away Parcel
	if slices.ContainsFunc(receivers, func(r *Receiver) bool { return !r.Local }) {
		away.Encoded = s.encode(c)
	}
	if slices.ContainsFunc(receivers, func(r *Receiver) bool { return r.Local }) {
		here.Chunk = c.pack()
	} else {
		copiers.Put(c)
	}
	for _, receiver := range receivers {
		parcel := away
		if receiver.Local {
			parcel = here
		}
		if err := s.deliver(receiver, parcel); err != nil {
			return err
		}
	}
	return nil
}

var encodings = sync.Pool{New: func() any { return new(wire.Writer) }}

func (s *sender) encode(c *copier) []byte {
	w := encodings.Get().(*wire.Writer)
	defer encodings.Put(w)
	*w = (*w)[:0]
	w.Count(c.rows)
	for _, builder := range c.builders {
		page.Append(w, builder.Packed(&s.packed), catalog.Uncompressed)
	}
	return slices.Clone(*w)
}

// deliver waits while the receiver is behind, which holds the whole fragment back.
func (s *sender) deliver(to *Receiver, parcel Parcel) error {
	select {
	case to.Parcels <- parcel:
		return nil
	default:
	}
	return s.worker.await(func() error {
		select {
		case to.Parcels <- parcel:
		case <-to.Enough:
		case <-s.worker.ctx.Done():
		}
		return context.Cause(s.worker.ctx)
	})
}
