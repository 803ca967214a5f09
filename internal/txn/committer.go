package txn

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"

	"tidemark/internal/sqlerr"
	"tidemark/internal/storage"
)

// committer puts all waiting transactions into one log entry, so that they share its sync. Nobody
// waits for company: those who arrive during one entry's sync make up the next.
type committer struct {
	commits, syncs atomic.Int64
	node           *Node
	// catalog is held for reading from joining a group until it is done, and for writing by a change to
	// the catalog. So the log refuses no group, and others may build on its rows before it is written.
	catalog sync.RWMutex

	mu sync.Mutex
	// forming is the group that newcomers join, and last the one that it follows.
	forming, last *commitGroup
}

type commitGroup struct {
	bundle *storage.Bundle
	record commitRecord
	// states has the records of the labelled members.
	states   []Record
	advances []advance
	members  int
	done     chan struct{}
	version  uint64
	// err says that it is unknown whether the group is in the log. All later groups then fail too.
	err error
}

// join adds a transaction's rows to the forming group. Unless it fails, the caller must call wait.
func (c *committer) join(tx *Txn, rows storage.Write) (group *commitGroup, leads bool, err error) {
	c.catalog.RLock()
	c.mu.Lock()
	defer c.mu.Unlock()
	if group, leads = c.forming, c.forming == nil; tx.advance != nil && !c.admits(tx.advance) {
		err = ErrStaleJob
	} else if leads {
		group, err = c.newGroup()
	}
	if err == nil {
		err = tx.checkPlacement(rows)
	}
	if err == nil {
		err = group.bundle.Add(rows)
	}
	if err != nil {
		c.catalog.RUnlock()
		return nil, false, err
	}
	group.members++
	if tx.advance != nil {
		group.advances = append(group.advances, *tx.advance)
	}
	if c.forming = group; tx.claim != nil {
		group.states = append(group.states, tx.claim.record)
		group.states[len(group.states)-1].Status = Visible
	}
	return group, leads, nil
}

func (c *committer) newGroup() (*commitGroup, error) {
	id, err := c.node.nextTxnID()
	if err != nil {
		return nil, err
	}
	return &commitGroup{bundle: c.node.store.NewBundle(id), record: commitRecord{txn: id}, done: make(chan struct{})}, nil
}

// wait returns once the group is in the log. Its first member writes it.
func (c *committer) wait(group *commitGroup, leads bool) error {
	defer c.catalog.RUnlock()
	if !leads {
		<-group.done
		return group.err
	}
	defer close(group.done)
	if group.err = c.write(group); group.err != nil {
		group.bundle.Fail(group.err)
	}
	return group.err
}

func (c *committer) write(group *commitGroup) (err error) {
	defer sqlerr.Recover(&err)
	c.mu.Lock()
	previous := c.last
	c.mu.Unlock()
	if previous != nil {
		// Under load, statements that are ready to run get to join. That spares them a sync of their own.
		if <-previous.done; previous.members > 1 {
			runtime.Gosched()
		}
	}
	c.mu.Lock()
	c.forming, c.last = nil, group
	c.mu.Unlock()
	if previous != nil && previous.err != nil {
		return previous.err
	}
	if err := group.bundle.Record(); err != nil {
		return err
	}
	group.record.tablets = group.bundle.Tablets
	result, err := c.node.propose(&entry{kind: commitEntry, commits: []commitRecord{group.record}, states: group.states, advances: group.advances})
	if err != nil {
		return err
	}
	group.version = result.version
	c.commits.Add(int64(group.members))
	c.syncs.Add(1)
	return errors.Join(result.refusals...)
}

// drain returns once all that have joined a group are in the log.
func (c *committer) drain() error {
	c.mu.Lock()
	group := c.forming
	if group == nil {
		group = c.last
	}
	c.mu.Unlock()
	if group == nil {
		return nil
	}
	<-group.done
	return group.err
}
