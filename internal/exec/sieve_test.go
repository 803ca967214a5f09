package exec

import (
	"testing"

	"tidemark/internal/expr"
	"tidemark/internal/sql"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

func TestTheTestThatDropsRowsMovesToTheFront(t *testing.T) {
	const rows = 1000
	batch := &vector.Batch{Columns: vector.NewVectors(1), Len: rows}
	values := batch.Columns[0].ResetInt64s(rows)
	for i := range values {
		values[i] = int64(i)
	}
	batch.Columns[0].FitBounds()
	below := func(limit int64) *rowTest {
		bigint := types.Type{Kind: types.BigInt}
		condition := &expr.Compare{Op: sql.OpLess, Left: expr.NewColumn(0, "", bigint), Right: expr.NewConstant(bigint, types.IntValue(limit))}
		return &rowTest{filter: expr.CompileFilter(condition, []expr.ColumnID{0})}
	}
	idle, strict := below(rows), below(10)
	s := &sieve{tests: []*rowTest{idle, strict}, column: plainBlock{batch}.Column}
	for range 5 * trialInterval {
		if live, err := s.apply(vector.Batch{Len: rows}, plainBlock{batch}); err != nil || live.Count() != 10 {
			t.Fatalf("got %d rows and %v", live.Count(), err)
		}
	}
	if s.tests[0] != strict {
		t.Error("the test that drops nothing still leads")
	}
}
