package engine

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"tidemark/internal/cluster/consensus"
	"tidemark/internal/randsql"
	"tidemark/internal/storage"
	"tidemark/internal/vector"
)

var joinStrategies = []string{"AUTO", "BUCKET_SHUFFLE", "BROADCAST", "PARTITIONED"}

// TestRandomQueriesOnCluster compares the answers of three nodes, under each strategy, with those of a lone one.
func TestRandomQueriesOnCluster(t *testing.T) {
	const queries = 60
	for seed := range *randomDatabases {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			database, reference := randsql.NewDatabase(seed, 1), openTestDB(t, storage.Tuning{})
			reference.mustRun(strings.Join(database.Statements(), ";") + "; SET enable_optimizer = false")
			c, layouts := newTestCluster(t, 3, storage.Tuning{}), []randsql.Variant{randsql.Colocated}
			switch seed % 4 {
			case 1:
				layouts = []randsql.Variant{randsql.Repartitioned, randsql.Unreplicated}
			case 2:
				c.adjust = func(_ int, config *Config) { config.SpillRows = 5 }
			case 3:
				c, layouts = newTestCluster(t, 3, storage.TinyTuning()), []randsql.Variant{randsql.Indexed}
			}
			db := c.open()
			db.mustRun(strings.Join(database.Statements(layouts...), ";") + "; SET enable_runtime_filter_prune = false")
			for number := range uint64(queries) {
				q := database.Query(number)
				for turn, strategy := range joinStrategies {
					db.moveTo((int(number) + turn) % 3)
					db.mustRun("SET preferred_join_strategy = " + strategy)
					if fault := disagreement(q, db, reference); fault != nil {
						small := q.Reduce(func(q randsql.Query) bool { return disagreement(q, db, reference) != nil })
						t.Fatalf("%s, query %d: %v\nreduced: %s\n%v", strategy, number, fault, small.Tidemark, disagreement(small, db, reference))
					}
				}
			}
			c.awaitNoQueries()
		})
	}
}

// awaitNoQueries waits until no node takes part in a query.
func (c *testCluster) awaitNoQueries() {
	c.t.Helper()
	busy := func(n *testNode) bool { return n.engine != nil && n.engine.queries.Running() > 0 }
	for deadline := time.Now().Add(time.Minute); slices.ContainsFunc(c.nodes, busy); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatal("a node is still running its part of a query that has ended")
		}
	}
}

// fillSales makes 20,000 sales of 2,000 items, which lie in one colocation group, and the same items hashed otherwise.
func (db *testDB) fillSales(replicas int) {
	db.mustRun(fmt.Sprintf(`
		CREATE TABLE sales (item INT, n INT) DISTRIBUTED BY HASH(item) BUCKETS 6 PROPERTIES ("colocate_with" = "g", "replication_num" = "%d");
		CREATE TABLE items (item INT, price INT) UNIQUE KEY(item) DISTRIBUTED BY HASH(item) BUCKETS 6
			PROPERTIES ("colocate_with" = "g", "replication_num" = "%[1]d");
		CREATE TABLE prices (price INT, item INT) DISTRIBUTED BY HASH(price) BUCKETS 5 PROPERTIES ("replication_num" = "%[1]d");
		INSERT INTO sales SELECT number %% 2000, number FROM numbers("number" = "20000");
		INSERT INTO items SELECT number, number * 3 FROM numbers("number" = "2000");
		INSERT INTO prices SELECT price, item FROM items`, replicas))
}

const (
	salesByPrices = "SELECT count(*), sum(n + price) FROM sales JOIN [shuffle] prices ON sales.n = prices.item"
	salesAnswer   = "2000|7996000"
)

var exchangeLine = regexp.MustCompile(`EXCHANGE (SHUFFLE|BROADCAST)(?: BY (\S+))?.* rows=(\d+) .* moved=[1-9]`)

