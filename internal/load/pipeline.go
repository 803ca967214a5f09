package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"tidemark/internal/format"
	"tidemark/internal/sqlerr"
	"tidemark/internal/txn"
)

const (
	// maxWorkers parse faster than any one connection delivers.
	maxWorkers = 8
	// A chunk in flight is counted as this many times its size, for its index, vectors and routed rows.
	chunkCost = 3
)

// pipeline passes chunks from one reader through several workers to one adder, which takes them
// in the order read.
type pipeline struct {
	*Stream
	source  Source
	reader  format.Reader
	long    *longRows // nil unless the reader cuts a stream of text
	shape   format.Shape
	binding *binding
	// described is the length of rejections, for the workers to read.
	described atomic.Int32

	// These belong to the adder.
	lines      int
	counts     Counts
	rejections []Rejection
}

// job is one chunk on its way through the pipeline.
type job struct {
	chunk format.Chunk
	first bool
	cost  int64
	done  chan struct{} // closed once a worker has filled in the rest
	// turn is closed once all earlier jobs have been added. From then the worker may add rows itself.
	turn chan struct{}

	routed             []*txn.Routed
	routedBytes        int
	loaded, unselected int
	rejected           int
	rejections         []Rejection
	lines              int
	err                error // a *LineError in it counts from the chunk's start, and so do rejections
}

func (j *job) awaitTurn(ctx context.Context) error {
	select {
	case <-j.turn:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (p *pipeline) run(ctx context.Context) error {
	first := p.read(ctx)
	if first == nil {
		return nil
	}
	first.first = true
	if p.reader.Drained() { // one chunk is not worth waking another thread for
		worker, err := p.newWorker(ctx)
		if err != nil {
			return err
		}
		defer worker.close()
		close(first.turn)
		worker.process(ctx, first)
		return p.add(first)
	}

	workers := max(1, min(p.Workers, maxWorkers))
	unparsed, inOrder := make(chan *job, workers), make(chan *job, 2*workers)
	group, ctx := errgroup.WithContext(ctx)
	for range workers {
		group.Go(func() error { return p.work(ctx, unparsed) })
	}
	group.Go(func() error { return p.addAll(ctx, inOrder) })
	stop := p.source.watch(ctx)
	err := p.feed(ctx, first, unparsed, inOrder)
	stop()
	if failure := group.Wait(); failure != nil {
		return failure
	}
	return err
}

// read returns the next job, or nil at the end. A job without a chunk carries an error, which must
// wait its turn, since an earlier row may be bad.
func (p *pipeline) read(ctx context.Context) *job {
	chunk, err := p.reader.Next()
	j := &job{done: make(chan struct{}), turn: make(chan struct{})}
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case err != nil:
		j.err = err
	default:
		reserved := p.long.handOver()
		if j.cost = max(reserved, chunkCost*int64(chunk.Size())); j.cost > reserved {
			j.err = p.Account.Await(ctx, j.cost-reserved)
		}
		if j.err == nil {
			j.chunk = chunk
		}
	}
	return j
}

func (p *pipeline) feed(ctx context.Context, first *job, unparsed, inOrder chan<- *job) (err error) {
	defer sqlerr.Recover(&err)
	defer close(unparsed)
	defer close(inOrder)
	for j := first; j != nil; j = p.read(ctx) {
		last := j.chunk == nil
		for _, queue := range [...]chan<- *job{inOrder, unparsed} {
			select {
			case queue <- j:
			case <-ctx.Done():
			}
		}
		if last || ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	return nil
}

// work holds a worker, with all its buffers, only while chunks keep coming.
func (p *pipeline) work(ctx context.Context, unparsed <-chan *job) (err error) {
	defer sqlerr.Recover(&err)
	var w *worker
	rest := func() {
		if w != nil {
			w.close()
			w = nil
		}
	}
	defer rest()
	return p.eachJob(unparsed, func() error { rest(); return nil }, func(j *job) (err error) {
		if w == nil {
			if w, err = p.newWorker(ctx); err != nil {
				return err
			}
		}
		long := j.chunk != nil && j.chunk.Size() > shortBytes
		if w.process(ctx, j); long && p.long != nil { // its buffers would outlast what was reserved for them
			rest()
		}
		close(j.done)
		return nil
	})
}

func (p *pipeline) addAll(ctx context.Context, inOrder <-chan *job) (err error) {
	defer sqlerr.Recover(&err)
	return p.eachJob(inOrder, p.Writer.Shed, func(j *job) error {
		close(j.turn)
		select {
		case <-j.done:
			return p.add(j)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	})
}

// eachJob handles the jobs of a queue until it is closed, and calls idle once in each long pause.
func (p *pipeline) eachJob(queue <-chan *job, idle func() error, handle func(*job) error) (err error) {
	pause := time.NewTimer(p.IdleTime)
	defer pause.Stop()
	for err == nil {
		select {
		case j, open := <-queue:
			if !open {
				return nil
			}
			err = handle(j)
			pause.Reset(p.IdleTime)
		case <-pause.C:
			err = idle()
		}
	}
	return err
}

func (p *pipeline) add(j *job) error {
	for _, rejection := range j.rejections[:min(len(j.rejections), MaxRejections-len(p.rejections))] {
		rejection.Unit, rejection.Line = p.locate(rejection.Line)
		p.rejections = append(p.rejections, rejection)
	}
	p.described.Store(int32(len(p.rejections)))
	p.counts.Loaded += int64(j.loaded)
	p.counts.Rejected += int64(j.rejected)
	p.counts.Unselected += int64(j.unselected)
	if err := p.checkRejected(false); err != nil {
		return err
	}
	if bad, ok := errors.AsType[*format.LineError](j.err); ok {
		unit, number := p.locate(bad.Line)
		return fmt.Errorf("%s %d: %w", unit, number, bad.Err)
	}
	if j.err != nil {
		return j.err
	}
	p.lines += j.lines
	defer p.Account.Shrink(j.cost)
	return p.addRouted(j)
}

// locate names a line of the job whose turn it is.
func (p *pipeline) locate(line int) (unit string, number int) {
	if p.source.Locate != nil {
		return p.source.Locate(p.lines + line)
	}
	return cmp.Or(p.shape.Unit, "line"), p.lines + line
}

// addRouted moves the rows that a job has so far to the transaction. It must be the job's turn.
func (p *pipeline) addRouted(j *job) error {
	start := time.Now()
	for _, routed := range j.routed {
		if err := p.Writer.Add(routed); err != nil {
			return err
		}
	}
	j.routed, j.routedBytes = nil, 0
	p.counts.WriteTime += time.Since(start)
	return nil
}
