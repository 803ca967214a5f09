package engine

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/cluster/consensus"
	"tidemark/internal/load"
	"tidemark/internal/storage"
	"tidemark/internal/txn"
)

var (
	clusterSeeds  = flag.Int("cluster-seeds", 1, "histories in TestClusterWritesUnderFaults")
	clusterFaults = flag.Int("cluster-faults", 4, "faults in each of those histories")
)

// fate is what a client was told of a write.
type fate uint8

const (
	refused fate = iota
	acknowledged
	unknown
)

func fateOf(err error) fate {
	if err == nil {
		return acknowledged
	} else if errors.Is(err, consensus.ErrUnknownOutcome) {
		return unknown
	}
	return refused
}

// deed is one write. It adds rows with its id to the table t, or appends its id to the trail of a key, or both.
type deed struct {
	id, rows int
	key      int // -1: none
	fate     fate
	// erased is the fate of the DELETE of its rows, which is refused if there was none.
	erased     fate
	call, done int64
}

// sighting is a trail as a query saw it.
type sighting struct {
	key        int
	trail      []string
	call, done int64
}

// ordeal is clients that write through any node of a cluster, while nodes lose power and are cut off.
type ordeal struct {
	*testDB
	// using is held for reading by each statement on a node, and for writing while that is down.
	using     []sync.RWMutex
	clock     atomic.Int64
	successes atomic.Int64

	mu        sync.Mutex
	deeds     []*deed
	sightings []sighting
}

const trailKeys = 4

// on runs work in a new session on any node that is up.
func (o *ordeal) on(random *rand.Rand, work func(*testDB) error) error {
	at := random.IntN(len(o.using))
	for ; !o.using[at].TryRLock(); at = (at + 1) % len(o.using) {
		time.Sleep(time.Millisecond)
	}
	defer o.using[at].RUnlock()
	db := &testDB{t: o.t, engine: o.cluster.nodes[at].engine}
	db.session = db.engine.NewSession("root", "127.0.0.1")
	db.session.database = "test"
	defer db.session.Detach()
	err := work(db)
	if err != nil && strings.Contains(err.Error(), "internal error") {
		o.t.Error(err)
	} else if err != nil && testing.Verbose() {
		o.t.Logf("on node %d: %v", at+1, err)
	}
	return err
}

func (o *ordeal) try(random *rand.Rand, format string, args ...any) (text string, _ error) {
	err := o.on(random, func(db *testDB) error {
		sink, err := db.run(fmt.Sprintf(format, args...))
		text = sink.table(nil)
		return err
	})
	return text, err
}

// insist repeats a step, as a connector does, until it succeeds.
func (o *ordeal) insist(what string, step func() error) {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if err := step(); err == nil {
			return
		} else if time.Now().After(deadline) {
			o.t.Errorf("%s: %v", what, err)
			return
		}
	}
}

// loadOnce sends a labelled load until it is known to have arrived, and commits it if it was pre-committed.
func (o *ordeal) loadOnce(random *rand.Rand, d *deed, twoPhase bool) {
	var body strings.Builder
	for n := range d.rows {
		fmt.Fprintf(&body, "%d,%d,%d\n", d.id/50, d.id, n)
	}
	label := fmt.Sprint("load", d.id)
	o.insist(label, func() error {
		err := o.on(random, func(db *testDB) error {
			request := db.loadOf()
			request.Label, request.TwoPhase = label, twoPhase
			_, err := db.session.Load(o.t.Context(), request, load.Source{Stream: strings.NewReader(body.String())})
			return err
		})
		if clash, used := errors.AsType[*txn.LabelError](err); used && clash.Status != txn.Prepare {
			return nil
		}
		return err
	})
	o.insist(label, func() error {
		if !twoPhase {
			return nil
		}
		err := o.on(random, func(db *testDB) error { return db.endLoad(label, true) })
		if err != nil && strings.Contains(err.Error(), "is already visible") {
			return nil
		}
		return err
	})
}

