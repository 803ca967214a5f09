package engine

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"tidemark/internal/load/kafka/kafkatest"
)

func TestDutiesPassToTheNextMaster(t *testing.T) {
	c := newHastyCluster(t, all, all, all)
	broker, err := kafkatest.Start(1, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(broker.Close)
	var days atomic.Int64
	hasty := c.adjust
	c.adjust = func(at int, config *Config) {
		hasty(at, config)
		config.Clock = func() time.Time { return time.Date(2030, 1, 1+int(days.Load()), 12, 0, 0, 0, time.UTC) }
	}
	db := c.open()
	master := c.master()
	j := jobTest{db.on((master + 1) % 3), broker}
	j.mustRun(`SET GLOBAL time_zone = '+00:00';
		CREATE TABLE t (k INT NOT NULL, v INT) DUPLICATE KEY(k);
		CREATE MATERIALIZED VIEW total BUILD IMMEDIATE REFRESH AUTO ON COMMIT AS SELECT count(*) AS n FROM t;
		CREATE TABLE daily (d DATE NOT NULL) PARTITION BY RANGE(d) () DISTRIBUTED BY HASH(d) BUCKETS 1
		PROPERTIES ("dynamic_partition.time_unit" = "DAY", "dynamic_partition.end" = "1", "dynamic_partition.prefix" = "p");
		CREATE TABLE gone (k INT); DROP TABLE gone`)
	j.create("ON t", fromBeginning)
	j.produce(0, "1\t1", "2\t2")
	j.awaitAnswer("SELECT n FROM total", "2")
	j.awaitShown("Lag", `{"0":0}`)

	j.produce(0, "3\t3")
	c.stop(master)
	j.produce(0, "4\t4")
	days.Add(1)
	j.awaitKeys("1 2 3 4")
	j.awaitAnswer("SELECT n FROM total", "4")
	j.awaitAnswer(`SELECT max(PartitionName) FROM partitions("database" = "test", "table" = "daily")`, "p20300103")
	j.mustRun(`ADMIN SET FRONTEND CONFIG ("catalog_trash_expire_second" = "1")`)
	j.awaitAnswer("SHOW CATALOG RECYCLE BIN", "")

	// A master that hands over stops its duties, so none is done twice.
	c.start(master)
	c.nodes[c.master()].engine.StepDown()
	for k := 5; k <= 7; k++ {
		j.produce(0, fmt.Sprintf("%d\t0", k))
	}
	j.awaitKeys("1 2 3 4 5 6 7")
	j.awaitAnswer("SELECT n FROM total", "7")
}
