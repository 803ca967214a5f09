package arrays

import (
	"tidemark/internal/function"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

var joiningFunctions = []function.Definition{
	function.Define("array_concat", "(array, ...)", "The elements of all, in order.", "array_concat([4], [], [5, 6])", "[4, 5, 6]",
		bindSeveral(1, function.CanFail, func(c *call) {
			if all, ok := c.joinLists(c.elementsOf(len(c.params)), c.listLength); ok {
				c.giveLists(c.positions, all)
			}
		})),
	function.Define("array_pushback array_append", "(array, x)", "The array with x, which may be NULL, at its end.",
		"array_pushback([4], NULL)", "[4, null]", bindPush(1)),
	function.Define("array_pushfront", "(array, x)", "The array with x at its start.", "array_pushfront([4], 3)", "[3, 4]", bindPush(0)),
	function.Define("array_flatten", "(array)", "The innermost elements of an array of arrays, at any depth.",
		"array_flatten([[4, 5], NULL, [6]])", "[4, 5, 6]", ofArray(flattenForm)),
	function.Define("array_zip", "(array, ...)", "For each position, the STRUCT of the elements there. The arrays must be equally long.",
		"array_zip([4], ['ebb'])", `[{"col1":4, "col2":"ebb"}]`, bindZip),
}

func (c *call) elementsOf(args int) []*vector.Vector {
	elements := make([]*vector.Vector, args)
	for i := range elements {
		elements[i] = c.lists[i].elements()
	}
	return elements
}

func (c *call) listLength(arg, row int) int { return c.lists[arg].Length(row) }

// joinLists lays out, for each wanted row, the next so many values of each of sources. It returns the
// values that c.positions then refers to.
func (c *call) joinLists(sources []*vector.Vector, length func(source, row int) int) (_ *vector.Vector, ok bool) {
	if !c.layOut(func(row int) (sum int64) {
		for source := range sources {
			sum += int64(length(source, row))
		}
		return sum
	}) {
		return nil, false
	}
	next := make([]uint32, len(sources))
	for i, source := range sources[:len(sources)-1] {
		next[i+1] = next[i] + uint32(source.Len)
	}
	at := 0
	for row := range c.wanted.All() {
		for source, first := range next {
			n := length(source, row)
			vector.CountRun(c.positions[at:], n, first)
			at, next[source] = at+n, first+uint32(n)
		}
	}
	c.positions = c.positions[:at]
	return c.concatenated(&c.builders[0], sources)
}

// bindPush binds the adding of a value, which is source number pushed of the two.
func bindPush(pushed int) function.Binder {
	return func(b *function.Binding) error {
		if err := withElement(b); err != nil {
			return err
		}
		return form{result: b.Params[0], traits: searchTraits | function.CanFail, packed: 1, run: func(c *call) {
			sources := make([]*vector.Vector, 2)
			sources[pushed], sources[1-pushed] = c.ofWanted(1), c.lists[0].elements()
			if all, ok := c.joinLists(sources, func(source, row int) int {
				if source == pushed {
					return 1
				}
				return c.lists[0].Length(row)
			}); ok {
				c.giveLists(c.positions, all)
			}
		}}.bind(b)
	}
}

func flattenForm(array types.Type) form {
	var inner []types.Type
	for array.Element().Kind == types.Array {
		array = array.Element()
		inner = append(inner, array)
	}
	return form{result: array, packed: 1, run: func(c *call) {
		l := &c.lists[0]
		c.offsets = append(c.offsets[:0], l.Offsets...)
		for level, t := range inner {
			if level == len(c.levels) {
				c.levels = append(c.levels, new(list))
			}
			arrays := l.elements()
			c.marks = c.marks.Filled(arrays.Len)
			c.marks.AndNot(arrays.Nulls)
			if l = c.levels[level]; !l.Pack(l.decoder.Decode(t, arrays, nil), c.marks, c.AffordElements) {
				return
			}
			for row, offset := range c.offsets {
				c.offsets[row] = l.Offsets[offset]
			}
		}
		c.Out().SetLists(c.offsets, l.elements())
	}}
}

func bindZip(b *function.Binding) error {
	if !takes(b, types.Array, unlimited, 1, unlimited) {
		return function.ErrArguments
	}
	fields := make([]types.Field, len(b.Params))
	for i, array := range b.Params {
		fields[i] = numberedField(i, array.Element())
	}
	return form{result: types.ArrayOf(types.StructOf(fields...)), traits: function.CanFail, packed: len(fields), run: func(c *call) {
		if c.aligned(len(fields)) {
			c.scratch.SetStructs(c.elementsOf(len(fields))...)
			c.Out().SetLists(c.lists[0].Offsets, &c.scratch)
		}
	}}.bind(b)
}
