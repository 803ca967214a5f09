package load

import (
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/format/json"
	"tidemark/internal/plan/bind"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

// checkTable refuses a table that cannot take the kind of change that the load brings.
func (b *fieldBinder) checkTable(r *Rules) error {
	switch b.sparesDeletes = slices.Contains(b.shape.Hidden, catalog.DeleteSignName); {
	case r.Update != WholeRows && !b.schema.MergeOnWrite:
		return sqlerr.New(sqlerr.Unsupported, "a partial update needs a Unique Key table with merge-on-write, and '%s' is not one", b.table.Name)
	case r.Update == FlexibleColumns && b.schema.WithRole(catalog.SkipBitmap) < 0:
		return fmt.Errorf(`table '%s' takes no flexible updates until ALTER TABLE ... ENABLE FEATURE "UPDATE_FLEXIBLE_COLUMNS"`, b.table.Name)
	case b.sparesDeletes && b.schema.WithRole(catalog.HiddenSequence) >= 0 && r.Sequence == "" && !hasEntry(r.Columns, catalog.SequenceName):
		// A log's positions start over on another server, so they are not taken unasked.
		return fmt.Errorf("table '%s' has a sequence, so name the field that gives it, with function_column.sequence_col or a job's ORDER BY: "+
			"a version that the source's rows carry, or %s if the source never changes its server", b.table.Name, json.PositionField)
	case b.sparesDeletes:
		_, err := b.signColumn()
		return err
	}
	return nil
}

func (b *fieldBinder) bindRules(r *Rules) error {
	if r.Sequence != "" {
		if err := b.bindSequence(r.Sequence); err != nil {
			return fmt.Errorf("function_column.sequence_col: %w", err)
		}
	}
	for _, position := range b.schema.Key {
		if r.Update == WholeRows && b.columns[position] == noSlot && b.needsKey(position) {
			return fmt.Errorf("the load has no field for the key column '%s', which has no default", b.schema.Columns[position].Name)
		}
	}
	var err error
	if r.Update == WholeRows {
		err = b.complete(true)
	} else {
		b.partial, err = b.completePartial(r.RefuseNewKeys, r.Update == FlexibleColumns)
	}
	if err != nil {
		return err
	}
	if r.DeleteAll || r.DeleteOn != nil {
		if err := b.bindDeletes(r); err != nil {
			return fmt.Errorf("merge_type: %w", err)
		}
	}
	if r.Where != nil {
		if b.filter, err = b.bindCondition(r.Where); err != nil {
			return fmt.Errorf("where: %w", err)
		}
	}
	if b.preceding, err = b.passDeletes(b.preceding); err != nil {
		return err
	}
	b.filter, err = b.passDeletes(b.filter)
	return err
}

func (b *fieldBinder) bindSequence(name string) error {
	if len(b.schema.Sequence) == 0 {
		return fmt.Errorf("table '%s' has no sequence", b.table.Name)
	}
	sequence, named := b.schema.Sequence[0], b.schema.Find(name)
	computed, isComputed := b.computed[strings.ToLower(name)]
	switch field := b.fieldNamed(name); {
	case named == sequence && len(b.schema.Sequence) == 1:
		return nil
	case b.schema.Columns[sequence].Role != catalog.HiddenSequence:
		return fmt.Errorf("table '%s' names its own sequence column, '%s'", b.table.Name, b.schema.Columns[sequence].Name)
	case b.columns[sequence] != noSlot:
		return fmt.Errorf("%s is given as well", catalog.SequenceName)
	case named >= 0 && b.columns[named] != noSlot:
		return b.assign(sequence, b.columns[named])
	case isComputed:
		return b.assign(sequence, computed)
	case field >= 0:
		return b.supplyField(sequence, field)
	default:
		return sqlerr.New(sqlerr.UnknownColumn, "'%s' is not among the load's fields and columns", name)
	}
}

// bindDeletes replaces the default of the delete sign.
func (b *fieldBinder) bindDeletes(r *Rules) error {
	sign, err := b.signColumn()
	if err != nil {
		return err
	}
	if _, isComputed := b.computed[strings.ToLower(catalog.DeleteSignName)]; isComputed || b.fieldNamed(catalog.DeleteSignName) >= 0 {
		return fmt.Errorf("it must be APPEND when the rows have %s", catalog.DeleteSignName)
	}
	b.columns[sign] = noSlot
	if r.DeleteAll {
		return b.deleteAll()
	}
	condition, err := b.bindCondition(&sql.Is{Operand: r.DeleteOn, Test: sql.IsTrue})
	if err != nil {
		return fmt.Errorf("delete: %w", err)
	}
	return b.assign(sign, b.addStep(catalog.DeleteSignName, condition))
}

// bindCondition binds a test in which a column's name means its finished value.
func (b *fieldBinder) bindCondition(ast sql.Expr) (expr.Expr, error) {
	scope := slices.Clone(b.slots)
	finished := make([]int, 0, len(b.columns))
	for position, slot := range b.columns {
		// What a partial update leaves alone is not known before the commit.
		if column := &b.schema.Columns[position]; slot != noSlot && (b.partial == nil || !slices.Contains(b.partial.kept, position)) {
			scope = append(scope, bind.Input{Name: column.Name, Type: b.slots[slot].Type})
			finished = append(finished, slot)
		}
	}
	e, err := bind.Scalar(b.env, ast, scope)
	if err != nil {
		return nil, err
	}
	return b.builder.Condition(expr.Rewrite(e, func(e expr.Expr) expr.Expr {
		if column, ok := e.(*expr.Column); ok && int(column.ID) >= len(b.slots) {
			return b.reference(finished[int(column.ID)-len(b.slots)])
		}
		return nil
	}))
}
