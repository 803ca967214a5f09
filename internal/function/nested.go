package function

import (
	"bytes"
	"slices"

	"tidemark/internal/function/pattern"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/types/nested"
	"tidemark/internal/types/sketch"
	"tidemark/internal/vector"
)

var nestedFunctions = []definition{
	define("array", "(x, ...)", "The array of the arguments, in their common type. It is also written `[x, ...]`.",
		"array(2, NULL, 4.5)", "[2.0, null, 4.5]", bindArray),
	define("map", "(key, value, ...)", "The map of the pairs; of equal keys the last stays. It is also written `{key: value, ...}`.",
		"map('ebb', 2, 'flood', 7)", `{"ebb":2, "flood":7}`, bindMap),
	define("element_at", "(array, position) or (map, key)",
		"The element at a position, which counts from 1, or from the end if negative, or the value of a key; "+
			"NULL if there is none. It is also written `x[i]`.",
		"element_at([4, 5, 6], -1)", "6", bindElementAt),
	define("size array_size cardinality", "(array or map)", "The number of elements or entries.", "size([4, NULL])", "2",
		bindSize(types.Array, types.Map)),
	define("map_size", "(map)", "The number of entries.", "map_size({'ebb': 2})", "1", bindSize(types.Map)),
	define("array_contains", "(array, x)", "Whether x is an element. A NULL x matches a NULL element.",
		"array_contains([4, NULL], NULL)", "1", bindArrayContains),
	define("array_sort", "(array)", "The elements in ascending order, with NULLs first.",
		"array_sort([3, NULL, -1])", "[null, -1, 3]", bindArraySort),
	define("array_join", "(array, separator [, null_text])", "The elements joined. NULLs are skipped, unless there is a text for them.",
		"array_join([1, NULL, 3], '-', '?')", "1-?-3", bindArrayJoin),
	define("split_by_string", "(text, separator)", "The array of the parts, or of the characters if the separator is empty; `[]` for no text.",
		"split_by_string('a--b', '-')", `["a", "", "b"]`,
		takes(stringType, stringType).with(canFail).gives(types.ArrayOf(stringType), toText(splitByString))),
	define("bitmap_to_array", "(bitmap)", "The members in ascending order.", "bitmap_to_array(bitmap_from_string('9,2'))", "[2, 9]",
		takes(bitmapType).with(canFail).givesWithState(types.ArrayOf(largeType), bitmapToArray)),
	define("bitmap_from_array", "(array)", "The set of the elements; NULL if one is NULL or negative.",
		"bitmap_count(bitmap_from_array([4, 2, 4]))", "2",
		takes(types.ArrayOf(largeType)).with(makesNulls).givesWithState(bitmapType, bitmapFromArray)),
}

// startsWith reports whether there is a first argument, and it is of a kind or a bare NULL.
func (b *binding) startsWith(kind types.Kind) bool {
	return len(b.args) > 0 && (b.args[0].Type.Kind == kind || b.args[0].Type.Kind == types.Null)
}

// parts gives every step-th argument from first on the common type of those, and returns it.
func (b *binding) parts(first, step int) (common types.Type, err error) {
	for i := first; i < len(b.args); i += step {
		t := b.args[i].Type
		if !t.Kind.IsScalar() {
			return common, sqlerr.New(sqlerr.Unsupported, "%s within an ARRAY or a MAP is not supported", t)
		}
		if common, err = CommonType(common, t); err != nil {
			return common, err
		}
	}
	if common.Kind.IsString() {
		common = stringType
	}
	for i := first; i < len(b.args); i += step {
		b.Params[i] = common
	}
	return common, nil
}

// constructs completes the binding of a function that makes a value of its arguments.
func (b *binding) constructs(result types.Type, newKernel func() kernel) error {
	b.has(seesNulls)
	if result.Key().Kind.IsString() || result.Element().Kind.IsString() {
		b.has(canFail)
	}
	b.Result, b.newKernel = result, newKernel
	return nil
}

func appendArguments(dst []byte, f *frame) []byte {
	start := len(dst)
	for _, arg := range f.args {
		if dst = arg.AppendAsElement(dst, f.row); !f.allows(int64(len(dst) - start)) {
			return dst[:start]
		}
	}
	return dst
}

func bindArray(b *binding) error {
	element, err := b.parts(0, 1)
	if err != nil {
		return err
	}
	return b.constructs(types.ArrayOf(element), newArrayKernel)
}

