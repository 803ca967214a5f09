package function

import (
	"bytes"
	"fmt"
	"math"
	"strconv"

	"github.com/twmb/murmur3"

	"tidemark/internal/types"
	"tidemark/internal/types/nested"
	"tidemark/internal/types/sketch"
)

var (
	bitmapType = types.Of(types.Bitmap)
	hllType    = types.Of(types.HLL)
	emptySet   = constant(types.Bytes, types.Value{})
)

// Pieces of the descriptions.
const (
	manyBitmaps      = "(bitmap, bitmap, ...)"
	oneTwo, twoThree = "bitmap_from_string('1,2')", "bitmap_from_string('2,3')"
)

func setExample(operation string) string {
	return fmt.Sprintf("bitmap_to_string(bitmap_%s(%s, %s))", operation, oneTwo, twoThree)
}

func countExample(operation string) string {
	return fmt.Sprintf("bitmap_%s_count(%s, %s)", operation, oneTwo, twoThree)
}

var sketchFunctions = []definition{
	define("to_bitmap", "(n)", "The set that holds n; empty if n is NULL, negative or not a whole number.",
		"bitmap_to_string(to_bitmap(12))", "12", bindToBitmap),
	define("bitmap_empty", "()", "The empty set.", "bitmap_count(bitmap_empty())", "0",
		takes().gives(bitmapType, emptySet)),
	define("bitmap_from_string", "(text)", "The set of the numbers in a list with commas; NULL if it is malformed.",
		"bitmap_count(bitmap_from_string('4,2,4'))", "2",
		takes(stringType).with(makesNulls).givesWithState(bitmapType, bitmapFromString)),
	define("bitmap_hash", "(text)", "The set that holds murmur_hash3_32 of the text, unsigned; empty for NULL.",
		"bitmap_count(bitmap_hash('ebb'))", "1",
		bindBitmapHash(func(text []byte) uint64 { return uint64(murmur3.SeedSum32(murmurSeed, text)) })),
	define("bitmap_hash64", "(text)", "The set that holds murmur_hash3_64 of the text, unsigned; empty for NULL.",
		"bitmap_count(bitmap_hash64(NULL))", "0", bindBitmapHash(func(text []byte) uint64 { return murmur64(0, text) })),
	define("bitmap_count", "(bitmap)", "The number of members.", "bitmap_count(bitmap_from_string('1,2,3'))", "3",
		takes(bitmapType).givesWithState(bigintType, func() kernel {
			var r bitmapReader
			return toInt(func(f *frame) int64 { return r.read(f, 0).Count() })
		})),
	define("bitmap_to_string", "(bitmap)", "The members in ascending order, with commas between.",
		"bitmap_to_string(bitmap_from_string('9,2'))", "2,9",
		takes(bitmapType).with(canFail).givesWithState(stringType, bitmapToString)),
	define("bitmap_to_array", "(bitmap)", "The members in ascending order.", "bitmap_to_array(bitmap_from_string('9,2'))", "[2, 9]",
		takes(bitmapType).with(canFail).givesWithState(types.ArrayOf(largeType), bitmapToArray)),
	define("bitmap_from_array", "(array)", "The set of the elements; NULL if one is NULL or negative.",
		"bitmap_count(bitmap_from_array([4, 2, 4]))", "2",
		takes(types.ArrayOf(largeType)).with(makesNulls).givesWithState(bitmapType, bitmapFromArray)),
	define("bitmap_contains", "(bitmap, n)", "Whether n is a member.", "bitmap_contains(to_bitmap(8), 8)", "1",
		takes(bitmapType, largeType).givesWithState(booleanType, bitmapContains)),
	define("bitmap_has_any", "(a, b)", "Whether a has some member of b.", "bitmap_has_any("+oneTwo+", "+twoThree+")", "1",
		bindBitmapTest(func(shared, _ int64) bool { return shared > 0 })),
	define("bitmap_has_all", "(a, b)", "Whether a has every member of b.", "bitmap_has_all("+oneTwo+", "+twoThree+")", "0",
		bindBitmapTest(func(shared, members int64) bool { return shared == members })),
	define("bitmap_min", "(bitmap)", "The least member; NULL if there is none.", "bitmap_min("+twoThree+")", "2",
		bindBitmapBound(func(least, _ uint64) uint64 { return least })),
	define("bitmap_max", "(bitmap)", "The greatest member; NULL if there is none.", "bitmap_max("+twoThree+")", "3",
		bindBitmapBound(func(_, greatest uint64) uint64 { return greatest })),
	define("bitmap_subset_in_range", "(bitmap, from, before)", "The members in a range; NULL if it is empty or a bound is negative.",
		"bitmap_to_string(bitmap_subset_in_range("+twoThree+", 0, 3))", "2",
		takes(bitmapType, largeType, largeType).with(makesNulls).givesWithState(bitmapType, bitmapSubset)),
	define("bitmap_and", manyBitmaps, "The members of all the sets.", setExample("and"), "2", intersection.bindSet),
	define("bitmap_or", manyBitmaps, "The members of any of the sets.", setExample("or"), "1,2,3", union.bindSet),
	define("bitmap_xor", manyBitmaps, "The members of an odd number of the sets.", setExample("xor"), "1,3", disagreement.bindSet),
	define("bitmap_and_not bitmap_not bitmap_andnot", "(a, b)", "The members of a that b lacks.", setExample("and_not"), "1", difference.bindSet),
	define("bitmap_and_count", manyBitmaps, "The number of members of bitmap_and.", countExample("and"), "1", intersection.bindCount),
	define("bitmap_or_count", manyBitmaps, "The number of members of bitmap_or.", countExample("or"), "3", union.bindCount),
	define("bitmap_xor_count", manyBitmaps, "The number of members of bitmap_xor.", countExample("xor"), "2", disagreement.bindCount),
	define("bitmap_and_not_count bitmap_andnot_count", "(a, b)", "The number of members of bitmap_and_not.", countExample("and_not"), "1",
		difference.bindCount),
	define("hll_hash", "(text)", "The sketch of one value; empty for NULL.", "hll_cardinality(hll_hash('ebb'))", "1",
		takes(stringType).with(seesNulls).gives(hllType, toText(func(dst []byte, f *frame) []byte {
			if f.isNull(0) {
				return dst
			}
			return sketch.AppendHashed(dst, f.text(0))
		}))),
	define("hll_empty", "()", "The sketch of no values.", "hll_cardinality(hll_empty())", "0",
		takes().gives(hllType, emptySet)),
	define("hll_cardinality", "(hll)", "The number of distinct values: exact up to 256, then within about 1%.",
		"hll_cardinality(hll_hash(42))", "1", takes(hllType).givesWithState(bigintType, func() kernel {
			var h sketch.HLL
			return toInt(func(f *frame) int64 {
				h.Reset()
				f.fail(h.Merge(f.text(0)))
				return h.Count()
			})
		})),
}

