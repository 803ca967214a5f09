package txn

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/wire"
)

// Status is how far a labelled transaction has come.
type Status uint8

// The statuses. They are stored, and the last two are final.
const (
	Prepare Status = iota
	Precommitted
	Visible
	Aborted
)

func (s Status) String() string {
	return [...]string{"PREPARE", "PRECOMMITTED", "VISIBLE", "ABORTED"}[s]
}

func (s Status) final() bool { return s >= Visible }

// Record is what is known of a labelled transaction.
type Record struct {
	ID       uint64
	Database catalog.ID
	Label    string
	Load     // zero for a transaction of SQL statements
	Status   Status
	// Reason says why it was aborted.
	Reason string
	// Changed is when it took its status.
	Began, Changed time.Time
	// rule is the stored form of the one that resolves its rows, while it is pre-committed.
	rule []byte
}

// Load describes a transaction that loads one table.
type Load struct {
	Table catalog.ID
	// Client is the host that sends the rows.
	Client string
	// Timeout counts from the beginning.
	Timeout time.Duration
}

func (r *Record) appendTo(w *wire.Writer) {
	w.Uint(r.ID)
	w.Uint(uint64(r.Database))
	w.Bytes([]byte(r.Label))
	w.Uint(uint64(r.Table))
	w.Bytes([]byte(r.Client))
	w.Int(r.Timeout.Milliseconds())
	w.Int(r.Began.UnixMilli())
	w.Int(r.Changed.Sub(r.Began).Milliseconds())
	w.Uint(uint64(r.Status))
	switch r.Status {
	case Precommitted:
		w.Bytes(r.rule)
	case Aborted:
		w.Bytes([]byte(r.Reason))
	}
}

func readRecord(r *wire.Reader) Record {
	record := Record{
		ID: r.Uint(), Database: catalog.ID(r.Uint()), Label: string(r.Bytes()),
		Load:  Load{Table: catalog.ID(r.Uint()), Client: string(r.Bytes()), Timeout: time.Duration(r.Int()) * time.Millisecond},
		Began: time.UnixMilli(r.Int()),
	}
	record.Changed = record.Began.Add(time.Duration(r.Int()) * time.Millisecond)
	switch record.Status = Status(r.Count(int(Aborted))); record.Status {
	case Precommitted:
		record.rule = append(record.rule, r.Bytes()...)
	case Aborted:
		record.Reason = string(r.Bytes())
	}
	return record
}

func decodeRecord(encoded []byte) (*Record, error) {
	r := wire.NewReader(encoded)
	record := readRecord(r)
	return &record, r.Err()
}

// Reasons to abort. Connectors know the first two by their text.
var (
	ErrTimedOut   = errors.New("timeout by txn manager")
	errUserAbort  = errors.New("User Abort")
	errRolledBack = errors.New("rolled back")
	errStopped    = errors.New("the server stopped before the transaction ended")
)

const maxReasonBytes = 1 << 10

func reasonOf(cause error) string {
	reason := cause.Error()
	return strings.ToValidUTF8(reason[:min(len(reason), maxReasonBytes)], "")
}

// LabelError says that a label is taken.
type LabelError struct {
	Label  string
	TxnID  uint64
	Status Status
}

// Error has Doris's wording, which connectors search for.
func (e *LabelError) Error() string {
	return fmt.Sprintf("Label [%s] has already been used, relate to txn [%d], status [%s].", e.Label, e.TxnID, e.Status)
}

// refusal says why a transaction's status does not let it take another. Its wording is Doris's too.
func (r *Record) refusal(wanted Status) error {
	var text string
	switch aborting := wanted == Aborted; {
	case r.Status == Aborted && aborting:
		text = "is already aborted, abort reason: " + r.Reason
	case r.Status == Aborted:
		text = "is already aborted. abort reason: " + r.Reason
	case aborting:
		text = "is already VISIBLE, could not abort."
	case r.Status == Visible:
		text = "is already visible, not pre-committed."
	default:
		text = "is prepare, not pre-committed."
	}
	return fmt.Errorf("transaction [%d] %s", r.ID, text)
}

// interruption is what a load that is still receiving is told of its aborted record.
func (r *Record) interruption() error {
	return fmt.Errorf("transaction [%d] was aborted: %s", r.ID, r.Reason)
}

func (r *Record) labelError() error {
	return &LabelError{Label: r.Label, TxnID: r.ID, Status: r.Status}
}
