package vector

import (
	"math"
	"slices"
)

const (
	// dictionaryTrial is how many strings are collected before judging whether they repeat.
	dictionaryTrial = 512
	// maxDictionary is the size from which hashing misses the cache, and has to save more.
	maxDictionary = 1 << 16
)

// textBuilder is the part of Builder that holds strings: as codes into set, until they prove too
// varied, and from then on in flat.
type textBuilder struct {
	// keen says that the strings will be read often enough for any saving to be worth a dictionary.
	keen  bool
	plain bool
	set   StringSet
	codes []uint32
	flat  Vector
	// expected is the size that flat will reach, if that is known.
	expected int
	// nextJudgement is the number of rows at which judge next looks.
	nextJudgement int

	// translation maps codes of the dictionary translatedID to our own plus one; 0 is not yet known.
	translation  []uint32
	translatedID uint64
	scratch      []uint32
}

func (t *textBuilder) reset() {
	t.keen, t.plain, t.codes, t.translatedID, t.nextJudgement = false, false, t.codes[:0], 0, dictionaryTrial
	t.expected = 0
	t.set.Reset()
}

func (t *textBuilder) size() int {
	if t.plain {
		return len(t.flat.Data) + 4*t.flat.Len
	}
	return 4*len(t.codes) + len(t.set.entries.Data)
}

func (t *textBuilder) grow(n int) {
	if !t.plain {
		t.codes = slices.Grow(t.codes, n)
	}
}

func (t *textBuilder) add(value []byte) {
	if t.plain {
		t.flat.AppendString(value)
		return
	}
	t.codes = append(t.codes, t.set.Add(value))
	t.judge()
}

// judge gives up the dictionary if it saves little. It looks again each time the rows double.
func (t *textBuilder) judge() {
	if len(t.codes) >= t.nextJudgement {
		t.nextJudgement = 2 * len(t.codes)
		if t.repeatsEnough() {
			return
		}
		if t.set.Len() > maxDictionary && t.dictionaryExceeds(1, 4) || t.dictionaryExceeds(7, 8) {
			t.flat.Gather(t.set.Entries(), t.codes)
			t.plain = true
		}
	}
}

// repeatsEnough reports whether a keen builder keeps its dictionary for the rows that it saves: work
// on strings is done once for each entry, however short.
func (t *textBuilder) repeatsEnough() bool { return t.keen && 5*t.set.Len() <= 4*len(t.codes) }

// dictionaryExceeds reports whether the dictionary is more than the given fraction of the size of
// all rows written out. Bytes decide and not rows: a common empty string saves nothing, and a long
// string that repeats must not be copied out.
func (t *textBuilder) dictionaryExceeds(numerator, denominator int) bool {
	entries := t.set.Entries()
	dictionary := (len(entries.Data) + entries.Len) * denominator / numerator
	flat := len(t.codes)
	for _, code := range t.codes {
		if flat >= dictionary {
			break
		}
		flat += int(entries.Offsets[code+1] - entries.Offsets[code])
	}
	return flat < dictionary
}

func (t *textBuilder) addAll(v *Vector) {
	if v.Layout == Dict {
		t.addCoded(v.Dict, v.Codes(&t.scratch))
		return
	}
	if v.IsColumnar() {
		var encoded Vector
		encoded.Encode(v, nil, math.MaxInt)
		v = &encoded
	}
	row := 0
	for ; row < v.Len && !t.plain; row++ {
		t.add(v.Flat(row))
	}
	if row == v.Len {
		return
	}
	flat, ends := &t.flat, v.Offsets[row+1:v.Len+1]
	text := v.Data[v.Offsets[row]:v.Offsets[v.Len]]
	start := len(flat.Data)
	checkStringBytes(start + len(text))
	if t.expected > cap(flat.Data) {
		flat.Data = extend(flat.Data, t.expected+t.expected/4)[:start] // the next use may need a little more
	}
	flat.Data = extend(flat.Data, len(text))
	copy(flat.Data[start:], text)
	flat.Offsets = extend(flat.Offsets, len(ends))
	shift, moved := uint32(start)-v.Offsets[row], flat.Offsets[flat.Len+1:]
	for i, end := range ends {
		moved[i] = end + shift
	}
	flat.Len += len(ends)
}

