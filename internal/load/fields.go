package load

import (
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/format"
	"tidemark/internal/format/json"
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

func (b *fieldBinder) absenceOf(in input, flexible bool) absence {
	a := absence{position: slices.Index(b.columns, in.slot), fallback: types.NullValue()}
	if !flexible && b.givesSequence(in) {
		a.refusal = errSequenceAbsent
	}
	if a.position < 0 {
		return a
	}
	column := &b.schema.Columns[a.position]
	if value, err := defaultValue(b.env, column); err == nil {
		a.fallback = value
	} else if flexible { // the rule refuses a new key that would keep this
		a.fallback = types.Value{}
	}
	if b.needsKey(a.position) || flexible && b.schema.DecidesKey(a.position) && column.Default != catalog.CounterDefault {
		a.refusal = errKeyAbsent
	}
	return a
}

// givesSequence reports whether an input is a sequence that every row must have, or it would lose unnoticed.
func (b *fieldBinder) givesSequence(in input) bool {
	return slices.ContainsFunc(b.schema.Sequence, func(position int) bool {
		return b.needsSequence(position) && (b.columns[position] == in.slot || strings.EqualFold(in.name, b.sequence))
	})
}

// needsKey reports whether a load must give a column. Rows without it would have one key, and replace each other.
func (b *fieldBinder) needsKey(position int) bool {
	column := &b.schema.Columns[position]
	return b.schema.Model == catalog.Unique && slices.Contains(b.schema.Key, position) &&
		column.Default == catalog.NoDefault && column.Generation == nil && !column.Hidden()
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
