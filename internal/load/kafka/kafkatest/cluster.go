// Package kafkatest runs a Kafka cluster in the process, on loopback, for tests and benchmarks.
package kafkatest

import (
	"context"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Topic is the one that every cluster starts with.
const Topic = "events"

// Cluster is running brokers, whose connections can be cut.
type Cluster struct {
	*kfake.Cluster
	// Producer sends each record to the partition that it names.
	Producer *kgo.Client

	mu          sync.Mutex
	connections []net.Conn
	refusing    bool
}

// Start starts a cluster. Its producer gets the client options.
func Start(partitions int32, brokerOptions []kfake.Opt, clientOptions ...kgo.Opt) (_ *Cluster, err error) {
	c := new(Cluster)
	listen := kfake.ListenFn(func(network, address string) (net.Listener, error) {
		inner, err := net.Listen(network, address)
		return listener{inner, c}, err
	})
	if c.Cluster, err = kfake.NewCluster(slices.Concat(brokerOptions, []kfake.Opt{listen, kfake.SeedTopics(partitions, Topic)})...); err != nil {
		return nil, err
	}
	if c.Producer, err = c.NewProducer(clientOptions...); err != nil {
		c.Cluster.Close()
		return nil, err
	}
	return c, nil
}

// NewProducer returns another client like Producer, which the caller must close.
func (c *Cluster) NewProducer(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(c.ListenAddrs()...), kgo.DefaultProduceTopic(Topic), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MaxBufferedRecords(1 << 17), kgo.AlwaysRetryEOF(),
	}, options...)...)
}

// Close stops the producer and the brokers.
func (c *Cluster) Close() {
	c.Producer.Close()
	c.Cluster.Close()
}

// Brokers returns a value for kafka_broker_list.
func (c *Cluster) Brokers() string { return strings.Join(c.ListenAddrs(), ",") }

// Produce returns once a partition has the messages.
func (c *Cluster) Produce(ctx context.Context, partition int32, messages ...string) error {
	records := make([]*kgo.Record, len(messages))
	for i, message := range messages {
		records[i] = &kgo.Record{Partition: partition, Value: []byte(message)}
	}
	return c.Producer.ProduceSync(ctx, records...).FirstErr()
}

// Disconnect cuts every connection. If it is refusing, it also cuts new ones until the next call.
func (c *Cluster) Disconnect(refusing bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, connection := range c.connections {
		_ = connection.Close() // it may be closed already
	}
	c.connections, c.refusing = nil, refusing
}

type listener struct {
	net.Listener
	cluster *Cluster
}

func (l listener) Accept() (net.Conn, error) {
	connection, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := l.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.refusing {
		return connection, connection.Close()
	}
	c.connections = append(c.connections, connection)
	return connection, nil
}
