package txn

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/storage"
	"tidemark/internal/txn/ship"
	"tidemark/internal/txn/tenure"
)

// take gives a new claim its label. The log decides between rivals that are open. Once it has, this node's ledger has
// every earlier holder.
func (f *frontEnd) take(c *claim) (err error) {
	record, n := &c.record, f.node
	if err := cmp.Or(checkLabel(record.Label), f.checkUnused(record)); err != nil {
		return err
	}
	if c.ticket, err = f.issue(); err != nil {
		return err
	}
	if c.interrupt != nil {
		n.machine.interrupts.Store(record.ID, c.interrupt)
	}
	refusal := harmless(f.ask(&operation{kind: takeLabel, ticket: c.ticket, record: record}))
	if err = cmp.Or(f.checkUnused(record), refusal); err != nil {
		n.machine.interrupts.Delete(record.ID)
		f.release(c.ticket)
	}
	return err
}

func (f *frontEnd) checkUnused(record *Record) error {
	other, err := f.node.ledger.read(labelKey(record.Database, record.Label))
	if other != nil && other.Status == Visible {
		return other.labelError()
	}
	return err
}

// abandon ends a transaction's hold on its claim. Once its rows may be in the log, only the log may end the claim, so
// that the record tells what happened.
func (f *frontEnd) abandon(c *claim, cause error) {
	if c.ticket == 0 {
		return
	}
	f.node.machine.interrupts.Delete(c.record.ID)
	if c.doubt != nil || !c.sent && f.abort(c.record.ID, Prepare, cause) != nil {
		f.release(c.ticket)
	} else {
		f.close(c.ticket)
	}
}

func (f *frontEnd) abortByID(database *catalog.Database, id uint64) error {
	if err := f.checkKnown(database, id); err != nil {
		return err
	}
	return f.abort(id, Precommitted, errUserAbort)
}

// abort ends a transaction whose status is no later than the given one.
func (f *frontEnd) abort(id uint64, status Status, cause error) error {
	return f.explain(f.ask(&operation{kind: abortClaim, record: &Record{ID: id, Status: status, Reason: reasonOf(cause)}}), id, Aborted)
}

// explain replaces errClaimMoved.
func (f *frontEnd) explain(err error, id uint64, wanted Status) error {
	if !errors.Is(err, errClaimMoved) {
		return err
	}
	record, err := f.node.recordByID(id)
	if record == nil {
		return cmp.Or(err, NotFound(id))
	}
	return record.refusal(wanted)
}

func (f *frontEnd) claimByID(id uint64) (c *openClaim) {
	f.inspect(func(s *machineState) { c = s.Claims[id] })
	return c
}

func (f *frontEnd) claims(test func(*openClaim) bool) (claims []*openClaim) {
	f.inspect(func(s *machineState) { claims = s.sortedClaims(test) })
	return claims
}

// recordByLabel returns the latest that has a label, or nil.
func (f *frontEnd) recordByLabel(key []byte) (*Record, error) {
	var open *openClaim
	f.inspect(func(s *machineState) { open = s.Claims[s.Labels[string(key)]] })
	ended, err := f.node.ledger.read(key)
	return latestOf(open, ended), err
}

// latestOf takes the two records of a label, of which either may be nil. An open one beside a visible one is about to fail.
func latestOf(open *openClaim, ended *Record) *Record {
	if open == nil || ended != nil && ended.Status == Visible {
		return ended
	}
	record := open.Record
	return &record
}

// recordsByPrefix lays the open records among those that scan visits.
func (f *frontEnd) recordsByPrefix(database catalog.ID, prefix string, scan func(func(*Record) error) error, visit func(*Record) error) error {
	open := f.claims(func(c *openClaim) bool {
		return c.Record.Database == database && strings.HasPrefix(c.Record.Label, prefix)
	})
	slices.SortFunc(open, func(a, b *openClaim) int { return cmp.Compare(a.Record.Label, b.Record.Label) })
	visitOpen := func(while func(label string) bool) (err error) {
		for ; len(open) > 0 && while(open[0].Record.Label) && err == nil; open = open[1:] {
			err = visit(latestOf(open[0], nil))
		}
		return err
	}
	err := scan(func(ended *Record) error {
		if err := visitOpen(func(label string) bool { return label < ended.Label }); err != nil {
			return err
		}
		if len(open) > 0 && open[0].Record.Label == ended.Label {
			ended, open = latestOf(open[0], ended), open[1:]
		}
		return visit(ended)
	})
	if err != nil {
		return err
	}
	return visitOpen(func(string) bool { return true })
}

