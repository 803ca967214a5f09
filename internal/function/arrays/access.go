package arrays

import (
	"tidemark/internal/function"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

var accessFunctions = []function.Definition{
	function.Define("element_at", "(array, position), (map, key) or (struct, field)",
		"The element at a position, which counts from 1, or from the end if negative, or the value of a key; "+
			"NULL if there is none. It is also written `x[i]`.",
		"element_at([4, 5, 6], -1)", "6", bindElementAt),
	function.Define("size array_size cardinality", "(array or map)", "The number of elements or entries.", "size([4, NULL])", "2",
		bindSize(types.Array, types.Map)),
	function.Define("array_slice", "(array, position [, length])",
		"The elements from a position on, which counts from the end if negative. It is empty if no element is there.",
		"array_slice([4, 5, 6, 7], -3, 2)", "[5, 6]", bindSlice),
	function.Define("array_popback", "(array)", "All elements but the last.", "array_popback([4, 5, 6])", "[4, 5]", bindPop(0, 1)),
	function.Define("array_popfront", "(array)", "All elements but the first.", "array_popfront([4, 5, 6])", "[5, 6]", bindPop(1, 0)),
}

func bindElementAt(b *function.Binding) error {
	switch {
	case takes(b, types.Array, 1, 2, 2):
		b.Params[1] = bigintType
		return form{result: b.Params[0].Element(), traits: function.MakesNulls, run: elementAt}.bind(b)
	case takes(b, types.Map, 1, 2, 2):
		return bindValueOfKey(b)
	default:
		return bindField(b)
	}
}

func elementAt(c *call) {
	nest := c.columnar(0).Nest
	c.positions = vector.Resize(c.positions, c.Rows())
	for row, position := range c.Args()[1].Int64s(&c.ints) {
		start := nest.Starts[row]
		length := int64(nest.Ends[row] - start)
		index := position - 1 + (length+1)&(position>>63)
		at := start + uint32(index)
		if uint64(index) >= uint64(length) {
			at = none
		}
		c.positions[row] = at
	}
	c.giveElements(nest.Parts[0], c.positions)
}

func bindSize(kinds ...types.Kind) function.Binder {
	return func(b *function.Binding) error {
		for _, kind := range kinds {
			if takes(b, kind, 1, 1, 1) {
				b.Name = "size"
				return form{result: bigintType, run: size}.bind(b)
			}
		}
		return function.ErrArguments
	}
}

func size(c *call) {
	nest, results := c.columnar(0).Nest, c.IntResults()
	ends := nest.Ends[:len(results)]
	for row, start := range nest.Starts[:len(results)] {
		results[row] = int64(ends[row] - start)
	}
	c.GiveIntResults()
}

func bindSlice(b *function.Binding) error {
	if !takes(b, types.Array, 1, 2, 3) {
		return function.ErrArguments
	}
	for i := 1; i < len(b.Params); i++ {
		b.Params[i] = bigintType
	}
	return form{result: b.Params[0], run: slice}.bind(b)
}

func slice(c *call) {
	nest := c.columnar(0).Nest
	starts, ends := c.Out().ResetLists(c.Rows(), nest.Parts...)
	var lengths []int64
	if len(c.params) > 2 {
		lengths = c.Args()[2].Int64s(&c.lists[2].keys)
	}
	for row, position := range c.Args()[1].Int64s(&c.ints) {
		start := nest.Starts[row]
		size := int64(nest.Ends[row] - start)
		from, to := position-1+(size+1)&(position>>63), size
		if uint64(from) > uint64(size) {
			from = size
		}
		if lengths != nil {
			to = from + min(max(lengths[row], 0), size-from)
		}
		starts[row], ends[row] = start+uint32(from), start+uint32(to)
	}
}

func bindPop(front, back uint32) function.Binder {
	return ofArray(func(array types.Type) form {
		return form{result: array, run: func(c *call) {
			nest := c.columnar(0).Nest
			starts, ends := c.Out().ResetLists(c.Rows(), nest.Parts...)
			for row, start := range nest.Starts {
				end := nest.Ends[row]
				starts[row], ends[row] = start+min(front, end-start), end-min(back, end-start)
			}
		}}
	})
}
