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

// Rewriter converts the rows of a table that has a Rewrite, and then switches to them.
type Rewriter struct {
	node       *Node
	table      *catalog.Table
	job        catalog.ID
	conversion *storage.Conversion
	waiting    atomic.Bool
}

// NewRewriter returns one whose Run must be called, once.
func (n *Node) NewRewriter(table *catalog.Table) *Rewriter {
	return &Rewriter{node: n, table: table, job: table.Rewrite.Job, conversion: n.store.NewConversion(table, table.Rewrite.Target)}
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
		if err := r.approach(ctx); err != nil {
			return err
		}
		if switched, err := r.closeIn(ctx); switched || err != nil {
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
	spoiled := false
	for round := 1; r.awaitRelease(ctx, gatePatience/2); round++ {
		r.waiting.Store(false)
		n.gates.set(id, true, patience)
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
		if spoiled = restarted; !spoiled && (took < quickRound || round > mostGatedRounds) {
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
	n.committer.catalog.Lock()
	defer n.committer.catalog.Unlock()
	if err := r.refresh(); err != nil || n.isHeld(r.table) || r.conversion.Lag(r.partitions()) > lag {
		return false, false, err
	}
	if _, restarted, err = r.catchUp(ctx); err != nil || restarted {
		return false, restarted, err
	}
	change := catalog.Change{Action: catalog.FinishRewrite, TableID: r.table.ID, Job: r.job}
	change.Partitions.Put = r.partitions()
	for _, partition := range change.Partitions.Put {
		change.Partitions.Removed = append(change.Partitions.Removed, partition.ID)
	}
	return true, false, n.logConverted(r.conversion, change)
}

// logConverted logs a change whose partitions take new tablets, with the rows of a conversion that has caught up. The
// caller keeps commits and other changes out.
func (n *Node) logConverted(conversion *storage.Conversion, change catalog.Change) error {
	first, partitions := n.Catalog().LastID+1, change.Partitions.Put
	// A start takes records of a tablet whose ID was never given out for a sign that the log is lost.
	reserved, err := n.logChange(catalog.Change{Action: catalog.ReserveIDs, Count: len(catalog.TabletsOf(partitions))})
	if err != nil {
		return err
	}
	if change.Partitions.Put, err = conversion.Install(partitions, first, reserved.version); err != nil {
		return err
	}
	change.ConvertedAt = reserved.version
	_, err = n.logChange(change)
	return err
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
	var conversion *storage.Conversion
	if table.Schema.Rewrites != dropped.Table.Schema.Rewrites {
		conversion = n.store.NewConversion(dropped.Table, table)
		defer conversion.Close()
		if _, err := conversion.CatchUp(ctx, change.Partitions.Put); err != nil {
			return err
		}
	}

	n.reservations.mu.Lock()
	defer n.reservations.mu.Unlock()
	n.committer.catalog.Lock()
	defer n.committer.catalog.Unlock()
	if !slices.Contains(n.Catalog().Binned(), dropped) {
		return catalog.ErrLeftBin
	}
	err := n.checkEdit(ctx, change)
	if rest := change.Partitions.Put[0]; err == nil && rest.Default {
		then := *dropped.Table
		then.Partitions = table.Edited(change.Partitions).Partitions
		err = n.checkRowsStay(ctx, &then, rest)
	}
	if err == nil && conversion != nil {
		return n.logConverted(conversion, change)
	} else if err == nil {
		_, err = n.logChange(change)
	}
	return err
}
