package txn

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/consensus"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage/wire"
	"tidemark/internal/types"
)

// Each record lies under its label, if it is the latest to have that, and under its id among the open or the ended.
const (
	labelPrefix = 'l'
	openPrefix  = 'o'
	endedPrefix = 'x'
)

const (
	// retention is how long the record of an ended transaction stays, at the least, and its label with it.
	retention     = 72 * time.Hour
	sweepInterval = time.Hour
	// maxClaims bounds the memory of loads that are pre-committed and then forgotten.
	maxClaims = 100_000
)

var labelSyntax = regexp.MustCompile(`^[-_A-Za-z0-9:]{1,128}$`)

var errTooManyClaims = fmt.Errorf("%d labelled transactions are open or pre-committed, which is the limit; commit or abort some", maxClaims)

func checkLabel(label string) error {
	if !labelSyntax.MatchString(label) {
		return fmt.Errorf("label %s is not valid: use 1 to 128 letters, digits, '-', '_' or ':'", types.Quote(label))
	}
	return nil
}

// ledger keeps the records of labelled transactions in the key-value store, and so makes each label
// load once. It never syncs. Every status but Prepare comes from the log, which can write it again until
// its next snapshot, whose sync covers it. A label is free only once the log has aborted its holder.
type ledger struct {
	db *pebble.DB
	// readOnly has it save nothing, for a Check.
	readOnly bool

	mu sync.Mutex
	// claims has one for each open record. It stays until just after the record has ended.
	claims map[uint64]*claim
}

func newLedger(db *pebble.DB) *ledger { return &ledger{db: db, claims: make(map[uint64]*claim)} }

func labelKey(database catalog.ID, label string) []byte {
	return append(idKey(labelPrefix, uint64(database)), label...)
}

func idKey(prefix byte, id uint64) []byte { return binary.BigEndian.AppendUint64([]byte{prefix}, id) }

// read returns nil if there is no record.
func (l *ledger) read(key []byte) (*Record, error) {
	encoded, err := consensus.Get(l.db, key)
	if encoded == nil || err != nil {
		return nil, err
	}
	return decodeRecord(encoded)
}

// scan visits the records from one key up to another, until visit returns false or an error.
func (l *ledger) scan(from, to []byte, visit func(*Record) (more bool, err error)) (err error) {
	records, err := l.db.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: to})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, records.Close()) }()
	for more := records.First(); more; more = records.Next() {
		record, err := decodeRecord(records.Value())
		if err == nil {
			more, err = visit(record)
		}
		if err != nil || !more {
			return err
		}
	}
	return nil
}

// save writes records that took their status at a time.
func (l *ledger) save(at time.Time, records ...Record) (err error) {
	if len(records) == 0 || l.readOnly {
		return nil
	}
	batch := l.db.NewBatch()
	defer func() { err = errors.Join(err, batch.Close()) }()
	var w wire.Writer
	for _, record := range records {
		w, record.Changed = w[:0], at
		record.appendTo(&w)
		key := idKey(openPrefix, record.ID)
		if record.Status.final() {
			err = errors.Join(err, batch.Delete(key, nil))
			key[0] = endedPrefix
		}
		label := labelKey(record.Database, record.Label)
		if err = errors.Join(err, batch.Set(key, w, nil)); record.Status == Aborted {
			// In a cluster a transaction may take a label before it learns that another has committed under it.
			holder, readErr := l.read(label)
			if err = errors.Join(err, readErr); holder != nil && holder.Status == Visible {
				continue
			}
		}
		err = errors.Join(err, batch.Set(label, w, nil))
	}
	if err != nil {
		return err
	}
	return batch.Commit(pebble.NoSync)
}

// take gives a new claim its label.
func (l *ledger) take(c *claim) error {
	label := c.record.Label
	if err := checkLabel(label); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	other, err := l.read(labelKey(c.record.Database, label))
	switch {
	case err != nil:
		return err
	case other != nil && other.Status != Aborted:
		return other.labelError()
	case len(l.claims) >= maxClaims:
		return errTooManyClaims
	}
	if err = l.save(c.record.Began, c.record); err == nil {
		l.claims[c.record.ID] = c
	}
	return err
}

// claimOf returns that of a transaction in a database. If it has ended, the claim only tells how.
func (l *ledger) claimOf(database *catalog.Database, id uint64) (*claim, error) {
	l.mu.Lock()
	c := l.claims[id]
	l.mu.Unlock()
	if c == nil {
		ended, err := l.read(idKey(endedPrefix, id))
		if err != nil {
			return nil, err
		} else if ended != nil {
			c = &claim{record: *ended}
		}
	}
	if c == nil || c.record.Database != database.ID {
		return nil, NotFound(id)
	}
	return c, nil
}

