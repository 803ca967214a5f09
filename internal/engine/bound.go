package engine

import (
	"context"
	"errors"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/load"
	"tidemark/internal/sql"
	"tidemark/internal/txn"
)

// boundWrite is what a small write was bound to when it last ran.
type boundWrite struct {
	under     bindingTerms
	insertion *load.Insertion
	// keyed is nil for an UPDATE or a DELETE that is known to need a query.
	keyed *load.KeyedChange
}

// bindingTerms is all that a boundWrite depends on, besides its statement.
type bindingTerms struct {
	table                *catalog.Table
	database             string
	insert               load.InsertOptions
	zone                 *time.Location
	strictCast, zeroIsID bool
	// second is when the statement began. Some conversions take today's date.
	second int64
}

// boundFor returns where a statement's binding is kept for its next run, and whether that holds a valid
// one. It is nil if there is no such place: an open transaction has its writes to itself.
func (s *Session) boundFor(statement sql.Statement, table *catalog.Table) (_ *boundWrite, valid bool) {
	if s.shape == nil || s.shape.statement != statement || s.InTransaction() {
		return nil, false
	}
	bound, terms := &s.shape.write, bindingTerms{
		table: table, database: s.database, insert: s.settings.insert, zone: s.settings.zone,
		strictCast: s.settings.strictCast, zeroIsID: s.settings.zeroIsID, second: s.now.Unix(),
	}
	if valid = bound.under == terms; !valid {
		bound.forget()
		bound.under = terms
	}
	return bound, valid
}

func (b *boundWrite) forget() {
	if b.insertion != nil {
		b.insertion.Close()
	}
	*b = boundWrite{}
}

// changeByKey runs an UPDATE of one key, or a DELETE of one that commits by itself, without a query and
// without keeping others from the table through its sync. It is not done if the statement is no such.
func (s *Session) changeByKey(
	ctx context.Context, statement sql.Statement, ref *sql.TableRef, assignments []sql.ColumnAssignment, where sql.Expr,
) (result Result, done bool, err error) {
	open := s.transaction
	database, table, err := s.resolveTarget(ref.Table)
	if err != nil || open != nil && assignments == nil || s.settings.tuning.Off {
		return result, false, nil
	}
	env := s.planEnv(nil)
	var change *load.KeyedChange
	if bound, valid := s.boundFor(statement, table); valid {
		change = bound.keyed
	} else if change = load.NewKeyedChange(env, table, ref, assignments, where); bound != nil {
		bound.keyed = change
	}
	if change == nil || !change.Prepare(env) {
		return result, false, nil
	}
	outcome, err := s.write(ctx, database, "", func(tx *txn.Txn) error {
		if open != nil {
			return change.WritePending(tx.Writer(ctx, table, nil), func() bool { return open.committing })
		}
		return change.Write(tx.Writer(ctx, table, nil))
	})
	if err != nil {
		return result, !errors.Is(err, load.ErrOwnRow), err
	}
	return Result{AffectedRows: outcome.Replaced + outcome.Outranked}, true, nil
}
