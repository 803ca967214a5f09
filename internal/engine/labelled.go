package engine

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/function/pattern"
	"tidemark/internal/load"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/txn"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// TransactionName names a labelled transaction as the latest with a Label or, if that is empty, by its ID.
type TransactionName struct {
	Database string
	ID       uint64
	Label    string
}

// LoadState returns the status of the latest transaction with a label, or UNKNOWN.
func (s *Session) LoadState(databaseName, label string) (string, error) {
	database, err := s.resolveDatabase(s.engine.node.Catalog(), databaseName)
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
	database, err := s.resolveDatabase(node.Catalog(), name.Database)
	if err != nil {
		return err
	}
	if name.Label != "" {
		record, err := node.RecordByLabel(database, name.Label)
		if err != nil {
			return err
		} else if record == nil {
			return fmt.Errorf("no transaction of database '%s' has the label %s", database.Name, types.Quote(name.Label))
		}
		name.ID = record.ID
	}
	if commit {
		return node.CommitByID(ctx, database, name.ID, load.DecodeRule)
	}
	return node.AbortByID(database, name.ID)
}

func transactionListing() *listing {
	list := newListing("TransactionId", "Label", "Coordinator", "TransactionStatus", "LoadJobSourceType", "PrepareTime",
		"CommitTime", "PublishTime", "FinishTime", "Reason", "ErrorReplicasCount", "ListenerId", "TimeoutMs", "ErrMsg")
	for i := range list.columns {
		switch column := &list.columns[i]; {
		case strings.HasSuffix(column.Name, "Time"):
			column.Type = types.DateTimeOf(0)
		case strings.HasSuffix(column.Name, "Id"), column.Name == "ErrorReplicasCount", column.Name == "TimeoutMs":
			column.Type = types.Of(types.BigInt)
		}
	}
	return list
}

func (s *Session) transactionRow(record *txn.Record) []types.Value {
	text := func(text string) types.Value { return types.Value{Bytes: text} }
	clock := func(at time.Time, reached bool) types.Value {
		if !reached {
			return types.NullValue()
		}
		return types.IntValue(types.DateTimeAt(at.In(s.settings.zone), 0))
	}
	source, committed := "BACKEND_STREAMING", clock(record.Changed, record.Status == txn.Visible)
	if record.Table == 0 {
		source = "INSERT_STREAMING"
	}
	return []types.Value{
		types.IntValue(int64(record.ID)), text(record.Label), text(record.Client), text(record.Status.String()), text(source),
		clock(record.Began, true), committed, committed, clock(record.Changed, record.Status == txn.Visible || record.Status == txn.Aborted),
		text(record.Reason), types.IntValue(0), types.IntValue(-1), types.IntValue(record.Timeout.Milliseconds()), text(""),
	}
}

// showTransactions sends records as it reads them, since a pattern may match those of three days.
func (s *Session) showTransactions(ctx context.Context, statement *sql.Show, sink Sink) error {
	database, err := s.resolveDatabase(s.engine.node.Catalog(), statement.Table.Database)
	if err != nil {
		return err
	}
	search, err := s.transactionSearch(ctx, database, statement.Where)
	if err != nil {
		return err
	}
	columns := transactionListing().columns
	if err := sink.Columns(columns); err != nil {
		return err
	}
	const batchRows = 256
	builders, batch := make([]vector.Builder, len(columns)), vector.Batch{Columns: make([]*vector.Vector, len(columns))}
	flush := func() error {
		for i := range builders {
			batch.Columns[i] = builders[i].View()
		}
		defer func() { batch.Len = 0 }()
		return sink.Rows(&batch)
	}
	err = search(func(record *txn.Record) error {
		for i, value := range s.transactionRow(record) {
			if batch.Len == 0 {
				builders[i].Reset(columns[i].Type.Class())
			}
			builders[i].AppendValue(value)
		}
		if batch.Len++; batch.Len < batchRows {
			return nil
		}
		return flush()
	})
	if err != nil || batch.Len == 0 {
		return err
	}
	return flush()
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