func TestEachStrategyMovesWhatItShould(t *testing.T) {
	db := openTestCluster(t, 3)
	db.fillSales(3)
	for _, c := range []struct{ from, strategy, moved string }{
		{"sales JOIN [shuffle] items ON sales.item = items.item", "COLOCATE", ""},
		{"sales JOIN [shuffle] prices ON sales.item = prices.item", "BUCKET_SHUFFLE", "SHUFFLE prices.item 2000"},
		{"sales JOIN [broadcast] prices ON sales.item = prices.item", "BROADCAST", "BROADCAST 6000"},
		{"sales LEFT JOIN [shuffle] prices ON sales.n = prices.item", "PARTITIONED", "SHUFFLE sales.n 20000 SHUFFLE prices.item 2000"},
		// The runtime filters of all three nodes reach the scans of the left side.
		{"sales JOIN [shuffle] prices ON sales.n = prices.item", "PARTITIONED", "SHUFFLE sales.n 2000 SHUFFLE prices.item 2000"},
	} {
		text, moved := db.mustRun("EXPLAIN ANALYZE SELECT sum(n * price) FROM "+c.from), ""
		for _, line := range exchangeLine.FindAllStringSubmatch(text, -1) {
			moved += " " + strings.Join(line[1:], " ")
		}
		if strings.Join(strings.Fields(moved), " ") != c.moved || !strings.Contains(text, "JOIN("+c.strategy+")") {
			t.Errorf("want %s, moving %q:\n%s", c.strategy, c.moved, text)
		}
	}
	for query, most := range map[string]int{"SELECT n % 4, avg(item) FROM sales GROUP BY 1": 3 * 4, "SELECT * FROM sales ORDER BY n LIMIT 5": 3 * 5} {
		text := db.mustRun("EXPLAIN ANALYZE " + query)
		if !regexp.MustCompile(fmt.Sprintf(`EXCHANGE .* rows=%d `, most)).MatchString(text) {
			t.Errorf("want %d rows exchanged:\n%s", most, text)
		}
	}
}

func TestFrontEndWithoutReplicasReadsAndChanges(t *testing.T) {
	c := newTestCluster(t, 3, storage.Tuning{})
	c.adjust = func(node int, config *Config) {
		if config.SpreadsAll = false; node == 2 {
			config.Cluster.Role = consensus.Observer
		}
	}
	db := c.open()
	db.moveTo(2)
	db.fillSales(1)
	db.mustRun(`CREATE MATERIALIZED VIEW by_tens AS SELECT item % 10 AS tens, sum(n) AS total FROM sales GROUP BY 1;
		UPDATE items SET price = price + 1 WHERE price < 30; DELETE FROM items WHERE price > 5000; DELETE FROM sales WHERE n >= 10000`)
	for _, c := range [][2]string{
		{salesByPrices, salesAnswer},
		{"SELECT price FROM items WHERE item = 7", "22"},
		{"SELECT count(*), sum(price) FROM items WHERE item IN (1, 2, 100, 101, 102, 1999)", "5|920"},
		{"SELECT sum(n) FROM sales WHERE item % 10 = 3 GROUP BY item % 10", "4998000"},
		{"SELECT count(*) FROM sales WHERE item = -1 AND item = 2", "0"},
	} {
		db.expectWords(c[0], c[1])
	}
	if text := db.mustRun("EXPLAIN ANALYZE SELECT item % 10, sum(n) FROM sales GROUP BY 1"); !strings.Contains(text, "(by_tens)") {
		t.Errorf("the view is not read:\n%s", text)
	}
}

func TestQueriesOutliveANodeOrFailWhole(t *testing.T) {
	db := openTestCluster(t, 3)
	db.fillSales(2)
	db.mustRun(`CREATE TABLE lone (k INT) DISTRIBUTED BY HASH(k) BUCKETS 6 PROPERTIES ("replication_num" = "1");
		INSERT INTO lone SELECT number FROM numbers("number" = "100")`)
	c := db.cluster
	master := c.master()
	db.moveTo(master)
	other := (master + 1) % 3
	var rounds atomic.Int32
	cut := make(chan struct{})
	go func() {
		defer close(cut)
		for rounds.Load() < 3 {
			time.Sleep(time.Millisecond)
		}
		c.network.Cut(c.nodes[other].host)
	}()
	for after := 0; after < 3; rounds.Add(1) {
		db.expectWords(salesByPrices, salesAnswer)
		select {
		case <-cut:
			after++
		default:
		}
	}
	db.expectFailure("SELECT count(*) FROM lone", "no live node has a complete replica")
	c.network.Heal(c.nodes[other].host)
	db.expectWords("SELECT count(*) FROM lone", "100")
	c.awaitNoQueries()
}

