package txn

import (
	"errors"
	"fmt"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage"
	"tidemark/internal/txn/ship"
	"tidemark/internal/txn/tenure"
)

// On a lone node, what could refuse a commit is checked before it is logged, under locks in memory. In a cluster the state
// machine checks it all, at the commit's place in the log, so no front end has to know what another is doing.

var (
	errTenureEnded = sqlerr.New(sqlerr.Conflict, "the write was not made, since the cluster had lost touch with this front end; try again")
	errLockLost    = sqlerr.New(sqlerr.Conflict, "the write was not made, since this front end had lost its lock on the table; try again")
	errFenceLost   = sqlerr.New(sqlerr.Conflict, "the DELETE was not made, since the cluster had lost touch with this front end; try again")
	// errBarred has the commit take a place in the table's line.
	errBarred = sqlerr.New(sqlerr.Conflict, "the write was not made, since another transaction has locked the table; try again")
)

// operate applies an entry's operation, and returns the commits that come of it.
func (m *machine) operate(e *entry, result *outcome) (commits []storage.Commit) {
	op, book := e.operation, &m.state.Book
	var refusal error
	switch op.kind {
	case beginTenure:
		result.tenure = book.Begin(op.node)
		if m.dropVoid(e, result); result.tenure == 1 {
			m.tidyAll(e, result)
		}
	case endTenure:
		book.End(op.ticket.Tenure())
		m.dropVoid(e, result)
	case reportTickets:
		book.Accept(op.report)
		m.dropVoid(e, result)
	case takeHold:
		if refusal = m.state.checkTickets(op); refusal == nil {
			hold := tenure.Hold{Ticket: op.ticket, Kind: op.hold, Tables: op.tables}
			if hold.Kind == tenure.Fencing {
				hold.Version, hold.Tablets = result.version, slices.Sorted(slices.Values(tabletsOf(m.state.Catalog, op.tables[0])))
			}
			book.Holds = append(book.Holds, hold)
		}
	case takeLabel:
		refusal = m.state.takeLabel(op, e.time)
	case abortClaim:
		refusal = m.abort(e, result)
	case parkRows, adoptParked:
		refusal = m.state.park(op, e.time)
	case reparkRows:
		refusal = m.state.repark(op)
	case commitRows:
		commits, refusal = m.commitShipped(e, result)
	case forgiveCommits:
		m.state.forgive(op.node, op.through)
	case guardChange:
		refusal = m.changeGuarded(e, result)
	}
	if refusal == nil && len(op.locks) > 0 {
		book.Drop(func(h tenure.Hold) bool { return slices.Contains(op.locks, h.Ticket) })
	}
	if op.kind != commitRows || len(op.locks) > 0 {
		m.announceHolds()
	}
	result.refusals = []error{refusal}
	return commits
}

func (s *machineState) fences() (fences []storage.SharedFence) {
	for _, hold := range s.Book.Holds {
		if hold.Kind == tenure.Fencing {
			fences = append(fences, storage.SharedFence{Version: hold.Version, Tablets: hold.Tablets})
		}
	}
	return fences
}

// followFences tells the store of them after an operation, and takes the snapshot of one that this node has asked for.
func (m *machine) followFences(op *operation, result *outcome) {
	if op.kind <= takeHold {
		m.store.ShareFences(m.state.fences())
	}
	if _, awaited := m.fenced[op.ticket]; awaited && result.refusals[0] == nil {
		m.fenced[op.ticket] = m.store.Snapshot()
	}
}

// announceHolds wakes those who wait for a lock.
func (m *machine) announceHolds() {
	if m.holdsChanged != nil {
		close(m.holdsChanged)
		m.holdsChanged = nil
	}
}

func (s *machineState) checkTickets(op *operation) error {
	if op.ticket != 0 && s.Book.Void(op.ticket) {
		return errTenureEnded
	}
	for _, lock := range op.locks {
		if granted, _ := s.Book.Granted(lock); !granted {
			return errLockLost
		}
	}
	return nil
}

