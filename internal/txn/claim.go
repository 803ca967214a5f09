package txn

import (
	"context"
	"sync"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/txn/tenure"
)

// claim is a labelled transaction's hold on its label, through which others can end it too.
type claim struct {
	// resuming is held through a second phase, so that one that is sent again does not repeat its work.
	resuming sync.Mutex
	// turn guards the rest, except what never changes in the record. It is held from checking the status
	// until the next is in the log, so rivals agree on one outcome. It is taken after tables' locks.
	turn   sync.Mutex
	record Record
	// doubt is set for good if it is unknown whether a status reached the log. A restart will tell.
	doubt error
	// interrupt stops a load that is still receiving.
	interrupt context.CancelCauseFunc
	// While it is pre-committed, holder keeps the partitions that it has reserved and timer awaits its timeout.
	holder *Txn
	timer  *time.Timer
	// In a cluster the state machine decides, and a claim is only its transaction's view: the record, the ticket that
	// holds the label unless the load was pre-committed, and whether its rows may be in the log.
	ticket tenure.Ticket
	sent   bool
}

// Begin starts a transaction. It takes the label, unless that is empty, or fails with a *LabelError.
// The caller must end it with Commit, Abort or Fail.
func (n *Node) Begin(database *catalog.Database, label string) (*Txn, error) {
	return n.BeginLoad(database, label, Load{}, nil)
}

// BeginLoad is Begin for a load. If it has a label it may also end with Precommit, and AbortByID calls interrupt.
func (n *Node) BeginLoad(database *catalog.Database, label string, load Load, interrupt context.CancelCauseFunc) (*Txn, error) {
	id, err := n.nextTxnID()
	if err != nil {
		return nil, err
	}
	tx := n.newTxn(id)
	if label == "" {
		return tx, nil
	}
	if err := n.disk.CheckRoom(); err != nil { // even a refused write would log its label
		return nil, err
	}
	tx.claim = &claim{record: Record{ID: id, Database: database.ID, Label: label, Load: load, Began: time.Now()}, interrupt: interrupt}
	if n.front != nil {
		err = n.front.take(tx.claim)
	} else {
		err = n.ledger.take(tx.claim)
	}
	if err != nil {
		return nil, err
	}
	return tx, nil
}

// AbortByID aborts a labelled transaction that is open or pre-committed, and frees its label.
func (n *Node) AbortByID(database *catalog.Database, id uint64) error {
	if n.front != nil {
		return n.front.abortByID(database, id)
	}
	c, err := n.ledger.claimOf(database, id)
	if err != nil {
		return err
	}
	c.turn.Lock()
	defer c.turn.Unlock()
	if err := c.allows(Aborted); err != nil {
		return err
	}
	return n.enter(c, Aborted, errUserAbort)
}

// allows returns an error if the claim has ended, or may have. It needs the turn, as do enter and entered.
func (c *claim) allows(wanted Status) error {
	if c.doubt == nil && c.record.Status.final() {
		return c.record.refusal(wanted)
	}
	return c.doubt
}

// enter logs a status other than Visible. Only Aborted has a cause.
func (n *Node) enter(c *claim, status Status, cause error) error {
	record := c.record
	if record.Status = status; cause != nil {
		record.Reason = reasonOf(cause)
	}
	_, err := n.propose(&entry{kind: stateEntry, states: []Record{record}})
	n.entered(c, &record, err)
	return err
}

// entered follows an attempt to log a record.
func (n *Node) entered(c *claim, record *Record, doubt error) {
	if c.doubt = doubt; doubt != nil {
		return
	}
	c.record.Status, c.record.Reason = record.Status, record.Reason
	if c.interrupt != nil && record.Status == Aborted {
		c.interrupt(record.interruption())
	}
	if c.interrupt = nil; !record.Status.final() {
		return
	}
	if c.holder != nil {
		c.stopTimer()
		n.store.Unpark(record.ID)
		c.holder.Abort()
	}
	n.ledger.dropClaim(record.ID)
}

func (c *claim) stopTimer() {
	if c.timer != nil {
		c.timer.Stop()
	}
}

// abandon aborts a claim that its own transaction has given up before any other status.
func (n *Node) abandon(c *claim, cause error) error {
	if n.front != nil {
		n.front.abandon(c, cause)
		return nil
	}
	c.turn.Lock()
	defer c.turn.Unlock()
	if c.record.Status != Prepare || c.doubt != nil {
		return nil
	}
	return n.enter(c, Aborted, cause)
}
