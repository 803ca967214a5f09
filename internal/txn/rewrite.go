package txn

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/storage"
	"tidemark/internal/txn/tenure"
)

const (
	// quickRound is how long a round of catching up may take for the next to be made with all commits stopped.
	quickRound = 100 * time.Millisecond
	// gatePatience is how long a writer waits at a gate, unless tablets keep having to be converted anew.
	gatePatience = 400 * time.Millisecond
	// mostGatedRounds ends the catching up of a table whose tablets are so many that no round is quick.
	mostGatedRounds = 12
	// lastLag is the most bytes that the last round converts, until those rounds are over.
	lastLag = 2 << 20
	// While a table is held, its rewrite looks this often, and at most this rarely tries to stem new holds.
	holdPoll, longestHoldPause = 5 * time.Millisecond, 10 * time.Second
)

// conversion is a storage.Conversion on a lone node, and one on each back end in a cluster.
type conversion interface {
	CatchUp(context.Context, []*catalog.Partition) (restarted bool, err error)
	Lag([]*catalog.Partition) int64
	Progress() float64
	// exclude keeps commits to the table, and changes to its partitions, out until admit is called.
	exclude(context.Context) (admit func(), err error)
	// log logs a change whose partitions take new tablets, with the rows that have been converted under exclude.
	log(context.Context, catalog.Change) error
	Close()
}

func (n *Node) newConversion(from, to *catalog.Table) conversion {
	if n.front != nil {
		return n.front.newConversion(from, to)
	}
	return loneConversion{Conversion: n.store.NewConversion(from, to), node: n}
}

// Rewriter converts the rows of a table that has a Rewrite, and then switches to them.
type Rewriter struct {
	node       *Node
	table      *catalog.Table
	job        catalog.ID
	conversion conversion
	waiting    atomic.Bool
}

// NewRewriter returns one whose Run must be called, once.
func (n *Node) NewRewriter(table *catalog.Table) *Rewriter {
	return &Rewriter{node: n, table: table, job: table.Rewrite.Job, conversion: n.newConversion(table, table.Rewrite.Target)}
}

// Status returns the share of the rows that are converted, and whether only transactions keep the table from switching.
// It is safe for concurrent use.
func (r *Rewriter) Status() (progress float64, waiting bool) {
	return r.conversion.Progress(), r.waiting.Load()
}

// Run returns nil once the table has switched. After an error the table is as it was, and still has its Rewrite
// unless that is catalog.ErrRewriteEnded.
func (r *Rewriter) Run(ctx context.Context) error {
	defer r.conversion.Close()
	for pause := gatePatience; ; pause = min(2*pause, longestHoldPause) {
		switched, err := false, r.approach(ctx)
		if err == nil {
			switched, err = r.closeIn(ctx)
		}
		if mayPass(err) && ctx.Err() == nil {
			select {
			case <-time.After(gatePatience):
			case <-ctx.Done():
			}
			continue
		}
		if switched || err != nil {
			return err
		}
		r.waiting.Store(true)
		r.awaitRelease(ctx, pause)
	}
}

// partitions lists those that may have rows. A reserved one has none, and keeps its tablets.
func (r *Rewriter) partitions() []*catalog.Partition {
	return slices.Concat(r.table.Partitions, r.table.Temporary)
}

// refresh reads the table again, for its partitions.
func (r *Rewriter) refresh() error {
	_, table := r.node.Catalog().TableByID(r.table.ID)
	if table == nil || table.Rewrite == nil || table.Rewrite.Job != r.job {
		return catalog.ErrRewriteEnded
	}
	r.table = table
	return nil
}

// catchUp converts what has been committed by now.
func (r *Rewriter) catchUp(ctx context.Context) (took time.Duration, restarted bool, err error) {
	if err := cmp.Or(context.Cause(ctx), r.refresh()); err != nil {
		return 0, false, err
	}
	start := time.Now()
	restarted, err = r.conversion.CatchUp(ctx, r.partitions())
	return time.Since(start), restarted, err
}

// approach catches up for as long as that gains on the writers.
func (r *Rewriter) approach(ctx context.Context) error {
	for previous := time.Duration(0); ; {
		took, _, err := r.catchUp(ctx)
		if err != nil || took < quickRound || previous > 0 && took > previous*3/4 {
			return err
		}
		previous = took
	}
}

