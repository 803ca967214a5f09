package engine

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"tidemark/internal/access"
	"tidemark/internal/cluster/consensus"
	"tidemark/internal/cluster/rpc"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage"
)

// newHastyCluster elects, and gives up on a master, in a third of the usual time.
func newHastyCluster(t *testing.T, roles ...consensus.Role) *testCluster {
	t.Parallel()
	c := newTestCluster(t, len(roles), storage.Tuning{})
	c.adjust = func(at int, config *Config) {
		if config.Cluster.Timeout = time.Second; at < len(roles) {
			config.Cluster.Role = roles[at]
		}
	}
	return c
}

const all = consensus.All

// on returns a new session of root on a node.
func (db *testDB) on(at int) *testDB {
	db.t.Helper()
	e := db.cluster.nodes[at].engine
	session, err := e.Login(db.t.Context(), "root", "127.0.0.1", nil)
	if err != nil {
		db.t.Fatal(err)
	}
	session.database = "test"
	return &testDB{t: db.t, engine: e, session: session, cluster: db.cluster}
}

func (c *testCluster) expectRefusal(at int, reason string, adjust func(*Config)) {
	c.t.Helper()
	usual := c.adjust
	defer func() { c.adjust = usual }()
	c.adjust = func(at int, config *Config) {
		usual(at, config)
		adjust(config)
	}
	if err := c.tryStart(at); err == nil || !strings.Contains(err.Error(), reason) {
		c.t.Errorf("node %d: got %v, want %s", at+1, err, reason)
	}
}

func TestEveryRoleIsListedAndServes(t *testing.T) {
	db := newHastyCluster(t, consensus.Frontend, all, consensus.Observer, consensus.Backend).open()
	db.on(2).expect("SELECT Name, Host, EditLogPort, Role, Alive, CurrentConnected FROM frontends()",
		"node_1|node1|9010|FOLLOWER|true|No\nnode_2|node2|9010|FOLLOWER|true|No\nnode_3|node3|9010|OBSERVER|true|Yes")
	db.on(2).mustRun("CREATE TABLE t (k INT, v INT) UNIQUE KEY(k) DISTRIBUTED BY HASH(k) BUCKETS 3")
	db.expect("SELECT BackendId, Host, HeartbeatPort, HttpPort, TabletNum FROM backends()", "2|node2|9050|8030|3\n4|node4|9050|8030|3")
	for at := range 4 {
		db.on(at).mustRun(fmt.Sprintf("INSERT INTO t VALUES (%d, 1)", at))
		db.on((at+1)%4).expect("SELECT sum(v) FROM t", fmt.Sprint(at+1))
	}
}

func TestAlterSystem(t *testing.T) {
	c := newHastyCluster(t, all, all, all, consensus.Observer)
	db := c.open()
	db.mustRun(`ALTER SYSTEM ADD FOLLOWER "node9:9010"; ALTER SYSTEM ADD BACKEND "node5:9050", "node2:9050" PROPERTIES ("tag.location" = "east")`)
	db.mustRun(`ALTER SYSTEM MODIFY BACKEND "3" SET ("disable_query" = "true")`)
	c.start(c.add())
	db.on(1).expect("SELECT BackendId, Tag, Status FROM backends() WHERE BackendId > 1", `2|{"location" : "east"}|{"isQueryDisabled":false,"isLoadDisabled":false}
3|{"location" : "default"}|{"isQueryDisabled":true,"isLoadDisabled":false}
5|{"location" : "east"}|{"isQueryDisabled":false,"isLoadDisabled":false}`)
	for statement, reason := range map[string]string{
		`ADD BACKEND "node6"`:                              "host:port",
		`DROP BACKEND "node4:9050"`:                        "no backend",
		`DROP FOLLOWER "node4:9010"`:                       "no follower",
		`MODIFY BACKEND "2" SET ("tag.location" = "a, b")`: "must be a letter",
		`MODIFY BACKEND "2" SET ("disable_lod" = "true")`:  "disable_load",
		`MODIFY BACKEND "2" SET ("disable_load" = "1")`:    "true or false",
		fmt.Sprintf(`DROP FOLLOWER "%d"`, c.master()+1):    "is the master",
	} {
		db.expectFailure("ALTER SYSTEM "+statement, reason)
	}

	// A node whose tablets have nowhere to go stays.
	db.mustRun(`CREATE TABLE t (k INT) PROPERTIES ("replication_allocation" = "tag.location.east: 2"); ALTER SYSTEM DECOMMISSION BACKEND "node5:9050"`)
	db.expect("SELECT BackendId FROM backends() WHERE SystemDecommissioned = 'true'", "5")
	db.mustRun(`CANCEL DECOMMISSION BACKEND "5"`)
	db.expect("SELECT count(*) FROM backends() WHERE SystemDecommissioned = 'false'", "4")

	removed := db.on(3)
	db.mustRun(`ALTER SYSTEM DROP OBSERVER "node4:9010"`)
	db.expect("SELECT Name FROM frontends()", "node_1\nnode_2\nnode_3\nnode_5")
	removed.expectFailure("SELECT 1", "was removed from the cluster")
	c.stop(3)
	c.expectRefusal(3, "was removed from the cluster", func(*Config) {})
}

