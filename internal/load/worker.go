package load

import (
	"bytes"
	"context"
	"fmt"

	"tidemark/internal/format/csv"
	"tidemark/internal/function"
	"tidemark/internal/txn"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// worker parses, maps and routes chunks on one goroutine.
type worker struct {
	pipeline *pipeline
	parser   *csv.Parser
	mapper   *Mapper
	inputs   vector.Batch
	// share bounds the strings that are computed at once, and what they may add to a waiting job.
	share int
	guard *function.Guard
}

func (p *pipeline) newWorker(ctx context.Context) *worker {
	options := types.ParseOptions{Fractions: types.ZeroFractions, Zone: p.Env.Zone}
	w := &worker{
		pipeline: p,
		parser:   csv.NewParser(p.Format.Dialect, len(p.fields), options),
		mapper:   p.mapping.NewMapper(p.Writer),
		inputs:   vector.Batch{Columns: make([]*vector.Vector, len(p.mapping.inputs))},
		share:    p.Account.WorkingBytes(min(p.Workers, maxWorkers)),
	}
	w.guard = w.mapper.guard(w.share, func() error { return context.Cause(ctx) })
	return w
}

func (w *worker) close() { w.parser.Close() }

func (w *worker) process(ctx context.Context, j *job) {
	if j.chunk == nil {
		return
	}
	defer j.chunk.Release()
	w.parser.Reset(j.chunk)
	for {
		rows, err := w.parser.Next()
		if err != nil {
			j.err = &LineError{Line: w.parser.Lines() + 1, Err: err}
			return
		}
		if rows == 0 {
			j.lines = w.parser.Lines()
			return
		}
		selected, err := w.route(rows, func(routed *txn.Routed) error { return w.keep(ctx, j, routed) })
		if err != nil {
			if j.err = context.Cause(ctx); j.err == nil {
				j.err = w.locate(err, rows, j.first && j.loaded+j.unselected == 0)
			}
			return
		}
		j.loaded += selected
		j.unselected += rows - selected
	}
}

// keep gives rows to a job. One that outgrows its reservation waits for its turn and adds them.
func (w *worker) keep(ctx context.Context, j *job, routed *txn.Routed) error {
	j.routed = append(j.routed, routed)
	if j.routedBytes += routed.Size(); j.routedBytes <= int(j.cost)+w.share {
		return nil
	}
	select {
	case <-j.turn:
		return w.pipeline.addRouted(j)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// route converts the first rows of the parser's batch, and passes them to take in one or more pieces.
func (w *worker) route(rows int, take func(*txn.Routed) error) (selected int, err error) {
	mapping := w.pipeline.mapping
	w.inputs.Len = rows
	for i, input := range mapping.inputs {
		if w.inputs.Columns[i], err = w.parser.Column(i, input.field, mapping.slots[input.slot].Type, rows); err != nil {
			return 0, rowError{inColumn(input.name, err)}
		}
	}
	err = w.guard.InPieces(rows, nil, func(live vector.Mask) error {
		w.inputs.Live = live
		routed, count, err := w.mapper.route(&w.inputs)
		if err != nil {
			return err
		}
		selected += count
		return take(routed)
	})
	return selected, err
}

// locate turns a batch's error into that of its first bad line, if a row caused it.
func (w *worker) locate(err error, rows int, firstBatch bool) error {
	if !isRowError(err) {
		return err
	}
	row, err := firstBadRow(rows, err, func(rows int) error {
		_, err := w.route(rows, func(*txn.Routed) error { return nil })
		return err
	})
	if row == noRow {
		return err
	}
	if firstBatch && row == 0 && w.startsWithNames() {
		err = fmt.Errorf(`%w; if this line holds the names of the fields, send the header "format: csv_with_names"`, err)
	}
	return &LineError{Line: w.parser.LinesBefore(row) + 1, Err: err}
}

// startsWithNames reports whether the batch's first row holds the name of a column.
func (w *worker) startsWithNames() bool {
	for field := range w.pipeline.fields {
		text, err := w.parser.Column(0, field, types.Of(types.String), 1)
		if err == nil && w.pipeline.Table.Schema.Find(string(bytes.Trim(text.Bytes(0), ` "`))) >= 0 {
			return true
		}
	}
	return false
}
