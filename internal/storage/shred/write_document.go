package shred

import (
	"math"
	"math/bits"

	"tidemark/internal/types"
	"tidemark/internal/types/document"
	"tidemark/internal/vector"
)

// A value of a document has a tag: its document.Kind, or one of these.
const (
	// encodedTag marks an array, or an object that is not split. It is stored among the texts.
	encodedTag = int64(document.Array)
	// decimalTag plus its scale marks a decimal.
	decimalTag = 16
	lastTag    = decimalTag + 18

	numberTags = 1<<document.Integer | (1<<(lastTag+1) - 1<<decimalTag)
)

// documents is the values of a node of JSON or VARIANT, by their kinds.
type documents struct {
	tags, extremes vector.Vector
	numbers, texts vector.Builder
	// objectRows has the row of each object that is split.
	objectRows []uint32
}

func (w *writer) document(t types.Type, v *vector.Vector, at place) (found outcome) {
	l := w.level(at)
	seen, flags := l.sortKinds(v, at, w.Settled)
	found.Flags = flags
	w.out.Count(documentNode)
	w.leaf(&l.tags)
	// The page that is written last is still there when the part is reported.
	if l.numbers.Len() > 0 {
		found.bounds = w.pack(&l.numbers)
	}
	if l.texts.Len() > 0 {
		found.bounds = w.pack(&l.texts)
	}
	if len(l.objectRows) > 0 {
		if t.Kind == types.Variant && l.keys.hasObjects() {
			l.keys.markAmbiguous()
		}
		w.counts(l.offsets, l.offsets[1:], nil)
		at.rows, at.objects = l.objectRows, at.objects+1
		w.entries(&l.entries, t, objectOverflowNode, at)
	}
	switch tag := bits.TrailingZeros64(seen); {
	case seen == 1<<document.String:
		found.Holds = Texts
	case seen == 1<<document.Integer:
		found.Holds = Integers
	case seen == 0 || seen&^numberTags != 0:
		found.bounds = nil
	case seen == 1<<tag:
		found.Holds, found.Scale = Decimals, uint8(tag-decimalTag)
	default:
		found.Holds, found.bounds = Numbers, l.boundNumbers(found.bounds)
	}
	return found
}

// sortKinds takes documents apart, one level down. It returns the set of their tags.
func (l *level) sortKinds(v *vector.Vector, at place, settled bool) (seen uint64, flags Flags) {
	l.numbers.Reset(types.Integral)
	if l.texts.Reset(types.Bytes); settled {
		l.texts.FavourDictionary()
	}
	l.begin(types.Bytes, types.Bytes)
	l.objectRows = l.objectRows[:0]
	tags, splits := l.tags.ResetInt64s(v.Len), !at.rare && at.objects < maxObjectDepth
	for i := range tags {
		var value document.Value
		if !v.IsNull(i) {
			value = v.Flat(i)
		}
		kind := value.Kind()
		tag := int64(kind)
		switch {
		case kind == document.Integer:
			l.numbers.ExtendInts(1)[0] = value.Int()
		case kind == document.Decimal:
			digits, scale := value.Decimal()
			l.numbers.ExtendInts(1)[0], tag = digits, decimalTag+int64(scale)
		case kind == document.String, kind == document.Numeral:
			l.texts.AppendBytes(value.Bytes())
		case kind == document.Object && splits:
			flags |= hasObjects
			l.objectRows = append(l.objectRows, at.row(i))
			l.addMembers(value)
		case kind.IsContainer():
			if tag = encodedTag; kind == document.Object {
				flags |= hasObjects | opaque
			}
			l.texts.AppendBytes(value)
		}
		tags[i], seen = tag, seen|1<<tag
	}
	l.tags.FitBounds()
	l.tags.Nulls = v.Nulls
	return seen, flags
}

func (e *entries) addMembers(object document.Value) {
	for key, value := range object.Members() {
		if e.addKey(key) {
			e.distinct.AppendBytes(key)
		}
		if e.values.AppendBytes(value); value.Kind() == document.Object {
			e.keys.facts[e.codes[len(e.codes)-1]].flags |= hasObjects
		}
	}
	e.endValue()
}

// boundNumbers returns the extremes of values that are all numbers, given their digits.
func (d *documents) boundNumbers(digits *vector.Vector) *vector.Vector {
	least, greatest := math.Inf(1), math.Inf(-1)
	for i, tag := range vector.As[int64](&d.tags) {
		value := types.DecimalToFloat(digits.Wide(i), int(max(tag-decimalTag, 0)))
		least, greatest = min(least, value), max(greatest, value)
	}
	copy(d.extremes.ResetFloats(2), []float64{least, greatest})
	return &d.extremes
}
