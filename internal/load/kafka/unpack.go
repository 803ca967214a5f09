package kafka

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark/internal/memory"
	"tidemark/internal/sqlerr"
)

// messageBytes is what unpacking a message takes beside its bytes: a record, a pointer to it and its part of a Run.
const messageBytes = int64(unsafe.Sizeof(kgo.Record{})) + 40

var errRunFull = errors.New("the run is full")

// unpacker makes runs of a fetcher's responses. It lends the library its memory, and so can bound it.
type unpacker struct {
	options      kgo.ProcessFetchPartitionOpts
	decompressor kgo.Decompressor
	account      *memory.Account
	// held is charged for the current run.
	held int64
	// records is reused for every run, of which the current one has the first so many.
	records []kgo.Record
}

func (c *Client) newUnpacker(account *memory.Account) *unpacker {
	u := &unpacker{decompressor: c.client.OptValue(kgo.WithDecompressor).(kgo.Decompressor), account: account}
	u.options.Pools = []kgo.Pool{u}
	if c.config.committed {
		u.options.IsolationLevel = kgo.ReadCommitted()
	}
	return u
}

// unpack returns the messages from an offset on, or as many of them as it should hold at once.
func (u *unpacker) unpack(partition *kmsg.FetchResponseTopicPartition, offset int64) (_ Run, err error) {
	defer sqlerr.Recover(&err)
	u.options.Offset = offset
	unpacked, next := kgo.ProcessFetchPartition(u.options, partition, u, nil)
	if errors.Is(unpacked.Err, kgo.ErrMaxDecompress) {
		return Run{}, fmt.Errorf("a batch of messages decompresses to more than the limit of %d MiB", maxBatchBytes>>20)
	} else if unpacked.Err != nil && !errors.Is(unpacked.Err, errRunFull) {
		return Run{}, unpacked.Err
	}
	count := len(unpacked.Records)
	run := Run{Partition: partition.Partition, Values: make([][]byte, count), Offsets: make([]int64, count), Next: next}
	for i, record := range unpacked.Records {
		run.Values[i], run.Offsets[i] = record.Value, record.Offset
	}
	return run, nil
}

// Decompress implements kgo.Decompressor. The batches after an error are fetched again.
func (u *unpacker) Decompress(compressed []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if u.held > 2*u.account.Allowance() {
		return nil, errRunFull
	}
	batch, err := u.decompressor.Decompress(compressed, codec)
	if err != nil {
		return nil, err
	}
	return batch, u.hold(int64(len(batch)))
}

func (u *unpacker) hold(bytes int64) error {
	err := u.account.Grow(bytes)
	if err == nil {
		u.held += bytes
	}
	return err
}

// GetRecords implements kgo.PoolRecords, which has no way but a panic to refuse.
func (u *unpacker) GetRecords(n int) []kgo.Record {
	if err := u.hold(int64(n) * messageBytes); err != nil {
		panic(err)
	}
	if cap(u.records)-len(u.records) < n {
		u.records = make([]kgo.Record, 0, max(n, 2*cap(u.records)))
	}
	start := len(u.records)
	u.records = u.records[:start+n]
	return u.records[start : start+n : start+n]
}

// PutRecords implements kgo.PoolRecords.
func (*unpacker) PutRecords([]kgo.Record) {}

// release ends a run, which has been taken.
func (u *unpacker) release() {
	clear(u.records)
	u.account.Shrink(u.held)
	u.records, u.held = u.records[:0], 0
}

// rest gives up the memory that is kept between runs.
func (u *unpacker) rest() { u.records = nil }