// newArrayKernel encodes a few columns of plain integers in one loop.
func newArrayKernel() kernel {
	const fewColumns = 16
	var columns [][]int64
	byRow := toText(appendArguments)
	return func(f *frame) {
		size := nested.IntegersSize(f.rows * len(f.args))
		plain := !slices.ContainsFunc(f.args, func(v *vector.Vector) bool { return v.Layout != vector.Ints || v.Nulls != nil })
		if !plain || len(f.args) > fewColumns || size > f.guard.Room() {
			byRow(f)
			return
		}
		columns = columns[:0]
		for arg := range f.args {
			columns = append(columns, f.ints(arg))
		}
		out := &f.out
		out.SizeStrings(f.rows, size)
		out.Offsets[0] = 0
		nested.PutIntegers(out.Data, out.Offsets[1:], columns)
		out.Data = out.Data[:out.Offsets[f.rows]]
		f.guard.Spend(len(out.Data))
	}
}

func bindMap(b *binding) error {
	if len(b.args)%2 != 0 {
		return errArguments
	}
	key, err := b.parts(0, 2)
	if err != nil {
		return err
	}
	value, err := b.parts(1, 2)
	if err != nil {
		return err
	}
	return b.constructs(types.MapOf(key, value), func() kernel {
		var entries []byte
		return toText(func(dst []byte, f *frame) []byte {
			entries = appendArguments(entries[:0], f)
			return nested.AppendMap(dst, entries)
		})
	})
}

// toElement adapts a function that finds an element of type t, or returns nil.
func toElement(t types.Type, find func(f *frame) nested.Element) kernel {
	switch t.Class() {
	case types.Integral:
		if !t.IsWide() {
			return toInt(func(f *frame) int64 { return int64(decodeOrNull(f, find(f), types.IntegralElement).Lo) })
		}
		return toWide(func(f *frame) types.Int128 { return decodeOrNull(f, find(f), types.IntegralElement) })
	case types.Floating:
		return toFloat(func(f *frame) float64 { return decodeOrNull(f, find(f), types.FloatElement) })
	default:
		return toSlice(func(f *frame) []byte { return decodeOrNull(f, find(f), nested.Element.Text) })
	}
}

func decodeOrNull[T any](f *frame, e nested.Element, decode func(nested.Element) T) (v T) {
	if e == nil || e.IsNull() {
		f.null()
		return v
	}
	return decode(e)
}

func bindElementAt(b *binding) error {
	switch {
	case len(b.args) != 2:
		return errArguments
	case b.startsWith(types.Array):
		t := b.args[0].Type
		return takes(t, bigintType).with(makesNulls).gives(t.Element(), toElement(t.Element(), elementAtPosition))(b)
	case !b.startsWith(types.Map):
		return errArguments
	}
	value := b.args[0].Type.Element()
	key, err := searchType(b.args[0].Type.Key(), b.args[1].Type)
	if err != nil {
		return err
	}
	return takes(types.MapOf(key, value), key).with(makesNulls).givesWithState(value, func() kernel {
		var sought []byte
		return toElement(value, func(f *frame) nested.Element {
			sought = f.args[1].AppendAsElement(sought[:0], f.row)
			for key, value := range nested.Entries(f.text(0)) {
				if bytes.Equal(key, sought) {
					return value
				}
			}
			return nil
		})
	})(b)
}

func elementAtPosition(f *frame) nested.Element {
	position := f.int(1)
	if position < 0 {
		position += int64(nested.Len(f.text(0))) + 1
	}
	for i, e := range nested.Elements(f.text(0)) {
		if int64(i)+1 == position {
			return e
		}
	}
	return nil
}

// searchType returns the type in which a value is looked for among elements or keys.
func searchType(element, sought types.Type) (types.Type, error) {
	switch {
	case !sought.Kind.IsScalar():
		return types.Type{}, errArguments
	case element.Kind.IsDate() && sought.Kind.IsString():
		return types.DateTimeOf(types.MaxTimeScale), nil
	default:
		return CommonType(element, sought)
	}
}

func bindSize(kinds ...types.Kind) binder {
	return func(b *binding) error {
		if !slices.ContainsFunc(kinds, b.startsWith) {
			return errArguments
		}
		parts := 1
		if b.startsWith(types.Map) {
			parts = 2
		}
		count := func(f *frame) int64 { return int64(nested.Len(f.text(0)) / parts) }
		return takes(b.args[0].Type).gives(bigintType, toInt(count))(b)
	}
}

