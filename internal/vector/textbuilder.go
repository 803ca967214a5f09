package vector

import "slices"

const (
	// dictionaryTrial is how many strings are collected before judging whether they repeat.
	dictionaryTrial = 512
	// maxDictionary is about the most entries in a dictionary.
	maxDictionary = 1 << 16
)

// textBuilder is the part of Builder that holds strings: as codes into set, until they prove too
// varied, and from then on in flat.
type textBuilder struct {
	plain bool
	set   StringSet
	codes []uint32
	flat  Vector

	// translation maps codes of the dictionary translatedID to our own plus one; 0 is not yet known.
	translation  []uint32
	translatedID uint64
	scratch      []uint32
}

func (t *textBuilder) reset() {
	t.plain, t.codes, t.translatedID = false, t.codes[:0], 0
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
	if len(t.codes)%dictionaryTrial == 0 {
		t.judge()
	}
}

// judge gives up the dictionary if few of the strings repeat.
func (t *textBuilder) judge() {
	distinct := t.set.Len()
	if distinct > maxDictionary || len(t.codes) >= dictionaryTrial && 8*distinct > 7*len(t.codes) && t.flatIsNoLarger() {
		t.flat.Gather(t.set.Entries(), t.codes)
		t.plain = true
	}
}

// flatIsNoLarger reports whether writing every string out would take at most twice the memory.
// It would not if the few that repeat are long.
func (t *textBuilder) flatIsNoLarger() bool {
	offsets, size := t.set.entries.Offsets, 0
	for _, code := range t.codes {
		size += int(offsets[code+1] - offsets[code])
	}
	return size <= 2*t.size()
}

func (t *textBuilder) addAll(v *Vector) {
	if v.Layout == Dict {
		t.addCoded(v.Dict, v.Codes(&t.scratch))
		return
	}
	row := 0
	for ; row < v.Len && !t.plain; row++ {
		t.add(v.flat(row))
	}
	if row == v.Len {
		return
	}
	flat, ends := &t.flat, v.Offsets[row+1:v.Len+1]
	text := v.Data[v.Offsets[row]:v.Offsets[v.Len]]
	start := len(flat.Data)
	checkStringBytes(start + len(text))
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
	if t.plain {
		t.flat.appendStrings(dict, codes)
		return
	}
	if dict.ID == 0 || dict.ID != t.translatedID {
		if dict.Len > 16*len(codes) { // clearing a translation would cost more than it saves
			for _, code := range codes {
				t.add(dict.flat(int(code)))
			}
			return
		}
		t.translation, t.translatedID = Resize(t.translation, dict.Len), dict.ID
		clear(t.translation)
	}
	t.codes = extend(t.codes, len(codes))
	ours, translation := t.codes[len(t.codes)-len(codes):], t.translation
	for i, code := range codes {
		if translation[code] == 0 {
			translation[code] = t.set.Add(dict.flat(int(code))) + 1
		}
		ours[i] = translation[code] - 1
	}
	t.judge()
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

// pack copies the rows to dst, with a dictionary if each string appears twice on average.
func (t *textBuilder) pack(dst *Vector) {
	switch {
	case t.plain:
		dst.copyStrings(&t.flat)
	case t.set.Len() == len(t.codes):
		dst.copyStrings(t.set.Entries())
	case 2*t.set.Len() > len(t.codes) && t.flatIsNoLarger():
		t.flat.Gather(t.set.Entries(), t.codes)
		dst.copyStrings(&t.flat)
	default:
		dict := new(Vector)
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
