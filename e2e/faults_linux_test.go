package e2e

import (
	"context"
	"database/sql"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

var faultRounds = flag.Int("faults", 0, "inflict so many more random faults on the cluster, and hold it to its time for a failover")

const (
	// failoverTime is how soon writes must resume after the master's death. A busy machine gets more, unless -faults is given.
	failoverTime = 5 * time.Second
	// outage outlasts the time in which a cluster gives a node up.
	outage = 3 * time.Second
)

// host is a machine of the cluster, which keeps its addresses when its node restarts.
type host struct {
	dir, clusterAddr string
	flags            []string
	node             atomic.Pointer[node]
}

type cluster struct {
	t       *testing.T
	network *network
	hosts   [3]host
}

func startCluster(t *testing.T) *cluster {
	c, secret := &cluster{t: t, network: newNetwork(t)}, filepath.Join(t.TempDir(), "secret")
	check(t, os.WriteFile(secret, []byte("a secret for tests"), 0o600))
	for at := range c.hosts {
		// Connections do not take their own ports from such an address, so these stay free while the node is down.
		ip, h := fmt.Sprintf("127.%d.%d.%d", 1+rand.IntN(200), rand.IntN(200), 2+at), &c.hosts[at]
		ports := freeAddresses(t, ip, 4)
		h.dir, h.clusterAddr = t.TempDir(), c.network.proxy(at, ports[0])
		h.flags = []string{
			"--cluster-listen", ports[0], "--meta-listen", ports[1], "--mysql-addr", ports[2], "--http-addr", ports[3],
			"--cluster-addr", h.clusterAddr, "--meta-addr", c.network.proxy(at, ports[1]), "--cluster-secret-file", secret,
		}
		if at > 0 {
			h.flags = append(h.flags, "--join", c.hosts[0].clusterAddr)
		}
		c.start(at)
	}
	return c
}

func freeAddresses(t *testing.T, ip string, count int) (addresses []string) {
	for range count {
		listener, err := net.Listen("tcp", ip+":0")
		check(t, err)
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses
}

// start gives a node the flags that it first had.
func (c *cluster) start(at int) {
	n := launch(c.t, c.hosts[at].dir, c.hosts[at].flags...)
	c.network.place(n.process.Process.Pid, at)
	c.hosts[at].node.Store(n.awaitReady())
}

func (c *cluster) node(at int) *node { return c.hosts[at%len(c.hosts)].node.Load() }

func (c *cluster) anyNode() *node { return c.node(rand.IntN(len(c.hosts))) }

var electedLine = regexp.MustCompile(`msg="this node is the master" term=(\d+)`)

// master returns the position of the node that was elected last.
func (c *cluster) master() (found int) {
	latest := 0
	for at := range c.hosts {
		for _, line := range electedLine.FindAllStringSubmatch(c.node(at).log(), -1) {
			if term, _ := strconv.Atoi(line[1]); term > latest { // it is digits
				found, latest = at, term
			}
		}
	}
	if latest == 0 {
		c.t.Fatal("no node is the master")
	}
	return found
}

// awaitHealth returns once every tablet of some tables has three replicas that are up and complete.
func (c *cluster) awaitHealth(tables ...string) {
	for _, name := range tables {
		var rows [][]string
		var err error
		defer func() {
			if len(rows) > 0 || err != nil {
				c.t.Logf("the replicas of %s that are not well: %v, %v", name, rows, err)
			}
		}()
		eventually(c.t, "the replicas to be well", func() bool {
			time.Sleep(50 * time.Millisecond)
			rows, err = table(c.anyNode().db, "SHOW REPLICA STATUS FROM d."+name+" WHERE Status != 'OK'")
			return err == nil && len(rows) == 0
		})
	}
}

func table(db *sql.DB, query string) (all [][]string, _ error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	names, err := rows.Columns()
	for err == nil && rows.Next() {
		cells, targets, row := make([]sql.NullString, len(names)), make([]any, len(names)), make([]string, len(names))
		for i := range cells {
			targets[i] = &cells[i]
		}
		err = rows.Scan(targets...)
		for i, cell := range cells {
			row[i] = cell.String
		}
		all = append(all, row)
	}
	if err != nil {
		return nil, err
	}
	return all, rows.Err()
}

// fault befalls a host until its cure is called.
type fault struct {
	name    string
	inflict func(c *cluster, at int) (cure func())
}

var faults = []fault{
	{"kill", func(c *cluster, at int) func() {
		c.node(at).signal(os.Kill)
		return func() { c.start(at) }
	}},
	{"pause", func(c *cluster, at int) func() {
		check(c.t, c.node(at).process.Process.Signal(syscall.SIGSTOP))
		return func() { check(c.t, c.node(at).process.Process.Signal(syscall.SIGCONT)) }
	}},
	{"partition", func(c *cluster, at int) func() {
		c.network.cut(at)
		return func() { c.network.cut(noHost) }
	}},
	{"wipe", func(c *cluster, at int) func() {
		c.node(at).signal(os.Kill)
		c.hosts[at].dir = c.t.TempDir()
		return func() { c.start(at) }
	}},
}

// TestClusterOutlivesFaults has each fault befall the master, under load through all nodes.
func TestClusterOutlivesFaults(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	w := startWorkload(c)
	defer w.stop()
	for round := range len(faults) + *faultRounds {
		w.awaitProgress()
		master := c.master()
		f, victim, lasts := faults[round%len(faults)], master, time.Duration(0)
		if round >= len(faults) {
			f, victim, lasts = faults[rand.IntN(len(faults))], rand.IntN(len(c.hosts)), rand.N(2*outage)
		}
		began := time.Now()
		cure := f.inflict(c, victim)
		eventually(t, "writes to resume", func() bool { return w.probe(c.node(victim + 1)) })
		resumed := time.Since(began)
		t.Logf("%s of host %d, with the master on %d: writes resumed after %v", f.name, victim, master, resumed.Round(time.Millisecond))
		if *faultRounds > 0 && resumed > failoverTime {
			t.Errorf("that is over %v", failoverTime)
		}
		time.Sleep(lasts)
		cure()
		c.awaitHealth(workTables...)
	}
	w.awaitProgress()
	w.stop()
	c.awaitHealth(workTables...)
	w.verify()
	for _, name := range workTables {
		rows, err := table(c.anyNode().db, "SHOW REPLICA CHECKSUMS FROM d."+name)
		check(t, err)
		for _, row := range rows {
			if row[5] != "OK" || len(rows) != 3*workBuckets {
				t.Fatalf("the replicas of %s: %v", name, rows)
			}
		}
	}
}

// Each master stays dead until the next has loaded a batch.
func TestKafkaJobFailsOver(t *testing.T) {
	t.Parallel()
	c, dead := startCluster(t), -1
	loadThroughKills(t, c.node(0), 1+*faultRounds, func(*node) *node {
		if dead >= 0 {
			c.start(dead)
			c.awaitHealth("t")
		}
		dead = c.master()
		c.node(dead).signal(os.Kill)
		return c.node(dead + 1)
	})
}
