package function

import (
	"encoding/binary"
	"math/bits"
	"sync"
	"unicode"
	"unicode/utf8"

	"tidemark/internal/vector"
	kernels "tidemark/internal/vector/kernel"
)

// A character starts at every byte that does not continue a UTF-8 sequence.
const (
	firstContinuation, lastContinuation = 0x80, 0xbf

	eachByte = 0x0101010101010101
	topBits  = 0x80 * eachByte
)

// startsIn counts the characters that start in the first eight bytes of text.
func startsIn(text []byte) int64 {
	word := binary.LittleEndian.Uint64(text)
	return 8 - int64((word&^(word<<1)&topBits)>>7*eachByte>>56)
}

func countChars(text []byte) (count int64) {
	for ; len(text) >= 8; text = text[8:] {
		count += startsIn(text)
	}
	for _, c := range text {
		count += int64(kernels.Bit(utf8.RuneStart(c)))
	}
	return count
}

// skipChars returns what follows the first n characters.
func skipChars(text []byte, n int64) []byte {
	if n <= 0 {
		return text
	}
	if n >= int64(len(text)) {
		return nil
	}
	for len(text) >= 8 {
		starts := startsIn(text)
		if starts == 8 && n < 8 {
			return text[n:]
		}
		if starts > n {
			break
		}
		text, n = text[8:], n-starts
	}
	for i, c := range text {
		if n -= int64(kernels.Bit(utf8.RuneStart(c))); n < 0 {
			return text[i:]
		}
	}
	return nil
}

func firstChars(text []byte, n int64) []byte { return text[:len(text)-len(skipChars(text, n))] }

// lastChars returns up to n characters, and whether there are so many.
func lastChars(text []byte, n int64) (last []byte, enough bool) {
	at := len(text)
	for at >= 8 && n > 0 {
		starts := startsIn(text[at-8:])
		if starts == 8 && n <= 8 {
			return text[at-int(n):], true
		}
		if starts >= n {
			break
		}
		at, n = at-8, n-starts
	}
	for ; at > 0 && n > 0; at-- {
		n -= int64(kernels.Bit(utf8.RuneStart(text[at-1])))
	}
	return text[at:], n <= 0
}

// measuring returns the kernel that gives so much for each byte of a text.
func measuring(factor int64) kernel {
	byRow := toInt(func(f *frame) int64 { return factor * int64(len(f.text(0))) })
	return func(f *frame) {
		if f.args[0].Layout != vector.Strings {
			byRow(f)
			return
		}
		starts, ends := f.args[0].Extents()
		results := vector.LanesOf(f.intResults())
		if kernels.Combine(kernels.Subtract, results, ends, starts, f.rows); factor != 1 {
			kernels.Combine(kernels.Multiply, results, results, kernels.Constant(factor), f.rows)
		}
		f.giveAllInts()
	}
}

// startBytes is startColumn for work on all bytes of the first argument, dead rows' too. It returns them.
func (f *frame) startBytes() (text []byte, worthwhile bool) {
	const sparseRows = 8
	v := f.args[0]
	if !f.startColumn(0) || f.wanted.Count()*sparseRows < f.rows {
		return nil, false
	}
	return v.Data[v.Offsets[0]:v.Offsets[f.rows]], true
}

// bytesWithin marks the bytes of text that lie in a range, and has spare words after them.
func (f *frame) bytesWithin(text []byte, least, greatest byte) vector.Mask {
	if words := vector.MaskWords(len(text)) + 2; words > cap(f.found) {
		f.found = make(vector.Mask, words, 2*words)
	}
	f.found = f.found.Cleared(len(text) + 2*64)
	kernels.Between(f.found, text, least, greatest)
	return f.found
}

// countingChars takes from each row's length the bytes in it that continue a character.
func countingChars(f *frame) {
	text, worthwhile := f.startBytes()
	if !worthwhile {
		toInt(func(f *frame) int64 { return countChars(f.text(0)) })(f)
		return
	}
	continuing := f.bytesWithin(text, firstContinuation, lastContinuation)
	if !continuing.Any() {
		measuring(1)(f)
		return
	}
	f.wantedList = vector.Resize(f.wantedList[:0], cap(continuing))
	earlier, total := f.wantedList[:len(continuing)], 0
	for i, word := range continuing {
		earlier[i] = uint32(total)
		total += bits.OnesCount64(word)
	}
	results, offsets, before := f.intResults(), f.args[0].Offsets, uint32(0)
	for i, end := range offsets[1 : f.rows+1] {
		end -= offsets[0]
		chars := end - earlier[end>>6] - uint32(bits.OnesCount64(continuing[end>>6]&(1<<(end&63)-1)))
		results[i], before = int64(chars-before), chars
	}
	f.giveAllInts()
}

// letterCase is a change of case.
type letterCase struct {
	first   byte // the first ASCII letter that changes
	convert func(rune) rune
	// short holds the results for the characters of one or two bytes.
	short func() *[shortRunes]rune
}

const shortRunes = 1 << 11

var upperCase, lowerCase = newLetterCase('a', unicode.ToUpper), newLetterCase('A', unicode.ToLower)

func newLetterCase(first byte, convert func(rune) rune) *letterCase {
	return &letterCase{first, convert, sync.OnceValue(func() *[shortRunes]rune {
		var table [shortRunes]rune
		for c := range table {
			table[c] = convert(rune(c))
		}
		return &table
	})}
}

func (l *letterCase) bind(b *binding) error {
	byRow := toText(l.appendRow)
	return takes(stringType).gives(stringType, func(f *frame) {
		if !l.changeColumn(f) {
			byRow(f)
		}
	})(b)
}

func (l *letterCase) appendRow(dst []byte, f *frame) []byte {
	for text := f.text(0); len(text) > 0; {
		c, size := utf8.DecodeRune(text)
		if c == utf8.RuneError {
			dst = append(dst, text[:size]...)
		} else {
			dst = utf8.AppendRune(dst, l.convert(c))
		}
		text = text[size:]
	}
	return dst
}

// changeColumn changes all ASCII at once, and then each other character in place. It gives up at
// one whose length would change.
func (l *letterCase) changeColumn(f *frame) (done bool) {
	text, worthwhile := f.startBytes()
	if !worthwhile || len(text) > f.guard.Room() {
		return false
	}
	out := &f.out
	out.ResetStrings()
	out.Data, out.Offsets, out.Len = append(out.Data, text...), append(out.Offsets, f.args[0].Offsets[1:f.rows+1]...), f.rows
	_, ends := out.Extents()
	kernels.Combine(kernels.Subtract, ends, ends, kernels.Constant(int64(f.args[0].Offsets[0])), f.rows)
	kernels.FlipCase(out.Data, l.first)
	short, rest := l.short(), out.Offsets[1:]
	for at := range f.bytesWithin(text, lastContinuation+1, 0xff).All() {
		for int(rest[0]) <= at {
			rest = rest[1:]
		}
		c, size := utf8.DecodeRune(text[at:rest[0]])
		var changed rune
		if c < shortRunes {
			changed = short[c]
		} else {
			changed = l.convert(c)
		}
		if changed == c {
			continue
		}
		if utf8.RuneLen(changed) != size {
			return false
		}
		utf8.EncodeRune(out.Data[at:], changed)
	}
	f.guard.Spend(len(text))
	return true
}
