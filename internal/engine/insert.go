package engine

import (
	"context"

	"tidemark/internal/load"
	"tidemark/internal/plan"
	"tidemark/internal/plan/bind"
	"tidemark/internal/sql"
	"tidemark/internal/txn"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// CountFoundRows has ON DUPLICATE KEY UPDATE count a row that it leaves as it is.
func (s *Session) CountFoundRows(on bool) { s.foundRows = on }

func (s *Session) insert(ctx context.Context, statement *sql.Insert) (Result, error) {
	database, table, err := s.resolveTarget(statement.Table)
	if err != nil {
		return Result{}, err
	}
	env := s.planEnv(nil)
	bound, _ := s.boundFor(statement, table)
	if bound == nil || statement.Query != nil {
		bound = new(boundWrite)
		defer bound.forget()
	}
	if bound.insertion == nil {
		if bound.insertion, err = load.NewInsertion(env, table, statement, s.settings.insert); err != nil {
			return Result{}, err
		}
	}
	partitions, err := bind.Partitions(table, statement.Partitions)
	if err != nil {
		return Result{}, err
	}
	insertion, rows := bound.insertion, int64(len(statement.Rows))
	var id txn.InsertID
	outcome, err := s.write(ctx, database, statement.Label, func(tx *txn.Txn) (err error) {
		defer func() { id = tx.TakeInsertID() }()
		writer := tx.Writer(ctx, table, partitions)
		if statement.Mode == sql.OverwriteInsert {
			writer.Overwrite(statement.WrittenPartitions)
		}
		if statement.Query == nil {
			return insertion.WriteValues(env, writer)
		}
		rows, err = s.insertQuery(ctx, statement.Query, insertion, writer)
		return err
	})
	if !insertion.Small() {
		bound.forget()
	}
	if err != nil {
		return Result{}, err
	}
	affected, inserted := insertion.Affected(rows, outcome, s.foundRows)
	if !inserted && id.Generated {
		id = txn.InsertID{}
	}
	if id.Generated {
		s.lastInsertID = id.Value
	}
	return Result{AffectedRows: affected, InsertID: id.Value}, nil
}

func (s *Session) insertQuery(ctx context.Context, statement *sql.Select, insertion *load.Insertion, writer *txn.Writer) (int64, error) {
	snapshot := s.engine.node.Snapshot()
	defer snapshot.Release()
	env := s.planEnv(snapshot)
	query, err := bind.SelectToStore(env, statement)
	if err != nil {
		return 0, err
	}
	columns := make([]types.Type, len(query.Outputs))
	for i, output := range query.Outputs {
		columns[i] = output.Type
	}
	mapper, err := insertion.ForQuery(env, writer, columns)
	if err != nil {
		return 0, err
	}
	return s.writeQuery(ctx, snapshot, query, mapper)
}

// writeQuery passes a query's rows to a mapper, and returns how many they were.
func (s *Session) writeQuery(ctx context.Context, snapshot *txn.Snapshot, query *plan.Query, mapper *load.Mapper) (int64, error) {
	var rows int64
	err := s.runQuery(ctx, snapshot, query, func(batch *vector.Batch) error {
		rows += int64(batch.Count())
		return mapper.Write(batch)
	})
	return rows, err
}
