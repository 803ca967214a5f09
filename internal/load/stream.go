package load

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/format"
	"tidemark/internal/memory"
	"tidemark/internal/plan"
	"tidemark/internal/txn"
)

// Source is where a load's input comes from: a Stream, or else Messages.
type Source struct {
	Stream io.Reader
	// Messages returns the next messages, in a text format, or io.EOF.
	Messages func() (format.Messages, error)
	// Locate, if not nil, names the place of a message, counting from 1. It may run beside Messages.
	Locate func(message int) (unit string, number int)
	// Interrupt, if not nil, makes a read that is waiting fail. It is called when the load ends early.
	Interrupt func()
}

// watch interrupts the source if ctx ends before stop is called.
func (s *Source) watch(ctx context.Context) (stop func()) {
	if s.Interrupt == nil {
		return func() {}
	}
	done := make(chan struct{})
	prevent := context.AfterFunc(ctx, func() {
		defer close(done)
		s.Interrupt()
	})
	return func() {
		if !prevent() {
			<-done
		}
	}
}

// Stream is the load of one input into one table.
type Stream struct {
	Env     *plan.Env
	Table   *catalog.Table
	Options *Options
	// MaxRejected, if not nil, limits the number of rejected rows as well as their share.
	MaxRejected *int64
	Writer      *txn.Writer
	Account     *memory.Account
	Scratch     func() (format.ScratchFile, error)
	Workers     int
	// IdleTime is how long the input may pause before the load gives up its working memory.
	IdleTime time.Duration
}

// Counts says what became of a load's rows, and how long that took.
type Counts struct {
	Loaded, Rejected, Unselected int64
	// PlanTime is the time spent binding the rules, and WriteTime adding rows to the transaction.
	PlanTime, WriteTime time.Duration
}

// Run writes the good rows of the source, in order, and returns the first of the others. Too many of
// those are a *RejectedError. It reads on the calling goroutine, and no other that it starts outlives it.
func (s *Stream) Run(ctx context.Context, source Source) (Counts, []Rejection, error) {
	defer source.watch(ctx)()
	p := &pipeline{Stream: s, source: source}
	reader, empty, err := p.open(ctx)
	if err != nil || reader == nil {
		return Counts{}, nil, err
	}
	start, shape := time.Now(), reader.Shape()
	p.reader, p.shape, p.lines = reader, shape, shape.Lines
	if p.binding, err = s.Options.Rules.bind(s.Env, s.Table, shape); err != nil || empty {
		return Counts{}, nil, err
	}
	if p.counts.PlanTime = time.Since(start); p.binding.rule != nil {
		s.Writer.ResolveBy(p.binding.rule)
	}
	if err = p.run(ctx); err == nil {
		err = p.checkRejected(true)
	}
	return p.counts, p.rejections, err
}

// open also reports whether the input has no bytes. Only a text format then has a reader.
func (p *pipeline) open(ctx context.Context) (_ format.Reader, empty bool, err error) {
	s, source := p.Stream, p.source
	f, err := s.Options.NewFormat()
	if err != nil {
		return nil, false, err
	}
	if source.Stream == nil {
		reader, err := format.OpenMessages(ctx, f, source.Messages)
		return reader, false, err
	}
	if err := s.Account.Await(ctx, s.Options.Compression.Memory()); err != nil {
		return nil, false, err
	}
	stream, first := format.Decompress(s.Options.Compression, source.Stream), make([]byte, 1)
	n, err := io.ReadFull(stream, first)
	switch empty = errors.Is(err, io.EOF); {
	case err != nil && !empty:
		return nil, false, err
	case empty && formats[s.Options.Format].family == binaryFamily:
		return nil, true, nil
	case formats[s.Options.Format].family != binaryFamily:
		p.long = meterLongRows(ctx, stream, s.Account)
		stream = p.long
	}
	input := &format.Input{Stream: io.MultiReader(bytes.NewReader(first[:n]), stream), Scratch: s.Scratch, Account: s.Account}
	reader, err := f.Open(ctx, input)
	return reader, empty, err
}
