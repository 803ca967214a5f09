package arrays

import (
	"tidemark/internal/function"
	"tidemark/internal/function/pattern"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// The parts of a MAP.
const keyPart, valuePart = 0, 1

var mapFunctions = []function.Definition{
	function.Define("map", "(key, value, ...)", "The map of the pairs; of equal keys the last stays. It is also written `{key: value, ...}`.",
		"map('ebb', 2, 'flood', 7)", `{"ebb":2, "flood":7}`, bindMap),
	function.Define("str_to_map", "(text [, between_pairs [, within_pair]])",
		"The map that a text spells, with `,` and `:` as the default separators. A key without a value has NULL.",
		"str_to_map('ebb=2&flood', '&', '=')", `{"ebb":"2", "flood":null}`, bindTextToMap),
	function.Define("map_size", "(map)", "The number of entries.", "map_size({'ebb': 2})", "1", bindSize(types.Map)),
	function.Define("map_keys", "(map)", "The array of the keys, in the order written.", "map_keys({'flood': 7, 'ebb': 2})", `["flood", "ebb"]`,
		bindMapPart(keyPart)),
	function.Define("map_values", "(map)", "The array of the values, in that order.", "map_values({'flood': 7, 'ebb': 2})", "[7, 2]",
		bindMapPart(valuePart)),
	function.Define("map_entries", "(map)", "The array of a STRUCT for each entry.", "map_entries({'ebb': 2})", `[{"key":"ebb", "value":2}]`, bindEntries),
	function.Define("map_contains_key", "(map, key)", "Whether the map has the key. NULL matches NULL.", "map_contains_key({'ebb': NULL}, 'ebb')", "1",
		bindMapContains(keyPart)),
	function.Define("map_contains_value", "(map, value)", "Whether some key has the value. NULL matches NULL.",
		"map_contains_value({'ebb': NULL}, NULL)", "1", bindMapContains(valuePart)),
}

func bindMap(b *function.Binding) error {
	if len(b.Params)%2 != 0 {
		return function.ErrArguments
	}
	key, err := unify(b, keyPart, 2)
	if err != nil {
		return err
	}
	value, err := unify(b, valuePart, 2)
	if err != nil {
		return err
	}
	return form{result: types.MapOf(key, value), traits: function.SeesNulls | function.Cheap, run: makeMap}.bind(b)
}

func makeMap(c *call) {
	if len(c.params) == 0 {
		c.Out().SetConst(types.Bytes, types.Value{}, c.Rows())
		return
	}
	entries := make([]*vector.Vector, 2)
	for part := range entries {
		all, ok := c.interleave(&c.builders[part], part, 2)
		if !ok {
			return
		}
		entries[part] = &c.lists[part].gathered
		entries[part].Refer(all, c.positions)
	}
	c.giveMaps(entries)
}

// giveMaps gives the maps that c.offsets makes of keys and values. Of equal keys it keeps the last.
func (c *call) giveMaps(entries []*vector.Vector) {
	k := &c.lists[0].keyed
	if !c.setKeys(k, entries[keyPart], byHash) {
		return
	}
	if c.markFirsts(k, c.offsets); c.marks.Count() == len(c.firsts) {
		c.Out().SetLists(c.offsets, entries...)
		return
	}
	c.origins = vector.Resize(c.origins, len(c.firsts))
	last := c.origins
	for i, first := range c.firsts {
		c.marks.Set(i)
		if first != uint32(i) {
			c.marks.Unset(int(last[first]))
		}
		last[first] = uint32(i)
	}
	c.giveMarked(c.offsets, entries...)
}

func bindTextToMap(b *function.Binding) error {
	if len(b.Params) < 1 || len(b.Params) > 3 {
		return function.ErrArguments
	}
	takeStrings(b, 0)
	return form{result: types.MapOf(stringType, stringType), run: func(c *call) {
		keys, values := &c.scratch, &c.lists[0].gathered
		entries := []*vector.Vector{keys, values}
		c.others = c.others[:0]
		if !c.split(entries, func(row int, pair []byte) {
			key, value, found := pair, []byte(nil), false
			if separator := c.textOr(2, row, colon); len(separator) > 0 {
				key, value, found = pattern.Cut(pair, separator)
			}
			if !found {
				c.others = append(c.others, uint32(keys.Len))
			}
			keys.AppendString(key)
			values.AppendString(value)
		}) {
			return
		}
		if len(c.others) > 0 {
			values.OwnNulls().SetAll(c.others)
		}
		c.giveMaps(entries)
	}}.bind(b)
}

func bindMapPart(part int) function.Binder {
	return func(b *function.Binding) error {
		if !takes(b, types.Map, 1, 1, 1) {
			return function.ErrArguments
		}
		return form{result: types.ArrayOf(b.Params[0].Fields()[part].Type), run: func(c *call) {
			nest := c.columnar(0).Nest
			c.Out().SetExtents(nest.Starts, nest.Ends, nest.Parts[part])
		}}.bind(b)
	}
}

func bindEntries(b *function.Binding) error {
	if !takes(b, types.Map, 1, 1, 1) {
		return function.ErrArguments
	}
	entry := types.StructOf(types.Field{Name: "key", Type: b.Params[0].Key()}, types.Field{Name: "value", Type: b.Params[0].Element()})
	return form{result: types.ArrayOf(entry), run: func(c *call) {
		nest := c.columnar(0).Nest
		c.scratch.SetStructs(nest.Parts...)
		c.Out().SetExtents(nest.Starts, nest.Ends, &c.scratch)
	}}.bind(b)
}

// seekIn settles the types in which the second argument is sought in a part of the first, a MAP.
func seekIn(b *function.Binding, part int) (err error) {
	fields := b.Params[0].Fields()
	fields[part].Type, b.Params[1], err = comparedAs(fields[part].Type, b.Params[1])
	b.Params[0] = types.Composite(types.Map, fields...)
	return err
}

func bindMapContains(part int) function.Binder {
	return func(b *function.Binding) error {
		if !takes(b, types.Map, 1, 2, 2) {
			return function.ErrArguments
		}
		if err := seekIn(b, part); err != nil {
			return err
		}
		return form{result: booleanType, traits: searchTraits, packed: 1, run: func(c *call) {
			if l := &c.lists[0]; c.markEqual(l, l.Parts[part]) {
				c.giveAny(l)
			}
		}}.bind(b)
	}
}

func bindValueOfKey(b *function.Binding) error {
	if err := seekIn(b, keyPart); err != nil {
		return err
	}
	return form{result: b.Params[0].Element(), traits: function.MakesNulls, packed: 1, run: func(c *call) {
		if l := &c.lists[0]; c.markEqual(l, l.Parts[keyPart]) {
			c.giveElements(l.Parts[valuePart], c.find(l, marks.first))
		}
	}}.bind(b)
}