// checkKnown fails unless a database has a transaction of that id.
func (f *frontEnd) checkKnown(database *catalog.Database, id uint64) error {
	record, err := f.node.RecordByID(database, id)
	if record == nil {
		return cmp.Or(err, NotFound(id))
	}
	return nil
}

func (r *Record) late() bool { return r.Status == Precommitted && time.Since(r.Began) >= r.Timeout }

func (f *frontEnd) abortLate() (err error) {
	for _, c := range f.claims(func(c *openClaim) bool { return c.Record.late() }) {
		if err = f.abort(c.Record.ID, Precommitted, ErrTimedOut); err != nil {
			break
		}
	}
	return err
}

// commitByID fetches a pre-committed load's rows from the nodes that took them, and commits them as if they had just
// arrived here. So it does not matter where they came from, or where their tablets are by now.
func (f *frontEnd) commitByID(ctx context.Context, database *catalog.Database, id uint64, decode RuleDecoder) error {
	if err := f.checkKnown(database, id); err != nil {
		return err
	}
	c := f.claimByID(id)
	if c != nil && c.Record.late() {
		if err := f.abort(id, Precommitted, ErrTimedOut); err != nil && f.claimByID(id) != nil {
			return harmless(err)
		}
		c = nil
	}
	if c == nil || c.Record.Status != Precommitted {
		return f.explain(errClaimMoved, id, Visible)
	}
	resumed := &claim{record: c.Record}
	resumed.record.rule = c.Rule
	tx, err := f.node.resumed(resumed, decode, func() (storage.Write, error) { return f.fetchParked(ctx, c) })
	if err == nil {
		_, err = tx.Commit(ctx)
	}
	if err != nil && resumed.doubt == nil && f.node.log.Confirm(ctx) == nil && f.claimByID(id) == nil {
		return f.explain(errClaimMoved, id, Visible) // which is the cause of any other failure
	}
	return err
}

// adoptLoneClaims ends or takes over the transactions that were open when this node founded the cluster.
func (f *frontEnd) adoptLoneClaims() error {
	n := f.node
	if n.log.Self() != catalog.FirstNode {
		return nil
	}
	return n.ledger.scan([]byte{openPrefix}, []byte{openPrefix + 1}, func(record *Record) (more bool, err error) {
		if record.Status == Prepare {
			record.Status, record.Reason = Aborted, reasonOf(errStopped)
			_, err = n.propose(&entry{kind: stateEntry, states: []Record{*record}})
		} else if f.claimByID(record.ID) == nil {
			op := &operation{kind: adoptParked, ticket: tenure.Ticket(record.ID), record: record, holders: ship.Holders{}}
			op.writes = []tableWrite{{table: record.Table, tablets: slices.Collect(maps.Keys(n.store.ParkedTablets(record.ID)))}}
			for _, tablet := range op.writes[0].tablets {
				op.holders[tablet] = []catalog.NodeID{catalog.FirstNode}
			}
			err = f.ask(op)
		}
		return true, err
	})
}

// allParked maps the id of each pre-committed load to the tablets that it has rows for.
func (n *Node) allParked() map[uint64]map[catalog.ID]bool {
	if n.front == nil {
		return maps.Collect(n.store.AllParked())
	}
	parked := map[uint64]map[catalog.ID]bool{}
	for _, c := range n.front.claims(func(c *openClaim) bool { return len(c.Holders) > 0 }) {
		parked[c.Record.ID] = c.tablets()
	}
	return parked
}
