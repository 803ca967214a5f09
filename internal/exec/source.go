package exec

import (
	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/storage"
	"tidemark/internal/vector"
)

func (e *execution) scan(node *plan.Scan, next *stage) error {
	morsels, blocks, err := e.openTable(e, node, next)
	if err != nil {
		return err
	}
	return e.runPipeline(morsels, blocks)
}

func openStored(e *execution, node *plan.Scan, next *stage) (int, source, error) {
	scan, err := e.Snapshot.Scan(e.ctx, node.Table, storage.ScanRequest{
		Columns: node.Positions, Constraints: e.constraintsOf(node), Partitions: node.Partitions, Tombstones: node.Tombstones,
	})
	if err != nil {
		return 0, nil, err
	}
	return scan.Morsels(), func(w *worker) reader {
		blocks, s := scan.NewReader(), e.newScanner(node, w, next)
		return func() (bool, error) {
			block, err := blocks.Next()
			if block == nil || err != nil {
				return false, err
			}
			return true, s.push(block.Len, block.Live, block.Column)
		}
	}, nil
}

// scanner filters blocks. It reads a column only while some row of the block survives.
type scanner struct {
	filter  *expr.Filter // nil if there is none
	tests   []keyTest
	live    vector.Mask
	columns []*vector.Vector
	thinner thinner
	next    operator
}

func (e *execution) newScanner(node *plan.Scan, w *worker, next *stage) *scanner {
	s := &scanner{tests: e.newKeyTests(node), columns: make([]*vector.Vector, node.Produced), next: next.on(w)}
	if len(node.Filters) > 0 {
		s.filter = expr.CompileFilter(expr.NewAnd(node.Filters...), idsOf(node.Read)).Under(w.newGuard())
	}
	return s
}

func (s *scanner) push(rows int, live vector.Mask, column func(int) (*vector.Vector, error)) (err error) {
	if s.filter != nil {
		if live, err = s.filter.ApplyLazy(rows, live, column); err != nil {
			return err
		}
	}
	for _, test := range s.tests {
		if live != nil && !live.Any() || !test.Due() {
			continue
		}
		key, err := column(test.column)
		if err != nil {
			return err
		}
		s.live = s.live.CopyOfLive(live, rows)
		live = s.live
		test.Narrow(live, key)
	}
	if rows == 0 || live != nil && !live.Any() {
		return nil
	}
	for i := range s.columns {
		if s.columns[i], err = column(i); err != nil {
			return err
		}
	}
	return s.thinner.push(s.next, s.columns, rows, live)
}

// values keeps the order of its rows.
func (e *execution) values(node *plan.Values, next *stage) error {
	builders := make([]vector.Builder, len(node.Output))
	batch := vector.Batch{Columns: make([]*vector.Vector, len(builders))}
	return e.caller().eachRange(len(node.Rows), func(from, to int) error {
		for i, column := range node.Output {
			builders[i].Reset(column.Type.Class())
			for _, row := range node.Rows[from:to] {
				value, err := expr.Value(row[i])
				if err != nil {
					return err
				}
				builders[i].AppendValue(value)
			}
			batch.Columns[i] = builders[i].View()
		}
		batch.Len = to - from
		return next.on(e.caller())(&batch)
	})
}

func (e *execution) numbers(node *plan.Numbers, next *stage) error {
	return e.runRanges(int(node.Count), func(w *worker) func(from, to int) error {
		batch := vector.Batch{Columns: vector.NewVectors(len(node.Output))}
		return func(from, to int) error {
			batch.Len = to - from
			for _, column := range batch.Columns {
				numbers := column.ResetInt64s(batch.Len)
				for i := range numbers {
					numbers[i] = int64(from + i)
				}
				column.Min, column.Max = int64(from), int64(to-1)
			}
			return next.on(w)(&batch)
		}
	})
}
