package load

import (
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/sql"
)

// signField returns the slot of the field by which a change event says that it deletes.
func (b *fieldBinder) signField() int { return b.fieldNamed(catalog.DeleteSignName) }

// passDeletes lets a change event's delete through a filter that reads more than the key. The source may have
// logged only the key, and the row that the table holds may be older than the one that was deleted.
func (b *fieldBinder) passDeletes(filter expr.Expr) (expr.Expr, error) {
	if filter == nil || !b.sparesDeletes {
		return filter, nil
	}
	keys := b.fieldsBehind(b.schema.DecidesKey)
	if !slices.ContainsFunc(b.fieldsOf(expr.Columns(filter)), func(field int) bool { return !slices.Contains(keys, field) }) {
		return filter, nil
	}
	deletes, err := b.formula("a = '1'", b.signField())
	if err != nil {
		return nil, err
	}
	return b.builder.Logical(sql.OpOr, []expr.Expr{deletes, filter})
}

// orDeleted returns the slot of a computed delete sign that also holds for every change event's delete.
func (b *fieldBinder) orDeleted(computed int) (int, error) {
	e, err := b.formula("if(a = '1', 1, b)", b.signField(), computed)
	if err != nil {
		return noSlot, err
	}
	return b.addStep(catalog.DeleteSignName, e), nil
}
