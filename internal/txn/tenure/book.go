// Package tenure keeps track of what the front ends of a cluster hold while they write, so that all of it ends with
// its holder.
//
// A front end works under a tenure, which lasts until it restarts or the master finds it dead. Whatever it holds or ships
// has a ticket of that tenure. Now and then it reports which tickets are still open, and all earlier ones are void from
// then on. So nothing has to be released one by one, and an entry that reaches the log late can do no harm.
package tenure

import (
	"maps"
	"slices"

	"tidemark/internal/catalog"
)

// Number names a tenure. None is given out twice, and none is 0.
type Number uint64

// Ticket is the number of a tenure and a count within it. It is greater than any id of a lone node's bundle.
type Ticket uint64

const countBits = 40

// First returns the first ticket of a tenure.
func (n Number) First() Ticket { return Ticket(n) << countBits }

// Tenure returns the one that issued the ticket.
func (t Ticket) Tenure() Number { return Number(t >> countBits) }

// Report makes void the tickets of a tenure that are below Next and not in Open, which ascends.
type Report struct {
	Next Ticket
	Open []Ticket
}

func (r *Report) voids(ticket Ticket) bool {
	_, open := slices.BinarySearch(r.Open, ticket)
	return ticket < r.Next && !open
}

// Tenure is one that has not ended.
type Tenure struct {
	Node   catalog.NodeID
	Report Report
}

// Kind is what a Hold is for.
type Kind uint8

// The kinds. They are stored.
const (
	// Lock keeps all other commits from its tables.
	Lock Kind = iota
	// SharedLock is the place in line of a commit that found a Lock in its way.
	SharedLock
	// Promising keeps a table from being rewritten, and Stemming delays new holds of that kind.
	Promising
	Stemming
	// Fencing keeps the rows of some tablets up to a version apart from later ones, for a DELETE.
	Fencing
	// Reserving keeps the partitions that are reserved in a table.
	Reserving
	// Building keeps a table that has no name yet.
	Building
)

// Hold is a claim on some tables, for as long as its ticket is good.
type Hold struct {
	Ticket Ticket
	Kind   Kind
	Tables []catalog.ID
	// Version and Tablets are those of a fence.
	Version uint64
	Tablets []catalog.ID
}

func (h *Hold) locksAny(tables []catalog.ID) bool {
	return h.Kind <= SharedLock && slices.ContainsFunc(h.Tables, func(id catalog.ID) bool { return slices.Contains(tables, id) })
}

// Book is the part of the state machine that knows tenures and holds. The zero value has none.
type Book struct {
	Last    Number
	Tenures map[Number]*Tenure
	// Holds is in the order of arrival, which is the order in which locks are granted.
	Holds []Hold
}

// Begin starts a node's next tenure, and ends its last.
func (b *Book) Begin(node catalog.NodeID) Number {
	if b.Tenures == nil {
		b.Tenures = map[Number]*Tenure{}
	}
	maps.DeleteFunc(b.Tenures, func(_ Number, t *Tenure) bool { return t.Node == node })
	b.Last++
	b.Tenures[b.Last] = &Tenure{Node: node}
	return b.Last
}

// End makes all tickets of a tenure void.
func (b *Book) End(number Number) { delete(b.Tenures, number) }

// Accept takes a report, unless a later one has come first.
func (b *Book) Accept(report Report) {
	if t := b.Tenures[report.Next.Tenure()]; t != nil && report.Next > t.Report.Next {
		t.Report = report
	}
}

// Void reports whether no entry from now on can use a ticket. One of a tenure that is yet to begin is not.
func (b *Book) Void(ticket Ticket) bool {
	t := b.Tenures[ticket.Tenure()]
	return ticket.Tenure() <= b.Last && (t == nil || t.Report.voids(ticket))
}

// Drop removes and returns the holds that pass the test.
func (b *Book) Drop(test func(Hold) bool) (dropped []Hold) {
	b.Holds = slices.DeleteFunc(b.Holds, func(h Hold) bool {
		goes := test(h)
		if goes {
			dropped = append(dropped, h)
		}
		return goes
	})
	return dropped
}

// Granted reports whether a lock is held, and else whether it is still in line. A request gets all its tables at once, so
// no two wait for each other.
func (b *Book) Granted(ticket Ticket) (granted, known bool) {
	at := slices.IndexFunc(b.Holds, func(h Hold) bool { return h.Ticket == ticket })
	if at < 0 {
		return false, false
	}
	wanted := &b.Holds[at]
	return !slices.ContainsFunc(b.Holds[:at], func(h Hold) bool {
		return (h.Kind == Lock || wanted.Kind == Lock) && h.locksAny(wanted.Tables)
	}), true
}

// Bars reports whether a Lock other than the given ones is first in line for a table.
func (b *Book) Bars(table catalog.ID, own []Ticket) bool {
	at := slices.IndexFunc(b.Holds, func(h Hold) bool { return h.locksAny([]catalog.ID{table}) })
	return at >= 0 && b.Holds[at].Kind == Lock && !slices.Contains(own, b.Holds[at].Ticket)
}

// Has reports whether there is a hold of a kind on a table.
func (b *Book) Has(kind Kind, table catalog.ID) bool {
	return slices.ContainsFunc(b.Holds, func(h Hold) bool { return h.Kind == kind && slices.Contains(h.Tables, table) })
}