// bitmapReader decodes arguments, and skips the work when one repeats.
type bitmapReader struct {
	serialized []byte
	set        sketch.Bitmap
}

func (r *bitmapReader) read(f *frame, arg int) *sketch.Bitmap {
	if serialized := f.text(arg); !bytes.Equal(serialized, r.serialized) {
		r.set.Reset()
		f.fail(r.set.Merge(serialized))
		r.serialized = append(r.serialized[:0], serialized...)
	}
	return &r.set
}

// member reports whether n can be a member of a bitmap.
func member(n types.Int128, ok bool) (uint64, bool) { return n.Lo, ok && n.Hi == 0 }

func bindToBitmap(b *binding) error {
	param, read := stringType, func(f *frame) (uint64, bool) {
		return member(types.ParseInteger(f.text(0), types.ZeroFractions))
	}
	if len(b.args) == 1 && b.args[0].Type.Kind <= types.LargeInt {
		param, read = largeType, func(f *frame) (uint64, bool) { return member(f.wide(0), true) }
	}
	return takes(param).with(seesNulls).gives(bitmapType, toText(func(dst []byte, f *frame) []byte {
		if n, ok := read(f); ok && !f.isNull(0) {
			return sketch.AppendMember(dst, n)
		}
		return dst
	}))(b)
}

func bindBitmapHash(hash func(text []byte) uint64) binder {
	return takes(stringType).with(seesNulls).gives(bitmapType, toText(func(dst []byte, f *frame) []byte {
		if f.isNull(0) {
			return dst
		}
		return sketch.AppendMember(dst, hash(f.text(0)))
	}))
}

