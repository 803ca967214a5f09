package aggregate

import (
	"slices"

	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// byKey resolves min_by, or max_by.
func byKey(greatest bool) resolver {
	return func(args []types.Type, _ bool) *Function {
		if len(args) != 2 || !args[1].IsComparable() {
			return nil
		}
		value, key := args[0], args[1]
		return &Function{Params: slices.Clone(args), Result: value, Nullable: true, newState: func() State {
			if key.Class() == types.Bytes {
				return newChoices(new(texts), value, greatest)
			}
			return newChoices(&numbers{floating: key.Kind.IsFloat()}, value, greatest)
		}}
	}
}

func newChoices[K any](keys store[K], value types.Type, greatest bool) State {
	if value.Class() == types.Bytes {
		return &choices[K, []byte]{keys: keys, values: new(texts), greatest: greatest}
	}
	return &choices[K, types.Int128]{keys: keys, values: &numbers{floating: value.Kind.IsFloat()}, greatest: greatest}
}

// choices keeps each group's best key, and the value that came with it.
type choices[K, V any] struct {
	keys     store[K]
	values   store[V]
	greatest bool
	rows     []uint32
}

func (c *choices[K, V]) Grow(n int) {
	c.keys.Grow(n)
	c.values.Grow(n)
}

func (c *choices[K, V]) Size() int { return c.keys.Size() + c.values.Size() }

func (*choices[K, V]) AddSlots([]*vector.Vector, *Slots) bool { return false }

func (c *choices[K, V]) improves(group uint32, key K) bool {
	switch {
	case !c.keys.has(group):
		return true
	case c.greatest:
		return c.keys.less(c.keys.get(group), key)
	default:
		return c.keys.less(key, c.keys.get(group))
	}
}

func (c *choices[K, V]) Add(args []*vector.Vector, groups []uint32) error {
	c.rows = c.keys.contenders(args[1], groups, c.greatest, c.rows)
	for _, at := range c.rows {
		row, group := int(at), groups[at]
		if key := c.keys.read(args[1], row); c.improves(group, key) {
			c.keys.put(group, key)
			c.values.put(group, c.values.read(args[0], row))
		}
	}
	return nil
}

func (c *choices[K, V]) Merge(other State, from, into []uint32) {
	theirs := other.(*choices[K, V])
	for i, group := range from {
		if theirs.keys.has(group) && c.improves(into[i], theirs.keys.get(group)) {
			c.keys.put(into[i], theirs.keys.get(group))
			c.values.put(into[i], theirs.values.get(group))
		}
	}
}

func (c *choices[K, V]) Finish(dst *vector.Builder, from, to int) error {
	finishStored(dst, c.values, from, to)
	return nil
}