// act does one thing. Mine has the client's earlier deeds.
func (o *ordeal) act(random *rand.Rand, mine []*deed) []*deed {
	call := o.clock.Add(1)
	d := &deed{id: int(call), call: call, key: -1}
	rows, key := []int{1, 3, 150}[random.IntN(3)], random.IntN(trailKeys)
	insert := fmt.Sprintf("INSERT INTO t SELECT %d, %d, number FROM numbers('number' = '%d')", d.id/50, d.id, rows)
	appendTo := []string{
		"UPDATE trails SET trail = concat(trail, ' %[2]d') WHERE k = %[1]d",
		"UPDATE trails SET trail = concat(trail, ' %[2]d') WHERE k + 0 = %[1]d",
		"INSERT INTO trails (k, trail) VALUES (%[1]d, '') ON DUPLICATE KEY UPDATE trail = concat(trail, ' %[2]d')",
	}[random.IntN(3)]
	var err error
	switch kind := random.IntN(12); {
	case kind < 2:
		d.rows = rows
		_, err = o.try(random, "%s", insert)
	case kind < 6:
		d.key = key
		_, err = o.try(random, appendTo, key, d.id)
	case kind == 6:
		d.rows, d.key = rows, key
		_, err = o.try(random, "BEGIN; %s; %s; COMMIT", insert, fmt.Sprintf(appendTo, key, d.id))
	case kind < 9:
		d.rows = rows
		o.loadOnce(random, d, kind == 8)
	case kind == 9 && len(mine) > 0:
		if victim := mine[random.IntN(len(mine))]; victim.fate == acknowledged && victim.erased == refused {
			_, err = o.try(random, "DELETE FROM t WHERE id = %d", victim.id)
			victim.erased = fateOf(err)
		}
		return mine
	default:
		if text, err := o.try(random, "SELECT trail FROM trails WHERE k = %d", key); err == nil {
			o.mu.Lock()
			defer o.mu.Unlock()
			o.sightings = append(o.sightings, sighting{key: key, trail: strings.Fields(text), call: call, done: o.clock.Add(1)})
		}
		return mine
	}
	if d.fate, d.done = fateOf(err), o.clock.Add(1); err == nil {
		o.successes.Add(1)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.deeds = append(o.deeds, d)
	return append(mine, d)
}

// awaitWrites returns once some more have been acknowledged.
func (o *ordeal) awaitWrites(more int64) {
	wanted := o.successes.Load() + more
	o.insist("writes do not resume", func() error {
		if o.successes.Load() < wanted {
			return errors.New("too few succeed")
		}
		return nil
	})
}

// losePower restarts some nodes with what their disks had synced at one moment.
func (o *ordeal) losePower(nodes ...int) {
	c := o.cluster
	for _, at := range nodes {
		c.network.Cut(c.nodes[at].host)
	}
	var restarting sync.WaitGroup
	for _, at := range nodes {
		node := c.nodes[at]
		disk := node.config.FS.(*vfs.MemFS).CrashClone(vfs.CrashCloneCfg{})
		restarting.Go(func() {
			o.using[at].Lock()
			defer o.using[at].Unlock()
			c.stop(at)
			node.config.FS = disk
			c.network.Heal(node.host)
			if err := c.tryStart(at); err != nil {
				panic(err) // the clients would find no engine
			}
		})
	}
	restarting.Wait()
}

func (o *ordeal) disturb(random *rand.Rand, round int) {
	c, victim := o.cluster, random.IntN(len(o.using))
	if random.IntN(2) == 0 {
		victim = c.master()
	}
	if round%2 == 0 { // a rewrite, which goes on through the fault
		next := []string{"VARCHAR(20)", "INT"}[round/2%2]
		_, _ = o.try(random, "ALTER TABLE t MODIFY COLUMN n %s", next)
		_, _ = o.try(random, "ALTER TABLE trails MODIFY COLUMN spare %s", next)
	}
	switch round % 4 {
	case 0, 2:
		o.losePower(victim)
	case 1:
		c.network.Cut(c.nodes[victim].host)
		o.awaitWrites(10)
		c.network.Heal(c.nodes[victim].host)
	case 3:
		o.losePower(0, 1, 2)
	}
}

func (o *ordeal) checkRows(text string) {
	counts := map[string]string{}
	for _, line := range strings.Fields(text) {
		id, count, _ := strings.Cut(line, "|")
		counts[id] = count
	}
	for _, d := range o.deeds {
		got, present := counts[strconv.Itoa(d.id)]
		delete(counts, strconv.Itoa(d.id))
		must, mustNot := d.rows > 0 && d.fate == acknowledged && d.erased == refused, d.fate == refused || d.erased == acknowledged
		if present && (mustNot || got != fmt.Sprintf("%[1]d|%[1]d", d.rows)) || !present && must {
			o.t.Errorf("the write %+v has left the rows %q", *d, got)
		}
	}
	if len(counts) > 0 {
		o.t.Errorf("nobody wrote %v", counts)
	}
}

// checkTrail finds the order of a key's writes in its trail. Every answer must agree with that order, and so must time.
func (o *ordeal) checkTrail(key int, trail []string, rows string) {
	var made []*deed
	places := map[*deed]int{}
	for _, d := range o.deeds {
		place := slices.Index(trail, strconv.Itoa(d.id))
		if d.key != key {
			continue
		} else if place >= 0 {
			made, places[d] = append(made, d), place
		}
		hasRows := strings.Contains("\n"+rows, fmt.Sprintf("\n%d|", d.id))
		if place >= 0 && d.fate == refused || place < 0 && d.fate == acknowledged || d.rows > 0 && d.erased == refused && hasRows != (place >= 0) {
			o.t.Errorf("the write %+v has place %d in its trail, and rows: %t", *d, place, hasRows)
		}
	}
	if len(made)+1 != len(trail) {
		o.t.Errorf("%d writes made the trail %v", len(made), trail)
	}
	for _, d := range made {
		for _, later := range made {
			if d.fate == acknowledged && d.done < later.call && places[d] > places[later] {
				o.t.Errorf("the write %+v took effect after %+v", *d, *later)
			}
		}
	}
	for _, s := range o.sightings {
		if s.key != key {
			continue
		}
		stale := slices.ContainsFunc(made, func(d *deed) bool { return d.fate == acknowledged && d.done < s.call && places[d] >= len(s.trail) })
		goesBack := slices.ContainsFunc(o.sightings, func(e sighting) bool { return e.key == key && e.done < s.call && len(e.trail) > len(s.trail) })
		if stale || goesBack || len(s.trail) > len(trail) || !slices.Equal(s.trail, trail[:len(s.trail)]) {
			o.t.Errorf("a query saw %+v of the trail %v", s, trail)
		}
	}
}

// TestClusterWritesUnderFaults has three nodes with replicas, and an observer with none.
func TestClusterWritesUnderFaults(t *testing.T) {
	for seed := range uint64(*clusterSeeds) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { runOrdeal(t, seed, false) })
	}
}

