package arrays

import (
	"tidemark/internal/function"
	"tidemark/internal/types"
)

// Each of these functions is written as one of arrays alone. A lambda stands for the array of its results.
var lambdaFunctions = []function.Definition{
	function.Define("array_map", "(lambda, array, ...)",
		"The lambda's result for each element. It has a parameter for each array, and those must be equally long. "+
			"In the functions below, the array of such results may stand in place of the lambda: after the array, if the result is made of that.",
		"array_map((x, y) -> x * y, [2, 3], [10, NULL])", "[20, null]", byLambdaOnly),
	function.Define("array_filter", "(lambda, array, ...)", "The elements of the first array for which the lambda is true.",
		"array_filter(x -> x > 4, [6, NULL, 2, 5])", "[6, 5]", bindChoice(same, 0, func(c *call, l *list) { c.giveMarked(l.Offsets, l.elements()) })),
	function.Define("array_apply", "(array, operator, constant)", "The elements that compare so with the constant, by `=`, `!=`, `<`, `<=`, `>` or `>=`.",
		"array_apply([6, NULL, 2, 5], '>', 4)", "[6, 5]", byLambdaOnly),
	function.Define("array_first", "(lambda, array, ...)", "The first of those, or NULL.", "array_first(x -> x > 4, [2, 6, 5])", "6", bindPick(marks.first)),
	function.Define("array_last", "(lambda, array, ...)", "The last of those, or NULL.", "array_last(x -> x > 4, [2, 6, 5])", "5", bindPick(marks.last)),
	function.Define("array_first_index", "(lambda, array, ...)", "The position of the first of those, or 0.", "array_first_index(x -> x > 4, [2, 6, 5])", "2",
		bindFlags(form{result: bigintType}, func(c *call, l *list) { c.giveIndex(l, marks.first) })),
	function.Define("array_last_index", "(lambda, array, ...)", "The position of the last of those, or 0.", "array_last_index(x -> x > 9, [2, 6, 5])", "0",
		bindFlags(form{result: bigintType}, func(c *call, l *list) { c.giveIndex(l, marks.last) })),
	function.Define("array_count", "(lambda, array, ...)", "The number of those; 0 for a NULL array.", "array_count(x -> x > 4, [2, 6, 5])", "2",
		bindFlags(form{result: bigintType, traits: function.SeesNulls, answersNull: true}, (*call).giveCount)),
	function.Define("array_exists", "(lambda, array, ...)", "An array with the truth of the lambda for each element.",
		"array_exists(x -> x > 4, [2, 6, NULL])", "[0, 1, null]",
		bindFlags(form{result: flagsType}, func(c *call, l *list) { c.Out().SetLists(l.Offsets, l.elements()) })),
	function.Define("array_match_any", "(lambda, array, ...)", "The OR of the lambda's results.", "array_match_any(x -> x > 4, [2, 6, NULL])", "1",
		bindFlags(form{result: booleanType, traits: function.MakesNulls}, func(c *call, l *list) {
			c.giveAny(l)
			c.nullIfUnknown(l)
		})),
	function.Define("array_match_all", "(lambda, array, ...)", "The AND of the lambda's results.", "array_match_all(x -> x > 4, [2, 6, NULL])", "0",
		bindFlags(form{result: booleanType, traits: function.MakesNulls}, matchAll)),
	function.Define("array_sortby", "(lambda, array, ...)", "The elements in ascending order of the lambda's results, with NULLs first.",
		"array_sortby(x -> length(x), ['flood', 'ebb'])", `["ebb", "flood"]`, bindSortBy),
	function.Define("array_split", "(lambda, array, ...)", "The array cut before each element for which the lambda is true.",
		"array_split(x -> x = 0, [4, 0, 5])", "[[4], [0, 5]]", bindChoice(types.ArrayOf, 0, func(c *call, l *list) { cut(c, l, 0) })),
	function.Define("array_reverse_split", "(lambda, array, ...)", "The array cut after each such element.",
		"array_reverse_split(x -> x = 0, [4, 0, 5])", "[[4, 0], [5]]", bindChoice(types.ArrayOf, 0, func(c *call, l *list) { cut(c, l, 1) })),
}

// byLambdaOnly refuses the calls that did not go to ResolveLambda.
func byLambdaOnly(*function.Binding) error { return function.ErrArguments }

func same(t types.Type) types.Type { return t }

// bindFlags binds a function of an array of flags. give finds the true ones in c.marks.
func bindFlags(m form, give func(c *call, l *list)) function.Binder {
	m.packed, m.run = 1, func(c *call) {
		c.markTrue(c.lists[0].elements())
		give(c, &c.lists[0])
	}
	return func(b *function.Binding) error {
		if !takes(b, types.Array, 1, 1, 1) {
			return function.ErrArguments
		}
		b.Params[0] = flagsType
		return m.bind(b)
	}
}

// bindChoice is bindFlags for a function of an array and of flags for its elements.
func bindChoice(resultFor func(array types.Type) types.Type, traits function.Trait, give func(c *call, l *list)) function.Binder {
	return func(b *function.Binding) error {
		if !takes(b, types.Array, 2, 2, 2) {
			return function.ErrArguments
		}
		b.Params[1] = flagsType
		return form{result: resultFor(b.Params[0]), traits: traits | function.CanFail, packed: 2, run: func(c *call) {
			if c.aligned(2) {
				c.markTrue(c.lists[1].elements())
				give(c, &c.lists[0])
			}
		}}.bind(b)
	}
}

func bindPick(pick finder) function.Binder {
	return bindChoice(types.Type.Element, function.MakesNulls, func(c *call, l *list) { c.giveElements(l.elements(), c.find(l, pick)) })
}

func matchAll(c *call, l *list) {
	c.marks.Or(l.elements().Nulls)
	c.marks.Invert(l.Total())
	c.spare = c.rowsWith(c.spare, l, &c.marks)
	c.nullIfUnknown(l)
	c.spare.Invert(c.Rows())
	c.Out().SetFlags(c.spare, c.Rows())
}

func bindSortBy(b *function.Binding) error {
	if !takes(b, types.Array, 2, 2, 2) || !b.Params[1].IsComparable() {
		return function.ErrArguments
	}
	return form{result: b.Params[0], traits: function.CanFail, packed: 2, run: func(c *call) {
		if c.aligned(2) {
			c.giveSorted(&c.lists[1], false)
		}
	}}.bind(b)
}

// cut starts a piece at each row's first element, and at the one that is shift after each mark.
func cut(c *call, l *list, shift uint32) {
	c.offsets, c.positions = append(c.offsets[:0], 0), c.positions[:0]
	for row, end := range l.Offsets[1:] {
		for first, i := l.Offsets[row], l.Offsets[row]; i < end; i++ {
			if i == first || c.marks.Has(int(i-shift)) {
				c.positions = append(c.positions, i)
			}
		}
		c.offsets = append(c.offsets, uint32(len(c.positions)))
	}
	c.positions = append(c.positions, uint32(l.Total()))
	c.scratch.SetLists(c.positions, l.elements())
	c.Out().SetLists(c.offsets, &c.scratch)
}
