package txn

import (
	"cmp"
	"context"
	"errors"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage"
)

// DurableRule is a Rule that can wait on disk for a commit.
type DurableRule interface {
	Rule
	// Encode returns what a RuleDecoder takes, which is not empty.
	Encode() []byte
	// MayRefuse reports whether Apply fails for some stored rows.
	MayRefuse() bool
}

// RuleDecoder makes a DurableRule again, for its table as that is by then.
type RuleDecoder func(table *catalog.Table, encoded []byte) (Rule, error)

// Precommit ends a labelled load of one statement. Its rows are then on disk and invisible, and hold no lock
// and no memory, until CommitByID, AbortByID, the timeout or the end of the table. A rule that would fail now
// fails it, so that the commit hardly can.
func (tx *Txn) Precommit(ctx context.Context) (err error) {
	defer func() { tx.Fail(err) }()
	c := tx.claim
	if tx.ended || c == nil || c.record.Table == 0 || len(tx.steps) > 0 || len(tx.writers) > 1 {
		return errors.New("only a load with a label can be pre-committed")
	}
	tx.passGate(ctx, c.record.Table, true)
	return tx.porting(ctx, func() error { return tx.precommit(ctx) })
}

func (tx *Txn) precommit(ctx context.Context) error {
	c, n := tx.claim, tx.node
	rows, rule, err := tx.prepareToWait(ctx)
	if err != nil {
		return err
	}
	if n.front != nil {
		c.record.rule = rule
		return tx.shipAndLog(ctx, parkRows, rows)
	}
	c.turn.Lock()
	defer c.turn.Unlock()
	if err := c.allows(Precommitted); err != nil {
		return err
	}
	c.record.rule = rule
	if err := tx.park(rows); err != nil {
		return err
	}
	n.holdPartitions(c)
	n.awaitCommit(c)
	return c.allows(Precommitted)
}

// park keeps the catalog as it is from checking that the rows still have their place until a change would see them.
func (tx *Txn) park(rows storage.Write) error {
	n := tx.node
	n.committer.catalog.RLock()
	defer n.committer.catalog.RUnlock()
	if err := cmp.Or(n.store.CheckPresent(rows), tx.checkPlacement(rows)); err != nil {
		return err
	}
	if err := n.store.Park(tx.ID, rows); err != nil {
		return err
	}
	return n.enter(tx.claim, Precommitted, nil)
}

func (tx *Txn) prepareToWait(ctx context.Context) (rows storage.Write, encodedRule []byte, err error) {
	if err := tx.finishWriters(ctx); err != nil || len(tx.steps) == 0 {
		return nil, nil, err
	}
	s := &tx.steps[0]
	if !s.blind() {
		rule, durable := s.rule.(DurableRule)
		if !durable || s.redo != nil {
			return nil, nil, errors.New("this kind of write cannot be pre-committed")
		}
		if encodedRule = rule.Encode(); rule.MayRefuse() {
			if _, err := tx.try(ctx, tx.steps); err != nil {
				return nil, nil, err
			}
		}
	}
	return s.rows, encodedRule, context.Cause(ctx)
}

// holdPartitions keeps the reserved partitions that a pre-committed load has rows for.
func (n *Node) holdPartitions(c *claim) {
	c.holder = n.newTxn(c.record.ID)
	if _, table := n.Catalog().TableByID(c.record.Table); table == nil || len(table.Reserved) == 0 {
		return
	}
	tablets := n.store.ParkedTablets(c.record.ID)
	n.reservations.mu.Lock()
	defer n.reservations.mu.Unlock()
	if _, table := n.Catalog().TableByID(c.record.Table); table != nil {
		for _, partition := range table.Reserved {
			if partition.HasAny(tablets) {
				c.holder.hold(table, partition)
			}
		}
	}
}

// awaitCommit has a pre-committed load aborted at its timeout, or now if it is lost. It needs the turn.
func (n *Node) awaitCommit(c *claim) {
	c.timer = time.AfterFunc(time.Until(c.record.Began.Add(c.record.Timeout)), func() {
		if err := n.timeOut(c); err != nil {
			n.store.Logger.Warn("a load stays pre-committed after its timeout", "txn", c.record.ID, "error", err)
		}
	})
	n.abortIfLost(c)
}