func (l *ledger) allClaims() []*claim {
	l.mu.Lock()
	defer l.mu.Unlock()
	all := make([]*claim, 0, len(l.claims))
	for _, c := range l.claims {
		all = append(all, c)
	}
	return all
}

func (l *ledger) dropClaim(id uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.claims, id)
}

// restoreClaims is for a start, once the log is replayed. It returns the pre-committed transactions.
func (l *ledger) restoreClaims() (precommitted map[uint64]bool, err error) {
	precommitted = make(map[uint64]bool)
	return precommitted, l.scan([]byte{openPrefix}, []byte{openPrefix + 1}, func(record *Record) (bool, error) {
		if l.claims[record.ID] = (&claim{record: *record}); record.Status == Precommitted {
			precommitted[record.ID] = true
		}
		return true, nil
	})
}

// expire forgets the transactions that ended before a time. The ids of one lease ascend with the times of beginning,
// unless the clock was wrong, so it reads little more than it deletes.
func (l *ledger) expire(ctx context.Context, before time.Time) (err error) {
	for next := []byte{endedPrefix}; next != nil && err == nil; {
		from := next
		next = nil
		err = l.scan(from, []byte{endedPrefix + 1}, func(record *Record) (bool, error) {
			if record.Changed.Before(before) {
				return ctx.Err() == nil, l.forget(record)
			}
			if record.Began.Before(before) || record.Began.After(time.Now()) {
				return true, nil
			}
			next = idKey(endedPrefix, (record.ID-1)/leasedIDs*leasedIDs+leasedIDs+1)
			return false, nil
		})
	}
	return err
}

func (l *ledger) forget(record *Record) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := labelKey(record.Database, record.Label)
	latest, err := l.read(key)
	if err == nil && latest != nil && latest.ID == record.ID {
		err = l.db.Delete(key, pebble.NoSync)
	}
	if err != nil {
		return err
	}
	return l.db.Delete(idKey(endedPrefix, record.ID), pebble.NoSync)
}

func (l *ledger) expireInBackground(logger *slog.Logger) (stop func() error) {
	ctx, cancel := context.WithCancel(context.Background())
	sweep := func() (err error) {
		defer sqlerr.Recover(&err)
		return l.expire(ctx, time.Now().Add(-retention))
	}
	var sweeping sync.WaitGroup
	sweeping.Go(func() {
		for ctx.Err() == nil {
			if err := sweep(); err != nil {
				logger.Warn("old labels stay for now", "error", err)
			}
			select {
			case <-time.After(sweepInterval):
			case <-ctx.Done():
			}
		}
	})
	return func() error {
		cancel()
		sweeping.Wait()
		return nil
	}
}

// RecordByID returns that of a labelled transaction, or nil.
func (n *Node) RecordByID(database *catalog.Database, id uint64) (*Record, error) {
	record, err := n.recordByID(id)
	if record == nil || record.Database != database.ID {
		return nil, err
	}
	return record, err
}

func (n *Node) recordByID(id uint64) (record *Record, err error) {
	if n.front != nil {
		record = latestOf(n.front.claimByID(id), nil)
	} else {
		record, err = n.ledger.read(idKey(openPrefix, id))
	}
	if record == nil && err == nil {
		return n.ledger.read(idKey(endedPrefix, id))
	}
	return record, err
}

// RecordByLabel returns that of the latest transaction with a label, or nil.
func (n *Node) RecordByLabel(database *catalog.Database, label string) (*Record, error) {
	if n.front != nil {
		return n.front.recordByLabel(labelKey(database.ID, label))
	}
	return n.ledger.read(labelKey(database.ID, label))
}

// RecordsByPrefix visits the latest transaction of each label that starts with prefix, in the labels'
// order, until visit fails.
func (n *Node) RecordsByPrefix(database *catalog.Database, prefix string, visit func(*Record) error) error {
	scan := func(visit func(*Record) error) error {
		return n.ledger.scan(labelKey(database.ID, prefix), labelKey(database.ID, prefix+"\xff"), func(record *Record) (bool, error) {
			return true, visit(record)
		})
	}
	if n.front != nil {
		return n.front.recordsByPrefix(database.ID, prefix, scan, visit)
	}
	return scan(visit)
}

// NotFound returns the error for an id that no transaction of a database has. Connectors match its text.
func NotFound(id uint64) error { return fmt.Errorf("transaction [%d] not found", id) }