func TestALoneNodeFoundsACluster(t *testing.T) {
	c := newHastyCluster(t, all, all)
	lone := &testDB{t: t, config: c.nodes[0].config}
	lone.open()
	lone.mustRun(`CREATE TABLE t (k INT, v INT) UNIQUE KEY(k); INSERT INTO t VALUES (1, 1), (2, 2); ALTER SYSTEM ADD BACKEND "node2:9050"`)
	lone.expectFailure(`ALTER SYSTEM DROP BACKEND "1"`, "a lone node")
	lone.close()
	c.expectRefusal(0, "can found a cluster but not join one", func(config *Config) { config.Cluster.Join = "node2:9050" })
	c.expectRefusal(0, "need --role all", func(config *Config) { config.Cluster.Role = consensus.Frontend })
	db := c.open()
	db.on(1).mustRun("INSERT INTO t VALUES (2, 5)")
	db.on(1).expect("SELECT sum(v) FROM t", "6")
	db.close()
	c.expectRefusal(0, "start it with --cluster-addr", func(config *Config) { config.Cluster = nil })
	c.expectRefusal(0, "cannot change to frontend", func(config *Config) { config.Cluster.Role = consensus.Frontend })
}

func TestStrangersAreRefused(t *testing.T) {
	c := newHastyCluster(t, all)
	db := c.open()
	stranger := c.add()
	otherKey, err := rpc.NewKey("another secret")
	if err != nil {
		t.Fatal(err)
	}
	c.expectRefusal(stranger, "has another cluster secret", func(config *Config) { config.Cluster.Key = otherKey })
	c.expectRefusal(stranger, "incompatible versions", func(config *Config) { config.Cluster.Protocol = rpc.Protocol + 1 })
	c.expectRefusal(stranger, "mistaken for a --cluster-addr", func(config *Config) { config.Cluster.Join = "node1:9010" })
	c.nodes[stranger].joined = true // so it names no member, and founds a cluster of its own
	c.start(stranger)
	c.stop(stranger)
	c.expectRefusal(stranger, "another cluster", func(config *Config) { config.Cluster.Join = "node1:9050" })
	db.expect("SELECT Name FROM frontends()", "node_1")
}

func TestNodesMoveAndLoseTheirDisks(t *testing.T) {
	c := newHastyCluster(t, all, all, all)
	db := c.open()
	db.mustRun("CREATE TABLE t (k INT, v INT) UNIQUE KEY(k); INSERT INTO t VALUES (1, 1)")
	for at, node := range c.nodes {
		c.stop(at)
		node.host = fmt.Sprint("moved", at+1)
		c.start(at)
	}
	db.on(0).eventually("SELECT count(*) FROM frontends() WHERE Alive = 'true' AND Host = replace(Name, 'node_', 'moved')", "3")
	c.stop(0)
	c.wipe(0)
	c.start(0)
	db.on(0).expect("SELECT Name, Host FROM frontends()", "node_2|moved2\nnode_3|moved3\nnode_4|moved1")
	db.on(0).expect("SELECT * FROM t", "1|1")
}

func TestAMinorityRefusesAndSaysWhy(t *testing.T) {
	c := newHastyCluster(t, all, all, all)
	db := c.open()
	db.mustRun("CREATE TABLE t (k INT, v INT) UNIQUE KEY(k); INSERT INTO t VALUES (1, 1)")
	master := c.master()
	isolated, other := db.on(master), db.on((master+1)%3)
	c.network.Cut(c.nodes[master].host)
	other.mustRun("INSERT INTO t VALUES (1, 2)")
	for _, statement := range []string{"SELECT v FROM t WHERE k = 1", "INSERT INTO t VALUES (1, 3)", "DROP TABLE t"} {
		if _, err := isolated.run(statement); !errors.Is(err, consensus.ErrNoMaster) {
			t.Errorf("%s: got %v", statement, err)
		}
	}
	if isolated.engine.CheckMaster() == nil || isolated.metric("tidemark_cluster_has_master") != 0 {
		t.Error("the node does not report that it has no master")
	}
	sink, err := isolated.run("SHOW FRONTENDS")
	if got := sink.table([]string{"columns=IsMaster,Alive", "sorted"}); err != nil || got != "false|false\nfalse|false\nfalse|true" {
		t.Errorf("SHOW FRONTENDS gave %s: %v", got, err)
	}
	other.eventually("SELECT BackendId FROM backends() WHERE Alive = 'false'", fmt.Sprint(master+1))
	other.expectFailure(fmt.Sprintf(`ALTER SYSTEM DROP FOLLOWER "%d"`, 3-master-c.master()+1), "no majority")

	c.network.Heal(c.nodes[master].host)
	other.eventually("SELECT count(*) FROM backends() WHERE Alive = 'true'", "3")
	isolated.expect("SELECT v FROM t", "2")
}