// awaitRelease reports whether the table came to be without holds in time.
func (r *Rewriter) awaitRelease(ctx context.Context, limit time.Duration) bool {
	for deadline := time.Now().Add(limit); r.node.isHeld(r.table); time.Sleep(holdPoll) {
		if ctx.Err() != nil || time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// closeIn delays the writers until the table has switched. It gives up if the table stays held.
func (r *Rewriter) closeIn(ctx context.Context) (switched bool, err error) {
	n, id, patience, lag := r.node, r.table.ID, gatePatience, int64(lastLag)
	defer n.gates.open(id)
	n.gates.set(id, false, patience)
	if n.front != nil {
		gate, err := n.front.hold(ctx, tenure.Stemming, id)
		if err != nil {
			return false, err
		}
		defer n.front.release(gate)
	}
	spoiled := false
	for round := 1; r.awaitRelease(ctx, gatePatience/2); round++ {
		r.waiting.Store(false)
		n.gates.set(id, n.front == nil, patience)
		took, restarted, err := r.catchUp(ctx)
		if err != nil {
			return false, err
		}
		if spoiled { // converting tablets anew ends only if no writer comes between
			patience = max(patience, 2*took)
		}
		if round > mostGatedRounds {
			lag = min(2*lag, math.MaxInt64/2)
		}
		// No gate stops the commits of other nodes, so further rounds would gain nothing in a cluster.
		if spoiled = restarted; n.front != nil || !spoiled && (took < quickRound || round > mostGatedRounds) {
			if switched, spoiled, err = r.trySwitch(ctx, lag); switched || err != nil {
				return switched, err
			}
		}
	}
	return false, nil
}

// trySwitch stops all commits, and so gives up unless at most so many bytes are left to convert.
func (r *Rewriter) trySwitch(ctx context.Context, lag int64) (switched, restarted bool, err error) {
	n := r.node
	admit, err := r.conversion.exclude(ctx)
	if err != nil {
		return false, false, err
	}
	defer admit()
	if err := r.refresh(); err != nil || n.isHeld(r.table) || r.conversion.Lag(r.partitions()) > lag {
		return false, false, err
	}
	if _, restarted, err = r.catchUp(ctx); restarted && err == nil && n.front != nil {
		_, restarted, err = r.catchUp(ctx)
	}
	if err != nil || restarted {
		return false, restarted, err
	}
	change := catalog.Change{Action: catalog.FinishRewrite, TableID: r.table.ID, Job: r.job}
	change.Partitions.Put = r.partitions()
	for _, partition := range change.Partitions.Put {
		change.Partitions.Removed = append(change.Partitions.Removed, partition.ID)
	}
	return true, false, r.conversion.log(ctx, change)
}

type loneConversion struct {
	*storage.Conversion
	node *Node
}

func (c loneConversion) exclude(context.Context) (func(), error) {
	c.node.committer.catalog.Lock()
	return c.node.committer.catalog.Unlock, nil
}

// log needs no sync for the new tablets, since that of the change covers them.
func (c loneConversion) log(_ context.Context, change catalog.Change) error {
	partitions := change.Partitions.Put
	first, err := c.node.renumber(&change)
	if err != nil {
		return err
	}
	done, err := c.Install(partitions, first, change.ConvertedAt, c.node.lastCommit)
	if err == nil && len(done) < len(catalog.TabletsOf(partitions)) {
		err = storage.ErrTabletGone
	}
	if err == nil {
		_, err = c.node.logChange(change)
	}
	return err
}

// renumber gives the partitions of a change new tablets, and returns the first.
func (n *Node) renumber(change *catalog.Change) (catalog.ID, error) {
	// A start takes records of a tablet whose ID was never given out for a sign that the log is lost.
	count := len(catalog.TabletsOf(change.Partitions.Put))
	reserved, err := n.logChange(catalog.Change{Action: catalog.ReserveIDs, Count: count})
	if err != nil {
		return 0, err
	}
	first := reserved.lastID + 1 - catalog.ID(count)
	change.Partitions.Put, change.ConvertedAt = storage.Renumbered(change.Partitions.Put, first), reserved.version
	return first, nil
}

func (n *Node) lastCommit(tablet catalog.ID) uint64 {
	n.machine.mu.Lock()
	defer n.machine.mu.Unlock()
	return n.machine.lastCommitLocked(tablet)
}

// RecoverPartition makes a change that puts back a partition from the recycle bin. If its table has been rewritten since
// it was dropped, it is converted first.
func (n *Node) RecoverPartition(ctx context.Context, change catalog.Change, dropped *catalog.Binned) error {
	n.recovering.Lock()
	defer n.recovering.Unlock()
	_, table := n.Catalog().TableByID(change.TableID)
	if table == nil || table.Revision != change.Revision {
		return catalog.ErrOvertaken
	}
	conversion, converts := n.newConversion(dropped.Table, table), table.Schema.Rewrites != dropped.Table.Schema.Rewrites
	defer conversion.Close()
	if converts {
		if _, err := conversion.CatchUp(ctx, change.Partitions.Put); err != nil {
			return err
		}
	}

	n.reservations.mu.Lock()
	defer n.reservations.mu.Unlock()
	admit, err := conversion.exclude(ctx)
	if err != nil {
		return err
	}
	defer admit()
	if !slices.Contains(n.Catalog().Binned(), dropped) {
		return catalog.ErrLeftBin
	}
	err = n.checkEdit(ctx, change)
	if rest := change.Partitions.Put[0]; err == nil && rest.Default {
		then := *dropped.Table
		then.Partitions = table.Edited(change.Partitions).Partitions
		err = n.checkRowsStay(ctx, &then, rest)
	}
	if err == nil && converts {
		return conversion.log(ctx, change)
	} else if err == nil {
		_, err = n.logChange(change)
	}
	return err
}
