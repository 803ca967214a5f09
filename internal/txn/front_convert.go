package txn

import (
	"context"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/consensus"
	"tidemark/internal/cluster/rpc"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage"
	"tidemark/internal/txn/ship"
	"tidemark/internal/txn/tenure"
)

// In a cluster each back end converts its own replicas, for as long as a stream from the job's node is open. Only rows
// that change their bucket travel, at the switch.

const (
	convertMethod = rpc.StreamMethod("writes.convert")
	lendMethod    = rpc.StreamMethod("writes.lend")
	// progressInterval is how often a back end tells how far it has come.
	progressInterval = 250 * time.Millisecond
)

// convertOrder asks for a round of catching up to Version or, with a Lock, to install the rows in tablets from First.
type convertOrder struct {
	// ID is that of the conversion on all nodes.
	ID uint64
	// From and To come with the first.
	From, To   *catalog.Table
	Partitions []*catalog.Partition
	Version    uint64
	Lock       tenure.Ticket
	First      catalog.ID
}

// convertNews is the answer to an order if it is Final.
type convertNews struct {
	Progress         float64
	Final, Restarted bool
	Installed        []catalog.ID
	Run              uint64
}

// mayPass reports whether a job failed for a fault of the cluster, and not for its rows.
func mayPass(err error) bool {
	return slices.ContainsFunc([]error{
		errHeld, errLockLost, errTenureEnded, ship.ErrNoQuorum, storage.ErrBehind, consensus.ErrNoMaster, consensus.ErrUnknownOutcome,
	}, func(passing error) bool { return errors.Is(err, passing) })
}

type clusterConversion struct {
	front    *frontEnd
	id       uint64
	from, to *catalog.Table
	lock     tenure.Ticket

	mu         sync.Mutex // guards the map, and each one's progress
	converters map[catalog.NodeID]*converter
}

// converter is a back end's part.
type converter struct {
	stream   *rpc.Stream
	stop     context.CancelFunc
	progress float64
}

func (f *frontEnd) newConversion(from, to *catalog.Table) *clusterConversion {
	return &clusterConversion{front: f, id: rand.Uint64(), from: from, to: to, converters: map[catalog.NodeID]*converter{}}
}

func (c *clusterConversion) CatchUp(ctx context.Context, partitions []*catalog.Partition) (restarted bool, _ error) {
	snapshot := c.front.node.Snapshot()
	snapshot.Release()
	shares, err := c.front.shareOut(snapshot.Catalog.Placement, catalog.TabletsOf(partitions))
	if errors.Is(err, storage.ErrTabletGone) { // the next round lists them anew
		return true, nil
	} else if err != nil {
		return false, err
	}
	answers, err := c.orderAll(ctx, slices.Collect(maps.Keys(shares)), convertOrder{Partitions: partitions, Version: snapshot.Version()})
	for _, answer := range answers {
		restarted = restarted || answer.Restarted
	}
	return restarted, err
}

// orderAll returns the answers of those nodes that can be reached.
func (c *clusterConversion) orderAll(ctx context.Context, nodes []catalog.NodeID, order convertOrder) (map[catalog.NodeID]*convertNews, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	answers := map[catalog.NodeID]*convertNews{}
	var ordering sync.WaitGroup
	for _, node := range nodes {
		ordering.Go(func() {
			answer, err := c.order(ctx, node, order)
			c.mu.Lock()
			defer c.mu.Unlock()
			if err == nil {
				answers[node] = answer
				return
			}
			if failed := c.converters[node]; failed != nil {
				failed.stop()
				delete(c.converters, node)
			}
			if !errors.Is(err, rpc.ErrUnreachable) && !errors.Is(err, context.Canceled) {
				cancel(err)
			}
		})
	}
	ordering.Wait()
	return answers, context.Cause(ctx)
}

func (c *clusterConversion) order(ctx context.Context, node catalog.NodeID, order convertOrder) (_ *convertNews, err error) {
	defer sqlerr.Recover(&err)
	c.mu.Lock()
	part, lasting := c.converters[node], context.Background()
	if part == nil {
		part = new(converter)
		lasting, part.stop = context.WithCancel(lasting)
		c.converters[node] = part
	}
	c.mu.Unlock()
	defer context.AfterFunc(ctx, part.stop)()
	if part.stream == nil {
		if part.stream, err = convertMethod.Open(lasting, c.front.node.log.Transport(), node); err != nil {
			return nil, err
		}
		order.From, order.To = c.from, c.to
	}
	order.ID = c.id
	if err := rpc.SendValue(part.stream, &order); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	for {
		news, err := rpc.RecvValue[convertNews](part.stream)
		if err != nil {
			return nil, err
		}
		c.mu.Lock()
		part.progress = news.Progress
		c.mu.Unlock()
		if news.Final {
			return news, nil
		}
	}
}

// Lag is no reason to wait, since a switch stops only the commits to its own table.
func (c *clusterConversion) Lag([]*catalog.Partition) int64 { return 0 }

func (c *clusterConversion) Progress() (mean float64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, part := range c.converters {
		mean += part.progress / float64(len(c.converters))
	}
	return mean
}

func (c *clusterConversion) exclude(ctx context.Context) (admit func(), err error) {
	c.lock, err = c.front.hold(ctx, tenure.Lock, c.from.ID)
	return func() { c.front.release(c.lock) }, err
}

func (c *clusterConversion) log(ctx context.Context, change catalog.Change) error {
	partitions := change.Partitions.Put
	first, err := c.front.node.renumber(&change)
	if err != nil {
		return err
	}
	c.mu.Lock()
	nodes := slices.Collect(maps.Keys(c.converters))
	c.mu.Unlock()
	answers, err := c.orderAll(ctx, nodes, convertOrder{Partitions: partitions, Version: change.ConvertedAt, Lock: c.lock, First: first})
	c.Close() // what is installed cannot be built on again
	if err != nil {
		return err
	}
	op := &operation{kind: guardChange, locks: []tenure.Ticket{c.lock}, holders: ship.Holders{}, runs: map[catalog.NodeID]uint64{}}
	if op.writes = []tableWrite{{tablets: catalog.TabletsOf(partitions)}}; change.Action == catalog.FinishRewrite {
		op.writes[0].table = change.TableID
	}
	for node, answer := range answers {
		op.runs[node] = answer.Run
		for _, tablet := range answer.Installed {
			op.holders[tablet] = append(op.holders[tablet], node)
		}
	}
	_, err = c.front.askWith(&entry{change: change, operation: op})
	return err
}

func (c *clusterConversion) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, part := range c.converters {
		part.stop()
	}
	clear(c.converters)
}
