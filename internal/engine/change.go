package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/load"
	"tidemark/internal/plan"
	"tidemark/internal/plan/bind"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage"
	"tidemark/internal/system"
	"tidemark/internal/txn"
	"tidemark/internal/vector"
)

func (s *Session) update(ctx context.Context, statement *sql.Update) (Result, error) {
	if statement.With == nil && statement.From == nil {
		if result, done, err := s.changeByKey(ctx, statement, &statement.Table, statement.Assignments, statement.Where); done {
			return result, err
		}
	}
	return s.changeRows(ctx, statement.Table.Table, func(c *changing) error {
		change, err := load.ForUpdate(c.env, c.table, statement)
		if err != nil {
			return err
		}
		writer, err := c.writer(ctx, &statement.Table)
		if err != nil {
			return err
		}
		if s.transaction != nil {
			c.redoIfOutdated(writer, change, true)
		}
		if c.tx.Wrote(c.table) {
			rule, err := load.Amend(c.env, c.table.Schema, change.Assigned)
			if err != nil {
				return err
			}
			writer.ResolveBy(rule)
		}
		return c.run(ctx, change, writer)
	})
}

func (s *Session) merge(ctx context.Context, statement *sql.Merge) (Result, error) {
	return s.changeRows(ctx, statement.Target.Table, func(c *changing) error {
		change, err := load.ForMerge(c.env, c.table, statement, s.settings.insert.RequireSequence)
		if err != nil {
			return err
		}
		if c.tx.Wrote(c.table) {
			return sqlerr.New(sqlerr.NotInTransaction,
				"MERGE would not see what this transaction has already written to table '%s'; run it first, or after COMMIT", c.table.Name)
		}
		writer, err := c.writer(ctx, &statement.Target)
		if err != nil {
			return err
		}
		if s.transaction != nil {
			c.redoIfOutdated(writer, change, false)
		}
		return c.run(ctx, change, writer)
	})
}

func (s *Session) delete(ctx context.Context, statement *sql.Delete) (Result, error) {
	if statement.With == nil && statement.Using == nil {
		if result, done, err := s.changeByKey(ctx, statement, &statement.From, nil, statement.Where); done {
			return result, err
		}
	}
	return s.changeRows(ctx, statement.From.Table, func(c *changing) error {
		change, err := load.ForDelete(c.env, c.table, statement)
		if err != nil {
			return err
		}
		writer, err := c.writer(ctx, &statement.From)
		if err != nil {
			return err
		}
		switch {
		case c.table.Schema.Model == catalog.Unique:
		case len(change.Deciding) > 0:
			writer.Erase(c.snapshot, change.Deciding)
		default: // the condition holds for all rows or for none
			err := s.runQuery(ctx, c.snapshot, change.Query, func(batch *vector.Batch) error {
				c.rows += int64(batch.Count())
				return nil
			})
			if c.rows > 0 {
				writer.EraseAll(c.snapshot)
			}
			return err
		}
		return c.run(ctx, change, writer)
	})
}

// changing is a running statement whose writes are computed from the rows of the table that it changes.
type changing struct {
	session  *Session
	tx       *txn.Txn
	snapshot *txn.Snapshot
	// keptSnapshot is set once the transaction has taken over the snapshot.
	keptSnapshot bool
	env          *plan.Env
	table        *catalog.Table
	rows         int64
}

func (s *Session) changeRows(ctx context.Context, name sql.TableName, run func(*changing) error) (Result, error) {
	database, table, err := s.resolveTarget(name)
	if err != nil {
		return Result{}, err
	}
	c, wroteBefore := &changing{session: s}, false
	_, err = s.write(ctx, database, "", func(tx *txn.Txn) (err error) {
		c.tx, wroteBefore = tx, tx.Wrote(table)
		if c.snapshot, err = s.snapshotToChange(ctx, tx, table); err != nil {
			return err
		}
		defer c.finish()
		if _, c.table, err = s.resolveTable(c.snapshot.Catalog, name); err != nil || c.table.ID != table.ID {
			return fmt.Errorf("table '%s' was dropped as the statement began", table.Name)
		}
		c.env = s.planEnv(c.snapshot)
		return run(c)
	})
	if err == nil && wroteBefore {
		message := fmt.Sprintf("the statement did not see what this transaction has already written to table '%s'", table.Name)
		s.warnings = append(s.warnings, system.Warning{Code: sqlerr.General, Message: message})
	}
	return Result{AffectedRows: c.rows}, err
}