// TestMovingReplicasUnderFaults has four back ends, one of which is always being emptied, and a log that is cut often.
func TestMovingReplicasUnderFaults(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*clusterSeeds) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { runOrdeal(t, seed, true) })
	}
}

// reshuffle gives the tables another count of replicas, and one back end a tag that none of them wants.
func (o *ordeal) reshuffle(random *rand.Rand, round int) {
	count := []int{1, 3, 2}[random.IntN(3)]
	if round%4 == 1 { // writes must go on while a node is cut off
		count = 3
	}
	for _, statement := range []string{
		`ALTER SYSTEM MODIFY BACKEND "1", "2", "3", "4" SET ("tag.location" = "default")`,
		fmt.Sprintf(`ALTER SYSTEM MODIFY BACKEND "%d" SET ("tag.location" = "idle")`, 1+random.IntN(4)),
		fmt.Sprintf(`ALTER TABLE t SET ("replication_num" = "%d")`, count),
		fmt.Sprintf(`ALTER TABLE trails SET ("replication_num" = "%d")`, count),
	} {
		o.insist(statement, func() error { _, err := o.try(random, "%s", statement); return err })
	}
	if round%4 == 1 {
		o.insist("the replicas are not made", func() error {
			return o.checkNoRows(random, "SHOW REPLICA STATUS FROM t WHERE Status != 'OK'", "SHOW REPLICA STATUS FROM trails WHERE Status != 'OK'")
		})
	}
	o.awaitWrites(int64(random.IntN(30)))
}

