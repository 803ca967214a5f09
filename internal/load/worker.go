package load

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"unicode"

	"tidemark/internal/format"
	"tidemark/internal/function"
	"tidemark/internal/txn"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// worker parses, maps and routes chunks on one goroutine.
type worker struct {
	pipeline *pipeline
	parser   format.Decoder
	mapper   *Mapper
	inputs   vector.Batch
	// share bounds the strings that are computed at once, and what they may add to a waiting job.
	share int
	guard *function.Guard
}

func (p *pipeline) newWorker(ctx context.Context) (*worker, error) {
	request := &format.Request{Fields: p.fields, Options: types.ParseOptions{Fractions: types.ZeroFractions, Zone: p.Env.Zone}}
	for _, input := range p.mapping.inputs {
		request.Columns = append(request.Columns, format.Column{Field: input.field, Type: p.mapping.slots[input.slot].Type})
	}
	parser, err := p.reader.NewDecoder(request)
	if err != nil {
		return nil, err
	}
	w := &worker{
		pipeline: p,
		parser:   parser,
		mapper:   p.mapping.NewMapper(p.Writer),
		share:    p.Account.WorkingBytes(min(p.Workers, maxWorkers)),
	}
	w.guard = w.mapper.guard(w.share, func() error { return context.Cause(ctx) })
	return w, nil
}

func (w *worker) close() { w.parser.Close() }

func (w *worker) process(ctx context.Context, j *job) {
	if j.chunk == nil {
		return
	}
	defer j.chunk.Release()
	w.parser.Reset(j.chunk)
	for {
		batch, err := w.parser.Next()
		if err != nil || batch == nil {
			j.lines, j.err = w.parser.Lines(), err
			return
		}
		w.inputs = batch.Batch
		selected, err := w.route(batch.Len, batch.Live, func(routed *txn.Routed) error { return w.keep(ctx, j, routed) })
		if err != nil {
			if j.err = context.Cause(ctx); j.err == nil {
				j.err = w.locate(err, batch)
			}
		}
		if bad, isRow := errors.AsType[*format.LineError](j.err); len(batch.Rejects) > 0 && (isRow || j.err == nil) {
			if first := w.firstReject(batch, j.first); !isRow || first.Line < bad.Line {
				j.err = first
			}
		}
		if j.err != nil {
			return
		}
		rows := batch.Len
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

// route passes the live rows of the batch to take, in one or more pieces.
func (w *worker) route(rows int, live vector.Mask, take func(*txn.Routed) error) (selected int, err error) {
	err = w.guard.InPieces(rows, live, func(live vector.Mask) error {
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
func (w *worker) locate(err error, batch *format.Batch) error {
	rows := batch.Len
	if !isRowError(err) {
		return err
	}
	row, err := firstBadRow(rows, err, func(first int) error {
		live := vector.NewMask(rows)
		live.SetRange(0, first)
		if batch.Live != nil {
			live.And(batch.Live)
		}
		_, err := w.route(rows, live, func(*txn.Routed) error { return nil })
		return err
	})
	if row == noRow {
		return err
	}
	line, _ := w.parser.Locate(row)
	return &format.LineError{Line: line, Err: err}
}

func (w *worker) firstReject(batch *format.Batch, firstChunk bool) *format.LineError {
	reject := slices.MinFunc(batch.Rejects, func(a, b format.Reject) int { return a.Line - b.Line })
	err := reject.Reason
	if reject.Column != format.NoColumn {
		err = inColumn(w.pipeline.mapping.inputs[reject.Column].name, err)
		if firstChunk && reject.Line == 1 && w.holdsNames(reject.Source) {
			err = fmt.Errorf(`%w; if this line holds the names of the fields, send the header "format: csv_with_names"`, err)
		}
	}
	return &format.LineError{Line: reject.Line, Err: err}
}

// holdsNames reports whether a word of a line is the name of a column.
func (w *worker) holdsNames(line []byte) bool {
	for word := range bytes.FieldsFuncSeq(line, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if w.pipeline.Table.Schema.Find(string(word)) >= 0 {
			return true
		}
	}
	return false
}
