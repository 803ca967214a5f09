// Package analytic computes window functions over sorted rows, a batch at a time.
//
// Rows are known by their position among all of them. Partitions lie end to end, and both ends of a
// frame only ever move forward. So each call reads its arguments through cursors, and treats many
// small partitions and one that exceeds memory alike.
package analytic

import (
	"tidemark/internal/exec/spill"
	"tidemark/internal/function/aggregate"
	"tidemark/internal/function/window"
	"tidemark/internal/vector"
)

// Call is one use of a function. Exactly one of Function and Aggregate is set.
type Call struct {
	Function  *window.Function
	Aggregate *aggregate.Function
	// Args holds the columns of an aggregate's arguments, or of a function's Inputs.
	Args  []int
	Frame window.Frame
}

// Source is the sorted rows.
type Source interface {
	// Block returns the rows around a position, and the position of the first of them. They are
	// valid until reader is used again.
	Block(position int, reader *spill.Reader) (batch *vector.Batch, start int, err error)
	// Continue comes before each step of work, with the bytes that the evaluator needs for it.
	Continue(bytes int) error
}

// computation is one call's work on the evaluator's current rows.
type computation func() (vector.Selection, error)

// Evaluator computes calls on one goroutine.
type Evaluator struct {
	source       Source
	bounds       *Bounds
	computations []computation
	results      []vector.Selection
	// bytes is the memory that the calls hold.
	bytes int

	// The current rows are from..to.
	from, to          int
	partitions, peers spanner
	needsPeers        bool
	frames            []span
}

// NewEvaluator returns an evaluator of rows that bounds describes.
func NewEvaluator(calls []Call, bounds *Bounds, source Source) *Evaluator {
	e := &Evaluator{source: source, bounds: bounds, results: make([]vector.Selection, len(calls))}
	for _, call := range calls {
		e.computations = append(e.computations, e.compile(call))
	}
	return e
}

func (e *Evaluator) compile(call Call) computation {
	if call.Aggregate != nil {
		e.needsPeers = e.needsPeers || call.Frame.Range
		return e.newAggregation(call).compute
	}
	switch kind := call.Function.Kind; kind {
	case window.Lag, window.Lead, window.FirstValue, window.LastValue, window.NthValue:
		e.needsPeers = e.needsPeers || call.Frame.Range && kind != window.Lag && kind != window.Lead
		return e.newLookup(call).compute
	case window.UniqueVerdict, window.UniqueWinner:
		return e.newContest(call)
	default:
		e.needsPeers = e.needsPeers || kind != window.RowNumber && kind != window.Ntile
		return (&ranking{Evaluator: e, function: call.Function}).compute
	}
}

// Evaluate returns the values of each call, valid until the next; nil Rows stand for all. The rows
// from..to are no more than a batch, and their partitions have ended. They follow the last rows, or
// start a later partition.
func (e *Evaluator) Evaluate(from, to int) ([]vector.Selection, error) {
	e.from, e.to = from, to
	e.partitions.find(e.bounds, e.bounds.partitions, from, to)
	if e.needsPeers {
		e.peers.find(e.bounds, e.bounds.peers, from, to)
	}
	for i, compute := range e.computations {
		err := e.source.Continue(e.bytes)
		if err != nil {
			return nil, err
		}
		if e.results[i], err = compute(); err != nil {
			return nil, err
		}
	}
	return e.results, nil
}

// framesOf returns the frame of each current row, in memory that the calls share.
func (e *Evaluator) framesOf(frame window.Frame) []span {
	e.frames = vector.Resize(e.frames, e.to-e.from)
	for i, partition := range e.partitions.spans {
		current := span{e.from + i, e.from + i + 1}
		if frame.Range {
			current = e.peers.spans[i]
		}
		e.frames[i] = span{
			min(max(current.start+int(frame.Start), partition.start), partition.end),
			min(max(current.end+int(frame.End), partition.start), partition.end),
		}
		e.frames[i].end = max(e.frames[i].end, e.frames[i].start)
	}
	return e.frames
}

// cursor reads rows by position. It keeps two blocks, so that a frame which lies across both is cheap.
type cursor struct {
	evaluator *Evaluator
	// blocks[0] was used last.
	blocks [2]heldBlock
}

type heldBlock struct {
	span
	columns []*vector.Vector
	reader  *spill.Reader
}

// seek returns the block of a position.
func (c *cursor) seek(position int) (*heldBlock, error) {
	b := &c.blocks[0]
	if b.start <= position && position < b.end {
		return b, nil
	}
	c.blocks[0], c.blocks[1] = c.blocks[1], c.blocks[0]
	if b.start <= position && position < b.end {
		return b, nil
	}
	if b.reader == nil {
		b.reader = new(spill.Reader)
	}
	if err := c.evaluator.source.Continue(c.evaluator.bytes); err != nil {
		return nil, err
	}
	batch, start, err := c.evaluator.source.Block(position, b.reader)
	if err != nil {
		return nil, err
	}
	b.span, b.columns = span{start, start + batch.Len}, batch.Columns
	return b, nil
}