func runOrdeal(t *testing.T, seed uint64, moving bool) {
	c := newTestCluster(t, 4, []storage.Tuning{busyTuning(), {}}[seed%2])
	for _, node := range c.nodes {
		node.config.FS = vfs.NewCrashableMem()
	}
	c.adjust = func(at int, config *Config) {
		if config.Cluster.Timeout = 300 * time.Millisecond; moving {
			config.Cluster.SnapshotEntries = 64
		} else if at == 3 {
			config.Cluster.Role = consensus.Observer
		}
	}
	o, random := &ordeal{testDB: c.open(), using: make([]sync.RWMutex, 4)}, rand.New(rand.NewPCG(seed, 0))
	for _, statement := range []string{
		"CREATE TABLE IF NOT EXISTS t (era INT NOT NULL, id INT, n INT) DUPLICATE KEY (era, id) AUTO PARTITION BY LIST (era) () DISTRIBUTED BY RANDOM BUCKETS 2",
		"CREATE TABLE IF NOT EXISTS trails (k INT, trail STRING, spare INT) UNIQUE KEY (k) DISTRIBUTED BY HASH (k) BUCKETS 3",
		fmt.Sprintf("INSERT IGNORE INTO trails SELECT number, 'start', 0 FROM numbers('number' = '%d')", trailKeys),
	} {
		o.insist(statement, func() error { _, err := o.try(random, "%s", statement); return err })
	}
	var clients sync.WaitGroup
	var over atomic.Bool
	for client := range uint64(8) {
		clients.Go(func() {
			random, mine := rand.New(rand.NewPCG(seed, client+1)), []*deed(nil)
			for ; !over.Load(); time.Sleep(5 * time.Millisecond) {
				mine = o.act(random, mine)
			}
		})
	}
	for round := 0; round < *clusterFaults && !t.Failed(); round++ {
		if o.awaitWrites(25); moving {
			o.reshuffle(random, round)
		}
		o.disturb(random, round)
	}
	o.awaitWrites(25)
	over.Store(true)
	clients.Wait()

	read := func(query string) (text string) {
		o.insist(query, func() (err error) { text, err = o.try(random, "%s", query); return err })
		return text
	}
	rows := read("SELECT id, count(*), count(DISTINCT n) FROM t GROUP BY id")
	o.checkRows(rows)
	for key := range trailKeys {
		o.checkTrail(key, strings.Fields(read(fmt.Sprint("SELECT trail FROM trails WHERE k = ", key))), rows)
	}
	o.insist("the cluster does not come to rest", func() error { return o.checkAtRest(random) })
	t.Logf("%d of %d writes were acknowledged", o.successes.Load(), len(o.deeds))
}

// checkAtRest fails unless the replicas are equal, the rewrites have ended, and no node keeps rows that were not committed.
func (o *ordeal) checkAtRest(random *rand.Rand) error {
	err := o.checkNoRows(random,
		"SHOW REPLICA STATUS FROM t WHERE Status != 'OK'", "SHOW REPLICA STATUS FROM trails WHERE Status != 'OK'",
		"SHOW REPLICA CHECKSUMS FROM t WHERE Status != 'OK'", "SHOW REPLICA CHECKSUMS FROM trails WHERE Status != 'OK'",
		"SHOW ALTER TABLE COLUMN WHERE State != 'FINISHED'")
	return cmp.Or(err, o.cluster.checkNothingWaits())
}

func (o *ordeal) checkNoRows(random *rand.Rand, statements ...string) error {
	for _, statement := range statements {
		if text, err := o.try(random, "%s", statement); err != nil || text != "" {
			return errors.Join(fmt.Errorf("%s gives %q", statement, text), err)
		}
	}
	return nil
}

func (c *testCluster) checkNothingWaits() error {
	for _, node := range c.nodes {
		if node.engine == nil {
			continue
		}
		if waiting := node.engine.node.Store().Shipments(); len(waiting) > 0 {
			return fmt.Errorf("%s keeps the shipments %v", node.host, waiting)
		}
	}
	return nil
}
