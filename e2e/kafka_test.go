package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"tidemark/internal/load/kafka/kafkatest"
)

func TestKafkaJobLoadsEveryMessageOnce(t *testing.T) {
	dir := t.TempDir()
	loadThroughKills(t, start(t, dir), 8, func(n *node) *node {
		n.signal(os.Kill)
		return start(t, dir)
	})
}

// loadThroughKills has messages flow in bursts, small and large, while servers are killed and the brokers drop their
// connections. kill returns the node to ask from then on.
func loadThroughKills(t *testing.T, n *node, kills int, kill func(*node) *node) {
	const partitions = 4
	cluster, err := kafkatest.Start(partitions, nil)
	check(t, err)
	defer cluster.Close()
	n.execute("CREATE DATABASE d", "CREATE TABLE d.t (id BIGINT, pad STRING) DUPLICATE KEY(id) DISTRIBUTED BY HASH(id) BUCKETS 3",
		fmt.Sprintf(`CREATE ROUTINE LOAD d.j ON t PROPERTIES ("max_batch_interval" = "1") FROM KAFKA ("kafka_broker_list" = "%s",
			"kafka_topic" = "%s", "property.kafka_default_offsets" = "OFFSET_BEGINNING")`, cluster.Brokers(), kafkatest.Topic))

	storm, calm := context.WithCancel(t.Context())
	defer calm()
	var background errgroup.Group
	var produced int64
	background.Go(func() error {
		for ; storm.Err() == nil; time.Sleep(rand.N(200 * time.Millisecond)) {
			messages := make([]string, 1<<rand.N(15))
			for i := range messages {
				messages[i], produced = fmt.Sprintf("%d\t%x", produced, rand.Uint64()), produced+1
			}
			if err := cluster.Produce(t.Context(), rand.Int32N(partitions), messages...); err != nil {
				return err
			}
		}
		return nil
	})
	background.Go(func() error {
		for ; storm.Err() == nil; time.Sleep(rand.N(time.Second)) {
			cluster.Disconnect(false)
		}
		return nil
	})

	loaded := func() (rows, last int64) {
		var distinct int64
		check(t, n.db.QueryRow("SELECT count(*), count(DISTINCT id), coalesce(max(id), 0) FROM d.t").Scan(&rows, &distinct, &last))
		if rows != distinct {
			t.Fatalf("%d rows have %d ids", rows, distinct)
		}
		time.Sleep(10 * time.Millisecond)
		return rows, last
	}
	for range kills {
		before, _ := loaded()
		seen := before
		eventually(t, "a batch to commit", func() bool { seen, _ = loaded(); return seen > before })
		time.Sleep(rand.N(300 * time.Millisecond))
		n = kill(n)
		if rows, _ := loaded(); rows < seen {
			t.Fatalf("%d rows were visible, and %d are left", seen, rows)
		}
	}
	calm()
	check(t, background.Wait())
	// Were any batch still to come again, it would come before these.
	for partition := range int32(partitions) {
		check(t, cluster.Produce(t.Context(), partition, fmt.Sprintf("%d\tlast", produced)))
		produced++
	}
	eventually(t, "every message", func() bool { rows, last := loaded(); return rows == produced && last == produced-1 })
}
