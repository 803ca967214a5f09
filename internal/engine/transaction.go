package engine

import (
	"cmp"
	"context"
	"fmt"

	"tidemark/internal/catalog"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/system"
	"tidemark/internal/txn"
)

// transaction is what a session has between BEGIN and its end.
type transaction struct {
	label      string
	readOnly   bool
	committing bool
	// tx and database are set by the first write.
	tx       *txn.Txn
	database *catalog.Database
	// snapshots are those in which COMMIT may have to read again.
	snapshots []*txn.Snapshot
}

// InTransaction reports whether the session is between BEGIN and its end.
func (s *Session) InTransaction() bool { return s.transaction != nil }

func (s *Session) begin(statement *sql.BeginTransaction) {
	if s.transaction == nil {
		s.transaction = &transaction{label: statement.Label, readOnly: statement.ReadOnly}
	}
}

// end ends the transaction, even if it cannot be committed.
func (s *Session) end(ctx context.Context, statement *sql.EndTransaction) (err error) {
	defer s.rollBack()
	if statement.Rollback && s.wroteSinceEnd {
		s.warnings = []system.Warning{incompleteRollback}
	}
	s.wroteSinceEnd = false
	if open := s.transaction; !statement.Rollback && open != nil && open.tx != nil {
		open.committing = true
		_, err = open.tx.Commit(ctx)
	}
	return err
}

// rollBack discards what is left of the transaction, if there is one.
func (s *Session) rollBack() {
	if s.transaction != nil {
		s.transaction.discard()
		s.transaction = nil
	}
}

// discard makes the transaction one that has not written yet.
func (t *transaction) discard() {
	if t.tx != nil {
		t.tx.Abort()
	}
	for _, snapshot := range t.snapshots {
		snapshot.Release()
	}
	t.tx, t.database, t.snapshots = nil, nil, nil
}

// admit refuses a change that the transaction cannot hold.
func (t *transaction) admit(statement sql.Statement) error {
	if t.readOnly {
		return sqlerr.New(sqlerr.ReadOnlyTransaction, "Cannot execute statement in a READ ONLY transaction")
	}
	switch statement := statement.(type) {
	case *sql.Update, *sql.Delete, *sql.Merge:
		return nil
	case *sql.Insert:
		if statement.Mode != sql.OverwriteInsert {
			return nil
		}
	}
	return sqlerr.New(sqlerr.NotInTransaction,
		"DDL, LOAD DATA, TRUNCATE and INSERT OVERWRITE cannot run inside a transaction; end it with COMMIT or ROLLBACK first")
}

// write runs a statement that writes rows: in the session's transaction, or else in one of its own.
// After an error it has changed nothing.
func (s *Session) write(ctx context.Context, database *catalog.Database, label string, run func(*txn.Txn) error) (outcome txn.Outcome, _ error) {
	if s.transaction == nil {
		tx, err := s.engine.node.Begin(database, label)
		if err != nil {
			return txn.Outcome{}, err
		}
		defer tx.Abort()
		if err := run(tx); err != nil {
			tx.Fail(err)
			return txn.Outcome{}, err
		}
		return tx.Commit(ctx)
	}
	open, first := s.transaction, s.transaction.tx == nil
	tx, err := open.join(s.engine.node, database, label)
	if err != nil {
		return outcome, err
	}
	defer tx.Undo()
	if err = run(tx); err == nil {
		outcome, err = tx.Keep(ctx)
	}
	if err != nil && first { // it has taken the label and chosen the database, and that is undone too
		open.discard()
	}
	return outcome, err
}

// join returns the transaction's Txn, for a statement that names a label or "".
func (t *transaction) join(node *txn.Node, database *catalog.Database, label string) (_ *txn.Txn, err error) {
	switch {
	case label != "" && t.label == "":
		return nil, fmt.Errorf("a statement inside a transaction cannot have the label '%s'; use BEGIN WITH LABEL", label)
	case cmp.Or(label, t.label) != t.label:
		return nil, fmt.Errorf("the transaction has the label '%s', so its statements cannot have '%s'", t.label, label)
	case t.tx == nil:
		t.database = database
		t.tx, err = node.Begin(database, t.label)
	case t.database.ID != database.ID:
		err = fmt.Errorf("a transaction writes to one database: this one to '%s', and so not to '%s'", t.database.Name, database.Name)
	}
	return t.tx, err
}
