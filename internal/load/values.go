package load

import (
	"fmt"
	"math"
	"sync"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/plan/bind"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// valueColumn collects one field of VALUES, in its column's type.
type valueColumn struct {
	values vector.Builder
	parser types.Parser
}

var valueColumns = sync.Pool{New: func() any { return new(valueColumn) }}

// valuesWriter writes the rows of a VALUES clause.
type valuesWriter struct {
	*Insertion
	env     *plan.Env
	columns []*valueColumn
	batch   vector.Batch
	text    []byte
	// computedBytes counts the batch's strings that the statement's text does not hold.
	computedBytes int
}

// maxComputedBytes ends a batch early.
const maxComputedBytes = 4 << 20

func newValuesWriter(env *plan.Env, n *Insertion) *valuesWriter {
	w := &valuesWriter{Insertion: n, columns: make([]*valueColumn, len(n.positions))}
	w.batch.Columns = make([]*vector.Vector, len(w.columns))
	for field := range w.columns {
		w.columns[field], _ = valueColumns.Get().(*valueColumn)
		if typ := n.column(field).Type; typ.Class() == types.Integral {
			w.columns[field].parser = types.NewParser(typ, types.ParseOptions{Zone: env.Zone})
		}
	}
	return w
}

func (w *valuesWriter) writeAll(env *plan.Env, rows [][]sql.Expr) error {
	w.env = env
	for first := 0; first < len(rows); first += w.batch.Len {
		if row, err := w.write(rows[first:min(len(rows), first+vector.BatchRows)]); row != noRow {
			return fmt.Errorf("row %d: %w", first+row+1, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// size returns the bytes of the last batch.
func (w *valuesWriter) size() int {
	size := 0
	for _, column := range w.columns {
		size += column.values.Size()
	}
	return size
}

func (w *valuesWriter) release() {
	for _, column := range w.columns {
		valueColumns.Put(column)
	}
}

// write writes the first of rows as one batch. With an error it returns the row at fault, or noRow.
func (w *valuesWriter) write(rows [][]sql.Expr) (int, error) {
	for field, column := range w.columns {
		column.values.Reset(w.column(field).Type.Class())
	}
	w.computedBytes = 0
	for row, values := range rows {
		if err := w.appendRow(values); err != nil {
			return row, err
		}
		if w.computedBytes > maxComputedBytes {
			rows = rows[:row+1]
			break
		}
	}
	batch := &w.batch
	batch.Len, batch.Live = len(rows), nil
	for field, column := range w.columns {
		batch.Columns[field] = column.values.View()
	}
	err := w.mapper.Write(batch)
	if !isRowError(err) {
		return noRow, err
	}
	return firstBadRow(len(rows), err, func(rows int) (err error) {
		batch.Live = vector.NewMask(batch.Len)
		copy(batch.Live, vector.Mask(nil).Filled(rows))
		w.mapper.onTrial(func() { _, _, err = w.mapper.route(batch) })
		return err
	})
}

func (w *valuesWriter) appendRow(values []sql.Expr) error {
	if len(values) != len(w.columns) {
		return sqlerr.New(sqlerr.ValueCount,
			"Column count doesn't match value count: it has %d for the %d to be written in table '%s'",
			len(values), len(w.columns), w.table.Name)
	}
	for field, ast := range values {
		if literal, ok := ast.(*sql.Literal); ok && w.appendLiteral(field, literal) {
			continue
		}
		value, err := w.evaluate(field, ast)
		if err != nil {
			return err
		}
		if w.computedBytes += len(value.Bytes); w.computedBytes > maxComputedBytes+bind.MaxConstantBytes {
			return sqlerr.New(sqlerr.OutOfMemory, "its computed values exceed the limit of %d MiB", bind.MaxConstantBytes>>20)
		}
		w.columns[field].values.AppendValue(value)
	}
	return nil
}

func (w *valuesWriter) evaluate(field int, ast sql.Expr) (value types.Value, err error) {
	column := w.column(field)
	if _, ok := ast.(*sql.Default); ok {
		return defaultValue(w.env, column)
	}
	e, err := bind.Scalar(w.env, ast, nil)
	if err == nil {
		builder := newBuilder(w.env)
		e, err = builder.Assign(e, column.Type, types.RefuseFractions)
	}
	if err == nil {
		value, err = expr.Value(e)
	}
	if err != nil {
		return value, inColumn(column.Name, err)
	}
	return value, nil
}

// appendLiteral reads a literal's text straight as its column's type, where that gives what
// evaluating it would. It reports whether it did; errors are left for evaluation to word.
func (w *valuesWriter) appendLiteral(field int, literal *sql.Literal) bool {
	column, t := w.columns[field], w.column(field).Type
	if literal.Kind == sql.NullLiteral {
		column.values.AppendNull()
		return true
	}
	if !readsAsText(literal, t.Kind) {
		return false
	}
	w.text = append(w.text[:0], literal.Text...)
	switch t.Class() {
	case types.Integral:
		value, ok := column.parser.Int128(w.text)
		if ok {
			column.values.AppendWide(value)
		}
		return ok
	case types.Floating:
		value, ok := types.ParseFloat(w.text, t.Kind)
		ok = ok && (value != 0 || !math.Signbit(value)) // the integer -0 is not the float -0
		if ok {
			column.values.AppendFloat(value)
		}
		return ok
	default:
		if len(w.text) > int(t.Length) {
			return false
		}
		column.values.AppendBytes(w.text)
		return true
	}
}

func readsAsText(literal *sql.Literal, kind types.Kind) bool {
	switch literal.Kind {
	case sql.StringLiteral:
		return kind.IsScalar()
	case sql.IntegerLiteral, sql.BooleanLiteral:
		return (kind.IsNumeric() || kind == types.Boolean) && len(literal.Text) <= types.MaxPrecision
	case sql.DecimalLiteral:
		return (kind == types.Decimal || kind.IsFloat()) && len(literal.Text) <= types.MaxPrecision
	default:
		return literal.Kind == sql.FloatLiteral && kind == types.Double
	}
}
