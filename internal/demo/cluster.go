package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"
)

const anyPort = "127.0.0.1:0"

// The sizes of a cluster that the demo runs. With fewer than MinNodes no majority outlives the master.
const (
	MinNodes = 3
	MaxNodes = 7
)

const clusterLoads = 3

// cluster is processes on this machine, and a client of one.
type cluster struct {
	out    io.Writer
	nodes  []*process
	client *client
	stream *changeStream
}

// RunCluster is Run on several processes, of which it kills the master. They share memoryLimit.
func RunCluster(ctx context.Context, out io.Writer, nodes int, memoryLimit int64) (err error) {
	dir, err := os.MkdirTemp("", "tidemark-demo-")
	if err != nil {
		return err
	}
	c := &cluster{out: out, stream: newChangeStream()}
	defer func() {
		c.stop()
		err = errors.Join(err, os.RemoveAll(dir))
	}()
	if err := c.start(ctx, dir, nodes, memoryLimit/int64(nodes)); err != nil {
		return err
	}
	if err := c.fill(ctx); err != nil {
		return err
	}
	killed, err := c.killMaster(ctx)
	if err != nil {
		return err
	}
	return c.bringBack(ctx, killed)
}

func (c *cluster) start(ctx context.Context, dir string, nodes int, memoryLimit int64) error {
	secret := filepath.Join(dir, "secret")
	if err := os.WriteFile(secret, []byte(rand.Text()), 0o600); err != nil {
		return err
	}
	fmt.Fprintf(c.out, "1. %d processes of `tidemark serve` make a cluster:\n\n", nodes)
	for number := 1; number <= nodes; number++ {
		node := &process{number: number, arguments: []string{
			"serve", "--data", filepath.Join(dir, strconv.Itoa(number)), "--memory-limit", fmt.Sprintf("%dMiB", memoryLimit>>20),
			"--mysql-addr", anyPort, "--http-addr", anyPort, "--cluster-addr", anyPort, "--meta-addr", anyPort, "--cluster-secret-file", secret,
		}}
		if c.nodes = append(c.nodes, node); number > 1 {
			node.arguments = append(node.arguments, "--join", c.nodes[0].clusterAddr)
		}
		if err := node.start(ctx); err != nil {
			return err
		}
	}
	if err := c.connectTo(ctx, c.nodes[0]); err != nil {
		return err
	}
	return c.showNodes(ctx)
}

func (c *cluster) stop() {
	if c.client != nil {
		c.client.close()
	}
	for _, node := range c.nodes {
		node.kill()
	}
}

func (c *cluster) connectTo(ctx context.Context, node *process) (err error) {
	if c.client != nil {
		c.client.close()
	}
	c.client, err = connect(ctx, node.mysqlAddr, node.httpAddr)
	return err
}

func (c *cluster) showNodes(ctx context.Context) error {
	rows, err := c.client.fetch(ctx, "SELECT Name, concat(Host, ':', QueryPort), IsMaster, Alive FROM frontends()")
	if err != nil {
		return err
	}
	return printRows(c.out, append([]string{"Name\tAddress\tIsMaster\tAlive"}, rows...))
}

func (c *cluster) loadChanges(ctx context.Context, count int) error {
	return c.client.load(ctx, "orders", changeColumns, c.stream.next(count))
}

func (c *cluster) fill(ctx context.Context) error {
	if err := createStreamTables(ctx, c.client); err != nil {
		return err
	}
	fmt.Fprintf(c.out, "\n2. %d changes to orders arrive out of order, through different nodes, into three replicas:\n", clusterLoads*changesPerLoad)
	for _, node := range c.nodes[:clusterLoads] {
		if err := c.connectTo(ctx, node); err != nil {
			return err
		}
		if err := c.loadChanges(ctx, changesPerLoad); err != nil {
			return err
		}
	}
	return showQueries(ctx, c.out, c.client, c.stream)
}

func (c *cluster) killMaster(ctx context.Context) (*process, error) {
	addresses, err := c.client.fetch(ctx, "SELECT concat(Host, ':', QueryPort) FROM frontends() WHERE IsMaster = 'true'")
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(c.nodes, func(node *process) bool { return slices.Contains(addresses, node.mysqlAddr) })
	if at < 0 {
		return nil, errors.New("the cluster has no master")
	}
	master, survivor := c.nodes[at], c.nodes[(at+1)%len(c.nodes)]
	if err := c.connectTo(ctx, survivor); err != nil {
		return nil, err
	}
	fmt.Fprintf(c.out, "\n3. The master, node_%d, gets SIGKILL. The same queries on node_%d, of which the first waits for the election:\n", master.number, survivor.number)
	master.kill()
	killedAt := time.Now()
	if err := showQueries(ctx, c.out, c.client, c.stream); err != nil {
		return nil, err
	}
	if err := c.loadChanges(ctx, changesPerLoad); err != nil {
		return nil, err
	}
	fmt.Fprintf(c.out, "   %d more changes were committed %.1f s after the kill.\n", changesPerLoad, time.Since(killedAt).Seconds())
	return master, nil
}

func (c *cluster) bringBack(ctx context.Context, node *process) error {
	fmt.Fprintf(c.out, "\n4. node_%d starts again, at a new address, and answers with the changes that it missed:\n\n", node.number)
	if err := node.start(ctx); err != nil {
		return err
	}
	if err := c.connectTo(ctx, node); err != nil {
		return err
	}
	if err := c.showNodes(ctx); err != nil {
		return err
	}
	return showQueries(ctx, c.out, c.client, c.stream)
}
