package exec

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"tidemark/internal/exec/jointable"
	"tidemark/internal/plan"
	"tidemark/internal/storage/page"
	"tidemark/internal/storage/wire"
	"tidemark/internal/vector"
)

// transitBytes is about what the network holds for a receiver that is slow.
const transitBytes = 4 << 20

// inflow is the rows of an exchange as they arrive.
type inflow struct {
	node    *plan.Exchange
	meter   *meter
	parcels <-chan Parcel
	// enough is closed, by stop, once the rows have ended or a worker has failed.
	enough chan struct{}
	stop   func()
}

// exchange is a pipeline whose morsels are parcels. The first few are read as a small source is.
func (e *execution) exchange(node *plan.Exchange, next *stage) error {
	if e.answered[node] {
		return errors.New("internal error: the rows of an exchange are read twice")
	}
	transit := reservation{account: e.Account}
	defer transit.free()
	if err := transit.add(int(min(transitBytes, e.Account.Allowance()))); err != nil {
		return err
	}
	in := &inflow{node: node, meter: e.meter, enough: make(chan struct{})}
	in.stop = sync.OnceFunc(func() { close(in.enough) })
	defer in.stop()
	e.answered[node], in.parcels = true, e.Site.Network.Receive(node, e.encodeFilters(node.Filters), in.enough)

	first := in.newReader(e.caller(), next)
	for range 2 * inlineSteps {
		if more, err := first(); !more || err != nil {
			return err
		}
	}
	return e.runParallel(len(e.workers), func(w *worker) reader { return in.newReader(w, next) })
}

func (in *inflow) newReader(w *worker, next *stage) reader {
	decoded := vector.Batch{Columns: vector.NewVectors(len(in.node.Output))}
	return func() (more bool, err error) {
		defer func() {
			if !more || err != nil { // or else another worker might wait for rows that are not wanted
				in.stop()
			}
		}()
		parcel, more := in.take(w)
		if !more || parcel.Err != nil {
			return false, parcel.Err
		}
		batch := parcel.Chunk
		if batch == nil {
			if err := decodeRows(&decoded, parcel.Encoded); err != nil {
				return false, err
			}
			if batch = &decoded; in.meter != nil {
				in.meter.movedBytes.Add(int64(len(parcel.Encoded)))
			}
		}
		return true, next.on(w)(batch)
	}
}

// take gives up the worker's slot while it waits.
func (in *inflow) take(w *worker) (parcel Parcel, more bool) {
	select {
	case parcel, more = <-in.parcels:
		return parcel, more
	default:
	}
	err := w.await(func() error {
		select {
		case parcel, more = <-in.parcels:
		case <-in.enough:
		case <-w.ctx.Done():
		}
		return context.Cause(w.ctx)
	})
	if err != nil {
		return Parcel{Err: err}, true
	}
	return parcel, more
}

// await runs a wait for another node outside the worker's slot, and off the clock.
func (w *worker) await(wait func() error) error {
	defer w.stopwatch.switchTo(w.stopwatch.switchTo(nil))
	held := w.seat.Release()
	if err := wait(); err != nil || !held {
		return err
	}
	return w.acquire(nil)
}

func decodeRows(batch *vector.Batch, encoded []byte) error {
	r := wire.NewReader(encoded)
	batch.Len, batch.Live = r.Count(page.MaxRows), nil
	for _, column := range batch.Columns {
		page.ReadInto(r, column)
	}
	if r.Err() != nil {
		return garbled("rows", r.Err())
	}
	return nil
}

// garbled does not wrap its cause, which would pass for damage to stored data.
func garbled(what string, cause error) error {
	return fmt.Errorf("reading the %s that another node has sent: %s", what, cause.Error())
}

// encodeFilters returns those of some runtime filters that are built.
func (e *execution) encodeFilters(ids []int) []byte {
	var w wire.Writer
	for _, id := range ids {
		filter, built := e.filters[id]
		if w.Bool(built); built {
			filter.Encode(&w)
		}
	}
	return w
}

// adoptFilters has the scans of a fragment apply the union of its receivers' filters, where each has one and there is room.
func (e *execution) adoptFilters(ids []int, receivers []*Receiver, memory *reservation) error {
	parts, seen := make([][]*jointable.Filter, len(ids)), map[string]bool{}
	for _, receiver := range receivers {
		if receiver == nil || seen[string(receiver.Filters)] { // those of a broadcast join are mostly equal
			continue
		}
		seen[string(receiver.Filters)] = true
		r := wire.NewReader(receiver.Filters)
		for i := range ids {
			if r.Bool() {
				parts[i] = append(parts[i], jointable.ReadFilter(r))
			}
		}
		if r.Err() != nil {
			return garbled("runtime filters", r.Err())
		}
	}
	e.filters = map[int]runtimeFilter{}
	for i, id := range ids {
		if len(parts[i]) < len(seen) {
			continue
		}
		if union := jointable.Union(parts[i]); e.fits(memory, memory.bytes+union.Bytes(), 0, 0) {
			e.filters[id] = runtimeFilter{Filter: union}
		}
	}
	return nil
}
