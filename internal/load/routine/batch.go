package routine

import (
	"context"
	"fmt"
	"io"
	"maps"
	"sort"
	"sync"
	"time"

	"tidemark/internal/format"
	"tidemark/internal/load/kafka"
	"tidemark/internal/sqlerr"
)

const (
	// quietTime without a message ends a batch that has read all there is.
	quietTime = 100 * time.Millisecond
	// A chunk ends at either of these.
	chunkBytes    = 1 << 20
	chunkMessages = 1 << 16
	// maxSpans ends a batch whose offsets have very many gaps.
	maxSpans = 1 << 18
)

// feed reads a job's partitions in the background.
type feed struct {
	// runs is closed once err is set.
	runs chan kafka.Run
	err  error
	stop context.CancelFunc
	// rest, if not nil, is what no batch has taken of the last run.
	rest *kafka.Run
}

func (r *runner) startFeed(ctx context.Context, client *kafka.Client) *feed {
	ctx, stop := context.WithCancel(ctx)
	f := &feed{runs: make(chan kafka.Run), stop: stop}
	offsets, sink := r.job.Progress.Offsets, kafka.Sink{Runs: f.runs, NoteEnd: r.status.noteEnd, Account: r.Budget.NewAccount()}
	go func() {
		defer close(f.runs)
		defer sink.Account.Close()
		defer sqlerr.Recover(&f.err)
		f.err = client.Read(ctx, offsets, sink)
	}()
	return f
}

func (f *feed) close() {
	f.stop()
	for f.await() == nil {
		f.rest = nil
	}
}

// await returns once there is something for a batch to take, or else why there never will be.
func (f *feed) await() error {
	if f.rest == nil {
		run, open := <-f.runs
		if !open {
			return f.err
		}
		f.rest = &run
	}
	return nil
}

// batch takes messages from a feed until it reaches one of its limits.
type batch struct {
	feed                  *feed
	status                *status
	deadline              time.Time
	maxMessages, maxBytes int64

	// offsets follow the messages that have been taken.
	offsets         map[int32]int64
	messages, bytes int64

	mu    sync.Mutex // guards spans
	spans []span
}

// span is messages that follow each other in the batch and in their partition, up to the next span.
type span struct {
	first     int64 // counts the batch's messages from 0
	offset    int64
	partition int32
}

func (r *runner) newBatch(feed *feed) *batch {
	return &batch{
		feed: feed, status: r.status, offsets: maps.Clone(r.job.Progress.Offsets),
		deadline: time.Now().Add(r.settings.interval()), maxMessages: r.settings.maxMessages, maxBytes: r.settings.maxBytes,
	}
}

// next returns more messages, or io.EOF. A feed that fails only ends the batch, whose messages are good.
func (b *batch) next(ctx context.Context) (format.Messages, error) {
	for b.messages < b.maxMessages && b.bytes < b.maxBytes && len(b.spans) < maxSpans && time.Now().Before(b.deadline) {
		if b.feed.rest != nil {
			if messages := b.take(); len(messages) > 0 {
				return messages, nil
			}
			continue
		}
		select {
		case run, open := <-b.feed.runs:
			if !open {
				return nil, io.EOF
			}
			b.feed.rest = &run
		case <-time.After(quietTime):
			if b.status.reached(b.offsets) {
				return nil, io.EOF
			}
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return nil, io.EOF
}

// take takes a chunk from the start of the feed's rest.
func (b *batch) take() format.Messages {
	b.mu.Lock()
	defer b.mu.Unlock()
	run, n := b.feed.rest, 0
	most, lastByte := int(min(int64(len(run.Values)), b.maxMessages-b.messages, chunkMessages)), min(b.bytes+chunkBytes, b.maxBytes)
	for ; n < most && b.bytes < lastByte; n++ {
		if n == 0 || run.Offsets[n] != run.Offsets[n-1]+1 {
			b.spans = append(b.spans, span{first: b.messages + int64(n), offset: run.Offsets[n], partition: run.Partition})
		}
		b.bytes += int64(len(run.Values[n]))
	}
	messages := run.Values[:n:n]
	b.messages += int64(n)
	if run.Values, run.Offsets = run.Values[n:], run.Offsets[n:]; len(run.Values) > 0 {
		b.offsets[run.Partition] = run.Offsets[0]
	} else {
		b.offsets[run.Partition], b.feed.rest = run.Next, nil
	}
	return messages
}

// locate is a load.Source's Locate. Any goroutine may call it.
func (b *batch) locate(message int) (unit string, number int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	index := int64(message - 1)
	s := b.spans[sort.Search(len(b.spans), func(i int) bool { return b.spans[i].first > index })-1]
	return fmt.Sprintf("partition %d, offset", s.partition), int(s.offset + index - s.first)
}
