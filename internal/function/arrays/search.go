package arrays

import (
	"tidemark/internal/function"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

var searchFunctions = []function.Definition{
	function.Define("array_contains", "(array, x)", "Whether x is an element. Here and in the next three, a NULL x matches a NULL element.",
		"array_contains([4, NULL], NULL)", "1", bindSearch(booleanType, (*call).giveAny)),
	function.Define("array_position", "(array, x)", "The position of the first x, from 1; 0 if there is none.",
		"array_position([4, 5, 5], 5)", "2", bindSearch(bigintType, func(c *call, l *list) { c.giveIndex(l, marks.first) })),
	function.Define("countequal", "(array, x)", "The number of elements that equal x.", "countequal([4, 5, 5], 5)", "2",
		bindSearch(bigintType, (*call).giveCount)),
	function.Define("array_remove", "(array, x)", "The elements other than x.", "array_remove([5, 4, NULL, 5], 5)", "[4, null]", bindRemove),
	function.Define("array_contains_all", "(array, part)", "Whether the elements of part occur in the array, in order and with none between.",
		"array_contains_all([4, 5, 6], [4, 6])", "0", bindPair(func(types.Type) form { return form{result: booleanType, run: containsRun} })),
}

const searchTraits = function.SeesNulls | function.MakesNulls

func bindSearch(result types.Type, give func(c *call, l *list)) function.Binder {
	return func(b *function.Binding) error {
		if !takes(b, types.Array, 1, 2, 2) {
			return function.ErrArguments
		}
		element, sought, err := comparedAs(b.Params[0].Element(), b.Params[1])
		if err != nil {
			return err
		}
		b.Params[0], b.Params[1] = types.ArrayOf(element), sought
		return form{result: result, traits: searchTraits, packed: 1, run: func(c *call) {
			if l := &c.lists[0]; c.markEqual(l, l.elements()) {
				give(c, l)
			}
		}}.bind(b)
	}
}

// withElement gives an array and a value for it a common type.
func withElement(b *function.Binding) error {
	if !takes(b, types.Array, 1, 2, 2) {
		return function.ErrArguments
	}
	element, err := function.CommonType(b.Params[0].Element(), b.Params[1])
	b.Params[0], b.Params[1] = types.ArrayOf(element.AsPart()), element.AsPart()
	return err
}

func bindRemove(b *function.Binding) error {
	if err := withElement(b); err != nil {
		return err
	}
	return form{result: b.Params[0], traits: searchTraits, packed: 1, run: func(c *call) {
		if l := &c.lists[0]; c.markEqual(l, l.elements()) {
			c.marks.Invert(l.Total())
			c.giveMarked(l.Offsets, l.elements())
		}
	}}.bind(b)
}

// containsRun searches as Knuth, Morris and Pratt do, so that the time stays linear.
func containsRun(c *call) {
	text, part := &c.lists[0], &c.lists[1]
	if !c.hashBoth() {
		return
	}
	c.spare = c.spare.Cleared(c.Rows())
	for row := range c.wanted.All() {
		first, length := part.Offsets[row], uint32(part.Length(row))
		c.slots = vector.Resize(c.slots, int(length)+1)
		borders := c.slots // by the length of a prefix of part: that of the longest other that ends it
		extend := func(matched uint32, k *keyed, i uint32) uint32 {
			for ; !k.equal(i, &part.keyed, first+matched); matched = borders[matched] {
				if matched == 0 {
					return 0
				}
			}
			return matched + 1
		}
		clear(borders)
		for n := uint32(1); n < length; n++ {
			borders[n+1] = extend(borders[n], &part.keyed, first+n)
		}
		matched := uint32(0)
		for i := text.Offsets[row]; i < text.Offsets[row+1] && matched < length; i++ {
			matched = extend(matched, &text.keyed, i)
		}
		if matched == length {
			c.spare.Set(row)
		}
	}
	c.Out().SetFlags(c.spare, c.Rows())
}
