package routine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/format"
	"tidemark/internal/load"
	"tidemark/internal/txn"
	"tidemark/internal/types"
)

// windowBatches times max_batch_rows is the number of rows over which bad ones are counted.
const windowBatches = 10

// writing is a batch on its way into a transaction.
type writing struct {
	*runner
	batch *batch
	tx    *txn.Txn
	// progress is the job's, with what has been written so far.
	progress    catalog.Progress
	firstReject string
	// counts are of this batch alone.
	counts load.Counts
}

// loadBatch commits the feed's next messages, or none of them.
func (r *runner) loadBatch(ctx context.Context, feed *feed) error {
	tx, target, err := r.begin()
	if err != nil {
		return err
	}
	defer tx.Abort()
	began := time.Now()
	w := &writing{runner: r, batch: r.newBatch(feed), tx: tx, progress: r.job.Progress}
	if w.progress.RecentRows >= windowBatches*r.settings.maxMessages {
		w.progress.RecentRows, w.progress.RecentRejected = 0, 0
	}
	if target.table != nil {
		err = w.writeAll(ctx, target.table)
	} else {
		err = w.writeByName(ctx, target.database)
	}
	if err == nil {
		err = w.finish(ctx)
	}
	if err != nil {
		r.failedBatches++
	}
	if w.batch.messages > 0 {
		r.RecordBatch(r.job, began, w.counts, err)
	}
	return err
}

func (w *writing) finish(ctx context.Context) error {
	p, most := &w.progress, w.settings.maxRejectedShare
	if w.firstReject != "" && float64(p.RecentRejected)/float64(p.RecentRows) > most {
		return w.tooManyRejected(fmt.Sprintf("max_filter_ratio is %g", most))
	}
	if p.Offsets, p.Bytes = w.batch.offsets, p.Bytes+w.batch.bytes; w.batch.messages > 0 {
		p.Batches++
	}
	if err := w.commit(ctx, w.tx, *p); err != nil {
		return err
	}
	w.status.forgive()
	return nil
}

func (w *writing) tooManyRejected(limit string) error {
	return fmt.Errorf("%s (too many filtered rows: %d of %d, where %s)", w.firstReject, w.progress.RecentRejected, w.progress.RecentRows, limit)
}

// count fails once there are too many bad rows.
func (w *writing) count(written Written) error {
	p := &w.progress
	p.Loaded, p.Rejected, p.Unselected = p.Loaded+written.Loaded, p.Rejected+written.Rejected, p.Unselected+written.Unselected
	c := &w.counts
	c.Loaded, c.Rejected, c.Unselected = c.Loaded+written.Loaded, c.Rejected+written.Rejected, c.Unselected+written.Unselected
	p.RecentRows, p.RecentRejected = p.RecentRows+written.Loaded+written.Rejected, p.RecentRejected+written.Rejected
	if written.Rejected == 0 {
		return nil
	}
	w.firstReject = cmp.Or(w.firstReject, written.FirstReject)
	if w.status.noteRejects(written); p.RecentRejected > w.settings.maxRejected {
		return w.tooManyRejected(fmt.Sprintf("max_error_number is %d", w.settings.maxRejected))
	}
	return nil
}

func (w *writing) write(ctx context.Context, table *catalog.Table, source load.Source) error {
	written, err := w.Write(ctx, &Load{
		Job: w.job, Txn: w.tx, Table: table, Options: &w.settings.options, Source: source,
		MaxRejected: w.settings.maxRejected - w.progress.RecentRejected,
	})
	return cmp.Or(w.count(written), err)
}

func (w *writing) writeAll(ctx context.Context, table *catalog.Table) error {
	reading, interrupt := context.WithCancel(ctx)
	defer interrupt()
	next := func() (format.Messages, error) { return w.batch.next(reading) }
	return w.write(ctx, table, load.Source{Messages: next, Locate: w.batch.locate, Interrupt: interrupt})
}

// share is one table's messages, without its name.
type share struct {
	payloads format.Messages
	// numbers count them among all of the batch, from 1.
	numbers []int
}

// shareBytes is what a message takes in a share beside its payload.
const shareBytes = 32

// writeByName writes messages of the form table|payload. It holds them all until the batch ends, so that
// the tables take turns at the transaction, and ends the batch early to bound that.
func (w *writing) writeByName(ctx context.Context, database *catalog.Database) error {
	account := w.Budget.NewAccount()
	defer account.Close()
	shares := make(map[string]*share)
	var strays strays
	for number := 1; account.Peak() < 4*account.Allowance(); {
		messages, err := w.batch.next(ctx)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		size := messages.Size()
		if err := account.Await(ctx, int64(size+shareBytes*len(messages))); err != nil {
			return err
		}
		// A message would hold on to all that was fetched with it, such as keys and aborted messages.
		copies := make([]byte, 0, size)
		for _, message := range messages {
			name, payload, named := bytes.Cut(message, []byte("|"))
			if named && shares[string(name)] == nil && database.Tables[string(name)] != nil {
				shares[string(name)] = new(share)
			}
			if s := shares[string(name)]; named && s != nil {
				copies = append(copies, payload...)
				s.payloads, s.numbers = append(s.payloads, slices.Clip(copies[len(copies)-len(payload):])), append(s.numbers, number)
			} else if len(message) > 0 {
				strays.add(w.batch, number, message)
			}
			number++
		}
	}
	if strays.count > 0 {
		log := w.LogRejections(w.job.Owner, strays.first, strays.count)
		if err := w.count(Written{Counts: load.Counts{Rejected: strays.count}, FirstReject: strays.first[0].String(), ErrorLog: log}); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(shares)) {
		if err := w.write(ctx, database.Tables[name], shares[name].source(w.batch)); err != nil {
			return fmt.Errorf("table '%s': %w", name, err)
		}
	}
	return nil
}

func (s *share) source(b *batch) load.Source {
	rest := s.payloads
	next := func() (format.Messages, error) {
		if len(rest) == 0 {
			return nil, io.EOF
		}
		n := 0
		for size := 0; n < min(len(rest), chunkMessages) && size < chunkBytes; n++ {
			size += len(rest[n])
		}
		chunk := rest[:n]
		rest = rest[n:]
		return chunk, nil
	}
	return load.Source{Messages: next, Locate: func(message int) (string, int) { return b.locate(s.numbers[message-1]) }}
}

// strays are the messages that name no table of the database.
type strays struct {
	count int64
	first []load.Rejection
}

func (s *strays) add(b *batch, number int, message []byte) {
	if s.count++; s.count > load.MaxRejections {
		return
	}
	rejection := load.Rejection{Reason: "the message does not start with a table's name and '|'", Source: load.Shorten(message)}
	if name, _, named := bytes.Cut(message, []byte("|")); named {
		rejection.Reason = "there is no table " + types.Quote(string(name))
	}
	rejection.Unit, rejection.Line = b.locate(number)
	s.first = append(s.first, rejection)
}