func bindArrayContains(b *binding) error {
	if len(b.args) != 2 || !b.startsWith(types.Array) {
		return errArguments
	}
	element, err := searchType(b.args[0].Type.Element(), b.args[1].Type)
	if err != nil {
		return err
	}
	return takes(types.ArrayOf(element), element).with(seesNulls|makesNulls).givesWithState(booleanType, func() kernel {
		var sought []byte
		var in *frame // with encoded, the application in which sought was made
		var encoded uint64
		return toBool(func(f *frame) bool {
			if f.isNull(0) {
				f.null()
				return false
			}
			if v := f.args[1]; f.serial != encoded || !v.IsConst() || v.Nulls != nil || f != in {
				sought, encoded, in = v.AppendAsElement(sought[:0], f.row), f.serial, f
			}
			for _, e := range nested.Elements(f.text(0)) {
				if e[len(e)-1] == sought[len(sought)-1] && bytes.Equal(e, sought) {
					return true
				}
			}
			return false
		})
	})(b)
}

func bindArraySort(b *binding) error {
	if !b.startsWith(types.Array) {
		return errArguments
	}
	t := types.ArrayOf(b.args[0].Type.Element())
	return takes(t).givesWithState(t, func() kernel {
		type extent struct{ from, to uint32 }
		var extents []extent
		return toText(func(dst []byte, f *frame) []byte {
			array, at := f.text(0), uint32(0)
			extents = extents[:0]
			for _, e := range nested.Elements(array) {
				extents = append(extents, extent{at, at + uint32(len(e))})
				at += uint32(len(e))
			}
			slices.SortFunc(extents, func(a, b extent) int { return bytes.Compare(array[a.from:a.to], array[b.from:b.to]) })
			for _, e := range extents {
				dst = append(dst, array[e.from:e.to]...)
			}
			return dst
		})
	})(b)
}

func bindArrayJoin(b *binding) error {
	if !b.startsWith(types.Array) {
		return errArguments
	}
	element := b.args[0].Type.Element()
	join := func(dst []byte, f *frame) []byte { return appendJoinedElements(dst, f, element, f.text(0), f.text(1)) }
	return takes(types.ArrayOf(element), stringType, stringType).orOneFewer().with(canFail).gives(stringType, toText(join))(b)
}

// bindConcatWithSeparator binds concat_ws, which takes either texts or one array.
func bindConcatWithSeparator(b *binding) error {
	if len(b.args) != 2 || b.args[1].Type.Kind != types.Array {
		return takes(stringType, stringType).orMore().with(seesNulls|makesNulls|canFail).gives(stringType, toLongerText(concatWithSeparator))(b)
	}
	t := b.args[1].Type
	return takes(stringType, t).with(seesNulls|makesNulls|canFail).gives(stringType, toText(func(dst []byte, f *frame) []byte {
		if f.isNull(0) {
			f.null()
		}
		if f.isNull(0) || f.isNull(1) {
			return dst
		}
		return appendJoinedElements(dst, f, t.Element(), f.text(1), f.text(0))
	}))(b)
}

// appendJoinedElements skips NULLs, unless the call has a third argument to stand for them.
func appendJoinedElements(dst []byte, f *frame, t types.Type, array, separator []byte) []byte {
	const nullText = 2
	start := len(dst)
	var before []byte
	for _, e := range nested.Elements(array) {
		switch {
		case !e.IsNull():
			dst, before = types.AppendElementText(append(dst, before...), t, e), separator
		case len(f.args) > nullText:
			dst, before = append(append(dst, before...), f.text(nullText)...), separator
		}
		if !f.allows(int64(len(dst) - start)) {
			break
		}
	}
	return dst
}

func splitByString(dst []byte, f *frame) []byte {
	if len(f.text(0)) == 0 {
		return dst
	}
	start := len(dst)
	for part := range pattern.Parts(f.text(0), f.text(1)) {
		if dst = nested.AppendString(dst, part); !f.allows(int64(len(dst) - start)) {
			break
		}
	}
	return dst
}

func bitmapToArray() kernel {
	var r bitmapReader
	return toText(func(dst []byte, f *frame) []byte {
		start := len(dst)
		for n := range r.read(f, 0).All() {
			if dst = nested.AppendInteger(dst, 0, n); !f.allows(int64(len(dst) - start)) {
				break
			}
		}
		return dst
	})
}

func bitmapFromArray() kernel {
	var set sketch.Bitmap
	return toText(func(dst []byte, f *frame) []byte {
		set.Reset()
		for _, e := range nested.Elements(f.text(0)) {
			n, ok := member(types.IntegralElement(e), !e.IsNull())
			if !ok {
				f.null()
				return dst
			}
			set.Add(n)
		}
		return set.AppendTo(dst)
	})
}