// checkRows returns the reason that shipped rows cannot be committed or pre-committed now, or nil.
func (s *machineState) checkRows(op *operation) error {
	if op.record != nil {
		if c := s.Claims[op.record.ID]; c == nil || c.Record.Status != op.record.Status {
			return errClaimMoved
		}
	}
	if err := s.checkTickets(op); err != nil {
		return err
	}
	for i := range op.writes {
		write := &op.writes[i]
		if err := s.checkWrite(write); err != nil {
			return err
		}
		if s.Book.Bars(write.table, op.locks) {
			return errBarred
		}
		if err := s.checkQuorums(write, op.holders); err != nil {
			return err
		}
	}
	return nil
}

func (s *machineState) checkQuorums(write *tableWrite, holders ship.Holders) error {
	for _, tablet := range write.tablets {
		if !ship.HasQuorum(s.Catalog.Placement, tablet, holders[tablet]) {
			return fmt.Errorf("%w: those of tablet %d that took it have fallen behind or moved", ship.ErrNoQuorum, tablet)
		}
	}
	return nil
}

// checkWrite fails if the table or its tablets are no longer what the rows were made for.
func (s *machineState) checkWrite(write *tableWrite) error {
	_, table := s.Catalog.TableByID(write.table)
	if table == nil || table.Schema.Rewrites != write.rewrites {
		return storage.ErrTabletGone
	}
	if write.erasesThrough != 0 && !slices.ContainsFunc(s.Book.Holds, func(h tenure.Hold) bool { return h.Version == write.erasesThrough }) {
		return errFenceLost
	}
	if !s.allExist(write.tablets) {
		return storage.ErrTabletGone
	}
	if table.Revision == write.revision {
		return nil
	}
	if !s.allIn(table, write.tablets) {
		return storage.ErrTabletGone
	}
	if rest := table.DefaultPartition(); rest != nil && table.Narrowings != write.narrowings &&
		slices.ContainsFunc(write.tablets, func(tablet catalog.ID) bool { return s.Owners[tablet] == rest.ID }) {
		return errNarrowed(table, rest)
	}
	return nil
}

// allIn reports whether the tablets belong to partitions that the table still has.
func (s *machineState) allIn(table *catalog.Table, tablets []catalog.ID) bool {
	wanted := make(map[catalog.ID]bool)
	for _, tablet := range tablets {
		wanted[s.Owners[tablet]] = true
	}
	for _, list := range table.Lists() {
		for _, partition := range list {
			delete(wanted, partition.ID)
		}
	}
	if table.History != nil { // a pre-committed load has rows for both
		delete(wanted, table.History.Partition)
	}
	return len(wanted) == 0
}

func (m *machine) commitShipped(e *entry, result *outcome) ([]storage.Commit, error) {
	op, s := e.operation, &m.state
	if err := s.checkRows(op); err != nil {
		return nil, err
	}
	for _, a := range e.advances {
		if !a.follows(s.Jobs[a.job]) {
			return nil, ErrStaleJob
		}
	}
	if err := m.advanceJobs(e.advances); err != nil {
		return nil, err
	}
	record := commitRecord{txn: uint64(op.ticket)}
	for _, write := range op.writes {
		record.tablets = append(record.tablets, write.tablets...)
	}
	e.commits = []commitRecord{record}
	commits := m.commit(e, result)
	for _, commit := range commits {
		s.noteMissed(commit.Tablet, op.holders[commit.Tablet], result.version)
		s.owe(op.holders[commit.Tablet], commit)
	}
	if op.record != nil {
		m.endClaim(e, result, s.Claims[op.record.ID], Visible, "")
	}
	return commits, nil
}

