package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"tidemark/internal/access"
	"tidemark/internal/catalog"
	"tidemark/internal/function/pattern"
	"tidemark/internal/listing"
	"tidemark/internal/load"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/txn"
	"tidemark/internal/types"
)

// TransactionName names a labelled transaction as the latest with a Label or, if that is empty, by its ID.
type TransactionName struct {
	Database string
	ID       uint64
	Label    string
}

func (s *Session) databaseOfLabels(name string) (*catalog.Database, error) {
	statement := &sql.Show{Subject: sql.ShowTransactions, Table: sql.TableName{Database: name}}
	if err := cmp.Or(s.catchUp(context.Background(), statement), s.authorize(statement)); err != nil {
		return nil, err
	}
	return s.resolveDatabase(s.engine.node.Catalog(), name)
}

// LoadState returns the status of the latest transaction with a label, or UNKNOWN.
func (s *Session) LoadState(databaseName, label string) (string, error) {
	database, err := s.databaseOfLabels(databaseName)
	if err != nil {
		return "", err
	}
	record, err := s.engine.node.RecordByLabel(database, label)
	if record == nil || err != nil {
		return "UNKNOWN", err
	}
	return record.Status.String(), nil
}

// EndLoad is the second phase of a two-phase commit. It can also abort a transaction that is still open.
func (s *Session) EndLoad(ctx context.Context, name TransactionName, commit bool) (err error) {
	defer sqlerr.Recover(&err)
	node := s.engine.node
	database, err := s.databaseOfLabels(name.Database)
	if err != nil {
		return err
	}
	var record *txn.Record
	if name.Label != "" {
		record, err = node.RecordByLabel(database, name.Label)
	} else {
		record, err = node.RecordByID(database, name.ID)
	}
	switch {
	case err != nil:
		return err
	case record == nil && name.Label != "":
		return fmt.Errorf("no transaction of database '%s' has the label %s", database.Name, types.Quote(name.Label))
	case record == nil:
		return txn.NotFound(name.ID)
	case !s.mayHandle(database)(record):
		return s.rights.Denial("LOAD_PRIV on the transaction's table, or", access.Database(database.Name))
	case commit:
		return node.CommitByID(ctx, database, record.ID, load.DecodeRule)
	}
	return node.AbortByID(database, record.ID)
}

func transactionColumns(zone *time.Location) []listing.Column[*txn.Record] {
	changed := listing.Time("", zone, func(r *txn.Record) time.Time { return r.Changed })
	committed := changed.NullIf(func(r *txn.Record) bool { return r.Status != txn.Visible })
	return []listing.Column[*txn.Record]{
		listing.Int("TransactionId", func(r *txn.Record) uint64 { return r.ID }),
		listing.Text("Label", func(r *txn.Record) string { return r.Label }),
		listing.Text("Coordinator", func(r *txn.Record) string { return r.Client }),
		listing.Text("TransactionStatus", func(r *txn.Record) string { return r.Status.String() }),
		listing.Flag("LoadJobSourceType", "INSERT_STREAMING", "BACKEND_STREAMING", func(r *txn.Record) bool { return r.Table == 0 }),
		listing.Time("PrepareTime", zone, func(r *txn.Record) time.Time { return r.Began }),
		committed.As("CommitTime"),
		committed.As("PublishTime"),
		changed.As("FinishTime").NullIf(func(r *txn.Record) bool { return r.Status != txn.Visible && r.Status != txn.Aborted }),
		listing.Text("Reason", func(r *txn.Record) string { return r.Reason }),
		listing.FixedInt[*txn.Record]("ErrorReplicasCount", 0),
		listing.FixedInt[*txn.Record]("ListenerId", -1),
		listing.Int("TimeoutMs", func(r *txn.Record) int64 { return r.Timeout.Milliseconds() }),
		listing.FixedText[*txn.Record]("ErrMsg", ""),
	}
}

// listTransactions adds records as it reads them, since a pattern may match those of three days.
func (s *Session) listTransactions(statement *sql.Show) (listing.Listing, error) {
	database, err := s.resolveDatabase(s.engine.node.Catalog(), statement.Table.Database)
	if err != nil {
		return nil, err
	}
	return listing.New(transactionColumns(s.settings.zone), func(scan *listing.Scan, add func(*txn.Record)) error {
		search, err := s.transactionSearch(scan.Context(), database, statement.Where)
		if err != nil {
			return err
		}
		mayHandle := s.mayHandle(database)
		return search(func(record *txn.Record) error {
			if mayHandle(record) {
				add(record)
			} else if record.Table == 0 { // it may be the user's own, but its reason may quote another's rows
				withheld := *record
				withheld.Reason = ""
				add(&withheld)
			}
			return scan.Err()
		})
	}), nil
}

var errTransactionFilter = sqlerr.New(sqlerr.Unsupported, "SHOW TRANSACTION needs WHERE ID = number, LABEL = 'label' or LABEL LIKE 'pattern'")

// recordSearch passes some records to visit, until that fails.
type recordSearch func(visit func(*txn.Record) error) error

func (s *Session) transactionSearch(ctx context.Context, database *catalog.Database, where sql.Expr) (recordSearch, error) {
	node := s.engine.node
	switch where := where.(type) {
	case *sql.Like:
		if like, ok := comparedWith(where.Operand, "label", where.Pattern); ok && where.Escape == nil && !where.Regexp && !where.Not {
			return s.labelsLike(ctx, database, like), nil
		}
	case *sql.Binary:
		if label, ok := comparedWith(where.Left, "label", where.Right); ok && where.Op == sql.OpEqual {
			return only(node.RecordByLabel(database, label))
		}
		if digits, ok := comparedWith(where.Left, "id", where.Right); ok && where.Op == sql.OpEqual {
			id, err := strconv.ParseUint(digits, 10, 64)
			if err != nil {
				return nil, errors.New("SHOW TRANSACTION: " + types.Quote(digits) + " is not a transaction id")
			}
			return only(node.RecordByID(database, id))
		}
	}
	return nil, errTransactionFilter
}

// comparedWith returns the text of right, if that is a string or an integer and left is the named column.
func comparedWith(left sql.Expr, name string, right sql.Expr) (text string, ok bool) {
	column, isColumn := left.(*sql.ColumnRef)
	literal, isLiteral := right.(*sql.Literal)
	if !isColumn || !isLiteral || column.Table != "" || !strings.EqualFold(column.Name, name) {
		return "", false
	}
	return literal.Text, literal.Kind == sql.StringLiteral || literal.Kind == sql.IntegerLiteral
}

func only(record *txn.Record, err error) (recordSearch, error) {
	return func(visit func(*txn.Record) error) error {
		if record == nil {
			return nil
		}
		return visit(record)
	}, err
}

func (s *Session) labelsLike(ctx context.Context, database *catalog.Database, like string) recordSearch {
	prefix, test := like, pattern.Like([]byte(like), []byte(`\`))
	if special := strings.IndexAny(like, `%_\`); special >= 0 {
		prefix = like[:special]
	}
	return func(visit func(*txn.Record) error) error {
		return s.engine.node.RecordsByPrefix(database, prefix, func(record *txn.Record) error {
			if ctx.Err() != nil || !test.Matches([]byte(record.Label)) {
				return ctx.Err()
			}
			return visit(record)
		})
	}
}