func TestAccountsAndVariablesHoldOnEveryNodeAtOnce(t *testing.T) {
	db := newHastyCluster(t, all, all, consensus.Observer).open()
	db.mustRun("CREATE USER ann")
	for round := range 9 {
		here, there := db.on(round%3), db.cluster.nodes[(round+1)%3].engine
		here.mustRun(fmt.Sprintf("SET PASSWORD FOR ann = PASSWORD('p%d')", round))
		if _, err := there.Login(t.Context(), "ann", "127.0.0.1", access.PasswordProof(fmt.Sprint("p", round))); err != nil {
			t.Fatal(err)
		}
		here.mustRun(fmt.Sprint("SET GLOBAL query_timeout = ", 100+round))
		db.on((round+2)%3).expect("SELECT @@query_timeout", fmt.Sprint(100+round))
	}
}

func TestKillReachesAnotherNode(t *testing.T) {
	db := newHastyCluster(t, all, all).open()
	db.mustRun("CREATE USER ann")
	var hungUp atomic.Bool
	victim := db.on(1)
	id := victim.engine.NewConnectionID()
	victim.session.Attach(id, func() { hungUp.Store(true) })
	defer victim.session.Detach()
	if own := db.engine.NewConnectionID(); own == id {
		t.Errorf("both nodes gave the ID %d", id)
	}
	const query = "SELECT max(number % 7) FROM " + endless
	ended := make(chan error, 1)
	go func() {
		_, err := victim.run(query)
		ended <- err
	}()
	db.eventually("SELECT ID FROM information_schema.processlist WHERE INFO LIKE 'SELECT max(%'", fmt.Sprint(id))
	db.as("ann").expect("SHOW PROCESSLIST", "")
	db.as("ann").expectFailure(fmt.Sprint("KILL ", id), "Access denied")
	db.expectFailure(fmt.Sprint("KILL ", id+1), "Unknown thread id")
	db.mustRun(fmt.Sprint("KILL QUERY ", id))
	if err := <-ended; sqlerr.CodeOf(err) != sqlerr.Interrupted || hungUp.Load() {
		t.Errorf("got %v, and hung up: %v", err, hungUp.Load())
	}
	if db.mustRun(fmt.Sprint("KILL ", id)); !hungUp.Load() {
		t.Error("KILL left the connection open")
	}
}

func TestStoppingEndsTheWaitForAMaster(t *testing.T) {
	c := newHastyCluster(t, all, all)
	db := c.open()
	master := c.master()
	c.stop(1 - master)
	log := c.log(master)
	log.BeginStop()
	if err := log.Confirm(db.t.Context()); !errors.Is(err, consensus.ErrNoMaster) || !strings.Contains(err.Error(), "stopping") {
		t.Errorf("got %v", err)
	}
}

func TestANodeJoinsAfterTheLogWasCut(t *testing.T) {
	c := newHastyCluster(t, all)
	hasty := c.adjust
	c.adjust = func(at int, config *Config) {
		hasty(at, config)
		config.Cluster.SnapshotEntries = 32
	}
	db := c.open()
	db.mustRun("CREATE TABLE t (k INT, v INT) UNIQUE KEY(k); CREATE USER ann; SET GLOBAL query_timeout = 77; INSERT INTO t WITH LABEL once VALUES (0, 0)")
	for k := range 20 {
		db.mustRun(fmt.Sprintf("INSERT INTO t VALUES (%d, 1)", k))
	}
	if err := c.log(0).Cut(); err != nil {
		t.Fatal(err)
	}
	c.start(c.add())
	late := db.on(1)
	late.expect("SELECT sum(v), @@query_timeout FROM t", "20|77")
	late.expectFailure("CREATE USER ann", "ann")
	late.expectFailure("INSERT INTO t WITH LABEL once VALUES (0, 0)", "once")
}
