package load

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/plan/bind"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// maxEntries limits a load's list of columns. Each entry may refer to any other.
const maxEntries = 4096

// Rules say what a load makes of its input's fields. The zero value takes them as the table's
// declared columns, in order.
type Rules struct {
	// Columns names the fields, and computes further values from them.
	Columns []sql.ColumnMapping
	// Hidden lists hidden columns whose fields follow the declared ones. Columns overrides it.
	Hidden []string
	// Sequence names the column or field that gives the table's sequence.
	Sequence string
	// DeleteAll deletes the key of every row, and DeleteOn that of the rows that meet it.
	DeleteAll bool
	DeleteOn  sql.Expr
	// Where selects the rows to load.
	Where sql.Expr
}

// fieldBinder builds the Mapping of a load, whose fields are text.
type fieldBinder struct {
	*binder
	fields []string
	// computed has the slot of each `name = expr`, by its name in lower case.
	computed map[string]int
}

// bind returns the mapping, and the name of each field.
func (r *Rules) bind(env *plan.Env, table *catalog.Table) (*Mapping, []string, error) {
	b := &fieldBinder{binder: newBinder(env, table, types.ZeroFractions), computed: map[string]int{}}
	entries := r.Columns
	if entries == nil {
		entries = r.positionalEntries(table.Schema)
	}
	if len(r.Columns) > maxEntries {
		return nil, nil, fmt.Errorf("columns: the list is longer than the limit of %d", maxEntries)
	}
	if err := b.bindEntries(entries); err != nil {
		return nil, nil, err
	}
	if err := b.bindRules(r); err != nil {
		return nil, nil, err
	}
	return b.Mapping, b.fields, b.dropUnused()
}

func (r *Rules) positionalEntries(schema *catalog.Schema) []sql.ColumnMapping {
	var entries []sql.ColumnMapping
	for _, position := range declaredColumns(schema) {
		entries = append(entries, sql.ColumnMapping{Name: schema.Columns[position].Name})
	}
	for _, name := range r.Hidden {
		if schema.Find(name) >= 0 { // connectors send the header to every table
			entries = append(entries, sql.ColumnMapping{Name: name})
		}
	}
	return entries
}

// fieldNamed returns the number of a field, or -1.
func (b *fieldBinder) fieldNamed(name string) int {
	return slices.IndexFunc(b.fields, func(field string) bool { return strings.EqualFold(field, name) })
}

// bindEntries gives field i the slot i, as text, and supplies the columns that the entries name.
func (b *fieldBinder) bindEntries(entries []sql.ColumnMapping) error {
	for _, entry := range entries {
		if entry.Expr != nil {
			continue
		}
		if b.fieldNamed(entry.Name) >= 0 {
			return sqlerr.New(sqlerr.DuplicateColumn, "the name '%s' is given to two fields", entry.Name)
		}
		slot := b.addInput(len(b.fields), entry.Name, types.Of(types.String))
		b.slots[slot].Name = entry.Name
		b.fields = append(b.fields, entry.Name)
	}
	if len(b.fields) == 0 {
		return errors.New("columns: the list names no field of the input")
	}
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
	if position := b.schema.Find(entry.Name); position >= 0 {
		return b.assign(position, slot)
	}
	return nil
}

// supplyField has a field parsed straight into a column's type.
func (b *fieldBinder) supplyField(position, field int) error {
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
	if err := b.complete(true); err != nil {
		return err
	}
	if r.DeleteAll || r.DeleteOn != nil {
		if err := b.bindDeletes(r); err != nil {
			return fmt.Errorf("merge_type: %w", err)
		}
	}
	if r.Where != nil {
		var err error
		if b.filter, err = b.bindCondition(r.Where); err != nil {
			return fmt.Errorf("where: %w", err)
		}
	}
	return nil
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
		if column := &b.schema.Columns[position]; slot != noSlot {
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
	if b.filter != nil {
		use(b.filter)
	}
	for _, step := range slices.Backward(b.steps) {
		if !used[step.slot] {
			return unknownColumn(b.table, step.name)
		}
		use(step.expr)
	}
	b.inputs = slices.DeleteFunc(b.inputs, func(in input) bool { return !used[in.slot] })
	return nil
}
