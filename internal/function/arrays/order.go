package arrays

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"tidemark/internal/function"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

var orderFunctions = []function.Definition{
	function.Define("array_sort", "(array)", "The elements in ascending order, with NULLs first.",
		"array_sort([3, NULL, -1])", "[null, -1, 3]", bindSort(false)),
	function.Define("array_reverse_sort", "(array)", "The elements in descending order, with NULLs last.",
		"array_reverse_sort([-1, NULL, 3])", "[3, -1, null]", bindSort(true)),
	function.Define("array_shuffle shuffle", "(array [, seed])", "The elements in a random order, which a seed settles.",
		"array_sort(array_shuffle([5, 4]))", "[4, 5]", bindShuffle),
	function.Define("array_min", "(array)", "The least element. Like the sums below it skips NULLs, and is NULL if nothing is left.",
		"array_min([3, NULL, -1])", "-1", bindExtreme(false)),
	function.Define("array_max", "(array)", "The greatest element.", "array_max(['ebb', 'flood'])", "flood", bindExtreme(true)),
}

func takesOrdered(b *function.Binding) bool {
	return takes(b, types.Array, 1, 1, 1) && b.Params[0].IsComparable()
}

func bindSort(descending bool) function.Binder {
	return func(b *function.Binding) error {
		if !takesOrdered(b) {
			return function.ErrArguments
		}
		return form{result: b.Params[0], packed: 1, run: func(c *call) { c.giveSorted(&c.lists[0], descending) }}.bind(b)
	}
}

type sortItem struct {
	key      int64
	position uint32
}

// mostRanked is the length of a row up to which each element's place is counted out, with no branch on the keys.
const mostRanked = 16

// giveSorted gives the elements of the first argument in the order of those of by. Equal ones keep their order.
func (c *call) giveSorted(by *list, descending bool) {
	if !c.setKeys(&by.keyed, by.elements(), byOrder) {
		return
	}
	c.positions = vector.Resize(c.positions, by.Total())
	for row := range c.Rows() {
		from, to := by.Offsets[row], by.Offsets[row+1]
		keys, positions := by.keys[from:to], c.positions[from:to]
		if len(keys) > mostRanked || rank(positions, keys, from) && !by.exact {
			c.sortRow(positions, &by.keyed, from)
		}
		if descending {
			slices.Reverse(positions)
		}
	}
	c.giveRearranged()
}

// giveRearranged gives the first argument with its elements taken from c.positions.
func (c *call) giveRearranged() {
	c.offsets = append(c.offsets[:0], c.lists[0].Offsets...)
	c.giveLists(c.positions, c.lists[0].elements())
}

// rank sorts a short row by its keys, and reports whether some are equal.
func rank(positions []uint32, keys []int64, from uint32) (tied bool) {
	var places [mostRanked]uint8
	var ties uint8
	for i, key := range keys {
		var place uint8
		for j, earlier := range keys[:i] {
			var after, same uint8
			if key >= earlier {
				after = 1
			}
			if key == earlier {
				same = 1
			}
			places[j%mostRanked] += 1 - after
			place, ties = place+after, ties|same
		}
		places[i%mostRanked] = place
	}
	for i := range keys {
		positions[places[i%mostRanked]] = from + uint32(i)
	}
	return ties != 0
}

func (c *call) sortRow(positions []uint32, k *keyed, from uint32) {
	c.sorted = vector.Resize(c.sorted, len(positions))
	for i := range c.sorted {
		c.sorted[i] = sortItem{k.keys[int(from)+i], from + uint32(i)}
	}
	slices.SortFunc(c.sorted, func(a, b sortItem) int {
		order := cmp.Compare(a.key, b.key)
		if order == 0 && !k.exact {
			order = vector.Compare(k.values, int(a.position), k.values, int(b.position))
		}
		if order == 0 {
			return cmp.Compare(a.position, b.position)
		}
		return order
	})
	for i, item := range c.sorted {
		positions[i] = item.position
	}
}

func bindExtreme(greatest bool) function.Binder {
	return func(b *function.Binding) error {
		if !takesOrdered(b) {
			return function.ErrArguments
		}
		return form{result: b.Params[0].Element(), traits: function.MakesNulls, packed: 1, run: func(c *call) { extreme(c, greatest) }}.bind(b)
	}
}

func extreme(c *call, greatest bool) {
	l, sign := &c.lists[0], 1
	if !c.setKeys(&l.keyed, l.elements(), byOrder) {
		return
	}
	if !greatest {
		sign = -1
		for i, key := range l.keys {
			l.keys[i] = ^key
		}
	}
	c.positions = vector.Resize(c.positions, c.Rows())
	nulls := l.values.Nulls
	for row := range c.positions {
		best, bestKey := none, int64(nullKey)
		for i := l.Offsets[row]; i < l.Offsets[row+1]; i++ {
			if nulls != nil && nulls.Has(int(i)) {
				continue
			}
			key := l.keys[i]
			if key == bestKey && (best == none || !l.exact && sign*vector.Compare(l.values, int(i), l.values, int(best)) > 0) {
				best = i
			}
			if key > bestKey {
				best, bestKey = i, key
			}
		}
		c.positions[row] = best
	}
	c.giveElements(l.elements(), c.positions)
}

func reverseForm(array types.Type) form {
	return form{result: array, packed: 1, run: func(c *call) {
		l := &c.lists[0]
		c.positions = l.Origins(c.positions)
		for i, row := range c.positions {
			c.positions[i] = l.Offsets[row] + l.Offsets[row+1] - 1 - uint32(i)
		}
		c.giveRearranged()
	}}
}

func bindShuffle(b *function.Binding) error {
	if !takes(b, types.Array, 1, 1, 2) {
		return function.ErrArguments
	}
	if b.Volatile = len(b.Params) == 1; !b.Volatile {
		b.Params[1] = bigintType
	}
	return form{result: b.Params[0], packed: 1, run: func(c *call) {
		l, source := &c.lists[0], rand.NewPCG(rand.Uint64(), 0)
		random := rand.New(source)
		c.positions = vector.Sequence(c.positions, 0, l.Total())
		for row := range c.wanted.All() {
			if len(c.params) > 1 {
				source.Seed(uint64(c.Args()[1].Int(row)), 0)
			}
			positions := c.positions[l.Offsets[row]:l.Offsets[row+1]]
			random.Shuffle(len(positions), func(i, j int) { positions[i], positions[j] = positions[j], positions[i] })
		}
		c.giveRearranged()
	}}.bind(b)
}
