package function

import (
	"bytes"
	"strconv"

	"github.com/zeebo/xxh3"

	"tidemark/internal/types"
	"tidemark/internal/types/sketch"
)

var (
	bitmapType = types.Of(types.Bitmap)
	hllType    = types.Of(types.HLL)
	emptySet   = constant(types.Bytes, types.Value{})
)

var sketchFunctions = []definition{
	define("to_bitmap", "(n)", "The set that holds n; empty if n is NULL, negative or not a whole number.",
		"bitmap_to_string(to_bitmap(12))", "12", bindToBitmap),
	define("bitmap_empty", "()", "The empty set.", "bitmap_count(bitmap_empty())", "0",
		takes().gives(bitmapType, emptySet)),
	define("bitmap_from_string", "(text)", "The set of the numbers in a list with commas; NULL if it is malformed.",
		"bitmap_count(bitmap_from_string('4,2,4'))", "2",
		takes(stringType).with(makesNulls).givesWithState(bitmapType, bitmapFromString)),
	define("bitmap_hash", "(text)", "The set that holds a 32-bit hash of the text; empty for NULL.",
		"bitmap_count(bitmap_hash('ebb'))", "1", bindBitmapHash(32)),
	define("bitmap_hash64", "(text)", "The set that holds a 64-bit hash of the text; empty for NULL.",
		"bitmap_count(bitmap_hash64(NULL))", "0", bindBitmapHash(64)),
	define("bitmap_count", "(bitmap)", "The number of members.", "bitmap_count(bitmap_from_string('1,2,3'))", "3",
		takes(bitmapType).givesWithState(bigintType, func() kernel {
			var r bitmapReader
			return toInt(func(f *frame) int64 { return r.read(f, 0).Count() })
		})),
	define("bitmap_to_string", "(bitmap)", "The members in ascending order, with commas between.",
		"bitmap_to_string(bitmap_from_string('9,2'))", "2,9",
		takes(bitmapType).with(canFail).givesWithState(stringType, bitmapToString)),
	define("bitmap_contains", "(bitmap, n)", "Whether n is a member.", "bitmap_contains(to_bitmap(8), 8)", "1",
		takes(bitmapType, largeType).givesWithState(booleanType, bitmapContains)),
	define("bitmap_and", "(bitmap, bitmap, ...)", "The members of all the sets.",
		"bitmap_to_string(bitmap_and(bitmap_from_string('1,2'), to_bitmap(2)))", "2",
		bindBitmapFold((*sketch.Bitmap).Intersect)),
	define("bitmap_or", "(bitmap, bitmap, ...)", "The members of any of the sets.",
		"bitmap_to_string(bitmap_or(to_bitmap(6), to_bitmap(2)))", "2,6", bindBitmapFold((*sketch.Bitmap).Union)),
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

func bindBitmapHash(bits int) binder {
	return takes(stringType).with(seesNulls).gives(bitmapType, toText(func(dst []byte, f *frame) []byte {
		if f.isNull(0) {
			return dst
		}
		return sketch.AppendMember(dst, xxh3.Hash(f.text(0))>>(64-bits))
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

func bindBitmapFold(combine func(result, next *sketch.Bitmap)) binder {
	return takes(bitmapType, bitmapType).orMore().givesWithState(bitmapType, func() kernel {
		var result sketch.Bitmap
		var r bitmapReader
		return toText(func(dst []byte, f *frame) []byte {
			result.Reset()
			f.fail(result.Merge(f.text(0)))
			for arg := 1; arg < len(f.args); arg++ {
				combine(&result, r.read(f, arg))
			}
			return result.AppendTo(dst)
		})
	})
}
