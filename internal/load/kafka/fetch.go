package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"tidemark/internal/memory"
	"tidemark/internal/sqlerr"
)

const (
	// A request asks for up to partitionBytes of each partition. The leaders share allFetchBytes.
	partitionBytes = 1 << 20
	allFetchBytes  = 8 << 20
	// fetchWait is how long a broker may hold a request for which it has nothing. One that answers with
	// nothing sooner is not asked again before fetchRest has passed.
	fetchWait = 500 * time.Millisecond
	fetchRest = 100 * time.Millisecond
)

// Run is consecutive messages of one partition. It may have none, and only pass offsets that hold none.
type Run struct {
	Partition int32
	Values    [][]byte
	Offsets   []int64
	// Next is the offset at which the partition's next run starts.
	Next int64
}

// Sink takes what is read. Any goroutine may use it.
type Sink struct {
	Runs chan<- Run
	// NoteEnd is told of the offset after the last that a partition can deliver now.
	NoteEnd func(partition int32, end int64)
	// Account is charged for what is read and not yet taken.
	Account *memory.Account
}

// Read delivers every partition in order, from its offset, until the context ends or there is an error.
//
// It sends its own fetch requests. The library's consumer would not tell how far it has got through
// offsets that hold no message, and moves an offset that is out of range.
func (c *Client) Read(ctx context.Context, offsets map[int32]int64, sink Sink) error {
	fetchers := make(map[int32]*fetcher)
	for partition, leader := range c.leaders {
		if fetchers[leader] == nil {
			fetchers[leader] = &fetcher{Client: c, sink: sink, leader: leader, offsets: make(map[int32]int64), unpacker: c.newUnpacker(sink.Account)}
		}
		f := fetchers[leader]
		f.partitions, f.offsets[partition] = append(f.partitions, partition), offsets[partition]
	}
	group, ctx := errgroup.WithContext(ctx)
	start := func(work func(context.Context) error) {
		group.Go(func() (err error) {
			defer sqlerr.Recover(&err)
			return work(ctx)
		})
	}
	for _, f := range fetchers {
		f.maxBytes = max(partitionBytes, allFetchBytes/int32(len(fetchers)))
		start(f.run)
	}
	start(c.watch)
	return group.Wait()
}

// fetcher reads the partitions that one broker leads.
type fetcher struct {
	*Client
	sink     Sink
	leader   int32
	maxBytes int32
	// partitions is in the order of asking. A full response leaves out the last, so the first goes there.
	partitions []int32
	offsets    map[int32]int64
	unpacker   *unpacker
}

func (f *fetcher) run(ctx context.Context) error {
	for ctx.Err() == nil {
		start := time.Now()
		response, err := f.client.Broker(int(f.leader)).RetriableRequest(ctx, f.request())
		if err != nil {
			return f.fault(err)
		}
		moved, err := f.deliverAll(ctx, response.(*kmsg.FetchResponse))
		if err != nil {
			return err
		}
		if !moved {
			f.unpacker.rest()
			Sleep(ctx, fetchRest-time.Since(start))
		}
		f.partitions = append(f.partitions[1:], f.partitions[0])
	}
	return ctx.Err()
}

func (f *fetcher) request() *kmsg.FetchRequest {
	topic := kmsg.NewFetchRequestTopic()
	topic.Topic, topic.TopicID = f.config.Topic, f.id
	for _, number := range f.partitions {
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = number, f.offsets[number], partitionBytes
		topic.Partitions = append(topic.Partitions, partition)
	}
	request := kmsg.NewPtrFetchRequest()
	request.Topics = []kmsg.FetchRequestTopic{topic}
	request.MinBytes, request.MaxBytes, request.MaxWaitMillis = 1, f.maxBytes, int32(fetchWait.Milliseconds())
	if f.config.committed {
		request.IsolationLevel = 1
	}
	return request
}

// deliverAll reports whether any partition's offset has moved.
func (f *fetcher) deliverAll(ctx context.Context, response *kmsg.FetchResponse) (moved bool, _ error) {
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		return false, f.fault(err)
	}
	if len(response.Topics) == 0 { // the client is over its quota
		return false, nil
	}
	partitions, size := response.Topics[0].Partitions, int64(0)
	for i := range partitions {
		size += int64(len(partitions[i].RecordBatches))
	}
	f.sink.Account.Charge(size)
	defer f.sink.Account.Shrink(size)
	for i := range partitions {
		partition := &partitions[i]
		offset, asked := f.offsets[partition.Partition]
		switch err := kerr.ErrorForCode(partition.ErrorCode); {
		case !asked:
			continue
		case errors.Is(err, kerr.OffsetOutOfRange):
			return false, f.outOfRange(ctx, partition.Partition, offset)
		case err != nil:
			return false, f.fault(fmt.Errorf("partition %d: %w", partition.Partition, err))
		case size == 0: // whatever offsets are left, compaction has emptied them
			f.sink.NoteEnd(partition.Partition, offset)
			continue
		case f.config.committed && partition.LastStableOffset >= 0:
			f.sink.NoteEnd(partition.Partition, partition.LastStableOffset)
		default:
			f.sink.NoteEnd(partition.Partition, partition.HighWatermark)
		}
		if err := f.deliver(ctx, partition, offset); err != nil {
			return false, err
		}
		moved = moved || f.offsets[partition.Partition] != offset
	}
	return moved, nil
}

func (f *fetcher) deliver(ctx context.Context, partition *kmsg.FetchResponseTopicPartition, offset int64) error {
	defer f.unpacker.release()
	run, err := f.unpacker.unpack(partition, offset)
	if err != nil {
		return fmt.Errorf("partition %d of topic '%s' cannot be read from offset %d on: %w", partition.Partition, f.config.Topic, offset, err)
	}
	if run.Next > offset {
		select {
		case f.sink.Runs <- run:
			f.offsets[run.Partition] = run.Next
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
