package load

import (
	"context"
	"slices"

	"tidemark/internal/format"
	"tidemark/internal/function"
	"tidemark/internal/txn"
	"tidemark/internal/vector"
)

// worker decodes, maps and routes chunks on one goroutine.
type worker struct {
	pipeline *pipeline
	decoder  format.Decoder
	mapper   *Mapper
	filler   filler
	sifter   sifter
	// inputs is the decoder's batch as the mapper takes it. rest marks the rows that are yet to be routed.
	inputs vector.Batch
	rest   vector.Mask
	// share bounds the strings that are computed at once, and what they may add to a waiting job.
	share int
	guard *function.Guard
}

func (p *pipeline) newWorker(ctx context.Context) (*worker, error) {
	decoder, err := p.reader.NewDecoder(&p.binding.request)
	if err != nil {
		return nil, err
	}
	w := &worker{
		pipeline: p,
		decoder:  decoder,
		mapper:   p.binding.NewMapper(p.Writer),
		filler:   filler{binding: p.binding},
		share:    p.Account.WorkingBytes(min(p.Workers, maxWorkers)),
	}
	w.guard = w.mapper.guard(w.share, func() error { return context.Cause(ctx) }, func() error { return p.Account.AwaitTurn(ctx) })
	return w, nil
}

func (w *worker) close() { w.decoder.Close() }

func (w *worker) process(ctx context.Context, j *job) {
	if j.chunk == nil {
		return
	}
	chunk := j.chunk
	defer chunk.Release()
	j.chunk = nil // the job may be kept longer than its reservation
	if w.mapper.mapping.givesCounted() {
		w.mapper.numberer.awaitEarlier = func() error { return j.awaitTurn(ctx) }
	}
	w.decoder.Reset(chunk)
	for j.err == nil {
		batch, err := w.decoder.Next()
		if err != nil || batch == nil {
			j.lines, j.err = w.decoder.Lines(), err
			return
		}
		if batch.Len > 0 {
			j.err = w.processBatch(ctx, j, batch)
		}
		if w.report(j, batch); ctx.Err() != nil {
			j.err = context.Cause(ctx)
		}
	}
}

// processBatch gives a job the good rows of a batch, and adds the others to the batch's rejects.
func (w *worker) processBatch(ctx context.Context, j *job, batch *format.Batch) error {
	w.inputs = vector.Batch{Columns: w.filler.fill(w.decoder, batch), Len: batch.Len}
	j.unselected += w.pardon(batch)
	w.rest = w.rest.CopyOfLive(batch.Live, batch.Len)
	for live := batch.Live; ; live = slices.Clone(w.rest) {
		piece := vector.Batch{Columns: w.inputs.Columns, Len: batch.Len, Live: live}
		err := w.route(&piece, func(routed *txn.Routed, selected int) error {
			j.loaded, j.unselected = j.loaded+selected, j.unselected+piece.Count()-selected
			if piece.Live != nil {
				w.rest.AndNot(piece.Live)
			}
			return w.keep(ctx, j, routed)
		})
		if !isRowError(err) || ctx.Err() != nil {
			return err
		}
		rejects := len(batch.Rejects)
		var failure error
		w.mapper.onTrial(func() { failure = w.sift(batch, w.rest.Rows(nil)) })
		if failure != nil {
			return failure
		}
		if len(batch.Rejects) == rejects { // no row fails alone
			return err
		}
		w.rest.And(batch.Live)
	}
}

// keep gives rows to a job. One that outgrows its reservation waits for its turn and adds them.
func (w *worker) keep(ctx context.Context, j *job, routed *txn.Routed) error {
	j.routed = append(j.routed, routed)
	if j.routedBytes += routed.Size(); j.routedBytes <= int(j.cost)+w.share {
		return nil
	}
	if err := j.awaitTurn(ctx); err != nil {
		return err
	}
	return w.pipeline.addRouted(j)
}

// route maps the live rows of inputs in one or more pieces, each of which it makes the live ones.
// take gets what a piece comes to, and how many rows that is.
func (w *worker) route(inputs *vector.Batch, take func(routed *txn.Routed, selected int) error) error {
	return w.guard.InPieces(inputs.Len, inputs.Live, func(live vector.Mask) error {
		inputs.Live = live
		routed, selected, err := w.mapper.route(inputs)
		if err != nil {
			return err
		}
		return take(routed, selected)
	})
}
