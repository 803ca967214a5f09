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
	"tidemark/internal/storage/wire"
	"tidemark/internal/types"
)

const (
	labelPrefix = 'l'
	// labelRetention is how long a committed label stays taken, at the least.
	labelRetention = 72 * time.Hour
	labelSweep     = time.Hour
)

var labelSyntax = regexp.MustCompile(`^[-_A-Za-z0-9:]{1,128}$`)

// LabelError says that a label is taken.
type LabelError struct {
	Label string
	TxnID uint64
	// Committed is false while the other transaction is still open.
	Committed bool
}

// Error has Doris's wording, which connectors search for.
func (e *LabelError) Error() string {
	status := "PREPARE"
	if e.Committed {
		status = "VISIBLE"
	}
	return fmt.Sprintf("Label [%s] has already been used, relate to txn [%d], status [%s].", e.Label, e.TxnID, status)
}

// labels makes each label load once. Those of open transactions are in memory, so that a crash frees
// them. Committed ones are in the key-value store, written unsynced: the log can write them again
// until its next snapshot, whose sync covers them.
type labels struct {
	db   *pebble.DB
	mu   sync.Mutex
	open map[string]uint64
}

func newLabels(db *pebble.DB) *labels { return &labels{db: db, open: make(map[string]uint64)} }

func labelKey(database catalog.ID, label string) []byte {
	return append(binary.BigEndian.AppendUint64([]byte{labelPrefix}, uint64(database)), label...)
}

// take reserves a label for a transaction until free.
func (l *labels) take(database catalog.ID, label string, txn uint64) error {
	if !labelSyntax.MatchString(label) {
		return fmt.Errorf("label %s is not valid: use 1 to 128 letters, digits, '-', '_' or ':'", types.Quote(label))
	}
	key := labelKey(database, label)
	l.mu.Lock()
	defer l.mu.Unlock()
	committed, err := get(l.db, key)
	if err != nil {
		return err
	}
	if committed != nil {
		return &LabelError{Label: label, TxnID: wire.NewReader(committed).Uint(), Committed: true}
	}
	if other, taken := l.open[string(key)]; taken {
		return &LabelError{Label: label, TxnID: other}
	}
	l.open[string(key)] = txn
	return nil
}

func (l *labels) free(database catalog.ID, label string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.open, string(labelKey(database, label)))
}

func (l *labels) record(commit commitRecord, at time.Time) error {
	if commit.label == "" {
		return nil
	}
	var w wire.Writer
	w.Uint(commit.txn)
	w.Int(at.Unix())
	return l.db.Set(labelKey(commit.database, commit.label), w, pebble.NoSync)
}

// expire forgets the labels that were committed before the time.
func (l *labels) expire(ctx context.Context, before time.Time) (err error) {
	all, err := l.db.NewIter(&pebble.IterOptions{LowerBound: []byte{labelPrefix}, UpperBound: []byte{labelPrefix + 1}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, all.Close()) }()
	for all.First(); all.Valid() && ctx.Err() == nil; all.Next() {
		r := wire.NewReader(all.Value())
		if _, committed := r.Uint(), r.Int(); committed < before.Unix() {
			if err := l.db.Delete(all.Key(), pebble.NoSync); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *labels) expireInBackground(logger *slog.Logger) (stop func() error) {
	ctx, cancel := context.WithCancel(context.Background())
	var sweeping sync.WaitGroup
	sweeping.Go(func() {
		for {
			select {
			case now := <-time.After(labelSweep):
				if err := l.expire(ctx, now.Add(-labelRetention)); err != nil {
					logger.Warn("old labels stay for now", "error", err)
				}
			case <-ctx.Done():
				return
			}
		}
	})
	return func() error {
		cancel()
		sweeping.Wait()
		return nil
	}
}
