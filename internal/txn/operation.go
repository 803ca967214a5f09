package txn

import (
	"tidemark/internal/catalog"
	"tidemark/internal/storage/wire"
	"tidemark/internal/txn/ship"
	"tidemark/internal/txn/tenure"
)

type operationKind uint8

// The kinds of operation. They are stored.
const (
	// beginTenure starts one for node, endTenure ends that of ticket, and reportTickets makes some void.
	beginTenure operationKind = iota
	endTenure
	reportTickets
	// takeHold adds a hold with the ticket.
	takeHold
	// takeLabel opens the record under the ticket, and abortClaim ends it.
	takeLabel
	abortClaim
	// parkRows pre-commits the record's transaction, and commitRows commits. Both name their rows by the ticket.
	parkRows
	commitRows
	// adoptParked takes over a load that was pre-committed on a lone node.
	adoptParked
	// guardChange goes with a change to the catalog. With a ticket, it also holds the table that is being built.
	guardChange
	// forgiveCommits says that node has saved its commits up to through.
	forgiveCommits
	// reparkRows gives the record's pre-committed rows another ticket, and other holders.
	reparkRows
)

// operation is what a front end of a cluster asks of the state machine. Each kind uses only some of the fields.
type operation struct {
	kind   operationKind
	node   catalog.NodeID
	ticket tenure.Ticket
	report tenure.Report
	hold   tenure.Kind
	tables []catalog.ID
	// locks must still be held, and end with the operation.
	locks []tenure.Ticket
	// record has the status that the transaction must still have, or for abortClaim any that it may.
	record  *Record
	writes  []tableWrite
	holders ship.Holders
	// runs has, for a change that installs converted rows, the start in which each of the holders made them.
	runs    map[catalog.NodeID]uint64
	through uint64
}

// tableWrite is what rows for one table take for granted.
type tableWrite struct {
	table   catalog.ID
	tablets []catalog.ID
	// These are the table's when the rows were routed.
	revision, narrowings, rewrites uint64
	// erasesThrough, unless it is 0, is the version of the first fence that its erasures need.
	erasesThrough uint64
}

func (op *operation) appendTo(w *wire.Writer) {
	w.Uint(uint64(op.kind))
	w.Uint(uint64(op.node))
	w.Uint(uint64(op.ticket))
	w.Uint(uint64(op.report.Next))
	ship.AppendIDs(w, op.report.Open)
	w.Uint(uint64(op.hold))
	ship.AppendIDs(w, op.tables)
	ship.AppendIDs(w, op.locks)
	if w.Bool(op.record != nil); op.record != nil {
		op.record.appendTo(w)
		w.Bytes(op.record.rule)
		w.Bytes([]byte(op.record.Reason))
	}
	w.Uint(op.through)
	w.Count(len(op.runs))
	for node, run := range op.runs {
		w.Uint(uint64(node))
		w.Uint(run)
	}
	w.Count(len(op.writes))
	for _, write := range op.writes {
		for _, number := range [...]uint64{uint64(write.table), write.revision, write.narrowings, write.rewrites, write.erasesThrough} {
			w.Uint(number)
		}
		w.Count(len(write.tablets))
		for _, tablet := range write.tablets {
			w.Uint(uint64(tablet))
			ship.AppendIDs(w, op.holders[tablet])
		}
	}
}

func readOperation(r *wire.Reader) *operation {
	op := &operation{
		kind: operationKind(r.Count(int(reparkRows))), node: catalog.NodeID(r.Uint()), ticket: tenure.Ticket(r.Uint()),
		report: tenure.Report{Next: tenure.Ticket(r.Uint()), Open: ship.ReadIDs[tenure.Ticket](r)},
		hold:   tenure.Kind(r.Count(int(tenure.Building))), tables: ship.ReadIDs[catalog.ID](r), locks: ship.ReadIDs[tenure.Ticket](r),
		holders: ship.Holders{},
	}
	if r.Bool() {
		record := readRecord(r)
		record.rule, record.Reason = append([]byte(nil), r.Bytes()...), string(r.Bytes())
		op.record = &record
	}
	op.through = r.Uint()
	for range r.Items() {
		if op.runs == nil {
			op.runs = map[catalog.NodeID]uint64{}
		}
		node := catalog.NodeID(r.Uint())
		op.runs[node] = r.Uint()
	}
	for n := r.Items(); n > 0 && r.Err() == nil; n-- {
		write := tableWrite{table: catalog.ID(r.Uint()), revision: r.Uint(), narrowings: r.Uint(), rewrites: r.Uint(), erasesThrough: r.Uint()}
		for range r.Items() {
			tablet := catalog.ID(r.Uint())
			write.tablets, op.holders[tablet] = append(write.tablets, tablet), ship.ReadIDs[catalog.NodeID](r)
		}
		op.writes = append(op.writes, write)
	}
	return op
}