func (t *textBuilder) addCoded(dict *Vector, codes []uint32) {
	if t.plain && !balloons(dict, codes, len(t.flat.Data)) {
		t.flat.appendStrings(dict, codes)
		return
	}
	if t.plain {
		t.resumeDictionary()
	}
	if dict.ID == 0 || dict.ID != t.translatedID {
		if dict.Len > 16*len(codes) { // clearing a translation would cost more than it saves
			for _, code := range codes {
				t.codes = append(t.codes, t.set.Add(dict.Flat(int(code))))
			}
			t.judge()
			return
		}
		t.translation, t.translatedID = Resize(t.translation, dict.Len), dict.ID
		clear(t.translation)
	}
	t.codes = extend(t.codes, len(codes))
	ours, translation := t.codes[len(t.codes)-len(codes):], t.translation
	for i, code := range codes {
		if translation[code] == 0 {
			translation[code] = t.set.Add(dict.Flat(int(code))) + 1
		}
		ours[i] = translation[code] - 1
	}
	t.judge()
}

// balloons reports whether writing out the coded rows would take far more than their dictionary and
// the bytes at hand do.
func balloons(dict *Vector, codes []uint32, atHand int) bool {
	const harmlessRow = 256
	if len(dict.Data) <= harmlessRow {
		return false
	}
	size := 0
	for _, code := range codes {
		size += int(dict.Offsets[code+1] - dict.Offsets[code])
	}
	return size > harmlessRow*len(codes) && size > atHand+2*len(dict.Data)
}

func (t *textBuilder) resumeDictionary() {
	t.set.Reset()
	t.plain, t.codes, t.translatedID = false, t.codes[:0], 0
	for row := range t.flat.Len {
		t.codes = append(t.codes, t.set.Add(t.flat.Flat(row)))
	}
}

// show makes v a view of the rows.
func (t *textBuilder) show(v *Vector) {
	switch {
	case t.plain:
		v.View(&t.flat)
	case len(t.codes) == 0:
		v.View(t.set.Entries())
	default:
		v.Width, v.Data, v.Max = 4, Raw(t.codes), int64(t.set.Len()-1)
		v.UseDict(t.set.Entries())
	}
}

// pack copies the rows to dst, with a dictionary if that saves a third.
func (t *textBuilder) pack(dst *Vector) {
	switch {
	case t.plain:
		dst.copyStrings(&t.flat)
	case t.set.Len() == len(t.codes):
		dst.copyStrings(t.set.Entries())
	case !t.repeatsEnough() && t.dictionaryExceeds(2, 3):
		t.flat.Gather(t.set.Entries(), t.codes)
		dst.copyStrings(&t.flat)
	default:
		dict := dst.NewDict()
		dict.copyStrings(t.set.Entries())
		dst.ResetInts(len(t.codes), 0, int64(dict.Len-1))
		switch dst.Width {
		case 1:
			narrowCodes(As[uint8](dst), t.codes)
		case 2:
			narrowCodes(As[uint16](dst), t.codes)
		case 4:
			copy(As[uint32](dst), t.codes)
		}
		dst.UseDict(dict.Freeze())
	}
}

func narrowCodes[T uint8 | uint16](dst []T, codes []uint32) {
	dst = dst[:len(codes)]
	for i, code := range codes {
		dst[i] = T(code)
	}
}

// copyStrings makes v an exact copy of src, whose offsets start at 0.
func (v *Vector) copyStrings(src *Vector) {
	v.SizeStrings(src.Len, len(src.Data))
	copy(v.Data, src.Data)
	copy(v.Offsets, src.Offsets)
}
