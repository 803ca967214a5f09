package arrays

import (
	"math"

	"tidemark/internal/function"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

var numberFunctions = []function.Definition{
	function.Define("array_sum", "(array)", "The sum: a BIGINT, a LARGEINT, a DECIMAL of 38 digits or a DOUBLE.",
		"array_sum([1.5, NULL, 2])", "3.5", bindNumbers(sumType, func(t types.Type) form { return reduction(t, sum) })),
	function.Define("array_avg", "(array)", "The mean: a DOUBLE, or for DECIMALs one of at least four decimals.",
		"array_avg([1, NULL, 2])", "1.5", bindNumbers(meanType, func(t types.Type) form { return reduction(t, mean) })),
	function.Define("array_product", "(array)", "The product, as a DOUBLE.", "array_product([1.5, NULL, 4])", "6",
		bindNumbers(func(types.Type) types.Type { return doubleType }, func(t types.Type) form { return reduction(t, product) })),
	function.Define("array_cum_sum", "(array)", "The sum up to each element. A NULL stays NULL before the first value, and adds 0 after it.",
		"array_cum_sum([NULL, 4, NULL, 1])", "[null, 4, 4, 5]", bindNumbers(sumType, func(t types.Type) form { return running(t, cumulate) })),
	function.Define("array_difference", "(array)", "Each element less the one before, and 0 for the first; NULL where one of them is.",
		"array_difference([4, 9, NULL])", "[0, 5, null]", bindNumbers(sumType, func(t types.Type) form { return running(t, difference) })),
	function.Define("inner_product", "(array, array)",
		"The sum of the products of two equally long arrays. Here and in the distances, a NULL element makes the result NULL.",
		"inner_product([1, 2], [3, 4])", "11", bindDistance(innerProduct)),
	function.Define("l1_distance", "(array, array)", "The sum of the absolute differences.", "l1_distance([0, 0], [3, -4])", "7", bindDistance(manhattan)),
	function.Define("l2_distance", "(array, array)", "The Euclidean distance.", "l2_distance([0, 0], [3, -4])", "5", bindDistance(euclidean)),
	function.Define("cosine_distance", "(array, array)", "1 less the cosine of the angle; NaN if one has no length.",
		"cosine_distance([2, 0], [0, 3])", "1", bindDistance(func(a, b []float64) float64 {
			return 1 - innerProduct(a, b)/math.Sqrt(innerProduct(a, a)*innerProduct(b, b))
		})),
}

func sumType(element types.Type) types.Type {
	switch {
	case element.Kind == types.Decimal:
		return types.DecimalOf(types.MaxPrecision, int(element.Scale))
	case element.Kind == types.LargeInt:
		return element
	case element.Kind < types.LargeInt:
		return bigintType
	default:
		return doubleType
	}
}

func meanType(element types.Type) types.Type {
	const leastScale = 4
	if element.Kind == types.Decimal {
		return types.DecimalOf(types.MaxPrecision, max(int(element.Scale), leastScale))
	}
	return doubleType
}

// bindNumbers binds a function of an array, whose elements are first cast to the type that it computes in.
func bindNumbers(typeFor func(element types.Type) types.Type, formFor func(t types.Type) form) function.Binder {
	return func(b *function.Binding) error {
		if !takes(b, types.Array, 1, 1, 1) || !isNumber(b.Params[0].Element()) {
			return function.ErrArguments
		}
		t := typeFor(b.Params[0].Element())
		b.Params[0] = types.ArrayOf(t)
		m := formFor(t)
		if m.packed = 1; t.Class() == types.Integral {
			m.traits |= function.CanFail
		}
		return m.bind(b)
	}
}

func isNumber(t types.Type) bool {
	return t.Kind <= types.Boolean || t.Kind.IsNumeric() || t.Kind.IsString()
}

// reduction is the form of a function that gives one number, or NULL if no element is a value.
func reduction(t types.Type, compute func(c *call, l *list)) form {
	return form{result: t, traits: function.MakesNulls, run: func(c *call) {
		l := &c.lists[0]
		c.marks = c.marks.Filled(l.Total())
		c.marks.AndNot(l.elements().Nulls)
		c.spare = c.rowsWith(c.spare, l, &c.marks)
		if c.spare.Invert(c.Rows()); c.spare.Any() {
			c.NullAt(c.spare)
		}
		compute(c, l)
	}}
}

// running is the form of a function that leaves a number for each element in c.scratch, and marks the NULLs among them.
func running(t types.Type, compute func(c *call, l *list)) form {
	return form{result: types.ArrayOf(t), run: func(c *call) {
		l := &c.lists[0]
		c.marks = c.marks.Cleared(l.Total())
		if compute(c, l); c.marks.Any() {
			c.scratch.Nulls = c.marks
		}
		c.Out().SetLists(l.Offsets, &c.scratch)
	}}
}

// smallInts returns the elements with 0 for NULL, if no sum or difference of them can overflow.
func (c *call) smallInts(v *vector.Vector) (values []int64, ok bool) {
	limit := math.MaxInt64 / int64(v.Len+2)
	if v.Layout != vector.Ints || v.Min < -limit || v.Max > limit {
		return nil, false
	}
	c.ints = vector.Resize(c.ints, v.Len+1)[:v.Len]
	copy(c.ints, v.Int64s(&c.ints))
	for i := range v.Nulls.All() {
		c.ints[i] = 0
	}
	return c.ints, true
}

// floatsOr returns the elements, with a stand-in for NULL.
func (c *call) floatsOr(v *vector.Vector, standIn float64) []float64 {
	if v.Nulls == nil {
		return vector.As[float64](v)
	}
	values := c.encoded.ResetFloats(v.Len)
	copy(values, vector.As[float64](v))
	for i := range v.Nulls.All() {
		values[i] = standIn
	}
	return values
}

// addWide adds element i of l to total, if it is not NULL, and fails the call unless the function's type holds that.
func (c *call) addWide(total types.Int128, l *list, i uint32) types.Int128 {
	if l.elements().IsNull(int(i)) {
		return total
	}
	total, ok := total.Add(l.elements().Wide(int(i)))
	if !ok {
		c.overflow(l, i)
	}
	return total
}

// checked returns v, a result at element i, or fails the call if it is out of range.
func (c *call) checked(v types.Int128, l *list, i uint32) types.Int128 {
	if !c.params[0].Element().Holds(v) {
		c.overflow(l, i)
	}
	return v
}

func (c *call) overflow(l *list, i uint32) {
	c.FailAt(l.RowOf(int(i)), sqlerr.New(sqlerr.Overflow, "overflow: a result of %s is out of range for %s", c.name, c.params[0].Element()))
}

func sum(c *call, l *list) {
	if l.elements().Layout == vector.Floats {
		values, totals := c.floatsOr(l.elements(), 0), c.Out().ResetFloats(c.Rows())
		for row := range totals {
			var total float64
			for _, v := range values[l.Offsets[row]:l.Offsets[row+1]] {
				total += v
			}
			totals[row] = total
		}
		return
	}
	values, ok := c.smallInts(l.elements())
	if !ok {
		c.sumWides(l, func(total types.Int128, row int) types.Int128 { return c.checked(total, l, l.Offsets[row]) })
		return
	}
	before, total := values[:len(values)+1], int64(0)
	for i, v := range before {
		before[i], total = total, total+v
	}
	totals := c.IntResults()
	for row := range totals {
		totals[row] = before[l.Offsets[row+1]] - before[l.Offsets[row]]
	}
	c.GiveIntResults()
}

func (c *call) sumWides(l *list, finish func(total types.Int128, row int) types.Int128) {
	b := &c.builders[0]
	b.Reset(types.Integral)
	for row := range c.Rows() {
		var total types.Int128
		for i := l.Offsets[row]; i < l.Offsets[row+1]; i++ {
			total = c.addWide(total, l, i)
		}
		b.AppendWide(finish(total, row))
	}
	c.give(b.View())
}

func mean(c *call, l *list) {
	present := padded(&c.marks)
	count := func(row int) int { return max(present.count(l.Offsets[row], l.Offsets[row+1]), 1) }
	if l.elements().Layout != vector.Floats {
		c.sumWides(l, func(total types.Int128, row int) types.Int128 {
			quotient, _ := types.DivDecimals(total, types.Int128From(int64(count(row))), 0)
			return quotient
		})
		return
	}
	sum(c, l)
	means := vector.As[float64](c.Out())
	for row := range means {
		means[row] /= float64(count(row))
	}
}

func product(c *call, l *list) {
	values, products := c.floatsOr(l.elements(), 1), c.Out().ResetFloats(c.Rows())
	for row := range products {
		product := 1.0
		for _, v := range values[l.Offsets[row]:l.Offsets[row+1]] {
			product *= v
		}
		products[row] = product
	}
}

func cumulate(c *call, l *list) {
	v := l.elements()
	for row := 0; v.Nulls != nil && row < c.Rows(); row++ {
		for i := int(l.Offsets[row]); i < int(l.Offsets[row+1]) && v.IsNull(i); i++ {
			c.marks.Set(i)
		}
	}
	if v.Layout == vector.Floats {
		cumulateRows(c.scratch.ResetFloats(v.Len), c.floatsOr(v, 0), l.Offsets)
	} else if values, ok := c.smallInts(v); ok {
		cumulateRows(c.scratch.ResetInt64s(v.Len), values, l.Offsets)
		c.scratch.FitBounds()
	} else {
		var total types.Int128
		c.eachWide(l, func(i uint32, first bool) types.Int128 {
			if first {
				total = types.Int128{}
			}
			total = c.addWide(total, l, i)
			return total
		})
	}
}

func cumulateRows[T int64 | float64](dst, values []T, offsets []uint32) {
	for row, end := range offsets[1:] {
		var total T
		for i := offsets[row]; i < end; i++ {
			total += values[i]
			dst[i] = total
		}
	}
}

// eachWide makes c.scratch the checked results for the elements, in order.
func (c *call) eachWide(l *list, compute func(i uint32, first bool) types.Int128) {
	b := &c.builders[0]
	b.Reset(types.Integral)
	for row, end := range l.Offsets[1:] {
		for i := l.Offsets[row]; i < end; i++ {
			b.AppendWide(c.checked(compute(i, i == l.Offsets[row]), l, i))
		}
	}
	c.scratch.View(b.View())
}

func difference(c *call, l *list) {
	v := l.elements()
	for row := 0; v.Nulls != nil && row < c.Rows(); row++ {
		for first, i := int(l.Offsets[row]), int(l.Offsets[row]); i < int(l.Offsets[row+1]); i++ {
			if v.IsNull(i) || i > first && v.IsNull(i-1) {
				c.marks.Set(i)
			}
		}
	}
	if v.Layout == vector.Floats {
		subtractNeighbours(c.scratch.ResetFloats(v.Len), vector.As[float64](v), l.Offsets)
	} else if values, ok := c.smallInts(v); ok {
		subtractNeighbours(c.scratch.ResetInt64s(v.Len), values, l.Offsets)
		c.scratch.FitBounds()
	} else {
		c.eachWide(l, func(i uint32, first bool) types.Int128 {
			if first || c.marks.Has(int(i)) {
				return types.Int128{}
			}
			step, ok := v.Wide(int(i)).Sub(v.Wide(int(i) - 1))
			if !ok {
				c.overflow(l, i)
			}
			return step
		})
	}
}

func subtractNeighbours[T int64 | float64](dst, values []T, offsets []uint32) {
	for i := 1; i < len(values); i++ {
		dst[i] = values[i] - values[i-1]
	}
	for _, start := range offsets {
		if int(start) < len(dst) {
			dst[start] = 0
		}
	}
}

func bindDistance(measure func(a, b []float64) float64) function.Binder {
	return func(b *function.Binding) error {
		if !takes(b, types.Array, 2, 2, 2) || !isNumber(b.Params[0].Element()) || !isNumber(b.Params[1].Element()) {
			return function.ErrArguments
		}
		b.Params[0], b.Params[1] = types.ArrayOf(doubleType), types.ArrayOf(doubleType)
		return form{result: doubleType, traits: function.CanFail | function.MakesNulls, packed: 2, run: func(c *call) {
			if !c.aligned(2) {
				return
			}
			left, right := &c.lists[0], &c.lists[1]
			x, y, results := vector.As[float64](left.elements()), vector.As[float64](right.elements()), c.Out().ResetFloats(c.Rows())
			for row := range results {
				from, to := left.Offsets[row], left.Offsets[row+1]
				results[row] = measure(x[from:to], y[from:to])
			}
			c.spare = c.spare.Cleared(c.Rows())
			c.nullIfUnknown(left)
			c.nullIfUnknown(right)
		}}.bind(b)
	}
}

func innerProduct(a, b []float64) (total float64) {
	for i, x := range a {
		total += x * b[i]
	}
	return total
}

func manhattan(a, b []float64) (total float64) {
	for i, x := range a {
		total += math.Abs(x - b[i])
	}
	return total
}

func euclidean(a, b []float64) float64 {
	var total float64
	for i, x := range a {
		total += (x - b[i]) * (x - b[i])
	}
	return math.Sqrt(total)
}
