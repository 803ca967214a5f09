package engine

import (
	"context"

	"tidemark/internal/catalog"
	"tidemark/internal/load"
	"tidemark/internal/plan"
	"tidemark/internal/plan/bind"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/txn"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

func (s *Session) insert(ctx context.Context, statement *sql.Insert) (Result, error) {
	if statement.Mode == sql.IgnoreInsert || statement.Mode == sql.ReplaceInsert || statement.OnDuplicate != nil {
		return Result{}, sqlerr.New(sqlerr.Unsupported, "this form of INSERT is not supported")
	}
	database, table, err := s.resolveTable(s.engine.node.Catalog(), statement.Table)
	if err != nil {
		return Result{}, err
	}
	target, err := load.NewTarget(s.planEnv(nil), table, statement.Columns, s.settings.requireSequence)
	if err != nil {
		return Result{}, err
	}
	partitions, err := bind.Partitions(table, statement.Partitions)
	if err != nil {
		return Result{}, err
	}
	rows := int64(len(statement.Rows))
	var id txn.InsertID
	_, err = s.write(ctx, database, statement.Label, func(tx *txn.Txn) (err error) {
		defer func() { id = tx.TakeInsertID() }()
		writer := tx.Writer(ctx, table, partitions)
		if statement.Mode == sql.OverwriteInsert {
			writer.Overwrite(statement.WrittenPartitions)
		}
		if statement.Query == nil {
			return target.WriteValues(writer, statement.Rows)
		}
		rows, err = s.insertQuery(ctx, statement.Query, target, writer)
		return err
	})
	if err != nil {
		return Result{}, err
	}
	if id.Generated {
		s.lastInsertID = id.Value
	}
	return Result{AffectedRows: rows, InsertID: id.Value}, nil
}

// beginWrite starts a transaction that writes to the named partitions of a table, or to any of them.
func (s *Session) beginWrite(
	ctx context.Context, database *catalog.Database, table *catalog.Table, partitionNames []string, label string,
) (*txn.Txn, *txn.Writer, error) {
	partitions, err := bind.Partitions(table, partitionNames)
	if err != nil {
		return nil, nil, err
	}
	tx, err := s.engine.node.Begin(database, label)
	if err != nil {
		return nil, nil, err
	}
	return tx, tx.Writer(ctx, table, partitions), nil
}

func (s *Session) insertQuery(ctx context.Context, statement *sql.Select, target *load.Target, writer *txn.Writer) (int64, error) {
	snapshot := s.engine.node.Snapshot()
	defer snapshot.Release()
	query, err := bind.Select(s.planEnv(snapshot), statement)
	if err != nil {
		return 0, err
	}
	columns := make([]types.Type, len(query.Outputs))
	for i, output := range query.Outputs {
		columns[i] = output.Type
	}
	mapping, err := target.ForQuery(columns)
	if err != nil {
		return 0, err
	}
	return s.writeQuery(ctx, snapshot, query, mapping.NewMapper(writer))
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
