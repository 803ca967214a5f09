package derive

import (
	"errors"
	"math"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// Sign says whether rows enter the table or leave it.
type Sign int64

// The signs.
const (
	Enter Sign = 1
	Leave Sign = -1
)

// form is what a stored column makes of its input.
type form uint8

const (
	// copied is the value, and raw its bits or bytes.
	copied form = iota
	raw
	// numbered is the family, leaving the delete sign, and unwritten is left to storage.
	numbered
	leaving
	unwritten
	// weight is the sign, present the sign or 0 for NULL, and signed the sign times the value or 0 for NULL.
	weight
	present
	signed
	// A float is its mantissa times its scale, which its exponent stands for in a key. The mantissa is signed.
	exponent
	scale
	mantissa
)

// Deriver turns rows of the table into changes of the stored rows, for one goroutine.
type Deriver struct {
	view   *View
	filter *expr.Filter
	inputs *expr.Projection

	extractor     vector.Extractor
	rows          []uint32
	picked, built vector.Vector
	words         []int64
}

// NewDeriver returns a deriver, which the caller must close.
func (v *View) NewDeriver() *Deriver {
	if spare, ok := v.derivers.Get().(*Deriver); ok {
		return spare
	}
	layout := make([]expr.ColumnID, len(v.Reads))
	for i, position := range v.Reads {
		layout[i] = expr.ColumnID(position)
	}
	d := &Deriver{view: v, inputs: expr.CompileProjection(v.inputs, layout)}
	if len(v.Where) > 0 {
		d.filter = expr.CompileFilter(expr.NewAnd(v.Where...), layout)
	}
	return d
}

// Close ends the life of the deriver.
func (d *Deriver) Close() { d.view.derivers.Put(d) }

// Derive passes to emit the rows to store for a batch of the columns in Reads, as frozen columns by position.
func (d *Deriver) Derive(batch vector.Batch, sign Sign, emit func(columns []*vector.Vector) error) (err error) {
	if d.filter != nil && batch.Count() > 0 {
		if batch.Live, err = d.filter.Apply(&batch); err != nil {
			return err
		}
	}
	if d.rows = batch.LiveRows(d.rows); len(d.rows) == 0 {
		return nil
	}
	inputs, err := d.inputs.Eval(&batch)
	if err != nil {
		return err
	}
	columns := make([]*vector.Vector, len(d.view.sources))
	for family := range d.view.families {
		for position, from := range d.view.sources {
			switch {
			case from.family == allFamilies && family > 0 && from.form != numbered:
			case from.family != allFamilies && from.family != family:
				columns[position] = d.neutral(&d.view.Schema.Columns[position])
			case from.input < 0:
				columns[position] = d.fixed(from.form, sign, family)
			default:
				if columns[position], err = d.fill(from.form, inputs[from.input], sign); err != nil {
					return err
				}
			}
		}
		if err := emit(append([]*vector.Vector(nil), columns...)); err != nil {
			return err
		}
	}
	return nil
}

func (d *Deriver) constant(n int64) *vector.Vector {
	return vector.Const(types.Integral, types.IntValue(n), len(d.rows)).Freeze()
}

// neutral returns what a column has in the rows of other families.
func (d *Deriver) neutral(column *catalog.Column) *vector.Vector {
	if !column.Nullable {
		return d.constant(0)
	}
	return vector.Const(column.Type.Class(), types.NullValue(), len(d.rows)).Freeze()
}

// fixed returns a column that has no input.
func (d *Deriver) fixed(form form, sign Sign, family int) *vector.Vector {
	switch {
	case form == numbered:
		return d.constant(int64(family))
	case form == weight:
		return d.constant(int64(sign))
	case form == leaving && sign == Leave:
		return d.constant(1)
	}
	return d.constant(0)
}

func (d *Deriver) fill(form form, input *vector.Vector, sign Sign) (*vector.Vector, error) {
	switch {
	case form == copied, form == raw && input.Layout != vector.Floats, form == signed && sign == Enter && input.Nulls == nil:
		return d.extractor.Extract(input, d.rows), nil
	case form == present && input.Nulls == nil:
		return d.constant(int64(sign)), nil
	case form == present:
		d.words = vector.Resize(d.words, len(d.rows))
		for i, row := range d.rows {
			d.words[i] = int64(sign) * int64(^input.Nulls[row/64]>>(row%64)&1)
		}
		return packed(d.words), nil
	}
	if d.picked.Gather(input, d.rows); form == signed {
		return d.signed(&d.picked, sign)
	}
	return d.fromFloats(form, &d.picked, sign), nil
}

// packed returns a frozen, narrow copy of some integers.
func packed(values []int64) *vector.Vector {
	least, greatest := values[0], values[0]
	for _, value := range values {
		least, greatest = min(least, value), max(greatest, value)
	}
	v := new(vector.Vector)
	v.SetInts(values, least, greatest)
	return v.Freeze()
}

var errNoNegative = errors.New("a sum cannot take back the least value of LARGEINT")

func (d *Deriver) signed(values *vector.Vector, sign Sign) (*vector.Vector, error) {
	if values.Layout == vector.Ints && values.Min > math.MinInt64 {
		terms := d.built.ResetInt64s(values.Len)
		for i, value := range values.Int64s(&d.words) {
			terms[i] = value * int64(sign)
		}
		for row := range values.Nulls.All() {
			terms[row] = 0
		}
		return packed(terms), nil
	}
	result := new(vector.Vector)
	terms := result.ResetWides(values.Len)
	for row := range terms {
		fits := true
		if terms[row] = (types.Int128{}); !values.IsNull(row) {
			terms[row], fits = values.Wide(row).Times(int64(sign))
		}
		if !fits {
			return nil, errNoNegative
		}
	}
	return result.Freeze(), nil
}

func (d *Deriver) fromFloats(form form, floats *vector.Vector, sign Sign) *vector.Vector {
	result, values := new(vector.Vector), vector.As[float64](floats)
	switch form {
	case mantissa:
		terms := result.ResetWides(floats.Len)
		for row, value := range values {
			terms[row], _ = split(value, sign)
		}
		for row := range floats.Nulls.All() {
			terms[row] = types.Int128{}
		}
		return result.Freeze()
	case scale:
		scales := result.ResetFloats(floats.Len)
		for row, value := range values {
			_, scales[row] = split(value, sign)
		}
	default:
		words := result.ResetInt64s(floats.Len)
		for row, value := range values {
			if form == exponent {
				_, value = split(value, sign)
			}
			words[row] = int64(math.Float64bits(value))
		}
		result.FitBounds()
	}
	if floats.Nulls != nil {
		copy(result.OwnNulls(), floats.Nulls)
	}
	return result.Freeze()
}

// split returns an integer of at most 84 bits and a power of two whose product is exactly sign times value. So 2^43
// of those with one scale add up without loss. Values from 2^-8 to 2^24 share a scale. What is not finite is its own.
func split(value float64, sign Sign) (mantissa types.Int128, scale float64) {
	const (
		fractionBits, leastExponent = 52, -1074
		rangeBits, commonExponent   = 32, -60
	)
	switch {
	case math.IsNaN(value):
		return types.Int128From(int64(sign)), math.NaN()
	case math.IsInf(value, 0):
		return types.Int128From(int64(sign)), value
	case value == 0:
		return types.Int128{}, math.Ldexp(1, commonExponent)
	}
	_, above := math.Frexp(value)
	own := max(above-fractionBits-1, leastExponent)
	shared := max(own-(own-commonExponent)&(rangeBits-1), leastExponent)
	return types.Product(int64(math.Ldexp(value, -own))*int64(sign), 1<<(own-shared)), math.Ldexp(1, shared)
}
