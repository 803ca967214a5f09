package exec

import (
	"slices"

	generators "tidemark/internal/function/generator"
	"tidemark/internal/plan"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// generatedBytes is the size at which generated values are passed on, however few they are.
const generatedBytes = 1 << 20

func (e *execution) generate(node *plan.Generate, next *stage) error {
	return e.evaluate(node.Input, append(plan.Refs(node.Passed), node.Args...), e.newStage(func(w *worker) operator {
		g := &generation{worker: w, node: node, push: next.nestsOn(w, hasNested(node.Columns())), repeated: vector.NewVectors(len(node.Passed))}
		if node.Function.Unnests {
			g.unnester = node.Function.NewUnnester()
			return g.unnest
		}
		g.call = generators.Call{Out: make([]vector.Builder, len(node.Output)), Emit: g.emit}
		g.reset()
		return g.consume
	}).takingNests())
}

// generation is one worker's operator for a Generate. It holds at most one batch of results.
type generation struct {
	worker   *worker
	node     *plan.Generate
	push     operator
	call     generators.Call
	unnester *generators.Unnester // in place of call, if the function Unnests
	// passed is the input's columns, and origins the row of them for each generated row.
	passed  []*vector.Vector
	origins []uint32
	emitted bool // for the current row
	long    bool // some result is a string

	rows     []uint32
	repeated []*vector.Vector
	out      vector.Batch
}

func (g *generation) reset() {
	g.origins = g.origins[:0]
	for i, column := range g.node.Output {
		g.call.Out[i].Reset(column.Type.Class())
	}
}

func (g *generation) consume(batch *vector.Batch) error {
	width := len(g.node.Passed)
	g.passed, g.call.Args = batch.Columns[:width], batch.Columns[width:]
	g.rows = batch.LiveRows(g.rows)
	g.long = slices.ContainsFunc(g.node.Output, func(c plan.Column) bool { return c.Type.Class() == types.Bytes })
	for _, row := range g.rows {
		g.call.Row, g.emitted = int(row), false
		err := g.node.Function.Generate(&g.call)
		if err == nil && !g.emitted && g.node.Function.Outer {
			for i := range g.call.Out {
				g.call.Out[i].AppendNull()
			}
			err = g.emit()
		}
		if err != nil {
			return err
		}
	}
	return g.flush()
}

func (g *generation) unnest(batch *vector.Batch) error {
	width := len(g.node.Passed)
	g.passed = batch.Columns[:width]
	g.unnester.Start(&vector.Batch{Columns: batch.Columns[width:], Len: batch.Len, Live: batch.Live})
	for {
		results, origins := g.unnester.Next()
		if len(origins) == 0 {
			return nil
		}
		g.repeat(origins)
		g.out.Columns = append(g.out.Columns, results...)
		if err := g.push(&g.out); err != nil {
			return err
		}
		if len(origins) < vector.BatchRows {
			return nil
		}
		if err := g.worker.step(); err != nil {
			return err
		}
	}
}

// repeat starts a batch of results with these rows of the input.
func (g *generation) repeat(origins []uint32) {
	for i, column := range g.passed {
		g.repeated[i].Refer(column, origins)
	}
	g.out = vector.Batch{Columns: append(g.out.Columns[:0], g.repeated...), Len: len(origins)}
}

func (g *generation) emit() error {
	g.origins, g.emitted = append(g.origins, uint32(g.call.Row)), true
	if len(g.origins) < vector.BatchRows && (!g.long || g.size() < generatedBytes) {
		return nil
	}
	if err := g.flush(); err != nil {
		return err
	}
	return g.worker.step()
}

func (g *generation) size() (size int) {
	for i := range g.call.Out {
		size += g.call.Out[i].Size()
	}
	return size
}

func (g *generation) flush() error {
	if len(g.origins) == 0 {
		return nil
	}
	defer g.reset()
	g.repeat(g.origins)
	for i := range g.call.Out {
		g.out.Columns = append(g.out.Columns, g.call.Out[i].View())
	}
	return g.push(&g.out)
}
