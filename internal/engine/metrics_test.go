package engine

import (
	"testing"

	"tidemark/internal/storage"
)

// metric returns the sum over a metric's labels.
func (db *testDB) metric(name string) (sum float64) {
	families, err := db.engine.Metrics().Gather()
	if err != nil {
		db.t.Fatal(err)
	}
	for _, family := range families {
		if family.GetName() == MetricPrefix+"_"+name {
			for _, metric := range family.GetMetric() {
				sum += metric.GetGauge().GetValue() + metric.GetCounter().GetValue()
			}
		}
	}
	return sum
}

func TestCacheReadsAreCounted(t *testing.T) {
	db := openTestDB(t, storage.Tuning{BlockRows: 4})
	db.mustRun(`CREATE TABLE t (k INT, v INT); INSERT INTO t SELECT number, number % 3 FROM numbers("number" = "4000"); ADMIN COMPACT TABLE t`)
	db.restart()
	const scan = "SELECT count(*) FROM t WHERE k % 5 = v"
	db.mustRun(scan)
	hits, misses := db.metric("cache_hits_total"), db.metric("cache_misses_total")
	db.mustRun(scan)
	if laterHits, laterMisses := db.metric("cache_hits_total"), db.metric("cache_misses_total"); misses == 0 || laterHits == hits || laterMisses != misses {
		t.Errorf("a cold scan left %g hits and %g misses, and a warm one %g and %g", hits, misses, laterHits, laterMisses)
	}
}

func TestAJobsBatchesAndLagAreReported(t *testing.T) {
	j := newJobTest(t, 1, nil)
	j.create("ON t", fromBeginning)
	j.produce(0, "1\t1")
	j.awaitKeys("1")
	j.produce(0, "bad\t2")
	j.awaitShown("State", "PAUSED")
	const list = "SELECT job_name, table_name, state, loaded_rows, rejected_rows FROM information_schema.loads"
	if got := j.mustRun(list); got != "j|t|COMMITTED|1|0\nj|t|FAILED|0|1" {
		t.Errorf("the loads are\n%s", got)
	}
	if lag := j.metric("job_lag_messages"); lag != 1 {
		t.Errorf("the lag is %g", lag)
	}
}
