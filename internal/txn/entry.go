package txn

import (
	"bytes"
	"encoding/gob"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/wire"
	"tidemark/internal/txn/tenure"
)

type entryKind uint8

const (
	// commitEntry commits transactions, in order. Its index in the log is their version.
	commitEntry entryKind = iota
	// changeEntry changes the catalog.
	changeEntry
	// leaseEntry reserves the next block of transaction ids.
	leaseEntry
	// counterEntry reserves values for an AUTO_INCREMENT column.
	counterEntry
	// stateEntry pre-commits or aborts labelled transactions.
	stateEntry
	// jobEntry adds or replaces a Routine Load job.
	jobEntry
	// operationEntry is an operation of a cluster's front end.
	operationEntry
	// givenEntry notes values that writes have given to an AUTO_INCREMENT column.
	givenEntry
)

// entry is one record of the log.
type entry struct {
	kind entryKind
	// term, unless 0, is the only one in which the entry may count. It is not encoded.
	term uint64
	// time is the proposer's clock, so that applying the entry needs none.
	time    time.Time
	commits []commitRecord
	// states has the records of the labelled transactions that the entry moves on.
	states  []Record
	change  catalog.Change
	counter counterLease
	given   givenValues
	// advances are those of a commitEntry's transactions.
	advances  []advance
	job       *catalog.Job
	operation *operation
}

// commitRecord commits one transaction whose rows are staged. It holds none of them.
type commitRecord struct {
	txn     uint64
	tablets []catalog.ID
}

// outcome is what applying an entry gave.
type outcome struct {
	version uint64
	// refusals has, for each commit or for the change, the reason that it took no effect, or nil.
	refusals []error
	// leaseEnd is the id after those that a lease reserved.
	leaseEnd uint64
	granted  counterLease
	// table is the one in a change, with its IDs, and dropped says that the change took something away.
	table   *catalog.Table
	dropped bool
	// lastID is the last that the catalog has given out after a change.
	lastID catalog.ID
	// tenure is the one that an operation began.
	tenure tenure.Number
	// failure is set if the machine has stopped.
	failure error
}

func (e *entry) encode() ([]byte, error) {
	w := make(wire.Writer, 0, 64)
	w.Uint(uint64(e.kind))
	w.Int(e.time.UnixMicro())
	switch e.kind {
	case commitEntry:
		w.Count(len(e.commits))
		for _, commit := range e.commits {
			w.Uint(commit.txn)
			w.Count(len(commit.tablets))
			for _, tablet := range commit.tablets {
				w.Uint(uint64(tablet))
			}
		}
		writeAdvances(&w, e.advances)
	case jobEntry:
		job, err := encodeGob(e.job)
		if err != nil {
			return nil, err
		}
		w.Bytes(job)
	case operationEntry:
		e.operation.appendTo(&w)
		if writeAdvances(&w, e.advances); e.operation.kind != guardChange {
			break
		}
		fallthrough
	case changeEntry:
		if err := writeChange(&w, &e.change); err != nil {
			return nil, err
		}
	case counterEntry:
		w.Uint(uint64(e.counter.table))
		w.Int(e.counter.after)
		w.Int(e.counter.count)
	case givenEntry:
		w.Uint(uint64(e.given.table))
		w.Int(e.given.span.First)
		w.Int(e.given.span.Last)
	}
	w.Count(len(e.states))
	for i := range e.states {
		e.states[i].appendTo(&w)
	}
	return w, nil
}

func decodeEntry(encoded []byte, changes *changeReader) (*entry, error) {
	r := wire.NewReader(encoded)
	e := &entry{kind: entryKind(r.Count(int(givenEntry))), time: time.UnixMicro(r.Int())}
	switch e.kind {
	case commitEntry:
		for n := r.Items(); n > 0 && r.Err() == nil; n-- {
			commit := commitRecord{txn: r.Uint(), tablets: make([]catalog.ID, r.Items())}
			for i := range commit.tablets {
				commit.tablets[i] = catalog.ID(r.Uint())
			}
			e.commits = append(e.commits, commit)
		}
		e.advances = readAdvances(r)
	case jobEntry:
		if err := gob.NewDecoder(bytes.NewReader(r.Bytes())).Decode(&e.job); err != nil {
			return nil, wire.Corrupt("a job does not decode: %v", err)
		}
	case operationEntry:
		if e.operation, e.advances = readOperation(r), readAdvances(r); e.operation.kind != guardChange {
			break
		}
		fallthrough
	case changeEntry:
		if err := changes.read(r, &e.change); err != nil {
			return nil, err
		}
	case counterEntry:
		e.counter = counterLease{table: catalog.ID(r.Uint()), after: r.Int(), count: r.Int()}
	case givenEntry:
		e.given = givenValues{table: catalog.ID(r.Uint()), span: valueSpan{r.Int(), r.Int()}}
	}
	for n := r.Items(); n > 0 && r.Err() == nil; n-- {
		e.states = append(e.states, readRecord(r))
	}
	return e, r.Err()
}