func (n *Node) timeOut(c *claim) (err error) {
	defer sqlerr.Recover(&err)
	if !n.running.TryRLock() {
		return nil
	}
	defer n.running.RUnlock()
	c.turn.Lock()
	defer c.turn.Unlock()
	if c.allows(Aborted) != nil {
		return nil
	}
	return n.enter(c, Aborted, ErrTimedOut)
}

var errPartitionDropped = errors.New("a partition was dropped before the write committed")

// abortIfLost aborts a pre-committed load that is past its timeout or has no place for its rows. It needs the turn.
func (n *Node) abortIfLost(c *claim) {
	if c.record.Status != Precommitted || c.doubt != nil {
		return
	}
	// An error stays with the claim, as its doubt.
	if _, table := n.Catalog().TableByID(c.record.Table); table == nil {
		_ = n.enter(c, Aborted, errTableDropped)
	} else if n.store.ParkedInVain(c.record.ID) {
		_ = n.enter(c, Aborted, errPartitionDropped)
	} else if time.Since(c.record.Began) >= c.record.Timeout {
		_ = n.enter(c, Aborted, ErrTimedOut)
	}
}

// abortLost follows the dropping of tables or partitions.
func (n *Node) abortLost() {
	for _, c := range n.ledger.allClaims() {
		c.turn.Lock()
		n.abortIfLost(c)
		c.turn.Unlock()
	}
}

// resumeClaims is for a start. It aborts the transactions that were open, and has the others wait again.
func (n *Node) resumeClaims() (err error) {
	claims := n.ledger.allClaims()
	for _, c := range claims { // before any abort releases the partitions that nobody holds
		if c.record.Status == Precommitted {
			n.holdPartitions(c)
		}
	}
	for _, c := range claims {
		if err = errors.Join(err, n.abandon(c, errStopped)); c.holder != nil {
			c.turn.Lock()
			n.awaitCommit(c)
			c.turn.Unlock()
		}
	}
	return err
}

func (n *Node) stopTimeouts() error {
	n.running.Lock()
	for _, c := range n.ledger.allClaims() {
		c.stopTimer()
	}
	return nil
}

// CommitByID commits a pre-committed load, as Commit would if its rows had just arrived. If that
// fails, the load stays pre-committed.
func (n *Node) CommitByID(ctx context.Context, database *catalog.Database, id uint64, decode RuleDecoder) error {
	if n.front != nil {
		return n.front.commitByID(ctx, database, id, decode)
	}
	c, err := n.ledger.claimOf(database, id)
	if err != nil {
		return err
	}
	c.resuming.Lock()
	defer c.resuming.Unlock()
	tx, err := n.resume(c, decode)
	if err == nil {
		_, err = tx.Commit(ctx)
	}
	if err == nil || errors.Is(err, ErrNotVisible) {
		return err
	}
	c.turn.Lock()
	defer c.turn.Unlock()
	if n.abortIfLost(c); c.record.Status == Aborted { // which is the cause of any other failure
		return c.record.refusal(Visible)
	}
	return err
}

// resume reads a pre-committed load back from disk.
func (n *Node) resume(c *claim, decode RuleDecoder) (*Txn, error) {
	c.turn.Lock()
	defer c.turn.Unlock()
	n.abortIfLost(c)
	if err := c.allows(Visible); err != nil {
		return nil, err
	}
	if c.record.Status != Precommitted {
		return nil, c.record.refusal(Visible)
	}
	return n.resumed(c, decode, func() (storage.Write, error) { return n.store.Parked(c.record.ID) })
}

// resumed returns the transaction of a pre-committed load.
func (n *Node) resumed(c *claim, decode RuleDecoder, parked func() (storage.Write, error)) (_ *Txn, err error) {
	_, table := n.Catalog().TableByID(c.record.Table)
	if table == nil {
		return nil, errTableDropped
	}
	s := step{shape: n.store.Shape(table)}
	if len(c.record.rule) > 0 {
		if s.rule, err = decode(table, c.record.rule); err != nil {
			return nil, err
		}
	}
	if s.rows, err = parked(); err != nil {
		return nil, err
	}
	tx := n.newTxn(c.record.ID)
	tx.claim, tx.steps, tx.delayed = c, append(tx.steps, s), true // it is what a rewrite waits for
	return tx, nil
}
