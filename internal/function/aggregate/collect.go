package aggregate

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"tidemark/internal/function"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/types/nested"
	"tidemark/internal/vector"
)

func canCollect(t types.Type) bool { return types.ArrayOf(t).Check() == nil }

// ofElements begins a function of a value, and perhaps of a constant limit, that gives an array of them.
func ofElements(args []types.Type, newState func(limit int64) State) *Function {
	if len(args) < 1 || len(args) > 2 || !canCollect(args[0]) {
		return nil
	}
	limit := int64(math.MaxInt64)
	f := &Function{Params: []types.Type{args[0], bigintType}[:len(args)], Result: types.ArrayOf(args[0].AsPart())}
	f.newState = func() State { return newState(limit) }
	f.configure = func(constants []*types.Value) error {
		if len(args) == 1 {
			return nil
		}
		if constants[1] == nil || constants[1].Null || constants[1].Int.Sign() <= 0 {
			return f.needsConstant("number of elements, of at least 1")
		}
		limit = int64(constants[1].Int.Lo)
		return nil
	}
	return f
}

// collect resolves collect_list, or collect_set.
func collect(set bool) resolver {
	return func(args []types.Type, distinct bool) *Function {
		f := ofElements(args, func(limit int64) State { return &collections{limit: limit} })
		if f != nil {
			f.Distinct = distinct || set
		}
		return f
	}
}

func resolveArrayAgg(arg types.Type, distinct bool) *Function {
	if !canCollect(arg) {
		return nil
	}
	f := &Function{Params: []types.Type{arg}, Result: types.ArrayOf(arg.AsPart()), Distinct: distinct, Packer: "array", ordered: true}
	f.newState = func() State {
		if len(f.Params) > 1 { // encoded arrays join as texts do
			return &concatenations{firstKey: 1, sorted: true, distinct: distinct, neverNull: true}
		}
		return &collections{limit: math.MaxInt64, packed: true}
	}
	return f
}

func resolveMapAgg(args []types.Type, _ bool) *Function {
	if len(args) != 2 || types.MapOf(args[0], args[1]).Check() != nil {
		return nil
	}
	return &Function{
		Params: slices.Clone(args), Result: types.MapOf(args[0].AsPart(), args[1].AsPart()), Nullable: true, Packer: "map",
		newState: func() State { return &collections{limit: math.MaxInt64, packed: true, isMap: true} },
	}
}

// resolveJSONAgg resolves json_arrayagg, or json_objectagg. They collect an ARRAY or a MAP, and convert that.
func resolveJSONAgg(kind types.Kind) resolver {
	return func(args []types.Type, distinct bool) *Function {
		var f *Function
		if kind == types.Map {
			f = resolveMapAgg(args, distinct)
		} else if len(args) == 1 {
			f = resolveArrayAgg(args[0], distinct)
		}
		if f == nil {
			return nil
		}
		collected := f.Result
		f.Result, f.Nullable, f.ordered = types.Of(types.JSON), true, false
		f.newState = func() State {
			return &collections{limit: math.MaxInt64, packed: true, isMap: kind == types.Map, asJSON: collected}
		}
		return f
	}
}

var (
	errLongCollection = sqlerr.New(sqlerr.General, "an ARRAY or a MAP that is collected would exceed the limit of %d MiB", types.MaxNestedBytes>>20)
	errNullKey        = sqlerr.New(sqlerr.General, "the key of a JSON object cannot be NULL")
)

// collections keeps each group's array, or the entries of its map.
type collections struct {
	lists[byte]
	lengths cells[int64]
	limit   int64
	packed  bool // the argument is already encoded
	isMap   bool
	// asJSON, if set, is the type of the values, which are given as JSON.
	asJSON  types.Type
	scratch []int64
}

func (c *collections) Grow(n int) {
	c.lists.Grow(n)
	c.lengths.Grow(n)
}

func (c *collections) Size() int { return c.lists.Size() + c.lengths.Size() }

func (c *collections) Add(args []*vector.Vector, groups []uint32) error {
	if args[0].Layout == vector.Ints && c.limit == math.MaxInt64 {
		for row, v := range args[0].Int64s(&c.scratch) {
			group := groups[row]
			c.lengths.of[group]++
			c.set(group, nested.AppendInteger(c.roomy(group, nested.MaxIntegerSize), v>>63, uint64(v)))
			if len(c.of[group]) > types.MaxNestedBytes {
				return errLongCollection
			}
		}
		return nil
	}
	growth := -args[0].Size()
	for row, group := range groups {
		if c.lengths.of[group] >= c.limit {
			continue
		}
		c.lengths.of[group]++
		before := len(c.of[group])
		if c.packed {
			element := args[0].Bytes(row)
			c.set(group, vector.AppendShort(c.roomy(group, len(element)), element))
		} else {
			c.set(group, args[0].AppendAsElement(c.roomy(group, nested.MaxIntegerSize), row))
		}
		growth += len(c.of[group]) - before
		if err := cmp.Or(function.CheckGrowth(growth), c.bound(group)); err != nil {
			return err
		}
	}
	return nil
}

