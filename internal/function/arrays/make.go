package arrays

import (
	"math"

	"tidemark/internal/function"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

var makingFunctions = []function.Definition{
	function.Define("array", "(x, ...)", "The array of the arguments, in their common type. It is also written `[x, ...]`.",
		"array(2, NULL, 4.5)", "[2.0, null, 4.5]", bindArray),
	function.Define("array_repeat", "(x, n)", "n times x.", "array_repeat('ebb', 2)", `["ebb", "ebb"]`, bindRepeat(0, 1)),
	function.Define("array_with_constant", "(n, x)", "n times x.", "array_with_constant(2, NULL)", "[null, null]", bindRepeat(1, 0)),
	function.Define("array_range sequence", "([from,] to [, step])",
		"The integers from `from`, or 0, up to but without `to`; NULL for a negative bound or a step below 1.",
		"array_range(1, 10, 4)", "[1, 5, 9]", bindRange),
	function.Define("array_enumerate", "(array)", "1 to the number of elements.", "array_enumerate([7, NULL])", "[1, 2]",
		ofArray(func(types.Type) form { return form{result: types.ArrayOf(bigintType), packed: 1, run: enumerate} })),
}

func bindArray(b *function.Binding) error {
	element, err := unify(b, 0, 1)
	if err != nil {
		return err
	}
	return form{result: types.ArrayOf(element), traits: function.SeesNulls | function.Cheap, run: func(c *call) {
		if len(c.params) == 0 {
			c.Out().SetConst(types.Bytes, types.Value{}, c.Rows())
		} else if all, ok := c.interleave(&c.builders[0], 0, 1); ok {
			c.giveLists(c.positions, all)
		}
	}}.bind(b)
}

// interleave lays out a list of every step-th argument from first on, for each wanted row. It returns the
// values that c.positions then refers to.
func (c *call) interleave(b *vector.Builder, first, step int) (_ *vector.Vector, ok bool) {
	width, count := len(c.params)/step, c.wanted.Count()
	if !c.layOut(func(int) int64 { return int64(width) }) {
		return nil, false
	}
	c.positions = c.positions[:c.total()]
	columns := make([]*vector.Vector, width)
	for i := range columns {
		columns[i] = c.ofWanted(first + i*step)
		for row := range count {
			c.positions[row*width+i] = uint32(i*count + row)
		}
	}
	return c.concatenated(b, columns)
}

func bindRepeat(value, count int) function.Binder {
	return func(b *function.Binding) error {
		if len(b.Params) != 2 {
			return function.ErrArguments
		}
		b.Params[value], b.Params[count] = b.Params[value].AsPart(), bigintType
		traits := function.SeesNulls | function.MakesNulls | function.CanFail | function.Cheap
		return form{result: types.ArrayOf(b.Params[value]), traits: traits, run: func(c *call) {
			counts := c.Args()[count]
			c.NullAt(counts.Nulls)
			if c.wanted.AndNot(counts.Nulls); !c.layOut(counts.Int) {
				return
			}
			for row, start := range c.offsets[:c.Rows()] {
				vector.FillRun(c.positions[start:], int(c.offsets[row+1]-start), uint32(row))
			}
			c.giveLists(c.positions[:c.total()], c.Args()[value])
		}}.bind(b)
	}
}

func bindRange(b *function.Binding) error {
	if len(b.Params) < 1 || len(b.Params) > 3 {
		return function.ErrArguments
	}
	element := types.Of(types.Int)
	for i, t := range b.Params {
		switch b.Params[i] = bigintType; {
		case t.Kind.IsDate():
			return function.ErrArguments
		case t.Kind > types.Int:
			element = bigintType
		}
	}
	return form{result: types.ArrayOf(element), traits: function.MakesNulls | function.CanFail | function.Cheap, run: makeRange}.bind(b)
}

func makeRange(c *call) {
	args := c.Args()
	bounds := func(row int) (from, to, step int64) {
		switch len(args) {
		case 1:
			return 0, args[0].Int(row), 1
		case 2:
			return args[0].Int(row), args[1].Int(row), 1
		default:
			return args[0].Int(row), args[1].Int(row), args[2].Int(row)
		}
	}
	c.spare = c.spare.Cleared(c.Rows())
	least, greatest := int64(math.MaxInt64), int64(0)
	if !c.layOut(func(row int) int64 {
		from, to, step := bounds(row)
		switch {
		case from < 0 || to < 0 || step < 1:
			c.spare.Set(row)
			return 0
		case to <= from:
			return 0
		}
		least, greatest = min(least, from), max(greatest, to-1)
		if step == 1 {
			return to - from
		}
		return (to-from-1)/step + 1
	}) {
		return
	}
	values := c.scratch.ResetInt64s(c.total())
	for row := range c.wanted.All() {
		next, _, step := bounds(row)
		for i := c.offsets[row]; i < c.offsets[row+1]; i++ {
			values[i], next = next, next+step
		}
	}
	c.scratch.Min, c.scratch.Max = min(least, greatest), greatest
	if c.Out().SetLists(c.offsets, &c.scratch); c.spare.Any() {
		c.NullAt(c.spare)
	}
}

func enumerate(c *call) {
	l := &c.lists[0]
	c.positions = vector.ResizeForRuns(c.positions, l.Total())
	for row := range c.Rows() {
		vector.CountRun(c.positions[l.Offsets[row]:], l.Length(row), 1)
	}
	c.scratch.SetPositions(c.positions[:l.Total()], l.Total())
	c.Out().SetLists(l.Offsets, &c.scratch)
}
