package engine

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"tidemark/internal/cluster/clustertest"
	"tidemark/internal/cluster/consensus"
	"tidemark/internal/storage"
	"tidemark/internal/system"
)

// testCluster is engines in one process, each with a disk of its own.
type testCluster struct {
	t       *testing.T
	network *clustertest.Network
	tuning  storage.Tuning
	// adjust, unless nil, edits the settings of each start.
	adjust func(node int, config *Config)
	nodes  []*testNode
}

type testNode struct {
	host   string
	config Config
	engine *Engine // nil while it is down
	joined bool
}

func newTestCluster(t *testing.T, size int, tuning storage.Tuning) *testCluster {
	c := &testCluster{t: t, network: clustertest.NewNetwork(t), tuning: tuning}
	for range size {
		c.add()
	}
	return c
}

// openTestCluster returns a session on the first of several nodes. db.moveTo takes it to another.
func openTestCluster(t *testing.T, size int) *testDB {
	t.Helper()
	return newTestCluster(t, size, storage.Tuning{}).open()
}

func (c *testCluster) open() *testDB {
	db := &testDB{t: c.t, cluster: c}
	c.t.Cleanup(c.stopAll)
	db.open()
	c.t.Cleanup(db.close)
	return db
}

// add returns the position of a new node, which is not started.
func (c *testCluster) add() int {
	c.nodes = append(c.nodes, &testNode{host: fmt.Sprint("node", len(c.nodes)+1), config: testConfig(c.tuning, 0)})
	return len(c.nodes) - 1
}

// wipe gives a node that is down an empty disk.
func (c *testCluster) wipe(at int) {
	c.nodes[at].config, c.nodes[at].joined = testConfig(c.tuning, 0), false
}

// tryStart joins a new node through one that is up, if there is any.
func (c *testCluster) tryStart(at int) (err error) {
	node, through := c.nodes[at], ""
	if !node.joined {
		if up := slices.IndexFunc(c.nodes, func(n *testNode) bool { return n.engine != nil }); up >= 0 {
			through = c.nodes[up].host
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	config := node.config
	config.SpreadsAll = true
	config.Cluster, config.Starting = c.network.Config(node.host, through), ctx
	config.Address = system.Address{Host: node.host, QueryPort: 9030, HTTPPort: 8030}
	if testing.Verbose() {
		config.Logger = slog.New(slog.NewTextHandler(c.t.Output(), nil)).With("on", node.host)
	}
	if c.adjust != nil {
		c.adjust(at, &config)
	}
	node.engine, err = Open(config)
	node.joined = node.joined || err == nil
	return err
}

func (c *testCluster) start(at int) {
	c.t.Helper()
	if err := c.tryStart(at); err != nil {
		c.t.Fatal(err)
	}
}

// stagger only saves time: nodes that stand for election at the same moment split the vote, and wait for the next.
const stagger = 100 * time.Millisecond

// startAll returns the first node's engine. Members start together, since each waits for a majority.
func (c *testCluster) startAll() *Engine {
	c.t.Helper()
	var starting sync.WaitGroup
	for at, node := range c.nodes {
		if node.engine == nil && node.joined {
			starting.Go(func() {
				time.Sleep(time.Duration(len(c.nodes)-1-at) * stagger)
				if err := c.tryStart(at); err != nil {
					c.t.Error(err)
				}
			})
		}
	}
	starting.Wait()
	for at, node := range c.nodes {
		if node.engine == nil {
			c.start(at)
		}
	}
	return c.nodes[0].engine
}

func (c *testCluster) stop(at int) {
	if node := c.nodes[at]; node.engine != nil {
		if err := node.engine.Close(); err != nil {
			c.t.Error(err)
		}
		node.engine = nil
	}
}

// stopAll stops the master last, so that no other waits for one.
func (c *testCluster) stopAll() {
	for at := range c.nodes {
		if !c.isMaster(at) {
			c.stop(at)
		}
	}
	for at := range c.nodes {
		c.stop(at)
	}
}

func (c *testCluster) log(at int) *consensus.Log { return c.nodes[at].engine.node.Log() }

func (c *testCluster) isMaster(at int) bool {
	if c.nodes[at].engine == nil {
		return false
	}
	_, err := c.log(at).MasterTerm()
	return err == nil
}

// master waits until a node is that, and returns its position.
func (c *testCluster) master() int {
	c.t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		for at := range c.nodes {
			if c.isMaster(at) {
				return at
			}
		}
	}
	c.t.Fatal("no node became the master")
	return -1
}

// moveTo has the current session go on at another node. It must not be in a transaction.
func (db *testDB) moveTo(at int) {
	db.engine = db.cluster.nodes[at].engine
	if s := db.session; s.engine != db.engine {
		s.engine, s.templates, s.shape = db.engine, nil, nil
	}
}

// confirm has the current node catch up, for a test that looks at it by other means than a statement.
func (db *testDB) confirm() {
	db.t.Helper()
	if err := db.engine.node.Log().Confirm(db.t.Context()); err != nil {
		db.t.Fatal(err)
	}
}

const threeReplicas = `  "replication_allocation" = "tag.location.default: 3"`

// withoutReplicas takes from SHOW CREATE the one property that a cluster adds.
var withoutReplicas = strings.NewReplacer("\nPROPERTIES (\n"+threeReplicas+"\n)", "", ",\n"+threeReplicas, "", threeReplicas+",\n", "")

func mismatchOnCluster(got string, r record) string {
	if strings.HasPrefix(r.sql, "SHOW CREATE") {
		got = withoutReplicas.Replace(got)
	}
	return mismatch(got, cmp.Or(r.clusterRows, r.rows))
}

// nodeScripts read the history, which each node keeps for itself. Their statements all go to one that is not the master.
var nodeScripts = []string{"grant_tables", "history", "visibility"}

var scriptBackends = flag.Int("script-backends", 0, "run TestScriptsOnCluster on one front end and so many back ends")

// TestScriptsOnCluster runs the scripts on three nodes, whose tables have three replicas. Statements go to each in turn.
func TestScriptsOnCluster(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.test")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no scripts: %v", err)
	}
	// A cluster mostly waits, so more run at once than t.Parallel would allow.
	var running errgroup.Group
	running.SetLimit(8)
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".test")
		running.Go(func() error {
			t.Run(name, func(t *testing.T) { playOnCluster(t, path, slices.Contains(nodeScripts, name)) })
			return nil
		})
	}
	_ = running.Wait() // each reports to its own test
}

func playOnCluster(t *testing.T, path string, onOneNode bool) {
	var db *testDB
	if *scriptBackends > 0 {
		db = openSplitCluster(t, *scriptBackends, storage.Tuning{})
	} else {
		db = openTestCluster(t, 3)
	}
	for turn, r := range readScript(t, path) {
		if onOneNode {
			turn = 1
		}
		if db.engine = db.session.engine; db.session.transaction == nil {
			db.moveTo(turn % len(db.cluster.nodes))
		}
		if *scriptBackends > 0 && r.clusterRows != "" && strings.Contains(r.sql, "backends()") { // it lists three nodes
			continue
		}
		if fault := db.play(r); fault != "" {
			t.Errorf("%s:%d: on node %d: %s\n%s", path, r.line, db.engine.node.Log().Self(), r.sql, fault)
		}
	}
}