// bound fails as soon as a group's value is sure to be too long. A map first drops the keys that repeat.
func (c *collections) bound(group uint32) error {
	const slack = types.MaxNestedBytes / 4
	if c.isMap {
		if len(c.of[group]) <= types.MaxNestedBytes+slack {
			return nil
		}
		c.set(group, nested.AppendMap(nil, c.of[group]))
	}
	if len(c.of[group]) > types.MaxNestedBytes {
		return errLongCollection
	}
	return nil
}

func (c *collections) Merge(other State, from, into []uint32) {
	theirs := other.(*collections)
	for i, group := range from {
		array, room := theirs.of[group], c.limit-c.lengths.of[into[i]]
		if theirs.lengths.of[group] > room {
			array = firstElements(array, room)
		}
		c.set(into[i], append(c.of[into[i]], array...))
		c.lengths.of[into[i]] += min(theirs.lengths.of[group], room)
	}
}

func firstElements(array []byte, n int64) []byte {
	size := 0
	for i, e := range nested.Elements(array) {
		if int64(i) == n {
			break
		}
		size += len(e)
	}
	return array[:size]
}

func (c *collections) Finish(dst *vector.Builder, from, to int) (err error) {
	var entries, made []byte
	var maker *types.DocumentMaker
	if c.asJSON.Kind.IsNested() {
		maker = types.NewDocumentMaker(types.Of(types.JSON), types.ParseOptions{})
	}
	for _, value := range c.of[from:to] {
		if len(value) == 0 && (c.isMap || maker != nil) {
			dst.AppendNull()
			continue
		}
		if c.isMap {
			entries = nested.AppendMap(entries[:0], value)
			value = entries
		}
		if len(value) > types.MaxNestedBytes {
			return errLongCollection
		}
		if maker != nil {
			if c.isMap && hasNullKey(value) {
				return errNullKey
			}
			if made, err = maker.FromNested(made[:0], c.asJSON, value); err != nil {
				return err
			}
			value = made
		}
		dst.AppendBytes(value)
	}
	return nil
}

func hasNullKey(entries []byte) bool {
	for key := range nested.Entries(entries) {
		if key.IsNull() {
			return true
		}
	}
	return false
}

func resolveTopN(args []types.Type, distinct bool) *Function {
	f := ofElements(args, func(limit int64) State { return &frequencies{limit: limit} })
	if f == nil || len(args) != 2 {
		return nil
	}
	f.Nullable, f.Distinct = true, distinct
	return f
}

const groupBytes = 4

// frequencies numbers each pair of a group and a value, and counts its rows. A group's list holds
// the numbers of its pairs.
type frequencies struct {
	lists[uint32]
	pairs  vector.StringSet
	counts cells[int64]
	limit  int64
	pair   []byte
}

func (f *frequencies) Size() int { return f.lists.Size() + f.pairs.Size() + f.counts.Size() }

func (f *frequencies) value(pair uint32) []byte {
	return f.pairs.Entries().Bytes(int(pair))[groupBytes:]
}

// add counts rows of a group that have a value, which is an element.
func (f *frequencies) add(group uint32, value []byte, rows int64) {
	f.pair = append(binary.LittleEndian.AppendUint32(f.pair[:0], group), value...)
	number := f.pairs.Add(f.pair)
	if int(number) == len(f.counts.of) {
		f.counts.Grow(int(number) + 1)
		f.push(group, number)
	}
	f.counts.of[number] += rows
}

func (f *frequencies) Add(args []*vector.Vector, groups []uint32) error {
	var value []byte
	before := f.pairs.Entries().Size() + args[0].Size()
	for row, group := range groups {
		value = args[0].AppendAsElement(value[:0], row)
		f.add(group, value, 1)
		if err := function.CheckGrowth(f.pairs.Entries().Size() - before); err != nil {
			return err
		}
	}
	return nil
}

func (f *frequencies) Merge(other State, from, into []uint32) {
	theirs := other.(*frequencies)
	for i, group := range from {
		for _, pair := range theirs.of[group] {
			f.add(into[i], theirs.value(pair), theirs.counts.of[pair])
		}
	}
}

func (f *frequencies) Finish(dst *vector.Builder, from, to int) error {
	var sorted []uint32
	var array []byte
	for _, pairs := range f.of[from:to] {
		if len(pairs) == 0 {
			dst.AppendNull()
			continue
		}
		sorted, array = append(sorted[:0], pairs...), array[:0]
		slices.SortFunc(sorted, func(a, b uint32) int {
			return cmp.Or(cmp.Compare(f.counts.of[b], f.counts.of[a]), bytes.Compare(f.value(a), f.value(b)))
		})
		for _, pair := range sorted[:min(int64(len(sorted)), f.limit)] {
			array = append(array, f.value(pair)...)
		}
		if err := function.CheckResult(int64(len(array))); err != nil {
			return err
		}
		dst.AppendBytes(array)
	}
	return nil
}
