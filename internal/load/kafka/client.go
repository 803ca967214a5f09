package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// requestPatience bounds a request for metadata or offsets, with its retries.
	requestPatience = 20 * time.Second
	// maxBatchBytes is the limit on what a producer's batch decompresses to.
	maxBatchBytes = 64 << 20
)

// BrokerError is a failure to reach or use the brokers, which may pass by itself.
type BrokerError struct{ error }

func (e BrokerError) Unwrap() error { return e.error }

// ErrChanged says that the topic has other partitions or leaders than when the client connected.
var ErrChanged = errors.New("the topic's partitions have changed")

// Client is connected to a topic as it is at one time.
type Client struct {
	config *Config
	client *kgo.Client
	admin  *kadm.Client
	layout
}

// layout is a topic's identity, and the leaders of the partitions to read.
type layout struct {
	id      kadm.TopicID
	leaders map[int32]int32
}

// Connect finds the topic's partitions. The caller must close the client.
func (c *Config) Connect(ctx context.Context) (*Client, error) {
	// The caller retries at length, and tells the user meanwhile.
	client, err := kgo.NewClient(slices.Concat(c.options, []kgo.Opt{
		kgo.WithContext(ctx), kgo.DisableClientMetrics(), kgo.MaxDecompressBatchBytes(maxBatchBytes), kgo.MetadataMinAge(time.Second),
		kgo.RequestRetries(2), kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }),
	})...)
	if err != nil {
		return nil, err
	}
	connected := &Client{config: c, client: client, admin: kadm.NewClient(client)}
	if connected.layout, err = connected.describe(ctx); err != nil {
		client.Close()
		return nil, err
	}
	return connected, nil
}

// Close closes the connections.
func (c *Client) Close() { c.client.Close() }

// TopicID tells the topic from another of the same name. It is empty if the brokers are too old to.
func (c *Client) TopicID() string {
	if c.id == (kadm.TopicID{}) {
		return ""
	}
	return c.id.String()
}

func (c *Client) fault(err error) error {
	return BrokerError{fmt.Errorf("cannot read the Kafka topic '%s': %w", c.config.Topic, err)}
}

func (c *Client) describe(ctx context.Context) (layout, error) {
	ctx, cancel := context.WithTimeout(ctx, requestPatience)
	defer cancel()
	metadata, err := c.admin.Metadata(ctx, c.config.Topic)
	topic := metadata.Topics[c.config.Topic]
	if err = cmp.Or(err, topic.Err); err != nil {
		return layout{}, c.fault(err)
	}
	partitions := c.config.Partitions
	if partitions == nil {
		partitions = topic.Partitions.Numbers()
	}
	found := layout{id: topic.ID, leaders: make(map[int32]int32)}
	for _, number := range partitions {
		switch partition, exists := topic.Partitions[number]; {
		case !exists:
			return layout{}, c.fault(fmt.Errorf("it has no partition %d", number))
		case partition.Leader < 0:
			return layout{}, c.fault(fmt.Errorf("partition %d has no leader", number))
		default:
			found.leaders[number] = partition.Leader
		}
	}
	return found, nil
}

// Locate returns the offset at which each partition starts.
func (c *Client) Locate(ctx context.Context, startOf func(partition int32) Start) (map[int32]int64, error) {
	offsets, lists := make(map[int32]int64), make(map[Start]map[int32]int64)
	for partition := range c.leaders {
		start := startOf(partition)
		if start.kind == atOffset {
			offsets[partition] = start.value
			continue
		}
		if lists[start] == nil {
			list, err := c.list(ctx, start)
			if err != nil {
				return nil, err
			}
			lists[start] = list
		}
		offsets[partition] = lists[start][partition]
	}
	return offsets, nil
}

// Ends returns the offset after the last that each partition can deliver now.
func (c *Client) Ends(ctx context.Context) (map[int32]int64, error) {
	return c.list(ctx, Start{kind: atEnd})
}

// list returns the offset of one place in every partition.
func (c *Client) list(ctx context.Context, place Start) (_ map[int32]int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestPatience)
	defer cancel()
	var listed kadm.ListedOffsets
	switch topic := c.config.Topic; {
	case place.kind == atBeginning:
		listed, err = c.admin.ListStartOffsets(ctx, topic)
	case place.kind == atTime:
		listed, err = c.admin.ListOffsetsAfterMilli(ctx, place.value, topic)
	case c.config.committed:
		listed, err = c.admin.ListCommittedOffsets(ctx, topic)
	default:
		listed, err = c.admin.ListEndOffsets(ctx, topic)
	}
	offsets := make(map[int32]int64)
	for partition := range c.leaders {
		one, found := listed.Lookup(c.config.Topic, partition)
		if !found || one.Err != nil || one.Offset < 0 {
			return nil, c.fault(cmp.Or(one.Err, err, fmt.Errorf("the broker gave no offset for partition %d", partition)))
		}
		offsets[partition] = one.Offset
	}
	return offsets, nil
}

// outOfRange describes an offset that a partition's leader has refused.
func (c *Client) outOfRange(ctx context.Context, partition int32, offset int64) error {
	first, badFirst := c.list(ctx, Start{kind: atBeginning})
	end, badEnd := c.Ends(ctx)
	if err := cmp.Or(badFirst, badEnd); err != nil {
		return err
	}
	return fmt.Errorf("offset %d is out of range for partition %d of topic '%s', which begins at %d and ends at %d; "+
		"say where to go on with ALTER ROUTINE LOAD, %s and %s",
		offset, partition, c.config.Topic, first[partition], end[partition], PartitionsProperty, OffsetsProperty)
}

// watch returns ErrChanged once the layout is out of date.
func (c *Client) watch(ctx context.Context) error {
	const interval = 2 * time.Second
	for Sleep(ctx, interval) {
		now, err := c.describe(ctx)
		if err != nil {
			return err
		}
		if now.id != c.id || !maps.Equal(now.leaders, c.leaders) {
			return ErrChanged
		}
	}
	return ctx.Err()
}

// Sleep reports whether the time passed before the context ended.
func Sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
