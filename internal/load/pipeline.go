package load

import (
	"context"
	"errors"
	"io"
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
	reader  format.Reader
	mapping *Mapping
	fields  []string

	// These belong to the adder.
	lines  int
	counts Counts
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
	lines              int
	err                error // a *LineError in it counts from the chunk's start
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
	err := p.feed(ctx, first, unparsed, inOrder)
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
		j.cost = chunkCost * int64(chunk.Size())
		if j.err = p.Account.Await(ctx, j.cost); j.err == nil {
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

func (p *pipeline) work(ctx context.Context, unparsed <-chan *job) (err error) {
	defer sqlerr.Recover(&err)
	worker, err := p.newWorker(ctx)
	if err != nil {
		return err
	}
	defer worker.close()
	for j := range unparsed {
		worker.process(ctx, j)
		close(j.done)
	}
	return nil
}

func (p *pipeline) addAll(ctx context.Context, inOrder <-chan *job) (err error) {
	defer sqlerr.Recover(&err)
	for j := range inOrder {
		close(j.turn)
		select {
		case <-j.done:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if err := p.add(j); err != nil {
			return err
		}
	}
	return nil
}

func (p *pipeline) add(j *job) error {
	if bad, ok := errors.AsType[*format.LineError](j.err); ok {
		bad.Line += p.lines
	}
	if j.err != nil {
		return j.err
	}
	if err := p.addRouted(j); err != nil {
		return err
	}
	p.Account.Shrink(j.cost)
	p.lines += j.lines
	p.counts.Loaded += int64(j.loaded)
	p.counts.Unselected += int64(j.unselected)
	return nil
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