func bitmapFromString() kernel {
	var set sketch.Bitmap
	return toText(func(dst []byte, f *frame) []byte {
		if len(f.text(0)) == 0 {
			return dst
		}
		set.Reset()
		for item := range bytes.SplitSeq(f.text(0), []byte{','}) {
			n, ok := member(types.ParseInteger(item, types.RefuseFractions))
			if !ok {
				f.null()
				return dst
			}
			set.Add(n)
		}
		return set.AppendTo(dst)
	})
}

func bitmapToString() kernel {
	var r bitmapReader
	return toText(func(dst []byte, f *frame) []byte {
		start := len(dst)
		for n := range r.read(f, 0).All() {
			if len(dst) > start {
				dst = append(dst, ',')
			}
			if dst = strconv.AppendUint(dst, n, 10); !f.allows(int64(len(dst) - start)) {
				break
			}
		}
		return dst
	})
}

func bitmapContains() kernel {
	var r bitmapReader
	return toBool(func(f *frame) bool {
		n, ok := member(f.wide(1), true)
		return ok && r.read(f, 0).Contains(n)
	})
}

// bindBitmapTest binds a test of how many members two sets share, and how many the second has.
func bindBitmapTest(test func(shared, members int64) bool) binder {
	return takes(bitmapType, bitmapType).givesWithState(booleanType, func() kernel {
		var left, right bitmapReader
		return toBool(func(f *frame) bool {
			second := right.read(f, 1)
			return test(left.read(f, 0).CountShared(second), second.Count())
		})
	})
}

func bindBitmapBound(choose func(least, greatest uint64) uint64) binder {
	return takes(bitmapType).with(makesNulls).givesWithState(largeType, func() kernel {
		var r bitmapReader
		return toWide(func(f *frame) types.Int128 {
			least, greatest, ok := r.read(f, 0).Bounds()
			if !ok {
				f.null()
			}
			return types.Int128{Lo: choose(least, greatest)}
		})
	})
}

func bitmapSubset() kernel {
	var set sketch.Bitmap
	return toText(func(dst []byte, f *frame) []byte {
		from, before := f.wide(1), f.wide(2)
		if from.Sign() < 0 || !from.Less(before) {
			f.null()
		}
		if from.Hi != 0 || !from.Less(before) {
			return dst
		}
		last := before.Lo - 1
		if before.Hi != 0 {
			last = math.MaxUint64
		}
		set.Reset()
		f.fail(set.Merge(f.text(0)))
		set.KeepRange(from.Lo, last)
		return set.AppendTo(dst)
	})
}

// setOperation combines sets from left to right.
type setOperation struct {
	signature
	combine func(result, next *sketch.Bitmap)
}

var (
	intersection = setOperation{takes(bitmapType, bitmapType).orMore(), (*sketch.Bitmap).Intersect}
	union        = setOperation{takes(bitmapType, bitmapType).orMore(), (*sketch.Bitmap).Union}
	disagreement = setOperation{takes(bitmapType, bitmapType).orMore(), (*sketch.Bitmap).Toggle}
	difference   = setOperation{takes(bitmapType, bitmapType), (*sketch.Bitmap).Subtract}
)

// newCombiner returns a function that gives the current row's set, until its next call.
func (o setOperation) newCombiner() func(f *frame) *sketch.Bitmap {
	var result sketch.Bitmap
	var r bitmapReader
	return func(f *frame) *sketch.Bitmap {
		result.Reset()
		f.fail(result.Merge(f.text(0)))
		for arg := 1; arg < len(f.args); arg++ {
			o.combine(&result, r.read(f, arg))
		}
		return &result
	}
}

func (o setOperation) bindSet(b *binding) error {
	return o.givesWithState(bitmapType, func() kernel {
		combined := o.newCombiner()
		return toText(func(dst []byte, f *frame) []byte { return combined(f).AppendTo(dst) })
	})(b)
}

func (o setOperation) bindCount(b *binding) error {
	return o.givesWithState(bigintType, func() kernel {
		combined := o.newCombiner()
		return toInt(func(f *frame) int64 { return combined(f).Count() })
	})(b)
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
