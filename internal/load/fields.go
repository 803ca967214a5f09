package load

import (
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/format"
	"tidemark/internal/plan"
	"tidemark/internal/plan/bind"
	"tidemark/internal/sql"
	"tidemark/internal/sql/parse"
	"tidemark/internal/sqlerr"
	"tidemark/internal/txn"
	"tidemark/internal/types"
)

// maxEntries limits a load's list of columns. Each entry may refer to any other.
const maxEntries = 4096

// binding is a load's rules, bound to a table and to the shape of an input.
type binding struct {
	*Mapping
	// request has a column, and absences an entry, for each of the mapping's inputs but a skip bitmap.
	request  format.Request
	absences []absence
	// rule is nil for whole rows.
	rule txn.Rule
}

// fieldBinder builds the Mapping of a load.
type fieldBinder struct {
	*binder
	shape  format.Shape
	fields []string
	// computed has the slot of each `name = expr`, by its name in lower case.
	computed map[string]int
	// inexact has the slots of DOUBLEs that were computed from text.
	inexact []int
	partial *partial
	// sequence is Rules.Sequence.
	sequence string
}

func (r *Rules) bind(env *plan.Env, table *catalog.Table, shape format.Shape) (*binding, error) {
	b := &fieldBinder{binder: newBinder(env, table, types.ZeroFractions), shape: shape, computed: map[string]int{}}
	b.sequence = r.Sequence
	if b.lenient = r.Lenient; r.Lenient {
		b.fractions = types.DropFractions
	}
	if len(r.Columns) > maxEntries {
		return nil, fmt.Errorf("columns: the list is longer than the limit of %d", maxEntries)
	}
	if err := b.checkTable(r); err != nil {
		return nil, err
	}
	entries, err := r.entries(table.Schema, shape)
	if err != nil {
		return nil, err
	}
	if err := b.bindFields(entries, r.Preceding); err != nil {
		return nil, err
	}
	if err := b.bindEntries(entries); err != nil {
		return nil, err
	}
	if err := b.bindRules(r); err != nil {
		return nil, err
	}
	if err := b.dropUnused(); err != nil {
		return nil, err
	}
	return b.finish(r.Update == FlexibleColumns)
}

// finish works out what to ask of the decoders.
func (b *fieldBinder) finish(flexible bool) (*binding, error) {
	bound := &binding{Mapping: b.Mapping}
	bound.request = format.Request{Fields: b.fields, Options: types.ParseOptions{Fractions: b.fractions, Zone: b.env.Zone}, Lenient: b.lenient}
	if b.shape.Access == format.Typed {
		bound.request.Fields = make([]string, len(b.shape.Fields))
		for i, field := range b.shape.Fields {
			bound.request.Fields[i] = field.Name
		}
	}
	for _, in := range b.inputs {
		if b.shape.Access == format.Typed && b.shape.Fields[in.field].Unreadable != nil {
			return nil, fmt.Errorf("column '%s' of the file: %w", in.name, b.shape.Fields[in.field].Unreadable)
		}
		bound.request.Columns = append(bound.request.Columns, format.Column{Field: in.field, Type: b.slots[in.slot].Type})
		bound.absences = append(bound.absences, b.absenceOf(in, flexible))
	}
	if b.sparesDeletes {
		bound.request.Keys = b.fieldsBehind(b.schema.DecidesKey)
		bound.request.Sequences = b.fieldsBehind(func(position int) bool { return slices.Contains(b.schema.Sequence, position) })
	}
	if flexible {
		position := b.schema.WithRole(catalog.SkipBitmap)
		b.columns[position] = b.addInput(len(b.fields), catalog.SkipBitmapName, b.schema.Columns[position].Type)
	}
	if b.partial != nil {
		b.partial.prepare(b.env)
		bound.rule = b.partial
	}
	return bound, nil
}

// fieldsBehind lists the fields from which some columns are computed.
func (b *fieldBinder) fieldsBehind(chosen func(position int) bool) []int {
	var slots []expr.ColumnID
	for position, slot := range b.columns {
		if slot != noSlot && chosen(position) {
			slots = append(slots, expr.ColumnID(slot))
		}
	}
	return b.fieldsOf(slots)
}

// fieldsOf lists the fields from which some slots are computed.
func (b *fieldBinder) fieldsOf(slots []expr.ColumnID) (fields []int) {
	needed := make([]bool, len(b.slots))
	for _, slot := range slots {
		needed[slot] = true
	}
	for _, step := range slices.Backward(b.steps) {
		for _, id := range expr.Columns(step.expr) {
			needed[id] = needed[id] || needed[step.slot]
		}
	}
	for _, in := range b.inputs {
		if needed[in.slot] {
			fields = append(fields, in.field)
		}
	}
	return fields
}

// fieldNamed returns the number of a field, or -1.
func (b *fieldBinder) fieldNamed(name string) int {
	return slices.IndexFunc(b.fields, func(field string) bool { return strings.EqualFold(field, name) })
}

