package load

import (
	"errors"
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// Arithmetic on a field, which is text, is done in DOUBLE. These formulas keep its error out of exact columns.
const (
	// nearestWhole makes 1999 of 19.99 * 100, which falls just short of it and would be cut to 1998.
	nearestWhole = "if(abs(a - round(a)) <= least(abs(a) * 1e-15, 1e-2), round(a), a)"
	// lostDigits holds from 2^53, where a DOUBLE starts to skip whole numbers.
	lostDigits = "abs(a) >= 9007199254740992e0"
)

var errLostDigits = errors.New("arithmetic on text is done in DOUBLE, which has too few digits for this value; " +
	"cast the field first, as in cast(f AS BIGINT) + 1")

// readsTextAsDouble reports whether e, or a step behind it, converts text to a DOUBLE.
func (b *fieldBinder) readsTextAsDouble(e expr.Expr) (found bool) {
	expr.Walk(e, func(part expr.Expr) bool {
		switch part := part.(type) {
		case *expr.Call:
			found = found || part.Type().Kind == types.Double && len(part.Args) == 1 && part.Args[0].Type().Kind.IsString()
		case *expr.Column:
			found = found || slices.Contains(b.inexact, int(part.ID))
		}
		return !found
	})
	return found
}

// exactly returns the slot from which a column takes a computed value.
func (b *fieldBinder) exactly(position, slot int) (int, error) {
	column := &b.schema.Columns[position]
	if kind := column.Type.Kind; !slices.Contains(b.inexact, slot) || !kind.IsNumeric() || kind.IsFloat() {
		return slot, nil
	}
	lost, err := b.formula(lostDigits, slot)
	if err != nil {
		return noSlot, err
	}
	b.addStep(column.Name, lost)
	if b.steps[len(b.steps)-1].refusal = errLostDigits; !column.Type.Kind.IsInteger() {
		return slot, nil
	}
	whole, err := b.formula(nearestWhole, slot)
	if err != nil {
		return noSlot, err
	}
	return b.addStep(column.Name, whole), nil
}

// holdsForAny reports whether a condition is true for a live row of a batch.
func holdsForAny(condition *vector.Vector, rows *vector.Batch) bool {
	if condition.Layout == vector.Ints && condition.Min == 0 && condition.Max == 0 {
		return false
	}
	for row := range rows.Len {
		if rows.IsLive(row) && !condition.IsNull(row) && !condition.Wide(row).IsZero() {
			return true
		}
	}
	return false
}
