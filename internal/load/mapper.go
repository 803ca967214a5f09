package load

import (
	"errors"
	"fmt"
	"slices"
	"sort"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/function"
	"tidemark/internal/sqlerr"
	"tidemark/internal/txn"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// Mapper applies a Mapping to batches and hands them to a writer. It serves one goroutine.
type Mapper struct {
	mapping    *Mapping
	writer     *txn.Writer
	constants  []vector.Vector
	evaluators []*expr.Evaluator
	preceding  *expr.Filter
	filter     *expr.Filter
	slots      vector.Batch
	rows       vector.Batch
	numberer   numberer
	blanker    blanker
}

// NewMapper compiles the mapping.
func (m *Mapping) NewMapper(writer *txn.Writer) *Mapper {
	mapper := &Mapper{mapping: m, writer: writer, constants: make([]vector.Vector, len(m.constants))}
	mapper.slots.Columns = make([]*vector.Vector, len(m.slots))
	mapper.rows.Columns = make([]*vector.Vector, len(m.columns))
	layout := make([]expr.ColumnID, len(m.slots))
	for slot := range layout {
		layout[slot] = expr.ColumnID(slot)
	}
	for _, step := range m.steps {
		mapper.evaluators = append(mapper.evaluators, expr.Compile(step.expr, layout))
	}
	if m.preceding != nil {
		mapper.preceding = expr.CompileFilter(m.preceding, layout)
	}
	if m.filter != nil {
		mapper.filter = expr.CompileFilter(m.filter, layout)
	}
	return mapper
}

// guard puts the mapper under guards. It must then route within InPieces of the one it returns.
func (m *Mapper) guard(share int, poll, admit func() error) *function.Guard {
	guard := function.NewGuard(share, poll).AdmittedBy(admit)
	for _, evaluator := range m.evaluators {
		evaluator.Under(guard)
	}
	for _, filter := range []*expr.Filter{m.preceding, m.filter} {
		if filter != nil {
			filter.Under(function.NewGuard(share, poll).AdmittedBy(admit))
		}
	}
	return guard
}

// Write adds the rows that a batch of the mapping's inputs gives to the transaction.
func (m *Mapper) Write(inputs *vector.Batch) error {
	err := m.compute(inputs)
	if err != nil {
		return asRowError(err)
	}
	return asPlacementError(m.writer.Write(&m.rows))
}

// route returns the table's rows for a batch of inputs, ready to be added, and how many they are.
func (m *Mapper) route(inputs *vector.Batch) (*txn.Routed, int, error) {
	if err := m.compute(inputs); err != nil {
		return nil, 0, asRowError(err)
	}
	routed, err := m.writer.Route(&m.rows)
	return routed, m.rows.Count(), asPlacementError(err)
}

// asRowError marks an error of compute, unless no row can have caused it.
func asRowError(err error) error {
	if _, ok := errors.AsType[counterError](err); ok {
		return err
	}
	return rowError{err}
}

// asPlacementError marks an error of the writer if it is about a row that belongs nowhere.
func asPlacementError(err error) error {
	if _, ok := errors.AsType[*catalog.NoPartitionError](err); ok {
		return rowError{err}
	}
	return err
}

// admit fills the slots of the inputs, and leaves live the rows that pass the preceding filter.
func (m *Mapper) admit(inputs *vector.Batch) (err error) {
	m.slots.Len, m.slots.Live = inputs.Len, inputs.Live
	for i, input := range m.mapping.inputs {
		m.slots.Columns[input.slot] = inputs.Columns[i]
	}
	if m.preceding != nil {
		if m.slots.Live, err = m.preceding.Apply(&m.slots); err != nil {
			return fmt.Errorf("PRECEDING FILTER: %w", err)
		}
	}
	return nil
}

// compute fills every slot, and from them m.rows.
func (m *Mapper) compute(inputs *vector.Batch) (err error) {
	if err := m.admit(inputs); err != nil {
		return err
	}
	mapping, slots := m.mapping, m.slots.Columns
	m.rows.Len, m.rows.Live = m.slots.Len, m.slots.Live
	for i, constant := range mapping.constants {
		slots[constant.slot] = &m.constants[i]
		m.constants[i].SetConst(mapping.slots[constant.slot].Type.Class(), constant.value, inputs.Len)
	}
	for i, step := range mapping.steps {
		if slots[step.slot], err = m.evaluators[i].Eval(&m.slots); err != nil {
			return mapping.explain(step.slot, inColumn(step.name, err))
		}
		if step.refusal != nil && holdsForAny(slots[step.slot], &m.slots) {
			return inColumn(step.name, step.refusal)
		}
	}
	for position, slot := range mapping.columns {
		if slot == noSlot {
			continue
		}
		column := &mapping.table.Schema.Columns[position]
		if column.Default == catalog.CounterDefault {
			if slots[slot], err = m.number(column, slots[slot]); err != nil {
				return err
			}
		}
		values := slots[slot]
		if mapping.sparesDeletes {
			values = m.blank(position, values)
		}
		if err := m.check(column, values); err != nil {
			return mapping.explain(slot, err)
		}
		if column.Written() {
			m.rows.Columns[position] = values
		}
	}
	if m.filter != nil {
		if m.rows.Live, err = m.filter.Apply(&m.slots); err != nil {
			return fmt.Errorf("where: %w", err)
		}
	}
	return nil
}

// blanker is the memory of blank.
type blanker struct {
	marks    vector.Mask
	zeros    []*vector.Vector
	blenders []*blender
}

// blank replaces the NULLs that rows which delete their keys have in a NOT NULL value column.
func (m *Mapper) blank(position int, values *vector.Vector) *vector.Vector {
	b, schema := &m.blanker, m.mapping.table.Schema
	column := &schema.Columns[position]
	if values.Nulls == nil || column.Nullable || schema.DecidesKey(position) || slices.Contains(schema.Sequence, position) {
		return values
	}
	signs := m.slots.Columns[m.mapping.columns[schema.WithRole(catalog.DeleteSign)]]
	b.marks = b.marks.Cleared(values.Len)
	for row := range values.Nulls.All() {
		if !signs.IsNull(row) && !signs.Wide(row).IsZero() {
			b.marks.Set(row)
		}
	}
	if b.zeros == nil {
		b.zeros = vector.NewVectors(len(schema.Columns))
	}
	b.zeros[position].SetConst(column.Type.Class(), types.Value{}, values.Len)
	return blend(&b.blenders, position, b.marks, b.zeros[position], values)
}

func (m *Mapper) check(column *catalog.Column, values *vector.Vector) error {
	if err := checkValues(column, values, &m.slots); err != nil || column.Role != catalog.SequenceMirror {
		return err
	}
	return m.checkMirror(column, values)
}

// checkValues applies a column's rules beyond those of its type, to the live rows of a batch.
func checkValues(column *catalog.Column, values *vector.Vector, rows *vector.Batch) error {
	if !column.Nullable && column.Written() {
		for row := range values.Nulls.All() {
			if rows.IsLive(row) {
				return sqlerr.New(sqlerr.NullNotAllowed, "Column '%s' cannot be null", column.Name)
			}
		}
	}
	if err := column.CheckValues(values, rows.Live); err != nil || column.Role != catalog.DeleteSign {
		return err
	}
	return checkSign(column, values, rows)
}

func checkSign(column *catalog.Column, signs *vector.Vector, rows *vector.Batch) error {
	if signs.Layout == vector.Ints && signs.Min >= 0 && signs.Max <= 1 {
		return nil
	}
	for row := range signs.Len {
		if sign := signs.Wide(row); sign.Lo > 1 && rows.IsLive(row) {
			return inColumn(column.Name, sqlerr.New(sqlerr.BadValue, "%s is neither 0 nor 1", sign))
		}
	}
	return nil
}

// checkMirror requires the hidden sequence, which is not stored, to equal the column that it shows.
func (m *Mapper) checkMirror(column *catalog.Column, mirror *vector.Vector) error {
	schema := m.mapping.table.Schema
	sequence := m.slots.Columns[m.mapping.columns[schema.Sequence[0]]]
	for row := range mirror.Len {
		if m.slots.IsLive(row) && vector.Compare(mirror, row, sequence, row) != 0 {
			return inColumn(column.Name, sqlerr.New(sqlerr.BadValue, "%s differs from the sequence column '%s', which is %s",
				types.AppendText(nil, column.Type, mirror.Value(row)), schema.Columns[schema.Sequence[0]].Name,
				types.AppendText(nil, column.Type, sequence.Value(row))))
		}
	}
	return nil
}

// rowError marks an error as caused by the values of some row, and so as one that recurs.
type rowError struct{ error }

func (e rowError) Unwrap() error { return e.error }

func isRowError(err error) bool {
	_, ok := errors.AsType[rowError](err)
	return ok
}

// noRow is the place of an error that no row caused.
const noRow = -1

// firstBadRow finds the earliest row at fault, and its error, in a batch that failed with err. Work
// goes column by column, so the first error met need not be the first row's: it tries prefixes instead.
func firstBadRow(rows int, err error, tryFirst func(rows int) error) (int, error) {
	row := sort.Search(rows-1, func(last int) bool {
		prefixErr := tryFirst(last + 1)
		if prefixErr != nil {
			err = prefixErr
		}
		return prefixErr != nil
	})
	if !isRowError(err) {
		return noRow, err
	}
	return row, err
}