// snapshotToChange keeps a Unique table as it is in the snapshot until the commit, if that comes with
// the statement's end. An open transaction may block nobody.
func (s *Session) snapshotToChange(ctx context.Context, tx *txn.Txn, table *catalog.Table) (*txn.Snapshot, error) {
	if table.Schema.Model != catalog.Unique {
		return tx.SnapshotToErase(table)
	}
	if s.transaction == nil {
		if _, err := tx.LockTable(ctx, table); err != nil {
			return nil, err
		}
	}
	return s.engine.node.Snapshot(), nil
}

// writer returns one to the partitions that the statement names.
func (c *changing) writer(ctx context.Context, ref *sql.TableRef) (*txn.Writer, error) {
	partitions, err := bind.Partitions(c.table, ref.Partitions)
	if err != nil {
		return nil, err
	}
	return c.tx.Writer(ctx, c.table, partitions), nil
}

func (c *changing) finish() {
	if !c.keptSnapshot {
		c.snapshot.Release()
	}
	c.snapshot, c.env = nil, nil
}

func (c *changing) run(ctx context.Context, change *load.Change, writer *txn.Writer) (err error) {
	c.rows, err = c.session.writeChange(ctx, c.snapshot, change, writer)
	return err
}

// redoIfOutdated has COMMIT run the statement again if another has changed a row that it wrote. It then
// reads its own table as that is by now, and the others as before. If counted, the client has been
// told how many rows match, and that must stay true.
func (c *changing) redoIfOutdated(writer *txn.Writer, change *load.Change, counted bool) {
	plan.Walk(change.Query.Root, func(node plan.Node) {
		if scan, scans := node.(*plan.Scan); scans && scan.Table.ID != c.table.ID {
			c.keptSnapshot = true
		}
	})
	var before *txn.Snapshot
	if open := c.session.transaction; c.keptSnapshot {
		before, open.snapshots = c.snapshot, append(open.snapshots, c.snapshot)
	}
	writer.ReadAt(c.snapshot, func(ctx context.Context, now *txn.Snapshot, writer *txn.Writer) error {
		now.Confine(c.table.ID, before)
		rows, err := c.session.writeChange(ctx, now, change, writer)
		if errors.Is(err, storage.ErrPassed) || err == nil && (counted && rows != c.rows || !counted && c.gainedPartitions(now)) {
			return load.Conflict(c.table)
		}
		return err
	})
}

// gainedPartitions reports whether the table may have rows that the statement's plan does not reach.
func (c *changing) gainedPartitions(now *txn.Snapshot) bool {
	_, table, err := c.session.resolveTable(now.Catalog, sql.TableName{Database: c.session.transaction.database.Name, Name: c.table.Name})
	return err != nil || !slices.Equal(table.Partitions, c.table.Partitions)
}

// writeChange runs a change's query, and returns how many rows it gave.
func (s *Session) writeChange(ctx context.Context, snapshot *txn.Snapshot, change *load.Change, writer *txn.Writer) (rows int64, err error) {
	err = s.runQueryInto(ctx, snapshot, change.Query, func(inTurn func(func() error) error) func(*vector.Batch) error {
		mapper := change.NewMapper(writer)
		return func(batch *vector.Batch) error {
			return mapper.Route(batch, func(routed *txn.Routed, count int) error {
				return inTurn(func() error {
					rows += int64(count)
					return writer.Add(routed)
				})
			})
		}
	})
	return rows, err
}

func (s *Session) truncate(ctx context.Context, statement *sql.Truncate) error {
	database, table, err := s.resolveTarget(statement.Table)
	if err != nil {
		return err
	}
	partitions, err := bind.Partitions(table, statement.Partitions)
	if err != nil {
		return err
	}
	_, err = s.write(ctx, database, "", func(tx *txn.Txn) error {
		tx.Writer(ctx, table, partitions).Overwrite(false)
		return nil
	})
	if err != nil || statement.Partitions != nil {
		return err
	}
	// This comes second, so that a crash cannot make a client load again what the table still holds.
	if err := s.engine.node.Alter(context.WithoutCancel(ctx), catalog.Change{Action: catalog.CountTruncation, TableID: table.ID}); err != nil {
		return fmt.Errorf("the rows were removed, but the table's temporary partitions may remain: %w", err)
	}
	return nil
}
