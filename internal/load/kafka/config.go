// Package kafka reads the partitions of a topic from exact offsets. It joins no consumer group, keeps no
// offset of its own, and never moves one to get past an error.
package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/internal/load"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// The names of the source's own properties. All others are ClientPrefix and a setting of librdkafka.
const (
	BrokersProperty      = "kafka_broker_list"
	TopicProperty        = "kafka_topic"
	PartitionsProperty   = "kafka_partitions"
	OffsetsProperty      = "kafka_offsets"
	DefaultStartProperty = ClientPrefix + "kafka_default_offsets"
	ClientPrefix         = "property."
)

// settings are those of the client that have an effect.
var settings = slices.Concat([]string{"kafka_default_offsets", "client.id", "isolation.level", "security.protocol"}, saslSettings, tlsSettings)

// hints are accepted and have no effect: they concern consumer groups, or tune librdkafka.
var hints = strings.Fields(`group.id enable.auto.commit auto.commit.interval.ms enable.auto.offset.store enable.partition.eof
	session.timeout.ms heartbeat.interval.ms max.poll.interval.ms partition.assignment.strategy client.rack
	fetch.min.bytes fetch.max.bytes fetch.wait.max.ms fetch.message.max.bytes max.partition.fetch.bytes message.max.bytes
	receive.message.max.bytes queued.min.messages queued.max.messages.kbytes socket.timeout.ms socket.keepalive.enable
	request.timeout.ms api.version.request broker.version.fallback`)

var topicSyntax = regexp.MustCompile(`^[-._A-Za-z0-9]{1,249}$`)

// Config says what to read, and how to reach it.
type Config struct {
	Topic string
	// Partitions is nil for all that the topic has, now or later.
	Partitions []int32

	committed bool // whether only committed transactions are read
	options   []kgo.Opt
}

// IsSecret reports whether a property's value must not be shown.
func IsSecret(name string) bool {
	return strings.HasSuffix(name, ".password") || strings.HasSuffix(name, ".key.pem")
}

// NewConfig checks a source's properties, whose names are in lower case, and reads the files that they name.
// No error quotes a secret.
func NewConfig(source map[string]string) (*Config, error) {
	client, err := clientSettings(source)
	if err != nil {
		return nil, err
	}
	c := &Config{Topic: source[TopicProperty]}
	if !topicSyntax.MatchString(c.Topic) {
		return nil, fmt.Errorf("%s must be the name of one topic, and is %s", TopicProperty, types.Quote(c.Topic))
	}
	brokers, badBrokers := parseBrokers(source[BrokersProperty])
	isolation, badIsolation := client.choice("isolation.level", "read_committed", "read_uncommitted")
	security, badSecurity := client.security()
	c.Partitions, err = ParsePartitions(source[PartitionsProperty])
	if err := errors.Join(badBrokers, err, badIsolation, badSecurity); err != nil {
		return nil, err
	}
	c.committed, c.options = isolation == 0, security
	c.options = append(c.options, kgo.SeedBrokers(brokers...), kgo.ClientID(cmp.Or(client["client.id"], "tidemark")))
	return c, kgo.ValidateOpts(c.options...)
}

// clientProperties has names without ClientPrefix.
type clientProperties map[string]string

func clientSettings(source map[string]string) (clientProperties, error) {
	client := clientProperties{}
	known := []string{BrokersProperty, TopicProperty, PartitionsProperty, OffsetsProperty}
	for _, setting := range slices.Concat(settings, hints) {
		known = append(known, ClientPrefix+setting)
	}
	for _, name := range slices.Sorted(maps.Keys(source)) {
		setting, ofClient := strings.CutPrefix(name, ClientPrefix)
		switch {
		case setting == "auto.offset.reset":
			return nil, fmt.Errorf("%s is not supported, since a job never skips messages; %s says where it starts", name, DefaultStartProperty)
		case !slices.Contains(known, name):
			return nil, fmt.Errorf("the Kafka property %s is not supported%s", types.Quote(name), sqlerr.Suggestion(name, known))
		case ofClient:
			client[setting] = source[name]
		}
	}
	return client, nil
}

// choice returns which of the keywords a setting is. The first is its default.
func (c clientProperties) choice(name string, keywords ...string) (int, error) {
	if c[name] == "" {
		return 0, nil
	}
	which, err := load.OneOf(c[name], keywords...)
	if err != nil {
		return 0, fmt.Errorf("%s%s: %w", ClientPrefix, name, err)
	}
	return which, nil
}

func splitList(list string) []string {
	items := strings.Split(list, ",")
	for i, item := range items {
		items[i] = strings.TrimSpace(item)
	}
	return items
}

func parseBrokers(list string) ([]string, error) {
	brokers := splitList(list)
	for i, broker := range brokers {
		host, port, err := net.SplitHostPort(broker)
		if number, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil || number == 0 || host == "" || strings.ContainsAny(host, "@/ ") {
			return nil, fmt.Errorf("%s must list brokers as host:port, and entry %d is not that", BrokersProperty, i+1)
		}
	}
	return brokers, nil
}

// ParsePartitions parses a list of numbers, in which none repeats. An empty text gives nil.
func ParsePartitions(list string) (partitions []int32, _ error) {
	if list == "" {
		return nil, nil
	}
	listed := map[uint64]bool{}
	for _, item := range splitList(list) {
		number, err := strconv.ParseUint(item, 10, 31)
		if err != nil || listed[number] {
			return nil, fmt.Errorf("%s must list distinct numbers, but has %s", PartitionsProperty, types.Quote(item))
		}
		partitions, listed[number] = append(partitions, int32(number)), true
	}
	return partitions, nil
}