// A transfer changes rows of several nodes in one commit, so a query that mixed versions would see another total.
func TestQueriesSeeOneVersionOnAllNodes(t *testing.T) {
	db := openTestCluster(t, 3)
	db.mustRun(`CREATE TABLE ledger (account INT, amount BIGINT) DISTRIBUTED BY HASH(account) BUCKETS 6 PROPERTIES ("replication_num" = "1")`)
	var stop atomic.Bool
	var acknowledged atomic.Int64
	writer, done := db.another(), make(chan struct{})
	go func() {
		defer close(done)
		for i := 0; !stop.Load(); i++ {
			writer.answer(fmt.Sprintf("INSERT INTO ledger VALUES (%d, %d), (%d, -%[2]d)", i, i+1, i*7+1))
			acknowledged.Add(2)
		}
	}()
	for turn := 0; turn < 150 || acknowledged.Load() < 100 && !t.Failed(); turn++ {
		db.moveTo(turn % 3)
		least := acknowledged.Load()
		total, count, _ := strings.Cut(strings.TrimSpace(db.answer("SELECT sum0(amount), count(*) FROM ledger")), "|")
		if rows, _ := strconv.ParseInt(count, 10, 64); total != "0" || rows < least {
			t.Errorf("the total is %s over %s rows, of which there are at least %d", total, count, least)
		}
	}
	stop.Store(true)
	<-done
}

// stalledSink takes no rows until its statement ends.
type stalledSink struct {
	textSink
	ctx     context.Context
	reached chan struct{}
}

func (s *stalledSink) Rows(*vector.Batch) error {
	close(s.reached)
	<-s.ctx.Done()
	return context.Cause(s.ctx)
}

func TestSlowClientHoldsFragmentsBackUntilTheyAreCancelled(t *testing.T) {
	db := openTestCluster(t, 3)
	db.fillSales(3)
	const endless = "SELECT a.n, b.n, c.n FROM sales a, sales b, sales c"
	statements, err := db.session.Parse(endless)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	sink, ended := &stalledSink{ctx: ctx, reached: make(chan struct{})}, make(chan error)
	go func() {
		_, err := db.session.Execute(ctx, statements[0], sink)
		ended <- err
	}()
	select {
	case <-sink.reached:
	case err := <-ended:
		t.Fatal("the query ended before its first rows:", err)
	}
	db.another().expectWords(salesByPrices, salesAnswer) // the waiting fragments hold no slot
	cancel()
	if err := <-ended; err == nil || errors.Is(err, storage.ErrBehind) {
		t.Errorf("the cancelled query gave %v", err)
	}
	if rows := db.mustRun(endless + " LIMIT 3"); len(strings.Fields(rows)) != 3 {
		t.Errorf("got %s", rows)
	}
	db.cluster.awaitNoQueries()
}

func TestDisabledBackendIsReadOnlyForItsOwnTablets(t *testing.T) {
	db := openTestCluster(t, 3)
	db.fillSales(3)
	db.mustRun(`CREATE TABLE lone (k INT) DISTRIBUTED BY HASH(k) BUCKETS 6 PROPERTIES ("replication_num" = "1");
		INSERT INTO lone SELECT number FROM numbers("number" = "100");
		ALTER SYSTEM MODIFY BACKEND "1" SET ("disable_query" = "true")`)
	// Each node that is read sends one partial total.
	for table, nodes := range map[string]int{"sales": 2, "lone": 3} {
		text := db.mustRun("EXPLAIN ANALYZE SELECT count(*) FROM " + table)
		if !regexp.MustCompile(fmt.Sprintf(`EXCHANGE GATHER .* rows=%d `, nodes)).MatchString(text) {
			t.Errorf("want %d nodes to be read:\n%s", nodes, text)
		}
	}
}

func TestErrorsOnClusterAreThoseOfALoneNode(t *testing.T) {
	for _, db := range []*testDB{openTestDB(t, storage.TinyTuning()), openTestCluster(t, 3)} {
		db.mustRun(`CREATE TABLE wide (k INT, v LARGEINT) DISTRIBUTED BY HASH(k) BUCKETS 6;
			INSERT INTO wide SELECT number, (1 - number % 2 * 2) * 100000000000000000000000000000000000000 FROM numbers("number" = "60")`)
		// The sums of some nodes overflow, and the whole does not.
		db.expectWords("SELECT sum(v) FROM wide", "0")
		const twice = "FROM wide a JOIN [broadcast] (SELECT (SELECT c.k FROM wide c WHERE c.k % 2 = b.k % 2) AS k FROM wide b) d ON a.k = d.k"
		db.expectFailure("SELECT count(*) "+twice, "more than 1 row")
		db.expectWords("SELECT count(*) FROM wide WHERE k < 0 AND v = (SELECT v FROM wide)", "0")
	}
}
