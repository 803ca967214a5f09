package arrays

import (
	"tidemark/internal/function"
	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

var setFunctions = []function.Definition{
	function.Define("array_distinct", "(array)", "The first of each value. Here and in the next five, NULL is a value like any other.",
		"array_distinct([5, NULL, 5, 4, NULL])", "[5, null, 4]",
		ofArray(func(array types.Type) form { return form{result: array, packed: 1, run: intersect} })),
	function.Define("array_compact", "(array)", "The elements that differ from the one before.", "array_compact([5, 5, 4, 5])", "[5, 4, 5]",
		ofArray(func(array types.Type) form { return form{result: array, packed: 1, run: compact} })),
	function.Define("array_enumerate_uniq", "(array)", "For each element, how often its value has occurred so far.",
		"array_enumerate_uniq([5, 4, 5, 5])", "[1, 1, 2, 3]",
		ofArray(func(types.Type) form {
			return form{result: types.ArrayOf(bigintType), packed: 1, run: enumerateRepeats}
		})),
	function.Define("array_union", "(array, array, ...)", "The distinct elements of all.", "array_union([4, 5], [5, 6])", "[4, 5, 6]",
		bindSeveral(2, function.CanFail, union)),
	function.Define("array_intersect", "(array, array, ...)", "The distinct elements that all have.", "array_intersect([4, 5, 5], [5, 6])", "[5]",
		bindSeveral(2, 0, intersect)),
	function.Define("array_except", "(array, array)", "The distinct elements that only the first has.", "array_except([4, 4, 5], [5, 6])", "[4]",
		bindPair(func(array types.Type) form { return form{result: array, run: except} })),
	function.Define("arrays_overlap", "(array, array)", "Whether they share an element that is not NULL. If not, and one has a NULL, it is NULL.",
		"arrays_overlap([4, 5], [5, NULL])", "1",
		bindPair(func(types.Type) form { return form{result: booleanType, traits: function.MakesNulls, run: overlap} })),
}

// bindSeveral binds a function of arrays of a common type, which gives one more.
func bindSeveral(least int, traits function.Trait, run func(*call)) function.Binder {
	return func(b *function.Binding) error {
		if !takes(b, types.Array, unlimited, least, unlimited) {
			return function.ErrArguments
		}
		array, err := unify(b, 0, 1)
		if err != nil {
			return err
		}
		return form{result: array, traits: traits, packed: len(b.Params), run: run}.bind(b)
	}
}

// bindPair binds a function of two arrays of a common type.
func bindPair(formFor func(array types.Type) form) function.Binder {
	return func(b *function.Binding) error {
		if !takes(b, types.Array, 2, 2, 2) {
			return function.ErrArguments
		}
		array, err := unify(b, 0, 1)
		if err != nil {
			return err
		}
		m := formFor(array)
		m.packed = 2
		return m.bind(b)
	}
}

func (c *call) hash(arg int) bool {
	return c.setKeys(&c.lists[arg].keyed, c.lists[arg].elements(), byHash)
}

func (c *call) hashBoth() bool { return c.hash(0) && c.hash(1) }

// markFirsts sets c.marks to the elements that no earlier one of their row equals.
func (c *call) markFirsts(k *keyed, offsets []uint32) {
	c.firsts = c.match(c.firsts, k, offsets, k, offsets)
	c.marks = c.marks.Cleared(len(c.firsts))
	for i, first := range c.firsts {
		c.marks[i>>6] |= kernel.Bit(first == uint32(i)) << (i & 63)
	}
}

// keepIf clears the marks of the first argument's elements, unless whether another has them is as wanted.
func (c *call) keepIf(other int, has bool) {
	a, b := &c.lists[0], &c.lists[other]
	c.firsts = c.match(c.firsts, &a.keyed, a.Offsets, &b.keyed, b.Offsets)
	for i, first := range c.firsts {
		c.marks[i>>6] &^= kernel.Bit(first == none == has) << (i & 63)
	}
}

func intersect(c *call) { c.giveDistinctIf(true) }

func except(c *call) { c.giveDistinctIf(false) }

func (c *call) giveDistinctIf(othersHave bool) {
	l := &c.lists[0]
	if !c.hash(0) {
		return
	}
	c.markFirsts(&l.keyed, l.Offsets)
	for other := 1; other < len(c.params); other++ {
		if !c.hash(other) {
			return
		}
		c.keepIf(other, othersHave)
	}
	c.giveMarked(l.Offsets, l.elements())
}

func union(c *call) {
	all, ok := c.joinLists(c.elementsOf(len(c.params)), c.listLength)
	if !ok {
		return
	}
	k := &c.lists[0].keyed
	if c.scratch.Refer(all, c.positions); c.setKeys(k, &c.scratch, byHash) {
		c.markFirsts(k, c.offsets)
		c.giveMarked(c.offsets, &c.scratch)
	}
}

func overlap(c *call) {
	l := &c.lists[0]
	if !c.hashBoth() {
		return
	}
	c.marks = c.marks.Filled(l.Total())
	c.marks.AndNot(l.elements().Nulls)
	c.keepIf(1, true)
	c.giveAny(l)
	c.nullIfUnknown(l)
	c.nullIfUnknown(&c.lists[1])
}

func compact(c *call) {
	l := &c.lists[0]
	if !c.hash(0) {
		return
	}
	c.marks = c.marks.Cleared(l.Total())
	for i := uint32(1); int(i) < l.Total(); i++ {
		c.marks[i>>6] |= kernel.Bit(!l.equal(i, &l.keyed, i-1)) << (i & 63)
	}
	for _, start := range l.Offsets {
		if int(start) < l.Total() {
			c.marks.Set(int(start))
		}
	}
	c.giveMarked(l.Offsets, l.elements())
}

func enumerateRepeats(c *call) {
	l := &c.lists[0]
	if !c.hash(0) {
		return
	}
	c.firsts = c.match(c.firsts, &l.keyed, l.Offsets, &l.keyed, l.Offsets)
	c.others = vector.Resize(c.others, l.Total())
	clear(c.others)
	for i, first := range c.firsts {
		c.others[first]++
		c.firsts[i] = c.others[first]
	}
	c.scratch.SetPositions(c.firsts, l.Total())
	c.Out().SetLists(l.Offsets, &c.scratch)
}