// bindFields gives the field of each plain entry the next slot: as text, or in a file's own type.
func (b *fieldBinder) bindFields(entries []sql.ColumnMapping, preceding sql.Expr) error {
	for _, entry := range entries {
		if !isField(entry) {
			continue
		}
		if b.fieldNamed(entry.Name) >= 0 {
			return sqlerr.New(sqlerr.DuplicateColumn, "the name '%s' is given to two fields", entry.Name)
		}
		field, t := len(b.fields), types.Of(types.String)
		if b.shape.Access == format.Typed {
			if field = findField(b.shape.Fields, entry.Name); field < 0 {
				return sqlerr.New(sqlerr.UnknownColumn, "the file has no column '%s'; it has %s", entry.Name, listFields(b.shape.Fields))
			}
			t = b.shape.Fields[field].Type
		}
		slot := b.addInput(field, entry.Name, t)
		b.slots[slot].Name = entry.Name
		b.fields = append(b.fields, entry.Name)
	}
	if preceding == nil {
		return nil
	}
	var err error
	if b.preceding, err = b.bindCondition(preceding); err != nil {
		return fmt.Errorf("PRECEDING FILTER: %w", err)
	}
	return nil
}

// bindEntries computes values, and supplies the columns that the entries name.
func (b *fieldBinder) bindEntries(entries []sql.ColumnMapping) error {
	for _, entry := range entries {
		if entry.Expr == nil {
			continue
		}
		if err := b.bindComputed(entry); err != nil {
			return err
		}
	}
	for field, name := range b.fields {
		_, replaced := b.computed[strings.ToLower(name)]
		if position := b.schema.Find(name); position >= 0 && !replaced {
			if err := b.supplyField(position, field); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *fieldBinder) bindComputed(entry sql.ColumnMapping) error {
	if _, repeated := b.computed[strings.ToLower(entry.Name)]; repeated {
		return sqlerr.New(sqlerr.DuplicateColumn, "columns: '%s' is computed twice", entry.Name)
	}
	e, err := bind.Scalar(b.env, entry.Expr, b.slots)
	if err != nil {
		return inColumn(entry.Name, err)
	}
	slot := b.addStep(entry.Name, e)
	b.computed[strings.ToLower(entry.Name)] = slot
	if b.fieldNamed(entry.Name) < 0 { // otherwise the name goes on meaning the field
		b.slots[slot].Name = entry.Name
	}
	if e.Type().Kind == types.Double && b.readsTextAsDouble(e) {
		b.inexact = append(b.inexact, slot)
	}
	position := b.schema.Find(entry.Name)
	switch {
	case position < 0:
		return nil
	case b.sparesDeletes && b.schema.Columns[position].Role == catalog.DeleteSign:
		slot, err = b.orDeleted(slot)
	default:
		slot, err = b.exactly(position, slot)
	}
	if err != nil {
		return inColumn(entry.Name, err)
	}
	return b.assign(position, slot)
}

// formula binds an expression of ours, in which a, b and so on stand for some slots.
func (b *fieldBinder) formula(text string, slots ...int) (expr.Expr, error) {
	ast, err := parse.Expr(sql.Mode{}, text)
	if err != nil {
		return nil, err
	}
	scope := make([]bind.Input, len(slots))
	for i, slot := range slots {
		scope[i] = bind.Input{Name: string(rune('a' + i)), Type: b.slots[slot].Type}
	}
	e, err := bind.Scalar(b.env, ast, scope)
	if err != nil {
		return nil, err
	}
	return expr.Rewrite(e, func(e expr.Expr) expr.Expr {
		if column, ok := e.(*expr.Column); ok {
			return b.reference(slots[column.ID])
		}
		return nil
	}), nil
}

// supplyField has text parsed straight into a column's type, and any other field cast to it.
func (b *fieldBinder) supplyField(position, field int) error {
	if b.shape.Access == format.Typed {
		return b.assignField(position, field)
	}
	column := &b.schema.Columns[position]
	if column.Type.Kind.IsSketch() {
		return fmt.Errorf("column '%s': a %s is not read from text; compute it in columns, with to_bitmap or hll_hash",
			column.Name, column.Type)
	}
	return b.supply(position, b.addInput(field, column.Name, column.Type))
}

// dropUnused spares the source the fields that nothing reads as text. A value that is computed
// for nothing is refused, since its name is likely a misspelled column's.
func (b *fieldBinder) dropUnused() error {
	used := make([]bool, len(b.slots))
	for _, slot := range b.columns {
		if slot != noSlot {
			used[slot] = true
		}
	}
	use := func(e expr.Expr) {
		for _, id := range expr.Columns(e) {
			used[id] = true
		}
	}
	for _, filter := range []expr.Expr{b.preceding, b.filter} {
		if filter != nil {
			use(filter)
		}
	}
	for _, step := range slices.Backward(b.steps) {
		if !used[step.slot] && step.refusal == nil {
			return unknownColumn(b.table, step.name)
		}
		use(step.expr)
	}
	b.inputs = slices.DeleteFunc(b.inputs, func(in input) bool { return !used[in.slot] })
	return nil
}
