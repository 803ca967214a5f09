package txn

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/txn/ship"
	"tidemark/internal/txn/tenure"
)

// openClaim is a cluster's labelled transaction that has not ended. The ledger has only those that have, and no ruling
// reads it, since each node's may be ahead of its log and forgets by its own clock.
type openClaim struct {
	Record Record
	// Ticket is that of its front end until it is pre-committed, and then names its parked rows.
	Ticket  tenure.Ticket
	Holders ship.Holders
	Rule    []byte
}

func (c *openClaim) tablets() map[catalog.ID]bool {
	tablets := make(map[catalog.ID]bool, len(c.Holders))
	for id := range c.Holders {
		tablets[id] = true
	}
	return tablets
}

// errClaimMoved stands for the refusal that the transaction's record gives.
var errClaimMoved = errors.New("the transaction has taken another status")

// sortedClaims returns those that pass the test, by id.
func (s *machineState) sortedClaims(test func(*openClaim) bool) (claims []*openClaim) {
	for _, c := range s.Claims {
		if test(c) {
			claims = append(claims, c)
		}
	}
	slices.SortFunc(claims, func(a, b *openClaim) int { return cmp.Compare(a.Record.ID, b.Record.ID) })
	return claims
}

func labelOf(record *Record) string { return string(labelKey(record.Database, record.Label)) }

func (s *machineState) takeLabel(op *operation, now time.Time) error {
	if err := s.checkTickets(op); err != nil {
		return err
	}
	if other := s.Claims[s.Labels[labelOf(op.record)]]; other != nil {
		return other.Record.labelError()
	}
	if len(s.Claims) >= maxClaims {
		return errTooManyClaims
	}
	s.putClaim(&openClaim{Record: *op.record, Ticket: op.ticket}, now)
	return nil
}

// putClaim takes one that is never changed from then on.
func (s *machineState) putClaim(c *openClaim, now time.Time) {
	if s.Claims == nil {
		s.Claims, s.Labels = map[uint64]*openClaim{}, map[string]uint64{}
	}
	c.Record.Changed = now
	s.Claims[c.Record.ID], s.Labels[labelOf(&c.Record)] = c, c.Record.ID
}

func (s *machineState) park(op *operation, now time.Time) error {
	if op.kind == parkRows {
		if err := s.checkRows(op); err != nil {
			return err
		}
	}
	c := &openClaim{Record: *op.record, Ticket: op.ticket, Holders: op.holders, Rule: op.record.rule}
	c.Record.Status = Precommitted
	s.putClaim(c, now)
	return nil
}

func (s *machineState) repark(op *operation) error {
	c := s.Claims[op.record.ID]
	if c == nil {
		return errClaimMoved
	}
	if err := cmp.Or(s.checkTickets(op), s.checkQuorums(&op.writes[0], op.holders)); err != nil {
		return err
	}
	s.putClaim(&openClaim{Record: c.Record, Ticket: op.ticket, Holders: op.holders, Rule: c.Rule}, c.Record.Changed)
	return nil
}

func (m *machine) abort(e *entry, result *outcome) error {
	wanted := e.operation.record
	c := m.state.Claims[wanted.ID]
	if c == nil || c.Record.Status > wanted.Status {
		return errClaimMoved
	}
	m.endClaim(e, result, c, Aborted, wanted.Reason)
	return nil
}

// endClaim has the entry write the record to the ledger.
func (m *machine) endClaim(e *entry, result *outcome, c *openClaim, status Status, reason string) {
	record := c.Record
	record.Status, record.Reason = status, reason
	e.states = append(e.states, record)
	delete(m.state.Claims, record.ID)
	delete(m.state.Labels, labelOf(&record))
	if interrupt, here := m.interrupts.LoadAndDelete(record.ID); here && status == Aborted {
		interrupt.(context.CancelCauseFunc)(record.interruption())
	}
	if c.Record.Status == Precommitted {
		m.tidy(e, result, record.Table)
	}
}

// abortPlaceless aborts the pre-committed loads whose table or partitions are gone.
func (m *machine) abortPlaceless(e *entry, result *outcome) {
	for _, c := range m.state.sortedClaims(func(c *openClaim) bool { return c.Record.Status == Precommitted }) {
		if _, table := m.state.Catalog.TableByID(c.Record.Table); table == nil {
			m.endClaim(e, result, c, Aborted, errTableDropped.Error())
		} else if !m.state.allIn(table, slices.Collect(maps.Keys(c.Holders))) {
			m.endClaim(e, result, c, Aborted, errPartitionDropped.Error())
		}
	}
}
