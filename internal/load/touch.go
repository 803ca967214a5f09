package load

import (
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// touch gives an ON UPDATE column the statement's time. One that is part of the sequence is never set
// back, or a statement would lose its change to one that began later and committed first.
type touch struct {
	position int
	ranks    bool
	now      types.Value

	constant vector.Vector
	latest   vector.Builder
}

func newTouch(schema *catalog.Schema, position int) touch {
	return touch{position: position, ranks: slices.Contains(schema.Sequence, position)}
}

// over returns the values that replace the stored ones.
func (t *touch) over(stored *vector.Vector, rows int) *vector.Vector {
	if t.constant.SetConst(types.Integral, t.now, rows); !t.ranks {
		return &t.constant
	}
	t.latest.Reset(types.Integral)
	for row := range rows {
		if vector.Compare(stored, row, &t.constant, row) > 0 {
			t.latest.AppendRow(stored, row)
		} else {
			t.latest.AppendValue(t.now)
		}
	}
	return t.latest.View()
}

// touching is a touch as an expression, for a query in which the table goes by the given name.
func touching(env *plan.Env, schema *catalog.Schema, position int, table string) sql.Expr {
	column := &schema.Columns[position]
	text := types.AppendText(nil, column.Type, clockValue(env, column))
	now := &sql.Cast{Operand: &sql.Literal{Kind: sql.StringLiteral, Text: string(text)}, Type: column.Type}
	if !slices.Contains(schema.Sequence, position) {
		return now
	}
	stored := &sql.ColumnRef{Table: table, Name: column.Name}
	later := &sql.Binary{Op: sql.OpGreater, Left: stored, Right: now}
	return &sql.Case{Whens: []sql.When{{Condition: later, Result: stored}}, Else: now}
}
