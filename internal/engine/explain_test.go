package engine

import (
	"regexp"
	"testing"

	"tidemark/internal/storage"
)

func TestExplain(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	if _, err := db.run(`
		CREATE TABLE sale (shop INT, day INT) DUPLICATE KEY(shop)
			PARTITION BY RANGE(day) (PARTITION early VALUES LESS THAN ("50"), PARTITION late VALUES LESS THAN ("100"))
			DISTRIBUTED BY HASH(shop) BUCKETS 3;
		CREATE TABLE shop (id INT, town INT) UNIQUE KEY(id) DISTRIBUTED BY HASH(id) BUCKETS 2;
		CREATE TABLE seen (id Int32, at DateTime, site Int8) ENGINE = ReplacingMergeTree PARTITION BY toYYYYMM(at) ORDER BY id;
		CREATE TABLE timed (at DateTime, site Int8) ENGINE = ReplacingMergeTree PARTITION BY (toYYYYMM(at), site) ORDER BY at;
		INSERT INTO seen VALUES (1, '2031-01-09', 1), (1, '2031-02-09', 1), (1, '2031-02-09', 2), (1, '2031-03-09', 1);
		INSERT INTO timed SELECT at, site FROM seen;
		INSERT INTO sale SELECT number % 20, number % 100 FROM numbers("number" = "1000");
		INSERT INTO shop SELECT number, number % 4 FROM numbers("number" = "20")`); err != nil {
		t.Fatal(err)
	}
	const sales = "SELECT day FROM sale JOIN shop ON shop = id"
	for _, c := range []struct {
		statement, pattern string
		absent             bool
	}{
		{statement: "EXPLAIN SELECT 1 FROM sale WHERE day > 60 AND shop = 1", pattern: `test.sale\(sale\) partitions=1/2 tablets=1/3`},
		{statement: "EXPLAIN SELECT 1 FROM seen WHERE at >= '2031-02-28 23:59:59'", pattern: `partitions=2/3`},
		{statement: "EXPLAIN SELECT 1 FROM seen WHERE toYYYYMM(at) = 203102", pattern: `partitions=1/3`},
		{statement: "EXPLAIN SELECT 1 FROM seen FINAL WHERE at < '2031-02-01' AND id = 1", pattern: `partitions=3/3 tablets=3/6 FINAL`},
		{statement: "EXPLAIN SELECT 1 FROM timed FINAL WHERE at < '2031-02-01'", pattern: `partitions=1/3 tablets=2/2 +[^F ]`},
		{statement: "EXPLAIN SELECT 1 FROM shop a GLOBAL JOIN shop b USING (id)", pattern: `\(BROADCAST\)`},
		{statement: "EXPLAIN " + sales, pattern: `INNER JOIN\(BROADCAST\)`},
		{statement: "EXPLAIN " + sales + " WHERE day < 50", pattern: `INNER JOIN\(BUCKET_SHUFFLE\)`},
		{statement: "EXPLAIN SELECT 1 FROM shop a JOIN shop b USING (id)", pattern: `\(COLOCATE\)`},
		{statement: "EXPLAIN SELECT 1 FROM sale JOIN [shuffle] shop ON day = town", pattern: `\(PARTITIONED\)`},
		{statement: "EXPLAIN SELECT 1 FROM sale FULL JOIN [broadcast] shop ON day = town", pattern: `FULL OUTER JOIN\(PARTITIONED\)`},
		{statement: "EXPLAIN SELECT 1 FROM sale JOIN shop ON day < town", pattern: `join op:`, absent: true},
		{statement: "EXPLAIN " + sales, pattern: `runtime filters`, absent: true},
		{statement: "EXPLAIN " + sales + " WHERE town = 1", pattern: `(?s)RF000 <- shop.id.*RF000 -> sale.shop`},
		{statement: "EXPLAIN SELECT 'a\\nb'", pattern: `'a\\nb'`},
		{statement: "EXPLAIN ANALYZE " + sales + " WHERE town = 1", pattern: `JOIN.*~250 rows; rows=250 time=[\d.]+ms memory=[1-9]\d*KiB`},
		{statement: "EXPLAIN ANALYZE " + sales + " WHERE town = 7", pattern: `test.sale.*never ran`},
		{statement: "EXPLAIN SELECT /*+ SET_VAR(runtime_filter_type = 0) */ day FROM sale JOIN shop ON shop = id WHERE town = 1", pattern: `runtime filters`, absent: true},
		{statement: "EXPLAIN SELECT /*+ SET_VAR(runtime_filter_type = 6) */ day FROM sale JOIN shop ON shop = id WHERE town = 1", pattern: `RF000\[bloom,min_max\] <-`},
		{statement: "EXPLAIN SELECT 1 FROM sale JOIN shop ON day < town", pattern: `(?s)RF000\[min_max\] <- shop.town.*RF000 -> sale.day`},
		{statement: "EXPLAIN SELECT 1 FROM sale JOIN shop ON day > town", pattern: `runtime filters`, absent: true},
		{statement: "EXPLAIN SELECT 1 FROM sale LEFT JOIN shop ON day < town", pattern: `-> sale.day`, absent: true},
		{statement: "EXPLAIN SELECT /*+ SET_VAR(runtime_filter_type = 11) */ 1 FROM sale JOIN shop ON day < town", pattern: `runtime filters`, absent: true},
		{statement: "EXPLAIN SELECT /*+ SET_VAR(disable_colocate_plan = true) */ 1 FROM shop a JOIN shop b USING (id)", pattern: `\(BUCKET_SHUFFLE\)`},
		{statement: "EXPLAIN SELECT /*+ ordered */ 1 FROM shop, sale WHERE shop = id", pattern: `ON shop.id = sale.shop`},
		{statement: "EXPLAIN SELECT /*+ LEADING(ordered sale) */ 1 FROM shop, sale WHERE shop = id", pattern: `ON sale.shop = shop.id`},
		{statement: "SET runtime_filter_mode = off; EXPLAIN " + sales + " WHERE town = 1", pattern: `runtime filters`, absent: true},
		{statement: "SET disable_join_reorder = 1; EXPLAIN SELECT 1 FROM shop, sale WHERE shop = id", pattern: `ON shop.id = sale.shop`},
	} {
		sink, err := db.run(c.statement)
		if got := sink.table(nil); err != nil || regexp.MustCompile(c.pattern).MatchString(got) == c.absent {
			t.Errorf("%+v: got %v\n%s", c, err, got)
		}
	}
}
