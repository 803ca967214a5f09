package load

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/bench/internal/engine"
	"tidemark/bench/internal/suite"
)

const (
	topic      = "events"
	partitions = 2
	// patience is how long a job may go without loading a row.
	patience = time.Minute
)

// sendByKafka fills a topic of a broker in this process, and then times a job until it has loaded all of it.
func sendByKafka(e *engine.Engine, t suite.Table, file string) (result engine.Result, err error) {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, topic))
	if err != nil {
		return result, err
	}
	defer broker.Close()
	if err := produce(broker.ListenAddrs(), file); err != nil {
		return result, err
	}
	start := time.Now()
	_, err = e.Query(fmt.Sprintf(`CREATE ROUTINE LOAD job ON %s PROPERTIES ("max_batch_interval" = "1") FROM KAFKA ("kafka_broker_list" = "%s",
		"kafka_topic" = "%s", "property.kafka_default_offsets" = "OFFSET_BEGINNING")`, t.Name, strings.Join(broker.ListenAddrs(), ","), topic))
	if err != nil {
		return result, err
	}
	err = awaitRows(e, t)
	result.Elapsed = time.Since(start)
	_, stopErr := e.Query("STOP ROUTINE LOAD FOR job")
	return result, errors.Join(err, stopErr)
}

func awaitRows(e *engine.Engine, t suite.Table) error {
	for last, changed := "", time.Now(); last != t.Rows; time.Sleep(20 * time.Millisecond) {
		switch rows, err := t.Count(e); {
		case err != nil:
			return err
		case rows != last:
			last, changed = rows, time.Now()
		case time.Since(changed) > patience:
			return fmt.Errorf("the job has stopped at %s rows of %s", rows, t.Rows)
		}
	}
	return nil
}

// produce sends each line of a file as a message.
func produce(brokers []string, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.DefaultProduceTopic(topic))
	if err != nil {
		return err
	}
	defer client.Close()
	var sent kgo.FirstErrPromise
	lines := bufio.NewScanner(file)
	for lines.Scan() {
		client.Produce(context.Background(), kgo.SliceRecord(bytes.Clone(lines.Bytes())), sent.Promise())
	}
	return errors.Join(lines.Err(), sent.Err())
}