func (m *machine) changeGuarded(e *entry, result *outcome) error {
	op := e.operation
	if err := m.state.checkTickets(op); err != nil {
		return err
	}
	if err := m.state.checkConverted(op); err != nil {
		return err
	}
	if err := m.change(e, result); err != nil {
		return err
	}
	for _, write := range op.writes {
		for i, tablet := range catalog.TabletsOf(e.change.Partitions.Put) {
			m.state.noteMissed(tablet, op.holders[write.tablets[i]], e.change.ConvertedAt)
		}
	}
	m.followTargets(e.change, e.time)
	if op.ticket != 0 {
		table := e.change.TableID
		if table == 0 {
			table = result.table.ID
		}
		m.state.Book.Holds = append(m.state.Book.Holds, tenure.Hold{Ticket: op.ticket, Kind: tenure.Building, Tables: []catalog.ID{table}})
	}
	if result.dropped {
		m.abortPlaceless(e, result)
	}
	return nil
}

var errHeld = errors.New("a transaction holds the table")

// checkConverted is for a change whose write lists the tablets that converted rows replace. A node that has restarted
// since it installed those has deleted them.
func (s *machineState) checkConverted(op *operation) error {
	for _, write := range op.writes {
		if s.Book.Has(tenure.Promising, write.table) {
			return errHeld
		}
		for _, tablet := range write.tablets {
			op.holders[tablet] = slices.DeleteFunc(op.holders[tablet], func(node catalog.NodeID) bool {
				member := s.Catalog.Member(node)
				return member == nil || member.Run != op.runs[node]
			})
			if !ship.HasQuorum(s.Catalog.Placement, tablet, op.holders[tablet]) {
				return fmt.Errorf("%w: too few have converted tablet %d", ship.ErrNoQuorum, tablet)
			}
		}
	}
	return nil
}

// dropVoid ends all that was held under tickets which are now void.
func (m *machine) dropVoid(e *entry, result *outcome) {
	book := &m.state.Book
	for _, c := range m.state.sortedClaims(func(c *openClaim) bool { return c.Record.Status == Prepare && book.Void(c.Ticket) }) {
		m.endClaim(e, result, c, Aborted, errStopped.Error())
	}
	for _, hold := range book.Drop(func(h tenure.Hold) bool { return book.Void(h.Ticket) }) {
		if hold.Kind >= tenure.Reserving {
			m.tidy(e, result, hold.Tables[0])
		}
	}
}

// tidyAll clears away what statements had under way when the first node was still alone.
func (m *machine) tidyAll(e *entry, result *outcome) {
	var ids []catalog.ID
	for id := range tableIDs(m.state.Catalog) {
		ids = append(ids, id)
	}
	slices.Sort(ids)
	for _, id := range ids {
		m.tidy(e, result, id)
	}
}

// tidy takes from a table what nobody holds any more: reserved partitions, rollups being built, or all if it has no name.
func (m *machine) tidy(e *entry, result *outcome, id catalog.ID) {
	s := &m.state
	apply := func(change catalog.Change) {
		_ = m.change(&entry{time: e.time, change: change}, &outcome{version: result.version}) // it was made for the table as it is
	}
	database, table := s.Catalog.TableByID(id)
	if table == nil {
		return
	}
	if !s.Book.Has(tenure.Building, id) {
		if database.Unpublished[id] != nil {
			apply(catalog.Change{Action: catalog.DiscardTable, TableID: id})
			return
		}
		for _, rollup := range table.Schema.Rollups {
			if _, now := s.Catalog.TableByID(id); rollup.Building {
				change, _ := now.EndRollupJob(rollup.ID, "the front end that was building it stopped", e.time)
				apply(change)
			}
		}
	}
	if len(table.Reserved) == 0 || s.Book.Has(tenure.Reserving, id) {
		return
	}
	waiting := s.sortedClaims(func(c *openClaim) bool { return c.Record.Table == id })
	release := catalog.Change{Action: catalog.ReleasePartitions, TableID: id}
	for _, partition := range table.Reserved {
		if !slices.ContainsFunc(waiting, func(c *openClaim) bool { return partition.HasAny(c.tablets()) }) {
			release.Released = append(release.Released, partition.ID)
		}
	}
	if release.Released != nil {
		apply(release)
	}
}
